/* All arithmetic wraps, so that any numbers come back. */
#include "store/integers.h"
#include "core/arithmetic.h"

/* Stored. */
enum mode {
    MODE_CONSTANT,
    MODE_STEPS,   /* Each number's step from the last, less the usual step. */
    MODE_BENDS,   /* Each step's difference from the last step. */
    MODE_CHANGES, /* A bit for each step that is not zero, then those steps. */
};

enum {
    GROUP = 8,          /* So many numbers share a width. */
    WIDEST_PACKED = 56, /* Wider ones take all 64 bits. */
    WIDEST_IN_LANES = 15,
    WIDTH_CODES = 15,
};

static inline size_t length_of(struct pieces pieces, size_t piece, size_t count) {
    return pieces.lengths ? (size_t)pieces.lengths[piece] : count;
}

/* The list has room for a whole last group, which this fills with zeros. */
__attribute__((always_inline)) static inline size_t measure_groups(uint64_t *list, size_t count,
                                                                   uint8_t *widths) {
    size_t sum = 0;
    memset(list + count, 0, GROUP * sizeof *list);
    for (size_t first = 0; first < count; first += GROUP) {
        uint64_t bits = 0;
        for (size_t i = 0; i < GROUP; i++)
            bits |= list[first + i];
        sum += *widths++ = (uint8_t)(64 - __builtin_clzll(bits | 1) - (bits == 0));
    }
    return sum;
}

static inline unsigned width_of_code(unsigned code, unsigned base) {
    return code == 0 ? 0 : base + code > WIDEST_PACKED ? 64 : base + code;
}

/* A base width; four bits for each group, to add to it unless they are zero; and the groups. */
WIDE_LOOP static void pack(GString *out, uint64_t *list, size_t count) {
    uint8_t widths[INTEGERS_MOST / GROUP];
    size_t groups = (count + GROUP - 1) / GROUP;
    unsigned base = 0;
    if (count <= 1) {
        if (count == 1)
            varint_write(out, *list);
        return;
    }
    measure_groups(list, count, widths);
    for (size_t group = 0; group < groups; group++)
        base = MAX(base, widths[group] > WIDTH_CODES ? widths[group] - (unsigned)WIDTH_CODES : 0);
    char *codes = buffer_reserve(out, 1 + groups + 8 * (count + GROUP + 1)), *at;
    *codes++ = (char)base;
    at = (char *)memset(codes, 0, (groups + 1) / 2) + (groups + 1) / 2;
    for (size_t group = 0; group < groups; group++) {
        unsigned code = widths[group] == 0 ? 0 : MAX(widths[group], base + 1) - base,
                 width = width_of_code(code, base);
        codes[group / 2] = (char)(codes[group / 2] | code << 4 * (group % 2));
        uint64_t word = 0;
        for (unsigned i = 0, bit = 0; i < GROUP; i++, bit += width) {
            word |= list[GROUP * group + i] << bit % 8;
            memcpy(at + bit / 8, &word, sizeof word);
            word = width == 64 ? 0 : word >> ((bit % 8 + width) & ~7u);
        }
        at += (MIN(GROUP, count - GROUP * group) * width + 7) / 8;
    }
    buffer_commit(out, at);
}

/* Each half of the group is within one word. */
__attribute__((always_inline)) static inline void unpack_narrow(const char *at, size_t half_bytes,
                                                                unsigned width, uint64_t *list) {
    typedef uint64_t lanes __attribute__((vector_size(32), aligned(8), may_alias));
    lanes shifts = (lanes){0, 0, width + width, width + width} +
                   ((lanes){0, UINT64_MAX, 0, UINT64_MAX} & width);
    uint64_t words[] = {load_word(at), load_word(at + half_bytes) >> width % 2 * 4},
             mask = (UINT64_C(1) << width) - 1;
    for (int half = 0; half < 2; half++) {
        lanes numbers = words[half] >> shifts & mask;
        ((lanes *)list)[half] = numbers >> 1 ^ -(numbers & 1);
    }
}

