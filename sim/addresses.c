#include "sim/addresses.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define GOLDEN_RATIO_64 UINT64_C(0x9e3779b97f4a7c15)
#define HEX_DIGITS "0123456789abcdef"

/* Addresses are handed out in turn: turn times STRIDE, which looks random and visits them all. */
enum {
    STRIDE = 0x9e3779,
    STRIDE_INVERSE = 0xb382c9,
    MASK = ADDRESS_COUNT - 1,
    REST_TURNS = 1 << 20,
};
_Static_assert(((unsigned)STRIDE * STRIDE_INVERSE & MASK) == 1, "an address gives its turn");

enum address_state {
    ADDRESS_FREE,
    ADDRESS_HELD,
    ADDRESS_RESTING, /* Sits out its next turn. */
};

struct addresses {
    uint32_t next_turn;
    uint8_t states[ADDRESS_COUNT]; /* By turn, so that a small run touches few pages. */
};

static uint32_t turn_of(uint32_t address) {
    return address * STRIDE_INVERSE & MASK;
}

struct addresses *addresses_new(uint64_t seed) {
    struct addresses *addresses = g_new0(struct addresses, 1);
    addresses->next_turn = (uint32_t)(seed * GOLDEN_RATIO_64 >> 40);
    return addresses;
}

void addresses_free(struct addresses *addresses) {
    g_free(addresses);
}

uint32_t addresses_take(struct addresses *addresses) {
    for (;;) {
        uint32_t turn = addresses->next_turn++ & MASK;
        uint8_t *state = &addresses->states[turn];
        if (*state == ADDRESS_FREE) {
            *state = ADDRESS_HELD;
            return turn * STRIDE & MASK;
        }
        if (*state == ADDRESS_RESTING)
            *state = ADDRESS_FREE;
    }
}

void addresses_give_back(struct addresses *addresses, uint32_t address) {
    uint32_t turn = turn_of(address);
    bool is_due_soon = ((turn - addresses->next_turn) & MASK) < REST_TURNS;
    addresses->states[turn] = is_due_soon ? ADDRESS_RESTING : ADDRESS_FREE;
}

void addresses_avoid(struct addresses *addresses, const char *id) {
    if (strspn(id, HEX_DIGITS) == ADDRESS_DIGITS && !id[ADDRESS_DIGITS])
        addresses->states[turn_of((uint32_t)g_ascii_strtoull(id, NULL, 16))] = ADDRESS_HELD;
}

void address_write(char out[ADDRESS_DIGITS], uint32_t address) {
    for (int i = ADDRESS_DIGITS - 1; i >= 0; i--, address >>= 4)
        out[i] = HEX_DIGITS[address & 15];
}
