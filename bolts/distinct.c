/* Counts how often a field has each of its values. */
#include "bolts/distinct.h"

#include "bolts/common/named_fields.h"
#include "bolts/common/ranking.h"
#include "bolts/common/table.h"
#include "core/named_column.h"
#include "core/pairs.h"
#include "core/tally.h"

enum {
    MOST_VALUES = 4 * 1000 * 1000,
    MOST_TEXT_BYTES = 256 << 20,
    TEXT_CHUNK_BYTES = 64 << 10,
    STRETCH = 32,
    KEY_STRIDE = 256, /* Above every tag. */
};

enum {
    COLUMN_VALUE,
    COLUMN_COUNT,
};

static const char *const column_names[] = {"value", "count", NULL};

struct entry {
    struct value value;
    uint64_t count;
};

struct distinct_task {
    const struct distinct_bolt_config *config;
    struct task *task;
    struct field_watch *watch;
    struct named_column values;
    GArray *entries;
    struct tally indexes; /* Of the entries, plus one. */
    GArray *ranking;      /* Once the input has ended: pairs whose values are the indexes. */
    GStringChunk *texts;
    size_t text_bytes, next;
    struct builder table;
};

static bool prepare(void *pointer, struct error *error) {
    struct distinct_bolt_config *config = pointer;
    (void)error;
    config->names[0] = config->field;
    return true;
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct distinct_bolt_config *config = pointer;
    *traits = (struct traits){.needed_fields = config->names,
                              .gives = PART_FIELDS,
                              .fields = column_names,
                              .is_single = true,
                              .holds_input = true,
                              .identity = g_intern_static_string("distinct")};
    return named_values_describe(config->names, inflow, traits, error);
}

static void *open_distinct(const void *config, struct task *task, struct error *error) {
    struct distinct_task *self = g_new(struct distinct_task, 1);
    (void)error;
    *self = (struct distinct_task){config, task,
                                   .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
                                   .texts = g_string_chunk_new(TEXT_CHUNK_BYTES)};
    self->watch = field_watch_new(task, self->config->names);
    table_init(&self->table, PART_FIELDS, column_names);
    return self;
}

static struct entry *entry_at(const struct distinct_task *self, int64_t index) {
    return &g_array_index(self->entries, struct entry, index);
}

static void add_entry(struct distinct_task *self, struct value value) {
    if (tag_is_in_heap(value.tag)) {
        value.text.bytes =
            g_string_chunk_insert_len(self->texts, value.text.bytes, (gssize)value.text.length);
        self->text_bytes += value.text.length;
    }
    g_array_append_vals(self->entries, &(struct entry){value}, 1);
}

/* Texts whose hashes collide take the next key. */
static int64_t index_of(struct distinct_task *self, const struct value *value, uint64_t subkey) {
    for (uint64_t key = value->tag;; key += KEY_STRIDE) {
        int64_t index = tally_get(&self->indexes, key, subkey) - 1;
        if (index < 0) {
            add_entry(self, *value);
            return tally_add(&self->indexes, key, subkey, self->entries->len) - 1;
        }
        if (!tag_is_in_heap(value->tag) ||
            text_equal(entry_at(self, index)->value.text, value->text))
            return index;
    }
}