/* Undoes the zigzag too. It writes whole groups. */
__attribute__((always_inline)) static inline bool unpack(struct text *bytes,
                                                         uint64_t *restrict list, size_t count) {
    size_t groups = (count + GROUP - 1) / GROUP;
    if (count <= 1)
        return count == 0 || (varint_read(bytes, list) && (*list = unzigzag(*list), true));
    if (bytes->length < 1 + (groups + 1) / 2)
        return false;
    const uint8_t *codes = (const uint8_t *)bytes->bytes + 1;
    const char *at = (const char *)codes + (groups + 1) / 2, *end = text_end(*bytes);
    for (size_t group = 0; group < groups; group++, list += GROUP) {
        unsigned width = width_of_code(codes[group / 2] >> 4 * (group % 2) & 15, codes[-1]);
        size_t taken = MIN(GROUP, count - GROUP * group), length = (taken * width + 7) / 8;
        uint64_t mask = width == 64 ? UINT64_MAX : (UINT64_C(1) << width) - 1;
        if (length > (size_t)(end - at))
            return false;
        if (G_LIKELY(width <= WIDEST_IN_LANES))
            unpack_narrow(at, MIN(GROUP / 2 * width / 8, length), width, list);
        else if (taken == GROUP)
#pragma GCC unroll 8
            for (unsigned i = 0; i < GROUP; i++)
                list[i] = unzigzag(load_word(at + i * width / 8) >> i * width % 8 & mask);
        else
            for (unsigned i = 0; i < taken; i++)
                list[i] = unzigzag(load_word(at + i * width / 8) >> i * width % 8 & mask);
        at += length;
    }
    *bytes = text_between(at, end);
    return true;
}

static uint64_t magnitude(uint64_t number) {
    return (int64_t)number < 0 ? -number : number;
}

/* Writes each number's distance from the first in the largest unit that fits them all, and returns
 * that; 0 if they are all the same. It divides by multiplying with the unit's inverse, which gives
 * a huge result exactly if there is a remainder. */
__attribute__((always_inline)) static inline uint64_t
find_unit(const int64_t *numbers, size_t count, uint64_t *restrict scaled) {
    uint64_t first = (uint64_t)numbers[0], bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= scaled[i] = (uint64_t)numbers[i] - first;
    if (bits == 0)
        return 0;
    int twos = __builtin_ctzll(bits);
    uint64_t odd = 0;
    for (size_t i = 0, seen = 0; i < count && seen < 3 && odd != 1; i++)
        if (scaled[i] && scaled[i] != scaled[i - 1]) {
            odd = greatest_common_factor(magnitude(scaled[i]) >> __builtin_ctzll(scaled[i]), odd);
            seen++;
        }
    for (size_t i = 0; odd > 1 || twos > 0;) {
        uint64_t inverse = odd, limit = INT64_MAX / (odd | 1);
        for (int round = 0; round < 5; round++)
            inverse *= 2 - odd * inverse;
        for (i = 0;
             i < count &&
             magnitude(scaled[i] = (uint64_t)((int64_t)((uint64_t)numbers[i] - first) >> twos) *
                                   inverse) <= limit + 1;
             i++)
            continue;
        if (i == count)
            break;
        uint64_t smaller =
            greatest_common_factor(magnitude((uint64_t)numbers[i] - first) >> twos, odd);
        if ((odd = smaller < odd ? smaller : 1) == 1 && twos == 0)
            for (i = 0; i < count; i++)
                scaled[i] = (uint64_t)numbers[i] - first;
    }
    return odd << twos;
}

