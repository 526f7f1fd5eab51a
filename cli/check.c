#include "cli/catalogue.h"
#include "cli/command.h"
#include "extensions/plugin.h"
#include "extensions/subscription.h"
#include "layers/shelf.h"
#include "topology/topology_file.h"

#include <stdio.h>

static bool run(const struct command *command, void *options, const char *const *operands,
                struct error *error) {
    (void)command;
    g_autoptr(owned_topology) topology = topology_load(operands[0], catalogue, error);
    g_autoptr(GString) graph = g_string_new(NULL);
    (void)options;
    if (!topology)
        return false;
    EACH_NODE (node, topology)
        if (!plugin_check(node, error) || !subscriptions_check(topology, node, error))
            return error_prefix(error, "%s", operands[0]);
    if (!shelf_check_topology(topology, error))
        return error_prefix(error, "%s", operands[0]);
    topology_print(topology, graph);
    (void)fputs(graph->str, stdout);
    return true;
}

const struct command check_command = {
    .name = "check",
    .operands = "TOPOLOGY.json",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Checks a topology file and prints its graph.",
    .run = run,
};
