#include "core/varint.h"
#include "replica/comparison.h"
#include "replica/copy.h"
#include "replica/edits.h"
#include "support.h"

enum {
    KEYS = 3000,
    MOST_ROUND_TRIPS = 5,
};

/* The plain model of a ledger: each key's value, or zero if it is not there. */
struct model {
    unsigned values[KEYS];
};

/* With one field of text, which is the longer the larger the value is. */
static void write_leaf(GString *out, unsigned key, unsigned value) {
    char spelled[16];
    g_snprintf(spelled, sizeof spelled, "%u", key);
    varint_write_text(g_string_truncate(out, 0), text_of(spelled));
    g_string_append_len(out, (const char[]){0, 1, 'v', VALUE_TEXT}, 4);
    g_autofree char *text = g_strnfill(value, 'x');
    varint_write_text(out, text_of(text));
}

static unsigned key_of(struct text leaf) {
    struct text key = leaf_key(leaf);
    unsigned number = 0;
    for (size_t i = 0; i < key.length; i++)
        number = 10 * number + (unsigned)(key.bytes[i] - '0');
    return number;
}

static void set(struct draft *draft, unsigned key, unsigned value) {
    g_autoptr(GString) leaf = g_string_new(NULL);
    write_leaf(leaf, key, value);
    if (value)
        assert_true(draft_add(draft, buffer_text(leaf)));
    else
        draft_remove(draft, leaf_key(buffer_text(leaf)));
}

static void assert_leaf(struct text leaf, unsigned key, unsigned value) {
    g_autoptr(GString) expected = g_string_new(NULL);
    write_leaf(expected, key, value);
    assert_true(value ? leaf.bytes && text_equal(leaf, buffer_text(expected)) : !leaf.bytes);
}

static void assert_matches(const struct ledger *ledger, const struct model *model) {
    struct ledger_reader reader = {ledger};
    struct root root = {0};
    struct leaf_facts facts = {0};
    for (unsigned key = 0; key < KEYS; key++)
        root.count += model->values[key] > 0;
    assert_int_equal(ledger_root(ledger).count, root.count);
    for (size_t i = 0; i < root.count; i++) {
        struct text leaf = ledger_leaf(&reader, i);
        uint64_t last_place = facts.place;
        assert_leaf(leaf, key_of(leaf), model->values[key_of(leaf)]);
        assert_true(leaf_examine(leaf, &facts) && facts.place > last_place);
        assert_int_equal(ledger_place(&reader, i), facts.place);
        assert_true(digest_equal(ledger_sum(&reader, 0, i), root.digest));
        root.digest = digest_plus(root.digest, facts.digest);
    }
    assert_true(root_equal(ledger_root(ledger), root));
}

static void assert_difference(struct ledger_difference difference, struct model older,
                              const struct model *newer) {
    for (struct change change; ledger_difference_next(&difference, &change);) {
        unsigned key = key_of(change.after.bytes ? change.after : change.before);
        assert_int_not_equal(older.values[key], newer->values[key]);
        assert_leaf(change.before, key, older.values[key]);
        assert_leaf(change.after, key, newer->values[key]);
        older.values[key] = newer->values[key];
    }
    assert_memory_equal(&older, newer, sizeof older);
}

/* Few or many edits, which fill or empty it. Some leaves are larger than a chunk. */
static void edit_randomly(GRand *random, struct draft *draft, struct model *model) {
    double deleted_share = (double)random_between(random, 0, 2) / 2;
    for (int64_t left = 1 << random_between(random, 0, 14); left > 0; left--) {
        unsigned key = (unsigned)random_between(random, 0, KEYS - 1);
        model->values[key] = g_rand_double(random) < deleted_share ? 0
                             : random_between(random, 0, 999) == 0
                                 ? 100000
                                 : (unsigned)random_between(random, 1, 4);
        set(draft, key, model->values[key]);
    }
}

static void test_a_ledger_follows_its_edits_and_older_ones_stay(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct draft *draft = draft_new(NULL);
    struct ledger *older = ledger_new();
    struct model model = {0}, old_model = {0};
    for (int round = 0; round < 100; round++) {
        edit_randomly(random, draft, &model);
        struct ledger *ledger = draft_ledger(draft);
        assert_matches(ledger, &model);
        assert_difference((struct ledger_difference){{older}, {ledger}}, old_model, &model);
        assert_difference((struct ledger_difference){{ledger}, {older}}, model, &old_model);
        set(draft, 7, model.values[7]);
        assert_ptr_equal(draft_ledger(draft), ledger);
        if (random_between(random, 0, 2) == 0) {
            ledger_release(older);
            older = ledger_share(ledger);
            old_model = model;
        }
    }
    ledger_release(older);
    draft_free(draft);
    assert_int_equal(ledgers_bytes(), 0);
}

