#include "sim/traffic.h"

#include "core/time.h"
#include "sim/scene.h"
#include "sim/tracks.h"

#include <inttypes.h>

enum {
    DEPARTURES_MS = 10 * MINUTE_MS,  /* With steps, the targets take off over this long. */
    REQUESTED_INTERVAL_MS = 50,      /* The dashboard's frame interval. */
    SLOW_PLANNING_TARGETS = 2000000, /* So many take over a second before the first report. */
};

struct traffic {
    struct traffic_options options;
    struct sky *sky;
    struct scene *scene;
    GRand *random;
};

static struct flight_plan plan_of(const struct traffic *traffic, struct flight flight,
                                  enum flight_kind kind) {
    int64_t interval_ms = traffic->options.interval_ms;
    if (kind == FLIGHT_REQUESTED)
        interval_ms = MIN(interval_ms, REQUESTED_INTERVAL_MS);
    else
        flight.duration_ms = llround((double)flight.duration_ms / traffic->options.speed);
    return (struct flight_plan){
        .flight = flight, .interval_ms = (int32_t)interval_ms, .kind = kind};
}

static void launch_target(struct traffic *traffic, int64_t first_report_ms, bool is_under_way) {
    struct flight_plan plan =
        plan_of(traffic, scene_draw(traffic->scene, traffic->random), FLIGHT_SCENE);
    plan.departure_ms = first_report_ms;
    if (is_under_way)
        plan.departure_ms -=
            (int64_t)(g_rand_double(traffic->random) * (double)plan.flight.duration_ms);
    sky_launch(traffic->sky, &plan, first_report_ms);
}

static void launch_targets(struct traffic *traffic) {
    const struct traffic_options *options = &traffic->options;
    int64_t spread_ms =
        options->steps ? llround(DEPARTURES_MS / options->speed) : options->interval_ms;
    if (options->targets >= SLOW_PLANNING_TARGETS)
        log_line("planning %" PRId64 " flights", options->targets);
    for (int64_t i = 0; i < options->targets; i++)
        launch_target(traffic, i * spread_ms / options->targets, !options->steps);
}

static void launch_tracks(struct traffic *traffic, const struct track *tracks, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (tracks[i].id)
            sky_reserve_id(traffic->sky, tracks[i].id);
    for (size_t i = 0; i < count; i++) {
        struct flight_plan plan = plan_of(traffic, tracks[i].flight, FLIGHT_TRACK);
        plan.id = tracks[i].id;
        sky_launch(traffic->sky, &plan, 0);
    }
}

struct traffic *traffic_new(const struct traffic_options *options, struct error *error) {
    g_autoptr(GArray) tracks = NULL;
    if (options->tracks_path && !(tracks = tracks_read(options->tracks_path, error)))
        return NULL;
    uint64_t seed = (uint64_t)options->seed;
    size_t capacity = (size_t)options->targets + (tracks ? tracks->len : 0) + REQUESTED_FLIGHTS_MAX;
    struct traffic *traffic = g_new(struct traffic, 1);
    *traffic = (struct traffic){
        .options = *options,
        .sky = sky_new(capacity, options->steps, seed),
        .scene = scene_new(box_is_set(options->area) ? options->area : BOX_WORLD),
        .random = g_rand_new_with_seed_array((guint32[]){(guint32)seed, (guint32)(seed >> 32)}, 2),
    };
    if (tracks)
        launch_tracks(traffic, (const void *)tracks->data, tracks->len);
    launch_targets(traffic);
    return traffic;
}

void traffic_free(struct traffic *traffic) {
    if (!traffic)
        return;
    sky_free(traffic->sky);
    scene_free(traffic->scene);
    g_rand_free(traffic->random);
    g_free(traffic);
}

struct sky *traffic_sky(const struct traffic *traffic) {
    return traffic->sky;
}

bool traffic_next_report(struct traffic *traffic, int64_t now_ms, struct report *report) {
    if (!sky_next_report(traffic->sky, now_ms, report))
        return false;
    if (report->is_end && !traffic->options.steps &&
        sky_count(traffic->sky, FLIGHT_SCENE) < (size_t)traffic->options.targets) {
        /* After a stall, do not fly all the flights that would have filled it. */
        int64_t lag_ms = now_ms - report->time_ms;
        launch_target(traffic, now_ms - lag_ms % SKY_LAG_MAX_MS, false);
    }
    return true;
}

static void launch_requested(struct traffic *traffic, struct flight flight, int64_t departure_ms) {
    struct flight_plan plan = plan_of(traffic, flight, FLIGHT_REQUESTED);
    plan.departure_ms = departure_ms;
    sky_launch(traffic->sky, &plan, departure_ms);
}

bool traffic_request(struct traffic *traffic, struct text json, int64_t now_ms,
                     struct error *error) {
    struct flight_request request;
    if (!flight_request_parse(json, &request, error))
        return false;
    size_t flying = sky_count(traffic->sky, FLIGHT_REQUESTED);
    if (flying + request.count > REQUESTED_FLIGHTS_MAX)
        return error_set(error, ERROR_INPUT,
                         "%zu requested flights are in the air, and %zu more would exceed %d",
                         flying, request.count, REQUESTED_FLIGHTS_MAX);
    if (request.is_track) {
        launch_requested(traffic, flight_from_track(&request), now_ms);
        return true;
    }
    struct scene *own_scene = box_is_set(request.area) ? scene_new(request.area) : NULL;
    for (size_t i = 0; i < request.count; i++) {
        struct flight flight = scene_draw(own_scene ? own_scene : traffic->scene, traffic->random);
        flight.duration_ms = request.duration_ms;
        launch_requested(traffic, flight,
                         now_ms + (int64_t)(i * REQUESTED_INTERVAL_MS / request.count));
    }
    scene_free(own_scene);
    return true;
}
