/* The density grid. Each task keeps the share of its own targets, so no cell is ever locked. */
#include "bolts/grid.h"

#include "bolts/grid_view.h"
#include "core/builder.h"
#include "store/sort.h"

enum {
    EXPIRY_INTERVAL_MS = 20,
    EXPIRY_REST_FACTOR = 20, /* So that expiry takes at most a twentieth of the time. */
};

struct grid_task {
    const struct grid_bolt_config *config;
    struct task *task;
    struct grid_view view;
    struct sort *held; /* Input that cannot be counted until all of it is there. */
    struct stream_time time;
    int64_t expiry_due_ms;
    bool is_counted;
    GArray *cells; /* To be emitted. */
    size_t next_cell;
    struct builder output;
};

bool grid_area_parse(const char *text, void *box, struct error *error) {
    *(struct box *)box = (struct box){0};
    return strcmp(text, "data") == 0 || box_parse(text, box, error);
}

bool measures_parse(const char *text, void *value, struct error *error) {
    g_auto(GStrv) names = g_strsplit(*text ? text : ",", ",", -1);
    unsigned *measures = value;
    *measures = 0;
    for (char **name = names; *name; name++) {
        int measure;
        if (!choice_find(measure_names, g_strstrip(*name), &measure, error))
            return false;
        *measures |= 1u << measure;
    }
    return true;
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct grid_bolt_config *config = pointer;
    (void)inflow, (void)error;
    *traits = (struct traits){.needs = density_needs(config->measures),
                              .gives = PART_FIELDS,
                              .is_keyed_by_id = density_needs(config->measures) & PART_TRACK,
                              .grid = {config->area, config->size, config->measures}};
    return true;
}

static void *open_grid(const void *pointer, struct task *task, struct error *error) {
    const struct grid_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    (void)error;
    int64_t expire_ms = config->expire_ms          ? config->expire_ms
                        : facts->inflow.is_endless ? LIVE_EXPIRE_MS
                                                   : DURATION_FOREVER_MS;
    struct grid_task *self = g_new0(struct grid_task, 1);
    self->config = config;
    self->task = task;
    self->time = (struct stream_time){TIME_NONE, TIME_NONE};
    self->view.density =
        density_new(config->measures, expire_ms, facts->is_viewed, &self->view.watch);
    self->cells = pairs_new();
    builder_init(&self->output, PART_FIELDS, BATCH_ROWS);

    bool needs_order = (config->measures & 1u << MEASURE_SECONDS) &&
                       !facts->inflow.is_in_time_order &&
                       !(facts->inflow.is_endless && facts->is_viewed);
    bool needs_bounds = !box_is_set(config->area) && config->measures != 1u << MEASURE_OCCUPANCY;
    if (needs_order || needs_bounds)
        self->held = sort_new(needs_order ? SORT_BY_TIME : SORT_AS_ADDED, facts->input_parts);
    if (box_is_set(config->area))
        density_set_grid(self->view.density, config->area, config->size);
    return self;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct grid_task *self = state;
    if (self->held)
        return sort_add(self->held, batch, error);
    density_consume(self->view.density, batch);
    self->view.version++;
    return true;
}

static void expire(struct grid_task *self) {
    int64_t started_ms = clock_steady_ms();
    if (density_expire(self->view.density, self->time)) {
        self->view.version++;
        self->expiry_due_ms =
            started_ms +
            MAX(EXPIRY_INTERVAL_MS, EXPIRY_REST_FACTOR * (clock_steady_ms() - started_ms));
    }
    task_set_targets(self->task, density_targets(self->view.density));
}

static void advance(void *state, struct stream_time time) {
    struct grid_task *self = state;
    self->time = time;
    if (!self->held && clock_steady_ms() >= self->expiry_due_ms)
        expire(self);
    task_set_targets(self->task, density_targets(self->view.density));
}

static bool answer(void *state, struct text request, GString *reply) {
    struct grid_task *self = state;
    if (!self->held && ((const struct grid_request *)request.bytes)->kind == GRID_OCCUPANCY)
        expire(self);
    return grid_view_answer(&self->view, request, reply);
}

static void collect_cells(void *cells, const struct pair *pairs, size_t count) {
    g_array_append_vals(cells, pairs, (guint)count);
}

static enum step count_what_is_left(struct grid_task *self, struct error *error) {
    const struct grid_bolt_config *config = self->config;
    const struct batch *batch = NULL;
    if (!box_is_set(config->area))
        density_set_grid(self->view.density, extent_bounds(task_extent(self->task)), config->size);
    if (self->held && !sort_next(self->held, &batch, error))
        return STEP_FAILED;
    self->view.version++;
    if (batch) {
        density_consume(self->view.density, batch);
        return STEP_WORKED;
    }
    expire(self);
    self->is_counted = true;
    if (task_facts(self->task)->has_consumers)
        density_scan(self->view.density, (enum measure)__builtin_ctz(config->measures), 0,
                     collect_cells, self->cells);
    return STEP_WORKED;
}

static enum step produce(void *state, struct error *error) {
    struct grid_task *self = state;
    struct builder *output = &self->output;
    if (!self->is_counted)
        return count_what_is_left(self, error);
    unsigned places = measure_places((enum measure)__builtin_ctz(self->config->measures));
    size_t fields[] = {builder_field(output, "column"), builder_field(output, "row"),
                       builder_field(output, "weight")};
    builder_clear(output);
    for (; output->batch.count < BATCH_ROWS && self->next_cell < self->cells->len;
         output->batch.count++) {
        struct pair cell = g_array_index(self->cells, struct pair, self->next_cell++);
        struct value values[] = {value_decimal(cell_column(cell.key), 0),
                                 value_decimal(cell_row(cell.key), 0),
                                 value_decimal(cell.value, places)};
        for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
            builder_set(output, &output->batch.fields[fields[i]], &values[i]);
    }
    task_emit(self->task, &output->batch);
    return output->batch.count > 0 ? STEP_WORKED : STEP_FINISHED;
}

static void close_grid(void *state) {
    struct grid_task *self = state;
    density_free(self->view.density);
    watch_destroy(&self->view.watch);
    sort_free(self->held);
    g_array_unref(self->cells);
    builder_destroy(&self->output);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct grid_bolt_config, member)

static const struct option_spec options[] = {
    {"area", OPTION_CUSTOM, AT(area), .parse = grid_area_parse, .placeholder = "W,S,E,N|data",
     .default_text = "-180,-90,180,90",
     .help = "What the grid covers. With data, the bounds of the input once it has ended."},
    {"size", OPTION_CUSTOM, AT(size), .parse = grid_size_parse, .placeholder = "COLUMNSxROWS",
     .default_text = "1048576x524288", .help = "The cells of the finest level."},
    {"measures", OPTION_CUSTOM, AT(measures), .parse = measures_parse, .placeholder = "LIST",
     .default_text = "occupancy",
     .help = "Which of occupancy, reports, targets and seconds to keep. Only one if a stream leads "
             "from the grid."},
    {"expire", OPTION_CUSTOM, AT(expire_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never",
     .help = "How long a silent target stays. By default 600 for live input, and never for input "
             "that ends."},
    {0},
};

const struct component grid_bolt = {
    .name = "grid",
    .summary = "Keeps a density grid, which the dashboard shows. When its input ends, each task "
               "emits its share as records of column, row and weight.",
    .options = options,
    .config_size = sizeof(struct grid_bolt_config),
    .describe = describe,
    .open = open_grid,
    .close = close_grid,
    .consume = consume,
    .advance = advance,
    .produce = produce,
    .answer = answer,
};
