#include "formats/run_deflate.h"

/* As in RFC 1950 and 1951. */
enum {
    STREAM_HEADER = 0x0178,
    LAST_FIXED_BLOCK = 3,
    END_OF_BLOCK = 256,
    LONGEST_MATCH_SYMBOL = 285,
    SHORTEST_MATCH = 3,
    LONGEST_MATCH = 258,
    DISTANCE_BITS = 5, /* All zero for a distance of 1. */
    ADLER_MODULUS = 65521,
    FRAMING_BYTES = 32, /* With room for a whole word at the end. */
};

struct code {
    uint32_t bits, count; /* The first is the lowest. */
};

static struct code literals[END_OF_BLOCK], matches[LONGEST_MATCH + 1];

static struct code fixed_code(unsigned symbol) {
    struct code forward = symbol < 144   ? (struct code){0x30 + symbol, 8}
                          : symbol < 256 ? (struct code){0x190 + symbol - 144, 9}
                          : symbol < 280 ? (struct code){symbol - 256, 7}
                                         : (struct code){0xc0 + symbol - 280, 8};
    struct code code = {0, forward.count};
    for (unsigned i = 0; i < code.count; i++)
        code.bits = code.bits << 1 | (forward.bits >> i & 1);
    return code;
}

static void *make_codes(void *unused) {
    for (unsigned byte = 0; byte < END_OF_BLOCK; byte++)
        literals[byte] = fixed_code(byte);
    for (unsigned length = SHORTEST_MATCH; length <= LONGEST_MATCH; length++) {
        unsigned over = length - SHORTEST_MATCH;
        unsigned extra = length == LONGEST_MATCH ? 0 : MAX(g_bit_storage(over), 3) - 3;
        struct code code =
            fixed_code(length == LONGEST_MATCH ? LONGEST_MATCH_SYMBOL
                                               : END_OF_BLOCK + 1 + 4 * extra + (over >> extra));
        matches[length] = (struct code){code.bits | (over & ((1u << extra) - 1)) << code.count,
                                        code.count + extra + DISTANCE_BITS};
    }
    return unused;
}

struct bit_writer {
    char *at;
    uint64_t bits;
    unsigned count;
};

static inline void put(struct bit_writer *writer, struct code code) {
    writer->bits |= (uint64_t)code.bits << writer->count;
    writer->count += code.count;
    memcpy(writer->at, &writer->bits, sizeof writer->bits);
    writer->at += writer->count / 8;
    writer->bits >>= writer->count & ~7u;
    writer->count %= 8;
}

/* How many times the byte before `at` is repeated, as far as one match reaches. */
static inline size_t repeats_at(const uint8_t *at, size_t left) {
    size_t most = MIN(left, LONGEST_MATCH), count = 0;
    for (; count + sizeof(uint64_t) <= most; count += sizeof(uint64_t)) {
        uint64_t changes = load_word(at + count) ^ load_word(at + count - 1);
        if (changes)
            return count + (size_t)__builtin_ctzll(changes) / 8;
    }
    while (count < most && at[count] == at[-1])
        count++;
    return count;
}

void run_deflate(struct text bytes, GString *out) {
    static GOnce once = G_ONCE_INIT;
    g_once(&once, make_codes, NULL);
    const uint8_t *in = (const uint8_t *)bytes.bytes;
    struct bit_writer writer = {buffer_reserve(out, bytes.length * 9 / 8 + FRAMING_BYTES)};
    uint64_t sum = 1, sum_of_sums = 0; /* Adler-32, a run at a time. */
    put(&writer, (struct code){STREAM_HEADER | LAST_FIXED_BLOCK << 16, 16 + 3});
    for (size_t i = 0, count; i < bytes.length; i += count) {
        count = i > 0 ? repeats_at(in + i, bytes.length - i) : 0;
        put(&writer, *(count < SHORTEST_MATCH ? &literals[in[i]] : &matches[count]));
        count = count < SHORTEST_MATCH ? 1 : count;
        sum_of_sums += count * sum + in[i] * count * (count + 1) / 2;
        sum += in[i] * count;
    }
    put(&writer, fixed_code(END_OF_BLOCK));
    put(&writer, (struct code){0, -writer.count % 8});
    uint32_t check = (uint32_t)(sum_of_sums % ADLER_MODULUS << 16 | sum % ADLER_MODULUS);
    put(&writer, (struct code){GUINT32_TO_BE(check), 32});
    buffer_commit(out, writer.at);
}
