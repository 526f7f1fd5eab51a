/* Passes on the records that meet a filter. */
#include "bolts/filter.h"

#include "bolts/common/field_watch.h"
#include "core/array.h"
#include "core/builder.h"
#include "core/time.h"
#include "topology/source_clock.h"

struct filter_task {
    const struct filter_bolt_config *config;
    struct task *task;
    struct evaluator *evaluator;
    GArray *rows;
    struct builder passed;
    struct field_watch *watch;
    bool selects_time;
    struct source_clock clock;
    int64_t newest_ms;
};

static bool prepare(void *pointer, struct error *error) {
    struct filter_bolt_config *config = pointer;
    return selection_compile(&config->selection, &config->filter, error);
}

static void release(void *config) {
    filter_free(((struct filter_bolt_config *)config)->filter);
}

static const char *const *fields_of(const struct filter *filter) {
    static const char *const none[] = {NULL};
    return filter ? filter_fields(filter) : none;
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct filter_bolt_config *config = pointer;
    const struct filter *filter = config->filter;
    bool may_have_shapes = !inflow->fields || g_strv_contains(inflow->fields, GEOMETRY_FIELD);
    /* The other fields of plain records are listed if a core one turns out to be missing. */
    bool needs_fields = !(inflow->parts & PART_POINT) ||
                        (filter && filter_reads_geometry(filter) && may_have_shapes);
    *traits = (struct traits){.needs = filter ? filter_parts_of(filter, inflow->parts) |
                                                    (needs_fields ? inflow->parts & PART_FIELDS : 0)
                                              : 0,
                              .gives = inflow->parts,
                              .passes_rows_on = true,
                              .picks_rows = true,
                              .identity = inflow->identity,
                              .fields = inflow->fields,
                              .shared_bytes = field_watch_bytes(fields_of(filter))};
    return !inflow->fields ||
           selection_check_fields(&config->selection, filter, inflow->parts, inflow->fields, error);
}

static void *open_filter(const void *pointer, struct task *task, struct error *error) {
    const struct filter_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct filter_task *self = g_new(struct filter_task, 1);
    (void)error;
    *self =
        (struct filter_task){config,
                             task,
                             config->filter ? evaluator_new(config->filter) : NULL,
                             g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                             .watch = field_watch_new(task, fields_of(config->filter)),
                             .selects_time = config->selects_time && !facts->inflow.is_endless &&
                                             (facts->output_parts & PART_TRACK),
                             .newest_ms = TIME_NONE};
    if (self->selects_time)
        task_limit_time(task, TIME_NONE);

    builder_init(&self->passed, facts->output_parts | (facts->input_parts & PART_POINT), 1);
    return self;
}

static bool check_known(const struct filter_task *self, const char *const *known,
                        struct error *error) {
    return !known || selection_check_fields(&self->config->selection, self->config->filter,
                                            field_watch_trusted_parts(self->watch), known, error);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct filter_task *self = state;
    uint32_t *rows = array_resize(self->rows, batch->count);
    size_t count = self->evaluator ? evaluator_select(self->evaluator, batch, rows) : batch->count;
    if (!check_known(self, field_watch_see(self->watch, batch), error))
        log_line("filter: so far, %s", error->message);
    if (self->config->counts_drops)
        task_pass_over_many(self->task, LOSS_FILTERED, batch->count - count);
    builder_recycle(&self->passed);
    if (count < batch->count)
        builder_append(&self->passed, batch, rows, 0, count);
    const struct batch *passed = count < batch->count ? &self->passed.batch : batch;
    if (self->selects_time) {
        int64_t newest_ms = source_clock_read(&self->clock, passed, (struct stream_time){0}, false);
        task_limit_time(self->task, self->newest_ms = MAX(self->newest_ms, newest_ms));
    }
    task_emit(self->task, passed);
    return true;
}

static enum step check_fields(void *state, struct error *error) {
    struct filter_task *self = state;
    return check_known(self, field_watch_end(self->watch), error) ? STEP_FINISHED : STEP_FAILED;
}

static void close_filter(void *state) {
    struct filter_task *self = state;
    evaluator_free(self->evaluator);
    g_array_unref(self->rows);
    builder_destroy(&self->passed);
    field_watch_free(self->watch);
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
