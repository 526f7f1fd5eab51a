#include "sim/steps.h"

#include "core/progress.h"
#include "sim/stop.h"

enum {
    CHECK_EVERY_REPORTS = 4096
};

bool steps_fly(struct traffic *traffic, struct outlet *outlet, int64_t steps, int64_t start_ms,
               struct error *error) {
    const struct sky *sky = traffic_sky(traffic);
    double total =
        (double)(sky_count(sky, FLIGHT_SCENE) + sky_count(sky, FLIGHT_TRACK)) * (double)steps;
    struct progress progress = progress_start();
    struct report report;
    bool is_going = true;
    for (uint64_t count = 1; is_going && traffic_next_report(traffic, INT64_MAX, &report);
         count++) {
        report.time_ms += start_ms;
        is_going = outlet_add(outlet, &report, error);
        if (is_going && count % CHECK_EVERY_REPORTS == 0) {
            progress_show(&progress, count, (double)count / total);
            is_going = !stop_is_requested() || error_set(error, ERROR_IO, "interrupted");
        }
    }
    progress_finish(&progress);
    return is_going;
}
