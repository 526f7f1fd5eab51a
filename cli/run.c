#include "cli/catalogue.h"
#include "cli/command.h"
#include "topology/supervisor.h"
#include "topology/topology_file.h"
#include "web/web.h"

static bool run(void *options, const char *const *operands, struct error *error) {
    g_autoptr(owned_topology) topology = topology_load(operands[0], catalogue, error);
    if (!topology)
        return false;
    const struct node *grid = topology_viewable_grid(topology);
    /* A job that just ends needs no port, and so cannot fail for want of one. */
    bool is_watchable = topology_is_endless(topology) || (grid && !grid->facts.has_consumers);
    return is_watchable ? web_serve(topology, options, error) : supervise(topology, NULL, error);
}

const struct command run_command = {
    .name = "run",
    .operands = "TOPOLOGY.json",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Runs a topology file. One with live input, or with a grid that no stream leads "
               "from, also serves the dashboard.",
    .options = web_option_table,
    .config_size = sizeof(struct web_options),
    .run = run,
};
