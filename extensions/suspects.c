#include "extensions/suspects.h"

#include "core/time.h"

#include <glib.h>

enum {
    SUSPICION_MS = 10 * MINUTE_MS, /* Equal tuples may come for ever, and sending alone is slow. */
    CROWDED_MARKS = SUSPECT_BITS / 8,
};

static bool has_bit(const _Atomic uint64_t *bits, uint64_t hash) {
    return bits[hash % SUSPECT_BITS / 64] >> hash % 64 & 1;
}

static void set_bit(_Atomic uint64_t *bits, uint64_t hash) {
    bits[hash % SUSPECT_BITS / 64] |= UINT64_C(1) << hash % 64;
}

static unsigned strikes_of(const struct suspects *self, uint64_t hash) {
    unsigned count = 0;
    for (unsigned i = MIN(self->strike_count, G_N_ELEMENTS(self->strikes)); i-- > 0;)
        count += self->strikes[i] == hash;
    return count;
}

enum standing suspects_judge(const struct suspects *self, uint64_t hash) {
    if (has_bit(self->struck, hash) && strikes_of(self, hash) >= 2)
        return STANDING_CONVICTED;
    return has_bit(self->marks, hash) && clock_steady_ms() < self->last_death_ms + SUSPICION_MS
               ? STANDING_SUSPECT
               : STANDING_CLEAR;
}

void suspects_add(struct suspects *self, uint64_t hash) {
    if (++self->marked % CROWDED_MARKS == 0)
        for (size_t i = 0; i < G_N_ELEMENTS(self->marks); i++)
            self->marks[i] = 0;
    set_bit(self->marks, hash);
    self->last_death_ms = clock_steady_ms();
}

bool suspects_accuse(struct suspects *self, uint64_t hash) {
    suspects_add(self, hash);
    self->strikes[self->strike_count++ % G_N_ELEMENTS(self->strikes)] = hash;
    set_bit(self->struck, hash);
    return self->strike_count - self->settled_strike_count <= G_N_ELEMENTS(self->strikes);
}