/* Real places hardly ever share so many bits. */
static void test_edits_come_by_place_and_then_in_turn(void **state) {
    (void)state;
    static const uint64_t bases[] = {0, UINT64_C(1) << 40, UINT64_C(1) << 63, UINT64_MAX - 99};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct edits *edits = edits_new();
    for (uint64_t turn = 1; turn <= KEYS; turn++)
        edits_add(edits, &(struct item){{bases[random_between(random, 0, 3)] +
                                         (uint64_t)random_between(random, 0, 99)},
                                        BYTES_OF(turn)});
    uint64_t place = 0, turn = 0, count = 0;
    for (; edits_reach(edits, UINT64_MAX); count++) {
        struct item item = edits_take(edits);
        assert_true(item.facts.place > place ||
                    (item.facts.place == place && load_word(item.leaf.bytes) > turn));
        place = item.facts.place;
        turn = load_word(item.leaf.bytes);
        edits_shed(edits);
    }
    assert_int_equal(count, KEYS);
    edits_free(edits);
}

/* Keys from `first` to just before `end`. Every so many have another value. */
struct range {
    unsigned first, end, changed_every;
};

static unsigned value_in(struct range range, unsigned key) {
    return key < range.first || key >= range.end
               ? 0
               : 1 + (range.changed_every && key % range.changed_every == 0);
}

static struct ledger *ledger_of(struct range range) {
    g_autoptr(owned_draft) draft = draft_new(NULL);
    for (unsigned key = range.first; key < range.end; key++)
        set(draft, key, value_in(range, key));
    return ledger_share(draft_ledger(draft));
}

static void assert_unmatched(struct comparison *side, struct range own, struct range other) {
    g_autofree bool *is_found = g_new0(bool, own.end + 1);
    for (struct text leaf; comparison_next_unmatched(side, &leaf); is_found[key_of(leaf)] = true)
        assert_false(is_found[key_of(leaf)]);
    for (unsigned key = own.first; key < own.end; key++)
        assert_int_equal(is_found[key], value_in(own, key) != value_in(other, key));
}

/* Returns the round trips, of which opening the connection is the first. */
static int take_turns(struct comparison *server, struct comparison *client, struct root root) {
    g_autoptr(GString) down = g_string_new(NULL), up = g_string_new(NULL);
    struct error error;
    int round_trips = 1;
    for (comparison_begin(server, root, down); down->len > 0; round_trips++) {
        assert_true(comparison_answer(client, buffer_text(down), g_string_truncate(up, 0), &error));
        assert_int_equal(comparison_was_asked(client), comparison_has_asked(server));
        if (!comparison_was_asked(client))
            break;
        assert_true(comparison_answer(server, buffer_text(up), g_string_truncate(down, 0), &error));
    }
    return round_trips;
}

