/* What is written as integers, columns and blocks comes back, and what is cut or changed does not.
 */
#include "core/time.h"
#include "store/block.h"
#include "support.h"

enum pattern {
    CONSTANT,
    STEADY,
    JITTERING,
    CURVING,
    SELDOM_CHANGING,
    NOISY,
    EXTREME,
    ONE_OUTLIER,
    PATTERN_COUNT,
};

static uint64_t some_bits(GRand *random, int most) {
    int bits = (int)random_between(random, 0, most);
    return bits ? (uint64_t)((int64_t)random_word(random) >> (64 - bits)) : 0;
}

static void make_numbers(GRand *random, enum pattern pattern, int64_t *numbers, size_t count) {
    static const int64_t extremes[] = {INT64_MIN, INT64_MIN + 1,    -1, 0, 1,
                                       INT64_MAX, INT64_MAX / 2 + 1};
    static const uint64_t units[] = {
        1, 1, 2, 3, 25, 1000, 30030, UINT64_C(1) << 63, UINT64_MAX / 3};
    uint64_t number = some_bits(random, 64), step = some_bits(random, 64);
    uint64_t unit = units[random_between(random, 0, G_N_ELEMENTS(units) - 1)];
    int noise_bits = (int)random_between(random, 1, 64);
    size_t outlier = (size_t)random_between(random, 0, (int64_t)count - 1);
    for (size_t i = 0; i < count; i++) {
        uint64_t noise = some_bits(random, noise_bits);
        step += pattern == CURVING ? noise : 0;
        number += unit * (pattern == CONSTANT          ? 0
                          : pattern == SELDOM_CHANGING ? (random_word(random) % 9 ? 0 : noise)
                          : pattern == JITTERING       ? step + noise
                                                       : step);
        numbers[i] = pattern == EXTREME
                         ? extremes[random_between(random, 0, G_N_ELEMENTS(extremes) - 1)]
                     : pattern == NOISY
                         ? (int64_t)(noise * unit)
                         : (int64_t)(number + (pattern == ONE_OUTLIER && i == outlier ? noise : 0));
    }
}

static size_t some_count(GRand *random, unsigned round) {
    return round % 97 == 0 ? INTEGERS_MOST - round % 2
                           : (size_t)random_between(random, 1, round % 3 ? 20 : 300);
}

static struct pieces cut_into_pieces(GRand *random, size_t count, int64_t *lengths) {
    int64_t longest = INT64_C(1) << random_between(random, 0, 14);
    struct pieces pieces = {0, lengths};
    for (int64_t left = (int64_t)count; left > 0; left -= lengths[pieces.count++]) {
        int64_t length = random_between(random, 1, longest);
        lengths[pieces.count] = MIN(left, length);
    }
    return pieces;
}

static void test_integers_come_back_unless_they_are_cut(void **state) {
    (void)state;
    static int64_t numbers[INTEGERS_MOST], lengths[INTEGERS_MOST], found[INTEGERS_ROOM];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) out = g_string_new(NULL);
    unsigned modes_seen = 0;
    for (unsigned round = 0; round < 20000; round++) {
        size_t count = some_count(random, round);
        struct pieces pieces = round % 5 ? cut_into_pieces(random, count, lengths) : ONE_PIECE;
        make_numbers(random, round % PATTERN_COUNT, numbers, count);
        integers_write(g_string_truncate(out, 0), numbers, count, pieces);
        modes_seen |= 1u << out->str[0];
        g_autofree char *copy = padded_copy(buffer_text(out));
        struct text whole = {copy, out->len}, cut = {copy, random_word(random) % out->len};
        if (!integers_read(&whole, found, count, pieces) || whole.length > 0 ||
            memcmp(found, numbers, count * sizeof *found) != 0)
            fail_msg("round %u", round);
        assert_false(integers_read(&cut, found, count, pieces));
    }
    assert_int_equal(modes_seen, 0xf);
}

static void test_regular_integers_take_few_bytes(void **state) {
    (void)state;
    enum {
        COUNT = 256
    };
    static const size_t most_bytes[] = {8, 32, 128, 70};
    int64_t lists[G_N_ELEMENTS(most_bytes)][COUNT];
    for (int64_t i = 0; i < COUNT; i++) {
        lists[0][i] = 1700000000000;
        lists[1][i] = 1700000000000 + 10000 * i;
        lists[2][i] = 1000003 * i + i * i / 2;
        lists[3][i] = i / 32 * (i / 32 + 70001);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        g_autoptr(GString) out = g_string_new(NULL);
        integers_write(out, lists[i], COUNT, ONE_PIECE);
        assert_in_range(out->len, 1, most_bytes[i]);
    }
}

enum {
    KIND_COUNT = 9,
    TARGET_COUNT = 4,
    FIELD_COUNT = 5,
};

static const char *const field_names[FIELD_COUNT + 1] = {"a", "b", "c", "d", "e"};
static const char ids[TARGET_COUNT][24] = {"", "a", "12345678", "a longer id than that"};
static const char letters[] =
    "it may hold \0 and say the same, say the same, say the same, say the "
    "same, say the same, say the same, say the same and then stop........";

