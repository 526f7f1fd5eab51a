/* Reads a number in JSON's grammar as an exact decimal. */
#pragma once

#include "core/value.h"

#ifdef __x86_64__
#include <emmintrin.h>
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

#ifdef __x86_64__
/* Sixteen bytes as digits, and a bit for each that is none. */
struct digit_lanes {
    __m128i digits;
    unsigned others;
};

__attribute__((always_inline)) static inline struct digit_lanes load_digits(const char *first) {
    __m128i digits = _mm_sub_epi8(_mm_loadu_si128((const void *)first), _mm_set1_epi8('0'));
    return (struct digit_lanes){digits, ~(unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(
                                            _mm_min_epu8(digits, _mm_set1_epi8(9)), digits))};
}

/* By a run's length and its whole digits: where each digit goes, so that they end up last and
 * without the point. */
extern const int8_t digit_shuffles[17][17][16];

/* Not every x86-64 has the first two instructions, so callers ask for AVX first. As intrinsics,
 * they could not be inlined into a loop that must also run without. */
__attribute__((always_inline)) static inline uint64_t join_digits(__m128i digits, size_t length,
                                                                  size_t whole) {
    __m128i sums;
    __asm__ volatile("vpshufb %2, %1, %0"
                     : "=x"(sums)
                     : "x"(digits), "m"(digit_shuffles[length][whole]));
    __asm__ volatile("vpmaddubsw %1, %0, %0" : "+x"(sums) : "xm"(_mm_set1_epi16(1 << 8 | 10)));
    sums = _mm_madd_epi16(sums, _mm_set1_epi32(1 << 16 | 100));
    sums = _mm_madd_epi16(_mm_packs_epi32(sums, sums), _mm_set1_epi32(1 << 16 | 10000));
    uint64_t halves = (uint64_t)_mm_cvtsi128_si64(sums);
    return (uint32_t)halves * UINT64_C(100000000) + (halves >> 32);
}
#endif

/* All at once, if the run is shorter than 16 bytes. */
__attribute__((always_inline)) static inline bool scan_short_run(const char *first, char point,
                                                                 struct digit_run *run) {
#ifdef __x86_64__
    if (G_UNLIKELY(!__builtin_cpu_supports("avx")))
        return false;
    struct digit_lanes lanes = load_digits(first);
    run->whole = (size_t)__builtin_ctz(lanes.others);
    unsigned point_mark = lanes.others & -lanes.others &
                          (unsigned)_mm_movemask_epi8(
                              _mm_cmpeq_epi8(lanes.digits, _mm_set1_epi8((char)(point - '0'))));
    run->length = (size_t)__builtin_ctz(lanes.others ^ point_mark);
    run->digits = join_digits(lanes.digits, run->length, run->whole);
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

/* What most cells are: a short decimal and nothing else. Knowing its length saves half the work. */
__attribute__((always_inline)) static inline bool read_short_decimal(struct text text, char point,
                                                                     struct value *value) {
#ifdef __x86_64__
    bool negative = *text.bytes == '-';
    const char *first = text.bytes + negative;
    size_t length = text.length - negative;
    if (length - 1 >= 15 || G_UNLIKELY(!__builtin_cpu_supports("avx")))
        return false;
    struct digit_lanes lanes = load_digits(first);
    unsigned end_mark = 1u << length, others = (lanes.others & (end_mark - 1)) | end_mark;
    size_t whole = (size_t)__builtin_ctz(others);
    uint64_t digits = join_digits(lanes.digits, length, whole);
    if (whole < length && ((others & (others - 1)) != end_mark || first[whole] != point ||
                           whole == 0 || whole + 1 == length))
        return false;
    if (G_UNLIKELY(*first == '0') && (whole > 1 || (negative && digits == 0)))
        return false;
    *value = (struct value){VALUE_DECIMAL + (unsigned)(length - whole - (whole < length)),
                            (int64_t)(negative ? -digits : digits), text};
    return true;
#else
    (void)text, (void)point, (void)value;
    return false;
#endif
}

void value_from_untyped_slowly(struct text text, char point, struct value *value);

/* Types text from a format that has no types: a number, true or false, null if it is empty, and
 * otherwise text. Leading zeros and the likes of 3944e1 stay text. Reads up to 16 bytes past it,
 * the first of which must not continue a number. */
__attribute__((always_inline)) static inline void value_from_untyped(struct text text, char point,
                                                                     struct value *value) {
    if (read_short_decimal(text, point, value))
        return;
    bool may_be_number = g_ascii_isdigit(*text.bytes) || *text.bytes == '-';
    bool is_number = may_be_number && number_scan(text.bytes, point, value) == text_end(text);
    if (is_number && G_LIKELY(value->tag != VALUE_NUMERAL))
        return;
    *value = value_text(text);
    if (text.length == 0)
        value->tag = VALUE_NULL;
    else if (is_number || *text.bytes == 't' || *text.bytes == 'f')
        value_from_untyped_slowly(text, point, value);
}