/* The lists that the modes are made from, zigzagged. */
struct differences {
    uint64_t starts[INTEGERS_ROOM]; /* From each piece's first number to the next piece's. */
    uint64_t steps[INTEGERS_ROOM], first_steps[INTEGERS_ROOM], bends[INTEGERS_ROOM];
    uint64_t other_steps[INTEGERS_ROOM];
    size_t step_count, first_step_count, bend_count;
    uint64_t step_sum;
};

__attribute__((always_inline)) static inline void
take_differences(const uint64_t *restrict scaled, size_t count, struct pieces pieces,
                 struct differences *restrict lists) {
    lists->step_count = lists->first_step_count = lists->bend_count = lists->step_sum = 0;
    // NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the pieces add up to `count`.
    for (size_t piece = 0, length; piece < pieces.count; piece++, scaled += length) {
        length = length_of(pieces, piece, count);
        uint64_t *restrict steps = lists->steps + lists->step_count, *restrict bends =
                                                                         lists->bends +
                                                                         lists->bend_count;
        if (piece + 1 < pieces.count)
            lists->starts[piece] = zigzag(scaled[length] - scaled[0]);
        for (size_t i = 0; i + 1 < length; i++)
            steps[i] = zigzag(scaled[i + 1] - scaled[i]);
        for (size_t i = 0; i + 2 < length; i++)
            bends[i] = zigzag(scaled[i + 2] - 2 * scaled[i + 1] + scaled[i]);
        if (length > 1)
            lists->first_steps[lists->first_step_count++] = steps[0];
        lists->step_count += length - 1;
        lists->bend_count += MAX(length, 2) - 2;
        lists->step_sum += scaled[length - 1] - scaled[0];
    }
    // NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult)
}

static void write_changes(GString *out, uint64_t *steps, size_t count) {
    uint8_t *marks = memset(buffer_reserve(out, count / 8 + 1), 0, count / 8 + 1);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        marks[i / 8] |= (uint8_t)((steps[i] != 0) << i % 8);
        steps[kept] = steps[i];
        kept += steps[i] != 0;
    }
    buffer_commit(out, (char *)marks + (count + 7) / 8);
    pack(out, steps, kept);
}

/* Costs are in bytes, since a group of eight takes a byte for each bit of its width. */
WIDE_LOOP static void write_best_mode(GString *out, const int64_t *numbers, size_t count,
                                      struct pieces pieces) {
    uint64_t scaled[INTEGERS_MOST], unit = find_unit(numbers, count, scaled);
    char *mode = buffer_reserve(out, 1);
    size_t mode_offset = out->len;
    *mode = MODE_CONSTANT;
    buffer_commit(out, mode + 1);
    varint_write(out, zigzag((uint64_t)numbers[0]));
    if (unit == 0)
        return;
    struct differences lists;
    uint8_t widths[INTEGERS_MOST / GROUP];
    take_differences(scaled, count, pieces, &lists);
    varint_write(out, unit);
    pack(out, lists.starts, pieces.count - 1);

    size_t steps = lists.step_count, changes = 0, change_bits = 0;
    uint64_t usual_step = (uint64_t)((int64_t)lists.step_sum / (int64_t)MAX(steps, 1));
    for (size_t i = 0; i < steps; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): take_differences() has set so many.
        lists.other_steps[i] = zigzag(unzigzag(lists.steps[i]) - usual_step);
        changes += lists.steps[i] != 0;
    }
    size_t plain_cost = measure_groups(lists.steps, steps, widths);
    for (size_t i = 0; 4 * changes < 3 * steps && i < steps; i++)
        change_bits += lists.steps[i] ? widths[i / GROUP] : 0;
    size_t changes_cost =
        change_bits ? (change_bits + steps - (steps - changes) / 2) / 8 + 1 : SIZE_MAX;
    size_t usual_cost =
        usual_step ? measure_groups(lists.other_steps, steps, widths) + 1 : SIZE_MAX;
    size_t bends_cost = measure_groups(lists.bends, lists.bend_count, widths) +
                        measure_groups(lists.first_steps, lists.first_step_count, widths) *
                            MIN(lists.first_step_count, GROUP) / GROUP +
                        1;
    size_t steps_cost = MIN(plain_cost, usual_cost);
    enum mode best = changes_cost < MIN(steps_cost, bends_cost) ? MODE_CHANGES
                     : bends_cost < steps_cost                  ? MODE_BENDS
                                                                : MODE_STEPS;
    out->str[mode_offset] = (char)best;
    if (best == MODE_CHANGES) {
        write_changes(out, lists.steps, steps);
    } else if (best == MODE_BENDS) {
        pack(out, lists.first_steps, lists.first_step_count);
        pack(out, lists.bends, lists.bend_count);
    } else {
        varint_write(out, usual_cost < plain_cost ? zigzag(usual_step) : 0);
        pack(out, usual_cost < plain_cost ? lists.other_steps : lists.steps, steps);
    }
}

