/* Passes on the reports that were near a track at their time. */
#include "bolts/tube.h"

#include "bolts/common/distance.h"
#include "bolts/common/legs.h"
#include "core/array.h"
#include "core/names.h"
#include "core/row_order.h"
#include "filter/selection.h"

struct tube_task {
    const struct tube_bolt_config *config;
    struct task *task;
    GArray *rows, *distances_mm;
    struct builder passed;
};

static int by_id_and_time(const void *left, const void *right, void *batch) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = rows_id_order(batch, a, batch, b);
    return order ? order : rows_time_order(batch, a, batch, b);
}

static struct corridor *corridor_round(const struct tube_bolt_config *config,
                                       const struct batch *reports, int64_t default_gap_ms,
                                       struct error *error) {
    int64_t gap_ms = config->gap_ms ? config->gap_ms : default_gap_ms;
    g_autofree uint32_t *rows = g_new(uint32_t, reports->count);
    size_t count = 0;
    for (uint32_t row = 0; row < reports->count; row++)
        if (reports->times_ms[row] != TIME_NONE && point_is_set(reports->points[row]))
            rows[count++] = row;
    if (count == 0) {
        error_set(error, ERROR_CONFIG, "there is no report with a place and a time to follow");
        return NULL;
    }
    g_qsort_with_data(rows, (int)count, sizeof *rows, by_id_and_time, (void *)reports);
    g_autofree struct timed_hop *hops = g_new(struct timed_hop, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t from = rows[i], to = rows[MIN(i + 1, count - 1)];
        if (rows_id_order(reports, from, reports, to) != 0 ||
            !leg_goes_on(reports->times_ms[from], reports->flags[from], reports->times_ms[to],
                         gap_ms))
            to = from;
        hops[i] = (struct timed_hop){hop_between(reports->points[from], reports->points[to]),
                                     reports->times_ms[from], reports->times_ms[to]};
    }
    return corridor_new(hops, count, distance_bound_m(distance_rounded_mm(config->distance_m)),
                        config->slack_ms);
}

struct corridor *tube_corridor_from_reports(const struct tube_bolt_config *config,
                                            const struct batch *reports, struct error *error) {
    return corridor_round(config, reports, LEG_GAP_MS, error);
}

static bool parse_points(const char *text, struct builder *points, struct error *error) {
    g_auto(GStrv) words = g_strsplit_set(text, ",;", -1);
    size_t count = g_strv_length(words) / 3;
    struct batch *batch = &points->batch;
    builder_init(points, PART_POINT | PART_TRACK | PART_ORDER, count);
    if (count == 0 || words[3 * count])
        return error_set(error, ERROR_CONFIG, "track: it must be LON,LAT,TIME;LON,LAT,TIME;...");
    for (size_t row = 0; row < count; batch->count = ++row) {
        g_autofree char *place = g_strjoin(",", words[3 * row], words[3 * row + 1], NULL);
        if (!point_parse(place, &batch->points[row], error))
            return error_prefix(error, "track: the place of point %zu", row + 1);
        if (!instant_parse(g_strstrip(words[3 * row + 2]), &batch->times_ms[row], error))
            return error_prefix(error, "track: the time of point %zu", row + 1);
        batch->flags[row] = batch->sources[row] = 0;
        batch->positions[row] = row;
    }
    return true;
}

struct corridor *tube_corridor_from_text(const struct tube_bolt_config *config,
                                         struct error *error) {
    struct builder points;
    struct corridor *corridor =
        parse_points(config->track ? config->track : "", &points, error)
            ? corridor_round(config, &points.batch, DURATION_FOREVER_MS, error)
            : NULL;
    builder_destroy(&points);
    return corridor;
}

static bool prepare(void *pointer, struct error *error) {
    struct tube_bolt_config *config = pointer;
    config->field_names = names_new();
    config->own_corridor = config->corridor ? NULL : tube_corridor_from_text(config, error);
    if (!config->corridor)
        config->corridor = config->own_corridor;
    return config->corridor != NULL;
}

