#include "bolts/proximity.h"

#include "cli/command.h"
#include "cli/inputs.h"
#include "questions/event_output.h"
#include "topology/supervisor.h"

#include <math.h>

struct proximity_options {
    struct proximity_bolt_config proximity;
    struct records_bolt_config output;
    struct input_options input;
};

static bool run(const struct invocation *invocation, struct error *error) {
    struct proximity_options *options = invocation->config;
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    if (!inputs_add(topology, invocation->operands, &options->input, INPUTS_ANSWERED, spouts,
                    error))
        return false;
    bool is_live = inputs_are_followed(spouts);
    struct node *order = is_live ? NULL : topology_add(topology, "order", &replay_bolt),
                *proximity = topology_add(topology, "proximity", &proximity_bolt);
    options->proximity.counts_drops = true;
    options->proximity.is_filtered = !selection_is_all(&options->input.selection);
    *(struct proximity_bolt_config *)proximity->config = options->proximity;
    if (order) {
        ((struct replay_bolt_config *)order->config)->speed = INFINITY;
        topology_connect(topology, order, proximity);
    }
    inputs_connect(topology, spouts, &options->input, NULL,
                   (struct node *[]){order ? order : proximity, NULL});
    events_write(topology, proximity, options->output, is_live);
    return topology_plan(topology, error) && supervise(topology, NULL, NULL, error);
}

#define AT(member) offsetof(struct proximity_options, member)

static const struct option_spec options[] = {
    {"proximity", OPTION_GROUP, AT(proximity), .group = proximity_bolt_options},
    {"output", OPTION_GROUP, AT(output), .group = records_bolt_options},
    {"input", OPTION_GROUP, AT(input), .group = input_option_table},
    {0},
};

const struct command proximity_command = {
    .name = "proximity",
    .summary = "Writes an event, as a JSON line, when two moving targets come near or part.",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .options = options,
    .config_size = sizeof(struct proximity_options),
    .run = run,
};
