#include "store/segment_writer.h"

#include "core/arithmetic.h"
#include "core/pairs.h"
#include "io/output.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    /* Longer blocks take fewer bytes a row, but a box query must decode more that it does not want.
     */
    BLOCK_ROWS = 224,
    FEWEST_ROWS_ALONE = 48, /* Shorter runs share a block with their neighbours. */
    MIXED_BLOCK_ROWS = 160,
    /* Neighbours are sought among so many rows in order of id, so that merging, which takes a slice
     * of ids at a time, reads few blocks twice. */
    NEIGHBOURHOOD_ROWS = 64 << 10,
    NEIGHBOURHOOD_BYTES = 16 << 20,
    BLOCK_TEXT_BYTES = 1 << 20,
    WRITE_BYTES = 1 << 20,
};

struct segment_writer {
    struct segment_facts facts;
    struct block_writer *block_writer;
    GString *blocks, *ids, *fields;
    GArray *keys, *targets;
    GArray *references;        /* Pairs of a target and a block. */
    GHashTable *field_numbers; /* Plus one. */

    const struct batch *batch;
    GArray *column_numbers; /* Of the batch's fields, plus one; or zero. */
    GArray *short_runs;     /* Stretches. */
    size_t short_rows;
};

struct segment_writer *segment_writer_new(int32_t week, struct block_writer *blocks) {
    struct segment_writer *writer = g_new(struct segment_writer, 1);
    *writer = (struct segment_writer){
        .facts = {.week = week,
                  .first_ms = INT64_MAX,
                  .last_ms = INT64_MIN,
                  .box = {INT32_MAX, INT32_MAX, INT32_MIN, INT32_MIN},
                  .first_group = UINT8_MAX},
        .block_writer = blocks,
        .blocks = g_string_new(NULL),
        .ids = g_string_new(NULL),
        .fields = g_string_new(NULL),
        .keys = g_array_new(FALSE, FALSE, sizeof(struct block_key)),
        .targets = g_array_new(FALSE, FALSE, sizeof(struct segment_target)),
        .references = pairs_new(),
        .field_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .column_numbers = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        .short_runs = g_array_new(FALSE, FALSE, sizeof(struct stretch)),
    };
    return writer;
}

void segment_writer_free(void *pointer) {
    struct segment_writer *writer = pointer;
    g_string_free(writer->blocks, TRUE);
    g_string_free(writer->ids, TRUE);
    g_string_free(writer->fields, TRUE);
    GArray *arrays[] = {writer->keys, writer->targets, writer->references, writer->column_numbers,
                        writer->short_runs};
    for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
        g_array_unref(arrays[i]);
    g_hash_table_unref(writer->field_numbers);
    g_free(writer);
}

static uint32_t number_field(void *context, size_t column) {
    struct segment_writer *writer = context;
    uint32_t *number = &g_array_index(writer->column_numbers, uint32_t, column);
    const char *name = writer->batch->fields[column].name;
    if (!*number &&
        !(*number = GPOINTER_TO_UINT(g_hash_table_lookup(writer->field_numbers, name)))) {
        *number = g_hash_table_size(writer->field_numbers) + 1;
        g_hash_table_insert(writer->field_numbers, g_strdup(name), GUINT_TO_POINTER(*number));
        buffer_append(writer->fields, (struct text){name, strlen(name) + 1});
    }
    return *number - 1;
}

static void add_block(struct segment_writer *writer, const struct stretch *stretches, size_t count,
                      size_t rank) {
    struct segment_facts *facts = &writer->facts;
    struct block_bounds bounds = block_bounds_of(writer->batch, stretches, count);
    int64_t start_ms = facts->week == WEEK_UNTIMED ? TIME_NONE : week_start_ms(facts->week);
    struct block_key key = {bounds.box, (uint32_t)(bounds.first_ms - start_ms),
                            (uint32_t)(bounds.last_ms - start_ms), (uint32_t)writer->blocks->len,
                            .flags = (uint16_t)(MIN(rank, BLOCK_RANK_MASK) |
                                                (count > 1 ? BLOCK_IS_MIXED : 0) |
                                                (bounds.has_shapes ? BLOCK_HAS_SHAPES : 0))};
    for (size_t i = 0; i < count; i++) {
        key.rows += (uint16_t)stretches[i].count;
        g_array_append_vals(writer->references,
                            &(struct pair){stretches[i].target, writer->keys->len}, 1);
    }
    g_array_append_val(writer->keys, key);
    block_write(writer->block_writer, writer->batch, stretches, count,
                (struct field_numbering){writer, number_field}, writer->blocks);
    facts->rows += key.rows;
    facts->box = box_around_both(facts->box, bounds.box);
    facts->first_ms = MIN(facts->first_ms, bounds.first_ms);
    facts->last_ms = MAX(facts->last_ms, bounds.last_ms);
    facts->has_shapes |= bounds.has_shapes;
}

