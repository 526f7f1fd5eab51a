#include "web/layer_routes.h"

#include "filter/selection.h"
#include "formats/document.h"
#include "formats/writers.h"
#include "layers/report_fields.h"
#include "web/page_stream.h"

/* A layer that cannot be read just now says why, and does not hide the others. */
static void add_layer(cJSON *layers, const struct layer *layer) {
    struct error error;
    g_autoptr(shared_layer_view) view = layer_view_open(layer, &error);
    const struct layer_outline *outline = view ? layer_view_outline(view, &error) : NULL;
    cJSON *entry = cJSON_CreateObject();
    cJSON_AddItemToArray(layers, entry);
    cJSON_AddStringToObject(entry, "name", layer->name);
    if (!outline) {
        cJSON_AddNullToObject(entry, "count");
        cJSON_AddArrayToObject(entry, "fields");
        cJSON_AddItemToObject(entry, "error", document_message(error.message));
        return;
    }
    g_autoptr(GPtrArray) fields = layer_outline_names(outline);
    cJSON_AddItemToObject(entry, "count",
                          outline->is_counted ? cJSON_CreateNumber((double)outline->count)
                                              : cJSON_CreateNull());
    cJSON_AddItemToObject(entry, "fields",
                          cJSON_CreateStringArray((void *)fields->pdata, (int)fields->len));
}

void layers_list(const struct request *request, struct response *response) {
    g_autoptr(cJSON) document = cJSON_CreateObject();
    cJSON *layers = cJSON_AddArrayToObject(document, "layers");
    for (const struct layer *const *layer = shelf_layers(request->server->shelf); *layer; layer++)
        add_layer(layers, *layer);
    document_print(response->body, document);
}

void layers_outline_history(const struct request *request, struct response *response) {
    const struct layer *history = shelf_find(request->server->shelf, "history");
    struct error error;
    if (!history)
        response_fail(response, HTTP_STATUS_NOT_FOUND,
                      "this server has no history; start it with --data");
    else if (!layer_print_types(history, response->body, &error))
        response_fail_by(response, &error);
}

enum {
    AS_JSONL,
    AS_CSV,
    AS_GEOJSON,
};

struct parameters {
    struct selection selection;
    int format;
};

static const struct option_spec parameter_table[] = {
    {"selection", OPTION_GROUP, offsetof(struct parameters, selection),
     .group = selection_option_table},
    {"format", OPTION_CHOICE, offsetof(struct parameters, format), .default_text = "jsonl",
     .choices = (const char *[]){"jsonl", "csv", "geojson", NULL}},
    {0},
};

struct download {
    int format;
    GPtrArray *columns;
    size_t written;
};

static bool write_start(void *state, GString *body, const struct page_progress *progress,
                        struct error *error) {
    struct download *download = state;
    (void)error;
    if (download->format == AS_CSV)
        csv_write_header(body, 0, download->columns = layer_outline_names(progress->facts.outline));
    else if (download->format == AS_GEOJSON)
        g_string_append(body, GEOJSON_START);
    return true;
}

static bool write_features(void *state, GString *body, const struct features *features,
                           struct error *error) {
    struct download *download = state;
    (void)error;
    if (download->format == AS_JSONL)
        jsonl_write(body, features->batch);
    else if (download->format == AS_CSV)
        csv_write_chosen(body, features->batch, download->columns);
    else
        geojson_write(body, features->batch, download->written);
    download->written += features->batch->count;
    return true;
}

static bool write_end(void *state, GString *body, const struct page_progress *progress,
                      struct error *error) {
    (void)progress, (void)error;
    g_string_append(body, ((struct download *)state)->format == AS_GEOJSON ? GEOJSON_END : "");
    return true;
}

static void free_download(void *state) {
    g_clear_pointer(&((struct download *)state)->columns, g_ptr_array_unref);
    g_free(state);
}

static bool start(const struct request *request, const struct layer *layer,
                  struct response *response, struct error *error) {
    static const struct page_format format = {write_start, write_features, write_end,
                                              free_download};
    static const char *const types[] = {"application/x-ndjson", "text/csv; charset=utf-8",
                                        "application/geo+json"};
    struct parameters asked = {0};
    struct filter *filter;
    if (!request_parse(request, parameter_table, &asked, error) ||
        !selection_compile(&asked.selection, &filter, error))
        return false;
    struct page_request all = {layer, {filter, .parts = PART_REPORT}, "", .count = PAGE_ALL};
    all.query.trusts_names =
        g_strv_contains((const char *[]){"targets", "history", NULL}, layer->name) &&
        shelf_knows_fields(request->server->shelf, filter);
    response->content_type = types[asked.format];
    return page_stream_start(request, response, &all, &format,
                             g_memdup2(&(struct download){asked.format}, sizeof(struct download)),
                             error);
}

void layers_get(const struct request *request, struct response *response) {
    const struct layer *layer = shelf_find(request->server->shelf, request->name);
    struct error error;
    if (!layer)
        response_fail(response, HTTP_STATUS_NOT_FOUND, "there is no such layer; see /api/layers");
    else if (!start(request, layer, response, &error))
        response_fail_by(response, &error);
}
