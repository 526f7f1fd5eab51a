/* A segment: a file of one week's blocks that never changes, with their keys in two orders.
 * docs/storage.md gives the layout. */
#pragma once

#include "core/value_order.h"
#include "geo/z_curve.h"
#include "store/block.h"

#define WEEK_UNTIMED INT32_MIN
#define SEGMENT_SUFFIX ".segment"
#define KEYS_SUFFIX ".keys"

static inline int32_t bin_of(int64_t time_ms) {
    return time_ms == TIME_NONE ? WEEK_UNTIMED : week_of(time_ms);
}

/* What the manifest says of a segment. Stored. */
struct segment_facts {
    uint64_t name;  /* Random. */
    uint64_t order; /* Of two reports with the same time, that of the later segment is the newer. */
    uint64_t bytes, rows, targets;
    uint64_t most_target_bytes; /* That one target's reports take in memory. */
    uint64_t index_checksum;
    int64_t first_ms, last_ms;
    int64_t written_ms; /* When its newest reports were stored. */
    struct box box;
    int32_t week;
    uint8_t first_group, last_group; /* The key groups of its targets lie between these. */
    uint8_t has_shapes;
    uint8_t is_sealed; /* It is in the bucket, and only its keys are on this disk. */
};

enum block_flag {
    BLOCK_IS_MIXED = 1 << 14, /* It has several targets. */
    BLOCK_HAS_SHAPES = 1 << 15,
    BLOCK_RANK_MASK = BLOCK_IS_MIXED - 1, /* Its place among its target's blocks. */
};

/* Its Z value is that of its south-west corner at its first time. Stored. */
struct block_key {
    struct box box;
    uint32_t first_ms, last_ms; /* Within the week. */
    uint32_t offset;
    uint16_t rows, flags;
};

/* Keys are grouped by the size of their bounds, so that a search need look only a little beyond its
 * box for the corners of those that reach into it. Stored. */
struct key_class {
    uint32_t first_key;
    uint32_t widest_e7, highest_e7, longest_ms;
};

/* Stored, in order of id, with one more at the end. Reports with no id have an empty one. */
struct segment_target {
    uint32_t id_offset, first_reference;
};

/* The end of the file. Stored. */
struct segment_footer {
    uint32_t key_count, class_count, target_count, reference_count, id_bytes, field_count,
        field_bytes, block_bytes;
    char magic[8];
};

#define SEGMENT_MAGIC "UPDSEG01"

/* Threads may share it. */
struct segment {
    struct segment_facts facts;
    char *folder, *path;
    GBytes *bytes;
    const char *blocks; /* NULL if they are not at hand; store/fetcher.h then gets them. */
    /* Only then: as from block_add_tags() for all its blocks, with the word for all fields last. */
    const uint64_t *tags;
    struct segment_footer counts;
    const struct block_key *keys;
    const struct key_class *classes;
    const struct segment_target *targets;
    const uint32_t *references; /* Each target's blocks, in time order. */
    const char *ids;
    struct block_names names;
    uint32_t *owners; /* A target of each block, once segment_block_id() has needed them. */
};

char *segment_file_name(uint64_t name, const char *suffix);
/* The number that a file or an object is named by, or zero if it is not of that form. */
uint64_t segment_number_in(const char *name, const char *suffix);
char *segment_path(const char *folder, uint64_t name);

/* Checks the keys; a block is checked when it is opened. The error is ERROR_UNAVAILABLE if the file
 * is missing, and ERROR_INPUT if it is damaged. */
struct segment *segment_open(const char *folder, const struct segment_facts *facts,
                             struct error *error);
/* The same for a whole segment from the bucket. It takes over the bytes. */
struct segment *segment_from_bytes(const char *folder, const struct segment_facts *facts,
                                   GBytes *bytes, struct error *error);
struct segment *segment_share(struct segment *segment);
void segment_release(void *segment);
typedef struct segment shared_segment; /* For g_autoptr(). */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(shared_segment, segment_release)

/* What stays on this disk once the segment is sealed. */
GString *segment_keys_file(const struct segment *segment, const uint64_t *tags);

static inline struct text segment_id(const struct segment *segment, uint32_t target) {
    return text_between(segment->ids + segment->targets[target].id_offset,
                        segment->ids + segment->targets[target + 1].id_offset);
}

/* The id that all of a block's reports have. NULL bytes if they have several, or none. */
struct text segment_block_id(const struct segment *segment, uint32_t block);

/* The first target from `from` on whose id is not before this one. It is quick if that is near. */
uint32_t segment_seek(const struct segment *segment, uint32_t from, struct text id);

static inline bool segment_has_at(const struct segment *segment, uint32_t target, struct text id) {
    return target < segment->counts.target_count && text_equal(segment_id(segment, target), id);
}

/* For going through the ids of several segments side by side: `next` has a target of each, and this
 * finds the least of their ids. NULL segments are passed over. False once all are at their ends. */
bool segments_find_least_id(const GPtrArray *segments, const uint32_t *next, struct text *id);

#define EACH_REFERENCE(reference, segment, target)                                                 \
    for (const uint32_t *reference =                                                               \
             (segment)->references + (segment)->targets[target].first_reference;                   \
         reference < (segment)->references + (segment)->targets[(target) + 1].first_reference;     \
         reference++)

static inline struct block_bounds key_bounds(int32_t week, const struct block_key *key) {
    int64_t start_ms = week == WEEK_UNTIMED ? TIME_NONE : week_start_ms(week);
    return (struct block_bounds){key->box, start_ms + key->first_ms, start_ms + key->last_ms,
                                 key->flags & BLOCK_HAS_SHAPES};
}

static inline uint64_t corner_z(int32_t week, struct point corner, int64_t of_week_ms) {
    return week == WEEK_UNTIMED ? z2_of(corner) : z3_of(corner, of_week_ms);
}

static inline uint64_t key_z(int32_t week, const struct block_key *key) {
    return corner_z(week, (struct point){key->box.west_e7, key->box.south_e7}, key->first_ms);
}

size_t segment_block_bytes(const struct segment *segment, uint32_t block);
/* The blocks must be at hand. */
bool segment_open_block(const struct segment *segment, uint32_t block, struct block_reader *reader,
                        struct error *error);
bool segment_open_block_at(const struct segment *segment, uint32_t block, const char *bytes,
                           struct block_reader *reader, struct error *error);
/* As block_append(). `rank` is the segment's among those that are read, in their order. */
bool segment_append(const struct segment *segment, size_t rank, uint32_t block,
                    struct block_reader *reader, struct row_choice choice, uint8_t source,
                    struct block_sink *sink, struct error *error);
/* Fails, saying that the segment is damaged, and how. */
bool segment_blame(const struct segment *segment, const char *damage, struct error *error);
