#include "bolts/nearest.h"
#include "bolts/distance.h"
#include "geo/geodesy.h"
#include "questions/narrowing.h"
#include "questions/question.h"

enum {
    FIRST_RADIUS_M = 200,
    RADIUS_GROWTH = 4,
    LAST_RADIUS_M = 4000 * 1000, /* A wider circle leaves out too little to be worth a look. */
};

/* NULL on failure. */
static struct node *add_search(struct nearest_bolt_config config, double radius_m,
                               const struct asking *asking, struct topology *topology,
                               struct error *error) {
    struct node *bolt = topology_add(topology, "nearest", &nearest_bolt);
    char *narrowing = NULL;
    config.within_m = radius_m;
    *(struct nearest_bolt_config *)bolt->config = config;
    if (asking->is_indexed && radius_m < FARTHEST_M) {
        GString *cql = g_string_new(NULL);
        narrow_to_circle(cql, config.to, radius_m);
        narrowing = g_string_free(cql, FALSE);
    }
    return asking_feed(asking, topology, narrowing, bolt, error) ? bolt : NULL;
}

/* If the circle holds enough neighbours, lowers `*needed_m` to the distance of the last. */
static bool try_circle(const struct nearest_bolt_config *config, double radius_m,
                       const struct asking *asking, double *needed_m, struct error *error) {
    g_autoptr(owned_topology) topology = topology_new();
    struct node *bolt = add_search(*config, radius_m, asking, topology, error);
    struct builder found;
    builder_init(&found, PART_POINT, 1);
    bool has_run = bolt && asking_collect(topology, bolt, (size_t)config->count, &found, error);
    if (has_run && found.batch.count == (size_t)config->count)
        *needed_m = great_circle_distance_m(config->to, found.batch.points[config->count - 1]);
    builder_destroy(&found);
    return has_run;
}

static bool build(const void *pointer, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    const struct nearest_bolt_config *config = pointer;
    double needed_m = config->within_m;
    for (int radius_m = FIRST_RADIUS_M;
         asking->is_indexed && radius_m < MIN(needed_m, LAST_RADIUS_M); radius_m *= RADIUS_GROWTH)
        if (!try_circle(config, radius_m, asking, &needed_m, error))
            return false;
    struct node *bolt = add_search(*config, needed_m, asking, topology, error);
    if (bolt)
        asking_write(asking, topology, bolt);
    return bolt != NULL;
}

const struct question nearest_question = {
    .name = "nearest",
    .summary = "Finds the targets that came nearest to a place, each with its nearest report.",
    .options = nearest_bolt_options,
    .config_size = sizeof(struct nearest_bolt_config),
    .build = build,
};
