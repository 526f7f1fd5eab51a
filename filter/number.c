#include "filter/number.h"

#include <math.h>

enum {
    MOST_PLACES = 2 * DECIMAL_DIGITS,
    MOST_EXACT_POWER = 127,
    MOST_REAL_BYTES = 512,
};

#define DIGITS_LIMIT ((__int128)powers_of_ten[DECIMAL_DIGITS] * powers_of_ten[DECIMAL_DIGITS] * 100)

static __int128 magnitude(__int128 digits) {
    return digits < 0 ? -digits : digits;
}

/* These two are false if the result would have too many digits. */
static bool multiply(__int128 a, __int128 b, __int128 *product) {
    return !__builtin_mul_overflow(a, b, product) && -DIGITS_LIMIT < *product &&
           *product < DIGITS_LIMIT;
}

static bool add_places(struct number *number, int places) {
    while (number->places < places) {
        int step = MIN(places - number->places, DECIMAL_DIGITS);
        if (!multiply(number->digits, powers_of_ten[step], &number->digits))
            return false;
        number->places += step;
    }
    return true;
}

static struct number inexact(double real) {
    return (struct number){.places = NUMBER_INEXACT, .real = real};
}

static bool take_minus(struct text *text) {
    return !text_take(text, '+') && text_take(text, '-');
}

static bool starts_with_digit(struct text text) {
    return text.length > 0 && g_ascii_isdigit(*text.bytes);
}

bool number_parse(struct text text, bool allows_exponent, struct number *number) {
    struct text rest = text;
    bool is_negative = take_minus(&rest), has_point = false, has_digits = false, fits = true;
    __int128 digits = 0;
    int places = 0, exponent = 0;
    if (text.length >= MOST_REAL_BYTES)
        return false;
    for (;; rest = text_after(rest, 1)) {
        has_point = has_point || text_take(&rest, '.');
        if (!starts_with_digit(rest))
            break;
        fits = fits && multiply(digits, 10, &digits);
        digits += fits ? *rest.bytes - '0' : 0;
        places += has_point;
        has_digits = true;
    }
    if (allows_exponent && (text_take(&rest, 'e') || text_take(&rest, 'E'))) {
        int sign = take_minus(&rest) ? -1 : 1;
        has_digits &= starts_with_digit(rest);
        for (; starts_with_digit(rest); rest = text_after(rest, 1))
            exponent = MIN(10 * exponent + (*rest.bytes - '0'), 1 << 12);
        places -= sign * exponent;
    }
    if (!has_digits || rest.length > 0)
        return false;
    *number = number_exact(digits, places);
    if (fits && places <= MOST_PLACES && add_places(number, 0)) {
        number->digits = is_negative ? -number->digits : number->digits;
        return true;
    }
    char copy[MOST_REAL_BYTES];
    *(char *)mempcpy(copy, text.bytes, text.length) = '\0';
    *number = inexact(g_ascii_strtod(copy, NULL));
    return true;
}

bool number_of_text(struct text text, struct number *number) {
    text = text_trim(text);
    bool is_no_code = false;
    for (size_t i = 1; i < text.length && !is_no_code; i++)
        is_no_code = !g_ascii_isxdigit(text.bytes[i]);
    return number_parse(text, is_no_code || text_starts_with(text, "."), number);
}

double number_real(const struct number *number) {
    if (number->places == NUMBER_INEXACT)
        return number->real;
    int first = MIN(number->places, DECIMAL_DIGITS);
    /* Past 53 bits, digits would be rounded twice and could miss the double that they spell. */
    if (magnitude(number->digits) < INT64_C(1) << 53 && first == number->places)
        return (double)(int64_t)number->digits / (double)powers_of_ten[first];
    char text[64], *start = text + sizeof text - sizeof "e-00";
    g_snprintf(start, sizeof "e-00", "e-%02d", number->places);
    for (__int128 rest = magnitude(number->digits); rest > 0; rest /= 10)
        *--start = (char)('0' + rest % 10);
    *--start = '0';
    return g_ascii_strtod(start, NULL) * (number->digits < 0 ? -1 : 1);
}

struct text number_spell(const struct number *number, char *out) {
    if (number->places == NUMBER_INEXACT || number->places > DECIMAL_DIGITS ||
        magnitude(number->digits) > INT64_MAX)
        return text_of(g_ascii_dtostr(out, NUMBER_TEXT_BYTES, number_real(number)));
    return text_between(out, decimal_write(out, (int64_t)number->digits, (unsigned)number->places));
}