static size_t text_bytes_of(const struct batch *batch, struct stretch stretch) {
    size_t bytes = 0;
    for (size_t i = 0; i < batch->field_count && batch->heap.length > 0; i++)
        for (size_t row = stretch.first; row < stretch.first + stretch.count; row++)
            bytes +=
                tag_is_in_heap(batch->fields[i].tags[row]) ? batch->fields[i].cells[row] >> 32 : 0;
    return bytes;
}

static void add_long_run(struct segment_writer *writer, struct stretch run) {
    for (size_t rank = 0; run.count > 0; rank++) {
        uint32_t blocks = (run.count + BLOCK_ROWS - 1) / BLOCK_ROWS;
        struct stretch stretch = {run.target, run.first, run.count / blocks};
        while (stretch.count > 1 && text_bytes_of(writer->batch, stretch) > BLOCK_TEXT_BYTES)
            stretch.count /= 2;
        add_block(writer, &stretch, 1, rank);
        run.first += stretch.count;
        run.count -= stretch.count;
    }
}

static void pack_short_runs(struct segment_writer *writer) {
    const struct batch *batch = writer->batch;
    const struct stretch *runs = (void *)writer->short_runs->data;
    size_t run_count = writer->short_runs->len, count = 0, rows = 0;
    int32_t week = writer->facts.week;
    g_autofree struct pair *order = g_new(struct pair, run_count);
    /* Coarse cells are as good, and quicker to sort. */
    for (size_t i = 0; i < run_count; i++)
        order[i] = (struct pair){
            corner_z(week, batch->points[runs[i].first],
                     week == WEEK_UNTIMED ? 0
                                          : batch->times_ms[runs[i].first] - week_start_ms(week)) >>
                9,
            (int64_t)i};
    pairs_sort(order, run_count);
    struct stretch stretches[MIXED_BLOCK_ROWS];
    for (size_t i = 0; i < run_count; i++) {
        rows += (stretches[count++] = runs[order[i].value]).count;
        if (rows >= MIXED_BLOCK_ROWS || i + 1 == run_count) {
            add_block(writer, stretches, count, 0);
            count = rows = 0;
        }
    }
    g_array_set_size(writer->short_runs, 0);
    writer->short_rows = 0;
}

void segment_writer_add(struct segment_writer *writer, const struct batch *batch,
                        struct target_run run) {
    struct segment_facts *facts = &writer->facts;
    struct stretch stretch = {writer->targets->len, run.first, run.count};
    writer->batch = batch;
    if (writer->column_numbers->len != batch->field_count)
        g_array_set_size(writer->column_numbers, (guint)batch->field_count);
    g_array_append_vals(writer->targets, &(struct segment_target){(uint32_t)writer->ids->len}, 1);
    buffer_append(writer->ids, target_run_id(batch, run));
    unsigned group = target_run_group(batch, run);
    facts->first_group = (uint8_t)MIN(facts->first_group, group);
    facts->last_group = (uint8_t)MAX(facts->last_group, group);
    size_t text_bytes = text_bytes_of(batch, stretch);
    facts->most_target_bytes = MAX(facts->most_target_bytes,
                                   text_bytes + run.count * builder_row_bytes(batch->field_count));
    if (run.count >= FEWEST_ROWS_ALONE ||
        text_bytes > run.count * (size_t)(BLOCK_TEXT_BYTES / MIXED_BLOCK_ROWS)) {
        add_long_run(writer, stretch);
        return;
    }
    g_array_append_val(writer->short_runs, stretch);
    if ((writer->short_rows += run.count) >=
        MIN(NEIGHBOURHOOD_ROWS, NEIGHBOURHOOD_BYTES / builder_row_bytes(batch->field_count)))
        pack_short_runs(writer);
}

void segment_writer_leave_batch(struct segment_writer *writer) {
    pack_short_runs(writer);
    g_array_set_size(writer->column_numbers, 0);
}

static unsigned class_of(const struct block_key *key) {
    uint32_t side_e7 = MAX((uint32_t)key->box.east_e7 - (uint32_t)key->box.west_e7,
                           (uint32_t)key->box.north_e7 - (uint32_t)key->box.south_e7);
    return g_bit_storage(side_e7 >> 16) / 3 * 8 +
           g_bit_storage((key->last_ms - key->first_ms) >> 18) / 5;
}

/* Pairs of a class and a key's old index, by class and then Z value. */
static struct pair *order_keys(const struct segment_writer *writer) {
    const struct block_key *keys = (void *)writer->keys->data;
    struct pair *order = g_new(struct pair, writer->keys->len);
    for (guint i = 0; i < writer->keys->len; i++)
        order[i] = (struct pair){key_z(writer->facts.week, &keys[i]), i};
    pairs_sort(order, writer->keys->len);
    for (guint i = 0; i < writer->keys->len; i++)
        order[i].key = class_of(&keys[order[i].value]);
    pairs_sort(order, writer->keys->len);
    return order;
}

