/* It goes through the inputs side by side, a slice of ids at a time. */
#include "store/merge.h"

#include "store/fetcher.h"
#include "store/segment_writer.h"

enum {
    SLICE_BYTES = 32 << 20
};

struct input {
    struct segment *segment;
    uint32_t first_target;    /* Of the slice. */
    uint32_t *slice_of_block; /* That last read it. */
    size_t short_run_rows;    /* On average. */
};

struct merge {
    struct input *inputs;
    GPtrArray *segments;   /* Theirs. */
    uint32_t *end_targets; /* Of the slice, in each. */
    size_t count, slice_rows, slice_ids;
    uint32_t slice;
    struct block_reader *reader;
    struct block_sink sink;
};

static bool open_input(struct input *input, struct history *history,
                       const struct segment_facts *facts, const atomic_bool *stops,
                       struct error *error) {
    g_autoptr(shared_segment) found = history_open_segment(history, facts, error);
    if (!found || !(input->segment = segment_fetch_whole(found, stops, error)))
        return false;
    const struct segment *segment = input->segment;
    size_t mixed_rows = 0, short_runs = segment->counts.reference_count;
    for (const struct block_key *key = segment->keys;
         key < segment->keys + segment->counts.key_count; key++) {
        mixed_rows += key->flags & BLOCK_IS_MIXED ? key->rows : 0;
        short_runs -= !(key->flags & BLOCK_IS_MIXED);
    }
    input->short_run_rows = mixed_rows / MAX(short_runs, 1) + 1;
    input->slice_of_block = g_new0(uint32_t, segment->counts.key_count);
    return true;
}

/* Adds the next id to the slice. Returns about how many rows it has, or 0 at the end. */
static size_t take_next_id(struct merge *merge) {
    size_t rows = 0;
    struct text id;
    if (!segments_find_least_id(merge->segments, merge->end_targets, &id))
        return 0;
    for (struct input *input = merge->inputs; input < merge->inputs + merge->count; input++) {
        uint32_t *end = &merge->end_targets[input - merge->inputs];
        if (!segment_has_at(input->segment, *end, id))
            continue;
        EACH_REFERENCE (block, input->segment, *end)
            rows += input->segment->keys[*block].flags & BLOCK_IS_MIXED
                        ? input->short_run_rows
                        : input->segment->keys[*block].rows;
        ++*end;
        rows++;
    }
    return rows;
}

static bool is_too_large(const struct merge *merge) {
    return merge->slice_ids > 1 &&
           builder_bytes(&merge->sink.builder) + merge->sink.text_bytes > 2 * (size_t)SLICE_BYTES;
}

/* It stops early if the slice proves too large. */
static bool read_slice(struct merge *merge, size_t rank, struct error *error) {
    struct input *input = &merge->inputs[rank];
    const struct segment *segment = input->segment;
    uint32_t rows[BLOCK_MOST_ROWS], end = merge->end_targets[rank];
    for (uint32_t target = input->first_target; target < end; target++)
        EACH_REFERENCE (block, segment, target) {
            if (input->slice_of_block[*block] == merge->slice || is_too_large(merge))
                continue;
            input->slice_of_block[*block] = merge->slice;
            if (!segment_open_block(segment, *block, merge->reader, error))
                return false;
            struct row_choice choice = {NULL, merge->reader->count};
            if (merge->reader->stretch_count > 1)
                choice = (struct row_choice){
                    rows, block_rows_of_targets(merge->reader, input->first_target, end, rows)};
            if (!segment_append(segment, rank, *block, merge->reader, choice, 0, &merge->sink,
                                error))
                return false;
        }
    return true;
}

