#include "io/folder.h"
#include "store/manifest.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_segments_go_by_week_and_then_by_when_their_reports_came),
        cmocka_unit_test(test_a_reader_keeps_its_listing_until_there_is_a_new_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
