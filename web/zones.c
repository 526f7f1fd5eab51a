#include "web/zones.h"

#include "bolts/fence.h"
#include "core/time.h"
#include "formats/document.h"
#include "formats/writers.h"
#include "geo/figure.h"
#include "topology/inquiry.h"
#include "web/zone_desk.h"

enum {
    MOST_WARNINGS = 100,
    STATUS_ACCEPTED = 202,
    SPREADING_PATIENCE_MS = 3000, /* For an edit to reach every node of a cluster. */
    SPREADING_STEP_US = 20000,
};

/* With its book open. NULL once it has failed the response. */
static struct zone_desk *lock_desk(const struct request *request, bool edits,
                                   struct response *response) {
    struct zone_desk *desk = request->server->zones;
    struct error error;
    if (!desk) {
        response_fail(response, HTTP_STATUS_NOT_FOUND,
                      "there are no zones here; that takes a fence bolt on the first host, with "
                      "live or replayed input");
        return NULL;
    }
    if (zone_desk_lock(desk, edits, &error))
        return desk;
    response_fail_by(response, &error);
    return NULL;
}

static void fail_unknown(const char *name, struct response *response) {
    g_autofree char *message = g_strdup_printf("there is no zone \"%.60s\"", name);
    response_fail(response, HTTP_STATUS_NOT_FOUND, message);
}

/* The named zone, or all. NULL once it has failed the response. */
static GPtrArray *list_zones(const struct request *request, struct response *response) {
    struct zone_desk *desk = lock_desk(request, false, response);
    if (!desk)
        return NULL;
    struct zone *zone = *request->name ? zone_book_find(desk->book, request->name) : NULL;
    GPtrArray *zones = !*request->name ? zone_book_list(desk->book)
                       : zone          ? g_ptr_array_new_with_free_func(zone_release)
                                       : NULL;
    if (zone)
        g_ptr_array_add(zones, zone_share(zone));
    zone_desk_unlock(desk);
    if (!zones)
        fail_unknown(request->name, response);
    return zones;
}

struct zone_query {
    const char *name;
    struct box area;
    int64_t limit;
    bool is_occupied;
};

#define AT(member) offsetof(struct zone_query, member)

/* False once it has failed the response. */
static bool read_query(const struct request *request, const struct option_spec *table,
                       struct zone_query *query, struct response *response) {
    struct error error;
    bool is_read = request_parse(request, table, query, &error);
    if (!is_read)
        response_fail_by(response, &error);
    return is_read;
}

static bool starts_within(struct box box, struct box other) {
    int64_t offset_e7 = box_offset_e7(other, box.west_e7);
    return offset_e7 >= 0 && offset_e7 <= box_width_e7(other);
}

static bool reaches_into(const struct zone *zone, struct box area) {
    for (const struct zone_part *part = zone->parts; part < zone->parts + zone->part_count;
         part++) {
        struct figure figure = figure_make(part->shape, part->radius_m);
        struct box box = figure.box;
        figure_destroy(&figure);
        if (box.south_e7 <= area.north_e7 && area.south_e7 <= box.north_e7 &&
            (starts_within(box, area) || starts_within(area, box)))
            return true;
    }
    return false;
}

void zones_get(const struct request *request, struct response *response) {
    static const struct option_spec table[] = {
        {"name", OPTION_TEXT, AT(name)},
        {"area", OPTION_CUSTOM, AT(area), .parse = box_parse},
        {"limit", OPTION_INTEGER, AT(limit), .min = 1, .max = INT32_MAX},
        {0},
    };
    struct zone_query query = {.limit = INT32_MAX};
    g_autoptr(GPtrArray) zones =
        read_query(request, table, &query, response) ? list_zones(request, response) : NULL;
    if (!zones)
        return;
    response->content_type = "application/geo+json";
    g_string_append(response->body, GEOJSON_START);
    for (size_t i = 0, written = 0; i < zones->len && query.limit > 0; i++) {
        const struct zone *zone = zones->pdata[i];
        if ((query.name && strcmp(zone->name, query.name) != 0) ||
            (box_is_set(query.area) && !reaches_into(zone, query.area)))
            continue;
        written = zone_write(response->body, zone, written);
        query.limit--;
    }
    g_string_append(response->body, GEOJSON_END);
}

static GPtrArray *ask_tasks(const struct request *request, enum fence_request kind,
                            struct error *error) {
    return inquire(request->server->run, request->server->zones->node, BYTES_OF((char){(char)kind}),
                   error);
}

void zones_count(const struct request *request, struct response *response) {
    static const struct option_spec table[] = {{"occupied", OPTION_FLAG, AT(is_occupied)}, {0}};
    struct zone_query query = {0};
    struct error error;
    g_autoptr(GPtrArray) zones =
        read_query(request, table, &query, response) ? list_zones(request, response) : NULL;
    g_autoptr(GPtrArray) replies = zones ? ask_tasks(request, FENCE_COUNT, &error) : NULL;
    if (zones && !replies)
        response_fail_by(response, &error);
    if (!replies)
        return;
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(cJSON) answer = cJSON_CreateObject();
    for (guint task = 0; task < replies->len; task++)
        for (struct text rest = reply_text(replies, task); rest.length > 0;) {
            uint64_t count = load_word(rest.bytes);
            rest = text_after(rest, sizeof count);
            void *name = (void *)text_take_until(&rest, '\0').bytes;
            g_hash_table_insert(
                counts, name,
                GSIZE_TO_POINTER(count + GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name))));
        }
    for (guint i = 0; i < zones->len; i++) {
        const char *name = ((const struct zone *)zones->pdata[i])->name;
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name));
        if (count > 0 || !query.is_occupied)
            cJSON_AddNumberToObject(answer, name, (double)count);
    }
    document_print(response->body, answer);
}

