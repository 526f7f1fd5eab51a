/* What a map is asked to show, whichever service asks. */
#pragma once

#include "formats/png_writer.h"
#include "layers/heat.h"
#include "web/maps/frame.h"

#define DEFAULT_STYLE "default"

enum {
    MAP_MOST_LAYERS = 16
};

struct map_layer {
    const char *name;
    const struct layer *features; /* NULL for the heat. */
    struct colour colour;
    bool has_measure, has_span;
    enum measure measure;
    struct time_span span;
    struct filter *filter; /* The map's. It may be NULL. */
    char *filter_text;     /* The map's too. It tells the filter from others. */
};

struct map {
    const struct shelf *shelf;
    struct frame frame;
    struct colour background;
    bool is_jpeg; /* Else PNG. Its background must be opaque. */
    size_t layer_count;
    struct map_layer layers[MAP_MOST_LAYERS]; /* From the bottom. */
};

struct map *map_new(const struct shelf *shelf);
void map_free(struct map *map); /* NULL is allowed. */
typedef struct map owned_map;   /* For g_autoptr(). */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_map, map_free)

/* The names of those that can be drawn, ending with NULL. The caller frees the array. */
const char **map_layer_names(const struct shelf *shelf);

/* These fail with an ERROR_CONFIG that says what there is to choose from. */
struct map_layer *map_add_layer(struct map *map, const char *name, struct error *error);
/* An empty name means the default. */
bool map_layer_set_style(struct map_layer *layer, const char *name, struct error *error);

/* What a map can tell of a layer of either kind. */
struct map_outline {
    bool has_geometry;
    struct box bounds;         /* Not set if it is empty. */
    int64_t first_ms, last_ms; /* Both TIME_NONE unless a time selects from it. */
    unsigned measures;         /* A bit for each that is a style. */
};

bool map_layer_outline(const struct shelf *shelf, const struct map_layer *layer,
                       struct map_outline *outline, struct error *error);

/* The layer must outlive it. NULL on failure. */
struct heat *map_layer_open_heat(const struct map *map, const struct map_layer *layer,
                                 struct error *error);
