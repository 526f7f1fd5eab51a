/* Where every reader hands in what it has read. The intake finds the core fields, checks them,
 * builds batches and rejects what is unusable, so that these rules hold for all formats alike. */
#pragma once

#include "core/account.h"
#include "core/builder.h"
#include "core/limits.h"
#include "formats/recall.h"
#include "formats/roles.h"
#include "formats/time_reader.h"

/* Where records go. */
struct reader_output {
    void *context;
    void (*emit)(void *context, const struct batch *batch);
    /* `place` is such as "line 4", or empty if the input has no other place. */
    void (*reject)(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record);
    /* A loss that is routine in its format. */
    void (*pass_over)(void *context, enum loss loss);
    /* Of something that was read all the same. If it is NULL, that is logged. */
    void (*warn)(void *context, const char *place, const char *cause);
    /* Asked before each rejection but a reader's first, unless it is NULL. True means that it has
     * counted the record, and wants no place or cause. */
    bool (*only_counts)(void *context, enum loss loss);
};

/* For an output that takes no notice of those two. */
void reader_ignore_loss(void *context, enum loss loss);
void reader_ignore_warning(void *context, const char *place, const char *cause);

/* How a spout reads all its inputs. What it points to must outlive their readers. */
struct reading {
    const struct read_options *options;
    unsigned parts; /* What batches hold. Records are checked in full anyway. */
    uint8_t source;
    struct recall *recall;
    struct reader_output output;
    bool wants_features; /* Not reports: no field is a time, and no property an id. */
};

/* What an input knows of its records that they do not say themselves. */
struct arrival {
    uint64_t position; /* Of the next record; each one raises it. */
    int64_t time_ms;   /* For untimed reports, or TIME_NONE. */
    uint64_t sender;   /* Tells apart those whose messages may be interleaved. */
    struct text id;    /* For reports with none, unless it is empty. Eight bytes are readable. */
};

/* Writes the place of a record, which lies within the bytes that were given to the reader. */
struct locator {
    void *context;
    void (*locate)(void *context, struct text record, char *place, size_t room);
};

struct field_name {
    struct role_claim claim;
    uint8_t mark;    /* The reader's, and zero at first. */
    uint16_t member; /* Its index in the layout that last saw it. */
    uint64_t seen_in_layout;
    size_t column; /* The one that it has under its own name, if this is current: */
    uint64_t column_round;
    const char *text;
};

struct intake {
    struct arrival arrival; /* The input keeps it up to date. */
    struct reading reading;
    struct locator locator;
    struct builder builder;
    struct time_reader times;
    GHashTable *names;
    /* For readers that work out a core field or the geometry themselves. These win their roles. */
    struct field_name core_names[ROLE_END], geometry_name;
    uint64_t layouts_made, rejections;
    uint64_t column_round; /* From 1, and one more each time that the columns are dropped. */
    bool has_emitted;
    /* Of the last layout: it does not call its time t, and it is a table's. */
    bool has_foreign_time, is_table;
};

void intake_init(struct intake *intake, const struct reading *reading, struct locator locator);
void intake_destroy(struct intake *intake);

static inline bool intake_wants_fields(const struct intake *intake) {
    return intake->reading.parts & PART_FIELDS;
}

static inline bool intake_is_plain(const struct intake *intake) {
    return !intake->builder.batch.points;
}

/* Emits the reports handed in so far. */
void intake_flush(struct intake *intake);

void intake_reject(struct intake *intake, enum loss loss, struct text record, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));

/* `record` is NULL for what is said of the whole input. */
void intake_warn(struct intake *intake, const struct text *record, const char *cause);

/* After time_read() has failed on the intake's `times`. */
void intake_reject_time(struct intake *intake, const struct value *time, struct text record);

/* Some decoders of aircraft write zeros until they have a position. */
static inline bool position_is_unknown(const struct value *lon, const struct value *lat) {
    return value_is_missing(lat) ||
           (value_is_decimal(lon) && value_is_decimal(lat) && (lon->number | lat->number) == 0);
}

/* Counts a record that is lost as a matter of routine. */
static inline void intake_pass_over(struct intake *intake, enum loss loss) {
    intake->reading.output.pass_over(intake->reading.output.context, loss);
}

/* The intake's handle for a field name, or NULL if it is over-long or holds a NUL. */
struct field_name *intake_name(struct intake *intake, struct text name);

enum {
    LAYOUT_MEMBERS = LIMIT_FIELDS + 8 /* Readers may add a few of their own. */
};

/* What the fields of a record mean. Readers keep one, and make it again when the names change. */
struct layout {
    uint64_t number; /* Among those that the intake has made. */
    size_t count;
    size_t role_members[ROLE_COUNT]; /* `count` for a role that no member has. */
    size_t geometry_member;          /* Likewise. */
    size_t field_count;
    struct {
        uint16_t member, column;
    } fields[LAYOUT_MEMBERS]; /* The members that ride along, if batches hold fields. */
    bool is_untyped, is_shape, has_foreign_time;
    bool has_tie;   /* The order of the names has decided a role. */
    uint8_t flags;  /* For every report. */
    enum loss loss; /* With `problem`, why intake_layout() failed. */
    struct error problem;
};

enum layout_source {
    LAYOUT_TYPED,    /* Keys with typed values. */
    LAYOUT_UNTYPED,  /* Keys with text. */
    LAYOUT_TABLE,    /* A header over text. */
    LAYOUT_AIRCRAFT, /* Typed, in a format for aircraft. */
    LAYOUT_FEATURE,  /* The properties of a point. */
    LAYOUT_SHAPE,    /* The properties of another geometry. */
    LAYOUT_TAGS,     /* Of any geometry. Only the reader and the options give roles. */
};

/* False if no record with these names, of which there are at most LAYOUT_MEMBERS, can be a report.
 */
bool intake_layout(struct intake *intake, struct field_name *const *names, size_t count,
                   enum layout_source source, struct layout *layout);

/* Makes a layout that has fitted that of the same names in another order. That is quicker than
 * intake_layout(), which must follow if this returns false. */
bool intake_reorder(struct intake *intake, struct field_name *const *names, size_t count,
                    struct layout *layout);

/* The layout of a format with fixed fields: the core fields in the order of their roles, then
 * `fields`, which end with NULL. Fails if the options name a field that it lacks. */
bool intake_fixed_layout(struct intake *intake, const char *const *fields,
                         enum layout_source source, struct layout *layout, struct error *error);

enum forgotten {
    FORGOT_NOTHING,
    FORGOT_LAYOUTS,
    FORGOT_NAMES, /* Every handle, and the layouts too. */
};

/* Bounds the memory and the columns that ever-new names take. `in_use` is how many names a record
 * has just now. */
enum forgotten intake_forget_names(struct intake *intake, size_t in_use);

/* Hands in one record. `values` has one more slot than the layout has members, and eight bytes are
 * readable at the start of each text. */
void intake_record(struct intake *intake, const struct layout *layout, struct value *values,
                   struct text record);

/* Hands in reports that already are a batch, with valid values. */
void intake_batch(struct intake *intake, const struct batch *batch, struct text record);
