#include "core/moments.h"

#include <math.h>

bool moments_exact_sum(const struct moments *moments, struct value *sum) {
    const __int128 too_many_digits = powers_of_ten[DECIMAL_DIGITS];
    __int128 digits = 0;
    for (unsigned places = 0; places <= DECIMAL_DIGITS; places++) {
        if (ABS(digits) >= too_many_digits * too_many_digits)
            return false;
        digits = 10 * digits + moments->decimal_sums[places];
    }
    unsigned scale = DECIMAL_DIGITS;
    for (; scale > 0 && digits % 10 == 0; scale--)
        digits /= 10;
    *sum = value_decimal((int64_t)digits, scale);
    return moments->numeral_sum == 0 && ABS(digits) < too_many_digits;
}

double moments_sum(const struct moments *moments) {
    long double sum = moments->numeral_sum;
    for (unsigned places = 0; places <= DECIMAL_DIGITS; places++)
        sum += (long double)moments->decimal_sums[places] / powers_of_ten[places];
    return (double)sum;
}

double moments_standard_deviation(const struct moments *moments) {
    if (moments->count < 2)
        return NAN;
    long double squares =
        moments->squared_offset_sum - moments->offset_sum * moments->offset_sum / moments->count;
    return squares < 0 ? 0 : (double)sqrtl(squares / (moments->count - 1));
}