/* In three passes, so that the rows' cache misses overlap. */
static void count_stretch(struct distinct_task *self, const struct batch *batch,
                          const struct column *column, size_t first, size_t count) {
    struct value values[STRETCH];
    uint64_t subkeys[STRETCH];
    int64_t indexes[STRETCH];
    for (size_t i = 0; i < count; i++) {
        values[i] = value_plainest(column_value(batch, column, first + i));
        subkeys[i] =
            tag_is_in_heap(values[i].tag) ? hash_text(values[i].text) : (uint64_t)values[i].number;
        tally_prefetch(&self->indexes, values[i].tag, subkeys[i]);
    }
    for (size_t i = 0; i < count; i++)
        indexes[i] = index_of(self, &values[i], subkeys[i]);
    for (size_t i = 0; i < count; i++)
        entry_at(self, indexes[i])->count++;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct distinct_task *self = state;
    const struct column *column = named_column_read(&self->values, batch, self->config->field);
    named_fields_see(self->config->names, self->watch, batch, "distinct");
    for (size_t first = 0; first < batch->count; first += STRETCH)
        count_stretch(self, batch, column, first, MIN(STRETCH, batch->count - first));
    return (self->entries->len <= MOST_VALUES && self->text_bytes <= MOST_TEXT_BYTES) ||
           error_set(error, ERROR_CONFIG,
                     "%.60s has over %d values or %d MB of them; select fewer records",
                     self->config->field, MOST_VALUES, MOST_TEXT_BYTES >> 20);
}

static int by_value(const void *a, const void *b, void *self) {
    return value_strict_order(&entry_at(self, ((const struct pair *)a)->value)->value,
                              &entry_at(self, ((const struct pair *)b)->value)->value);
}

/* By value first, which the stable sort by count then leaves to break its ties. */
static void rank_entries(struct distinct_task *self) {
    guint count = self->entries->len;
    tally_destroy(&self->indexes);
    self->ranking = g_array_set_size(pairs_new(), count);
    struct pair *ranks = (void *)self->ranking->data;
    for (guint i = 0; i < count; i++) {
        struct value ranked = value_to_rank(entry_at(self, i)->value);
        ranks[i] = (struct pair){value_order_key(&ranked), i};
    }
    pairs_sort_with(ranks, count, by_value, self);
    for (guint i = 0; i < count; i++)
        ranks[i].key = ~entry_at(self, ranks[i].value)->count;
    pairs_sort(ranks, count);
    if (self->config->top > 0 && self->config->top < count)
        g_array_set_size(self->ranking, (guint)self->config->top);
}

static enum step produce(void *state, struct error *error) {
    struct distinct_task *self = state;
    struct builder *table = &self->table;
    if (!named_values_end(self->config->names, self->watch, self->config->is_filtered, error))
        return STEP_FAILED;
    if (!self->ranking)
        rank_entries(self);
    const struct pair *ranks = (void *)self->ranking->data;
    for (; self->next < self->ranking->len && !table_is_full(table); table->batch.count++) {
        __builtin_prefetch(
            entry_at(self, ranks[MIN(self->next + STRETCH, self->ranking->len - 1)].value));
        const struct entry *entry = entry_at(self, ranks[self->next++].value);
        table_set(table, COLUMN_VALUE, entry->value);
        table_set_count(table, COLUMN_COUNT, entry->count);
    }
    table_emit(table, self->task);
    return self->next < self->ranking->len ? STEP_WORKED : STEP_FINISHED;
}

static void close_distinct(void *state) {
    struct distinct_task *self = state;
    field_watch_free(self->watch);
    named_column_destroy(&self->values);
    g_array_unref(self->entries);
    g_clear_pointer(&self->ranking, g_array_unref);
    tally_destroy(&self->indexes);
    g_string_chunk_free(self->texts);
    builder_destroy(&self->table);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct distinct_bolt_config, member)

const struct option_spec distinct_bolt_options[] = {
    {"field", OPTION_TEXT, AT(field), .placeholder = "NAME", .required = true,
     .help = "The field whose values are counted. It may be id, t, lon or lat."},
    {"top", OPTION_INTEGER, AT(top), .min = 1, .max = MOST_VALUES, .placeholder = "N",
     .help = "Give only so many of the most frequent values."},
    {0},
};

const struct component distinct_bolt = {
    .name = "distinct",
    .summary = "Waits for its input to end, then emits a field's values with their counts, most "
               "frequent first.",
    .options = distinct_bolt_options,
    .config_size = sizeof(struct distinct_bolt_config),
    .prepare = prepare,
    .describe = describe,
    .open = open_distinct,
    .close = close_distinct,
    .consume = consume,
    .produce = produce,
};
