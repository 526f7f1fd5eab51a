#include "bolts/fence.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "questions/event_output.h"
#include "topology/supervisor.h"

struct fences_options {
    struct fence_bolt_config fence;
    struct records_bolt_config output;
    struct input_options input;
};

static bool run(const struct invocation *invocation, struct error *error) {
    struct fences_options *options = invocation->config;
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    if (!options->fence.path)
        return error_set(error, ERROR_CONFIG, "--zones is required; see updraft fences --help");
    if (!inputs_add(topology, invocation->operands, &options->input, INPUTS_ANSWERED, spouts,
                    error))
        return false;
    struct node *fence = topology_add(topology, "fence", &fence_bolt);
    options->fence.counts_drops = true;
    *(struct fence_bolt_config *)fence->config = options->fence;
    fence->parallelism = inputs_bolt_parallelism(&options->input);
    inputs_connect(topology, spouts, &options->input, NULL, (struct node *[]){fence, NULL});
    events_write(topology, fence, options->output, inputs_are_followed(spouts));
    return topology_plan(topology, error) && supervise(topology, NULL, NULL, error);
}

#define AT(member) offsetof(struct fences_options, member)

static const struct option_spec options[] = {
    {"fence", OPTION_GROUP, AT(fence), .group = fence_bolt_options},
    {"output", OPTION_GROUP, AT(output), .group = records_bolt_options},
    {"input", OPTION_GROUP, AT(input), .group = input_option_table},
    {0},
};

const struct command fences_command = {
    .name = "fences",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Writes an event, as a JSON line, when a target enters, leaves or dwells in a zone.",
    .options = options,
    .config_size = sizeof(struct fences_options),
    .run = run,
};
