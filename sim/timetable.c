#include "sim/timetable.h"

#include <glib.h>

enum {
    DIGIT_BITS = 6,
    SLOTS = 1 << DIGIT_BITS,
    WHEELS = 11, /* Enough digits for any time. */
    CACHE_LINE_BYTES = 64,
};

struct slot {
    struct appointment *appointments;
    size_t count, capacity, taken;
};

/* An appointment waits on the wheel of the highest digit in which its time differs from `now_ms`,
 * in the slot of its own digit there. So the first used slot of the first used wheel is next. */
struct timetable {
    int64_t now_ms;
    size_t item_bytes;
    uint64_t used_slots[WHEELS]; /* A bit each. */
    struct slot slots[WHEELS][SLOTS];
};

struct timetable *timetable_new(size_t item_bytes) {
    struct timetable *timetable = g_new0(struct timetable, 1);
    timetable->item_bytes = item_bytes;
    return timetable;
}

void timetable_free(struct timetable *timetable) {
    for (int wheel = 0; wheel < WHEELS; wheel++)
        for (int digit = 0; digit < SLOTS; digit++)
            g_free(timetable->slots[wheel][digit].appointments);
    g_free(timetable);
}

void timetable_add(struct timetable *timetable, struct appointment appointment) {
    g_assert(appointment.due_ms >= timetable->now_ms);
    uint64_t differences = (uint64_t)(appointment.due_ms ^ timetable->now_ms);
    int wheel = (63 - __builtin_clzll(differences | 1)) / DIGIT_BITS;
    int digit = (int)(appointment.due_ms >> (wheel * DIGIT_BITS) & (SLOTS - 1));
    struct slot *slot = &timetable->slots[wheel][digit];
    if (slot->count == slot->capacity) {
        slot->capacity = MAX(16, 2 * slot->capacity);
        slot->appointments = g_renew(struct appointment, slot->appointments, slot->capacity);
    }
    slot->appointments[slot->count++] = appointment;
    timetable->used_slots[wheel] |= UINT64_C(1) << digit;
    for (size_t at = 0; wheel == 0 && at < timetable->item_bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)appointment.item + at);
}

struct next_slot {
    int wheel, digit;
    int64_t start_ms;
};

static bool find_next_slot(const struct timetable *timetable, struct next_slot *next) {
    for (int wheel = 0; wheel < WHEELS; wheel++)
        if (timetable->used_slots[wheel]) {
            int digit = __builtin_ctzll(timetable->used_slots[wheel]), shift = wheel * DIGIT_BITS;
            int64_t higher_digits = timetable->now_ms >> shift & -SLOTS;
            *next = (struct next_slot){wheel, digit, (higher_digits | digit) << shift};
            return true;
        }
    return false;
}

bool timetable_take(struct timetable *timetable, int64_t until_ms, struct appointment *taken) {
    struct next_slot next;
    while (find_next_slot(timetable, &next) && next.start_ms <= until_ms) {
        struct slot *slot = &timetable->slots[next.wheel][next.digit];
        timetable->now_ms = next.start_ms;
        if (next.wheel == 0) {
            *taken = slot->appointments[slot->taken++];
            if (slot->taken == slot->count) {
                slot->taken = slot->count = 0;
                timetable->used_slots[0] &= ~(UINT64_C(1) << next.digit);
            }
            return true;
        }
        for (size_t i = 0; i < slot->count; i++)
            timetable_add(timetable, slot->appointments[i]);
        /* Any slot may hold every item at some time, so it must not keep the room. */
        g_free(slot->appointments);
        *slot = (struct slot){0};
        timetable->used_slots[next.wheel] &= ~(UINT64_C(1) << next.digit);
    }
    return false;
}

int64_t timetable_next_ms(const struct timetable *timetable) {
    struct next_slot next;
    return find_next_slot(timetable, &next) ? next.start_ms : INT64_MAX;
}
