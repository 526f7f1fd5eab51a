/* A run of bytes that someone else owns. It need not end in a NUL. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#ifdef __aarch64__
#include <arm_neon.h>
#endif

/* Compiles a hot loop twice; the wider version is chosen at load time. Sanitizer runtimes are not
 * yet up when that choice is made. */
#if defined(__x86_64__) && !defined(UPDRAFT_SANITIZED)
#define WIDE_LOOP __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define WIDE_LOOP
#endif

_Static_assert(G_BYTE_ORDER == G_LITTLE_ENDIAN, "words are loaded straight from bytes");

#define EVERY_BYTE(byte) (UINT64_C(0x0101010101010101) * (uint8_t)(byte))

struct text {
    const char *bytes;
    size_t length;
};

/* Arguments for "%.*s" that keep a quotation of users' data short. */
#define TEXT_QUOTE(text) (int)MIN((text).length, 60), (text).bytes

static inline struct text text_of(const char *string) {
    return (struct text){string, strlen(string)};
}

#define BYTES_OF(object) ((struct text){(const char *)&(object), sizeof(object)})

static inline struct text text_between(const char *start, const char *end) {
    return (struct text){start, (size_t)(end - start)};
}

static inline const char *text_end(struct text text) {
    return text.bytes + text.length;
}

static inline struct text text_after(struct text text, size_t skipped) {
    return (struct text){text.bytes + skipped, text.length - skipped};
}

static inline bool text_equal(struct text a, struct text b) {
    return a.length == b.length && memcmp(a.bytes, b.bytes, a.length) == 0;
}

static inline bool text_starts_with(struct text text, const char *prefix) {
    return text.length >= strlen(prefix) && memcmp(text.bytes, prefix, strlen(prefix)) == 0;
}

static inline struct text text_trim(struct text text) {
    while (text.length > 0 && g_ascii_isspace(text.bytes[0]))
        text = text_after(text, 1);
    while (text.length > 0 && g_ascii_isspace(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

/* Takes a character off the front, if it is there. */
static inline bool text_take(struct text *text, char character) {
    bool is_there = text->length > 0 && *text->bytes == character;
    *text = text_after(*text, is_there);
    return is_there;
}

/* Copies so many bytes off the front. False if there are fewer. */
static inline bool text_take_bytes(struct text *text, void *into, size_t count) {
    if (text->length < count)
        return false;
    memcpy(into, text->bytes, count);
    *text = text_after(*text, count);
    return true;
}

/* Rounds a number of bytes up to a multiple of 8. */
static inline size_t whole_words(size_t bytes) {
    return (bytes + 7) & ~(size_t)7;
}

static inline uint64_t load_word(const void *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A mask of a word's first `count` bytes, for a count of 0 to 8. */
static inline uint64_t first_bytes_mask(size_t count) {
    return ~(UINT64_MAX << (4 * count) << (4 * count));
}

/* Marks with 0x80 the first byte of `word` that is below `limit`. Later marks may be false. */
static inline uint64_t mark_bytes_below(uint64_t word, uint8_t limit) {
    return (word - EVERY_BYTE(limit)) & ~word & EVERY_BYTE(0x80);
}

static inline uint64_t mark_bytes_equal(uint64_t word, char byte) {
    return mark_bytes_below(word ^ EVERY_BYTE(byte), 1);
}

static inline size_t first_marked_byte(uint64_t marks) {
    return (size_t)__builtin_ctzll(marks) / 8;
}

/* A bit for each of the 32 bytes at `at` that equals `byte` once `ignored_bits` are set in it. */
static inline uint32_t mark_32_bytes(const char *at, char byte, char ignored_bits) {
    uint32_t marks = 0;
#ifdef __SSE2__
    typedef char lanes __attribute__((vector_size(16), aligned(1), may_alias));
    for (int half = 0; half < 2; half++)
        marks |= (uint32_t)__builtin_ia32_pmovmskb128(
                     (lanes)((((const lanes *)at)[half] | ignored_bits) == byte))
                 << 16 * half;
#elif defined(__aarch64__)
    uint8x16_t bits = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201))), found[2];
    for (int half = 0; half < 2; half++)
        found[half] =
            bits & vceqq_u8(vld1q_u8((const uint8_t *)at + 16 * half) | (uint8_t)ignored_bits,
                            vdupq_n_u8((uint8_t)byte));
    uint8x16_t sums = vpaddq_u8(found[0], found[1]);
    sums = vpaddq_u8(sums, sums);
    marks = vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(sums, sums)), 0);
#else
    for (int i = 0; i < 32; i++)
        marks |= (uint32_t)((at[i] | ignored_bits) == byte) << i;
#endif
    return marks;
}

/* Takes all up to the first `separator`, or the end, off the front; and the separator too. */
static inline struct text text_take_until(struct text *text, char separator) {
    const char *found = memchr(text->bytes, separator, text->length);
    struct text taken = found ? text_between(text->bytes, found) : *text;
    *text = text_after(*text, taken.length + (found != NULL));
    return taken;
}

size_t text_count(struct text text, char byte);

/* A place in some text, and how many line feeds come before it. */
struct line_mark {
    const char *at;
    uint64_t lines;
};

/* Moves it either way within that text, and returns the number of its line, from 1. */
uint64_t line_mark_move(struct line_mark *mark, const char *to);

/* Well-formed UTF-8. Unlike in GLib, NUL is a character like any other. */
bool text_is_utf8(struct text text);

/* Grows `buffer` so that `bytes` more fit, and returns where they go. Write there, then call
 * buffer_commit() with the end of what was written. */
static inline char *buffer_reserve(GString *buffer, size_t bytes) {
    size_t length = buffer->len;
    if (length + bytes >= buffer->allocated_len) {
        g_string_set_size(buffer, length + bytes);
        buffer->len = length;
    }
    return buffer->str + length;
}

static inline void buffer_commit(GString *buffer, char *end) {
    *end = '\0';
    buffer->len = (size_t)(end - buffer->str);
}

static inline void buffer_append(GString *buffer, struct text text) {
    buffer_commit(buffer, mempcpy(buffer_reserve(buffer, text.length), text.bytes, text.length));
}

static inline struct text mapped_text(GMappedFile *file) {
    return (struct text){g_mapped_file_get_contents(file), g_mapped_file_get_length(file)};
}

static inline struct text bytes_text(GBytes *bytes) {
    return (struct text){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes)};
}

static inline struct text buffer_text(const GString *buffer) {
    return (struct text){buffer->str, buffer->len};
}
