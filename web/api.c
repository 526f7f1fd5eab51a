#include "web/api.h"

#include "formats/document.h"
#include "formats/ramp.h"
#include "store/dead_letters.h"
#include "web/answers.h"
#include "web/assets.h"
#include "web/flights.h"
#include "web/metrics.h"
#include "web/occupancy.h"
#include "web/reports.h"
#include "web/status.h"

static void handle_status(const struct request *request, struct response *response) {
    status_write(request->server, true, response->body);
}

static void handle_health(const struct request *request, struct response *response) {
    g_autoptr(cJSON) health = cJSON_CreateObject();
    if (!status_add_health(health, request->server->run))
        response->status = HTTP_STATUS_SERVICE_UNAVAILABLE;
    document_print(response->body, health);
}

static void handle_rejected(const struct request *request, struct response *response) {
    dead_letters_read(request->server->run->data_folder, response->body);
    response->content_type = "application/x-ndjson";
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
    static const struct route asset = {.right = RIGHT_NONE, .handle = asset_handle};
    static const struct route answer = {
        .right = RIGHT_READ, .is_slow = true, .is_long = true, .handle = answers_handle};
    static const struct route routes[] = {
        {"/health", RIGHT_NONE, .handle = handle_health},
        {"/metrics", RIGHT_READ, .handle = metrics_handle},
        {"/api/status", RIGHT_READ, .handle = handle_status},
        {"/api/style", RIGHT_READ, .handle = handle_style},
        {"/api/rejected", RIGHT_READ, .is_slow = true, .handle = handle_rejected},
        {"/api/density", RIGHT_READ, .is_slow = true, .handle = occupancy_handle},
        {"/api/flights", RIGHT_WRITE, .body_limit_bytes = 64 << 10, .is_slow = true,
         .handle = flights_handle},
        {"/api/reports", RIGHT_WRITE, .body_limit_bytes = 16 << 20, .is_slow = true,
         .handle = reports_handle},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return &routes[i];
    return g_str_has_prefix(path, ANSWERS_PATH) ? &answer : asset_exists(path) ? &asset : NULL;
}
