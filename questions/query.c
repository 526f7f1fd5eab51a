#include "bolts/replay.h"
#include "questions/question.h"

#include <math.h>

struct query_config {
    bool sorts;
};

static bool build(const void *config, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    bool sorts = ((const struct query_config *)config)->sorts && !asking->output.counts;
    struct node *first =
        sorts ? topology_add(topology, "sort", &replay_bolt) : asking_add_output(asking, topology);
    if (sorts) {
        ((struct replay_bolt_config *)first->config)->speed = INFINITY;
        asking_write(asking, topology, first);
    }
    return asking->add_inputs(asking, topology, asking->selection, !sorts && !asking->output.counts,
                              first, error);
}

static const struct option_spec options[] = {
    {"sort", OPTION_FLAG, offsetof(struct query_config, sorts),
     .help = "Write the records in time order."},
    {0},
};

const struct question query_question = {
    .name = "query",
    .summary = "Writes the valid records of the inputs, or counts them.",
    .options = options,
    .config_size = sizeof(struct query_config),
    .build = build,
};
