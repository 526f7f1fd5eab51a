#include "bolts/archive.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "io/process.h"
#include "store/compaction.h"
#include "topology/supervisor.h"

struct import_options {
    struct archive_bolt_config archive;
    struct input_options input;
};

/* Only once every task has stored its reports, so that a failure of the bucket costs none. */
static bool seal(const struct archive_bolt_config *archive, struct error *error) {
    static const atomic_bool never;
    g_autoptr(shared_history) history = history_open(archive->data, true, error);
    if (!history || !bucket_is_set(history_folder(history)))
        return history != NULL;
    sigset_t held = process_hold_signals();
    sigprocmask(SIG_UNBLOCK, &held, NULL);
    if (history_tidy(history, archive->retention, true, &never, error))
        return true;
    log_line("all the reports are stored and nothing is lost; updraft compact %s does what is left",
             archive->data);
    return false;
}

static bool run(const struct invocation *invocation, struct error *error) {
    struct import_options *options = invocation->config;
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    options->input.is_archived = options->archive.is_import = true;
    if (!inputs_add(topology, invocation->operands, &options->input, INPUTS_ANSWERED_IN_ORDER,
                    spouts, error))
        return false;
    struct node *archive = topology_add(topology, "archive", &archive_bolt);
    *(struct archive_bolt_config *)archive->config = options->archive;
    archive->parallelism = inputs_bolt_parallelism(&options->input);
    inputs_connect(topology, spouts, &options->input, NULL, (struct node *[]){archive, NULL});
    return topology_plan(topology, error) && supervise(topology, NULL, NULL, error) &&
           seal(&options->archive, error);
}

#define AT(member) offsetof(struct import_options, member)

static const struct option_spec options[] = {
    {"data", OPTION_TEXT, AT(archive.data), .placeholder = "DIR", .required = true,
     .help = "The data directory, which is made if it is missing."},
    {"retention", OPTION_GROUP, AT(archive.retention), .group = retention_option_table},
    {"bucket", OPTION_GROUP, AT(archive.bucket), .group = bucket_option_table},
    {"input", OPTION_GROUP, AT(input), .group = input_option_table},
    {0},
};

const struct command import_command = {
    .name = "import",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Adds reports to a history. Those that it already has are dropped.",
    .options = options,
    .config_size = sizeof(struct import_options),
    .run = run,
};
