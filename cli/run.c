#include "cli/catalogue.h"
#include "cli/command.h"
#include "topology/supervisor.h"
#include "topology/topology_file.h"
#include "web/web.h"

struct run_options {
    struct supervisor_options supervision;
    struct web_options web;
};

static bool run(const struct invocation *invocation, struct error *error) {
    const struct run_options *options = invocation->config;
    g_autoptr(owned_topology) topology = topology_load(invocation->operands[0], catalogue, error);
    if (!topology)
        return false;
    /* A job that just ends needs no port, and so cannot fail for want of one. */
    bool is_watchable = options->supervision.node.address || topology_is_endless(topology) ||
                        web_outlives_input(topology);
    return is_watchable ? web_serve(topology, &options->web, &options->supervision, error)
                        : supervise(topology, &options->supervision, NULL, error);
}

#define AT(member) .offset = offsetof(struct run_options, member)

static const struct option_spec options[] = {
    {"host", OPTION_TEXT, AT(supervision.host), .placeholder = "NAME",
     .help = "For a topology with hosts: the one whose tasks run here."},
    {"supervision", OPTION_GROUP, AT(supervision), .group = supervisor_option_table},
    {"web", OPTION_GROUP, AT(web), .group = web_option_table},
    {0},
};

const struct command run_command = {
    .name = "run",
    .operands = "TOPOLOGY.json",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Runs a topology file. One with live input, a layer, or a grid that no stream "
               "leads from, also serves the dashboard.",
    .options = options,
    .config_size = sizeof(struct run_options),
    .run = run,
};
