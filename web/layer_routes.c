#include "web/layer_routes.h"

#include "filter/selection.h"
#include "formats/document.h"
#include "formats/writers.h"
#include "web/answers.h"
#include "web/layer.h"

void layers_list(const struct request *request, struct response *response) {
    g_autoptr(cJSON) document = cJSON_CreateObject();
    cJSON *layers = cJSON_AddArrayToObject(document, "layers");
    EACH_NODE (node, request->server->run->topology) {
        struct layer_outline outline;
        struct error error;
        if (!layer_name(node))
            continue;
        if (!layer_outline(request->server, node, &outline, &error)) {
            response_fail_by(response, &error);
            return;
        }
        g_autoptr(GPtrArray) fields = outline.fields;
        cJSON *layer = cJSON_CreateObject();
        cJSON_AddStringToObject(layer, "name", layer_name(node));
        cJSON_AddNumberToObject(layer, "count", (double)outline.count);
        cJSON_AddItemToObject(layer, "fields",
                              cJSON_CreateStringArray((void *)fields->pdata, (int)fields->len));
        cJSON_AddItemToArray(layers, layer);
    }
    document_print(response->body, document);
}

enum {
    AS_JSONL,
    AS_CSV,
    AS_GEOJSON,
};

struct download {
    struct selection selection;
    int format;
    struct server *server;
    struct filter *filter;
    struct layer_outline outline;
    struct layer_scan *scan;
    size_t written;
};

static const struct option_spec parameters[] = {
    {"selection", OPTION_GROUP, offsetof(struct download, selection),
     .group = selection_option_table},
    {"format", OPTION_CHOICE, offsetof(struct download, format), .default_text = "jsonl",
     .choices = (const char *[]){"jsonl", "csv", "geojson", NULL}},
    {0},
};

static enum step write_more(void *state, GString *body, struct error *error) {
    struct download *download = state;
    const struct batch *batch = layer_scan_next(download->scan);
    (void)error;
    if (!batch) {
        g_string_append(body, download->format == AS_GEOJSON ? GEOJSON_END : "");
        return STEP_FINISHED;
    }
    if (download->format == AS_JSONL)
        jsonl_write(body, batch);
    else if (download->format == AS_CSV)
        csv_write_chosen(body, batch, download->outline.fields);
    else
        geojson_write(body, batch, download->written);
    download->written += batch->count;
    return STEP_WORKED;
}

static void free_download(void *state) {
    struct download *download = state;
    layer_scan_close(download->scan);
    filter_free(download->filter);
    g_clear_pointer(&download->outline.fields, g_ptr_array_unref);
    download->server->answers--;
    g_free(download);
}

/* An empty layer has yet to show its fields. */
static bool start(struct download *download, const struct request *request,
                  const struct node *layer, struct error *error) {
    return request_parse(request, parameters, download, error) &&
           selection_compile(&download->selection, &download->filter, error) &&
           layer_outline(request->server, layer, &download->outline, error) &&
           (download->outline.count == 0 ||
            selection_check_fields(&download->selection, download->filter, PART_REPORT,
                                   (void *)download->outline.fields->pdata, error)) &&
           (download->scan = layer_scan_open(request->server, layer, download->filter, error));
}

void layers_get(const struct request *request, struct response *response) {
    static const char *const types[] = {"application/x-ndjson", "text/csv; charset=utf-8",
                                        "application/geo+json"};
    const struct node *layer = layer_find(request->server->run->topology, request->name);
    struct error error;
    if (!layer) {
        response_fail(response, HTTP_STATUS_NOT_FOUND, "there is no such layer; see /api/layers");
        return;
    }
    if (!answers_admit(request->server, response))
        return;
    struct download *download = g_new(struct download, 1);
    *download = (struct download){.server = request->server};
    if (!start(download, request, layer, &error)) {
        free_download(download);
        response_fail_by(response, &error);
        return;
    }
    if (download->format == AS_CSV)
        csv_write_header(response->body, 0, download->outline.fields);
    else if (download->format == AS_GEOJSON)
        g_string_append(response->body, GEOJSON_START);
    response->content_type = types[download->format];
    response->stream = (struct response_stream){download, write_more, free_download};
}
