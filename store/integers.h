/* Whole numbers in few bits. A list is made of pieces, such as one target's reports, within each of
 * which the numbers change smoothly. docs/storage.md gives the layout. */
#pragma once

#include "core/text.h"

enum {
    INTEGERS_MOST = 4096,
    INTEGERS_ROOM = INTEGERS_MOST + 8, /* Of an array that is read into. */
    VARINT_BYTES = 10,
};

struct pieces {
    size_t count;
    const int64_t *lengths; /* Each at least 1. NULL for a single piece. */
};

#define ONE_PIECE ((struct pieces){1})

/* From 1 to INTEGERS_MOST numbers. */
void integers_write(GString *out, const int64_t *numbers, size_t count, struct pieces pieces);

/* Takes them off the front of `bytes`, after which eight more must be readable. False if they are
 * cut short. */
bool integers_read(struct text *bytes, int64_t numbers[INTEGERS_ROOM], size_t count,
                   struct pieces pieces);

static inline void varint_write(GString *out, uint64_t number) {
    char *at = buffer_reserve(out, VARINT_BYTES);
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    buffer_commit(out, at);
}

static inline bool varint_read(struct text *bytes, uint64_t *number) {
    *number = 0;
    for (size_t i = 0; i < MIN(bytes->length, VARINT_BYTES); i++) {
        *number |= (uint64_t)(bytes->bytes[i] & 0x7f) << 7 * i;
        if (!(bytes->bytes[i] & 0x80)) {
            *bytes = text_after(*bytes, i + 1);
            return true;
        }
    }
    return false;
}
