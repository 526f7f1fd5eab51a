#include "questions/join.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "io/process.h"
#include "topology/supervisor.h"

enum {
    MOST_TASKS = 8 /* Unless more are asked for. Each has an index of its own. */
};

struct join_options {
    struct join_question_config question;
    struct records_bolt_config output;
    struct input_options input;
};

#define AT(member) offsetof(struct join_options, member)

static const struct option_spec option_table[] = {
    {"join", OPTION_GROUP, AT(question), .group = join_question_options},
    {"output", OPTION_GROUP, AT(output), .group = records_bolt_options},
    {"input", OPTION_GROUP, AT(input), .group = input_option_table},
    {0},
};

/* The right side of a join by key is a stream, so that it may be any input, or never end. */
static bool connect_right(struct topology *topology, const struct join_options *options,
                          const char *input, bool keeps_order, struct node *join,
                          struct error *error) {
    const struct join_config *config = join->config;
    struct input_options right = {.drains = options->input.drains,
                                  .parallelism = options->input.parallelism,
                                  .read = config->right.read};
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    right.read.is_plain =
        join_reads_plainly(config, SIDE_RIGHT, input, &right.read, config->right.filter);
    if (!inputs_add(topology, (const char *[]){input, NULL}, &right,
                    keeps_order ? INPUTS_ANSWERED_IN_ORDER : INPUTS_ANSWERED, spouts, error))
        return false;
    struct node *spout = spouts->pdata[0];
    g_free(spout->id);
    spout->id = g_strdup(side_names[SIDE_RIGHT]);
    topology_connect(topology, spout, join)->input = side_names[SIDE_RIGHT];
    return true;
}

/* It reads no more of the left side than the join needs. */
static struct input_options left_options(const struct join_options *options,
                                         const struct join_config *config, const char *input) {
    struct input_options left = options->input;
    bool is_by_key = join_is_by_key_alone(config);
    left.read.is_plain |=
        is_by_key &&
        join_reads_plainly(config, SIDE_LEFT, input, &left.read, left.selection.filter) &&
        !join_writes_geojson(&options->output) && options->output.format != RECORDS_PACKED;
    left.read.checks_shapes = !is_by_key;
    left.read.wants_only_geometry = !join_writes_pairs(config) && !left.selection.filter &&
                                    config->fields->len == 0 && !config->keys.lists[SIDE_LEFT];
    return left;
}

struct sides {
    const struct join_options *options;
    const char *left, *right;
};

static bool add_sides(const struct asking *asking, struct topology *topology, bool keeps_order,
                      struct node *join, struct error *error) {
    const struct sides *sides = asking->context;
    struct join_config *config = join->config;
    struct input_options left = left_options(sides->options, config, sides->left);
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    config->right.path = join_is_by_key_alone(config) ? NULL : sides->right;
    join->parallelism = keeps_order        ? 1
                        : left.parallelism ? (unsigned)left.parallelism
                                           : MIN(process_usable_cores(), MOST_TASKS);
    if (!inputs_add(topology, (const char *[]){sides->left, NULL}, &left,
                    keeps_order ? INPUTS_ANSWERED_IN_ORDER : INPUTS_ANSWERED, spouts, error))
        return false;
    inputs_connect(topology, spouts, &left, NULL, (struct node *[]){join, NULL});
    return config->right.path ||
           connect_right(topology, sides->options, sides->right, keeps_order, join, error);
}

static bool run(const struct invocation *invocation, struct error *error) {
    const struct join_options *options = invocation->config;
    struct asking asking = {
        .selection = options->input.selection,
        .output = options->output,
        .add_sides = add_sides,
        .context = &(struct sides){options, invocation->operands[0], invocation->operands[1]}};
    g_autoptr(owned_topology) topology = topology_new();
    if (strcmp(invocation->operands[0], "-") == 0 && strcmp(invocation->operands[1], "-") == 0)
        return error_set(error, ERROR_CONFIG, "only one side can be standard input");
    return join_question.build(&options->question, &asking, topology, error) &&
           topology_plan(topology, error) && supervise(topology, NULL, NULL, error);
}

const struct command join_command = {
    .name = "join",
    .operands = "LEFT RIGHT",
    .fewest_operands = 2,
    .most_operands = 2,
    .summary = JOIN_SUMMARY,
    .options = option_table,
    .config_size = sizeof(struct join_options),
    .run = run,
};
