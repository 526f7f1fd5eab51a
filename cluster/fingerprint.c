#include "cluster/fingerprint.h"

#include "core/hash.h"
#include "io/redis_address.h"
#include "topology/link.h"

static uint64_t hash_value(const struct setting *setting) {
    g_autoptr(GMappedFile) file =
        setting->is_file && g_file_test(setting->text, G_FILE_TEST_IS_REGULAR)
            ? g_mapped_file_new(setting->text, FALSE, NULL)
            : NULL;
    return hash_text(file ? mapped_text(file) : text_of(setting->text));
}

/* The order of a command line's flags means nothing, but that of one flag's uses does. */
static int compare_names(const void *a, const void *b) {
    return strcmp(((const struct setting *)a)->name, ((const struct setting *)b)->name);
}

uint64_t cluster_fingerprint(const struct run *run, const struct topology *model,
                             const struct redis_address *queue) {
    g_autoptr(GString) text = g_string_new(run->topology->hosts->public_key);
    g_autoptr(GArray) settings = g_array_copy(model->settings);
    g_array_sort(settings, compare_names);
    buffer_append(text, BYTES_OF((uint64_t){link_fingerprint(run)}));
    buffer_append(text, BYTES_OF(queue->replica_count));
    for (guint i = 0; i < settings->len; i++) {
        const struct setting *setting = &g_array_index(settings, struct setting, i);
        g_string_append(text, setting->name);
        buffer_append(text, BYTES_OF((uint64_t){hash_value(setting)}));
    }
    return hash_text(buffer_text(text));
}
