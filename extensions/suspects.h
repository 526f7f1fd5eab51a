/* Finds the tuple that kills a program. Those on their way when it dies are suspects, and are next
 * sent alone. One that is alone at two deaths is convicted. Tuples are known by their hashes.
 *
 * It lies in lasting memory, zero at first, and all of a bolt's tasks share it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    SUSPECT_BITS = 1 << 20,
    MOST_ACCUSED = 1024, /* The oldest are forgotten. */
};

struct suspects {
    _Atomic int64_t last_death_ms;
    _Atomic unsigned marked, strike_count, settled_strike_count;
    _Atomic uint64_t marks[SUSPECT_BITS / 64];
    _Atomic uint64_t struck[SUSPECT_BITS / 64]; /* It saves most searches of the strikes. */
    _Atomic uint64_t strikes[2 * MOST_ACCUSED];
};

enum standing {
    STANDING_CLEAR,
    STANDING_SUSPECT,
    STANDING_CONVICTED,
};

/* If not, every tuple is clear. */
static inline bool suspects_exist(const struct suspects *suspects) {
    return suspects->last_death_ms != 0;
}

enum standing suspects_judge(const struct suspects *suspects, uint64_t hash);

void suspects_add(struct suspects *suspects, uint64_t hash);
/* The program has died on this one alone. Returns false if that makes it forget a tuple which may
 * come again, so that the search might never end. */
bool suspects_accuse(struct suspects *suspects, uint64_t hash);

/* A checkpoint has put those accused so far behind it. */
static inline void suspects_settle(struct suspects *suspects) {
    suspects->settled_strike_count = suspects->strike_count;
}