void integers_write(GString *out, const int64_t *numbers, size_t count, struct pieces pieces) {
    write_best_mode(out, numbers, count, pieces);
}

static bool read_changes(struct text *bytes, uint64_t *steps, size_t count) {
    const uint8_t *marks = (const uint8_t *)bytes->bytes;
    size_t kept = 0;
    if (bytes->length < (count + 7) / 8)
        return false;
    for (size_t i = 0; i < count; i++)
        kept += marks[i / 8] >> i % 8 & 1;
    *bytes = text_after(*bytes, (count + 7) / 8);
    if (!unpack(bytes, steps, kept))
        return false;
    while (count-- > 0)
        steps[count] = marks[count / 8] >> count % 8 & 1 ? steps[--kept] : 0;
    return true;
}

/* The differences go at the end of the list, and are added up from its start. */
WIDE_LOOP static bool read_varying(struct text *bytes, enum mode mode, uint64_t start,
                                   uint64_t *list, size_t count, struct pieces pieces) {
    uint64_t unit, usual_step = 0, starts[INTEGERS_ROOM], first_steps[INTEGERS_ROOM];
    size_t first_step_count = 0;
    for (size_t piece = 0; mode == MODE_BENDS && piece < pieces.count; piece++)
        first_step_count += length_of(pieces, piece, count) > 1;
    size_t left = count - pieces.count - first_step_count;
    uint64_t *difference = list + count - left;
    if (!varint_read(bytes, &unit) || !unpack(bytes, starts, pieces.count - 1) ||
        !unpack(bytes, first_steps, first_step_count) ||
        (mode == MODE_STEPS && !varint_read(bytes, &usual_step)) ||
        !(mode == MODE_CHANGES ? read_changes(bytes, difference, left)
                               : unpack(bytes, difference, left)))
        return false;
    usual_step = unzigzag(usual_step);
    const uint64_t *first_step = first_steps;
    for (size_t piece = 0; piece < pieces.count; piece++) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): unpack() has set it.
        uint64_t number = start += piece > 0 ? starts[piece - 1] * unit : 0;
        uint64_t *end = list + length_of(pieces, piece, count);
        *list++ = number;
        if (mode != MODE_BENDS) {
            while (list < end)
                *list++ = number += (*difference++ + usual_step) * unit;
        } else if (list < end) {
            uint64_t step = *first_step++ * unit;
            for (*list++ = number += step; list < end; *list++ = number += step)
                step += *difference++ * unit;
        }
    }
    return true;
}

bool integers_read(struct text *bytes, int64_t numbers[INTEGERS_ROOM], size_t count,
                   struct pieces pieces) {
    uint64_t mode, first;
    if (!varint_read(bytes, &mode) || mode > MODE_CHANGES || !varint_read(bytes, &first))
        return false;
    if (mode != MODE_CONSTANT)
        return read_varying(bytes, (enum mode)mode, unzigzag(first), (uint64_t *)numbers, count,
                            pieces);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (int64_t)unzigzag(first);
    return true;
}
