/* A target's recent reports, and the pairs that it is in. */
#pragma once

#include "core/batch.h"
#include "geo/approach.h"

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
    GPtrArray *pairs; /* NULL until it has had one. */

    /* For whoever is gathering a target's neighbours. */
    uint64_t gathering;
    struct near_pair *gathered_pair;

    struct text id; /* Eight bytes are readable. */
};

/* Two targets that are near. It belongs to both. */
struct near_pair {
    struct trail *trails[2]; /* In the order of their ids. */
    int64_t since_ms;
    /* When they were last compared. */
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

static inline size_t trail_pair_count(const struct trail *trail) {
    return trail->pairs ? trail->pairs->len : 0;
}

/* Adds it to both trails, and takes it from them. */
struct near_pair *pair_new(struct trail *a, struct trail *b, int64_t since_ms);
void pair_free(struct near_pair *pair);

static inline struct trail *pair_other(const struct near_pair *pair, const struct trail *trail) {
    return pair->trails[pair->trails[0] == trail];
}
