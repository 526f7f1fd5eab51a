#include "bolts/records.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "topology/supervisor.h"

struct query_options {
    struct records_bolt_config records;
    struct input_options input;
};

static bool run(void *pointer, const char *const *inputs, struct error *error) {
    const struct query_options *options = pointer;
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    if (!inputs_add(topology, inputs, &options->input,
                    options->records.counts ? INPUTS_ANSWERED : INPUTS_ANSWERED_IN_ORDER, spouts,
                    error))
        return false;
    struct node *records = topology_add(topology, "out", &records_bolt);
    *(struct records_bolt_config *)records->config = options->records;
    inputs_connect(topology, spouts, &options->input, NULL, records);
    return topology_plan(topology, error) && supervise(topology, NULL, NULL, error);
}

static const struct option_spec options[] = {
    {"records", OPTION_GROUP, offsetof(struct query_options, records),
     .group = records_bolt_options},
    {"input", OPTION_GROUP, offsetof(struct query_options, input), .group = input_option_table},
    {0},
};

const struct command query_command = {
    .name = "query",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Writes the valid records of the inputs, or counts them.",
    .options = options,
    .config_size = sizeof(struct query_options),
    .run = run,
};
