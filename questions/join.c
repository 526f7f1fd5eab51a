#include "questions/join.h"

#include "bolts/replay.h"

#include <math.h>

static bool build(const void *pointer, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    const struct join_question_config *config = pointer;
    struct node *last = topology_add(topology, "join", &join_bolt);
    struct join_config *join = last->config;
    GPtrArray *own_fields = join->fields;
    *join = config->join;
    g_ptr_array_extend(join->fields = own_fields, config->join.fields, NULL, NULL);
    join->is_only_counted = asking->output.counts;
    join->right.keeps_geometry |= join->counts_per_right && join_writes_geojson(&asking->output);
    join->is_left_filtered = !selection_is_all(&asking->selection);
    if (!asking->add_sides(asking, topology, join_writes_pairs(join) && !config->sorts, last,
                           error))
        return false;
    if (join_writes_pairs(join) && config->sorts) {
        struct node *sort = topology_add(topology, "sort", &replay_bolt);
        ((struct replay_bolt_config *)sort->config)->speed = INFINITY;
        last = topology_connect(topology, last, sort)->to;
    }
    asking_write(asking, topology, last);
    return true;
}

#define AT(member) offsetof(struct join_question_config, member)

const struct option_spec join_question_options[] = {
    {"join", OPTION_GROUP, AT(join), .group = join_bolt_options},
    {"sort", OPTION_FLAG, AT(sorts),
     .help = "Write the pairs in time order, so that reading and matching can use every core."},
    {0},
};

const struct question join_question = {
    .name = "join",
    .summary = JOIN_SUMMARY,
    .options = join_question_options,
    .config_size = sizeof(struct join_question_config),
    .build = build,
};
