#include "core/time.h"

#include "core/value.h"

/* The arithmetic counts years from March, which puts the leap day last, and starts 400 years
 * before year 0 so that nothing is negative. GDate would do, but not once per report. */
enum {
    CYCLE_YEARS = 400,
    CYCLE_DAYS = 146097,
    EPOCH_DAY = 719468 + CYCLE_DAYS,
};

int64_t clock_wall_ms(void) {
    return g_get_real_time() / 1000;
}

int64_t clock_steady_ms(void) {
    return g_get_monotonic_time() / 1000;
}

static int64_t days_before_year(int64_t year) {
    return year * 365 + year / 4 - year / 100 + year / 400;
}

static int64_t days_before_month(int64_t months_since_march) {
    return (153 * months_since_march + 2) / 5;
}

bool time_from_date(int year, int month, int day, int64_t *time_ms) {
    if (year < 0 || year > 9999 || month < 1 || month > 12 || day < 1)
        return false;
    if (day > 28 && day > g_date_get_days_in_month(month, (GDateYear)(year + CYCLE_YEARS)))
        return false;
    int64_t days = days_before_year(year + CYCLE_YEARS - (month < 3)) +
                   days_before_month((month + 9) % 12) + day - 1;
    *time_ms = (days - EPOCH_DAY) * DAY_MS;
    return true;
}

static char *write_pair(char *out, int64_t number, char after) {
    out[0] = (char)('0' + number / 10);
    out[1] = (char)('0' + number % 10);
    out[2] = after;
    return out + 3;
}

char *time_write(char *out, int64_t time_ms) {
    int64_t shifted_ms = time_ms + (int64_t)EPOCH_DAY * DAY_MS;
    int64_t days = shifted_ms / DAY_MS, of_day_ms = shifted_ms % DAY_MS;
    int64_t year = (days + 2) * CYCLE_YEARS / CYCLE_DAYS;
    year -= days_before_year(year) > days;
    days -= days_before_year(year);
    int64_t months = (5 * days + 2) / 153;
    year += (months >= 10) - CYCLE_YEARS;

    out = write_pair(out, year / 100, 0) - 1;
    out = write_pair(out, year % 100, '-');
    out = write_pair(out, (months + 2) % 12 + 1, '-');
    out = write_pair(out, days - days_before_month(months) + 1, 'T');
    out = write_pair(out, of_day_ms / HOUR_MS, ':');
    out = write_pair(out, of_day_ms / MINUTE_MS % 60, ':');
    int64_t fraction_ms = of_day_ms % SECOND_MS;
    out = write_pair(out, of_day_ms / SECOND_MS % 60, fraction_ms ? '.' : 'Z');
    if (fraction_ms) {
        *out++ = (char)('0' + fraction_ms / 100);
        out = write_pair(out, fraction_ms % 100, 'Z');
    }
    return out;
}

bool duration_parse(const char *text, void *duration_ms, struct error *error) {
    struct value seconds = value_text(text_of(text));
    int64_t parsed_ms = DURATION_FOREVER_MS;
    if (strcmp(text, "never") != 0 &&
        (strchr(text, ',') || !value_rescale(&seconds, 3, &parsed_ms) || parsed_ms <= 0))
        return error_set(error, ERROR_CONFIG, "must be a positive number of seconds, or never");
    *(int64_t *)duration_ms = MIN(parsed_ms, DURATION_FOREVER_MS);
    return true;
}
