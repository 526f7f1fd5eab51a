#include "cli/ask.h"

#include "bolts/raster.h"
#include "cli/inputs.h"
#include "io/source.h"
#include "store/history.h"
#include "topology/supervisor.h"

struct ask_options {
    struct records_bolt_config output;
    struct raster_bolt_config raster;
    struct input_options input;
    max_align_t own[]; /* The question's. */
};

struct asker {
    const char *const *inputs;
    const struct input_options *options;
};

static bool add_inputs(const struct asking *asking, struct topology *topology,
                       struct selection selection, bool keeps_order, struct node *bolt,
                       struct error *error) {
    const struct asker *asker = asking->context;
    struct input_options options = *asker->options;
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    options.selection = selection;
    if (!inputs_add(topology, asker->inputs, &options,
                    keeps_order ? INPUTS_ANSWERED_IN_ORDER : INPUTS_ANSWERED, spouts, error))
        return false;
    inputs_connect(topology, spouts, &options, NULL, (struct node *[]){bolt, NULL});
    return true;
}

/* Options that say how to read it can follow a #. */
static bool add_file(const struct asking *asking, struct topology *topology, const char *path,
                     struct node *bolt, struct error *error) {
    struct input_options plain = {.drains = true};
    struct asker asker = {(const char *[]){path, NULL}, &plain};
    (void)asking;
    return add_inputs(&(struct asking){.context = &asker}, topology, (struct selection){0}, true,
                      bolt, error);
}

static bool run(const struct invocation *invocation, struct error *error) {
    const struct question *question = ((const struct ask_command *)invocation->command)->question;
    const struct ask_options *options = invocation->config;
    struct asking asking = {options->input.selection,
                            options->output,
                            inputs_bolt_parallelism(&options->input),
                            true,
                            true,
                            add_inputs,
                            add_file,
                            .context = &(struct asker){invocation->operands, &options->input}};
    if (question->writes_grid)
        asking.output.path = options->raster.path;
    for (const char *const *input = invocation->operands; *input; input++) {
        bool is_history = history_is_meant(*input);
        asking.is_indexed &= is_history && options->input.max_speed_m_s == 0;
        asking.can_read_twice &=
            is_history || (!strstr(*input, "://") && source_is_file(*input, &(uint64_t){0}));
    }
    g_autoptr(owned_topology) topology = topology_new();
    return question->build(options->own, &asking, topology, error) &&
           topology_plan(topology, error) && supervise(topology, NULL, NULL, error);
}

#define AT(member) offsetof(struct ask_options, member)

void ask_command_init(struct ask_command *ask, const struct question *question) {
    *ask = (struct ask_command){
        {question->name, "INPUT...", 1, SIZE_MAX, question->summary, ask->options,
         sizeof(struct ask_options) + question->config_size, run},
        question,
        {{"own", OPTION_GROUP, AT(own), .group = question->options},
         {"output", OPTION_GROUP, question->writes_grid ? AT(raster) : AT(output),
          .group = question->writes_grid ? raster_bolt_options : records_bolt_options},
         {"input", OPTION_GROUP, AT(input), .group = input_option_table}},
    };
}
