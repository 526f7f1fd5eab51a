/* A queue of items in the order of their due times, which never go back. It is a hierarchical
 * timing wheel: with millions of items, a binary heap would miss the cache at every level. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct appointment {
    int64_t due_ms;
    void *item;
};

struct timetable;

/* The first `item_bytes` of an item are fetched into the cache shortly before it is due. */
struct timetable *timetable_new(size_t item_bytes);
void timetable_free(struct timetable *timetable);

/* The time must be no earlier than 0, nor than the last one taken, nor than the `until_ms` of a
 * take that found nothing. */
void timetable_add(struct timetable *timetable, struct appointment appointment);

/* Removes the earliest appointment if it is due by `until_ms`. Ties go in the order added. */
bool timetable_take(struct timetable *timetable, int64_t until_ms, struct appointment *taken);

/* Nothing is due before this time. INT64_MAX if the timetable is empty. */
int64_t timetable_next_ms(const struct timetable *timetable);
