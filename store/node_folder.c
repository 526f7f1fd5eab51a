#include "store/node_folder.h"

#include "io/file.h"

#define GROUP "queue"

static const char *read_secret(GKeyFile *file, const char *key) {
    g_autofree char *value = g_key_file_get_string(file, GROUP, key, NULL);
    return g_intern_string(value);
}

bool node_folder_read(const char *path, struct redis_address *queue, struct error *error) {
    g_autofree char *mark = g_build_filename(path, NODE_MARK, NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) failure = NULL;
    g_autofree char *url = g_key_file_load_from_file(file, mark, G_KEY_FILE_NONE, &failure)
                               ? g_key_file_get_string(file, GROUP, "address", &failure)
                               : NULL;
    if (!url)
        return error_set(error, ERROR_IO, "cannot read %s: %s", mark, failure->message);
    if (!redis_address_parse(url, queue, error))
        return error_prefix(error, "%s", mark);
    queue->user = read_secret(file, "user");
    queue->password = read_secret(file, "password");
    return true;
}

static bool check_use(const char *path, const struct redis_address *queue, struct error *error) {
    struct redis_address earlier = {0};
    if (!folder_is_of_node(path))
        return !folder_holds_data(path) ||
               error_set(error, ERROR_CONFIG,
                         "--data: %s holds the data of a single host; a node needs a new folder",
                         path);
    return node_folder_read(path, &earlier, error) &&
           (redis_identity(&earlier, false) == redis_identity(queue, false) ||
            error_set(error, ERROR_CONFIG, "--data: %s belongs to a node of %s; use a new folder",
                      path, earlier.label));
}

bool node_folder_open(struct folder *folder, const char *path, const struct redis_address *queue,
                      struct error *error) {
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_key_file_set_string(file, GROUP, "address", queue->label);
    if (queue->user)
        g_key_file_set_string(file, GROUP, "user", queue->user);
    if (queue->password)
        g_key_file_set_string(file, GROUP, "password", queue->password);
    g_autofree char *text = g_key_file_to_data(file, NULL, NULL),
                    *mark = g_build_filename(path, NODE_MARK, NULL);
    return folder_open(folder, path, error) && check_use(path, queue, error) &&
           file_replace(mark, text_of(text), error);
}
