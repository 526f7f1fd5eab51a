/* GET /api/about. Every viewer asks each second, so nothing here grows with the data. */
#include "bolts/grid.h"
#include "formats/document.h"
#include "layers/live_targets.h"
#include "layers/report_fields.h"
#include "store/event_files.h"
#include "store/history.h"
#include "web/map_requests.h"
#include "web/status.h"
#include "web/zone_desk.h"

#include <inttypes.h>

static void add_field(void *list, struct layer_field field) {
    static const char *const type_names[] = {
        [FIELD_TEXT] = "text",       [FIELD_INTEGER] = "number", [FIELD_REAL] = "number",
        [FIELD_BOOLEAN] = "boolean", [FIELD_INSTANT] = "time",   [FIELD_JSON] = "json"};
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddStringToObject(entry, "name", field.name);
    cJSON_AddStringToObject(entry, "type", type_names[field.type]);
    cJSON_AddItemToArray(list, entry);
}

static void add_expiry(cJSON *about, const struct node *grid) {
    int64_t expire_ms = grid ? ((const struct grid_bolt_config *)grid->config)->expire_ms : 0;
    char seconds[DECIMAL_TEXT_BYTES + 1];
    *decimal_write_trimmed(seconds, expire_ms, 3) = '\0';
    if (expire_ms > 0)
        cJSON_AddStringToObject(about, "expire",
                                expire_ms < DURATION_FOREVER_MS ? seconds : "never");
}

static bool add_history(cJSON *about, const char *folder, struct error *error) {
    if (!folder)
        return cJSON_AddNullToObject(about, "history");
    g_autoptr(shared_history) history = history_open(folder, false, error);
    g_autoptr(shared_listing) listing = history ? history_list(history, error) : NULL;
    if (!listing)
        return false;
    int64_t first_ms = INT64_MAX, last_ms = TIME_NONE;
    EACH_FACTS (facts, listing) {
        first_ms = facts->first_ms == TIME_NONE ? first_ms : MIN(first_ms, facts->first_ms);
        last_ms = MAX(last_ms, facts->last_ms);
    }
    cJSON *span = cJSON_AddObjectToObject(about, "history");
    cJSON_AddItemToObject(span, "first", document_time(first_ms));
    cJSON_AddItemToObject(span, "last", document_time(last_ms));
    return true;
}

static bool add_zones(cJSON *about, struct zone_desk *desk, struct error *error) {
    struct zone_edition edition;
    if (!desk)
        return cJSON_AddNullToObject(about, "zones");
    if (!zone_desk_edition(desk, &edition, error))
        return false;
    g_autofree char *number = g_strdup_printf("%" PRIu64, edition.number);
    cJSON *zones = cJSON_AddObjectToObject(about, "zones");
    cJSON_AddNumberToObject(zones, "count", (double)edition.count);
    cJSON_AddStringToObject(zones, "edition", number);
    return true;
}

static bool add_events(cJSON *about, const struct server *server, struct error *error) {
    struct event_place head;
    if (!server->events)
        return cJSON_AddNullToObject(about, "events");
    if (!event_log_head(server->run->data_folder, &head, error))
        return false;
    return status_add_log(about, head);
}

void about_handle(const struct request *request, struct response *response) {
    struct server *server = request->server;
    struct error error;
    g_autoptr(cJSON) about = cJSON_CreateObject();
    cJSON_AddBoolToObject(about, "may_write", request->may_write);
    cJSON_AddBoolToObject(about, "has_write_token", server->access->write.is_set);
    cJSON_AddStringToObject(about, "root_url", request->root_url);
    report_fields_list(shelf_report_fields(server->shelf), add_field,
                       cJSON_AddArrayToObject(about, "fields"));
    cJSON_AddBoolToObject(about, "has_targets", live_targets_grid(server->run) != NULL);
    add_expiry(about, server->grid);
    if (add_history(about, server->history_folder, &error) &&
        add_zones(about, server->zones, &error) && add_events(about, server, &error))
        document_print(response->body, about);
    else
        response_fail_by(response, &error);
}
