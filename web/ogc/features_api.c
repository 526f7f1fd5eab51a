#include "web/ogc/features_api.h"

#include "core/time.h"
#include "web/ogc/features_items.h"
#include "web/ogc/features_schema.h"

#define PART_1 "http://www.opengis.net/spec/ogcapi-features-1/1.0/conf/"
#define PART_3 "http://www.opengis.net/spec/ogcapi-features-3/1.0/conf/"
#define CQL2 "http://www.opengis.net/spec/cql2/1.0/conf/"

static cJSON *landing_page(const struct request *request) {
    cJSON *page = cJSON_CreateObject();
    cJSON_AddStringToObject(page, "title", "Updraft");
    cJSON_AddStringToObject(page, "description", "Moving targets, their history and their zones.");
    cJSON *links = cJSON_AddArrayToObject(page, "links");
    features_add_link(links, "self", JSON_TYPE, "This page", features_url(request, "%s", ""));
    features_add_link(links, "service-desc", OPENAPI_TYPE, "The API",
                      features_url(request, "/api"));
    features_add_link(links, "conformance", JSON_TYPE, "The standards that are met",
                      features_url(request, "/conformance"));
    features_add_link(links, "data", JSON_TYPE, "The collections",
                      features_url(request, "/collections"));
    return page;
}

static cJSON *conformance(const struct request *request) {
    static const char *const classes[] = {
        PART_1 "core",
        PART_1 "oas30",
        PART_1 "geojson",
        PART_3 "queryables",
        PART_3 "queryables-query-parameters",
        PART_3 "filter",
        PART_3 "features-filter",
        CQL2 "cql2-text",
        CQL2 "cql2-json",
        CQL2 "basic-cql2",
        CQL2 "advanced-comparison-operators",
        CQL2 "case-insensitive-comparison",
        CQL2 "accent-insensitive-comparison",
        CQL2 "basic-spatial-functions",
        CQL2 "basic-spatial-functions-plus",
        CQL2 "basic-spatial-operators", /* The draft's name, which QGIS goes by. */
        CQL2 "spatial-functions",
        CQL2 "temporal-functions",
        CQL2 "array-functions",
        CQL2 "property-property",
        CQL2 "arithmetic",
    };
    cJSON *document = cJSON_CreateObject();
    (void)request;
    cJSON_AddItemToObject(document, "conformsTo",
                          cJSON_CreateStringArray(classes, G_N_ELEMENTS(classes)));
    return document;
}

static void add_extent(cJSON *collection, const struct layer_outline *outline) {
    cJSON *extent = cJSON_AddObjectToObject(collection, "extent");
    struct box box = box_is_set(outline->bounds) ? outline->bounds : BOX_WORLD;
    struct position low = position_of_point((struct point){box.west_e7, box.south_e7});
    struct position high = position_of_point((struct point){box.east_e7, box.north_e7});
    if (outline->geometry != GEOMETRY_NONE) {
        cJSON *spatial = cJSON_AddObjectToObject(extent, "spatial");
        cJSON_AddItemToArray(
            cJSON_AddArrayToObject(spatial, "bbox"),
            cJSON_CreateDoubleArray((double[]){low.lon, low.lat, high.lon, high.lat}, 4));
        cJSON_AddStringToObject(spatial, "crs", CRS84_URI);
    }
    if (outline->first_ms == TIME_NONE)
        return;
    cJSON *ends = cJSON_CreateArray();
    cJSON_AddItemToArray(ends, document_time(outline->first_ms));
    cJSON_AddItemToArray(ends, document_time(outline->last_ms));
    cJSON_AddItemToArray(
        cJSON_AddArrayToObject(cJSON_AddObjectToObject(extent, "temporal"), "interval"), ends);
}

/* The outline may be NULL. */
static cJSON *collection_of(const struct request *request, const struct layer *layer,
                            const struct layer_outline *outline) {
    cJSON *collection = cJSON_CreateObject();
    const char *name = layer->name;
    cJSON_AddStringToObject(collection, "id", name);
    cJSON_AddStringToObject(collection, "title", name);
    cJSON_AddStringToObject(collection, "description", layer->summary);
    cJSON_AddStringToObject(collection, "itemType", "feature");
    cJSON_AddItemToObject(collection, "crs",
                          cJSON_CreateStringArray((const char *[]){CRS84_URI}, 1));
    if (outline)
        add_extent(collection, outline);
    cJSON *links = cJSON_AddArrayToObject(collection, "links");
    features_add_link(links, "self", JSON_TYPE, "This collection",
                      features_url(request, "/collections/%s", name));
    features_add_link(links, "items", GEOJSON_TYPE, "Its features",
                      features_url(request, "/collections/%s/items", name));
    features_add_link(
        links, "enclosure", "text/csv", "All its features as CSV",
        g_string_append(features_url(request, "/collections/%s/items", name), "f=csv&"));
    features_add_link(links, "http://www.opengis.net/def/rel/ogc/1.0/queryables", SCHEMA_TYPE,
                      "What its filters may name",
                      features_url(request, "/collections/%s/queryables", name));
    return collection;
}

