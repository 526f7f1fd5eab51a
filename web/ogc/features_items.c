#include "web/ogc/features_items.h"

#include "core/names.h"
#include "geo/crs.h"
#include "web/ogc/feature_output.h"
#include "web/ogc/features_links.h"
#include "web/ogc/place_and_time.h"
#include "web/query_string.h"

enum {
    AS_JSON,
    AS_GEOJSON,
    AS_CSV,
};

struct items {
    int64_t limit, offset;
    const char *bbox, *datetime, *filter, *sortby, *properties, *snapshot;
    int format, language, counts_only;
};

static bool check_crs(const char *name, void *unused, struct error *error) {
    enum crs crs;
    (void)unused;
    return (crs_parse(name, &crs, error) && crs == CRS_LON_LAT) ||
           error_set(error, ERROR_CONFIG, "must be " CRS84_URI);
}

#define AT(member) .offset = offsetof(struct items, member)

const struct option_spec items_parameters[] = {
    {"limit", OPTION_INTEGER, AT(limit), .min = 1, .max = INT64_MAX,
     .help = "The most features in this page. Without it, CSV has all."},
    {"offset", OPTION_INTEGER, AT(offset), .max = INT64_MAX, .help = "Features to pass over."},
    {"snapshot", OPTION_TEXT, AT(snapshot), .help = "From a link: the answer that a page is of."},
    {"bbox", OPTION_TEXT, AT(bbox), .help = "West, south, east and north, in degrees."},
    {"datetime", OPTION_TEXT, AT(datetime), .help = "A time, or START/END with .. for no end."},
    {"filter", OPTION_TEXT, AT(filter), .help = "A condition in CQL2."},
    {"filter-lang", OPTION_CHOICE, AT(language),
     .choices = (const char *[]){"cql2-text", "cql2-json", NULL}, .help = "The filter's language."},
    {"filter-crs", OPTION_CUSTOM, .parse = check_crs, .help = "Only CRS84."},
    {"bbox-crs", OPTION_CUSTOM, .parse = check_crs, .help = "Only CRS84."},
    {"crs", OPTION_CUSTOM, .parse = check_crs, .help = "Only CRS84."},
    {"sortby", OPTION_TEXT, AT(sortby),
     .help = "Fields to sort by; - before one means descending."},
    {"properties", OPTION_TEXT, AT(properties), .help = "The fields to give."},
    {"resultType", OPTION_CHOICE, AT(counts_only),
     .choices = (const char *[]){"results", "hits", NULL}, .help = "With hits, only the count."},
    {"f", OPTION_CHOICE, AT(format), .choices = (const char *[]){"json", "geojson", "csv", NULL},
     .help = "The format."},
    {0},
};

bool items_has_parameter(const char *name) {
    const struct option_spec *spec = items_parameters;
    while (spec->name && strcmp(spec->name, name) != 0)
        spec++;
    return spec->name || strcmp(name, "token") == 0;
}

static const struct layer_field *find_field(const struct layer_outline *outline, const char *name) {
    for (size_t i = 0; i < outline->field_count; i++)
        if (strcmp(outline->fields[i].name, name) == 0)
            return &outline->fields[i];
    return NULL;
}

/* In JSON, no name or value needs more than cJSON's escaping. */
static bool add_equality(struct filter **filter, const struct layer_field *field, const char *value,
                         struct error *error) {
    g_autoptr(cJSON) condition = cJSON_Parse("{\"op\":\"=\",\"args\":[{}]}");
    g_autoptr(GString) text = g_string_new(NULL);
    cJSON *arguments = cJSON_GetObjectItem(condition, "args");
    bool is_true = strcmp(value, "true") == 0 || strcmp(value, "1") == 0;
    if (field->type == FIELD_BOOLEAN && !is_true && strcmp(value, "false") != 0 &&
        strcmp(value, "0") != 0)
        return error_set(error, ERROR_CONFIG, "must be true or false");
    cJSON_AddStringToObject(arguments->child, "property", field->name);
    cJSON_AddItemToArray(arguments, field->type == FIELD_BOOLEAN ? cJSON_CreateBool(is_true)
                                                                 : cJSON_CreateString(value));
    document_print(text, condition);
    return filter_add(filter, text->str, error);
}

/* No feature could match such a value, and an empty answer would hide the mistake. */
static bool check_value(const struct layer_field *field, const char *value, struct error *error) {
    double number;
    const char *rest;
    if (field->type == FIELD_JSON)
        return error_set(error, ERROR_CONFIG, "holds arrays or objects; use a filter");
    return (field->type != FIELD_INTEGER && field->type != FIELD_REAL) ||
           (!strchr(value, ',') && numbers_parse(value, &number, 1, &rest) == 1) ||
           error_set(error, ERROR_CONFIG, "must be one number");
}

