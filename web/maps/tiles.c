#include "web/maps/tiles.h"

#include "web/maps/drawing.h"
#include "web/maps/map_time.h"

struct tile_parameters {
    const char *filter, *time, *style;
};

static const struct option_spec tile_options[] = {
    {.name = "filter", .type = OPTION_TEXT, .offset = offsetof(struct tile_parameters, filter)},
    {.name = "time", .type = OPTION_TEXT, .offset = offsetof(struct tile_parameters, time)},
    {.name = "style", .type = OPTION_TEXT, .offset = offsetof(struct tile_parameters, style)},
    {0},
};

static bool read_path(struct map *map, const char *path, struct error *error) {
    g_auto(GStrv) parts = g_strsplit(path, "/", 5);
    if (g_strv_length(parts) != 4 || !g_str_has_suffix(path, ".png"))
        return error_set(error, ERROR_CONFIG, "a tile's address is /tiles/LAYER/Z/X/Y.png");
    *strrchr(parts[3], '.') = '\0';
    guint64 zoom, x, y;
    if (!g_ascii_string_to_unsigned(parts[1], 10, 0, TILE_MOST_ZOOM, &zoom, NULL) ||
        !g_ascii_string_to_unsigned(parts[2], 10, 0, (1u << zoom) - 1, &x, NULL) ||
        !g_ascii_string_to_unsigned(parts[3], 10, 0, (1u << zoom) - 1, &y, NULL))
        return error_set(error, ERROR_CONFIG,
                         "Z must be from 0 to %d, and X and Y less than 2 to the power of Z",
                         TILE_MOST_ZOOM);
    map->frame = frame_of_tile((int)zoom, (int)x, (int)y);
    return map_add_layer(map, parts[0], error) != NULL;
}

static bool read_query(struct map *map, const struct request *request, struct error *error) {
    struct tile_parameters given = {0};
    struct map_layer *layer = map->layers;
    if (!request_parse(request, tile_options, &given, error) ||
        (given.style && !map_layer_set_style(layer, given.style, error)))
        return false;
    if (given.filter && *given.filter &&
        !(layer->filter =
              filter_parse(text_of(layer->filter_text = g_strdup(given.filter)), error)))
        return error_prefix(error, "filter");
    if (!given.time || !*given.time)
        return true;
    if (layer->features && !layer->features->is_timed)
        return error_set(error, ERROR_CONFIG, "time: the layer %s has no times", layer->name);
    return map_set_time(map, given.time, error) || error_prefix(error, "time");
}

void tiles_handle(const struct request *request, struct response *response) {
    g_autoptr(owned_map) map = map_new(request->server->shelf);
    struct error error;
    if (!read_path(map, request->name, &error))
        response_fail(response, HTTP_STATUS_NOT_FOUND, error.message);
    else if (!read_query(map, request, &error) ||
             !drawing_start(g_steal_pointer(&map), response, &error))
        response_fail_by(response, &error);
}
