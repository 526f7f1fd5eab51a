/* Records pile up in the order of their arrival, and now and then are sifted down to the newest. */
#include "bolts/layer.h"

#include "bolts/common/key_table.h"
#include "bolts/common/memory_budget.h"
#include "bolts/common/named_fields.h"
#include "core/time.h"
#include "core/value_order.h"
#include "formats/packed.h"

enum {
    PIECE_RECORDS = 1,
    PIECE_SERIALS = 2,    /* The last that was given out, then those of the records that follow. */
    MOST_BYTES = 1 << 30, /* A batch's offsets have 32 bits. */
};

struct layer_task {
    const struct layer_bolt_config *config;
    const struct inflow *inflow;
    struct builder records; /* Their weights are their serial numbers. */
    uint64_t last_serial;
    GBytes *saved_serials; /* Between two pieces. */
    size_t sifted_count, most_bytes;
    struct field_watch *watch;
    bool has_warned;
};

static bool parse_name(const char *text, void *name, struct error *error) {
    *(const char **)name = g_intern_string(text);
    return g_regex_match_simple("^[A-Za-z_][\\w-]{0,63}$", text,
                                G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0) ||
           error_set(error, ERROR_CONFIG,
                     "must start with a letter, and be at most 64 letters, digits, _ and -");
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct layer_bolt_config *config = pointer;
    g_autofree char *identity = g_strconcat("the layer ", config->name, NULL);
    *traits = (struct traits){
        .needs = inflow->parts, .is_single = true, .identity = g_intern_string(identity)};
    if (config->keys->len > MOST_KEY_FIELDS)
        return error_set(error, ERROR_CONFIG, "key: at most %d fields", MOST_KEY_FIELDS);
    return named_values_describe(names_of(config->keys), inflow, traits, error) ||
           error_prefix(error, "key");
}

static void *open_layer(const void *pointer, struct task *task, struct error *error) {
    const struct layer_bolt_config *config = pointer;
    struct layer_task *self = g_new(struct layer_task, 1);
    (void)error;
    /* The rest of the budget is for those that pile up, and for the copy that sifting makes. */
    *self = (struct layer_task){config, &task_facts(task)->inflow,
                                .most_bytes = MIN(config->memory_bytes / 3, MOST_BYTES)};
    builder_init(&self->records, self->inflow->parts | PART_WEIGHT, BATCH_ROWS);
    self->watch = field_watch_new(task, names_of(config->keys));
    return self;
}

/* By time, then by place in the input, then by arrival; as far as the records have those. */
static int newest_first(const void *first, const void *second, void *context) {
    const struct batch *batch = context;
    uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;
    int order = batch->times_ms ? THREE_WAY(batch->times_ms[b], batch->times_ms[a]) : 0;
    if (order == 0 && batch->sources)
        order = batch->sources[a] != batch->sources[b]
                    ? THREE_WAY(batch->sources[b], batch->sources[a])
                    : THREE_WAY(batch->positions[b], batch->positions[a]);
    return order ? order : THREE_WAY(b, a);
}

/* Keeps the first row of each key, with the lowest serial number of them all. Returns how many are
 * left. */
static size_t drop_superseded(const struct layer_task *self, uint32_t *rows) {
    const struct batch *batch = &self->records.batch;
    const GPtrArray *names = self->config->keys;
    if (names->len == 0)
        return batch->count;
    struct key_table *table = key_table_new(names->len, 0);
    g_autofree uint32_t *numbers = g_new(uint32_t, batch->count);
    key_table_number(table, batch, (void *)names->pdata, numbers);
    g_autofree uint64_t **kept_serials = g_new0(uint64_t *, key_table_count(table));
    key_table_free(table);
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t row = rows[count] = rows[i];
        uint64_t **kept = &kept_serials[numbers[row]];
        count += !*kept;
        *kept = *kept ? *kept : &batch->weights[row];
        **kept = MIN(**kept, batch->weights[row]);
    }
    return count;
}

static size_t count_fitting(struct layer_task *self, const uint32_t *rows, size_t count) {
    size_t bytes = 0, fitting = 0;
    if (builder_bytes(&self->records) <= self->most_bytes)
        return count;
    while (fitting < count &&
           (bytes += batch_row_bytes(&self->records.batch, rows[fitting])) <= self->most_bytes)
        fitting++;
    if (fitting < count && !self->has_warned)
        log_line("layer %s: only its newest %zu records fit; raise its memory", self->config->name,
                 fitting);
    self->has_warned |= fitting < count;
    return fitting;
}

