#include "formats/local_time.h"

#include "core/arithmetic.h"
#include "core/time.h"

enum {
    FRESH_MS = 10 * MINUTE_MS, /* How far a live report's time may be from its arrival. */
    ROUND_MS = MINUTE_MS,
    MOST_ROUND_IDS = 1 << 16,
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
    *local = (struct local_time){.round_ms = TIME_NONE, .day_ms = TIME_NONE};
    if (zone_name && strcmp(zone_name, "UTC") != 0)
        local->zone = g_time_zone_new_identifier(zone_name);
}

void local_time_forget(struct local_time *local) {
    local->round_ms = TIME_NONE;
    local->step_ms = 0;
    g_clear_pointer(&local->round_ids, g_hash_table_unref);
}

void local_time_destroy(struct local_time *local) {
    local_time_forget(local);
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

static bool is_in_round(const struct local_time *local, int64_t time_ms) {
    return local->round_ms != TIME_NONE && llabs(time_ms - local->round_ms) < ROUND_MS;
}

static void note_result(struct local_time *local, int64_t time_ms) {
    if (is_in_round(local, time_ms))
        return;
    int64_t step_ms = local->round_ms == TIME_NONE ? 0 : time_ms - local->round_ms;
    local_time_forget(local);
    local->round_ms = time_ms;
    local->step_ms = step_ms;
}

/* In an hourly log two rounds show one time, and the second begins where a target comes again. */
static bool repeats_target(struct local_time *local) {
    if (!local->round_ids)
        local->round_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(local->round_ids) == MOST_ROUND_IDS)
        return false;
    struct text id = local->id;
    return !g_hash_table_add(local->round_ids, g_strndup(id.length > 0 ? id.bytes : "", id.length));
}

static int64_t nearer(int64_t near_ms, int64_t first_ms, int64_t second_ms) {
    return llabs(near_ms - second_ms) < llabs(near_ms - first_ms) ? second_ms : first_ms;
}

static int64_t choose(struct local_time *local, int64_t first_ms, int64_t second_ms) {
    int64_t arrival_ms = local->arrival_ms ? *local->arrival_ms : TIME_NONE;
    if (arrival_ms != TIME_NONE &&
        llabs(nearer(arrival_ms, first_ms, second_ms) - arrival_ms) <= FRESH_MS)
        return nearer(arrival_ms, first_ms, second_ms);
    /* A leap back from well after the change is the start of another target's log. */
    int64_t shift_ms = second_ms - first_ms;
    if (local->round_ms == TIME_NONE ||
        (local->step_ms >= 0 && local->round_ms > second_ms + shift_ms))
        return first_ms;
    /* The longer the steps, the likelier it is that the next goes the same way. */
    int64_t most_lead_ms = shift_ms / 2 - 2 * ROUND_MS;
    int64_t time_ms =
        nearer(local->round_ms + CLAMP(local->step_ms / 2, -most_lead_ms, most_lead_ms), first_ms,
               second_ms);
    note_result(local, time_ms);
    if (llabs(llabs(local->step_ms) - shift_ms) < ROUND_MS && repeats_target(local))
        return local->step_ms > 0 ? second_ms : first_ms;
    return time_ms;
}

int64_t local_time_to_utc(struct local_time *local, int64_t shown_ms) {
    int64_t day_ms = floor_to_multiple(shown_ms, DAY_MS);
    if (day_ms != local->day_ms)
        survey_day(local, day_ms);
    int64_t first_ms = shown_ms - local->before_ms, second_ms = shown_ms - local->after_ms;
    int64_t time_ms = second_ms < local->change_ms   ? first_ms
                      : first_ms >= local->change_ms ? second_ms
                                                     : choose(local, first_ms, second_ms);
    note_result(local, time_ms);
    return time_ms;
}
