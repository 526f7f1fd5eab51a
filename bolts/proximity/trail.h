/* A target's recent reports, and the pairs that it is in. */
#pragma once

#include "bolts/proximity/berth.h"
#include "core/batch.h"

/* Stored, with the report's own flags. */
enum {
    FIX_EXPIRED = 4, /* Silence followed it. */
};

struct fix {
    struct sighting sighting;
    struct point point;
    uint8_t source, flags;
};

static inline bool fix_ends_leg(const struct fix *fix) {
    return fix->flags & (REPORT_END | FIX_EXPIRED);
}

struct trail {
    struct fix *fixes; /* In time order; at least one. */
    uint32_t count, room;
    int64_t heard_ms;
    int64_t untrimmed_until_ms; /* No earlier time is worth trimming at. */
    struct near_pair **pairs;
    uint32_t pair_count, pair_room;

    /* For whoever is gathering a target's neighbours. */
    uint64_t gathering;
    struct near_pair *gathered_pair;

    double travelled;   /* While it had pairs, in shares of the separation at which they part. */
    double least_leash; /* None of its pairs has a shorter one for it. */

    struct text id; /* Eight bytes are readable. */
    union {
        struct fix first_fix; /* The room for them, until there are two. */
        struct berth berth;
    };
};

/* NULL if it has never had two fixes. */
static inline struct berth *trail_berth(struct trail *trail) {
    return trail->fixes == &trail->first_fix ? NULL : &trail->berth;
}

#define NO_LEASH (-INFINITY)

/* Two targets that are near. It belongs to both. */
struct near_pair {
    struct trail *trails[2]; /* In the order of their ids. */
    /* While neither has travelled beyond its own, they cannot part, and so are not compared. Both
     * are NO_LEASH if they must be. */
    double leashes[2];
    int64_t since_ms;
    /* When they were last compared; with leashes, see pair_catch_up(). */
    int64_t distance_cm;
    struct vector place; /* Of the first. */
};

/* The id is copied. A fix must be added. */
struct trail *trail_new(struct text id);
/* Frees its pairs too. NULL is allowed. */
void trail_free(struct trail *trail);

/* The fix must be later than the others. Those may move in memory. */
void trail_add(struct trail *trail, struct fix fix);
/* Drops the strides that end before this time, once that is worth the copying. */
void trail_trim(struct trail *trail, int64_t time_ms);

static inline struct fix *trail_last(const struct trail *trail) {
    return &trail->fixes[trail->count - 1];
}

static inline int64_t trail_last_ms(const struct trail *trail) {
    return trail_last(trail)->sighting.time_ms;
}

/* The index of the first fix at or after a time, or the count. */
uint32_t trail_find(const struct trail *trail, int64_t time_ms);

/* The stride that ends at a fix. At the start of a leg it is only that instant. */
static inline struct stride trail_stride(const struct trail *trail, uint32_t index) {
    const struct fix *to = &trail->fixes[index];
    return (struct stride){&(index == 0 || fix_ends_leg(to - 1) ? to : to - 1)->sighting,
                           &to->sighting};
}

/* Adds it to both trails, and takes it from them. Unless the trails are being restored, a new one
 * must then be leashed or unleashed. */
struct near_pair *pair_new(struct trail *a, struct trail *b, int64_t since_ms);
void pair_free(struct near_pair *pair);

static inline struct trail *pair_other(const struct near_pair *pair, const struct trail *trail) {
    return pair->trails[pair->trails[0] == trail];
}

/* Notes where they are at a time that the strides of its first and second target cover. */
void pair_measure(struct near_pair *pair, struct stride first, struct stride second,
                  int64_t time_ms);
/* If it has leashes, measures it at the last time that both trails cover. */
void pair_catch_up(struct near_pair *pair);

void pair_leash(struct near_pair *pair, const struct trail *trail, double leash);
/* Catches up, and takes its leashes away. This must come before a leg of it ends, and before that
 * last time is trimmed away. */
void pair_unleash(struct near_pair *pair);
void trail_unleash(struct trail *trail); /* All its pairs. */
