#include "cli/command.h"
#include "core/time.h"
#include "filter/selection.h"
#include "sim/live.h"
#include "sim/steps.h"
#include "sim/stop.h"

#include <inttypes.h>

#define DEFAULT_START_MS INT64_C(1704067200000) /* 2024-01-01 */
/* Leaves room for the longest track at the lowest speed. */
#define LATEST_START_MS (TIME_MAX_MS - INT64_C(1000) * DAY_MS)

/* For options where zero is a value, and differs from giving none. */
struct optional {
    bool is_given;
    int64_t value;
};

struct sim_config {
    struct optional targets, start_ms;
    struct traffic_options traffic;
    struct outlet_options outlet;
};

static bool parse_targets(const char *text, void *value, struct error *error) {
    struct optional *targets = value;
    targets->is_given = true;
    return g_ascii_string_to_signed(text, 10, 0, TRAFFIC_TARGETS_MAX, &targets->value, NULL) ||
           error_set(error, ERROR_CONFIG, "must be a whole number from 0 to %d",
                     TRAFFIC_TARGETS_MAX);
}

static bool parse_start(const char *text, void *value, struct error *error) {
    struct optional *start_ms = value;
    start_ms->is_given = instant_parse(text, &start_ms->value, error);
    return (start_ms->is_given && start_ms->value <= LATEST_START_MS) ||
           error_set(error, ERROR_CONFIG,
                     "must be a time such as 2024-01-01T12:00:00Z, before the year 9997");
}

static bool parse_interval(const char *text, void *interval_ms, struct error *error) {
    return (duration_parse(text, interval_ms, error) && *(int64_t *)interval_ms <= DAY_MS) ||
           error_set(error, ERROR_CONFIG, "must be a number of seconds from 0.001 to 86400");
}

static bool parse_speed(const char *text, void *value, struct error *error) {
    char *end;
    double speed = *(double *)value = g_ascii_strtod(text, &end);
    return (!*end && speed >= TRAFFIC_SPEED_MIN && speed <= TRAFFIC_SPEED_MAX) ||
           error_set(error, ERROR_CONFIG, "must be a number from %g to %g", TRAFFIC_SPEED_MIN,
                     TRAFFIC_SPEED_MAX);
}

static const struct option_spec sim_options[] = {
    {.name = "targets",
     .type = OPTION_CUSTOM,
     .offset = offsetof(struct sim_config, targets),
     .placeholder = "N",
     .parse = parse_targets,
     .help = "Random flights. In real time, each that lands is replaced; 0 flies only requests."},
    {.name = "steps",
     .type = OPTION_INTEGER,
     .offset = offsetof(struct sim_config, traffic.steps),
     .placeholder = "K",
     .min = 1,
     .max = TRAFFIC_STEPS_MAX,
     .help = "Write K reports of each flight as fast as possible, instead of flying in real time."},
    {.name = "seed",
     .type = OPTION_INTEGER,
     .offset = offsetof(struct sim_config, traffic.seed),
     .placeholder = "S",
     .default_text = "1",
     .min = INT64_MIN,
     .max = INT64_MAX,
     .help = "Decides the flights and their ids."},
    {.name = "area",
     .type = OPTION_CUSTOM,
     .offset = offsetof(struct sim_config, traffic.area),
     .placeholder = "W,S,E,N",
     .parse = box_parse,
     .help = "Keep random flights inside this box."},
    {.name = "tracks",
     .type = OPTION_TEXT,
     .offset = offsetof(struct sim_config, traffic.tracks_path),
     .placeholder = "FILE",
     .help =
         "Fly these JSON lines of start, end, start_vector, end_vector and seconds, once each."},
    {.name = "format",
     .type = OPTION_CHOICE,
     .offset = offsetof(struct sim_config, outlet.format),
     .default_text = "auto",
     .choices = (const char *[]){"auto", "jsonl", "packed", NULL},
     .help = "How to write reports; auto is jsonl, except in a file named *.packed."},
    {.name = "to",
     .type = OPTION_CUSTOM,
     .offset = offsetof(struct sim_config, outlet.to),
     .placeholder = "FILE|REDIS_URL",
     .default_text = "-",
     .parse = destination_parse,
     .help = "Where to write reports; - is standard output."},
    {.name = "per_entry",
     .type = OPTION_INTEGER,
     .offset = offsetof(struct sim_config, outlet.batch_rows),
     .placeholder = "N",
     .default_text = "4096",
     .min = 1,
     .max = 65536,
     .help = "The most reports in one queue entry or packed batch."},
    {.name = "interval",
     .type = OPTION_CUSTOM,
     .offset = offsetof(struct sim_config, traffic.interval_ms),
     .placeholder = "SECONDS",
     .parse = parse_interval,
     .help = "In real time, the time between one flight's reports; 1 unless given."},
    {.name = "speed",
     .type = OPTION_CUSTOM,
     .offset = offsetof(struct sim_config, traffic.speed),
     .placeholder = "X",
     .default_text = "1",
     .parse = parse_speed,
     .help = "Fly targets and tracks X times as fast as life."},
    {.name = "start",
     .type = OPTION_CUSTOM,
     .offset = offsetof(struct sim_config, start_ms),
     .placeholder = "TIME",
     .parse = parse_start,
     .help = "With --steps, when the first flight takes off; 2024-01-01T00:00:00Z unless given."},
    {0},
};

