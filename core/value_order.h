/* How two numbers or texts compare: negative if the first comes first, and zero if neither does. */
#pragma once

#include "core/value.h"

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

/* By bytes, which for UTF-8 is by code point. */
static inline int text_order(struct text a, struct text b) {
    size_t shared = MIN(a.length, b.length);
    int order = shared > 0 ? memcmp(a.bytes, b.bytes, shared) : 0;
    return order ? order : THREE_WAY(a.length, b.length);
}
