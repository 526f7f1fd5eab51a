#include "core/value.h"

#include <math.h>

const int64_t powers_of_ten[DECIMAL_DIGITS + 1] = {
    1,
    10,
    100,
    1000,
    10000,
    100000,
    1000000,
    10000000,
    100000000,
    1000000000,
    10000000000,
    100000000000,
    1000000000000,
    10000000000000,
    100000000000000,
    1000000000000000,
    10000000000000000,
    100000000000000000,
    1000000000000000000,
};

static bool rescale_text(struct text text, unsigned scale, int64_t *result) {
    char spelling[400], *end;
    text = text_trim(text);
    bool has_typeset_minus = text_starts_with(text, "\u2212");
    if (has_typeset_minus)
        text = text_after(text, 2); /* Its last byte is overwritten below. */
    if (text.length == 0 || text.length >= sizeof spelling)
        return false;
    *(char *)mempcpy(spelling, text.bytes, text.length) = '\0';
    if (has_typeset_minus)
        spelling[0] = '-';
    g_strdelimit(spelling, ",", '.');
    /* strtod would also take "nan", "inf" and hexadecimal. */
    if (strspn(spelling, "+-.0123456789eE") != text.length)
        return false;
    double scaled = g_ascii_strtod(spelling, &end) * (double)powers_of_ten[scale];
    if (*end || !(fabs(scaled) < 9e18))
        return false;
    *result = llround(scaled);
    return true;
}

bool value_rescale_slowly(const struct value *value, unsigned scale, int64_t *result) {
    if (value->tag == VALUE_TEXT || value->tag == VALUE_NUMERAL)
        return rescale_text(value->text, scale, result);
    if (!value_is_decimal(value))
        return false;
    int64_t divisor = powers_of_ten[value->tag - VALUE_DECIMAL - scale];
    *result = (value->number + (value->number < 0 ? -divisor : divisor) / 2) / divisor;
    return true;
}

/* Writes exactly `count` digits, two at a time from the right. */
static char *write_digits(char *out, uint64_t number, unsigned count) {
    char *at = out + count;
    for (; at - out >= 2; number /= 100) {
        unsigned pair = (unsigned)(number % 100);
        *--at = (char)('0' + pair % 10);
        *--at = (char)('0' + pair / 10);
    }
    if (at > out)
        *out = (char)('0' + number);
    return out + count;
}

char *decimal_write(char *out, int64_t digits, unsigned scale) {
    uint64_t magnitude = digits < 0 ? -(uint64_t)digits : (uint64_t)digits;
    *out = '-';
    out += digits < 0;
    /* 1233 / 4096 is just under log10(2). */
    unsigned count = (unsigned)(64 - __builtin_clzll(magnitude | 1)) * 1233 >> 12;
    count += count <= DECIMAL_DIGITS && magnitude >= (uint64_t)powers_of_ten[count];
    count = MAX(count, scale + 1);
    if (scale == 0)
        return write_digits(out, magnitude, count);
    uint64_t unit = (uint64_t)powers_of_ten[scale];
    out = write_digits(out, magnitude / unit, count - scale);
    *out++ = '.';
    return write_digits(out, magnitude % unit, scale);
}

char *decimal_write_trimmed(char *out, int64_t digits, unsigned scale) {
    for (; scale > 0 && digits % 10 == 0; scale--)
        digits /= 10;
    return decimal_write(out, digits, scale);
}
