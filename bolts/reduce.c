/* Aggregates records by key. */
#include "bolts/common/memory_budget.h"
#include "bolts/common/table.h"
#include "bolts/reduce/running.h"
#include "bolts/reduce/totals.h"
#include "core/named_column.h"
#include "core/time.h"
#include "topology/component.h"

struct reduce_task {
    const struct reduce_config *config;
    struct task *task;
    struct field_watch *watch;
    struct totals *totals;   /* For input that ends, */
    struct running *running; /* or else this. */
    int64_t next_round_ms;
    struct builder results;
};

static GPtrArray *keys_and(const struct reduce_config *config, const char *const *names) {
    GPtrArray *list = names_new();
    names_add(list, names_of(config->keys));
    names_add(list, names);
    return list;
}

static bool prepare(void *pointer, struct error *error) {
    struct reduce_config *config = pointer;
    config->keys = names_new();
    if (config->by->len + config->aggregate_texts->len == 0)
        return error_set(error, ERROR_CONFIG, "it needs \"by\", \"aggregate\" or both");
    if (!names_add_keys(config->keys, config->by, error) ||
        !(config->aggregates = aggregates_parse(config->aggregate_texts, error)))
        return false;
    const char *const *results = aggregates_names(config->aggregates);
    const char *const *partials = aggregates_partial_names(config->aggregates);
    config->inputs = keys_and(config, aggregates_inputs(config->aggregates));
    config->result_fields = keys_and(config, results);
    config->partial_fields = keys_and(config, partials);
    for (const char *const *key = names_of(config->keys); *key; key++)
        if (g_strv_contains(results, *key) || g_strv_contains(partials, *key))
            return error_set(error, ERROR_CONFIG, "\"%.60s\" names both a key and an aggregate",
                             *key);
    return true;
}

static void release(void *pointer) {
    struct reduce_config *config = pointer;
    aggregates_free(config->aggregates);
    g_clear_pointer(&config->keys, g_ptr_array_unref);
    g_clear_pointer(&config->inputs, g_ptr_array_unref);
    g_clear_pointer(&config->result_fields, g_ptr_array_unref);
    g_clear_pointer(&config->partial_fields, g_ptr_array_unref);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct reduce_config *config = pointer;
    const char *const *keys = names_of(config->keys);
    g_autofree char *listed = g_strjoinv(", ", (char **)keys);
    g_autofree char *identity =
        g_strdup_printf("%s by [%s]", aggregates_identity(config->aggregates), listed);
    *traits = (struct traits){.needs = named_columns_parts(keys, inflow->parts),
                              .needed_fields = names_of(config->inputs),
                              .gives = PART_FIELDS,
                              .sharing = {{keys}},
                              .combiner = &reduce_combiner,
                              .holds_input = !inflow->is_endless,
                              .identity = g_intern_string(identity),
                              .fields = names_of(config->result_fields),
                              .shared_bytes = field_watch_bytes(names_of(config->inputs))};
    return named_fields_describe(keys, inflow, error) &&
           aggregates_describe(config->aggregates, inflow, &traits->needs, error);
}

static void *open_reduce(const void *pointer, struct task *task, struct error *error) {
    const struct reduce_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct reduce_task *self = g_new(struct reduce_task, 1);
    *self = (struct reduce_task){config, task, field_watch_new(task, names_of(config->inputs)),
                                 .next_round_ms = clock_steady_ms() + config->every_ms};
    table_init(&self->results, PART_FIELDS, names_of(config->result_fields));
    size_t share_bytes = config->keys->len > 0 ? memory_budget_share(config->memory_bytes, task)
                                               : config->memory_bytes;
    share_bytes -= facts->inflow.is_endless ? 0 : share_bytes / COMBINERS_SHARE;
    share_bytes = MAX(share_bytes, LEAST_GROUPS_BYTES);
    if (facts->inflow.is_endless) {
        self->running = running_new(config, share_bytes);
        return self;
    }
    self->totals = totals_new(config, share_bytes);
    /* With no key there is a result even of no records, so the group starts from an empty state. */
    if (config->keys->len == 0 && facts->index == 0)
        totals_add(self->totals, &(struct batch){.count = 1}, true, error);
    return self;
}

static void close_reduce(void *state) {
    struct reduce_task *self = state;
    field_watch_free(self->watch);
    totals_free(self->totals);
    running_free(self->running);
    builder_destroy(&self->results);
    g_free(self);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct reduce_task *self = state;
    bool is_partial = task_input_is_combined(self->task);
    if (!is_partial) {
        named_fields_see(names_of(self->config->inputs), self->watch, batch, "reduce");
        aggregates_report_unusable(self->config->aggregates, batch, self->task);
    }
    return self->totals ? totals_add(self->totals, batch, is_partial, error)
                        : running_add(self->running, batch, is_partial, error);
}

static bool attend(void *state, int64_t *timeout_ms, struct error *error) {
    struct reduce_task *self = state;
    (void)error;
    if (!self->running || !running_has_changes(self->running))
        return true;
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= self->next_round_ms) {
        running_start_round(self->running);
        self->next_round_ms = now_ms + self->config->every_ms;
    }
    while (task_has_credit(self->task) && running_write_due(self->running, &self->results))
        table_emit(&self->results, self->task);
    *timeout_ms = MIN(*timeout_ms, self->next_round_ms - now_ms);
    return true;
}

static enum step produce(void *state, struct error *error) {
    struct reduce_task *self = state;
    enum step step =
        named_fields_settle(names_of(self->config->inputs), self->watch, self->task, error);
    if (step != STEP_FINISHED)
        return step;
    if (self->running) {
        running_start_round(self->running);
        step = running_write_due(self->running, &self->results) ? STEP_WORKED : STEP_FINISHED;
    } else {
        step = totals_step(self->totals, &self->results, error);
    }
    table_emit(&self->results, self->task);
    return step;
}

static void save(void *state, struct snapshot *snapshot) {
    running_save(((struct reduce_task *)state)->running, snapshot);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    return running_restore(((struct reduce_task *)state)->running, piece, error);
}

#define AT(member) .offset = offsetof(struct reduce_config, member)

static const struct option_spec options[] = {
    {"by", OPTION_TEXTS, AT(by), .placeholder = "FIELD",
     .help = "The fields of the key. With none, all records are one group."},
    {"aggregate", OPTION_TEXTS, AT(aggregate_texts), .placeholder = "NAME=FUNCTION(FIELD)",
     .help = "What to work out for each group: count, count_distinct, sum, mean, min, max, first, "
             "last or union."},
    {"every", OPTION_CUSTOM, AT(every_ms), .parse = duration_parse, .placeholder = "SECONDS",
     .default_text = "1",
     .help = "For input that does not end: how often the groups that have changed are emitted."},
    {"memory", OPTION_GROUP, AT(memory_bytes), .group = memory_budget_options},
    {0},
};

const struct component reduce_bolt = {
    .name = "reduce",
    .summary = "Groups records by key, and emits each group's counts, sums and other aggregates.",
    .options = options,
    .config_size = sizeof(struct reduce_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_reduce,
    .close = close_reduce,
    .consume = consume,
    .produce = produce,
    .attend = attend,
    .snapshot = save,
    .restore = restore,
};