static void write_slice(struct builder *rows, int64_t first_ms, struct segment_writer *writer) {
    g_autoptr(GArray) runs = order_by_target(rows);
    g_autofree bool *is_too_old = first_ms != TIME_NONE ? g_new(bool, rows->batch.count) : NULL;
    for (size_t row = 0; is_too_old && row < rows->batch.count; row++)
        is_too_old[row] = rows->batch.times_ms[row] < first_ms;
    if (is_too_old)
        remove_marked_rows(rows, runs, is_too_old);
    for (guint i = 0; i < runs->len; i++)
        segment_writer_add(writer, &rows->batch, g_array_index(runs, struct target_run, i));
    segment_writer_leave_batch(writer);
}

/* Keys do not say how much text their rows have, so a slice is sometimes tried again, smaller. */
static bool write_slices(struct merge *merge, int64_t first_ms, const atomic_bool *stops,
                         struct segment_writer *writer, struct error *error) {
    size_t wanted_rows = merge->slice_rows;
    for (merge->slice = 1; !*stops; merge->slice++) {
        size_t rows = 0;
        merge->slice_ids = 0;
        for (size_t more; rows < wanted_rows && (more = take_next_id(merge)); rows += more)
            merge->slice_ids++;
        if (rows == 0)
            break;
        block_sink_clear(&merge->sink);
        for (size_t rank = 0; rank < merge->count; rank++)
            if (!read_slice(merge, rank, error))
                return false;
        bool fits = !is_too_large(merge);
        for (size_t rank = 0; rank < merge->count; rank++)
            if (fits)
                merge->inputs[rank].first_target = merge->end_targets[rank];
            else
                merge->end_targets[rank] = merge->inputs[rank].first_target;
        wanted_rows = fits ? MIN(wanted_rows + wanted_rows / 8 + 1, merge->slice_rows)
                           : MIN(rows, wanted_rows) / 4 + 1;
        if (fits)
            write_slice(&merge->sink.builder, first_ms, writer);
    }
    return true;
}

bool history_merge(struct history *history, const struct segment_facts *inputs, size_t count,
                   int64_t first_ms, const atomic_bool *stops, struct error *error) {
    g_autoptr(GPtrArray) segments = g_ptr_array_new_with_free_func(segment_release);
    g_autofree uint32_t *end_targets = g_new0(uint32_t, count);
    struct merge merge = {g_new0(struct input, count), segments, end_targets, count,
                          .reader = block_reader_new()};
    struct block_writer *blocks = block_writer_new();
    struct segment_writer *writer = segment_writer_new(inputs->week, blocks);
    g_autoptr(GHashTable) fields = g_hash_table_new(g_str_hash, g_str_equal);
    struct segment_facts merged;
    int64_t written_ms = 0;
    bool is_well = true;
    block_sink_init(&merge.sink, PART_ALL, NULL);
    for (size_t i = 0;
         i < count && (is_well = open_input(&merge.inputs[i], history, &inputs[i], stops, error));
         i++) {
        g_ptr_array_add(segments, merge.inputs[i].segment);
        for (const char *const *name = merge.inputs[i].segment->names.fields; *name; name++)
            g_hash_table_add(fields, (void *)*name);
        written_ms = MAX(written_ms, inputs[i].written_ms);
    }
    merge.slice_rows = SLICE_BYTES / builder_row_bytes(g_hash_table_size(fields)) + 1;
    is_well = is_well && write_slices(&merge, first_ms, stops, writer, error);
    if (is_well && !*stops &&
        (is_well = segment_writer_finish(writer, history_folder(history), &merged, error))) {
        merged.order = inputs[count - 1].order;
        merged.written_ms = written_ms;
        is_well = history_change(
            history, (struct manifest_change){inputs, &merged, count, merged.rows > 0}, error);
    }
    for (size_t i = 0; i < count; i++)
        g_free(merge.inputs[i].slice_of_block);
    g_free(merge.inputs);
    block_sink_destroy(&merge.sink);
    block_reader_free(merge.reader);
    segment_writer_free(writer);
    block_writer_free(blocks);
    return is_well;
}
