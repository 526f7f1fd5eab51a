#include "bolts/stats.h"
#include "questions/question.h"

static bool build(const void *config, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    struct node *bolt = topology_add(topology, "stats", &stats_bolt);
    struct stats_bolt_config *own = bolt->config;
    *own = *(const struct stats_bolt_config *)config;
    own->is_filtered = !selection_is_all(&asking->selection);
    asking_write(asking, topology, bolt);
    return asking_feed(asking, topology, NULL, bolt, error);
}

const struct question stats_question = {
    .name = "stats",
    .summary = "Gives the count, time span and extent of the records, and statistics of fields.",
    .options = stats_bolt_options,
    .config_size = sizeof(struct stats_bolt_config),
    .build = build,
};
