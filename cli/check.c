#include "cli/catalogue.h"
#include "cli/command.h"
#include "cli/print.h"
#include "extensions/plugin.h"
#include "extensions/subscription.h"
#include "layers/shelf.h"
#include "topology/splitting.h"
#include "topology/topology_file.h"

static bool run(const struct invocation *invocation, struct error *error) {
    g_autoptr(owned_topology) topology = topology_load(invocation->operands[0], catalogue, error);
    g_autoptr(GString) graph = g_string_new(NULL);
    if (!topology)
        return false;
    EACH_NODE (node, topology)
        if (!plugin_check(node, error) || !subscriptions_check(topology, node, error))
            return error_prefix(error, "%s", invocation->operands[0]);
    if (!shelf_check_topology(topology, error))
        return error_prefix(error, "%s", invocation->operands[0]);
    topology_print(topology, graph);
    split_print(topology, graph);
    return print(error, "%s", graph->str);
}

const struct command check_command = {
    .name = "check",
    .operands = "TOPOLOGY.json",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Checks a topology file and prints its graph.",
    .run = run,
};
