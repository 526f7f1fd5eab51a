#include "bolts/nearest.h"
#include "bolts/common/distance.h"
#include "core/id_table.h"
#include "core/names.h"
#include "core/row_order.h"
#include "geo/geodesy.h"
#include "questions/narrowing.h"
#include "questions/question.h"

enum {
    FIRST_RADIUS_M = 200,
    RADIUS_GROWTH = 4,
    LAST_RADIUS_M = 4000 * 1000, /* A wider circle leaves out too little to be worth a look. */
    MOST_NAMED_BYTES = 4096,     /* Of the ids in a condition. */
};

/* What the rings so far have held. */
struct search {
    const struct nearest_bolt_config *config;
    const struct asking *asking;
    struct id_table *ids;
    int64_t count;
    double farthest_m;
    /* CQL that ends with AND. It holds each target that was found to the ring that it was in, so
     * its reports farther out are not read. */
    GString *settled;
};

/* Searches beyond `inner_m`, if that is not zero, and up to `outer_m`. NULL on failure. */
static struct node *add_ring(const struct search *search, double inner_m, double outer_m,
                             struct topology *topology, struct error *error) {
    struct node *bolt = topology_add(topology, "nearest", &nearest_bolt);
    GString *cql = g_string_new(search->settled->str);
    *(struct nearest_bolt_config *)bolt->config = *search->config;
    if (search->asking->is_indexed && outer_m < FARTHEST_M)
        narrow_to_circle(cql, search->config->to, outer_m);
    else if (cql->len > 0 || inner_m > 0)
        g_string_append(cql, "TRUE");
    if (inner_m > 0)
        narrow_to_circle(g_string_append(cql, " AND NOT "), search->config->to, inner_m);
    return asking_feed(search->asking, topology, g_string_free(cql, cql->len == 0), bolt, error)
               ? bolt
               : NULL;
}

/* They come nearest first. */
static void count_neighbours(struct search *search, const struct batch *found) {
    g_autofree uint32_t *numbers = g_new(uint32_t, found->count + 1);
    id_table_number(search->ids, found, ID_REFUSED, numbers);
    for (size_t row = 0; row < found->count && search->count < search->config->count; row++)
        if (search->config->ranks_reports || numbers[row] == search->count) {
            search->count++;
            search->farthest_m =
                fmax(search->farthest_m,
                     great_circle_distance_m(search->config->to, found->points[row]));
        }
}

static void settle_targets(struct search *search, const struct batch *found, double outer_m) {
    g_autoptr(GPtrArray) ids = names_new_owning();
    size_t bytes = search->settled->len;
    for (size_t row = 0; row < found->count; row++) {
        struct text id = row_has_id(found, row) ? row_id(found, row) : (struct text){""};
        if (id.length > 0 && g_utf8_validate_len(id.bytes, id.length, NULL) &&
            (bytes += id.length) <= MOST_NAMED_BYTES)
            g_ptr_array_add(ids, g_strndup(id.bytes, id.length));
    }
    if (ids->len == 0)
        return;
    narrow_to_targets(g_string_append(search->settled, "(id IS NULL OR NOT "), names_of(ids));
    narrow_to_circle(g_string_append(search->settled, " OR "), search->config->to, outer_m);
    g_string_append(search->settled, ") AND ");
}

static bool look_in_ring(struct search *search, double inner_m, double outer_m,
                         struct error *error) {
    g_autoptr(owned_topology) topology = topology_new();
    struct node *bolt = add_ring(search, inner_m, outer_m, topology, error);
    struct builder found;
    builder_init(&found, PART_POINT | PART_TRACK, 1);
    bool has_run =
        bolt && asking_collect(topology, bolt, (size_t)search->config->count, &found, error);
    count_neighbours(search, &found.batch);
    if (!search->config->ranks_reports && search->count < search->config->count)
        settle_targets(search, &found.batch, outer_m);
    builder_destroy(&found);
    return has_run;
}

/* Looks in widening rings until they hold enough neighbours. The answer is then no farther off than
 * the last of those. */
static bool build(const void *pointer, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    const struct nearest_bolt_config *config = pointer;
    struct search search = {config, asking, id_table_new(), .settled = g_string_new(NULL)};
    bool has_looked = true;
    for (int inner_m = 0, outer_m = FIRST_RADIUS_M;
         has_looked && asking->is_indexed && search.count < config->count &&
         outer_m < MIN(config->within_m, LAST_RADIUS_M);
         inner_m = outer_m, outer_m *= RADIUS_GROWTH)
        has_looked = look_in_ring(&search, inner_m, outer_m, error);
    id_table_free(search.ids);
    double radius_m = search.count == config->count ? search.farthest_m : config->within_m;
    struct node *bolt = has_looked ? add_ring(&search, 0, radius_m, topology, error) : NULL;
    g_string_free(search.settled, TRUE);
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
