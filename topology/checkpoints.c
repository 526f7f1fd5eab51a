#include "topology/checkpoints.h"

#include "core/limits.h"
#include "io/file.h"
#include "io/folder.h"
#include "topology/beginnings.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    FORMAT = 1
};

static char *path_in_place(const struct checkpoints *checkpoints, uint64_t checkpoint,
                           const char *name) {
    return g_build_filename(checkpoints->data_folder, "checkpoints",
                            checkpoint % 2 ? "odd" : "even", name, NULL);
}

char *checkpoints_place_path(const struct checkpoints *checkpoints, uint64_t checkpoint) {
    return path_in_place(checkpoints, checkpoint, NULL);
}

char *checkpoints_snapshot_path(const struct checkpoints *checkpoints, uint64_t checkpoint,
                                unsigned task) {
    g_autofree char *name = g_strdup_printf("task-%u", task);
    return path_in_place(checkpoints, checkpoint, name);
}

char *checkpoints_aside_path(const struct checkpoints *checkpoints, uint64_t checkpoint,
                             unsigned task) {
    return g_strdup_printf("%s/checkpoints/aside/%" PRIu64 "-task-%u", checkpoints->data_folder,
                           checkpoint, task);
}

static const char *text_member(const cJSON *object, const char *key) {
    return cJSON_GetStringValue(document_member(object, key));
}

/* -1 unless it is a whole number up to `most`. */
static int64_t whole_member(const cJSON *object, const char *key, double most) {
    double number = cJSON_GetNumberValue(document_member(object, key));
    return number >= 0 && number <= most && number == (double)(int64_t)number ? (int64_t)number
                                                                              : -1;
}

static bool check_manifest(const cJSON *manifest, uint64_t place, struct error *error) {
    if (whole_member(manifest, "format", INT32_MAX) > FORMAT)
        return error_set(error, ERROR_INPUT, "it was written by a newer release of Updraft");
    const cJSON *nodes = document_member(manifest, "nodes"), *node;
    int64_t checkpoint = whole_member(manifest, "checkpoint", 1e15);
    bool is_whole = whole_member(manifest, "format", FORMAT) > 0 && checkpoint > 0 &&
                    (uint64_t)checkpoint % 2 == place % 2 && cJSON_IsArray(nodes);
    cJSON_ArrayForEach (node, nodes)
        is_whole &= text_member(node, "id") && text_member(node, "type") &&
                    text_member(node, "identity") &&
                    whole_member(node, "first_task", INT32_MAX) >= 0 &&
                    whole_member(node, "tasks", LIMIT_PARALLELISM) > 0;
    return is_whole || error_set(error, ERROR_INPUT, "it is damaged");
}

/* `*manifest` is NULL if there is none. */
static bool read_manifest(const struct checkpoints *checkpoints, uint64_t place, cJSON **manifest,
                          struct error *error) {
    g_autofree char *path = path_in_place(checkpoints, place, "manifest.json"), *contents = NULL;
    g_autoptr(GError) failure = NULL;
    gsize length;
    if (!g_file_get_contents(path, &contents, &length, &failure))
        return failure->code == G_FILE_ERROR_NOENT ||
               error_set(error, ERROR_IO, "%s", failure->message);
    if ((*manifest = document_parse((struct text){contents, length}, error)) &&
        check_manifest(*manifest, place, error))
        return true;
    error->kind = ERROR_INPUT;
    return error_prefix(error, "%s", path);
}

static bool write_file(const struct checkpoints *checkpoints, const char *path,
                       struct text contents, struct error *error) {
    g_autoptr(GError) failure = NULL;
    g_autofree char *folder = g_path_get_dirname(path);
    /* Without the sync, only a crash of the machine could tear it, and that ends the run anyway. */
    GFileSetContentsFlags flags = checkpoints->is_durable
                                      ? G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE
                                      : G_FILE_SET_CONTENTS_NONE;
    if (!g_file_set_contents_full(path, contents.bytes, (gssize)contents.length, flags, 0600,
                                  &failure))
        return error_set(error, ERROR_IO, "%s", failure->message);
    return !checkpoints->is_durable || path_sync(folder) ||
           error_from_errno(error, "cannot write %s", folder);
}

static bool load_store_id(struct checkpoints *checkpoints, const char *new_id,
                          struct error *error) {
    g_autofree char *path = g_build_filename(checkpoints->data_folder, "checkpoints", "id", NULL);
    g_autofree char *id = NULL;
    if (!g_file_get_contents(path, &id, NULL, NULL)) {
        id = new_id ? g_strdup(new_id) : g_uuid_string_random();
        if (!write_file(checkpoints, path, text_of(id), error))
            return false;
        path_sync(checkpoints->data_folder);
    }
    g_strlcpy(checkpoints->store_id, id, sizeof checkpoints->store_id);
    return true;
}

bool checkpoints_open(struct checkpoints *checkpoints, const char *data_folder, bool is_durable,
                      const char *new_id, struct error *error) {
    *checkpoints = (struct checkpoints){data_folder, is_durable};
    for (uint64_t place = 0; place < 2; place++) {
        g_autofree char *folder = path_in_place(checkpoints, place, NULL);
        g_autoptr(cJSON) manifest = NULL;
        if (!folder_make(folder, error) || !read_manifest(checkpoints, place, &manifest, error))
            return false;
        checkpoints->held[place] =
            manifest ? (uint64_t)whole_member(manifest, "checkpoint", 1e15) : 0;
    }
    return load_store_id(checkpoints, new_id, error);
}

