#include "store/manifest.h"

#include "core/names.h"
#include "core/value_order.h"
#include "io/file.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

/* Stored. The segments' facts follow, and then the fields' names, each ending with a NUL. */
struct header {
    uint64_t checksum; /* Of all that follows it. */
    uint64_t last_order, segment_count;
};

struct listing *listing_new(void) {
    struct listing *listing = g_atomic_rc_box_new0(struct listing);
    listing->segments = g_array_new(FALSE, FALSE, sizeof(struct segment_facts));
    listing->fields = names_new_owning();
    return listing;
}

struct listing *listing_share(struct listing *listing) {
    return g_atomic_rc_box_acquire(listing);
}

static void clear_listing(void *pointer) {
    g_array_unref(((struct listing *)pointer)->segments);
    g_ptr_array_unref(((struct listing *)pointer)->fields);
}

void listing_release(struct listing *listing) {
    if (listing)
        g_atomic_rc_box_release_full(listing, clear_listing);
}

size_t listing_week_end(const struct listing *listing, size_t start) {
    const struct segment_facts *all = (void *)listing->segments->data;
    size_t end = start;
    while (end < listing->segments->len && all[end].week == all[start].week)
        end++;
    return end;
}

static uint64_t checksum_of(struct text file) {
    return XXH3_64bits(file.bytes + sizeof(uint64_t), file.length - sizeof(uint64_t));
}

struct listing *listing_decode(struct text file) {
    struct header header;
    if (file.length < sizeof header || load_word(file.bytes) != checksum_of(file))
        return NULL;
    memcpy(&header, file.bytes, sizeof header);
    struct text rest = text_after(file, sizeof header);
    if (header.segment_count > rest.length / sizeof(struct segment_facts))
        return NULL;
    struct listing *listing = listing_new();
    listing->version = header.checksum;
    listing->last_order = header.last_order;
    g_array_append_vals(listing->segments, rest.bytes, (guint)header.segment_count);
    for (rest = text_after(rest, header.segment_count * sizeof(struct segment_facts));
         rest.length > 0;) {
        struct text name = text_take_until(&rest, '\0');
        g_ptr_array_add(listing->fields, g_strndup(name.bytes, name.length));
    }
    return listing;
}

static bool is_current(const char *path, const struct listing *listing) {
    uint64_t checksum;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_same = read(descriptor, &checksum, sizeof checksum) == sizeof checksum &&
                   checksum == listing->version;
    close(descriptor);
    return is_same;
}

bool manifest_read(const char *folder, struct listing **listing, struct error *error) {
    g_autofree char *path = g_build_filename(folder, MANIFEST_NAME, NULL), *bytes = NULL;
    g_autoptr(GError) failure = NULL;
    size_t length;
    if (*listing && is_current(path, *listing))
        return true;
    g_clear_pointer(listing, listing_release);
    if (!g_file_get_contents(path, &bytes, &length, &failure) &&
        failure->code != G_FILE_ERROR_NOENT)
        return error_set(error, ERROR_IO, "%s", failure->message);
    return (bytes && (*listing = listing_decode((struct text){bytes, length}))) ||
           error_set(error, ERROR_INPUT, "%s is %s; restore the history from a backup", path,
                     bytes ? "damaged" : "missing");
}

GString *listing_encode(const struct listing *listing) {
    struct header header = {0, listing->last_order, listing->segments->len};
    GString *file = g_string_new_len((const char *)&header, sizeof header);
    g_string_append_len(file, listing->segments->data,
                        (gssize)(header.segment_count * sizeof(struct segment_facts)));
    for (char **name = (char **)listing->fields->pdata; *name; name++)
        buffer_append(file, (struct text){*name, strlen(*name) + 1});
    header.checksum = checksum_of(buffer_text(file));
    memcpy(file->str, &header, sizeof header);
    return file;
}

bool manifest_write(const char *folder, const struct listing *listing, struct error *error) {
    g_autofree char *path = g_build_filename(folder, MANIFEST_NAME, NULL);
    g_autoptr(GString) file = listing_encode(listing);
    return file_replace(path, buffer_text(file), error);
}

static int compare_facts(const void *a_pointer, const void *b_pointer) {
    const struct segment_facts *a = a_pointer, *b = b_pointer;
    return a->week != b->week ? THREE_WAY(a->week, b->week) : THREE_WAY(a->order, b->order);
}

static void add_fields(struct listing *listing, GHashTable *known, const char *const *names) {
    for (; names && *names; names++)
        if (g_hash_table_add(known, (void *)*names))
            g_ptr_array_add(listing->fields, g_strdup(*names));
}

struct listing *listing_change(const struct listing *listing, struct manifest_change change) {
    struct listing *changed = listing_new();
    g_autoptr(GHashTable) removed = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    changed->last_order = listing->last_order;
    for (size_t i = 0; i < change.removed_count; i++)
        g_hash_table_add(removed, (void *)&change.removed[i].name);
    EACH_FACTS (facts, listing)
        g_array_append_vals(changed->segments, facts,
                            !g_hash_table_contains(removed, &facts->name));
    for (size_t i = 0; i < change.added_count; i++) {
        struct segment_facts facts = change.added[i];
        facts.order = facts.order ? facts.order : changed->last_order + 1;
        changed->last_order = MAX(changed->last_order, facts.order);
        g_array_append_val(changed->segments, facts);
    }
    g_array_sort(changed->segments, compare_facts);
    add_fields(changed, known, (void *)listing->fields->pdata);
    add_fields(changed, known, change.fields);
    return changed;
}
