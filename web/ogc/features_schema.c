#include "web/ogc/features_schema.h"

#include "web/ogc/features_api.h"
#include "web/ogc/features_items.h"

/* From JSON that is written with apostrophes. What fills the format needs no escaping. */
__attribute__((format(printf, 1, 2))) static cJSON *json(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return cJSON_Parse(g_strdelimit(text, "'", '"'));
}

static cJSON *field_schema(enum field_type type) {
    static const char *const schemas[] = {
        [FIELD_TEXT] = "'type':'string'",
        [FIELD_INTEGER] = "'type':'integer'",
        [FIELD_REAL] = "'type':'number'",
        [FIELD_BOOLEAN] = "'type':'boolean'",
        [FIELD_INSTANT] = "'type':'string','format':'date-time'",
        [FIELD_JSON] = "'type':['array','object']",
    };
    return json("{%s}", schemas[type]);
}

/* Clients know a geometry by its `format`, or in older drafts by its `$ref`. */
static cJSON *geometry_schema(enum geometry_kind kind) {
    static const char *const formats[] = {
        [GEOMETRY_POINTS] = "point",
        [GEOMETRY_LINES] = "linestring-or-multilinestring",
        [GEOMETRY_POLYGONS] = "polygon-or-multipolygon",
        [GEOMETRY_MIXED] = "any",
    };
    return json("{'format':'geometry-%s','x-ogc-role':'primary-geometry',"
                "'$ref':'https://geojson.org/schema/%s.json'}",
                formats[kind], kind == GEOMETRY_POINTS ? "Point" : "Geometry");
}

cJSON *features_queryables(const struct request *request, const struct layer *layer,
                           const struct layer_outline *outline) {
    cJSON *schema = json("{'$schema':'https://json-schema.org/draft/2020-12/schema',"
                         "'$id':'%s" FEATURES_API_PATH "/collections/%s/queryables',"
                         "'type':'object','title':'%s','additionalProperties':false}",
                         request->root_url, layer->name, layer->name);
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    if (outline->geometry != GEOMETRY_NONE)
        cJSON_AddItemToObject(properties, GEOMETRY_FIELD, geometry_schema(outline->geometry));
    for (size_t i = 0; i < outline->field_count; i++) {
        cJSON *field = field_schema(outline->fields[i].type);
        cJSON_AddStringToObject(field, "title", outline->fields[i].name);
        cJSON_AddItemToObject(properties, outline->fields[i].name, field);
    }
    return schema;
}

static cJSON *parameter_schema(const struct option_spec *spec) {
    if (strcmp(spec->name, "limit") == 0)
        return json("{'type':'integer','minimum':1,'maximum':%d,'default':%d}", ITEMS_MOST_LIMIT,
                    ITEMS_DEFAULT_LIMIT);
    if (strcmp(spec->name, "bbox") == 0)
        return json("{'type':'array','minItems':4,'maxItems':6,'items':{'type':'number'}}");
    if (spec->type == OPTION_INTEGER)
        return json("{'type':'integer','minimum':%d}", (int)spec->min);
    cJSON *schema = field_schema(FIELD_TEXT);
    if (spec->choices) {
        cJSON_AddItemToObject(
            schema, "enum",
            cJSON_CreateStringArray(spec->choices, (int)g_strv_length((char **)spec->choices)));
        cJSON_AddStringToObject(schema, "default", spec->choices[0]);
    }
    return schema;
}

static cJSON *parameter(const char *name, const char *description, cJSON *schema) {
    cJSON *object = json("{'in':'query','required':false,'style':'form','explode':false}");
    cJSON_AddStringToObject(object, "name", name);
    cJSON_AddStringToObject(object, "description", description);
    cJSON_AddItemToObject(object, "schema", schema);
    return object;
}

/* The path is `collection` and then `rest`. Returns its parameters. */
static cJSON *add_path(cJSON *paths, const char *collection, const char *rest, const char *summary,
                       const char *type) {
    g_autofree char *path = g_strconcat(collection, rest, NULL);
    cJSON *item = json("{'get':{'summary':'%s','parameters':[],'responses':{"
                       "'200':{'description':'%s','content':{'%s':{}}},"
                       "'default':{'$ref':'#/components/responses/failure'}}}}",
                       summary, summary, type);
    cJSON_AddItemToObject(paths, path, item);
    return cJSON_GetObjectItem(item->child, "parameters");
}

static void add_layer(cJSON *paths, const struct layer *layer) {
    struct error ignored;
    g_autofree char *path = g_strconcat("/collections/", layer->name, NULL);
    add_path(paths, path, "", "The collection", JSON_TYPE);
    add_path(paths, path, "/queryables", "What its filters may name", SCHEMA_TYPE);
    cJSON_AddItemToArray(
        add_path(paths, path, "/items/{featureId}", "One of its features", GEOJSON_TYPE),
        json("{'name':'featureId','in':'path','required':true,'schema':{'type':'string'}}"));
    cJSON *parameters = add_path(paths, path, "/items", "A page of its features", GEOJSON_TYPE);
    for (const struct option_spec *spec = items_parameters; spec->name; spec++)
        cJSON_AddItemToArray(parameters, json("{'$ref':'#/components/parameters/%s'}", spec->name));
    g_autoptr(shared_layer_view) view = layer_view_open(layer, &ignored);
    const struct layer_outline *outline = view ? layer_view_outline(view, &ignored) : NULL;
    for (size_t i = 0; outline && i < outline->field_count; i++) {
        const struct layer_field *field = &outline->fields[i];
        /* GDAL would drop a condition on an instant that is listed here. */
        if (field->type < FIELD_INSTANT && !items_has_parameter(field->name) &&
            !strchr(field->name, '='))
            cJSON_AddItemToArray(parameters, parameter(field->name, "The value that it must have.",
                                                       field_schema(field->type)));
    }
}

cJSON *features_openapi(const struct request *request) {
    cJSON *api =
        json("{'openapi':'3.0.3','info':{'title':'Updraft','version':'" UPDRAFT_VERSION "'},"
             "'servers':[{'url':'%s" FEATURES_API_PATH "'}],"
             "'components':{'responses':{'failure':{'description':'The cause','content':{"
             "'" JSON_TYPE "':{'schema':{'type':'object','required':['code'],'properties':{"
             "'code':{'type':'string'},'description':{'type':'string'}}}}}}}}}",
             request->root_url);
    cJSON *shared = cJSON_AddObjectToObject(cJSON_GetObjectItem(api, "components"), "parameters");
    cJSON *paths = cJSON_AddObjectToObject(api, "paths");
    for (const struct option_spec *spec = items_parameters; spec->name; spec++)
        cJSON_AddItemToObject(shared, spec->name,
                              parameter(spec->name, spec->help, parameter_schema(spec)));
    add_path(paths, "", "/", "The landing page", JSON_TYPE);
    add_path(paths, "", "/api", "This document", OPENAPI_TYPE);
    add_path(paths, "", "/conformance", "The standards that are met", JSON_TYPE);
    add_path(paths, "", "/collections", "The collections", JSON_TYPE);
    for (const struct layer *const *layer = shelf_layers(request->server->shelf); *layer; layer++)
        add_layer(paths, *layer);
    return api;
}