bool checkpoints_seal(struct checkpoints *checkpoints, uint64_t checkpoint,
                      const struct topology *topology, unsigned host, struct error *error) {
    g_autoptr(cJSON) manifest = cJSON_CreateObject();
    cJSON_AddNumberToObject(manifest, "format", FORMAT);
    cJSON_AddNumberToObject(manifest, "checkpoint", (double)checkpoint);
    cJSON *nodes = cJSON_Parse(checkpoints->set_aside ? checkpoints->set_aside : "[]");
    cJSON_AddItemToObject(manifest, "nodes", nodes);
    EACH_NODE (node, topology) {
        if (!node->is_restored)
            continue;
        cJSON *entry = cJSON_CreateObject();
        cJSON_AddStringToObject(entry, "id", node->id);
        cJSON_AddStringToObject(entry, "type", node->component->name);
        cJSON_AddStringToObject(entry, "identity", node_identity(node));
        if (node->traits.paths && checkpoints->beginnings[node->facts.source])
            cJSON_AddRawToObject(entry, "beginnings", checkpoints->beginnings[node->facts.source]);
        cJSON_AddNumberToObject(entry, "first_task", node->first_task);
        cJSON_AddNumberToObject(entry, "tasks", node->parallelism);
        cJSON_AddItemToArray(nodes, entry);
        for (unsigned i = 0; checkpoints->is_durable && node->host == host && i < node->parallelism;
             i++) {
            g_autofree char *path =
                checkpoints_snapshot_path(checkpoints, checkpoint, node->first_task + i);
            if (!path_sync(path))
                return error_from_errno(error, "cannot write %s", path);
        }
    }
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *path = path_in_place(checkpoints, checkpoint, "manifest.json");
    document_print(text, manifest);
    bool sealed =
        write_file(checkpoints, path, buffer_text(text), error) &&
        (!checkpoints->deposit || checkpoints->deposit(checkpoints->context, checkpoint, error));
    /* The next attempt writes over these snapshots, so nothing may vouch for them. */
    if (!sealed)
        unlink(path);
    checkpoints->held[checkpoint % 2] = sealed ? checkpoint : 0;
    return sealed;
}

/* A cluster's files are only looked up in, and each node has its own copies. */
void checkpoints_note_beginnings(struct checkpoints *checkpoints, const struct topology *topology) {
    EACH_NODE (node, topology) {
        if (!checkpoints->is_durable || checkpoints->deposit || !node->is_restored ||
            !node->traits.paths || checkpoints->beginnings[node->facts.source])
            continue;
        g_autoptr(cJSON) beginnings = beginnings_describe(node->traits.paths);
        g_autoptr(GString) text = g_string_new(NULL);
        document_print(text, beginnings);
        checkpoints->beginnings[node->facts.source] = g_intern_string(text->str);
    }
}

cJSON *checkpoints_saved_nodes(const struct checkpoints *checkpoints, uint64_t checkpoint,
                               struct error *error) {
    g_autoptr(cJSON) manifest = NULL;
    if (!read_manifest(checkpoints, checkpoint, &manifest, error))
        return NULL;
    if (whole_member(manifest, "checkpoint", 1e15) == (int64_t)checkpoint)
        return cJSON_DetachItemFromObjectCaseSensitive(manifest, "nodes");
    error_set(error, ERROR_IO, "checkpoint %" PRIu64 " has gone from %s", checkpoint,
              checkpoints->data_folder);
    return NULL;
}

struct saved_node saved_node_of(const cJSON *entry) {
    return (struct saved_node){text_member(entry, "id"),
                               text_member(entry, "type"),
                               text_member(entry, "identity"),
                               document_member(entry, "beginnings"),
                               {(unsigned)whole_member(entry, "first_task", INT32_MAX),
                                (unsigned)whole_member(entry, "tasks", INT32_MAX),
                                (uint64_t)MAX(0, whole_member(entry, "set_aside_from", 1e15))}};
}

/* Copies a saved node's snapshots out of the place that later checkpoints write over. */
static bool set_aside(const struct checkpoints *checkpoints, uint64_t checkpoint, cJSON *saved,
                      struct error *error) {
    struct heritage heritage = saved_node_of(saved).heritage;
    for (unsigned task = heritage.first_task; task < heritage.first_task + heritage.task_count;
         task++) {
        g_autofree char *from = checkpoints_snapshot_path(checkpoints, checkpoint, task);
        g_autofree char *to = checkpoints_aside_path(checkpoints, checkpoint, task);
        g_autofree char *folder = g_path_get_dirname(to);
        /* It is missing if the task ran on another host. */
        g_autoptr(GMappedFile) file = g_mapped_file_new(from, FALSE, NULL);
        if (file && g_mapped_file_get_length(file) > 0 &&
            !(folder_make(folder, error) && write_file(checkpoints, to, mapped_text(file), error)))
            return false;
    }
    cJSON_AddNumberToObject(saved, "set_aside_from", (double)checkpoint);
    return true;
}

bool checkpoints_set_aside(struct checkpoints *checkpoints, uint64_t checkpoint, cJSON *saved_nodes,
                           bool explains, struct error *error) {
    cJSON *left;
    cJSON_ArrayForEach (left, saved_nodes) {
        if (document_member(left, "set_aside_from"))
            continue;
        if (!set_aside(checkpoints, checkpoint, left, error))
            return false;
        if (explains)
            log_line(
                "the saved state of %s (%s) is not used by this run, and is kept for a later one",
                text_member(left, "id"), text_member(left, "identity"));
    }
    g_autoptr(GString) unused = g_string_new(NULL);
    document_print(unused, saved_nodes);
    checkpoints->set_aside = g_intern_string(unused->str);
    return true;
}