/* The edit is stored, so it will apply even if the tasks do not say so now. */
static void finish_edit(const struct request *request, struct edit_stamp stamp, cJSON *answer,
                        struct response *response) {
    int64_t deadline_ms = clock_steady_ms() + SPREADING_PATIENCE_MS;
    bool is_in_line, is_spreading;
    do {
        struct error error;
        g_autoptr(GPtrArray) replies = ask_tasks(request, FENCE_READ_EDITS, &error);
        is_in_line = replies != NULL;
        for (guint task = 0; replies && task < replies->len; task++)
            is_in_line &= reply_text(replies, task).length == 0;
        if ((is_spreading = zone_desk_is_spreading(request->server->zones, stamp)))
            g_usleep(SPREADING_STEP_US);
    } while (is_in_line && is_spreading && clock_steady_ms() < deadline_ms);
    response->status = is_in_line && !is_spreading ? HTTP_STATUS_OK : STATUS_ACCEPTED;
    cJSON_AddBoolToObject(answer, "durable", request->server->run->is_durable);
    document_print(response->body, answer);
}

GPtrArray *zones_of_body(const struct request *request, struct zone_options options,
                         struct error *error) {
    options.most_bytes = LIMIT_MESSAGE_BYTES;
    struct source *source = source_of_bytes(buffer_text(request->body), NULL, error);
    g_autoptr(GPtrArray) zones = source ? zones_read(source, &options, error) : NULL;
    if (zones && zones->len == 0)
        error_set(error, ERROR_CONFIG, "the body has no feature");
    error->kind = ERROR_CONFIG;
    return zones && zones->len > 0 ? g_steal_pointer(&zones) : NULL;
}

void zones_put(const struct request *request, struct response *response) {
    struct error error;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    struct zone_options options = {
        .name = *request->name ? request->name : NULL, .needs_names = true, .warnings = warnings};
    g_autoptr(GPtrArray) zones = request_parse(request, zone_option_table, &options, &error)
                                     ? zones_of_body(request, options, &error)
                                     : NULL;
    if (!zones)
        response_fail_by(response, &error);
    struct zone_desk *desk = zones ? lock_desk(request, true, response) : NULL;
    if (!desk)
        return;
    if (desk->node->facts.inflow.is_out_of_order) {
        zone_desk_unlock(desk);
        response_fail(response, HTTP_STATUS_CONFLICT, OUT_OF_ORDER_ADVICE);
        return;
    }
    size_t changed = 0;
    for (guint i = 0; i < zones->len; i++)
        changed += zone_book_find(desk->book, ((const struct zone *)zones->pdata[i])->name) != NULL;
    struct edit_stamp stamp = zone_desk_begin_edit(desk);
    bool is_stored =
        zone_desk_unlock_edited(desk, zone_book_put(desk->book, zones, &stamp, &error), &error);
    if (!is_stored) {
        response_fail_by(response, &error);
        return;
    }
    g_autoptr(cJSON) answer = cJSON_CreateObject();
    cJSON_AddNumberToObject(answer, "added", (double)(zones->len - changed));
    cJSON_AddNumberToObject(answer, "changed", (double)changed);
    cJSON *shown = cJSON_AddArrayToObject(answer, "warnings");
    for (guint i = 0; i < MIN(warnings->len, MOST_WARNINGS); i++)
        cJSON_AddItemToArray(shown, document_message(warnings->pdata[i]));
    finish_edit(request, stamp, answer, response);
}

/* No browser can put the name "." or ".." in a path, so it may be a parameter. */
void zones_delete(const struct request *request, struct response *response) {
    static const struct option_spec table[] = {{"name", OPTION_TEXT, AT(name), .required = true},
                                               {0}};
    struct zone_query query = {0};
    if (*request->name)
        query.name = request->name;
    else if (!read_query(request, table, &query, response))
        return;
    struct zone_desk *desk = lock_desk(request, true, response);
    struct error error;
    if (!desk)
        return;
    struct edit_stamp stamp = zone_desk_begin_edit(desk);
    bool exists = zone_book_find(desk->book, query.name),
         is_stored = zone_desk_unlock_edited(
             desk, exists && zone_book_remove(desk->book, query.name, &stamp, &error), &error);
    g_autoptr(cJSON) answer = cJSON_CreateObject();
    cJSON_AddNumberToObject(answer, "removed", 1);
    if (is_stored)
        finish_edit(request, stamp, answer, response);
    else if (exists)
        response_fail_by(response, &error);
    else
        fail_unknown(query.name, response);
}
