#include "web/maps/map.h"

#include "core/names.h"
#include "core/options.h"
#include "core/time.h"

/* Bright enough for a dark map, and none of them the ramp's. Their casing shows on a light one. */
static const struct colour layer_colours[] = {
    {0x2e, 0xc4, 0xff, 255}, {0x4c, 0xe0, 0x8a, 255}, {0xff, 0xd2, 0x3f, 255},
    {0xff, 0x6f, 0xb5, 255}, {0xa9, 0x92, 0xff, 255}, {0x26, 0xdd, 0xcc, 255},
    {0xff, 0x9b, 0x54, 255}, {0xb8, 0xe0, 0x3c, 255}, {0x6f, 0x9f, 0xff, 255},
};

struct map *map_new(const struct shelf *shelf) {
    struct map *map = g_new0(struct map, 1);
    map->shelf = shelf;
    return map;
}

void map_free(struct map *map) {
    for (size_t i = 0; map && i < map->layer_count; i++) {
        filter_free(map->layers[i].filter);
        g_free(map->layers[i].filter_text);
    }
    g_free(map);
}

const char **map_layer_names(const struct shelf *shelf) {
    GPtrArray *names = names_new();
    for (const struct layer *const *layer = shelf_layers(shelf); *layer; layer++)
        g_ptr_array_add(names, (void *)(*layer)->name);
    if (heat_is_offered(shelf))
        g_ptr_array_add(names, HEAT_NAME);
    return (const char **)g_ptr_array_free(names, FALSE);
}

struct map_layer *map_add_layer(struct map *map, const char *name, struct error *error) {
    g_autofree const char **names = map_layer_names(map->shelf);
    int index;
    if (map->layer_count == MAP_MOST_LAYERS) {
        error_set(error, ERROR_CONFIG, "a map can have at most %d layers", MAP_MOST_LAYERS);
        return NULL;
    }
    if (!choice_find(names, name, &index, error)) {
        error_prefix(error, "the layer \"%.60s\"", name);
        return NULL;
    }
    struct map_layer *layer = &map->layers[map->layer_count++];
    *layer = (struct map_layer){names[index], shelf_layers(map->shelf)[index],
                                layer_colours[(size_t)index % G_N_ELEMENTS(layer_colours)]};
    return layer;
}

bool map_layer_set_style(struct map_layer *layer, const char *name, struct error *error) {
    const char *styles[MEASURE_COUNT + 2] = {DEFAULT_STYLE};
    int index = 0;
    if (!layer->features)
        memcpy(styles + 1, measure_names, sizeof measure_names);
    if (*name && !choice_find(styles, name, &index, error))
        return error_prefix(error, "the style \"%.60s\" of %s", name, layer->name);
    if ((layer->has_measure = index > 0))
        layer->measure = (enum measure)(index - 1);
    return true;
}

bool map_layer_outline(const struct shelf *shelf, const struct map_layer *layer,
                       struct map_outline *outline, struct error *error) {
    if (!layer->features) {
        struct heat_outline heat;
        if (!heat_outline(shelf, &heat, error))
            return false;
        *outline =
            (struct map_outline){true, heat.bounds, heat.first_ms, heat.last_ms, heat.measures};
        return true;
    }
    g_autoptr(shared_layer_view) view = layer_view_open(layer->features, error);
    const struct layer_outline *own = view ? layer_view_outline(view, error) : NULL;
    bool is_timed = layer->features->is_timed;
    if (own)
        *outline = (struct map_outline){own->geometry != GEOMETRY_NONE, own->bounds,
                                        is_timed ? own->first_ms : TIME_NONE,
                                        is_timed ? own->last_ms : TIME_NONE};
    return own != NULL;
}

struct heat *map_layer_open_heat(const struct map *map, const struct map_layer *layer,
                                 struct error *error) {
    struct heat_subject subject = {layer->has_measure ? &layer->measure : NULL,
                                   layer->has_span ? &layer->span : NULL, layer->filter};
    return heat_open(map->shelf, &subject, error);
}