static struct text old_block(const struct segment_writer *writer, size_t index) {
    const struct block_key *keys = (void *)writer->keys->data;
    return text_between(writer->blocks->str + keys[index].offset,
                        writer->blocks->str + (index + 1 < writer->keys->len
                                                   ? keys[index + 1].offset
                                                   : writer->blocks->len));
}

static void append_padded(GString *out, const void *bytes, size_t length) {
    buffer_append(out, (struct text){length ? bytes : "", length});
    buffer_append(out, (struct text){"\0\0\0\0\0\0\0", whole_words(length) - length});
}

static GString *make_index(struct segment_writer *writer, const struct pair *order) {
    size_t key_count = writer->keys->len, reference_count = writer->references->len;
    GString *index = g_string_new(NULL);
    g_autoptr(GArray) classes = g_array_new(FALSE, FALSE, sizeof(struct key_class));
    g_autofree uint32_t *new_indexes = g_new(uint32_t, key_count),
                        *references = g_new(uint32_t, reference_count);
    for (uint32_t i = 0, offset = 0; i < key_count; i++) {
        struct block_key key = g_array_index(writer->keys, struct block_key, order[i].value);
        if (i == 0 || order[i].key != order[i - 1].key)
            g_array_append_vals(classes, &(struct key_class){i}, 1);
        struct key_class *class = &g_array_index(classes, struct key_class, classes->len - 1);
        class->widest_e7 =
            MAX(class->widest_e7, (uint32_t)key.box.east_e7 - (uint32_t)key.box.west_e7);
        class->highest_e7 =
            MAX(class->highest_e7, (uint32_t)key.box.north_e7 - (uint32_t)key.box.south_e7);
        class->longest_ms = MAX(class->longest_ms, key.last_ms - key.first_ms);
        key.offset = offset;
        offset += (uint32_t)old_block(writer, (size_t)order[i].value).length;
        new_indexes[order[i].value] = i;
        append_padded(index, &key, sizeof key);
    }
    struct pair *pairs = (void *)writer->references->data;
    pairs_sort(pairs, reference_count);
    g_array_append_vals(
        writer->targets,
        &(struct segment_target){(uint32_t)writer->ids->len, (uint32_t)reference_count}, 1);
    for (size_t i = reference_count; i-- > 0;) {
        g_array_index(writer->targets, struct segment_target, pairs[i].key).first_reference =
            (uint32_t)i;
        references[i] = new_indexes[pairs[i].value];
    }
    append_padded(index, classes->data, classes->len * sizeof(struct key_class));
    append_padded(index, writer->targets->data,
                  writer->targets->len * sizeof(struct segment_target));
    append_padded(index, references, reference_count * sizeof *references);
    append_padded(index, writer->ids->str, writer->ids->len);
    append_padded(index, writer->fields->str, writer->fields->len);
    struct segment_footer footer = {(uint32_t)key_count,
                                    classes->len,
                                    writer->targets->len - 1,
                                    (uint32_t)reference_count,
                                    (uint32_t)writer->ids->len,
                                    g_hash_table_size(writer->field_numbers),
                                    (uint32_t)writer->fields->len,
                                    (uint32_t)writer->blocks->len,
                                    SEGMENT_MAGIC};
    append_padded(index, &footer, sizeof footer);
    return index;
}

static bool write_contents(const struct segment_writer *writer, const struct pair *order,
                           struct text index, int descriptor) {
    g_autoptr(GString) pending = g_string_new(NULL);
    for (guint i = 0; i < writer->keys->len; i++) {
        buffer_append(pending, old_block(writer, (size_t)order[i].value));
        if (pending->len >= WRITE_BYTES && !write_fully(descriptor, buffer_text(pending)))
            return false;
        g_string_truncate(pending, pending->len >= WRITE_BYTES ? 0 : pending->len);
    }
    buffer_append(pending, (struct text){"\0\0\0\0\0\0\0",
                                         whole_words(writer->blocks->len) - writer->blocks->len});
    return write_fully(descriptor, buffer_text(pending)) && write_fully(descriptor, index) &&
           fdatasync(descriptor) == 0;
}

bool segment_writer_finish(struct segment_writer *writer, const char *folder,
                           struct segment_facts *facts, struct error *error) {
    writer->facts.targets = writer->targets->len;
    *facts = writer->facts;
    if (facts->rows == 0)
        return true;
    g_autofree struct pair *order = order_keys(writer);
    g_autoptr(GString) index = make_index(writer, order);
    facts->bytes = whole_words(writer->blocks->len) + index->len;
    facts->index_checksum = XXH3_64bits(index->str, index->len);
    facts->name = random_word();
    g_autofree char *path = segment_path(folder, facts->name);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_written =
        (descriptor >= 0 && write_contents(writer, order, buffer_text(index), descriptor)) ||
        error_from_errno(error, "cannot write to %s", folder);
    if (descriptor >= 0)
        close(descriptor);
    if (descriptor >= 0 && !is_written)
        unlink(path);
    return is_written;
}
