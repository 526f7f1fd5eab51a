/* AIS messages, as ITU-R M.1371 lays them out. */
#pragma once

#include "formats/intake.h"

enum {
    AIS_PAYLOAD_BYTES = 72 /* As many characters as any message that is decoded needs. */
};

bool ais_layout(struct intake *intake, struct layout *layout, struct error *error);

/* Hands in a whole message, as a report or a loss. `payload` is six bits a character, of which
 * `bit_count` count; 72 bytes at its start are readable. */
void ais_take_message(struct intake *intake, const struct layout *layout, struct text payload,
                      size_t bit_count, int64_t time_ms, struct text record);
