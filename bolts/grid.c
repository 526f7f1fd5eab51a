/* The density grid. Each task keeps the share of its own targets, so no cell is ever locked. */
#include "bolts/grid.h"

#include "bolts/common/dropping.h"
#include "bolts/common/span.h"
#include "bolts/grid/target_search.h"
#include "bolts/grid/view.h"
#include "core/builder.h"
#include "store/sort.h"

enum {
    EXPIRY_INTERVAL_MS = 20,
    EXPIRY_REST_FACTOR = 20, /* So that expiry takes at most a twentieth of the time. */
};

static const char *const cell_fields[] = {"column", "row", "weight", NULL};

struct grid_task {
    const struct grid_bolt_config *config;
    struct task *task;
    struct grid_view view;
    struct sort *held; /* Input that cannot be counted until all of it is there. */
    struct stream_time time;
    struct clocks clocks;
    struct expiry expiry;
    int64_t expiry_due_ms;
    size_t most_targets; /* This task's share. */
    bool is_counted;
    GArray *cells; /* To be emitted. */
    size_t next_cell;
    struct builder points, output;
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

/* A live map cannot wait for its input to end, so it counts seconds as the reports come. */
static bool must_sort(const struct grid_bolt_config *config, const struct inflow *inflow) {
    return (config->measures & 1u << MEASURE_SECONDS) && !inflow->is_in_time_order &&
           (!inflow->is_endless || inflow->has_consumers);
}

/* Not set if it follows from data that is yet to be seen. */
static struct box area_of(const struct grid_bolt_config *config, const struct inflow *inflow) {
    return !box_is_set(config->area) && inflow->extent ? extent_bounds(inflow->extent)
                                                       : config->area;
}

static bool holds_input(const struct grid_bolt_config *config, const struct inflow *inflow) {
    return must_sort(config, inflow) ||
           (!box_is_set(area_of(config, inflow)) && config->measures != 1u << MEASURE_OCCUPANCY);
}

static const char *identify(const struct grid_bolt_config *config) {
    struct box area = config->area;
    g_autofree char *identity = g_strdup_printf(
        "%ux%u cells over %.10g,%.10g,%.10g,%.10g", config->size.columns, config->size.rows,
        area.west_e7 / 1e7, area.south_e7 / 1e7, area.east_e7 / 1e7, area.north_e7 / 1e7);
    return g_intern_string(identity);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct grid_bolt_config *config = pointer;
    *traits = (struct traits){
        .needs = density_needs(config->measures) | (config->window_ms ? PART_TRACK : 0),
        .gives = PART_FIELDS,
        .holds_input = holds_input(config, inflow),
        .needs_order = (config->measures & 1u << MEASURE_SECONDS) && !must_sort(config, inflow),
        .repeats_output = true,
        .identity = inflow->is_chained ? NULL : identify(config),
        .fields = cell_fields,
        .summary = {config->measures == 1u << MEASURE_REPORTS && !config->window_ms &&
                        !holds_input(config, inflow),
                    0, area_of(config, inflow), config->size},
        .is_keyed_by_id = density_needs(config->measures) & PART_TRACK,
        .grid = {config->area, config->size, config->measures}};
    return !config->window_ms || config->measures != 1u << MEASURE_OCCUPANCY ||
           error_set(error, ERROR_CONFIG,
                     "a window is for the measures reports, targets and seconds; add one of them");
}

size_t most_targets_of_task(int64_t max_targets, const struct task_facts *facts) {
    int64_t most = max_targets                ? max_targets
                   : facts->inflow.is_endless ? LIVE_MAX_TARGETS
                                              : HIGHEST_MAX_TARGETS;
    return ((size_t)most + facts->count - 1) / facts->count;
}

static void *open_grid(const void *pointer, struct task *task, struct error *error) {
    const struct grid_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    (void)error;

    struct grid_task *self = g_new0(struct grid_task, 1);
    self->config = config;
    self->task = task;
    expiry_init(&self->expiry, config->expire_ms, facts);
    self->most_targets = most_targets_of_task(config->max_targets, facts);
    self->time = (struct stream_time){TIME_NONE, TIME_NONE};
    self->clocks = CLOCKS_START;
    self->view.density =
        density_new(config->measures, &self->expiry, self->most_targets,
                    facts->is_viewed || config->output_level, &self->view.watchers.all);
    self->view.opened_us = (uint64_t)g_get_real_time();
    if (facts->is_viewed && (config->measures & 1u << MEASURE_OCCUPANCY))
        targets_keep_records(density_target_table(self->view.density));
    if (config->window_ms)
        density_set_window(self->view.density, config->window_ms, &self->expiry);
    self->cells = pairs_new();
    builder_init(&self->points, facts->input_parts, 1);
    builder_init(&self->output, PART_FIELDS, BATCH_ROWS);

    if (holds_input(config, &facts->inflow))
        self->held = sort_new(must_sort(config, &facts->inflow) ? SORT_BY_TIME : SORT_AS_ADDED,
                              facts->input_parts);
    if (box_is_set(area_of(config, &facts->inflow)))
        density_set_grid(self->view.density, area_of(config, &facts->inflow), config->size);
    return self;
}

static void drop_row(struct grid_task *self, const struct batch *batch, size_t row) {
    g_autofree char *cause = g_strdup_printf(
        "a new target, but this task already keeps %zu; see max_targets", self->most_targets);
    drop_report(self->task, LOSS_TOO_MANY_TARGETS, "grid", cause, batch, row);
}

static void count_batch(struct grid_task *self, const struct batch *batch) {
    const uint32_t *numbers = density_consume(self->view.density, batch);
    for (size_t row = 0; numbers && row < batch->count; row++)
        if (G_UNLIKELY(numbers[row] == ID_REFUSED) &&
            !task_lose_in_flood(self->task, LOSS_TOO_MANY_TARGETS))
            drop_row(self, batch, row);
    if (self->held)
        density_drain(self->view.density, self->time);
    self->view.version++;
}

WIDE_LOOP static bool has_shapes(const struct point *points, size_t count) {
    int32_t least_e7 = 0;
    for (size_t row = 0; row < count; row++)
        least_e7 = MIN(least_e7, points[row].lat_e7);
    return least_e7 == POINT_NONE.lat_e7;
}

static const struct batch *without_shapes(struct grid_task *self, const struct batch *batch) {
    builder_clear(&self->points);
    for (size_t row = 0; row < batch->count; row++)
        if (point_is_set(batch->points[row]))
            builder_append(&self->points, batch, NULL, row, 1);
        else
            task_pass_over(self->task, LOSS_NOT_A_POINT);
    return &self->points.batch;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct grid_task *self = state;
    if (has_shapes(batch->points, batch->count) &&
        (batch = without_shapes(self, batch))->count == 0)
        return true;
    if (self->held)
        return sort_add(self->held, batch, error);
    count_batch(self, batch);
    return true;
}

static void expire(struct grid_task *self) {
    int64_t started_ms = clock_steady_ms();
    if (density_expire(self->view.density, &self->clocks)) {
        self->view.version++;
        self->expiry_due_ms =
            started_ms +
            MAX(EXPIRY_INTERVAL_MS, EXPIRY_REST_FACTOR * (clock_steady_ms() - started_ms));
    }
    task_gauges(self->task)->targets = density_targets(self->view.density);
}

static void advance(void *state, struct stream_time time) {
    struct grid_task *self = state;
    self->time = time;
    self->clocks = *task_clocks(self->task);
    self->view.version += density_drain(self->view.density, time);
    if (!self->held && clock_steady_ms() >= self->expiry_due_ms)
        expire(self);
    task_gauges(self->task)->targets = density_targets(self->view.density);
}

/* Whether it is the first request for something that must leave out all that has expired. */
static bool begins_scan(struct text message) {
    const struct changes_cursor *cursor = (const void *)message.bytes;
    const struct grid_request *request = (const void *)message.bytes;
    uint64_t kind = load_word(message.bytes);
    if (kind == GRID_CHANGES)
        return cursor->left == PASS_START;
    if (kind == GRID_SEARCH) {
        const struct search_cursor *search = (const void *)message.bytes;
        return search->left == PASS_START && search->stride == 1;
    }
    return (kind == GRID_OCCUPANCY || kind == GRID_WEIGHTS) && !request->progress.next &&
           !request->progress.is_over;
}

static bool answer(void *state, struct text request, GString *reply) {
    struct grid_task *self = state;
    if (!self->held && begins_scan(request))
        expire(self);
    uint64_t kind = load_word(request.bytes);
    if (kind != GRID_CHANGES && kind != GRID_SEARCH)
        return grid_view_answer(&self->view, request, reply);
    struct targets *targets = density_target_table(self->view.density);
    const struct changes_cursor *cursor = (const void *)request.bytes;
    if (kind == GRID_CHANGES)
        target_changes_answer(targets, self->view.opened_us, *cursor, reply);
    else
        target_search_answer(targets, self->view.opened_us, request, reply);
    return true;
}

static void collect_cells(void *cells, const struct pair *pairs, size_t count) {
    g_array_append_vals(cells, pairs, (guint)count);
}

static enum step count_what_is_left(struct grid_task *self, struct error *error) {
    const struct grid_bolt_config *config = self->config;
    const struct batch *batch = NULL;
    if (!box_is_set(area_of(config, &task_facts(self->task)->inflow)))
        density_set_grid(self->view.density, extent_bounds(task_extent(self->task)), config->size);
    if (self->held && !sort_next(self->held, &batch, error))
        return STEP_FAILED;
    if (batch) {
        count_batch(self, batch);
        return STEP_WORKED;
    }
    expire(self);
    self->is_counted = true;
    if (task_facts(self->task)->inflow.has_consumers)
        density_scan(self->view.density, (enum measure)__builtin_ctz(config->measures),
                     config->output_level, collect_cells, self->cells);
    pairs_total(self->cells);
    return STEP_WORKED;
}

static enum step produce(void *state, struct error *error) {
    struct grid_task *self = state;
    struct builder *output = &self->output;
    if (!self->is_counted)
        return count_what_is_left(self, error);
    unsigned places = measure_places((enum measure)__builtin_ctz(self->config->measures));
    size_t fields[] = {builder_field(output, cell_fields[0]), builder_field(output, cell_fields[1]),
                       builder_field(output, cell_fields[2])};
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

static void save(void *state, struct snapshot *snapshot) {
    density_save(((struct grid_task *)state)->view.density, snapshot);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct grid_task *self = state;
    bool restored = density_restore(self->view.density, piece, error);
    self->view.version++;
    task_gauges(self->task)->targets = density_targets(self->view.density);
    return restored;
}

static void close_grid(void *state) {
    struct grid_task *self = state;
    grid_view_destroy(&self->view);
    sort_free(self->held);
    g_array_unref(self->cells);
    builder_destroy(&self->points);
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
     .help = "How long a silent target stays. By default 60 for live aircraft formats, 600 for "
             "other live input, and never for input that ends."},
    {"window", OPTION_CUSTOM, AT(window_ms), .parse = span_parse, .placeholder = "SPAN",
     .help = "Let reports, targets and seconds cover only the last so much stream time, such as "
             "10m."},
    MAX_TARGETS_OPTION(offsetof(struct grid_bolt_config, max_targets)),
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
    .snapshot = save,
    .restore = restore,
};
