/* Numbers in filters: exact decimals of up to 38 digits where that is possible, else doubles. */
#pragma once

#include "core/value.h"

enum {
    NUMBER_TEXT_BYTES = G_ASCII_DTOSTR_BUF_SIZE,
    NUMBER_INEXACT = -1,
};

struct number {
    __int128 digits;
    int places;  /* After the point, or NUMBER_INEXACT. */
    double real; /* If it is inexact. */
};

enum arithmetic {
    ARITHMETIC_ADD,
    ARITHMETIC_SUBTRACT,
    ARITHMETIC_MULTIPLY,
    ARITHMETIC_DIVIDE,
    ARITHMETIC_QUOTIENT,  /* Towards zero. */
    ARITHMETIC_REMAINDER, /* With the dividend's sign. */
    ARITHMETIC_POWER,
};

static inline struct number number_exact(__int128 digits, int places) {
    return (struct number){.digits = digits, .places = places};
}

/* An exact one loses the zeros at the end of its places. */
static inline struct number number_trim_zeros(struct number number) {
    for (; number.places > 0 && number.digits % 10 == 0; number.places--)
        number.digits /= 10;
    return number;
}

/* A sign, digits with or without a point, and an exponent if `allows_exponent`; nothing else. */
bool number_parse(struct text text, bool allows_exponent, struct number *number);
/* The number that a field's text spells, with or without spaces around it. An exponent needs a
 * point or a sign, because 3944e1 is likelier a hex code. */
bool number_of_text(struct text text, struct number *number);
/* In at most NUMBER_TEXT_BYTES. A field's decimal comes out as it was written. */
struct text number_spell(const struct number *number, char *out);
double number_real(const struct number *number);

/* -1, 0 or 1. */
int number_compare(const struct number *a, const struct number *b);
enum rounding {
    ROUNDING_NEAREST, /* Halves go away from zero. */
    ROUNDING_DOWN,
    ROUNDING_UP,
};

/* To at most that many places, from -18 to 18; -2 rounds to hundreds. */
struct number number_round(struct number number, int places, enum rounding rounding);

/* False if there is no finite result. */
bool number_calculate(enum arithmetic operation, struct number a, struct number b,
                      struct number *result);
