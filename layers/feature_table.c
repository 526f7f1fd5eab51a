#include "layers/feature_table.h"

#include "core/array.h"
#include "core/hash.h"
#include "core/pairs.h"
#include "core/row_order.h"
#include "geo/shape.h"
#include "geo/z_curve.h"
#include "layers/picks.h"
#include "layers/survey.h"

enum {
    CHUNK_ROWS = 1024, /* A chunk has columns only for the fields that its rows use. */
    CHUNK_TEXT_BYTES = 4 << 20,
    FAN_OUT = 16,
    WORD_BITS = 64,
};

/* Rows have slots: CHUNK_ROWS for each chunk, whether it is full or not. */
struct chunk {
    struct builder rows; /* Unless keyed, a position is the row's number, and then its repeat. */
    GPtrArray *shapes;   /* NULL for a row whose point says it all. */
};

struct feature_table {
    GPtrArray *chunks;
    struct survey *survey;
    GArray *by_key;   /* Pairs of a key's hash and its slot, in order. */
    GArray *by_place; /* Pairs of a Z value and a slot, in order. */
    GPtrArray
        *levels; /* Arrays of boxes: of those slots, then of each FAN_OUT of them, and so on. */
    GArray *placeless; /* The slots that no box can stand for. */
    unsigned parts;
    GString *keys; /* NULL unless it is keyed. */
};

static void free_shape(void *shape) {
    shape_free(shape);
}

static void free_chunk(void *pointer) {
    struct chunk *chunk = pointer;
    builder_destroy(&chunk->rows);
    g_ptr_array_unref(chunk->shapes);
    g_free(chunk);
}

struct feature_table *feature_table_new_keyed(unsigned parts, GString *keys) {
    struct feature_table *table = g_atomic_rc_box_new(struct feature_table);
    *table = (struct feature_table){g_ptr_array_new_with_free_func(free_chunk),
                                    survey_new(),
                                    pairs_new(),
                                    pairs_new(),
                                    g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                                    g_array_new(FALSE, FALSE, sizeof(size_t)),
                                    parts | PART_FIELDS | PART_ORDER,
                                    keys};
    return table;
}

struct feature_table *feature_table_new(void) {
    return feature_table_new_keyed(PART_REPORT, NULL);
}

struct feature_table *feature_table_share(struct feature_table *table) {
    return g_atomic_rc_box_acquire(table);
}

static void clear_table(void *pointer) {
    struct feature_table *table = pointer;
    g_ptr_array_unref(table->chunks);
    survey_free(table->survey);
    g_array_unref(table->by_key);
    g_array_unref(table->by_place);
    g_ptr_array_unref(table->levels);
    g_array_unref(table->placeless);
    if (table->keys)
        g_string_free(table->keys, TRUE);
}

void feature_table_release(void *table) {
    g_atomic_rc_box_release_full(table, clear_table);
}

static struct chunk *chunk_with_room(struct feature_table *table) {
    struct chunk *chunk = table->chunks->len ? table->chunks->pdata[table->chunks->len - 1] : NULL;
    if (chunk && chunk->rows.batch.count < CHUNK_ROWS && chunk->rows.heap->len < CHUNK_TEXT_BYTES)
        return chunk;
    g_ptr_array_add(table->chunks, chunk = g_new(struct chunk, 1));
    builder_init(&chunk->rows, table->parts, 1);
    chunk->shapes = g_ptr_array_new_with_free_func(free_shape);
    return chunk;
}

void feature_table_add(struct feature_table *table, const struct batch *batch,
                       struct shape **shapes) {
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    for (size_t row = 0; row < batch->count;) {
        struct chunk *chunk = chunk_with_room(table);
        size_t count = MIN(batch->count - row, CHUNK_ROWS - chunk->rows.batch.count);
        builder_append(&chunk->rows, batch, NULL, row, count);
        for (size_t end = row + count; row < end; row++) {
            if (!geometries || geometries->tags[row] != VALUE_JSON)
                g_clear_pointer(&shapes[row], shape_free);
            g_ptr_array_add(chunk->shapes, shapes[row]);
        }
    }
}

static struct features features_of(const struct chunk *chunk) {
    return (struct features){&chunk->rows.batch, .shapes = (void *)chunk->shapes->pdata};
}

static const struct shape *shape_in(const struct feature_table *table, size_t slot) {
    return features_of(table->chunks->pdata[slot / CHUNK_ROWS]).shapes[slot % CHUNK_ROWS];
}

