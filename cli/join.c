#include "bolts/join.h"
#include "bolts/records.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "topology/supervisor.h"

#include <math.h>

enum {
    MOST_TASKS = 8 /* Unless more are asked for. Each has an index of its own. */
};

struct join_options {
    struct join_config join;
    bool sorts;
    struct records_bolt_config output;
    struct input_options input;
};

#define AT(member) offsetof(struct join_options, member)

static const struct option_spec option_table[] = {
    {"join", OPTION_GROUP, AT(join), .group = join_bolt_options},
    {"sort", OPTION_FLAG, AT(sorts),
     .help = "Write the pairs in time order, so that reading and matching can use every core."},
    {"output", OPTION_GROUP, AT(output), .group = records_bolt_options},
    {"input", OPTION_GROUP, AT(input), .group = input_option_table},
    {0},
};

static bool writes_geojson(const struct records_bolt_config *output) {
    return output->format == RECORDS_GEOJSON || g_str_has_suffix(output->path, ".geojson");
}

static struct node *add_join(struct topology *topology, const struct join_options *options,
                             const char *right) {
    const struct records_bolt_config *output = &options->output;
    struct node *join = topology_add(topology, "join", &join_bolt);
    struct join_config *config = join->config;
    GPtrArray *own_fields = config->fields;
    *config = options->join;
    g_ptr_array_extend(config->fields = own_fields, options->join.fields, NULL, NULL);
    config->right.path = right;
    config->is_only_counted = output->counts;
    config->right.keeps_geometry |= config->counts_per_right && writes_geojson(output);
    return join;
}

/* The right side of a join by key is a stream, so that it may be any input, or never end. */
static bool connect_right(struct topology *topology, const struct join_options *options,
                          const char *input, bool keeps_order, struct node *join,
                          struct error *error) {
    struct input_options right = {.drains = options->input.drains,
                                  .parallelism = options->input.parallelism,
                                  .read = options->join.right.read};
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    right.read.is_plain = join_reads_plainly(&options->join, SIDE_RIGHT, input, &right.read,
                                             options->join.right.filter);
    if (!inputs_add(topology, (const char *[]){input, NULL}, &right,
                    keeps_order ? INPUTS_ANSWERED_IN_ORDER : INPUTS_ANSWERED, spouts, error))
        return false;
    struct node *spout = spouts->pdata[0];
    g_free(spout->id);
    spout->id = g_strdup(side_names[SIDE_RIGHT]);
    topology_connect(topology, spout, join)->input = side_names[SIDE_RIGHT];
    return true;
}

static bool run(const struct command *command, void *pointer, const char *const *operands,
                struct error *error) {
    struct join_options *options = pointer;
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    bool writes_pairs = !options->output.counts && !options->join.counts_per_right;
    bool keeps_order = writes_pairs && !options->sorts;
    bool is_by_key = join_is_by_key_alone(&options->join);
    (void)command;
    if (strcmp(operands[0], "-") == 0 && strcmp(operands[1], "-") == 0)
        return error_set(error, ERROR_CONFIG, "only one side can be standard input");
    options->input.read.is_plain |=
        is_by_key &&
        join_reads_plainly(&options->join, SIDE_LEFT, operands[0], &options->input.read,
                           options->input.selection.filter) &&
        !writes_geojson(&options->output) && options->output.format != RECORDS_PACKED;
    options->input.read.checks_shapes = !is_by_key;
    options->input.read.wants_only_geometry = !writes_pairs && !options->input.selection.filter &&
                                              options->join.fields->len == 0 &&
                                              !options->join.keys.lists[SIDE_LEFT];
    if (!inputs_add(topology, (const char *[]){operands[0], NULL}, &options->input,
                    keeps_order ? INPUTS_ANSWERED_IN_ORDER : INPUTS_ANSWERED, spouts, error))
        return false;
    struct node *last = add_join(topology, options, is_by_key ? NULL : operands[1]);
    last->parallelism = keeps_order                  ? 1
                        : options->input.parallelism ? (unsigned)options->input.parallelism
                                                     : MIN(g_get_num_processors(), MOST_TASKS);
    inputs_connect(topology, spouts, &options->input, NULL, (struct node *[]){last, NULL});
    if (is_by_key && !connect_right(topology, options, operands[1], keeps_order, last, error))
        return false;
    if (writes_pairs && options->sorts) {
        struct node *sort = topology_add(topology, "sort", &replay_bolt);
        ((struct replay_bolt_config *)sort->config)->speed = INFINITY;
        last = topology_connect(topology, last, sort)->to;
    }
    struct node *writer = topology_add(topology, "out", &records_bolt);
    *(struct records_bolt_config *)writer->config = options->output;
    topology_connect(topology, last, writer);
    return topology_plan(topology, error) && supervise(topology, NULL, NULL, error);
}

const struct command join_command = {
    .name = "join",
    .operands = "LEFT RIGHT",
    .fewest_operands = 2,
    .most_operands = 2,
    .summary = "Pairs the records of an input with those of another that have their key, meet them "
               "or are near.",
    .options = option_table,
    .config_size = sizeof(struct join_options),
    .run = run,
};