int number_compare(const struct number *a, const struct number *b) {
    if (a->places == NUMBER_INEXACT || b->places == NUMBER_INEXACT) {
        double x = number_real(a), y = number_real(b);
        return (x > y) - (x < y);
    }
    if (a->places > b->places)
        return -number_compare(b, a);
    struct number aligned = *a;
    if (!add_places(&aligned, b->places))
        return a->digits < 0 ? -1 : 1;
    return (aligned.digits > b->digits) - (aligned.digits < b->digits);
}

static struct number round_roughly(double real, int places, enum rounding rounding) {
    double (*const ways[])(double) = {round, floor, ceil};
    return number_exact((int64_t)ways[rounding](real * pow(10, places)), places);
}

static struct number round_exactly(struct number number, int places, enum rounding rounding) {
    struct number unit = number_exact(1, places);
    if (!add_places(&unit, number.places))
        return round_roughly(number_real(&number), places, rounding);
    __int128 whole = number.digits / unit.digits, rest = number.digits % unit.digits;
    bool moves = rounding == ROUNDING_NEAREST ? 2 * magnitude(rest) >= unit.digits
                 : rounding == ROUNDING_UP    ? rest > 0
                                              : rest < 0;
    return number_exact(whole + (moves ? (rest > 0) - (rest < 0) : 0), places);
}

struct number number_round(struct number number, int places, enum rounding rounding) {
    if (number.places != NUMBER_INEXACT && number.places <= places)
        return number;
    bool is_rough = number.places == NUMBER_INEXACT;
    if (is_rough && !(fabs(number.real * pow(10, places)) < 0x1p53))
        return number;
    struct number rounded = is_rough ? round_roughly(number.real, places, rounding)
                                     : round_exactly(number, places, rounding);
    return add_places(&rounded, 0) ? rounded : number;
}

static bool multiply_exactly(struct number a, struct number b, struct number *result) {
    result->places = a.places + b.places;
    return result->places <= MOST_PLACES && multiply(a.digits, b.digits, &result->digits);
}

/* Of digits with equally many places. */
static bool divide_exactly(__int128 dividend, __int128 divisor, struct number *result) {
    *result = number_exact(dividend, 0);
    if (result->digits % divisor != 0 &&
        (!add_places(result, DECIMAL_DIGITS) || result->digits % divisor != 0))
        return false;
    result->digits /= divisor;
    *result = number_trim_zeros(*result);
    return true;
}

static bool raise_exactly(struct number base, struct number power, struct number *result) {
    if (power.places != 0 || magnitude(power.digits) > MOST_EXACT_POWER)
        return false;
    *result = number_exact(1, 0);
    for (int i = 0; i < magnitude(power.digits); i++)
        if (!multiply_exactly(*result, base, result))
            return false;
    return power.digits >= 0 ||
           number_calculate(ARITHMETIC_DIVIDE, number_exact(1, 0), *result, result);
}

static bool calculate_exactly(enum arithmetic operation, struct number a, struct number b,
                              struct number *result) {
    if (operation == ARITHMETIC_MULTIPLY)
        return multiply_exactly(a, b, result);
    if (operation == ARITHMETIC_POWER)
        return raise_exactly(a, b, result);
    if (!add_places(&a, b.places) || !add_places(&b, a.places))
        return false;
    *result = a;
    if (operation == ARITHMETIC_ADD || operation == ARITHMETIC_SUBTRACT)
        return !__builtin_add_overflow(a.digits, operation == ARITHMETIC_ADD ? b.digits : -b.digits,
                                       &result->digits) &&
               multiply(result->digits, 1, &result->digits);
    if (b.digits == 0)
        return false;
    if (operation == ARITHMETIC_DIVIDE)
        return divide_exactly(a.digits, b.digits, result);
    *result = operation == ARITHMETIC_QUOTIENT ? number_exact(a.digits / b.digits, 0)
                                               : number_exact(a.digits % b.digits, a.places);
    return true;
}

static double calculate_roughly(enum arithmetic operation, double a, double b) {
    switch (operation) {
    case ARITHMETIC_ADD:
        return a + b;
    case ARITHMETIC_SUBTRACT:
        return a - b;
    case ARITHMETIC_MULTIPLY:
        return a * b;
    case ARITHMETIC_DIVIDE:
        return a / b;
    case ARITHMETIC_QUOTIENT:
        return trunc(a / b);
    case ARITHMETIC_REMAINDER:
        return fmod(a, b);
    default:
        return pow(a, b);
    }
}

bool number_calculate(enum arithmetic operation, struct number a, struct number b,
                      struct number *result) {
    if (a.places != NUMBER_INEXACT && b.places != NUMBER_INEXACT &&
        calculate_exactly(operation, a, b, result))
        return true;
    *result = inexact(calculate_roughly(operation, number_real(&a), number_real(&b)));
    return isfinite(result->real);
}