/* False if it has no geometry, or one that is empty or runs off the world. */
static bool find_box(struct features features, size_t row, struct box *box) {
    const struct shape *shape = features.shapes[row];
    if (shape) {
        struct envelope around = shape->envelope;
        if (shape_is_empty(shape) || around.west < -180 || around.east > 180 ||
            around.south < -90 || around.north > 90)
            return false;
        *box = box_of_envelope(around);
        return true;
    }
    struct point point = features.batch->points ? features.batch->points[row] : POINT_NONE;
    *box = (struct box){point.lon_e7, point.lat_e7, point.lon_e7, point.lat_e7};
    return point_is_set(point);
}

const char *feature_keys_attach(const struct batch *batch, const char *keys) {
    for (size_t row = 0; row < batch->count; row++, keys += strlen(keys) + 1)
        memcpy(&batch->positions[row], &keys, sizeof keys);
    return keys;
}

static struct text attached_key(const struct batch *batch, size_t row) {
    const char *key;
    memcpy(&key, &batch->positions[row], sizeof key);
    return text_of(key);
}

void feature_keys_write(GString *out, const struct batch *batch, size_t row) {
    buffer_append(out, attached_key(batch, row));
}

static void write_key(GString *out, const struct batch *batch, size_t row) {
    uint32_t occurrence = (uint32_t)batch->positions[row];
    if (row_has_id(batch, row))
        key_of_id(out, batch, row);
    else
        key_append_number(out, (int64_t)(batch->positions[row] >> 32));
    if (occurrence > 1)
        key_append_number(g_string_append_c(out, '.'), occurrence);
}

static uint64_t hash_key(const struct batch *batch, size_t row, GString *scratch) {
    write_key(g_string_truncate(scratch, 0), batch, row);
    return hash_text(buffer_text(scratch));
}

/* Keys that merely hash alike count as repeats, which does no harm. */
static void number_repeats(struct feature_table *table, GString *scratch) {
    struct pair *pairs = (void *)table->by_key->data;
    pairs_sort(pairs, table->by_key->len);
    for (size_t i = 1, first = 0; i < table->by_key->len; i++) {
        if (pairs[i].key != pairs[first].key) {
            first = i;
            continue;
        }
        struct chunk *chunk = table->chunks->pdata[pairs[i].value / CHUNK_ROWS];
        chunk->rows.batch.positions[pairs[i].value % CHUNK_ROWS] += i - first + 1;
        pairs[i].key = hash_key(&chunk->rows.batch, (size_t)pairs[i].value % CHUNK_ROWS, scratch);
    }
}

/* `boxes` has one for each slot. */
static void index_places(struct feature_table *table, const struct box *boxes) {
    const struct pair *pairs = (void *)table->by_place->data;
    pairs_sort((void *)pairs, table->by_place->len);
    GArray *level = g_array_sized_new(FALSE, FALSE, sizeof(struct box), table->by_place->len);
    g_array_set_size(level, table->by_place->len);
    for (guint i = 0; i < level->len; i++)
        g_array_index(level, struct box, i) = boxes[pairs[i].value];
    g_ptr_array_add(table->levels, level);
    while (level->len > FAN_OUT) {
        const struct box *below = (void *)level->data;
        guint count = level->len;
        g_ptr_array_add(table->levels, level = g_array_new(FALSE, FALSE, sizeof(struct box)));
        struct box *above = array_resize(level, (count - 1) / FAN_OUT + 1);
        for (guint i = 0; i < count; i++)
            above[i / FAN_OUT] =
                i % FAN_OUT ? box_around_both(above[i / FAN_OUT], below[i]) : below[i];
    }
}

static void list_places(struct feature_table *table, size_t chunk, struct box *boxes) {
    struct features features = features_of(table->chunks->pdata[chunk]);
    struct pair places[CHUNK_ROWS];
    guint count = 0;
    for (size_t row = 0, slot = chunk * CHUNK_ROWS; row < features.batch->count; row++, slot++) {
        struct box *box = &boxes[slot];
        if (find_box(features, row, box))
            places[count++] =
                (struct pair){z2_of((struct point){box->west_e7 / 2 + box->east_e7 / 2,
                                                   box->south_e7 / 2 + box->north_e7 / 2}),
                              (int64_t)slot};
        else
            g_array_append_val(table->placeless, slot);
    }
    g_array_append_vals(table->by_place, places, count);
}

