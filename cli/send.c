#include "bolts/queue.h"
#include "bolts/replay.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "spouts/history.h"
#include "topology/supervisor.h"

#include <math.h>

struct send_options {
    struct queue_bolt_config queue;
    struct input_options input;
};

static bool run(const struct invocation *invocation, struct error *error) {
    const struct send_options *options = invocation->config;
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    if (!inputs_add(topology, invocation->operands, &options->input, INPUTS_FORWARDED, spouts,
                    error))
        return false;
    struct node *queue = topology_add(topology, "queue", &queue_bolt);
    *(struct queue_bolt_config *)queue->config = options->queue;
    /* A history is read in no set order, and a queue's readers need each target's. */
    bool is_sorted = false;
    for (guint i = 0; i < spouts->len; i++)
        is_sorted |= ((const struct node *)spouts->pdata[i])->component == &history_spout;
    inputs_connect(topology, spouts, &options->input,
                   is_sorted ? &(struct replay_bolt_config){INFINITY} : NULL,
                   (struct node *[]){queue, NULL});
    if (!topology_plan(topology, error))
        return false;
    EACH_NODE (node, topology)
        if (node->traits.queue &&
            redis_identities_overlap(redis_identity(node->traits.queue, false),
                                     queue->traits.identity))
            return error_set(error, ERROR_CONFIG, "--to names a queue that is also an input");
    return supervise(topology, NULL, NULL, error);
}

static const struct option_spec options[] = {
    {"queue", OPTION_GROUP, offsetof(struct send_options, queue), .group = queue_bolt_options},
    {"input", OPTION_GROUP, offsetof(struct send_options, input), .group = input_option_table},
    {0},
};

const struct command send_command = {
    .name = "send",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Puts the reports of files and feeds in a Redis queue.",
    .options = options,
    .config_size = sizeof(struct send_options),
    .run = run,
};
