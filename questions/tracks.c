#include "bolts/tracks.h"
#include "questions/question.h"

static bool build(const void *config, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    struct node *bolt = topology_add(topology, "tracks", &tracks_bolt);
    *(struct tracks_bolt_config *)bolt->config = *(const struct tracks_bolt_config *)config;
    asking_write(asking, topology, bolt);
    return asking_feed(asking, topology, NULL, bolt, error);
}

const struct question tracks_question = {
    .name = "tracks",
    .summary = "Joins each target's reports into lines, with a new leg after each gap.",
    .options = tracks_bolt_options,
    .config_size = sizeof(struct tracks_bolt_config),
    .build = build,
};
