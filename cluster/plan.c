#include "cluster/plan.h"

#include "bolts/archive.h"
#include "bolts/event_log.h"
#include "cluster/event_spout.h"
#include "spouts/redis.h"
#include "topology/shares.h"
#include "topology/splitting.h"

enum {
    /* A partition keeps its events this far beyond their delivery, in case Redis loses some. */
    FORWARDED_LOG_BYTES = 8 << 20
};

static bool check_spout(const struct node *node, const struct redis_address **queue,
                        struct error *error) {
    const struct traits *traits = &node->traits;
    if (!traits->queue)
        return (!traits->is_endless && !traits->cannot_replay) ||
               error_set(
                   error, ERROR_CONFIG,
                   "every node would read it; put its reports in the queue with updraft send");
    const struct redis_spout_config *config = node->config;
    if (*queue)
        return error_set(error, ERROR_CONFIG, "nodes share one queue, and this is a second");
    *queue = traits->queue;
    if (config->drains || config->peeks)
        return error_set(error, ERROR_CONFIG, "nodes can neither drain nor peek");
    return redis_names_every_partition(*queue) ||
           error_set(
               error, ERROR_CONFIG,
               "nodes share the partitions of a queue, so its address needs partitions=N, and "
               "no partition=I");
}

static bool check_bolt(const struct topology *model, const struct node *node, enum split *splits,
                       struct error *error) {
    if (!split_follow(model, node, splits, error))
        return false;
    return node->component != &archive_bolt ||
           !((struct archive_bolt_config *)node->config)->data ||
           error_set(error, ERROR_CONFIG, "the history is the cluster's, so leave data out");
}

static bool check_nodes(const struct topology *model, enum split *splits,
                        const struct redis_address **queue, struct error *error) {
    EACH_NODE (node, model) {
        bool is_spout = component_is_spout(node->component);
        if (is_spout)
            splits[topology_index_of(model, node)] =
                node->traits.queue ? SPLIT_BY_ID : SPLIT_COPIED;
        if (is_spout && !check_spout(node, queue, error))
            return error_prefix(error, "spout \"%s\"", node->id);
        if (!is_spout && *queue && !check_bolt(model, node, splits, error))
            return error_prefix(error, "bolt \"%s\"", node->id);
    }
    EACH_NODE (node, model)
        if (node->traits.is_endless && !node->is_restored)
            return error_set(error, ERROR_CONFIG,
                             "\"%s\" feeds a bolt that holds all its input until the end",
                             node->id);
    return !model->hosts[0].name ||
           error_set(error, ERROR_CONFIG,
                     "nodes find each other, so the topology must list no hosts");
}

/* `copies` has a node or NULL for each of the model's. */
static void copy_streams(const struct topology *model, struct node *const *copies,
                         struct topology *topology) {
    EACH_STREAM (stream, model) {
        struct node *from = copies[topology_index_of(model, stream->from)],
                    *to = copies[topology_index_of(model, stream->to)];
        if (from && to)
            *topology_connect(topology, from, to) = (struct stream){
                from,           to,           stream->grouping, g_strdupv(stream->fields),
                stream->output, stream->input};
    }
}

struct topology *plan_picture(const struct topology *model, const struct redis_address **queue,
                              struct error *error) {
    g_autofree enum split *splits = g_new0(enum split, model->nodes->len);
    g_autofree struct node **copies = g_new0(struct node *, model->nodes->len);
    *queue = NULL;
    if (!check_nodes(model, splits, queue, error))
        return NULL;
    if (!*queue) {
        error_set(error, ERROR_CONFIG, PLAN_NO_QUEUE);
        return NULL;
    }
    struct topology *picture = topology_new();
    picture->is_from_file = model->is_from_file;
    picture->partition_count = (unsigned)(*queue)->partition_count;
    memcpy(picture->source_expire_ms, model->source_expire_ms, sizeof picture->source_expire_ms);
    for (guint i = 0; i < model->nodes->len; i++) {
        const struct node *original = model->nodes->pdata[i];
        struct node *node = copies[i] = topology_borrow(picture, original);
        node->traits = original->traits;
        node->facts = original->facts;
        node->is_restored = original->is_restored;
        node->is_gathering = splits[i] == SPLIT_GATHERED;
        node->facts.count = node->parallelism = node->is_gathering ? 1 : picture->partition_count;
        node->first_task = picture->task_count;
        picture->task_count += node->parallelism;
    }
    copy_streams(model, copies, picture);
    return picture;
}

static void fit_to_partition(struct node *node, const struct node *original,
                             const struct redis_address *queue, unsigned partition) {
    if (original->traits.queue)
        ((struct redis_spout_config *)node->config)->queue.partition = (int)partition;
    if (node->component == &archive_bolt) {
        int64_t *bytes = &((struct archive_bolt_config *)node->config)->retention.bytes;
        *bytes = (*bytes + queue->partition_count - 1) / queue->partition_count;
    }
    if (original->traits.logs_events)
        *(struct events_bolt_config *)node->config =
            (struct events_bolt_config){.retention = {.bytes = FORWARDED_LOG_BYTES},
                                        .stream = event_spout_stream(queue, partition),
                                        .is_forwarded = true};
}

struct topology *plan_share(const struct topology *model, const struct topology *picture,
                            const struct redis_address *queue, unsigned share,
                            struct error *error) {
    g_autoptr(owned_topology) topology = topology_new();
    g_autofree struct node **copies = g_new0(struct node *, model->nodes->len);
    bool gathers = share == picture->partition_count;
    topology->is_from_file = model->is_from_file;
    topology->first_task_index = gathers ? 0 : share;
    for (guint i = 0; i < model->nodes->len; i++) {
        const struct node *original = model->nodes->pdata[i], *pictured = picture->nodes->pdata[i];
        if (pictured->is_gathering != gathers && !original->traits.logs_events)
            continue;
        struct node *node = copies[i] = topology_borrow(topology, original);
        if (!gathers) {
            fit_to_partition(node, original, queue, share);
        } else if (original->traits.logs_events) {
            struct node *spout = topology_add(topology, "all partitions", &event_spout);
            *(struct event_spout_config *)spout->config = (struct event_spout_config){
                *queue, original->facts.input_parts & PART_REPORT, original->facts.inflow.fields};
            spout->parallelism = picture->partition_count;
            topology_connect(topology, spout, node);
        }
    }
    copy_streams(model, copies, topology);
    if (!topology_plan(topology, error))
        return NULL;
    topology_serve(topology, true);
    return g_steal_pointer(&topology);
}

bool plan_find_task(const struct topology *picture, unsigned task, const struct topology *own,
                    unsigned share, unsigned *own_task) {
    if (share_of_task(picture, task) != share)
        return false;
    EACH_NODE (node, own)
        if (strcmp(node->id, topology_node_of_task(picture, task)->id) == 0)
            *own_task = node->first_task;
    return true;
}