/* `others` are the parameters that items_parameters does not have. */
static bool add_fields(struct filter **filter, const struct layer *layer, const GPtrArray *others,
                       struct error *error) {
    if (others->len == 0)
        return true;
    g_autoptr(shared_layer_view) view = layer_view_open(layer, error);
    const struct layer_outline *outline = view ? layer_view_outline(view, error) : NULL;
    g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);
    for (guint i = 0; outline && i < others->len; i++) {
        g_auto(GStrv) pair = g_strsplit(others->pdata[i], "=", 2);
        const struct layer_field *field = find_field(outline, pair[0]);
        if (!field)
            return error_set(error, ERROR_CONFIG,
                             "\"%.60s\" is neither a parameter nor a field of %s; see /ogc/api",
                             pair[0], layer->name);
        if (!g_hash_table_add(given, (void *)field))
            return error_set(
                error, ERROR_CONFIG,
                "the parameter %.60s is given twice; for several values, use a filter with IN",
                pair[0]);
        const char *value = pair[1] ? pair[1] : "";
        if (!check_value(field, value, error) || !add_equality(filter, field, value, error))
            return error_prefix(error, "%s", field->name);
    }
    return outline != NULL;
}

static bool add_bbox(struct filter **filter, const char *text, struct error *error) {
    double sides[6];
    const char *rest;
    size_t count = numbers_parse(text, sides, G_N_ELEMENTS(sides), &rest);
    if ((count != 4 && count != 6) || *rest)
        return error_set(error, ERROR_CONFIG, "must be WEST,SOUTH,EAST,NORTH in degrees");
    return filter_add_box(
        filter, (double[]){sides[0], sides[1], sides[count / 2], sides[count / 2 + 1]}, error);
}

/* The request's address, but for where it starts. */
static GString *answer_url(const struct request *request, const struct layer *layer) {
    GString *url = features_url(request, "/collections/%s/items", layer->name);
    for (guint i = 0; i < request->query->len; i++) {
        struct text value = text_of(request->query->pdata[i]), name = text_take_until(&value, '=');
        if (!text_equal(name, text_of("offset")) && !text_equal(name, text_of("snapshot")))
            query_string_append(url, name, value.bytes);
    }
    return url;
}

static void link_page(cJSON *links, const char *relation, const char *title, const GString *answer,
                      uint64_t start, const struct page *page) {
    GString *url = g_string_new(answer->str);
    if (start > 0 || page)
        g_string_append_printf(url, "offset=%" G_GUINT64_FORMAT "&", start);
    if (page)
        g_string_append_printf(url, "snapshot=%s&", page_token(page));
    features_add_link(links, relation, GEOJSON_TYPE, title, url);
}

static cJSON *link_collection(const struct request *request, const struct layer *layer) {
    cJSON *links = cJSON_CreateArray();
    features_add_link(links, "collection", JSON_TYPE, layer->name,
                      features_url(request, "/collections/%s", layer->name));
    return links;
}

static cJSON *link_pages(const struct request *request, const struct page_request *wanted,
                         const struct page_progress *progress) {
    cJSON *links = link_collection(request, wanted->layer);
    g_autoptr(GString) answer = answer_url(request, wanted->layer);
    link_page(links, "self", "This page", answer, wanted->start, NULL);
    if (wanted->count > 0 && page_has_next(progress->page))
        link_page(links, "next", "The next page", answer, wanted->start + progress->written,
                  progress->page);
    return links;
}

/* The pages of one answer may differ in size, and in the properties that they show. */
static char *signature_of(const struct items *items, const GPtrArray *others) {
    const char *parts[] = {items->bbox, items->datetime, items->filter, items->sortby};
    GString *signature = g_string_new(items->format == AS_CSV ? "items as CSV?" : "items?");
    for (size_t i = 0; i < G_N_ELEMENTS(parts) + others->len; i++) {
        const char *part =
            i < G_N_ELEMENTS(parts) ? parts[i] : others->pdata[i - G_N_ELEMENTS(parts)];
        query_string_append(signature, text_of(""), part ? part : "");
    }
    return g_string_free(signature, FALSE);
}

/* A plus sign before a name arrives as a space, unless it was escaped. */
static GPtrArray *split_names(const char *list) {
    GPtrArray *names = names_new_owning();
    for (struct text rest = text_of(list ? list : ""); rest.length > 0;) {
        struct text name = text_trim(text_take_until(&rest, ','));
        text_take(&name, '+');
        g_ptr_array_add(names, g_strndup(name.bytes, name.length));
    }
    return names;
}

