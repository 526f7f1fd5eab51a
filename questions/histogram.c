#include "bolts/histogram.h"
#include "questions/question.h"

static bool build(const void *config, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    struct node *bolt = topology_add(topology, "histogram", &histogram_bolt);
    *(struct histogram_bolt_config *)bolt->config = *(const struct histogram_bolt_config *)config;
    asking_write(asking, topology, bolt);
    return asking_feed(asking, topology, NULL, bolt, error);
}

const struct question histogram_question = {
    .name = "histogram",
    .summary = "Counts the reports in each step of time.",
    .options = histogram_bolt_options,
    .config_size = sizeof(struct histogram_bolt_config),
    .build = build,
};
