/* How a kind of layer plugs in, for the files of this folder. The least that a kind does is to take
 * a snapshot, hand out its rows and spell their keys. Outlines, filters, spans of time, feature
 * ids, sorting and counting are then done for it. The optional hooks only make those faster. */
#pragma once

#include "layers/shelf.h"

struct survey;

/* Where a layer's changes go. */
struct change_sink {
    void *context;
    void (*restart)(void *context); /* All features so far are gone. */
    /* Each row replaces the feature of its key; or deletes it, if `are_gone` is not NULL and says
     * so. The batch has the parts of the layer and of its keys. */
    bool (*take)(void *context, const struct batch *batch, const bool *are_gone,
                 struct error *error);
};

struct layer_kind {
    /* Takes a snapshot, which threads will share. NULL on failure. */
    void *(*open)(const struct layer *layer, struct error *error);
    void (*close)(void *snapshot);

    size_t (*bytes)(
        const void *snapshot); /* Optional. About how much memory it holds, constantly. */

    /* Optional, and called once. Without it, all rows are surveyed. See survey.h. */
    bool (*survey)(void *snapshot, struct survey *survey, struct error *error);

    /* Optional. Tells what has changed since the last call, and at first all that there is. It
     * keeps its place in `*cursor`, which is NULL at first and is freed by `free_cursor`. After a
     * failure it may be called again. Without it, a follower reads all rows whenever they may
     * differ. */
    bool (*follow)(const struct layer *layer, void **cursor, struct change_sink sink,
                   struct error *error);
    GDestroyNotify free_cursor;
    /* Optional. True if two snapshots are known to hold the same. */
    bool (*are_alike)(const void *snapshot, const void *other);
    /* A key always stands for the same row, and scans are quicker for a query's `known`. */
    bool has_lasting_rows;

    /* Gives rows in an order that depends only on the snapshot and the query, in batches of about
     * BATCH_ROWS at most, and leaves `features->ids` alone. The query outlives the scan. It has no
     * order, its parts include those that its filter and the keys need, and its `feature_ids` are
     * bare keys. A kind may use it to leave out rows, or ignore it. NULL on failure. */
    void *(*scan_open)(void *snapshot, const struct layer_query *query, struct error *error);
    enum step (*scan_next)(void *scan, struct features *features, struct error *error);
    void (*scan_close)(void *scan);
    /* Optional, with `applies_filter`. Passes over at most `most` rows without making them, a
     * bounded piece of work, and says how many. STEP_FINISHED: scan_next() must make the next. */
    enum step (*scan_skip)(void *scan, uint64_t most, uint64_t *skipped, struct error *error);

    bool applies_filter; /* Its scans give only rows that meet the filter. */
    bool applies_span;   /* It sees to `during`. If not, that becomes part of the filter. */

    /* Appends what sets a row apart from all others of the layer, and is the same in every
     * snapshot. It may hold letters, digits, `_`, `-` and `.`. */
    void (*write_key)(GString *out, const struct batch *batch, size_t row);
    unsigned key_parts; /* That it reads. */
    bool hashes_values; /* A hash of the row's point and fields follows its key. */
};

/* Appends the id that key_of_id() spelled. False if the key is not of that making. */
bool key_read_text(struct text key, GString *out);
void key_append_number(GString *out, int64_t number);
/* A write_key() for rows that their ids set apart, and one for rows that their positions do. */
void key_of_id(GString *out, const struct batch *batch, size_t row);
void key_of_position(GString *out, const struct batch *batch, size_t row);

/* For keys that start with a target and a time, which an index can go by. */
void key_append_target_and_time(GString *out, const struct batch *batch, size_t row,
                                int64_t time_ms);

struct key_limits {
    GPtrArray *ids; /* Once each, ending with NULL. The caller frees it. */
    int64_t first_ms, last_ms;
    bool has_untimed, has_nameless; /* The second: some have no id that a string can hold. */
};

struct key_limits key_limits_of(const char *const *keys);

/* While the shelf is being made: adds a copy of a layer. `free_source` may be NULL. */
void shelf_add(struct shelf *shelf, struct layer layer, GDestroyNotify free_source);
