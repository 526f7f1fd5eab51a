/* Times are milliseconds since 1970 in UTC, in the years 0000 to 9999. */
#pragma once

#include "core/error.h"

#include <stdint.h>

#define TIME_NONE INT64_MIN
#define TIME_MIN_MS INT64_C(-62167219200000)
#define TIME_MAX_MS INT64_C(253402300799999)
/* Longer than any span of valid times, and safe to add to one. */
#define DURATION_FOREVER_MS (INT64_C(1) << 49)

enum {
    SECOND_MS = 1000,
    MINUTE_MS = 60 * SECOND_MS,
    HOUR_MS = 60 * MINUTE_MS,
    DAY_MS = 24 * HOUR_MS,
    TIME_TEXT_BYTES = 24,
};

static inline bool time_is_valid(int64_t time_ms) {
    return time_ms >= TIME_MIN_MS && time_ms <= TIME_MAX_MS;
}

int64_t clock_wall_ms(void);
int64_t clock_steady_ms(void); /* For intervals. The same in every process of a host. */

/* The start of a day of the Gregorian calendar. False if there is no such day. */
bool time_from_date(int year, int month, int day, int64_t *time_ms);

/* Writes ISO 8601 in UTC, with milliseconds unless they are zero, in at most TIME_TEXT_BYTES and
 * with no NUL. Returns the end. */
char *time_write(char *out, int64_t time_ms);
/* The same as a string, which lasts to the end of the block. */
#define TIME_STRING(time_ms) time_string((char[TIME_TEXT_BYTES + 1]){0}, time_ms)
static inline const char *time_string(char *room, int64_t time_ms) {
    *time_write(room, time_ms) = '\0';
    return room;
}

/* An option parser: a positive number of seconds, or "never", into an int64_t of milliseconds. */
bool duration_parse(const char *text, void *duration_ms, struct error *error);
