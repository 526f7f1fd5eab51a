#include "layers/spout.h"

#include "core/array.h"
#include "formats/roles.h"
#include "layers/picks.h"

struct layer_task {
    struct task *task;
    struct layer_scan *scan;
    struct picks picks;
    GArray *positions, *sources;
    uint64_t emitted;
};

static bool prepare(void *pointer, struct error *error) {
    struct layer_spout_config *config = pointer;
    if (!selection_compile(&config->selection, &config->filter, error) ||
        !(config->outline = layer_view_outline(config->view, error)))
        return false;
    config->filter = filter_and(config->filter, filter_share(config->query.filter));
    config->fields = layer_outline_names(config->outline);
    while (config->fields->len > 0 && strcmp(config->fields->pdata[0], GEOMETRY_FIELD) != 0 &&
           name_is_core(config->fields->pdata[0], config->outline->parts))
        g_ptr_array_remove_index(config->fields, 0);
    return true;
}

static void release(void *pointer) {
    struct layer_spout_config *config = pointer;
    g_clear_pointer(&config->filter, filter_free);
    g_clear_pointer(&config->fields, g_ptr_array_unref);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct layer_spout_config *config = pointer;
    bool is_empty = config->outline->is_counted && config->outline->count == 0;
    (void)inflow, (void)error;
    *traits = (struct traits){.gives = config->outline->parts | PART_ORDER,
                              .is_single = true,
                              .holds_input = true,
                              .fields = is_empty ? NULL : (void *)config->fields->pdata};
    return true;
}

static void *open_layer(const void *pointer, struct task *task, struct error *error) {
    const struct layer_spout_config *config = pointer;
    struct layer_query query = config->query;
    query.filter = config->filter;
    query.parts = task_facts(task)->output_parts & PART_ALL;
    query.summary = task_facts(task)->summary;
    struct layer_task self = {task, layer_scan_open(config->view, &query, error)};
    if (!self.scan)
        return NULL;
    self.positions = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    self.sources = g_array_new(FALSE, FALSE, sizeof(uint8_t));
    return g_memdup2(&self, sizeof self);
}

/* For a layer whose only order is that of its scan. */
static void number_rows(struct layer_task *self, struct batch *batch) {
    batch->parts |= PART_ORDER;
    batch->positions = array_resize(self->positions, batch->count);
    batch->sources = array_resize(self->sources, batch->count);
    memset(batch->sources, task_facts(self->task)->source, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        batch->positions[row] = self->emitted++;
}

static enum step produce(void *state, struct error *error) {
    struct layer_task *self = state;
    unsigned parts = task_facts(self->task)->output_parts | PART_WEIGHT;
    struct features features;
    enum step step = layer_scan_next(self->scan, &features, error);
    if (step != STEP_WORKED || features.batch->count == 0)
        return step;
    if (features.batch->parts & ~parts)
        features = picks_take(&self->picks, features, parts, NULL, 0, features.batch->count);
    struct batch batch = *features.batch;
    if (parts & ~batch.parts & PART_ORDER)
        number_rows(self, &batch);
    task_emit(self->task, &batch);
    return STEP_WORKED;
}

static void close_layer(void *state) {
    struct layer_task *self = state;
    layer_scan_close(self->scan);
    picks_destroy(&self->picks);
    g_array_unref(self->positions);
    g_array_unref(self->sources);
    g_free(self);
}

const struct component layer_spout = {
    .name = "layer",
    .config_size = sizeof(struct layer_spout_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_layer,
    .close = close_layer,
    .produce = produce,
};
