#include "core/value.h"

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

static bool take_sign(struct text *text) {
    static const char *const signs[] = {"+", "-", "\u2212"};
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        if (text_starts_with(*text, signs[i])) {
            *text = text_after(*text, strlen(signs[i]));
            return i > 0;
        }
    return false;
}

static struct text take_digits(struct text *text) {
    size_t count = 0;
    while (count < text->length && g_ascii_isdigit(text->bytes[count]))
        count++;
    struct text digits = {text->bytes, count};
    *text = text_after(*text, count);
    return digits;
}

/* Digit by digit, because going through a double would round twice. */
static bool rescale_text(struct text text, unsigned scale, int64_t *result) {
    enum {
        HUGE_EXPONENT = 1 << 24
    };
    text = text_trim(text);
    bool is_negative = take_sign(&text);
    struct text whole = take_digits(&text), fraction = {text.bytes, 0};
    if (text_take(&text, '.') || text_take(&text, ','))
        fraction = take_digits(&text);
    int64_t exponent = 0, count = (int64_t)(whole.length + fraction.length), number = 0;
    if (text_take(&text, 'e') || text_take(&text, 'E')) {
        bool shrinks = take_sign(&text);
        struct text digits = take_digits(&text);
        if (digits.length == 0)
            return false;
        for (size_t i = 0; i < digits.length; i++)
            exponent = MIN(10 * exponent + (digits.bytes[i] - '0'), HUGE_EXPONENT);
        exponent = shrinks ? -exponent : exponent;
    }
    if (count == 0 || text.length > 0)
        return false;
    /* The digit after the last that is kept decides the rounding. */
    int64_t kept = (int64_t)(whole.length + scale) + exponent;
    for (int64_t i = 0; i <= kept && (i < count || number != 0); i++) {
        size_t at = (size_t)i;
        int digit =
            i >= count
                ? 0
                : (at < whole.length ? whole.bytes[at] : fraction.bytes[at - whole.length]) - '0';
        if ((i < kept && __builtin_mul_overflow(number, 10, &number)) ||
            __builtin_add_overflow(number, i < kept ? digit : digit >= 5, &number))
            return false;
    }
    *result = is_negative ? -number : number;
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
