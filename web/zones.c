#include "web/zones.h"

#include "bolts/fence.h"
#include "cluster/shared_zones.h"
#include "core/time.h"
#include "formats/document.h"
#include "formats/writers.h"
#include "geo/figure.h"
#include "store/zone_book.h"
#include "topology/inquiry.h"

enum {
    MOST_WARNINGS = 100,
    STATUS_ACCEPTED = 202,
    SPREADING_PATIENCE_MS = 3000, /* For an edit to reach every node of a cluster. */
    SPREADING_STEP_US = 20000,
};

struct zone_desk {
    const struct run *run;
    const struct node *node;
    GMutex lock;
    struct zone_book *book;      /* NULL until it is needed. */
    struct shared_zones *shared; /* In a cluster. */
    uint64_t stamp;              /* Of the copy that the book was read from, or zero for a draft. */
};

struct zone_desk *zone_desk_new(const struct run *run, const struct redis_address *cluster_queue) {
    EACH_NODE (node, run->topology)
        if (node->facts.takes_edits)
            return g_memdup2(
                &(struct zone_desk){run, node,
                                    .shared = cluster_queue ? shared_zones_new(run, cluster_queue)
                                                            : NULL},
                sizeof(struct zone_desk));
    return NULL;
}

void zone_desk_free(struct zone_desk *desk) {
    if (!desk)
        return;
    zone_book_close(desk->book);
    shared_zones_free(desk->shared);
    g_free(desk);
}

const struct node *zone_desk_node(const struct zone_desk *desk) {
    return desk->node;
}

static void unlock(struct zone_desk *desk) {
    g_mutex_unlock(&desk->lock);
}

/* Returns whether the edit, if there `is_stored` one, is stored for good. */
static bool unlock_edited(struct zone_desk *desk, bool is_stored, struct error *error) {
    if (desk->shared) {
        g_clear_pointer(&desk->book, zone_book_close);
        is_stored = shared_zones_finish(desk->shared, is_stored, error);
    }
    unlock(desk);
    return is_stored;
}

/* It stays locked only if its book is open. One who `edits` must use unlock_edited(). */
static bool lock_book(struct zone_desk *desk, bool edits, struct error *error) {
    const char *data_folder = desk->run->data_folder;
    g_mutex_lock(&desk->lock);
    if (desk->shared) {
        uint64_t stamp = edits ? 0 : shared_zones_stamp(desk->shared);
        if (stamp != desk->stamp)
            g_clear_pointer(&desk->book, zone_book_close);
        desk->stamp = stamp;
        data_folder = edits ? shared_zones_begin(desk->shared, error) : data_folder;
    }
    g_autofree char *folder =
        data_folder ? g_build_filename(data_folder, ZONES_FOLDER, NULL) : NULL;
    if (desk->book || (folder && (desk->book = zone_book_open(folder, desk->run->is_durable,
                                                              desk->node->traits.zones, error))))
        return true;
    if (edits && folder)
        return unlock_edited(desk, false, error);
    unlock(desk);
    return false;
}

GPtrArray *zone_desk_list(void *pointer, struct error *error) {
    struct zone_desk *desk = pointer;
    if (!lock_book(desk, false, error))
        return NULL;
    GPtrArray *zones = zone_book_list(desk->book);
    unlock(desk);
    return zones;
}

bool zone_desk_edition(struct zone_desk *desk, struct zone_edition *edition, struct error *error) {
    if (!lock_book(desk, false, error))
        return false;
    *edition = zone_book_edition(desk->book);
    unlock(desk);
    return true;
}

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
    if (lock_book(desk, edits, &error))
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
    unlock(desk);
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

/* Stamps an edit with the time of the slowest task, having first tidied the journal. */
static struct edit_stamp begin_edit(struct zone_desk *desk) {
    struct edit_stamp stamp = {0, INT64_MAX, INT64_MAX};
    uint64_t settled = UINT64_MAX;
    struct error error;
    for (unsigned i = 0; i < desk->node->parallelism; i++) {
        struct task_status status = board_read(desk->run->board, desk->node->first_task + i);
        bool has_time = status.state != TASK_STARTING;
        stamp.reported_ms = MIN(stamp.reported_ms, has_time ? status.time_ms : TIME_NONE);
        stamp.now_ms = MIN(stamp.now_ms, has_time ? status.now_ms : TIME_NONE);
        settled = MIN(settled, status.gauges.settled_edit);
    }
    if (!zone_book_compact(desk->book, settled, &error))
        log_line("the edits of zones cannot be compacted: %s", error.message);
    return stamp;
}

/* Each node of a cluster must first copy it. */
static bool is_still_spreading(const struct zone_desk *desk, struct edit_stamp stamp) {
    for (unsigned i = 0; desk->shared && i < desk->node->parallelism; i++)
        if (board_read(desk->run->board, desk->node->first_task + i).gauges.read_edit <
            stamp.number)
            return true;
    return false;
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
        if ((is_spreading = is_still_spreading(request->server->zones, stamp)))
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
        unlock(desk);
        response_fail(response, HTTP_STATUS_CONFLICT, OUT_OF_ORDER_ADVICE);
        return;
    }
    size_t changed = 0;
    for (guint i = 0; i < zones->len; i++)
        changed += zone_book_find(desk->book, ((const struct zone *)zones->pdata[i])->name) != NULL;
    struct edit_stamp stamp = begin_edit(desk);
    bool is_stored = unlock_edited(desk, zone_book_put(desk->book, zones, &stamp, &error), &error);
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
    struct edit_stamp stamp = begin_edit(desk);
    bool exists = zone_book_find(desk->book, query.name),
         is_stored = unlock_edited(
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
