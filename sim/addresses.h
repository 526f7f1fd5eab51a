/* Hands out 24-bit addresses like those of aircraft, which are ids when written in hexadecimal.
 * No two flights hold the same one, and one that is given back rests for a million turns. */
#pragma once

#include <stdint.h>

enum {
    ADDRESS_COUNT = 1 << 24,
    ADDRESS_DIGITS = 6,
};

struct addresses;

/* Seeds that are close together draw from ranges that are far apart. */
struct addresses *addresses_new(uint64_t seed);
void addresses_free(struct addresses *addresses);

/* At least one must not be held. */
uint32_t addresses_take(struct addresses *addresses);
void addresses_give_back(struct addresses *addresses, uint32_t address);
/* Makes sure that no address handed out from now on spells `id`. */
void addresses_avoid(struct addresses *addresses, const char *id);

/* Writes the digits and no NUL. */
void address_write(char out[ADDRESS_DIGITS], uint32_t address);
