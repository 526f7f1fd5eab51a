#include "formats/local_time.h"

#include "core/arithmetic.h"
#include "core/time.h"

enum {
    FRESH_MS = 10 * MINUTE_MS, /* How far a live report's time may be from its arrival. */
};

/* POSIX, and so GLib, takes UTC+2 to be behind UTC. After other letters, a sign could mean either.
 */
const char *zone_name_of(const char *text) {
    const char *offset = text;
    while (g_ascii_isalpha(*offset))
        offset++;
    if (offset > text && (*offset == '+' || *offset == '-') &&
        offset[1 + strspn(offset + 1, "0123456789:.")] == '\0') {
        if (g_ascii_strncasecmp(text, "UTC", 3) != 0 && g_ascii_strncasecmp(text, "GMT", 3) != 0)
            return NULL;
        text = offset;
    }
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(text);
    return zone ? g_intern_string(text) : NULL;
}

void local_time_init(struct local_time *local, const char *zone_name) {
    *local = (struct local_time){.last_ms = TIME_NONE, .day_ms = TIME_NONE};
    if (zone_name && strcmp(zone_name, "UTC") != 0)
        local->zone = g_time_zone_new_identifier(zone_name);
}

void local_time_destroy(struct local_time *local) {
    g_clear_pointer(&local->zone, g_time_zone_unref);
}

static int interval_at(const struct local_time *local, int64_t time_s) {
    return g_time_zone_find_interval(local->zone, G_TIME_TYPE_UNIVERSAL, time_s);
}

static int64_t offset_ms_at(const struct local_time *local, int64_t time_s) {
    return (int64_t)g_time_zone_get_offset(local->zone, interval_at(local, time_s)) * SECOND_MS;
}

bool local_time_looks_back(const struct local_time *local) {
    return local->zone && interval_at(local, 0) != interval_at(local, INT32_MAX);
}

/* No zone is a day from UTC, and none changes twice in three days. */
static void survey_day(struct local_time *local, int64_t day_ms) {
    int64_t before_s = (day_ms - DAY_MS) / SECOND_MS;
    int64_t after_s = (day_ms + 2 * (int64_t)DAY_MS) / SECOND_MS;
    local->day_ms = day_ms;
    local->before_ms = offset_ms_at(local, before_s);
    local->after_ms = offset_ms_at(local, after_s);
    while (local->before_ms != local->after_ms && after_s - before_s > 1) {
        int64_t middle_s = before_s + (after_s - before_s) / 2;
        *(offset_ms_at(local, middle_s) == local->before_ms ? &before_s : &after_s) = middle_s;
    }
    local->change_ms = after_s * SECOND_MS;
}

static int64_t choose(const struct local_time *local, int64_t first_ms, int64_t second_ms) {
    int64_t near_ms = local->arrival_ms ? *local->arrival_ms : TIME_NONE;
    if (near_ms == TIME_NONE ||
        MIN(llabs(near_ms - first_ms), llabs(near_ms - second_ms)) > FRESH_MS)
        near_ms = local->last_ms;
    return near_ms != TIME_NONE && llabs(near_ms - second_ms) < llabs(near_ms - first_ms)
               ? second_ms
               : first_ms;
}

int64_t local_time_to_utc(struct local_time *local, int64_t shown_ms) {
    int64_t day_ms = floor_to_multiple(shown_ms, DAY_MS);
    if (day_ms != local->day_ms)
        survey_day(local, day_ms);
    int64_t first_ms = shown_ms - local->before_ms, second_ms = shown_ms - local->after_ms;
    return local->last_ms = second_ms < local->change_ms   ? first_ms
                            : first_ms >= local->change_ms ? second_ms
                                                           : choose(local, first_ms, second_ms);
}
