#include "sim/sky.h"

#include "core/pages.h"
#include "core/value.h"
#include "sim/addresses.h"
#include "sim/timetable.h"

struct aircraft {
    union {
        struct flight_plan plan;
        struct aircraft *next_spare; /* Once it has landed. */
    };
    uint32_t address;
    uint32_t reports;
};

struct sky {
    struct aircraft *aircraft, *first_spare;
    size_t capacity, used;
    size_t counts[FLIGHT_KIND_COUNT];
    int64_t steps;
    struct timetable *timetable;
    struct addresses *addresses;
    struct sky_totals totals;
    char short_id[SHORT_TEXT_BYTES];
};

struct sky *sky_new(size_t capacity, int64_t steps, uint64_t seed) {
    g_assert(capacity < ADDRESS_COUNT);
    struct sky *sky = g_new0(struct sky, 1);
    sky->aircraft = pages_resize(NULL, 0, capacity * sizeof *sky->aircraft);
    sky->capacity = capacity;
    sky->steps = steps;
    sky->timetable = timetable_new(sizeof *sky->aircraft);
    sky->addresses = addresses_new(seed);
    return sky;
}

void sky_free(struct sky *sky) {
    if (!sky)
        return;
    pages_resize(sky->aircraft, sky->capacity * sizeof *sky->aircraft, 0);
    timetable_free(sky->timetable);
    addresses_free(sky->addresses);
    g_free(sky);
}

void sky_reserve_id(struct sky *sky, const char *id) {
    addresses_avoid(sky->addresses, id);
}

static int64_t arrival_ms(const struct aircraft *aircraft) {
    return aircraft->plan.departure_ms + aircraft->plan.flight.duration_ms;
}

static void schedule(struct sky *sky, struct aircraft *aircraft, int64_t due_ms) {
    timetable_add(sky->timetable,
                  (struct appointment){MIN(due_ms, arrival_ms(aircraft)), aircraft});
}

void sky_launch(struct sky *sky, const struct flight_plan *plan, int64_t first_report_ms) {
    struct aircraft *aircraft = sky->first_spare;
    g_assert(aircraft || sky->used < sky->capacity);
    if (aircraft)
        sky->first_spare = aircraft->next_spare;
    else
        aircraft = &sky->aircraft[sky->used++];
    *aircraft =
        (struct aircraft){.plan = *plan, .address = plan->id ? 0 : addresses_take(sky->addresses)};
    aircraft->plan.flight.duration_ms = MAX(plan->flight.duration_ms, MAX(sky->steps - 1, 1));
    sky->counts[plan->kind]++;
    schedule(sky, aircraft, sky->steps == 1 ? arrival_ms(aircraft) : first_report_ms);
}

static void land(struct sky *sky, struct aircraft *aircraft) {
    if (!aircraft->plan.id)
        addresses_give_back(sky->addresses, aircraft->address);
    sky->counts[aircraft->plan.kind]--;
    aircraft->next_spare = sky->first_spare;
    sky->first_spare = aircraft;
}

/* Short ids are copied to where eight bytes can be read. */
static struct text id_of(struct sky *sky, const struct aircraft *aircraft) {
    if (!aircraft->plan.id) {
        address_write(sky->short_id, aircraft->address);
        return (struct text){sky->short_id, ADDRESS_DIGITS};
    }
    struct text id = text_of(aircraft->plan.id);
    if (id.length < sizeof sky->short_id)
        id.bytes = memcpy(sky->short_id, id.bytes, id.length);
    return id;
}

static void make_report(struct sky *sky, struct aircraft *aircraft, int64_t time_ms,
                        struct report *report) {
    const struct flight_plan *plan = &aircraft->plan;
    report->id = id_of(sky, aircraft);
    report->time_ms = time_ms;
    report->is_end = time_ms >= arrival_ms(aircraft);
    report->state =
        flight_at(&plan->flight, MIN(time_ms, arrival_ms(aircraft)) - plan->departure_ms);
    sky->totals.flights += aircraft->reports++ == 0;
    sky->totals.reports++;
}

static int64_t next_report_ms(const struct sky *sky, const struct aircraft *aircraft,
                              int64_t last_ms) {
    const struct flight_plan *plan = &aircraft->plan;
    return sky->steps ? plan->departure_ms +
                            plan->flight.duration_ms * aircraft->reports / (sky->steps - 1)
                      : last_ms + plan->interval_ms;
}

/* True if the appointment was put off. */
static bool skip_stale_reports(struct sky *sky, struct appointment due, int64_t now_ms) {
    if (sky->steps || now_ms - due.due_ms <= SKY_LAG_MAX_MS)
        return false;
    struct aircraft *aircraft = due.item;
    int64_t skipped = (MIN(now_ms, arrival_ms(aircraft)) - due.due_ms) / aircraft->plan.interval_ms;
    if (skipped == 0)
        return false;
    sky->totals.skipped_reports += (uint64_t)skipped;
    schedule(sky, aircraft, due.due_ms + skipped * aircraft->plan.interval_ms);
    return true;
}

bool sky_next_report(struct sky *sky, int64_t now_ms, struct report *report) {
    struct appointment due;
    do {
        if (!timetable_take(sky->timetable, now_ms, &due))
            return false;
    } while (skip_stale_reports(sky, due, now_ms));
    make_report(sky, due.item, due.due_ms, report);
    if (report->is_end)
        land(sky, due.item);
    else
        schedule(sky, due.item, next_report_ms(sky, due.item, due.due_ms));
    return true;
}

bool sky_end_flight(struct sky *sky, int64_t now_ms, struct report *report) {
    for (struct appointment due; timetable_take(sky->timetable, INT64_MAX, &due);) {
        struct aircraft *aircraft = due.item;
        bool is_on_the_map = aircraft->reports > 0;
        if (is_on_the_map)
            make_report(sky, aircraft, now_ms, report);
        land(sky, aircraft);
        if (is_on_the_map) {
            report->is_end = true;
            return true;
        }
    }
    return false;
}

size_t sky_count(const struct sky *sky, enum flight_kind kind) {
    return sky->counts[kind];
}

int64_t sky_next_ms(const struct sky *sky) {
    return timetable_next_ms(sky->timetable);
}

struct sky_totals sky_totals(const struct sky *sky) {
    return sky->totals;
}