static struct value some_value(GRand *random, unsigned kind, int64_t number) {
    struct text text = {letters + random_between(random, 0, 12),
                        (size_t)random_between(random, 1, 100)};
    switch (kind) {
    case VALUE_ABSENT:
    case VALUE_NULL:
        return (struct value){kind};
    case VALUE_BOOLEAN:
        return (struct value){kind, number & 1};
    case VALUE_TEXT:
    case VALUE_NUMERAL:
    case VALUE_JSON:
        return (struct value){kind, .text = text};
    case VALUE_JSON + 1:
        return value_text((struct text){text.bytes, text.length % (SHORT_TEXT_BYTES + 2)});
    case VALUE_JSON + 2:
        return (struct value){VALUE_DECIMAL + 2, number % powers_of_ten[DECIMAL_DIGITS]};
    default:
        return (struct value){VALUE_DECIMAL + (unsigned)random_between(random, 0, DECIMAL_DIGITS),
                              number % powers_of_ten[DECIMAL_DIGITS], text};
    }
}

/* Each field mixes up to three kinds of value, and may be rare. */
static void make_field(GRand *random, struct builder *builder, struct column *column,
                       size_t count) {
    static int64_t numbers[INTEGERS_MOST];
    unsigned kinds[3];
    uint64_t one_in = g_rand_boolean(random) ? 1 : (uint64_t)random_between(random, 4, 40);
    int64_t last_kind = random_between(random, 0, G_N_ELEMENTS(kinds) - 1);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        kinds[i] = (unsigned)random_between(random, 0, KIND_COUNT - 1);
    make_numbers(random, random_word(random) % PATTERN_COUNT, numbers, count);
    for (builder->batch.count = 0; builder->batch.count < count; builder->batch.count++) {
        struct value value = some_value(random, kinds[random_between(random, 0, last_kind)],
                                        numbers[builder->batch.count]);
        if (random_word(random) % one_in == 0)
            builder_set(builder, column, &value);
    }
}

/* The stretches are the batch's pieces, last first. */
struct sample {
    struct builder builder;
    struct stretch stretches[BLOCK_MOST_ROWS];
    size_t stretch_count;
    uint32_t rows[BLOCK_MOST_ROWS], targets[BLOCK_MOST_ROWS]; /* By row of the block. */
    char *bytes;
    size_t length;
};

static uint32_t number_backwards(void *context, size_t column) {
    (void)context;
    return (uint32_t)(FIELD_COUNT - 1 - column);
}

static struct text id_of(const void *context, uint32_t target) {
    (void)context;
    return text_of(ids[target]);
}

static const struct block_names names = {NULL, TARGET_COUNT, FIELD_COUNT, id_of, field_names};

static void make_rows(GRand *random, struct builder *builder, size_t count) {
    static int64_t lons[INTEGERS_MOST], lats[INTEGERS_MOST];
    struct batch *batch = &builder->batch;
    builder_init(builder, PART_REPORT, count);
    make_numbers(random, random_word(random) % PATTERN_COUNT, lons, count);
    make_numbers(random, random_word(random) % PATTERN_COUNT, lats, count);
    make_numbers(random, random_word(random) % PATTERN_COUNT, batch->times_ms, count);
    for (size_t row = 0; row < count; row++) {
        batch->points[row] = (struct point){(int32_t)lons[row], (int32_t)lats[row]};
        batch->flags[row] = (uint8_t)lons[row];
    }
    for (size_t i = FIELD_COUNT; i-- > 0;)
        builder_field(builder, field_names[i]);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        make_field(random, builder, &batch->fields[i], count);
}

static struct sample *sample_new(GRand *random, struct block_writer *writer, size_t count) {
    static int64_t lengths[INTEGERS_MOST];
    struct sample *sample = g_new(struct sample, 1);
    g_autoptr(GString) out = g_string_new(NULL);
    make_rows(random, &sample->builder, count);
    sample->stretch_count = cut_into_pieces(random, count, lengths).count;
    for (uint32_t i = 0, row = 0; i < sample->stretch_count; i++) {
        struct stretch stretch = sample->stretches[i] =
            (struct stretch){(uint32_t)(random_word(random) % TARGET_COUNT),
                             (uint32_t)(count - row - (size_t)lengths[i]), (uint32_t)lengths[i]};
        for (uint32_t j = 0; j < stretch.count; j++, row++) {
            sample->rows[row] = stretch.first + j;
            sample->targets[row] = stretch.target;
        }
    }
    block_write(writer, &sample->builder.batch, sample->stretches, sample->stretch_count,
                (struct field_numbering){NULL, number_backwards}, out);
    sample->bytes = padded_copy(buffer_text(out));
    sample->length = out->len;
    return sample;
}

static void sample_free(struct sample *sample) {
    builder_destroy(&sample->builder);
    g_free(sample->bytes);
    g_free(sample);
}

static struct value field_value(const struct batch *batch, const char *name, size_t row) {
    const struct column *column = batch_field(batch, name);
    return column ? column_value(batch, column, row) : (struct value){VALUE_ABSENT};
}

