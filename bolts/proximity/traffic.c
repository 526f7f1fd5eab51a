#include "bolts/proximity/traffic.h"

#include "bolts/fence/waiting_room.h"
#include "core/prefetch.h"
#include "core/row_order.h"

enum {
    LONGEST_DELAY_MS = HOUR_MS, /* Of a feed that the tracks of others are kept for. */
    FORESIGHT = 8,              /* How many trails ahead their memory is fetched. */
};

void traffic_start(struct traffic *traffic, struct task *task) {
    lookout_start(&traffic->lookout, task);
    roster_init(&traffic->roster);
    traffic->trails = g_ptr_array_new();
    traffic->clock = (struct traffic_clock){TIME_MIN_MS, TIME_MIN_MS};
}

void traffic_destroy(struct traffic *traffic) {
    for (guint number = 0; number < traffic->trails->len; number++)
        trail_free(traffic->trails->pdata[number]);
    g_ptr_array_unref(traffic->trails);
    roster_destroy(&traffic->roster);
    lookout_destroy(&traffic->lookout);
}

struct fix fix_of_row(const struct batch *batch, size_t row, double height) {
    return (struct fix){{batch->times_ms[row], vector_from_point(batch->points[row]), height},
                        batch->points[row],
                        batch->sources[row],
                        batch->flags[row] & REPORT_AIRCRAFT};
}

struct trail *traffic_trail(struct traffic *traffic, uint32_t number, const struct batch *batch,
                            size_t row) {
    GPtrArray *trails = traffic->trails;
    if (number >= trails->len)
        g_ptr_array_set_size(trails, (int)roster_count(&traffic->roster));
    if (!trails->pdata[number])
        trails->pdata[number] = trail_new(row_id(batch, row));
    return trails->pdata[number];
}

static int64_t patience_ms(const struct traffic *traffic, const struct trail *trail) {
    return lookout_patience_ms(&traffic->lookout, trail_last(trail));
}

/* A target is silent from when it was last heard, so one whose clock is behind does not flap. */
static bool is_silent(const struct traffic *traffic, const struct trail *trail, int64_t now_ms) {
    return now_ms > trail->heard_ms + patience_ms(traffic, trail) + traffic->lateness_ms;
}

static bool has_lapsed(const struct traffic *traffic, const struct trail *trail, int64_t time_ms,
                       int64_t heard_ms) {
    const struct fix *last = trail_last(trail);
    int64_t step_ms = time_ms - last->sighting.time_ms;
    return step_ms > traffic->lookout.gap_ms ||
           step_ms >= expiry_after_ms(&traffic->lookout.expiry, last->source, last->flags) ||
           last->sighting.time_ms < traffic->clock.horizon_ms ||
           is_silent(traffic, trail, heard_ms);
}

/* A pair's events would otherwise go back in time. */
static bool precedes_expiry(const struct traffic *traffic, const struct trail *trail,
                            int64_t time_ms) {
    return (trail_last(trail)->flags & FIX_EXPIRED) &&
           time_ms < trail_last_ms(trail) + patience_ms(traffic, trail);
}

static enum verdict extend(struct traffic *traffic, struct trail *trail, struct fix fix,
                           int64_t heard_ms) {
    struct traffic_clock *clock = &traffic->clock;
    if (isnan(fix.sighting.height) && trail->count > 0 && !fix_ends_leg(trail_last(trail)))
        fix.sighting.height = trail_last(trail)->sighting.height;
    heard_ms = MAX(heard_ms, trail->count > 0 ? trail->heard_ms : TIME_NONE);
    trail_add(trail, fix);
    trail->heard_ms = MAX(heard_ms, fix.sighting.time_ms);
    clock->longest_patience_ms = MAX(clock->longest_patience_ms, patience_ms(traffic, trail));
    return lookout_compare(&traffic->lookout, trail) ? VERDICT_TAKEN : VERDICT_CROWDED;
}

enum verdict traffic_take(struct traffic *traffic, const struct waiting_report *report,
                          double height) {
    const struct batch *batch = report->batch;
    int64_t time_ms = batch->times_ms[report->row], heard_ms = report->heard_ms;
    if (time_ms + traffic->lag_ms + traffic->lateness_ms < heard_ms ||
        time_ms < traffic->clock.horizon_ms)
        return VERDICT_LATE;
    traffic->clock.heard_ms = MAX(traffic->clock.heard_ms, heard_ms);
    struct trail *trail = traffic_trail(traffic, report->number, batch, report->row);
    bool is_known = trail->count > 0, is_newer = !is_known || time_ms > trail_last_ms(trail);
    if (is_known && is_newer && !fix_ends_leg(trail_last(trail)) &&
        has_lapsed(traffic, trail, time_ms, heard_ms))
        lookout_end_leg(&traffic->lookout, trail, FIX_EXPIRED);
    if (is_known &&
        (is_newer ? precedes_expiry(traffic, trail, time_ms) : time_ms < trail_last_ms(trail)))
        return VERDICT_LATE;
    enum verdict verdict =
        is_newer ? extend(traffic, trail, fix_of_row(batch, report->row, height), heard_ms)
                 : VERDICT_TAKEN;
    if ((batch->flags[report->row] & REPORT_END) && !fix_ends_leg(trail_last(trail)))
        lookout_end_leg(&traffic->lookout, trail, REPORT_END);
    return verdict;
}