static void sift(struct layer_task *self) {
    struct batch *batch = &self->records.batch;
    if (batch->count == self->sifted_count)
        return;
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    for (size_t i = 0; i < batch->count; i++)
        rows[i] = (uint32_t)(batch->count - 1 - i);
    g_qsort_with_data(rows, (int)batch->count, sizeof *rows, newest_first, batch);
    size_t count = drop_superseded(self, rows);
    count = count_fitting(self, rows, MIN(count, (size_t)self->config->limit));
    g_autofree uint32_t *oldest_first = g_new(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        oldest_first[i] = rows[count - 1 - i];
    struct builder kept;
    builder_init(&kept, batch->parts, count + BATCH_ROWS);
    builder_append(&kept, batch, oldest_first, 0, count);
    builder_destroy(&self->records);
    self->records = kept;
    self->sifted_count = count;
}

/* Without `serials`, they get new ones. */
static void add_records(struct layer_task *self, const struct batch *batch,
                        const uint64_t *serials) {
    size_t first = self->records.batch.count;
    builder_append(&self->records, batch, NULL, 0, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        self->records.batch.weights[first + row] = serials ? serials[row] : ++self->last_serial;
    if (self->records.batch.count > 2 * self->sifted_count + BATCH_ROWS ||
        builder_bytes(&self->records) > 2 * self->most_bytes)
        sift(self);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct layer_task *self = state;
    (void)error;
    named_fields_see(names_of(self->config->keys), self->watch, batch, "layer");
    add_records(self, batch, NULL);
    return true;
}

static enum step check_keys(void *state, struct error *error) {
    struct layer_task *self = state;
    if (named_values_end(names_of(self->config->keys), self->watch, false, error))
        return STEP_FINISHED;
    error_prefix(error, "key");
    return STEP_FAILED;
}

static bool answer(void *state, struct text request, GString *reply) {
    struct layer_task *self = state;
    (void)request;
    sift(self);
    packed_append(reply, &self->records.batch, self->records.batch.parts);
    return true;
}

static void save(void *state, struct snapshot *snapshot) {
    struct layer_task *self = state;
    sift(self);
    g_autoptr(GString) serials = g_string_new(NULL);
    buffer_append(serials, BYTES_OF(self->last_serial));
    buffer_append(serials, (struct text){(const char *)self->records.batch.weights,
                                         self->sifted_count * sizeof self->last_serial});
    snapshot_add_bytes(snapshot, PIECE_SERIALS, REACH_ONE_TASK, buffer_text(serials));
    if (self->sifted_count > 0)
        snapshot_add_batch(snapshot, PIECE_RECORDS, REACH_ONE_TASK, &self->records.batch);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct layer_task *self = state;
    g_autoptr(GBytes) saved = g_steal_pointer(&self->saved_serials);
    if (piece.kind == PIECE_SERIALS && piece.bytes.length >= sizeof self->last_serial) {
        struct text serials = text_after(piece.bytes, sizeof self->last_serial);
        self->last_serial = load_word(piece.bytes.bytes);
        self->saved_serials = g_bytes_new(serials.bytes, serials.length);
        return true;
    }
    if (piece.kind != PIECE_RECORDS || !piece.batch || piece.batch->parts != self->inflow->parts ||
        (saved && g_bytes_get_size(saved) != piece.batch->count * sizeof self->last_serial))
        return piece_refuse(piece, error);
    add_records(self, piece.batch, saved ? g_bytes_get_data(saved, NULL) : NULL);
    return true;
}

static void close_layer(void *state) {
    struct layer_task *self = state;
    field_watch_free(self->watch);
    builder_destroy(&self->records);
    g_clear_pointer(&self->saved_serials, g_bytes_unref);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct layer_bolt_config, member)

static const struct option_spec options[] = {
    {"name", OPTION_CUSTOM, AT(name), .parse = parse_name, .placeholder = "NAME", .required = true,
     .help = "The layer is served at /api/layers/NAME."},
    {"key", OPTION_TEXTS, AT(keys), .placeholder = "NAME",
     .help = "Of the records that are equal in these fields, keep only the newest."},
    {"limit", OPTION_INTEGER, AT(limit), .min = 1, .max = 10000000, .placeholder = "N",
     .default_text = "100000", .help = "Keep at most so many records, the newest."},
    {"budget", OPTION_GROUP, AT(memory_bytes), .group = memory_budget_options},
    {0},
};

const struct component layer_bolt = {
    .name = "layer",
    .summary = "Publishes the newest records that reach it as a layer of the server.",
    .options = options,
    .config_size = sizeof(struct layer_bolt_config),
    .describe = describe,
    .open = open_layer,
    .close = close_layer,
    .consume = consume,
    .produce = check_keys,
    .answer = answer,
    .snapshot = save,
    .restore = restore,
};
