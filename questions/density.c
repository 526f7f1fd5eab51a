#include "bolts/grid.h"
#include "bolts/raster.h"
#include "questions/narrowing.h"
#include "questions/question.h"

struct density_config {
    struct grid_bolt_config grid;
    int measure;
};

/* Only these measures can do without the reports outside the area. */
static char *narrow_to_area(const struct density_config *config) {
    struct box area = config->grid.area;
    if (!box_is_set(area) ||
        (config->measure != MEASURE_REPORTS && config->measure != MEASURE_TARGETS))
        return NULL;
    GString *cql = g_string_new(NULL);
    narrow_to_points_in(cql, area);
    return g_string_free(cql, FALSE);
}

static bool build(const void *pointer, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    const struct density_config *config = pointer;
    struct node *grid = topology_add(topology, "grid", &grid_bolt),
                *raster = topology_add(topology, "out", &raster_bolt);
    struct grid_bolt_config *grid_config = grid->config;
    *grid_config = config->grid;
    grid_config->measures = 1u << config->measure;
    *(struct raster_bolt_config *)raster->config =
        (struct raster_bolt_config){asking->output.path, asking->output.buffer};
    grid->parallelism = asking->parallelism;
    topology_connect(topology, grid, raster);
    return asking_feed(asking, topology, asking->is_indexed ? narrow_to_area(config) : NULL, grid,
                       error);
}

#define AT(member) .offset = offsetof(struct density_config, member)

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
    {0},
};

const struct question density_question = {
    .name = "density",
    .summary =
        "Counts reports into a grid, and writes its non-zero cells as CSV, a PNG or a GeoTIFF.",
    .options = options,
    .config_size = sizeof(struct density_config),
    .build = build,
    .writes_grid = true,
};
