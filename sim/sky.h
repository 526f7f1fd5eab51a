/* The flights in the air, and their reports in time order. It has no clock: its times count from 0,
 * and the caller says how far they have got. */
#pragma once

#include "sim/outlet.h"

enum {
    SKY_LAG_MAX_MS = 1000,
};

enum flight_kind {
    FLIGHT_SCENE,
    FLIGHT_TRACK,
    FLIGHT_REQUESTED,
    FLIGHT_KIND_COUNT,
};

struct flight_plan {
    struct flight flight;
    const char *id;       /* Must outlive the sky. If NULL, the flight gets an address. */
    int64_t departure_ms; /* Before the first report, for a flight that is joined part-way. */
    int32_t interval_ms;  /* Between reports, unless the sky counts steps. */
    enum flight_kind kind;
};

struct sky;

/* With `steps`, every flight makes that many reports, evenly spread and at least 1 ms apart. With
 * none, it reports at its own interval and on arrival. */
struct sky *sky_new(size_t capacity, int64_t steps, uint64_t seed);
void sky_free(struct sky *sky); /* NULL is allowed. */

/* Keeps an id for a flight that will be launched with it. */
void sky_reserve_id(struct sky *sky, const char *id);

/* There must be room. The first report must not be due before a time that the sky has got to. */
void sky_launch(struct sky *sky, const struct flight_plan *plan, int64_t first_report_ms);

/* Gives the next report that is due by `now_ms`, whose id lives until the next call. Of the reports
 * of a flight that is over SKY_LAG_MAX_MS behind its interval, all but the newest are skipped. */
bool sky_next_report(struct sky *sky, int64_t now_ms, struct report *report);

/* Ends one flight where it is at `now_ms`, which is later than every report so far. False once the
 * sky is empty. Nothing can be launched after this. */
bool sky_end_flight(struct sky *sky, int64_t now_ms, struct report *report);

size_t sky_count(const struct sky *sky, enum flight_kind kind);
/* No report is due before this time. INT64_MAX if the sky is empty. */
int64_t sky_next_ms(const struct sky *sky);

struct sky_totals {
    uint64_t flights, reports, skipped_reports;
};

struct sky_totals sky_totals(const struct sky *sky);
