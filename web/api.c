#include "web/api.h"

#include "formats/document.h"
#include "formats/ramp.h"
#include "store/dead_letters.h"
#include "web/answers.h"
#include "web/assets.h"
#include "web/events.h"
#include "web/flights.h"
#include "web/layer_routes.h"
#include "web/map_requests.h"
#include "web/maps/tiles.h"
#include "web/metrics.h"
#include "web/occupancy.h"
#include "web/ogc/features_api.h"
#include "web/ogc/ows.h"
#include "web/preview.h"
#include "web/reports.h"
#include "web/status.h"
#include "web/tickets.h"
#include "web/zone_trials.h"
#include "web/zones.h"

static void handle_status(const struct request *request, struct response *response) {
    status_write(request->server, true, response->body);
}

static void handle_health(const struct request *request, struct response *response) {
    g_autoptr(cJSON) health = cJSON_CreateObject();
    if (!status_add_health(health, request->server->run))
        response->status = HTTP_STATUS_SERVICE_UNAVAILABLE;
    document_print(response->body, health);
}

struct letter_query {
    const char *reason;
    int64_t limit;
};

static bool parse_reason(const char *text, void *reason, struct error *error) {
    const char *names[LOSS_COUNT + 1] = {0};
    int index;
    if (!choice_find(memcpy(names, loss_names, sizeof loss_names), text, &index, error))
        return false;
    *(const char **)reason = loss_names[index];
    return true;
}

static void handle_rejected(const struct request *request, struct response *response) {
    static const struct option_spec table[] = {
        {"reason", OPTION_CUSTOM, offsetof(struct letter_query, reason), .parse = parse_reason},
        {"limit", OPTION_INTEGER, offsetof(struct letter_query, limit), .min = 1, .max = INT32_MAX},
        {0},
    };
    struct letter_query query = {.limit = INT32_MAX};
    struct error error;
    response->content_type = "application/x-ndjson";
    const struct server *server = request->server;
    if (request_parse(request, table, &query, &error) &&
        (!server->cluster_spout ||
         dead_letters_gather(server->queue, server->run->data_folder, &error)))
        dead_letters_pick(server->run->data_folder, query.reason, (size_t)query.limit,
                          response->body);
    else
        response_fail_by(response, &error);
}

static cJSON *ramp_json(enum ramp ramp) {
    cJSON *list = cJSON_CreateArray();
    uint8_t colours[RAMP_COLOURS][3];
    ramp_fill(ramp, colours);
    for (int i = 0; i < RAMP_COLOURS; i++)
        cJSON_AddItemToArray(
            list, cJSON_CreateIntArray((int[]){colours[i][0], colours[i][1], colours[i][2]}, 3));
    return list;
}

static void add_theme(cJSON *ramps, const char *name, enum ramp heat, enum ramp value) {
    cJSON *theme = cJSON_AddObjectToObject(ramps, name);
    cJSON_AddItemToObject(theme, "heat", ramp_json(heat));
    cJSON_AddItemToObject(theme, "value", ramp_json(value));
}

static void handle_style(const struct request *request, struct response *response) {
    g_autoptr(cJSON) style = cJSON_CreateObject();
    cJSON *ramps = cJSON_AddObjectToObject(style, "ramps");
    add_theme(ramps, "dark", RAMP_HEAT, RAMP_VALUE);
    add_theme(ramps, "light", RAMP_HEAT_ON_LIGHT, RAMP_VALUE_ON_LIGHT);
    const char *tile_url = request->server->options->tile_url;
    cJSON_AddItemToObject(style, "tile_url",
                          tile_url ? cJSON_CreateString(tile_url) : cJSON_CreateNull());
    document_print(response->body, style);
}