static void assert_same(struct value found, struct value expected) {
    assert_int_equal(found.tag, expected.tag);
    assert_int_equal(found.number, expected.number);
    assert_int_equal(found.text.length, expected.text.length);
    assert_memory_equal(found.text.bytes, expected.text.bytes, expected.text.length);
}

static void assert_row(const struct block_sink *sink, size_t index, const struct sample *sample,
                       size_t row) {
    const struct batch *found = &sink->builder.batch, *written = &sample->builder.batch;
    size_t source = sample->rows[row];
    const char *id = ids[sample->targets[row]];
    if (found->parts & PART_POINT)
        assert_memory_equal(&found->points[index], &written->points[source], sizeof(struct point));
    if (found->parts & PART_TRACK) {
        assert_int_equal(found->times_ms[index], written->times_ms[source]);
        assert_int_equal(found->flags[index], written->flags[source]);
        assert_same(column_value(found, &found->ids, index),
                    *id ? value_text(text_of(id)) : (struct value){VALUE_ABSENT});
    }
    if (found->parts & PART_ORDER) {
        assert_int_equal(found->positions[index], 1000 + row);
        assert_int_equal(found->sources[index], 7);
    }
    for (const char *const *name = field_names; *name; name++) {
        bool is_wanted = (found->parts & PART_FIELDS) &&
                         (!sink->wanted_fields || g_strv_contains(sink->wanted_fields, *name));
        assert_same(field_value(found, *name, index),
                    is_wanted ? field_value(written, *name, source) : (struct value){VALUE_ABSENT});
    }
}

static void assert_appends(struct block_reader *reader, struct row_choice choice,
                           struct block_sink *sink, const struct sample *sample) {
    size_t first = sink->builder.batch.count;
    assert_true(block_append(reader, choice, 1000, 7, sink));
    assert_int_equal(sink->builder.batch.count, first + choice.count);
    for (size_t i = 0; i < choice.count; i++)
        assert_row(sink, first + i, sample, choice.rows ? choice.rows[i] : i);
}

/* As a scan does, it reads some parts of some rows, and then more of the same block. */
static void assert_reads(GRand *random, struct block_reader *reader, const struct sample *sample,
                         struct block_sink *whole) {
    static const char *const some_fields[] = {"b", "e", NULL};
    uint32_t rows[BLOCK_MOST_ROWS];
    size_t count = sample->builder.batch.count, chosen = 0;
    struct block_sink probe;
    assert_true(block_open(reader, (struct text){sample->bytes, sample->length}, count, &names));
    for (uint32_t row = 0; row < count; row++)
        if (g_rand_boolean(random))
            rows[chosen++] = row;
    block_sink_init(&probe, (unsigned)random_word(random) & PART_ALL, some_fields);
    assert_appends(reader, (struct row_choice){rows, chosen}, &probe, sample);
    block_sink_destroy(&probe);
    assert_appends(reader, (struct row_choice){NULL, count}, whole, sample);

    size_t listed = block_rows_of_targets(reader, 1, 3, rows), expected = 0;
    for (uint32_t row = 0; row < count; row++)
        if (sample->targets[row] == 1 || sample->targets[row] == 2)
            assert_int_equal(rows[expected++], row);
    assert_int_equal(listed, expected);
    assert_appends(reader, (struct row_choice){rows, listed}, whole, sample);
}

static void test_blocks_come_back_whole_and_in_part(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    struct block_writer *writer = block_writer_new();
    struct block_reader *reader = block_reader_new();
    struct block_sink sink;
    block_sink_init(&sink, PART_ALL, NULL);
    for (unsigned round = 0; round < 1500; round++) {
        struct sample *sample = sample_new(random, writer, some_count(random, round));
        if (round % 4 == 0)
            block_sink_clear(&sink);
        assert_reads(random, reader, sample, &sink);
        sample_free(sample);
    }
    block_sink_destroy(&sink);
    block_reader_free(reader);
    block_writer_free(writer);
}

static void test_a_block_that_is_cut_or_changed_is_refused(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct block_writer *writer = block_writer_new();
    struct block_reader *reader = block_reader_new();
    struct sample *sample = sample_new(random, writer, 50);
    struct text bytes = {sample->bytes, sample->length};
    for (size_t i = 0; i < bytes.length; i++) {
        assert_false(block_open(reader, (struct text){bytes.bytes, i}, 50, &names));
        sample->bytes[i] ^= 4;
        assert_false(block_open(reader, bytes, 50, &names));
        sample->bytes[i] ^= 4;
    }
    assert_false(block_open(reader, bytes, 0, &names));
    assert_false(block_open(reader, bytes, BLOCK_MOST_ROWS + 1, &names));
    assert_true(block_open(reader, bytes, 50, &names));
    sample_free(sample);
    block_reader_free(reader);
    block_writer_free(writer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_integers_come_back_unless_they_are_cut),
        cmocka_unit_test(test_regular_integers_take_few_bytes),
        cmocka_unit_test(test_blocks_come_back_whole_and_in_part),
        cmocka_unit_test(test_a_block_that_is_cut_or_changed_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