static void release(void *pointer) {
    struct tube_bolt_config *config = pointer;
    g_free(config->own_corridor);
    g_ptr_array_unref(config->field_names);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct tube_bolt_config *config = pointer;
    (void)error;
    *traits = (struct traits){.needs = PART_POINT | PART_TRACK,
                              .gives = inflow->parts,
                              .fields = fields_with_distance(inflow->fields, config->field_names),
                              .passes_rows_on = true,
                              .picks_rows = true,
                              .identity = inflow->identity};
    return true;
}

static void *open_tube(const void *config, struct task *task, struct error *error) {
    struct tube_task *self = g_new(struct tube_task, 1);
    (void)error;
    *self = (struct tube_task){config, task, g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                               g_array_new(FALSE, FALSE, sizeof(int64_t))};
    builder_init(&self->passed, task_facts(task)->input_parts, 1);
    return self;
}

static bool is_own(const struct tube_bolt_config *config, const struct batch *batch, size_t row) {
    return config->own_id && row_has_id(batch, row) &&
           text_equal(row_id(batch, row), text_of(config->own_id));
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct tube_task *self = state;
    uint32_t *rows = array_resize(self->rows, batch->count);
    int64_t *distances_mm = array_resize(self->distances_mm, batch->count);
    int64_t farthest_mm = distance_rounded_mm(self->config->distance_m);
    bool gives_distances = self->passed.batch.parts & PART_FIELDS;
    struct corridor_walk walk = {gives_distances ? 0 : (double)farthest_mm / METRE_MM};
    size_t count = 0;
    (void)error;
    for (uint32_t row = 0; row < batch->count; row++) {
        if (!point_is_set(batch->points[row]))
            task_pass_over(self->task, LOSS_NOT_A_POINT);
        double distance_m = corridor_distance_m(self->config->corridor, batch->points[row],
                                                batch->times_ms[row], &walk);
        if (isinf(distance_m) || distance_rounded_mm(distance_m) > farthest_mm ||
            is_own(self->config, batch, row))
            continue;
        rows[count] = row;
        distances_mm[count++] = distance_rounded_mm(distance_m);
    }
    if (count == 0)
        return true;
    builder_refill(&self->passed, batch, rows, 0, count);
    distances_set(&self->passed, distances_mm);
    task_emit(self->task, &self->passed.batch);
    return true;
}

static void close_tube(void *state) {
    struct tube_task *self = state;
    g_array_unref(self->rows);
    g_array_unref(self->distances_mm);
    builder_destroy(&self->passed);
    g_free(self);
}

static bool parse_slack(const char *text, void *slack_ms, struct error *error) {
    *(int64_t *)slack_ms = strcmp(text, "any") == 0 ? DURATION_FOREVER_MS : 0;
    return strcmp(text, "any") == 0 || strcmp(text, "0") == 0 ||
           (strcmp(text, "never") != 0 && duration_parse(text, slack_ms, error)) ||
           error_set(error, ERROR_CONFIG, "must be a number of seconds, or any");
}

#define AT(member) .offset = offsetof(struct tube_bolt_config, member)

const struct option_spec tube_bolt_options[] = {
    {"track", OPTION_TEXT, AT(track), .placeholder = "LON,LAT,TIME;...",
     .help = "The track, as points with their times."},
    {"distance", OPTION_CUSTOM, AT(distance_m), .parse = distance_parse, .placeholder = "METRES",
     .default_text = "1000", .help = "How near to the track a report must be."},
    {"slack", OPTION_CUSTOM, AT(slack_ms), .parse = parse_slack, .placeholder = "SECONDS|any",
     .default_text = "0", .help = "How much earlier or later the track may have been there."},
    {"gap", OPTION_CUSTOM, AT(gap_ms), .parse = duration_parse, .placeholder = "SECONDS|never",
     .help = "The track is nowhere during a longer silence. By default " G_STRINGIFY(
         LEG_GAP_S) ", or never for points that are spelled out."},
    {0},
};

const struct component tube_bolt = {
    .name = "tube",
    .summary = "Passes on the reports that were near a track at their time, with their distance.",
    .options = tube_bolt_options,
    .config_size = sizeof(struct tube_bolt_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_tube,
    .close = close_tube,
    .consume = consume,
};
