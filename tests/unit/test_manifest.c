#include "io/folder.h"
#include "store/bucket.h"
#include "store/history.h"
#include "store/history_deposit.h"
#include "support.h"

static void apply(struct listing **listing, struct manifest_change change) {
    g_autoptr(shared_listing) old = *listing;
    *listing = listing_change(old, change);
}

/* The names are those of the segments, as digits. */
static void assert_lists(const struct listing *listing, const char *names, const char *fields) {
    g_autoptr(GString) found = g_string_new(NULL);
    g_autofree char *joined = g_strjoinv(",", (char **)listing->fields->pdata);
    EACH_FACTS (facts, listing)
        g_string_append_printf(found, "%" PRIu64, facts->name);
    assert_string_equal(found->str, names);
    assert_string_equal(joined, fields);
}

static void test_segments_go_by_week_and_then_by_when_their_reports_came(void **state) {
    (void)state;
    const struct segment_facts added[] = {
        {1, .week = 5}, {2, .week = -1}, {3, .week = 5}, {4, .week = WEEK_UNTIMED}, {5, .week = 5}};
    const struct segment_facts merged = {6, .order = 3, .week = 5}, later = {7, .week = 5};
    g_autoptr(shared_listing) listing = listing_new();
    apply(&listing, (struct manifest_change){.added = added,
                                             .added_count = 5,
                                             .fields = (const char *[]){"b", "", NULL}});
    assert_lists(listing, "42135", "b,");
    apply(&listing,
          (struct manifest_change){(struct segment_facts[]){added[0], added[2]}, &merged, 2, 1});
    assert_lists(listing, "4265", "b,");
    apply(&listing,
          (struct manifest_change){&added[1], &later, 1, 1, (const char *[]){"a", "b", NULL}});
    assert_lists(listing, "4657", "b,,a");
}

static void test_a_reader_keeps_its_listing_until_there_is_a_new_one(void **state) {
    (void)state;
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autoptr(shared_listing) written = listing_new(), found = NULL;
    struct error error;
    assert_false(manifest_read(folder, &found, &error));
    assert_true(manifest_write(folder, written, &error) && manifest_read(folder, &found, &error));
    g_autoptr(shared_listing) first = listing_share(found);
    assert_true(manifest_read(folder, &found, &error));
    assert_ptr_equal(found, first);

    apply(&written, (struct manifest_change){.added = &(struct segment_facts){1},
                                             .added_count = 1,
                                             .fields = (const char *[]){"a", "", NULL}});
    assert_true(manifest_write(folder, written, &error) && manifest_read(folder, &found, &error));
    assert_lists(found, "1", "a,");
    assert_int_equal(found->last_order, 1);
    assert_lists(first, "", "");
    folder_remove(folder);
}

static int compare_paths(const void *a, const void *b, void *context) {
    (void)context;
    return strcmp(a, b);
}

/* Returns the marks that go to the vault. */
static char *deposit_marks(struct history_deposit *deposit, const char *data_folder) {
    g_autoptr(GTree) files =
        g_tree_new_full(compare_paths, NULL, g_free, (GDestroyNotify)g_bytes_unref);
    GString *marks = g_string_new(NULL);
    assert_true(history_deposit_list(deposit, data_folder, files, &(struct error){0}));
    for (GTreeNode *file = g_tree_node_first(files); file; file = g_tree_node_next(file))
        if (g_str_has_suffix(g_tree_node_key(file), DROPPED_SUFFIX))
            g_string_append(marks, g_tree_node_key(file));
    history_deposit_confirm(deposit, data_folder);
    return g_string_free(marks, FALSE);
}

static void test_what_an_earlier_holder_may_have_uploaded_is_marked_when_it_goes(void **state) {
    (void)state;
    const struct segment_facts inherited = {1}, own = {2}, merged = {3};
    g_autofree char *data_folder = g_dir_make_tmp(NULL, NULL);
    struct history_deposit deposit = {0};
    struct error error;
    g_autoptr(shared_history) history = history_open(data_folder, true, &error);
    const char *folder = history_folder(history);
    assert_true(bucket_write(folder, &(struct bucket_settings){{"s3://bucket"}}, &error));
    assert_true(history_change(history, (struct manifest_change){NULL, &inherited, 0, 1}, &error));
    assert_true(history_deposit_open(&deposit, data_folder, &error));

    assert_true(history_change(history, (struct manifest_change){NULL, &own, 0, 1}, &error));
    assert_false(history_has_deposited(folder, own.name));
    g_autofree char *before = deposit_marks(&deposit, data_folder);
    assert_string_equal(before, "");
    assert_true(history_has_deposited(folder, own.name));

    struct manifest_change merge = {(struct segment_facts[]){inherited, own}, &merged, 2, 1};
    assert_true(history_change(history, merge, &error));
    g_autofree char *after = deposit_marks(&deposit, data_folder);
    assert_string_equal(after, "history/0000000000000001.dropped");
    history_deposit_close(&deposit);
    folder_remove(data_folder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_segments_go_by_week_and_then_by_when_their_reports_came),
        cmocka_unit_test(test_a_reader_keeps_its_listing_until_there_is_a_new_one),
        cmocka_unit_test(test_what_an_earlier_holder_may_have_uploaded_is_marked_when_it_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
