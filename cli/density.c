#include "bolts/grid.h"
#include "bolts/raster.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "core/time.h"
#include "topology/supervisor.h"

struct density_options {
    struct grid_bolt_config grid;
    int measure;
    struct raster_bolt_config raster;
    struct input_options input;
};

static bool run(void *pointer, const char *const *inputs, struct error *error) {
    struct density_options *options = pointer;
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    if (!inputs_add(topology, inputs, &options->input, INPUTS_ANSWERED, spouts, error))
        return false;
    struct node *grid = topology_add(topology, "grid", &grid_bolt);
    struct node *raster = topology_add(topology, "out", &raster_bolt);
    options->grid.measures = 1u << options->measure;
    *(struct grid_bolt_config *)grid->config = options->grid;
    *(struct raster_bolt_config *)raster->config = options->raster;
    grid->parallelism = inputs_bolt_parallelism(&options->input);
    inputs_connect(topology, spouts, &options->input, NULL, grid);
    topology_connect(topology, grid, raster);
    return topology_plan(topology, error) && supervise(topology, NULL, NULL, error);
}

#define AT(member) .offset = offsetof(struct density_options, member)

static const struct option_spec options[] = {
    {"area", OPTION_CUSTOM, AT(grid.area), .parse = grid_area_parse, .placeholder = "W,S,E,N",
     .help = "What the grid covers; by default the data's bounds. A west greater than the east "
             "crosses the antimeridian."},
    {"size", OPTION_CUSTOM, AT(grid.size), .parse = grid_size_parse, .placeholder = "COLUMNSxROWS",
     .default_text = "1024x1024", .help = "The grid's cells. Row 0 is in the south."},
    {"measure", OPTION_CHOICE, AT(measure), .choices = measure_names, .default_text = "reports",
     .help = "What a cell's weight counts."},
    {"expire", OPTION_CUSTOM, AT(grid.expire_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never",
     .help =
         "How long a silent target stays, and the most that one gap adds to seconds. By default "
         "never, or as for serve with a live source that is not drained."},
    {"raster", OPTION_GROUP, AT(raster), .group = raster_bolt_options},
    {"input", OPTION_GROUP, AT(input), .group = input_option_table},
    {0},
};

const struct command density_command = {
    .name = "density",
    .operands = "INPUT...",
    .fewest_operands = 1,
    .most_operands = SIZE_MAX,
    .summary = "Counts reports into a grid, and writes its non-zero cells as CSV or a PNG.",
    .options = options,
    .config_size = sizeof(struct density_options),
    .run = run,
};