/* A layer that cannot be read just now has no extent, and does not hide the others. */
static cJSON *collections(const struct request *request) {
    cJSON *document = cJSON_CreateObject();
    features_add_link(cJSON_AddArrayToObject(document, "links"), "self", JSON_TYPE,
                      "The collections", features_url(request, "/collections"));
    cJSON *list = cJSON_AddArrayToObject(document, "collections");
    for (const struct layer *const *layer = shelf_layers(request->server->shelf); *layer; layer++) {
        struct error ignored;
        g_autoptr(shared_layer_view) view = layer_view_open(*layer, &ignored);
        cJSON_AddItemToArray(
            list, collection_of(request, *layer, view ? layer_view_outline(view, &ignored) : NULL));
    }
    return document;
}

/* Everything but a page of features takes only f=json. */
static bool check_parameters(const struct request *request, struct error *error) {
    static const char *const formats[] = {"json", "geojson", NULL};
    static const struct option_spec table[] = {{"f", OPTION_CHOICE, .choices = formats}, {0}};
    int format = 0;
    return request_parse(request, table, &format, error);
}

/* Takes over the document. */
static bool respond(struct response *response, const char *type, cJSON *document) {
    response->content_type = type;
    document_print(response->body, document);
    cJSON_Delete(document);
    return true;
}

static bool fail_absent(struct response *response, struct error *error) {
    response->failure_status = HTTP_STATUS_NOT_FOUND;
    return error_set(error, ERROR_CONFIG, "there is nothing at this address; see /ogc/collections");
}

/* Here a slash at the end counts. */
static const char *item_id(const struct request *request, const struct layer *layer) {
    return request->name + strlen("/collections/") + strlen(layer->name) + strlen("/items/");
}

/* `part` is the rest of the path. */
static bool answer_about(const struct request *request, struct response *response,
                         const struct layer *layer, const char *part, struct error *error) {
    if (strcmp(part, "items") == 0)
        return features_items_start(request, response, layer, error);
    if (!check_parameters(request, error))
        return false;
    if (g_str_has_prefix(part, "items/"))
        return features_item_start(request, response, layer, item_id(request, layer), error);
    if (*part && strcmp(part, "queryables") != 0)
        return fail_absent(response, error);
    g_autoptr(shared_layer_view) view = layer_view_open(layer, error);
    const struct layer_outline *outline = view ? layer_view_outline(view, error) : NULL;
    return outline &&
           (*part ? respond(response, SCHEMA_TYPE, features_queryables(request, layer, outline))
                  : respond(response, JSON_TYPE, collection_of(request, layer, outline)));
}

static bool answer(const struct request *request, struct response *response, struct error *error) {
    static const struct {
        const char *path, *type;
        cJSON *(*make)(const struct request *request);
    } documents[] = {
        {"", JSON_TYPE, landing_page},
        {"/api", OPENAPI_TYPE, features_openapi},
        {"/conformance", JSON_TYPE, conformance},
        {"/collections", JSON_TYPE, collections},
    };
    g_autofree char *path =
        g_strndup(request->name, strlen(request->name) - g_str_has_suffix(request->name, "/"));
    for (size_t i = 0; i < G_N_ELEMENTS(documents); i++)
        if (strcmp(path, documents[i].path) == 0)
            return check_parameters(request, error) &&
                   respond(response, documents[i].type, documents[i].make(request));
    if (!g_str_has_prefix(path, "/collections/"))
        return fail_absent(response, error);
    g_auto(GStrv) steps = g_strsplit(path + strlen("/collections/"), "/", 2);
    const struct layer *layer = *steps ? shelf_find(request->server->shelf, *steps) : NULL;
    return layer ? answer_about(request, response, layer, steps[1] ? steps[1] : "", error)
                 : fail_absent(response, error);
}

void features_api_refuse(const struct request *request, struct response *response, unsigned status,
                         const char *message) {
    (void)request;
    response_fail(response, status, message);
    cJSON *document = cJSON_Parse(response->body->str);
    cJSON_AddStringToObject(document, "code",
                            status == HTTP_STATUS_BAD_REQUEST ? "InvalidParameterValue"
                            : status == HTTP_STATUS_NOT_FOUND ? "NotFound"
                                                              : "NoApplicableCode");
    cJSON_AddItemToObject(document, "description", cJSON_Duplicate(document->child, false));
    g_string_truncate(response->body, 0);
    respond(response, JSON_TYPE, document);
}

void features_api_handle(const struct request *request, struct response *response) {
    struct error error;
    if (!answer(request, response, &error))
        features_api_refuse(request, response, response_status_for(response, &error),
                            error.message);
}