static const struct route routes[] = {
    {METHOD_GET, "/health", RIGHT_NONE, .handle = handle_health},
    {METHOD_GET, "/metrics", RIGHT_READ, .handle = metrics_handle},
    {METHOD_GET, "/api/status", RIGHT_READ, .handle = handle_status},
    {METHOD_GET, "/api/style", RIGHT_READ, .handle = handle_style},
    {METHOD_GET, "/api/ticket", RIGHT_READ, .handle = ticket_handle},
    {METHOD_GET, "/api/rejected", RIGHT_READ, .is_slow = true, .handle = handle_rejected},
    {METHOD_GET, "/api/about", RIGHT_READ, .is_slow = true, .handle = about_handle},
    {METHOD_GET, "/api/filter", RIGHT_READ, .is_slow = true, .handle = filter_handle},
    {METHOD_GET, "/api/heat", RIGHT_READ, .is_slow = true, .is_long = true, .handle = heat_handle},
    {METHOD_GET, "/api/targets", RIGHT_READ, .is_slow = true, .is_long = true, .compresses = true,
     .handle = targets_handle},
    {METHOD_GET, "/api/trail", RIGHT_READ, .is_slow = true, .is_long = true, .compresses = true,
     .handle = trail_handle},
    {METHOD_GET, "/api/density", RIGHT_READ, .is_slow = true, .handle = occupancy_handle},
    {METHOD_GET, "/api/history/", RIGHT_READ, .is_slow = true, .is_long = true,
     .handle = answers_handle},
    {METHOD_GET, "/api/outline", RIGHT_READ, .is_slow = true, .is_long = true,
     .handle = layers_outline_history},
    {METHOD_GET, "/api/events", RIGHT_READ, .is_slow = true, .is_long = true,
     .handle = events_handle},
    {METHOD_GET, "/api/layers", RIGHT_READ, .is_slow = true, .handle = layers_list},
    {METHOD_GET, "/api/layers/", RIGHT_READ, .is_slow = true, .is_long = true,
     .handle = layers_get},
    {METHOD_GET, FEATURES_API_PATH, RIGHT_READ, .is_slow = true, .is_long = true,
     .handle = features_api_handle, .fail = features_api_refuse, .has_tree = true},
    {METHOD_GET, "/tiles/", RIGHT_READ, .is_slow = true, .is_long = true, .handle = tiles_handle},
    {METHOD_GET, OWS_PATH, RIGHT_READ, .is_slow = true, .is_long = true, .handle = ows_handle,
     .fail = ows_refuse},
    {METHOD_POST, OWS_PATH, RIGHT_READ, OWS_BODY_BYTES, .is_slow = true, .is_long = true,
     .handle = ows_handle, .fail = ows_refuse, .takes_form = true},
    {METHOD_POST, "/api/history/fences", RIGHT_READ, 16 << 20, .is_slow = true, .is_long = true,
     .handle = zone_trial_handle},
    {METHOD_POST, "/api/preview", RIGHT_READ, PREVIEW_BYTES, .is_slow = true, .is_long = true,
     .handle = preview_handle},
    {METHOD_POST, "/api/flights", RIGHT_WRITE, 64 << 10, .is_slow = true, .handle = flights_handle},
    {METHOD_POST, "/api/reports", RIGHT_WRITE, 16 << 20, .is_slow = true, .handle = reports_handle},
    {METHOD_GET, "/api/counts", RIGHT_READ, .is_slow = true, .handle = zones_count},
    {METHOD_GET, "/api/zones", RIGHT_READ, .is_slow = true, .handle = zones_get},
    {METHOD_POST, "/api/zones", RIGHT_WRITE, 16 << 20, .is_slow = true, .handle = zones_put},
    {METHOD_DELETE, "/api/zones", RIGHT_WRITE, .is_slow = true, .handle = zones_delete},
    {METHOD_GET, "/api/zones/", RIGHT_READ, .is_slow = true, .handle = zones_get},
    {METHOD_PUT, "/api/zones/", RIGHT_WRITE, 16 << 20, .is_slow = true, .handle = zones_put},
    {METHOD_DELETE, "/api/zones/", RIGHT_WRITE, .is_slow = true, .handle = zones_delete},
};

static bool leads_to(const char *path, const struct route *route) {
    if (route->has_tree && g_str_has_prefix(path, route->path) && path[strlen(route->path)] == '/')
        return true;
    return g_str_has_suffix(route->path, "/")
               ? g_str_has_prefix(path, route->path) && path[strlen(route->path)]
               : strcmp(path, route->path) == 0;
}

const struct route *api_route(const char *path, enum method method, GString *others) {
    static const char *const method_names[] = {"GET", "POST", "PUT", "DELETE"};
    static const struct route asset = {METHOD_GET, "", RIGHT_NONE, .handle = asset_handle};
    const struct route *found = asset_exists(path) ? &asset : NULL;
    g_string_assign(others, found ? "GET" : "");
    for (const struct route *route = routes;
         route < routes + G_N_ELEMENTS(routes) && !(found && found->method == method); route++)
        if (leads_to(path, route))
            g_string_append_printf(others, "%s%s", others->len ? " or " : "",
                                   method_names[(found = route)->method]);
    return found;
}
