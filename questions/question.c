#include "questions/question.h"

#include "topology/chain.h"

struct collector_config {
    struct builder *rows;
    size_t most_rows;
};

bool asking_feed(const struct asking *asking, struct topology *topology, char *narrowing,
                 struct node *bolt, struct error *error) {
    struct selection selection = asking->selection;
    selection.narrowing = topology_keep(topology, narrowing);
    return asking->add_inputs(asking, topology, selection, false, bolt, error);
}

struct node *asking_add_output(const struct asking *asking, struct topology *topology) {
    struct node *output = topology_add(topology, "out", &records_bolt);
    *(struct records_bolt_config *)output->config = asking->output;
    return output;
}

void asking_write(const struct asking *asking, struct topology *topology, struct node *bolt) {
    topology_connect(topology, bolt, asking_add_output(asking, topology));
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    (void)error;
    traits->needs = ((const struct collector_config *)pointer)->rows->batch.parts & inflow->parts;
    return true;
}

static void *open_collector(const void *config, struct task *task, struct error *error) {
    (void)task, (void)error;
    return g_memdup2(config, sizeof(struct collector_config));
}

static bool collect(void *state, const struct batch *batch, struct error *error) {
    struct collector_config *self = state;
    builder_append(self->rows, batch, NULL, 0, batch->count);
    return self->rows->batch.count <= self->most_rows ||
           error_set(error, ERROR_CONFIG,
                     "the question rests on more than %zu records; narrow it with from and until",
                     self->most_rows);
}

static const struct component collector = {.name = "collector",
                                           .config_size = sizeof(struct collector_config),
                                           .describe = describe,
                                           .open = open_collector,
                                           .close = g_free,
                                           .consume = collect};

bool asking_collect(struct topology *topology, struct node *last, size_t most_rows,
                    struct builder *rows, struct error *error) {
    struct node *sink = topology_add(topology, "collector", &collector);
    *(struct collector_config *)sink->config = (struct collector_config){rows, most_rows};
    topology_connect(topology, last, sink);
    struct chain *chain = chain_open(topology, error);
    enum step step = chain ? STEP_WORKED : STEP_FAILED;
    while (step == STEP_WORKED)
        step = chain_step(chain, error);
    chain_close(chain);
    return step == STEP_FINISHED;
}
