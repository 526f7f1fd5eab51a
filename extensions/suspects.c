#include "extensions/suspects.h"

#include "core/time.h"

#include <glib.h>

enum {
    SUSPICION_MS = 10 * MINUTE_MS, /* Equal tuples may come for ever, and sending alone is slow. */
    CROWDED_MARKS = SUSPECT_BITS / 8,
};

static unsigned strikes_of(const struct suspects *self, uint64_t hash) {
    unsigned count = 0;
    for (unsigned i = MIN(self->strike_count, G_N_ELEMENTS(self->strikes)); i-- > 0;)
        count += self->strikes[i] == hash;
    return count;
}

enum standing suspects_judge(const struct suspects *self, uint64_t hash) {
    if (strikes_of(self, hash) >= 2)
        return STANDING_CONVICTED;
    return (self->marks[hash % SUSPECT_BITS / 64] >> hash % 64 & 1) &&
                   clock_steady_ms() < self->last_death_ms + SUSPICION_MS
               ? STANDING_SUSPECT
               : STANDING_CLEAR;
}

void suspects_add(struct suspects *self, uint64_t hash) {
    if (++self->marked % CROWDED_MARKS == 0)
        for (size_t i = 0; i < G_N_ELEMENTS(self->marks); i++)
            self->marks[i] = 0;
    self->marks[hash % SUSPECT_BITS / 64] |= UINT64_C(1) << hash % 64;
    self->last_death_ms = clock_steady_ms();
}

void suspects_accuse(struct suspects *self, uint64_t hash) {
    suspects_add(self, hash);
    self->strikes[self->strike_count++ % G_N_ELEMENTS(self->strikes)] = hash;
}
