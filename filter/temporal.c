#include "filter/temporal.h"

struct span {
    int64_t start_ms, end_ms;
};

static bool read_ends(const struct datum *datum, struct datum ends[2]) {
    if (datum->kind == DATUM_INTERVAL) {
        memcpy(ends, datum->elements, 2 * sizeof *ends);
        return true;
    }
    if (!datum_as_time(datum, &ends[0]))
        return false;
    ends[1] = ends[0];
    return true;
}

static bool spans_have(enum timing timing, struct span a, struct span b) {
    switch (timing) {
    case TIMING_BEFORE:
        return a.end_ms < b.start_ms;
    case TIMING_MEETS:
        return a.end_ms == b.start_ms;
    case TIMING_OVERLAPS:
        return a.start_ms < b.start_ms && b.start_ms < a.end_ms && a.end_ms < b.end_ms;
    case TIMING_STARTS:
        return a.start_ms == b.start_ms && a.end_ms < b.end_ms;
    case TIMING_DURING:
        return a.start_ms > b.start_ms && a.end_ms < b.end_ms;
    case TIMING_FINISHES:
        return a.start_ms > b.start_ms && a.end_ms == b.end_ms;
    case TIMING_EQUALS:
        return a.start_ms == b.start_ms && a.end_ms == b.end_ms;
    case TIMING_INTERSECTS:
        return a.start_ms <= b.end_ms && b.start_ms <= a.end_ms;
    case TIMING_DISJOINT:
        return !spans_have(TIMING_INTERSECTS, a, b);
    default: {
        static const enum timing converses[] = {
            [TIMING_AFTER] = TIMING_BEFORE,           [TIMING_MET_BY] = TIMING_MEETS,
            [TIMING_OVERLAPPED_BY] = TIMING_OVERLAPS, [TIMING_STARTED_BY] = TIMING_STARTS,
            [TIMING_CONTAINS] = TIMING_DURING,        [TIMING_FINISHED_BY] = TIMING_FINISHES,
        };
        return spans_have(converses[timing], b, a);
    }
    }
}

static struct span span_of(const struct datum ends[2], bool has_timestamps) {
    bool lasts_all_day = has_timestamps && ends[1].is_date;
    return (struct span){ends[0].time_ms, ends[1].time_ms + (lasts_all_day ? DAY_MS - 1 : 0)};
}

struct datum timing_test(enum timing timing, const struct datum *a, const struct datum *b) {
    struct datum x[2], y[2];
    if (!read_ends(a, x) || !read_ends(b, y))
        return DATUM_UNKNOWN;
    if (timing == TIMING_EQUALS && a->kind != DATUM_INTERVAL && b->kind != DATUM_INTERVAL)
        return datum_boolean(datum_compare(x, y) == ORDER_EQUAL);
    bool has_timestamps = !(x[0].is_date && x[1].is_date && y[0].is_date && y[1].is_date);
    return datum_boolean(
        spans_have(timing, span_of(x, has_timestamps), span_of(y, has_timestamps)));
}

/* The day of the month stays, or becomes the last if there is none such. */
static bool add_months(int64_t *time_ms, int64_t months) {
    int64_t of_day_ms = (*time_ms - TIME_MIN_MS) % DAY_MS;
    g_autoptr(GDateTime) day = g_date_time_new_from_unix_utc((*time_ms - of_day_ms) / SECOND_MS);
    g_autoptr(GDateTime) moved =
        day && ABS(months) < 120000 ? g_date_time_add_months(day, (int)months) : NULL;
    if (moved)
        *time_ms = g_date_time_to_unix(moved) * SECOND_MS + of_day_ms;
    return moved != NULL;
}

bool time_shift(int64_t *time_ms, struct text duration, int sign) {
    static const struct {
        char letter;
        bool is_of_clock;
        int64_t months, length_ms;
    } units[] = {{'Y', false, 12, 0},      {'M', false, 1, 0},      {'W', false, 0, 7 * DAY_MS},
                 {'D', false, 0, DAY_MS},  {'H', true, 0, HOUR_MS}, {'M', true, 0, MINUTE_MS},
                 {'S', true, 0, SECOND_MS}};
    bool is_of_clock = false;
    int64_t months = 0, length_ms = 0;
    text_take(&duration, 'P');
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        is_of_clock = is_of_clock || text_take(&duration, 'T');
        struct value amount = value_text((struct text){duration.bytes, 0});
        while (amount.text.length < duration.length && !g_ascii_isalpha(*text_end(amount.text)))
            amount.text.length++;
        struct text rest = text_after(duration, amount.text.length);
        int64_t thousandths;
        if (units[i].is_of_clock != is_of_clock || !text_take(&rest, units[i].letter))
            continue;
        if (!value_rescale(&amount, 3, &thousandths) || thousandths > INT64_C(1000000000000) ||
            thousandths * units[i].months % 1000 != 0)
            return false;
        months += thousandths * units[i].months / 1000;
        length_ms += thousandths * (units[i].length_ms / 1000);
        duration = rest;
    }
    if (duration.length > 0 || (months > 0 && !add_months(time_ms, sign * months)))
        return false;
    *time_ms += sign * length_ms;
    return time_is_valid(*time_ms);
}