/* How far the slowest feed is behind the newest report of any. */
static int64_t feed_delay_ms(const struct traffic *traffic, const struct clocks *clocks) {
    int64_t newest_ms = traffic->clock.heard_ms, slowest_ms = newest_ms;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        if (clocks->of[clock].now_ms >= newest_ms - LONGEST_DELAY_MS)
            slowest_ms = MIN(slowest_ms, clocks->of[clock].now_ms);
    return newest_ms - slowest_ms;
}

/* It keeps what any report that is not late may need, unless that is too much. */
static void move_horizon(struct traffic *traffic, size_t fix_count, int64_t delay_ms) {
    struct traffic_clock *clock = &traffic->clock;
    int64_t kept_ms =
        MIN(clock->heard_ms - clock->horizon_ms,
            clock->longest_patience_ms + traffic->lag_ms + 2 * traffic->lateness_ms + delay_ms);
    if (fix_count > traffic->most_fixes)
        kept_ms = (int64_t)((double)kept_ms * (double)traffic->most_fixes / (double)fix_count);
    clock->horizon_ms = clock->heard_ms - kept_ms;
    neighbours_forget(&traffic->lookout.neighbours, clock->horizon_ms);
}

static bool is_needed(const struct traffic *traffic, struct trail *trail) {
    int64_t horizon_ms = traffic->clock.horizon_ms;
    return trail && (!fix_ends_leg(trail_last(trail)) || trail->pair_count > 0 ||
                     trail_last_ms(trail) + patience_ms(traffic, trail) >= horizon_ms ||
                     (trail_berth(trail) && trail->berth.booked_until_ms >= horizon_ms));
}

static void forget(GPtrArray *trails, const bool *kept) {
    guint count = 0;
    for (guint number = 0; number < trails->len; number++)
        if (kept[number])
            trails->pdata[count++] = trails->pdata[number];
        else
            trail_free(trails->pdata[number]);
    g_ptr_array_set_size(trails, (int)count);
}

static inline const struct trail *trail_or_null(const struct traffic *traffic, size_t number) {
    return number < traffic->trails->len ? traffic->trails->pdata[number] : NULL;
}

/* A trail's fixes can be fetched only once it has come itself. */
__attribute__((always_inline)) static inline void
expect_trails(const struct traffic *traffic, size_t soon, size_t later, size_t fix_count) {
    const struct trail *trail = trail_or_null(traffic, soon), *next = trail_or_null(traffic, later);
    if (next)
        prefetch_bytes(next, sizeof *next);
    if (trail && trail->count > 1)
        prefetch_bytes(trail_last(trail), (fix_count + 1) * sizeof(struct fix));
}

void traffic_expect(const struct traffic *traffic, const uint32_t *numbers, size_t count) {
    if (count > 2 * FORESIGHT)
        expect_trails(traffic, numbers[FORESIGHT], numbers[2 * FORESIGHT], 2);
}

/* The time at which their pairs must be measured may be trimmed from the other trail next. */
static void unleash_those_left_behind(struct traffic *traffic) {
    for (guint number = 0; number < traffic->trails->len; number++) {
        struct trail *trail = traffic->trails->pdata[number];
        if (trail && trail_last_ms(trail) < traffic->clock.horizon_ms)
            trail_unleash(trail);
    }
}

bool *traffic_sweep(struct traffic *traffic, const struct clocks *clocks) {
    size_t count = roster_count(&traffic->roster), fix_count = 0, needless = 0;
    int64_t oldest_paired_ms = TIME_MAX_MS;
    g_autofree bool *kept = g_new0(bool, count);
    g_ptr_array_set_size(traffic->trails, (int)count);
    for (size_t number = 0; number < count; number++) {
        struct trail *trail = traffic->trails->pdata[number];
        bool is_waiting = traffic->roster.targets[number].waiting > 0;
        expect_trails(traffic, number + FORESIGHT, number + 2 * FORESIGHT, 1);
        if (trail && !is_waiting && !fix_ends_leg(trail_last(trail)) &&
            is_silent(traffic, trail, clocks->of[clock_of(trail_last(trail)->source)].now_ms))
            lookout_end_leg(&traffic->lookout, trail, FIX_EXPIRED);
        if (trail) {
            trail_trim(trail, traffic->clock.horizon_ms);
            fix_count += trail->count - 1;
            if (trail->pair_count > 0)
                oldest_paired_ms = MIN(oldest_paired_ms, trail_last_ms(trail));
        }
        kept[number] = is_waiting || is_needed(traffic, trail);
        needless += !kept[number];
    }
    move_horizon(traffic, fix_count, feed_delay_ms(traffic, clocks));
    if (oldest_paired_ms < traffic->clock.horizon_ms)
        unleash_those_left_behind(traffic);
    if (needless <= count / 8)
        return NULL;
    forget(traffic->trails, kept);
    return g_steal_pointer(&kept);
}
