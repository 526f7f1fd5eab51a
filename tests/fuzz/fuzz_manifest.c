/* A checkpoint's manifest, opened and matched with a topology. */
#include "bolts/grid.h"
#include "io/folder.h"
#include "spouts/redis.h"
#include "tests/fuzz/support.h"
#include "topology/inheritance.h"

static struct topology *plan_topology(void) {
    struct topology *topology = topology_new();
    struct node *queue = topology_add(topology, "queue", &redis_spout);
    struct node *grid = topology_add(topology, "grid", &grid_bolt);
    struct error error;
    topology_connect(topology, queue, grid);
    if (!topology_plan(topology, &error))
        g_error("%s", error.message);
    return topology;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autoptr(owned_topology) topology = plan_topology();
    g_autofree struct heritage *heritages = g_new(struct heritage, topology->task_count);
    g_autofree char *folder = g_build_filename(scratch_folder(), "checkpoints", "odd", NULL);
    g_autofree char *path = g_build_filename(folder, "manifest.json", NULL);
    struct checkpoints checkpoints;
    struct error error;
    if (!folder_make(folder, &error))
        g_error("%s", error.message);
    write_scratch_file(path, input_text(bytes, length));
    if (checkpoints_open(&checkpoints, scratch_folder(), false, NULL, &error) &&
        inheritance_settle(&checkpoints, checkpoints.held[1], topology, true, heritages, &error))
        for (unsigned task = 0; task < topology->task_count; task++)
            g_assert(heritages[task].task_count <= LIMIT_PARALLELISM);
    return 0;
}