static void list_keys(struct feature_table *table, size_t chunk, GString *scratch) {
    const struct batch *batch = features_of(table->chunks->pdata[chunk]).batch;
    struct pair keys[CHUNK_ROWS];
    for (size_t row = 0; row < batch->count; row++) {
        batch->sources[row] = 0;
        if (!table->keys)
            batch->positions[row] = (table->by_key->len + row + 1) << 32;
        keys[row] = (struct pair){table->keys ? hash_text(attached_key(batch, row))
                                              : hash_key(batch, row, scratch),
                                  (int64_t)(chunk * CHUNK_ROWS + row)};
    }
    g_array_append_vals(table->by_key, keys, (guint)batch->count);
}

void feature_table_seal(struct feature_table *table) {
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autofree struct box *boxes = g_new(struct box, (size_t)table->chunks->len * CHUNK_ROWS);
    const char *keys = table->keys ? table->keys->str : NULL;
    for (size_t i = 0; i < table->chunks->len; i++) {
        struct features features = features_of(table->chunks->pdata[i]);
        if (keys)
            keys = feature_keys_attach(features.batch, keys);
        list_keys(table, i, scratch);
        list_places(table, i, boxes);
        survey_add_features(table->survey, features);
    }
    if (!table->keys)
        number_repeats(table, scratch);
    pairs_sort((void *)table->by_key->data, table->by_key->len);
    index_places(table, boxes);
}

/* Parsed shapes and the indexes take about as much again as the rows. */
size_t feature_table_bytes(const void *table) {
    const GPtrArray *chunks = ((const struct feature_table *)table)->chunks;
    size_t bytes = 0;
    for (guint i = 0; i < chunks->len; i++)
        bytes += 2 * builder_bytes(&((struct chunk *)chunks->pdata[i])->rows);
    return bytes;
}

static bool survey_table(void *table, struct survey *survey, struct error *error) {
    (void)error;
    survey_add_survey(survey, ((struct feature_table *)table)->survey);
    return true;
}

/* A bit for each row of a chunk. */
struct marks {
    uint64_t possible[CHUNK_ROWS / WORD_BITS], doubtful[CHUNK_ROWS / WORD_BITS];
};

struct table_scan {
    const struct feature_table *table;
    const struct layer_query *query;
    struct marks *marks; /* NULL if all rows are wanted. */
    struct evaluator *evaluator;
    size_t next_chunk;
    struct picks doubts, matches;
};

static void mark(struct table_scan *self, size_t slot, enum filter_verdict verdict) {
    struct marks *marks = &self->marks[slot / CHUNK_ROWS];
    size_t word = slot % CHUNK_ROWS / WORD_BITS;
    marks->possible[word] |= (uint64_t)(verdict != FILTER_NONE) << slot % WORD_BITS;
    marks->doubtful[word] |= (uint64_t)(verdict == FILTER_SOME) << slot % WORD_BITS;
}

/* For the boxes of a level from `first`, which have `span` slots each. */
static void mark_by_place(struct table_scan *self, guint level, size_t first, size_t span) {
    const struct feature_table *table = self->table;
    const GArray *boxes = table->levels->pdata[level];
    const struct pair *slots = (void *)table->by_place->data;
    for (size_t i = first; i < MIN(first + FAN_OUT, boxes->len); i++) {
        const struct shape *shape = level == 0 ? shape_in(table, (size_t)slots[i].value) : NULL;
        enum filter_verdict verdict =
            filter_judge_shapes(self->query->filter, g_array_index(boxes, struct box, i), shape);
        if (verdict == FILTER_SOME && level > 0)
            mark_by_place(self, level - 1, i * FAN_OUT, span / FAN_OUT);
        else if (verdict != FILTER_NONE)
            for (size_t at = i * span; at < MIN((i + 1) * span, table->by_place->len); at++)
                mark(self, (size_t)slots[at].value, verdict);
    }
}

static void mark_by_key(struct table_scan *self, const char *key) {
    const struct pair *pairs = (void *)self->table->by_key->data;
    uint64_t hash = hash_text(text_of(key));
    size_t low = 0, count = self->table->by_key->len;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pairs[middle].key < hash)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < count && pairs[low].key == hash; low++)
        mark(self, (size_t)pairs[low].value, self->evaluator ? FILTER_SOME : FILTER_ALL);
}

