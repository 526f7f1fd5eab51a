/* Where every reader hands in what it has read. The intake finds the core fields, checks them,
 * builds batches and rejects what is unusable, so that these rules hold for all formats alike. */
#pragma once

#include "core/account.h"
#include "core/builder.h"
#include "core/limits.h"
#include "formats/roles.h"
#include "formats/time_reader.h"

struct intake_output {
    void *context;
    void (*emit)(void *context, const struct batch *batch);
    /* `record` lies within the bytes that were given to the reader. */
    void (*reject)(void *context, enum loss loss, struct text record, const char *cause);
};

struct intake {
    /* The source keeps these up to date: */
    uint64_t position;       /* Of the next record; each one raises it. */
    int64_t default_time_ms; /* For untimed reports. TIME_NONE at first. */

    const struct read_options *options;
    struct intake_output output;
    struct builder builder;
    struct time_reader times;
    uint8_t source;
    GHashTable *names;
    uint64_t layouts_made;
    bool has_foreign_time_column; /* The last layout was a table that does not call its time t. */
};

/* `options` must outlive the intake. Batches hold `parts`; records are checked in full anyway. */
void intake_init(struct intake *intake, const struct read_options *options, unsigned parts,
                 uint8_t source, struct intake_output output);
void intake_destroy(struct intake *intake);

/* Emits the reports handed in so far. */
void intake_flush(struct intake *intake);

void intake_reject(struct intake *intake, enum loss loss, struct text record, const char *format,
                   ...) __attribute__((format(printf, 4, 5)));

/* The intake's handle for a field name, or NULL if it is over-long or holds a NUL. */
struct field_name *intake_name(struct intake *intake, struct text name);

/* What the fields of a record mean. Readers keep one, and make it again when the names change. */
struct layout {
    size_t count;
    size_t role_members[ROLE_COUNT]; /* `count` for a role that no member has. */
    size_t field_count;
    struct {
        uint16_t member, column;
    } fields[LIMIT_FIELDS]; /* The members that ride along, if batches hold fields. */
    bool is_untyped;
    enum loss loss; /* With `problem`, why intake_layout() failed. */
    struct error problem;
};

enum layout_source {
    LAYOUT_TYPED,   /* Keys with typed values. */
    LAYOUT_UNTYPED, /* Keys with text. */
    LAYOUT_TABLE,   /* A header over text. */
};

/* False if no record with these names, of which there are at most LIMIT_FIELDS, can be a report. */
bool intake_layout(struct intake *intake, struct field_name *const *names, size_t count,
                   enum layout_source source, struct layout *layout);

/* Bounds the memory that ever-new names take. True if it forgot them all, and with them every
 * handle and layout. `in_use` is how many names a record has just now. */
bool intake_forget_names(struct intake *intake, size_t in_use);

/* Hands in one record. `values` has one more slot than the layout has members, and eight bytes are
 * readable at the start of each text. */
void intake_record(struct intake *intake, const struct layout *layout, struct value *values,
                   struct text record);

/* Hands in reports that already are a batch, with valid values. */
void intake_batch(struct intake *intake, const struct batch *batch, struct text record);
