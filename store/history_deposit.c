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
    deposit->inherited = new_set();
    if (!read_listing(data_folder, &deposit->stored, error))
        return false;
    g_autofree char *folder = g_build_filename(data_folder, HISTORY_FOLDER, NULL);
    g_autoptr(GHashTable) listed = new_set();
    bool has_bucket = bucket_is_set(folder);
    if (deposit->stored)
        EACH_FACTS (facts, deposit->stored) {
            add_to_set(listed, facts->name);
            add_to_set(deposit->inherited, has_bucket && !facts->is_sealed ? facts->name : 0);
        }
    /* What an earlier run here has left must not doom objects: Redis may have lost that run. */
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        uint64_t keys = segment_number_in(name, KEYS_SUFFIX),
                 mark = segment_number_in(name, DROPPED_SUFFIX);
        if (g_str_has_prefix(name, DEPOSITED_NAME) ||
            (keys ? !g_hash_table_contains(listed, &keys) : g_hash_table_contains(listed, &mark)))
            unlink(path);
    }
    return true;
}

void history_deposit_close(struct history_deposit *deposit) {
    listing_release(deposit->listed);
    listing_release(deposit->stored);
    g_clear_pointer(&deposit->dropped, g_hash_table_unref);
    g_clear_pointer(&deposit->inherited, g_hash_table_unref);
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
            if (facts->is_sealed || g_hash_table_contains(deposit->inherited, &facts->name))
                add_to_set(deposit->dropped, facts->name);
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

/* If this fails, sealing waits for the next try. */
static void note_deposited(struct history_deposit *deposit, const char *data_folder) {
    g_autofree char *folder = g_build_filename(data_folder, HISTORY_FOLDER, NULL),
                    *path = g_build_filename(folder, DEPOSITED_NAME, NULL);
    if (deposit->noted_version == deposit->stored->version || !bucket_is_set(folder))
        return;
    g_autoptr(GString) names = g_string_new(NULL);
    EACH_FACTS (facts, deposit->stored)
        if (!facts->is_sealed)
            buffer_append(names, BYTES_OF(facts->name));
    if (g_file_set_contents_full(path, names->str, (gssize)names->len, G_FILE_SET_CONTENTS_NONE,
                                 0600, NULL))
        deposit->noted_version = deposit->stored->version;
}

bool history_has_deposited(const char *folder, uint64_t segment) {
    g_autofree char *path = g_build_filename(folder, DEPOSITED_NAME, NULL), *names = NULL;
    size_t length = 0;
    g_file_get_contents(path, &names, &length, NULL);
    for (size_t at = 0; at + sizeof segment <= length; at += sizeof segment)
        if (load_word(names + at) == segment)
            return true;
    return false;
}

void history_deposit_confirm(struct history_deposit *deposit, const char *data_folder) {
    if (!deposit->listed)
        return;
    listing_release(deposit->stored);
    deposit->stored = listing_share(deposit->listed);
    note_deposited(deposit, data_folder);
    g_autoptr(GList) dropped = g_hash_table_get_keys(deposit->dropped);
    for (const GList *link = dropped; link; link = link->next) {
        g_autofree char *name = segment_file_name(load_word(link->data), DROPPED_SUFFIX),
                        *path = g_build_filename(data_folder, HISTORY_FOLDER, name, NULL);
        /* Its age counts. If this fails, the objects only stay. */
        if (access(path, F_OK) != 0)
            g_file_set_contents(path, "", 0, NULL);
    }
}
