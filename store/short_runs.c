#include "store/short_runs.h"

#include "core/array.h"

enum {
    KEPT_ROWS = 1 << 19, /* Between all the segments. */
    MOST_WINDOW_TARGETS = 64 << 10,
    PREFETCH_AHEAD = 4,
};

/* Some of a segment's targets, in a row. Each has at most one shared block there. */
struct window {
    uint32_t first_target;
    GArray *runs; /* For each, in the sink; empty until its block is read. NULL before any is. */
    struct block_sink sink;
};

struct short_runs {
    const GPtrArray *segments;
    unsigned parts;
    struct window windows[];
};

struct short_runs *short_runs_new(const struct history_view *view, unsigned parts) {
    struct short_runs *runs = g_malloc0(sizeof *runs + view->segments->len * sizeof *runs->windows);
    runs->segments = view->segments;
    runs->parts = parts & ~PART_FIELDS;
    return runs;
}

void short_runs_free(struct short_runs *runs) {
    for (guint i = 0; runs && i < runs->segments->len; i++)
        if (runs->windows[i].runs) {
            g_array_unref(runs->windows[i].runs);
            block_sink_destroy(&runs->windows[i].sink);
        }
    g_free(runs);
}

/* NULL if the target is outside the window. */
static struct target_run *run_of(const struct window *window, int64_t target) {
    uint64_t index = (uint64_t)(target - window->first_target);
    return window->runs && index < window->runs->len
               ? &g_array_index(window->runs, struct target_run, index)
               : NULL;
}

bool short_runs_have(const struct short_runs *runs, struct target_block which) {
    const struct target_run *run = run_of(&runs->windows[which.rank], which.target);
    return run && run->count > 0;
}

/* The open block shows how long the segment's short runs are. */
static void move_window(struct short_runs *runs, struct target_block which,
                        const struct block_reader *reader) {
    struct window *window = &runs->windows[which.rank];
    size_t targets = KEPT_ROWS / runs->segments->len * reader->stretch_count / reader->count;
    if (!window->runs) {
        window->runs = g_array_new(FALSE, TRUE, sizeof(struct target_run));
        block_sink_init(&window->sink, runs->parts, NULL);
    }
    window->first_target = which.target;
    array_resize(window->runs, 0);
    array_resize(window->runs,
                 CLAMP(targets, 1, MIN(MOST_WINDOW_TARGETS, reader->names->target_count)));
    block_sink_clear(&window->sink);
}

bool short_runs_take(struct short_runs *runs, struct target_block which,
                     struct block_reader *reader, uint8_t source, struct error *error) {
    struct window *window = &runs->windows[which.rank];
    if (!run_of(window, which.target))
        move_window(runs, which, reader);
    uint32_t rows[BLOCK_MOST_ROWS], first = (uint32_t)window->sink.builder.batch.count;
    for (size_t i = 0; i < reader->stretch_count; i++) {
        struct target_run *run = run_of(window, reader->targets[i]);
        if (run)
            first += (*run = (struct target_run){first, (uint32_t)reader->lengths[i]}).count;
    }
    size_t count = block_rows_of_targets(reader, window->first_target,
                                         window->first_target + window->runs->len, rows);
    return segment_append(runs->segments->pdata[which.rank], which.rank, which.block, reader,
                          (struct row_choice){rows, count}, source, &window->sink, error);
}

/* Runs lie in order of place, so each is far from the one before, in every array. */
static void prefetch_row(const struct batch *batch, size_t row) {
    for (const struct batch_array *array = batch_arrays; array < batch_arrays + BATCH_ARRAY_COUNT;
         array++)
        if (batch->parts & array->part)
            __builtin_prefetch((char *)batch_array_get(batch, array) + row * array->row_bytes);
    if (batch->parts & PART_TRACK) {
        __builtin_prefetch(&batch->ids.tags[row]);
        __builtin_prefetch(&batch->ids.cells[row]);
    }
}

void short_runs_append(const struct short_runs *runs, struct target_block which,
                       struct builder *out) {
    const struct window *window = &runs->windows[which.rank];
    const struct target_run *run = run_of(window, which.target);
    builder_append(out, &window->sink.builder.batch, NULL, run->first, run->count);
    const struct target_run *later = run_of(window, which.target + PREFETCH_AHEAD);
    if (later)
        prefetch_row(&window->sink.builder.batch, later->first);
}
