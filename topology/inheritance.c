#include "topology/inheritance.h"

#include "io/redis_address.h"
#include "topology/beginnings.h"

/* Takes the first saved node that fits out of the list. */
static cJSON *take_match(cJSON *saved_nodes, const struct node *node, bool by_id,
                         bool by_identity) {
    cJSON *saved;
    cJSON_ArrayForEach (saved, saved_nodes)
        if (strcmp(saved_node_of(saved).type, node->component->name) == 0 &&
            (!by_id || strcmp(saved_node_of(saved).id, node->id) == 0) &&
            (!by_identity || strcmp(saved_node_of(saved).identity, node_identity(node)) == 0))
            return cJSON_DetachItemViaPointer(saved_nodes, saved);
    return NULL;
}

/* A saved source that has read some of the same input as this one will, or NULL. */
static const cJSON *find_overlap(const cJSON *saved_nodes, const struct node *node) {
    g_auto(GStrv) parts = g_strsplit(node_identity(node), " + ", -1);
    const cJSON *saved;
    cJSON_ArrayForEach (saved, saved_nodes) {
        if (node->traits.queue && strcmp(saved_node_of(saved).type, node->component->name) == 0 &&
            redis_identities_overlap(saved_node_of(saved).identity, node_identity(node)))
            return saved;
        g_auto(GStrv) saved_parts = g_strsplit(saved_node_of(saved).identity, " + ", -1);
        for (char **part = parts; *part; part++)
            if (strcmp(*part, PIPE_IDENTITY) != 0 &&
                g_strv_contains((const char **)saved_parts, *part))
                return saved;
    }
    return NULL;
}

/* Fails if starting afresh would throw state away, or count input twice. */
static bool check_newcomer(const struct checkpoints *checkpoints, cJSON *saved_nodes,
                           const struct node *node, struct error *error) {
    const cJSON *overlap = node_is_source(node) ? find_overlap(saved_nodes, node) : NULL;
    if (overlap && node->traits.queue)
        return error_set(error, ERROR_CONFIG,
                         "%s has already counted %s; read the queue as before, or use another data "
                         "directory",
                         checkpoints->data_folder, saved_node_of(overlap).identity);
    if (overlap)
        return error_set(
            error, ERROR_CONFIG,
            "%s has already counted %s, at another speed or among other files; name only new "
            "files, or use another data directory",
            checkpoints->data_folder, saved_node_of(overlap).identity);
    cJSON_ArrayForEach (overlap, saved_nodes) {
        const char *path = node->traits.paths ? beginnings_find(saved_node_of(overlap).beginnings,
                                                                node->traits.paths)
                                              : NULL;
        if (path)
            return error_set(error, ERROR_CONFIG,
                             "%s has already counted how %s begins, when it read %s; name only new "
                             "files, or use another data directory",
                             checkpoints->data_folder, path, saved_node_of(overlap).identity);
    }
    g_autoptr(cJSON) changed = node_is_source(node) || !node->traits.gives
                                   ? NULL
                                   : take_match(saved_nodes, node, true, false);
    return !changed || error_set(error, ERROR_CONFIG,
                                 "bolt \"%s\": %s holds its state for %s, not %s; change it back, "
                                 "or use another data directory",
                                 node->id, checkpoints->data_folder,
                                 saved_node_of(changed).identity, node_identity(node));
}

bool inheritance_settle(struct checkpoints *checkpoints, uint64_t checkpoint,
                        const struct topology *topology, bool explains, struct heritage *heritages,
                        struct error *error) {
    memset(heritages, 0, topology->task_count * sizeof *heritages);
    checkpoints->set_aside = NULL;
    checkpoints_note_beginnings(checkpoints, topology);
    if (checkpoint == 0)
        return true;
    g_autoptr(cJSON) saved_nodes = checkpoints_saved_nodes(checkpoints, checkpoint, error);
    if (!saved_nodes)
        return false;
    /* A node that has only been renamed keeps its state. */
    for (int by_id = 1; by_id >= 0; by_id--)
        EACH_NODE (node, topology) {
            struct heritage *heritage = &heritages[node->first_task];
            g_autoptr(cJSON) saved = node->is_restored && heritage->task_count == 0
                                         ? take_match(saved_nodes, node, by_id, true)
                                         : NULL;
            if (saved)
                *heritage = saved_node_of(saved).heritage;
        }
    EACH_NODE (node, topology) {
        if (!node->is_restored || heritages[node->first_task].task_count > 0)
            continue;
        if (!check_newcomer(checkpoints, saved_nodes, node, error))
            return false;
        if (explains)
            log_line("%s is not in the checkpoint, so it starts %s", node->id,
                     node_is_source(node) ? "at the beginning of its input" : "empty");
    }
    return checkpoints_set_aside(checkpoints, checkpoint, saved_nodes, explains, error);
}