static void *open_scan(void *snapshot, const struct layer_query *query, struct error *error) {
    const struct feature_table *table = snapshot;
    struct table_scan *self = g_new(struct table_scan, 1);
    (void)error;
    *self = (struct table_scan){table, query,
                                .evaluator = query->filter ? evaluator_new(query->filter) : NULL};
    if (!query->feature_ids && !(query->filter && filter_reads_geometry(query->filter)))
        return self;
    self->marks = g_new0(struct marks, table->chunks->len + 1);
    for (const char *const *key = query->feature_ids; key && *key; key++)
        mark_by_key(self, *key);
    size_t span = 1;
    for (guint level = 1; level < table->levels->len; level++)
        span *= FAN_OUT;
    if (query->feature_ids)
        return self;
    mark_by_place(self, table->levels->len - 1, 0, span);
    for (guint i = 0; i < table->placeless->len; i++)
        mark(self, g_array_index(table->placeless, size_t, i), FILTER_SOME);
    return self;
}

static size_t list_marked(const uint64_t *words, uint32_t *rows) {
    size_t count = 0;
    for (uint32_t i = 0; i < CHUNK_ROWS / WORD_BITS; i++)
        for (uint64_t word = words[i]; word; word &= word - 1)
            rows[count++] = i * WORD_BITS + (uint32_t)__builtin_ctzll(word);
    return count;
}

static void settle_doubts(struct table_scan *self, struct features all, struct marks *marks) {
    uint32_t doubtful[CHUNK_ROWS], passed[CHUNK_ROWS];
    size_t count = list_marked(marks->doubtful, doubtful);
    if (count == 0)
        return;
    struct features doubts = picks_take(&self->doubts, all, PART_REPORT, doubtful, 0, count);
    count = evaluator_select(self->evaluator, doubts.batch, passed);
    for (size_t i = 0; i < CHUNK_ROWS / WORD_BITS; i++) {
        marks->possible[i] &= ~marks->doubtful[i];
        marks->doubtful[i] = 0;
    }
    for (size_t i = 0; i < count; i++)
        mark(self, self->next_chunk * CHUNK_ROWS + doubtful[passed[i]], FILTER_ALL);
}

/* The matches of the next chunk. If they are all its rows, they may be left unlisted. */
static size_t list_matches(struct table_scan *self, uint32_t *rows) {
    struct features all = features_of(self->table->chunks->pdata[self->next_chunk]);
    if (!self->marks)
        return self->evaluator ? evaluator_select(self->evaluator, all.batch, rows)
                               : all.batch->count;
    settle_doubts(self, all, &self->marks[self->next_chunk]);
    return list_marked(self->marks[self->next_chunk].possible, rows);
}

static enum step next_rows(void *pointer, struct features *features, struct error *error) {
    struct table_scan *self = pointer;
    uint32_t rows[CHUNK_ROWS];
    (void)error;
    if (self->next_chunk == self->table->chunks->len)
        return STEP_FINISHED;
    size_t count = list_matches(self, rows);
    *features = features_of(self->table->chunks->pdata[self->next_chunk++]);
    if (count < features->batch->count)
        *features = picks_take(&self->matches, *features, self->query->parts, rows, 0, count);
    return STEP_WORKED;
}

static enum step skip_rows(void *pointer, uint64_t most, uint64_t *skipped, struct error *error) {
    struct table_scan *self = pointer;
    uint32_t rows[CHUNK_ROWS];
    (void)error;
    if (self->next_chunk == self->table->chunks->len)
        return STEP_FINISHED;
    size_t count = list_matches(self, rows);
    if (count > most)
        return STEP_FINISHED;
    *skipped = count;
    self->next_chunk++;
    return STEP_WORKED;
}

static void close_scan(void *pointer) {
    struct table_scan *self = pointer;
    evaluator_free(self->evaluator);
    picks_destroy(&self->doubts);
    picks_destroy(&self->matches);
    g_free(self->marks);
    g_free(self);
}

struct layer_kind feature_table_kind(void *(*open)(const struct layer *layer,
                                                   struct error *error)) {
    return (struct layer_kind){.open = open,
                               .close = feature_table_release,
                               .survey = survey_table,
                               .scan_open = open_scan,
                               .scan_next = next_rows,
                               .scan_close = close_scan,
                               .scan_skip = skip_rows,
                               .applies_filter = true,
                               .write_key = write_key,
                               .key_parts = PART_TRACK | PART_ORDER};
}
