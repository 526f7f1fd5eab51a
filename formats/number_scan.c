#include "formats/number_scan.h"

struct digit_run scan_long_run(const char *first, char point) {
    struct digit_run run = {0};
    const char *at = scan_digits(first, &run.digits);
    run.whole = (size_t)(at - first);
    run.length = (size_t)((*at == point ? scan_digits(at + 1, &run.digits) : at) - first);
    return run;
}

/* Programs write an exponent with a sign or a point; without either it is likelier a hex code. */
static bool is_hex_code(struct text numeral) {
    bool has_exponent = false;
    for (size_t i = 0; i < numeral.length; i++) {
        if (!g_ascii_isxdigit(numeral.bytes[i]))
            return false;
        has_exponent |= !g_ascii_isdigit(numeral.bytes[i]);
    }
    return has_exponent;
}

void value_from_untyped_slowly(struct text text, char point, struct value *value) {
    if (number_scan(text.bytes, point, value) == text_end(text) &&
        (value->tag != VALUE_NUMERAL || (!is_hex_code(text) && point == '.')))
        return;
    *value = value_text(text);
    if (text_equal(text, text_of("true")) || text_equal(text, text_of("false"))) {
        value->tag = VALUE_BOOLEAN;
        value->number = text.bytes[0] == 't';
    }
}