static bool settle_options(struct sim_config *config, struct error *error) {
    struct traffic_options *traffic = &config->traffic;
    if (!config->targets.is_given && !traffic->tracks_path)
        return error_set(error, ERROR_CONFIG, "nothing to fly: give --targets N or --tracks FILE");
    if (traffic->steps && traffic->interval_ms)
        return error_set(error, ERROR_CONFIG,
                         "--interval is for real time; --steps spreads reports over each flight");
    if (!traffic->steps && config->start_ms.is_given)
        return error_set(error, ERROR_CONFIG,
                         "--start needs --steps; in real time, reports have the clock's time");
    traffic->targets = config->targets.value;
    if (!traffic->interval_ms)
        traffic->interval_ms = SECOND_MS;
    if (!config->start_ms.is_given)
        config->start_ms.value = DEFAULT_START_MS;
    return true;
}

static bool fly(const struct sim_config *config, struct traffic *traffic, struct error *error) {
    const struct destination *to = &config->outlet.to;
    int64_t steps = config->traffic.steps;
    struct live_options live = {.queue = to->path ? NULL : &to->queue,
                                .outlasts_flights = config->targets.is_given};
    struct outlet *outlet = outlet_open(&config->outlet, !steps, error);
    if (!outlet)
        return false;
    stop_catch_signals();
    bool flown = (steps ? steps_fly(traffic, outlet, steps, config->start_ms.value, error)
                        : live_fly(traffic, outlet, live, error)) &&
                 outlet_finish(outlet, error);
    outlet_free(outlet);
    return flown;
}

static void print_totals(struct sky_totals totals, int64_t elapsed_ms) {
    char skipped[64] = "";
    if (totals.skipped_reports > 0)
        g_snprintf(skipped, sizeof skipped, "; skipped %" PRIu64 " to keep up",
                   totals.skipped_reports);
    log_line("wrote %" PRIu64 " report%s of %" PRIu64 " flight%s in %.1f s%s", totals.reports,
             totals.reports == 1 ? "" : "s", totals.flights, totals.flights == 1 ? "" : "s",
             (double)elapsed_ms / SECOND_MS, skipped);
}

static bool run_sim(const struct invocation *invocation, struct error *error) {
    struct sim_config *config = invocation->config;
    int64_t started_ms = clock_steady_ms();
    if (!settle_options(config, error))
        return false;
    struct traffic *traffic = traffic_new(&config->traffic, error);
    bool flown = traffic && fly(config, traffic, error);
    if (flown)
        print_totals(sky_totals(traffic_sky(traffic)), clock_steady_ms() - started_ms);
    traffic_free(traffic);
    return flown;
}

const struct command sim_command = {
    .name = "sim",
    .operands = "",
    .summary = "Simulates flights, and writes their reports to a file or to Redis.",
    .options = sim_options,
    .config_size = sizeof(struct sim_config),
    .run = run_sim,
};
