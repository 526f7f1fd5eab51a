#include "bolts/distinct.h"
#include "questions/question.h"

static bool build(const void *config, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    struct node *bolt = topology_add(topology, "distinct", &distinct_bolt);
    struct distinct_bolt_config *own = bolt->config;
    *own = *(const struct distinct_bolt_config *)config;
    own->is_filtered = !selection_is_all(&asking->selection);
    asking_write(asking, topology, bolt);
    return asking_feed(asking, topology, NULL, bolt, error);
}

const struct question distinct_question = {
    .name = "distinct",
    .summary = "Lists a field's values with their counts, most frequent first.",
    .options = distinct_bolt_options,
    .config_size = sizeof(struct distinct_bolt_config),
    .build = build,
};
