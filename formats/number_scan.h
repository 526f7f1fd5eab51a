/* Reads a number in JSON's grammar as an exact decimal. */
#pragma once

#include "core/value.h"

#ifdef __SSSE3__
#include <tmmintrin.h>
#endif

/* Appends the digits at `at` to `number`, which wraps if there are too many. */
static inline const char *scan_digits(const char *at, uint64_t *number) {
    for (;; at += 8) {
        uint64_t word = load_word(at) ^ EVERY_BYTE('0');
        uint64_t marks = ((word + EVERY_BYTE(0x76)) | word) & EVERY_BYTE(0x80);
        size_t count = marks ? first_marked_byte(marks) : 8;
        /* Shifting fills in leading zeros. Then digits join into pairs, fours and all eight. */
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * (10 << 8 | 1)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
        word = (word * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000ffff0000ffff);
        word = (word * (UINT64_C(10000) << 32 | 1)) >> 32;
        *number = *number * (uint64_t)powers_of_ten[count] + word;
        if (marks)
            return at + count;
    }
}

/* Digits, and more after a point if there is one. */
struct digit_run {
    uint64_t digits;
    size_t whole, length;
};

/* All at once, if the run is shorter than 16 bytes. */
__attribute__((always_inline)) static inline bool scan_short_run(const char *first, char point,
                                                                 struct digit_run *run) {
#ifdef __SSSE3__
    __m128i bytes = _mm_sub_epi8(_mm_loadu_si128((const void *)first), _mm_set1_epi8('0'));
    unsigned others =
        ~(unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(9)), bytes));
    run->whole = (size_t)__builtin_ctz(others);
    unsigned point_mark =
        others & -others &
        (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)(point - '0'))));
    bool has_point = point_mark != 0;
    run->length = (size_t)__builtin_ctz(others ^ point_mark);
    /* The digits move to the end, without the point; a negative index gives zero. */
    __m128i from =
        _mm_add_epi8(_mm_set_epi64x((int64_t)0xfffefdfcfbfaf9f8, (int64_t)0xf7f6f5f4f3f2f1f0),
                     _mm_set1_epi8((char)(run->length - has_point)));
    from = _mm_sub_epi8(from, _mm_cmpgt_epi8(from, _mm_set1_epi8((char)(run->whole - 1))));
    __m128i sums = _mm_maddubs_epi16(_mm_shuffle_epi8(bytes, from), _mm_set1_epi16(1 << 8 | 10));
    sums = _mm_madd_epi16(sums, _mm_set1_epi32(1 << 16 | 100));
    sums = _mm_madd_epi16(_mm_packs_epi32(sums, sums), _mm_set1_epi32(1 << 16 | 10000));
    uint64_t halves = (uint64_t)_mm_cvtsi128_si64(sums);
    run->digits = (uint32_t)halves * UINT64_C(100000000) + (halves >> 32);
    return run->length < 16;
#else
    (void)first, (void)point, (void)run;
    return false;
#endif
}

struct digit_run scan_long_run(const char *first, char point);

/* Returns the end of the number at `start`, or NULL if there is none. `point` is the decimal
 * separator. Reads up to 16 bytes past the number. */
__attribute__((always_inline)) static inline const char *number_scan(const char *start, char point,
                                                                     struct value *value) {
    bool negative = *start == '-';
    const char *first = start + negative;
    struct digit_run run;
    if (G_UNLIKELY(!scan_short_run(first, point, &run)))
        run = scan_long_run(first, point);
    uint64_t digits = run.digits;
    const char *at = first + run.length;
    size_t whole = run.whole, places = run.length - whole - (run.length > whole);
    if (whole == 0 || (*first == '0' && whole > 1) || run.length == whole + 1)
        return NULL;
    value->tag = VALUE_DECIMAL + (unsigned)places;
    value->number = (int64_t)(negative ? -digits : digits);
    if (G_UNLIKELY(whole + places > DECIMAL_DIGITS || (digits == 0 && negative)))
        value->tag = VALUE_NUMERAL;
    if (G_UNLIKELY((*at | 0x20) == 'e')) {
        const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
        at = scan_digits(exponent, &digits);
        if (at == exponent)
            return NULL;
        value->tag = VALUE_NUMERAL;
    }
    value->text = text_between(start, at);
    return at;
}

void value_from_untyped_slowly(struct text text, char point, struct value *value);

/* Types text from a format that has no types: a number, true or false, null if it is empty, and
 * otherwise text. Leading zeros and the likes of 3944e1 stay text. Reads up to 16 bytes past it,
 * the first of which must not continue a number. */
__attribute__((always_inline)) static inline void value_from_untyped(struct text text, char point,
                                                                     struct value *value) {
    bool is_number = number_scan(text.bytes, point, value) == text_end(text);
    if (is_number && G_LIKELY(value->tag != VALUE_NUMERAL))
        return;
    *value = value_text(text);
    if (text.length == 0)
        value->tag = VALUE_NULL;
    else if (is_number || *text.bytes == 't' || *text.bytes == 'f')
        value_from_untyped_slowly(text, point, value);
}