/* Forms send what was left blank, so an empty parameter counts as absent. */
static bool read_parameters(const struct request *request, struct items *items, GPtrArray *others,
                            struct error *error) {
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    struct request narrowed = *request;
    narrowed.query = own;
    for (guint i = 0; i < request->query->len; i++) {
        char *parameter = request->query->pdata[i];
        g_autofree char *name = g_strndup(parameter, strcspn(parameter, "="));
        GPtrArray *kind = items_has_parameter(name) ? own : others;
        if ((kind == others || strlen(parameter) > strlen(name) + 1) &&
            !names_have(kind, parameter))
            g_ptr_array_add(kind, parameter);
    }
    return request_parse(&narrowed, items_parameters, items, error);
}

static uint64_t page_size(const struct items *items) {
    if (items->counts_only)
        return 0;
    if (items->limit == 0)
        return items->format == AS_CSV ? PAGE_ALL : ITEMS_DEFAULT_LIMIT;
    return (uint64_t)MIN(items->limit, ITEMS_MOST_LIMIT);
}

bool features_items_start(const struct request *request, struct response *response,
                          const struct layer *layer, struct error *error) {
    struct items items = {0};
    struct filter *filter = NULL;
    struct time_span span;
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    if (!read_parameters(request, &items, others, error) ||
        !(!items.filter || filter_add(&filter, items.filter, error) ||
          error_prefix(error, "filter")) ||
        !(!items.bbox || add_bbox(&filter, items.bbox, error) || error_prefix(error, "bbox")) ||
        !(!items.datetime || time_span_parse(items.datetime, &span, error) ||
          error_prefix(error, "datetime")) ||
        !add_fields(&filter, layer, others, error)) {
        filter_free(filter);
        return false;
    }
    bool is_csv = items.format == AS_CSV && !items.counts_only;
    g_autoptr(GPtrArray) order = split_names(items.sortby);
    g_autoptr(GPtrArray) properties = split_names(items.properties);
    g_autofree char *signature = signature_of(&items, others);
    if (is_csv)
        response_add_header(response, "content-disposition", "attachment; filename=\"%s.csv\"",
                            layer->name);
    else
        g_ptr_array_add(properties, g_strdup(GEOMETRY_FIELD));
    struct page_request wanted = {layer,
                                  {filter, items.datetime ? &span : NULL,
                                   .order = items.sortby ? (void *)order->pdata : NULL},
                                  signature,
                                  items.snapshot,
                                  (uint64_t)items.offset,
                                  page_size(&items),
                                  .wants_total = !is_csv};
    struct feature_output output = {is_csv ? FEATURES_CSV : FEATURES_GEOJSON,
                                    items.properties ? (void *)properties->pdata : NULL,
                                    link_pages};
    return feature_output_start(request, response, &wanted, &output, error);
}

static cJSON *link_item(const struct request *request, const struct page_request *wanted,
                        const struct page_progress *progress) {
    cJSON *links = link_collection(request, wanted->layer);
    g_autofree char *path = g_uri_escape_string(request->name, "/", FALSE);
    (void)progress;
    features_add_link(links, "self", GEOJSON_TYPE, "This feature",
                      features_url(request, "%s", path));
    return links;
}

/* GDAL turns -where "id = 'X'" into a request for the item X, and then takes what comes. So what is
 * no feature id is looked for in the field `id`. */
bool features_item_start(const struct request *request, struct response *response,
                         const struct layer *layer, const char *id, struct error *error) {
    g_autoptr(shared_layer_view) view = layer_view_open(layer, error);
    const struct layer_outline *outline = view ? layer_view_outline(view, error) : NULL;
    if (!outline)
        return false;
    const struct layer_field *field = find_field(outline, "id");
    struct filter *filter = NULL;
    bool is_feature_id = g_str_has_prefix(id, layer->name) && id[strlen(layer->name)] == '.';
    if (field && !is_feature_id && !add_equality(&filter, field, id, error))
        return false;
    g_autofree char *signature = g_strconcat("item ", id, NULL);
    const char *const ids[] = {id, NULL};
    struct page_request wanted = {layer,
                                  {filter, .feature_ids = filter ? NULL : ids},
                                  signature,
                                  .count = PAGE_ALL,
                                  .wants_total = true};
    return feature_output_start(request, response, &wanted,
                                &(struct feature_output){FEATURES_GEOJSON_FOUND, NULL, link_item},
                                error);
}
