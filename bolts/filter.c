/* Passes on the records that meet a filter. A field may first appear in the last record, so only
 * the end of the input shows that the filter names one which does not exist. */
#include "bolts/filter.h"

#include "core/builder.h"

enum {
    MOST_KNOWN_FIELDS = 4096,
    LIVE_ROWS_BEFORE_HINT = 100,
};

/* The tasks tell one another which of the filter's fields they have seen. */
struct shared {
    unsigned tasks_ended;
    bool has_seen[];
};

struct filter_task {
    const struct filter_bolt_config *config;
    struct task *task;
    struct evaluator *evaluator;
    GArray *rows;
    struct builder passed;
    GPtrArray *known; /* NULL once there is no more to learn. */
    GHashTable *known_set;
    size_t rows_seen;
};

static bool prepare(void *pointer, struct error *error) {
    struct filter_bolt_config *config = pointer;
    return selection_compile(&config->selection, &config->filter, error);
}

static void release(void *config) {
    filter_free(((struct filter_bolt_config *)config)->filter);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct filter_bolt_config *config = pointer;
    const struct filter *filter = config->filter;
    bool may_have_shapes = !inflow->fields || g_strv_contains(inflow->fields, GEOMETRY_FIELD);
    *traits = (struct traits){
        .needs = filter ? filter_parts(filter) |
                              (filter_reads_geometry(filter) && may_have_shapes ? PART_FIELDS : 0)
                        : 0,
        .gives = inflow->parts,
        .passes_rows_on = true,
        .picks_rows = true,
        .identity = inflow->identity,
        .fields = inflow->fields,
        .shared_bytes =
            sizeof(struct shared) + (filter ? g_strv_length((char **)filter_fields(filter)) : 0)};
    return !inflow->fields ||
           selection_check_fields(&config->selection, filter, inflow->fields, error);
}

static void *open_filter(const void *pointer, struct task *task, struct error *error) {
    const struct filter_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct filter_task *self = g_new(struct filter_task, 1);
    bool must_learn = config->filter && *filter_fields(config->filter) && !facts->inflow.fields &&
                      !facts->is_resuming;
    (void)error;
    *self = (struct filter_task){
        config,
        task,
        config->filter ? evaluator_new(config->filter) : NULL,
        g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .known = must_learn ? g_ptr_array_new_null_terminated(1, g_free, TRUE) : NULL,
        .known_set = g_hash_table_new(g_str_hash, g_str_equal)};
    builder_init(&self->passed, facts->output_parts | (facts->input_parts & PART_POINT), 1);
    return self;
}

static void learn_name(struct filter_task *self, const char *name) {
    if (g_hash_table_contains(self->known_set, name) ||
        (self->known->len >= MOST_KNOWN_FIELDS &&
         !g_strv_contains(filter_fields(self->config->filter), name)))
        return;
    g_ptr_array_add(self->known, g_strdup(name));
    g_hash_table_add(self->known_set, self->known->pdata[self->known->len - 1]);
}

/* A live feed has no end to wait for, so it only gets a hint. */
static void learn_fields(struct filter_task *self, const struct batch *batch) {
    struct error unknown;
    for (size_t i = 0; i < batch->field_count; i++)
        learn_name(self, batch->fields[i].name);
    if ((self->rows_seen += batch->count) < LIVE_ROWS_BEFORE_HINT ||
        !task_facts(self->task)->inflow.is_endless)
        return;
    if (!selection_check_fields(&self->config->selection, self->config->filter,
                                (void *)self->known->pdata, &unknown))
        log_line("filter: so far, %s", unknown.message);
    g_clear_pointer(&self->known, g_ptr_array_unref);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct filter_task *self = state;
    uint32_t *rows = (void *)g_array_set_size(self->rows, (guint)batch->count)->data;
    size_t count = self->evaluator ? evaluator_select(self->evaluator, batch, rows) : batch->count;
    (void)error;
    if (self->known)
        learn_fields(self, batch);
    if (self->config->counts_drops)
        task_pass_over_many(self->task, LOSS_FILTERED, batch->count - count);
    builder_recycle(&self->passed);
    if (count < batch->count)
        builder_append(&self->passed, batch, rows, 0, count);
    task_emit(self->task, count < batch->count ? &self->passed.batch : batch);
    return true;
}

static enum step check_fields(void *state, struct error *error) {
    struct filter_task *self = state;
    if (!self->known || task_facts(self->task)->inflow.is_endless)
        return STEP_FINISHED;
    const char *const *fields = filter_fields(self->config->filter);
    struct shared *shared = task_lock_shared(self->task);
    for (size_t i = 0; fields[i]; i++)
        if ((shared->has_seen[i] |= g_hash_table_contains(self->known_set, fields[i])))
            learn_name(self, fields[i]);
    bool is_last = ++shared->tasks_ended == task_facts(self->task)->count;
    task_unlock_shared(self->task);
    return !is_last || self->rows_seen == 0 ||
                   selection_check_fields(&self->config->selection, self->config->filter,
                                          (void *)self->known->pdata, error)
               ? STEP_FINISHED
               : STEP_FAILED;
}

static void close_filter(void *state) {
    struct filter_task *self = state;
    evaluator_free(self->evaluator);
    g_array_unref(self->rows);
    builder_destroy(&self->passed);
    g_hash_table_unref(self->known_set);
    g_clear_pointer(&self->known, g_ptr_array_unref);
    g_free(self);
}

static const struct option_spec options[] = {
    {"selection", OPTION_GROUP, offsetof(struct filter_bolt_config, selection),
     .group = selection_option_table},
    {0},
};

const struct component filter_bolt = {
    .name = "filter",
    .summary = "Passes on the records that meet a condition.",
    .options = options,
    .config_size = sizeof(struct filter_bolt_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_filter,
    .close = close_filter,
    .consume = consume,
    .produce = check_fields,
};