static void test_each_side_finds_exactly_what_the_other_lacks(void **state) {
    (void)state;
    static const struct range ranges[] = {
        {0, 0},     {0, 1},        {0, 16, 5},      {0, 17},        {5, 700, 1},
        {0, 40000}, {3, 40002, 0}, {0, 40000, 400}, {39000, 41000},
    };
    struct ledger *ledgers[G_N_ELEMENTS(ranges)];
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        ledgers[i] = ledger_of(ranges[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        for (size_t j = 0; j < G_N_ELEMENTS(ranges); j++) {
            struct comparison *server = comparison_new(ledgers[i], i + j),
                              *client = comparison_new(ledgers[j], i + j);
            assert_in_range(take_turns(server, client, ledger_root(ledgers[j])), 1,
                            i == j || j == 0 ? 1 : MOST_ROUND_TRIPS);
            assert_unmatched(server, ranges[i], ranges[j]);
            assert_unmatched(client, ranges[j], ranges[i]);
            comparison_free(server);
            comparison_free(client);
        }
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++)
        ledger_release(ledgers[i]);
}

static struct digest digest_of(const char *members) {
    g_autofree char *line = g_strdup_printf("{\"id\":\"a\",%s}\n", members);
    g_autoptr(GString) leaf = g_string_new(NULL);
    struct outcome outcome;
    struct leaf_facts facts;
    outcome_init(&outcome, &jsonl_format, text_of(line));
    assert_int_equal(outcome.accepted.batch.count, 1);
    leaf_write(leaf, text_of("a"), &outcome.accepted.batch, 0);
    outcome_destroy(&outcome);
    assert_true(leaf_examine(buffer_text(leaf), &facts));
    return facts.digest;
}

#define HERE "\"t\":1,\"lon\":1,\"lat\":2"

static void test_every_difference_but_order_changes_the_digest(void **state) {
    (void)state;
    static const char *const all[] = {
        HERE,
        "\"t\":1,\"lon\":1.0000001,\"lat\":2",
        "\"t\":1,\"lon\":2,\"lat\":1",
        "\"t\":2,\"lon\":1,\"lat\":2",
        HERE ",\"end\":true",
        HERE ",\"a\":\"1\",\"b\":\"23\"",
        HERE ",\"a\":\"12\",\"b\":\"3\"",
        HERE ",\"a\":\"23\",\"b\":\"1\"",
        HERE ",\"a\":1,\"b\":23",
        HERE ",\"a\":12,\"b\":3",
        HERE ",\"a\":null",
        HERE ",\"a\":\"\"",
        HERE ",\"b\":\"\"",
        HERE ",\"a\":\"b\"",
        HERE ",\"ab\":\"\"",
        HERE ",\"a\":0",
        HERE ",\"a\":false",
        HERE ",\"a\":1.2",
        HERE ",\"a\":12",
        HERE ",\"a\":[1]",
        HERE ",\"a\":\"[1]\"",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        for (size_t j = 0; j < i; j++)
            if (digest_equal(digest_of(all[i]), digest_of(all[j])))
                fail_msg("%s hashes as %s", all[i], all[j]);
    assert_true(digest_equal(digest_of(HERE ",\"a\":1,\"b\":\"c\""),
                             digest_of("\"b\":\"c\",\"a\":1," HERE)));
}

static const struct layer_about about = {"roads", PART_FIELDS};

static int open_writer(void **state) {
    g_autofree char *path = g_dir_make_tmp(NULL, NULL);
    struct error error;
    return !copy_writer_open(*state = g_new(struct copy_writer, 1), path, &error);
}

static int close_writer(void **state) {
    g_autofree struct copy_writer *writer = *state;
    folder_remove(writer->folder.path);
    copy_writer_close(writer);
    return 0;
}

/* Returns the file. */
static GString *store(struct copy_writer *writer, struct range range) {
    g_autoptr(shared_ledger) ledger = ledger_of(range);
    g_autofree char *path = g_build_filename(writer->folder.path, "layer.copy", NULL),
                    *bytes = NULL;
    struct error error;
    size_t length;
    assert_true(copy_writer_store(writer, &about, ledger, &error));
    assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    return g_string_new_len(bytes, (gssize)length);
}

/* `*root` is that of what could be saved. */
static bool parse(struct text bytes, struct root *root) {
    struct copy copy = {0};
    struct error error;
    bool is_whole = copy_parse(&copy, bytes, &error);
    assert_true(is_whole || error.kind == ERROR_INPUT);
    *root = ledger_root(copy.ledger);
    ledger_release(copy.ledger);
    return is_whole;
}

static void test_a_damaged_file_is_never_read_as_another_state(void **state) {
    struct copy_writer *writer = *state;
    g_string_free(store(writer, (struct range){0, 30}), TRUE);
    g_autoptr(GString) file = store(writer, (struct range){2, 33, 7});
    struct root whole = ledger_root(writer->copy.ledger), root;
    assert_true(parse(buffer_text(file), &root) && root_equal(root, whole));
    for (size_t at = 0; at < file->len; at++) {
        assert_false(parse((struct text){file->str, at}, &root));
        for (int bit = 0; bit < 8; bit++) {
            ((uint8_t *)file->str)[at] ^= 1 << bit;
            assert_true(!parse(buffer_text(file), &root) || root_equal(root, whole));
            ((uint8_t *)file->str)[at] ^= 1 << bit;
        }
    }
}

static void test_an_append_that_breaks_off_leaves_the_older_state(void **state) {
    struct copy_writer *writer = *state;
    g_autoptr(GString) file = store(writer, (struct range){0, 30});
    struct root older = ledger_root(writer->copy.ledger), root;
    g_autoptr(GString) longer = store(writer, (struct range){2, 33, 7});
    assert_true(longer->len > file->len);
    while (file->len < longer->len) {
        g_string_append_c(file, longer->str[file->len]);
        assert_true(parse(buffer_text(file), &root) && root_equal(root, older));
    }
}

static void test_what_lies_around_damage_is_saved(void **state) {
    g_autoptr(GString) file = store(*state, (struct range){0, 80000});
    struct root root;
    file->str[0] ^= 1;
    assert_true(!parse(buffer_text(file), &root) && root.count == 80000);
    file->str[file->len / 2] ^= 1;
    assert_false(parse(buffer_text(file), &root));
    assert_in_range(root.count, 55000, 79999);
}

static void test_a_reader_keeps_up_with_appends_and_rewrites(void **state) {
    struct copy_writer *writer = *state;
    struct copy reader = {0};
    struct error error;
    int rewrites = 0;
    for (unsigned round = 0; round < 8; round++) {
        uint64_t name = reader.name;
        g_string_free(store(writer, (struct range){round * 9000, round * 9000 + 10000}), TRUE);
        assert_true(copy_read(&reader, writer->folder.path, &error));
        assert_true(root_equal(ledger_root(reader.ledger), ledger_root(writer->copy.ledger)));
        rewrites += reader.name != name;
    }
    assert_in_range(rewrites, 2, 6);
    ledger_release(reader.ledger);
}

static void add_difference(struct parcel *parcel, struct range older, struct range newer) {
    g_autoptr(shared_ledger) from = ledger_of(older), to = ledger_of(newer);
    g_autoptr(GString) out = g_string_new(NULL);
    struct ledger_difference difference = {{from}, {to}};
    struct message_writer writer;
    struct message message = {0};
    struct error error;
    message_writer_init(&writer, out);
    for (struct change change; ledger_difference_next(&difference, &change);)
        message_write_change(&writer, change);
    message_write_commit(&writer, ledger_root(to));
    for (struct text rest = buffer_text(out);
         message_read(&message, &rest, &error) && message.kind == MESSAGE_CHANGES;)
        assert_true(parcel_add(parcel, &message, &(uint64_t){0}, &error));
    message_destroy(&message);
    message_writer_destroy(&writer);
}

static void test_a_parcel_is_stored_as_its_ledger_would_be(void **state) {
    struct copy_writer *writer = *state;
    struct parcel *parcel = parcel_new();
    struct range range = {0, 40000, 3};
    g_autoptr(shared_ledger) ledger = ledger_of(range);
    struct copy stored = {0};
    struct error error;
    add_difference(parcel, (struct range){0}, range);
    assert_true(parcel->is_orderly && root_equal(parcel->root, ledger_root(ledger)));
    assert_true(copy_writer_store_parcel(writer, &about, parcel, &error));
    assert_true(copy_read(&stored, writer->folder.path, &error));
    assert_true(root_equal(ledger_root(stored.ledger), parcel->root));
    g_autoptr(GString) file = store(writer, range);
    assert_int_equal(stored.bytes, file->len);
    ledger_release(stored.ledger);
    parcel_free(parcel);
}

static void test_a_parcel_with_repeats_or_tombstones_must_be_unpacked(void **state) {
    (void)state;
    static const struct {
        struct range first, older, newer;
    } cases[] = {
        {{0, 1}, {0, 0}, {0, 1}},
        {{0, 50}, {0, 50}, {0, 50, 7}},
        {{0, 0}, {0, 1}, {0, 0}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct parcel *parcel = parcel_new();
        g_autoptr(owned_draft) draft = draft_new(NULL);
        g_autoptr(shared_ledger) expected = ledger_of(cases[i].newer);
        add_difference(parcel, (struct range){0}, cases[i].first);
        add_difference(parcel, cases[i].older, cases[i].newer);
        assert_false(parcel->is_orderly);
        parcel_unpack(&parcel, draft);
        assert_true(root_equal(ledger_root(draft_ledger(draft)), ledger_root(expected)));
    }
}

#define WITH_WRITER(test) cmocka_unit_test_setup_teardown(test, open_writer, close_writer)

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_ledger_follows_its_edits_and_older_ones_stay),
        cmocka_unit_test(test_edits_come_by_place_and_then_in_turn),
        cmocka_unit_test(test_each_side_finds_exactly_what_the_other_lacks),
        cmocka_unit_test(test_every_difference_but_order_changes_the_digest),
        WITH_WRITER(test_a_damaged_file_is_never_read_as_another_state),
        WITH_WRITER(test_an_append_that_breaks_off_leaves_the_older_state),
        WITH_WRITER(test_what_lies_around_damage_is_saved),
        WITH_WRITER(test_a_reader_keeps_up_with_appends_and_rewrites),
        WITH_WRITER(test_a_parcel_is_stored_as_its_ledger_would_be),
        cmocka_unit_test(test_a_parcel_with_repeats_or_tombstones_must_be_unpacked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
