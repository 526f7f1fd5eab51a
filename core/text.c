#include "core/text.h"

WIDE_LOOP static size_t count_bytes(const char *bytes, size_t length, char byte) {
    enum {
        LANES = 64,
        STRETCH = LANES * 64
    };
    size_t count = 0, at = 0;
    /* Byte-wide counters let the compiler compare a whole vector per instruction. */
    for (; at + STRETCH <= length; at += STRETCH) {
        uint8_t lanes[LANES] = {0};
        for (size_t row = 0; row < STRETCH; row += LANES)
            for (size_t lane = 0; lane < LANES; lane++)
                lanes[lane] += bytes[at + row + lane] == byte;
        for (size_t lane = 0; lane < LANES; lane++)
            count += lanes[lane];
    }
    for (; at < length; at++)
        count += bytes[at] == byte;
    return count;
}

size_t text_count(struct text text, char byte) {
    return count_bytes(text.bytes, text.length, byte);
}

uint64_t line_mark_move(struct line_mark *mark, const char *to) {
    size_t passed = text_count(text_between(MIN(mark->at, to), MAX(mark->at, to)), '\n');
    *mark = (struct line_mark){to, to < mark->at ? mark->lines - passed : mark->lines + passed};
    return mark->lines + 1;
}

WIDE_LOOP static bool is_ascii(const char *bytes, size_t length) {
    uint8_t bits = 0;
    for (size_t at = 0; at < length; at++)
        bits |= (uint8_t)bytes[at];
    return bits < 0x80;
}

static bool validate_utf8(struct text text) {
    const char *stop;
    while (!g_utf8_validate_len(text.bytes, text.length, &stop)) {
        if (*stop)
            return false;
        text = text_between(stop + 1, text_end(text));
    }
    return true;
}

bool text_is_utf8(struct text text) {
    enum {
        STRETCH_BYTES = 256 /* GLib is slow, so it sees only the stretches that need it. */
    };
    if (is_ascii(text.bytes, text.length))
        return true;
    for (size_t length; text.length > 0; text = text_after(text, length)) {
        length = MIN(text.length, STRETCH_BYTES);
        while (length < text.length && (text.bytes[length] & 0xc0) == 0x80)
            length++;
        if (!is_ascii(text.bytes, length) && !validate_utf8((struct text){text.bytes, length}))
            return false;
    }
    return true;
}

/* GLib sets up its C locale at the first number that it reads. A thread that has to wait for that
 * may be left with an errno, for which g_ascii_string_to_unsigned() refuses a sound number. */
__attribute__((constructor)) static void prepare_to_read_numbers(void) {
    (void)g_ascii_strtoull("0", NULL, 10);
}
