/* Finds the targets that came nearest to a place, or the nearest reports. */
#include "bolts/nearest.h"

#include "bolts/common/distance.h"
#include "bolts/common/shortlist.h"
#include "core/names.h"
#include "core/row_order.h"
#include "geo/hop.h"
#include "geo/proximity.h"

enum {
    MOST_NEIGHBOURS = 1000 * 1000
};

struct nearest_task {
    const struct nearest_bolt_config *config;
    struct task *task;
    struct shortlist *nearest;
};

static bool prepare(void *config, struct error *error) {
    (void)error;
    ((struct nearest_bolt_config *)config)->field_names = names_new();
    return true;
}

static void release(void *config) {
    g_ptr_array_unref(((struct nearest_bolt_config *)config)->field_names);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct nearest_bolt_config *config = pointer;
    (void)error;
    *traits = (struct traits){.needs = PART_POINT | PART_TRACK | PART_ORDER,
                              .gives = inflow->parts,
                              .fields = fields_with_distance(inflow->fields, config->field_names),
                              .passes_rows_on = true,
                              .picks_rows = true,
                              .is_single = true,
                              .holds_input = true,
                              .identity = g_intern_static_string("nearest")};
    return true;
}

static void *open_nearest(const void *pointer, struct task *task, struct error *error) {
    const struct nearest_bolt_config *config = pointer;
    struct nearest_task *self = g_new(struct nearest_task, 1);
    (void)error;
    *self = (struct nearest_task){config, task,
                                  shortlist_new(task_facts(task)->input_parts,
                                                (size_t)config->count, !config->ranks_reports)};
    return self;
}

/* Where the rows of one target that start at `first` end. */
static size_t end_of_run(const struct batch *batch, size_t first) {
    size_t end = first + 1;
    while (end < batch->count && row_has_id(batch, first) &&
           rows_id_order(batch, first, batch, end) == 0)
        end++;
    return end;
}

/* The root of a haversine is half a chord, which is as precise at the antipodes as anywhere. */
static double with_margin(double haversine) {
    double half_chord = sqrt(haversine) + distance_bound_m(0) / EARTH_RADIUS_M;
    return half_chord * half_chord;
}

/* Of one target's rows, only those that are about as near as the nearest need measuring exactly. */
static struct circle narrowed_to_nearest(struct circle circle, const struct batch *batch,
                                         size_t first, size_t end) {
    double least = INFINITY;
    for (size_t row = first; row < end; row++)
        if (point_is_set(batch->points[row])) {
            double haversine = circle_haversine(&circle, position_of_point(batch->points[row]));
            least = MIN(least, haversine);
        }
    circle.haversine = fmin(circle.haversine, with_margin(least));
    return circle;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct nearest_task *self = state;
    int64_t farthest_mm =
        MIN(distance_rounded_mm(self->config->within_m), shortlist_worst_score(self->nearest));
    struct box box =
        hop_surroundings((struct hop){self->config->to}, distance_bound_m(farthest_mm));
    struct circle circle =
        circle_make(position_of_point(self->config->to), distance_bound_m(farthest_mm));
    circle.haversine = with_margin(circle.haversine);
    struct vector to = vector_from_point(self->config->to);
    struct circle own = circle;
    for (size_t row = 0, run_end = 0; row < batch->count; row++) {
        struct point point = batch->points[row];
        if (!point_is_set(point))
            task_pass_over(self->task, LOSS_NOT_A_POINT);
        if (!plain_box_holds(box, point))
            continue;
        if (row >= run_end && !self->config->ranks_reports) {
            run_end = end_of_run(batch, row);
            own = narrowed_to_nearest(circle, batch, row, run_end);
        }
        if (!circle_contains(&own, position_of_point(point)))
            continue;
        int64_t distance_mm = distance_rounded_mm(
            EARTH_RADIUS_M * vector_angle_radians(to, vector_from_point(point)));
        if (distance_mm <= farthest_mm)
            shortlist_offer(self->nearest, batch, row, distance_mm);
    }
    return shortlist_take_in(self->nearest, batch, error);
}

static enum step produce(void *state, struct error *error) {
    struct nearest_task *self = state;
    const int64_t *distances_mm;
    struct builder *rows = shortlist_next(self->nearest, &distances_mm);
    (void)error;
    if (!rows)
        return STEP_FINISHED;
    distances_set(rows, distances_mm);
    task_emit(self->task, &rows->batch);
    return STEP_WORKED;
}

static void close_nearest(void *state) {
    shortlist_free(((struct nearest_task *)state)->nearest);
    g_free(state);
}

#define AT(member) .offset = offsetof(struct nearest_bolt_config, member)

const struct option_spec nearest_bolt_options[] = {
    {"to", OPTION_CUSTOM, AT(to), .parse = point_parse, .placeholder = "LON,LAT", .required = true,
     .help = "The place."},
    {"k", OPTION_INTEGER, AT(count), .min = 1, .max = MOST_NEIGHBOURS, .placeholder = "N",
     .default_text = "10", .help = "How many to find."},
    {"within", OPTION_CUSTOM, AT(within_m), .parse = distance_parse, .placeholder = "METRES",
     .default_text = "any", .help = "Find none that is farther than this."},
    {"reports", OPTION_FLAG, AT(ranks_reports),
     .help = "Find the nearest reports, even if several are of one target."},
    {0},
};

const struct component nearest_bolt = {
    .name = "nearest",
    .summary = "Waits for its input to end, then emits the nearest report of each of the targets "
               "that came nearest to a place.",
    .options = nearest_bolt_options,
    .config_size = sizeof(struct nearest_bolt_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_nearest,
    .close = close_nearest,
    .consume = consume,
    .produce = produce,
};
