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
    MOST_ACCUSED = 64, /* The oldest are forgotten. */
};

struct suspects {
    _Atomic int64_t last_death_ms;
    _Atomic unsigned marked, strike_count;
    _Atomic uint64_t marks[SUSPECT_BITS / 64];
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
/* The program has died on this one alone. */
void suspects_accuse(struct suspects *suspects, uint64_t hash);
