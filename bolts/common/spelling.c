#include "bolts/common/spelling.h"

#include "core/time.h"

#include <math.h>

struct value spelling_of_number(struct number number, char room[SPELLING_BYTES]) {
    if (number.places == NUMBER_INEXACT)
        return (struct value){.tag = isfinite(number.real) ? VALUE_NUMERAL : VALUE_NULL,
                              .text = number_spell(&number, room)};
    __int128 rest = ABS(number.digits);
    if (number.places <= DECIMAL_DIGITS && rest < powers_of_ten[DECIMAL_DIGITS])
        return value_decimal((int64_t)number.digits, (unsigned)number.places);
    char *end = room + SPELLING_BYTES, *start = end;
    for (int written = 0; rest > 0 || written <= number.places; written++, rest /= 10) {
        if (written > 0 && written == number.places)
            *--start = '.';
        *--start = (char)('0' + rest % 10);
    }
    if (number.digits < 0)
        *--start = '-';
    return (struct value){.tag = VALUE_NUMERAL, .text = text_between(start, end)};
}

struct value spelling_for_key(struct value value, char room[SPELLING_BYTES]) {
    if (value.tag == VALUE_INSTANT)
        return value_text(text_between(room, time_write(room, value.number)));
    if (value.tag != VALUE_NUMERAL)
        return value_plainest(value);
    struct value spelled = spelling_of_number(number_trim_zeros(value_number(&value)), room);
    return value_is_missing(&spelled) ? value : spelled;
}
