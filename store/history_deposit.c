#include "store/history_deposit.h"

#include "store/bucket_owner.h"

#include <unistd.h>

static bool read_listing(const char *data_folder, struct listing **listing, struct error *error) {
    g_autofree char *folder = g_build_filename(data_folder, HISTORY_FOLDER, NULL),
                    *format = g_build_filename(folder, FORMAT_NAME, NULL);
    return !g_file_test(format, G_FILE_TEST_EXISTS) || manifest_read(folder, listing, error);
}

static GHashTable *new_set(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
}

static void add_to_set(GHashTable *set, uint64_t segment) {
    if (segment)
        g_hash_table_add(set, g_memdup2(&segment, sizeof segment));
}

bool history_deposit_open(struct history_deposit *deposit, const char *data_folder,
                          struct error *error) {
    deposit->dropped = new_set();
    if (!read_listing(data_folder, &deposit->stored, error))
        return false;
    g_autoptr(GHashTable) listed = new_set();
    if (deposit->stored)
        EACH_FACTS (facts, deposit->stored)
            add_to_set(listed, facts->name);
    /* What an earlier run here has left must not doom objects: Redis may have lost that run. */
    g_autofree char *folder = g_build_filename(data_folder, HISTORY_FOLDER, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        uint64_t keys = segment_number_in(name, KEYS_SUFFIX),
                 mark = segment_number_in(name, DROPPED_SUFFIX);
        if (keys ? !g_hash_table_contains(listed, &keys) : g_hash_table_contains(listed, &mark))
            unlink(path);
    }
    return true;
}

void history_deposit_close(struct history_deposit *deposit) {
    listing_release(deposit->listed);
    listing_release(deposit->stored);
    g_clear_pointer(&deposit->dropped, g_hash_table_unref);
}

static void add(GTree *files, const char *name, GBytes *contents) {
    g_tree_insert(files, g_build_filename(HISTORY_FOLDER, name, NULL), contents);
}

/* Keys are written before an upload, and only for a segment in the manifest. So if a manifest that
 * is read after them lacks it, it is gone for good, though no deposit may have seen it sealed. */
bool history_deposit_list(struct history_deposit *deposit, const char *data_folder, GTree *files,
                          struct error *error) {
    static const char *const settings[] = {FORMAT_NAME, SETTINGS_NAME, PUBLISHED_NAME, NULL};
    g_autofree char *folder = g_build_filename(data_folder, HISTORY_FOLDER, NULL);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    g_hash_table_remove_all(deposit->dropped);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        add_to_set(deposit->dropped,
                   segment_number_in(name, KEYS_SUFFIX) | segment_number_in(name, DROPPED_SUFFIX));
        if (g_strv_contains(settings, name))
            add(files, name, NULL);
    }
    if (deposit->stored)
        EACH_FACTS (facts, deposit->stored)
            add_to_set(deposit->dropped, facts->is_sealed ? facts->name : 0);
    if (!read_listing(data_folder, &deposit->listed, error))
        return false;
    if (!deposit->listed)
        return true;
    add(files, MANIFEST_NAME, g_string_free_to_bytes(listing_encode(deposit->listed)));
    EACH_FACTS (facts, deposit->listed) {
        g_autofree char *name = segment_file_name(facts->name, SEGMENT_SUFFIX);
        g_hash_table_remove(deposit->dropped, &facts->name);
        if (!facts->is_sealed)
            add(files, name, NULL);
    }
    g_autoptr(GList) dropped = g_hash_table_get_keys(deposit->dropped);
    for (const GList *link = dropped; link; link = link->next) {
        g_autofree char *name = segment_file_name(load_word(link->data), DROPPED_SUFFIX);
        add(files, name, g_bytes_new(NULL, 0));
    }
    return true;
}

void history_deposit_confirm(struct history_deposit *deposit, const char *data_folder) {
    if (!deposit->listed)
        return;
    listing_release(deposit->stored);
    deposit->stored = listing_share(deposit->listed);
    g_autoptr(GList) dropped = g_hash_table_get_keys(deposit->dropped);
    for (const GList *link = dropped; link; link = link->next) {
        g_autofree char *name = segment_file_name(load_word(link->data), DROPPED_SUFFIX),
                        *path = g_build_filename(data_folder, HISTORY_FOLDER, name, NULL);
        /* Its age counts. If this fails, the objects only stay. */
        if (access(path, F_OK) != 0)
            g_file_set_contents(path, "", 0, NULL);
    }
}
