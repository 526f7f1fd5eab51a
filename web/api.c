#include "web/api.h"

#include "formats/document.h"
#include "formats/ramp.h"
#include "web/assets.h"
#include "web/flights.h"
#include "web/occupancy.h"
#include "web/status.h"

static void handle_status(const struct request *request, struct response *response) {
    status_write(request->server, true, response->body);
}

static void handle_style(const struct request *request, struct response *response) {
    g_autoptr(cJSON) style = cJSON_CreateObject();
    cJSON *ramp = cJSON_AddArrayToObject(style, "ramp");
    uint8_t colours[RAMP_COLOURS][3];
    ramp_fill(colours);
    for (int i = 0; i < RAMP_COLOURS; i++)
        cJSON_AddItemToArray(
            ramp, cJSON_CreateIntArray((int[]){colours[i][0], colours[i][1], colours[i][2]}, 3));
    const char *tile_url = request->server->options->tile_url;
    cJSON_AddItemToObject(style, "tile_url",
                          tile_url ? cJSON_CreateString(tile_url) : cJSON_CreateNull());
    document_print(response->body, style);
}

const struct route *api_route(const char *path) {
    static const struct route asset = {.handle = asset_handle};
    static const struct route routes[] = {
        {"/api/status", .handle = handle_status},
        {"/api/style", .handle = handle_style},
        {"/api/density", .is_slow = true, .handle = occupancy_handle},
        {"/api/flights", .is_post = true, .is_slow = true, .handle = flights_handle},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return asset_exists(path) ? &asset : NULL;
}
