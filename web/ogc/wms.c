#include "web/ogc/wms.h"

#include "filter/fes.h"
#include "formats/jpeg_writer.h"
#include "geo/proximity.h"
#include "web/maps/drawing.h"
#include "web/maps/identify.h"
#include "web/maps/legend.h"
#include "web/maps/map_time.h"
#include "web/ogc/place_and_time.h"

#define INVALID "InvalidParameterValue"
#define STANDARD_PIXEL_M 0.00028

/* For an error that is set already. */
static bool blame(struct ows_call *call, const char *code, const char *parameter) {
    if (call->error.kind != ERROR_CONFIG)
        return false;
    return ows_fail(call, code, parameter, "%s: %s", parameter, call->error.message);
}

/* Clients write the likes of "image/png; mode=8bit". */
static bool take_media_type(struct ows_call *call, const char *name, const char *const *types,
                            int *index) {
    const char *text = ows_take(call, name);
    g_autofree char *type = text ? g_ascii_strdown(text, (gssize)strcspn(text, ";")) : NULL;
    return !type || choice_find(types, type, index, &call->error) ||
           blame(call, "InvalidFormat", name);
}

const char *const wms_map_types[] = {PNG_MEDIA_TYPE, JPEG_MEDIA_TYPE, NULL};

static bool take_picture_format(struct ows_call *call, const char *const *types, struct map *map) {
    int index = 0;
    /* Whichever form of exceptions is asked for, the standard lets a server answer in XML. */
    ows_take(call, "EXCEPTIONS");
    if (!take_media_type(call, "FORMAT", types, &index))
        return false;
    /* The standard has clients ask for transparency whether or not the format has it. */
    if ((map->is_jpeg = strcmp(types[index], JPEG_MEDIA_TYPE) == 0))
        map->background.alpha = UINT8_MAX;
    return true;
}

static bool take_layers(struct ows_call *call, struct map *map, const char *names_parameter,
                        const char *styles_parameter) {
    const char *text, *styles_text = ows_take(call, styles_parameter);
    if (!ows_require(call, names_parameter, &text))
        return false;
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    g_auto(GStrv) styles = g_strsplit(styles_text ? styles_text : "", ",", -1);
    if (*styles && g_strv_length(styles) != g_strv_length(names))
        return ows_fail(call, "StyleNotDefined", styles_parameter,
                        "%s must be empty, or have an entry for each layer", styles_parameter);
    for (size_t i = 0; names[i]; i++) {
        struct map_layer *layer = map_add_layer(map, names[i], &call->error);
        if (!layer)
            return blame(call, i < MAP_MOST_LAYERS ? "LayerNotDefined" : INVALID, names_parameter);
        if (*styles && !map_layer_set_style(layer, styles[i], &call->error))
            return blame(call, "StyleNotDefined", styles_parameter);
    }
    return true;
}

/* Each version has its own name for some parameters, and clients send either or both. */
static const char *take_either(struct ows_call *call, const char *name, const char *older_name) {
    const char *newer = ows_take(call, name), *older = ows_take(call, older_name);
    return newer && (wms_is_1_3(call) || !older) ? newer : older;
}

static bool take_system(struct ows_call *call, enum crs *crs) {
    const char *parameter = wms_is_1_3(call) ? "CRS" : "SRS",
               *name = take_either(call, "CRS", "SRS");
    if (!name)
        return ows_require(call, parameter, &name);
    if (!crs_parse(name, crs, &call->error))
        return blame(call, wms_is_1_3(call) ? "InvalidCRS" : "InvalidSRS", parameter);
    if (wms_is_1_3(call) && g_ascii_strcasecmp(name, "EPSG:4326") == 0)
        *crs = CRS_LAT_LON;
    return true;
}

static bool take_required_integer(struct ows_call *call, const char *name, int least, int most,
                                  int *value) {
    int64_t given = least - 1;
    const char *none;
    bool is_taken = ows_take_integer(call, name, least, most, &given) &&
                    (given >= least || ows_require(call, name, &none));
    *value = (int)given;
    return is_taken;
}

static bool take_frame(struct ows_call *call, const char *box, struct frame *frame) {
    enum crs crs = CRS_LON_LAT;
    int width, height;
    double corners[4];
    const char *rest;
    if (!take_system(call, &crs) ||
        !take_required_integer(call, "WIDTH", 1, FRAME_MOST_PIXELS, &width) ||
        !take_required_integer(call, "HEIGHT", 1, FRAME_MOST_PIXELS, &height))
        return false;
    if (numbers_parse(box, corners, 4, &rest) != 4 || *rest)
        return ows_fail(call, INVALID, "BBOX", "BBOX must be four numbers");
    return frame_make(frame, crs, corners, width, height, &call->error) ||
           blame(call, INVALID, "BBOX");
}

static bool take_background(struct ows_call *call, struct colour *background) {
    const char *transparent = ows_take(call, "TRANSPARENT"), *colour = ows_take(call, "BGCOLOR");
    guint64 rgb = 0xffffff;
    bool is_transparent = transparent && g_ascii_strcasecmp(transparent, "TRUE") == 0;
    if (transparent && !is_transparent && g_ascii_strcasecmp(transparent, "FALSE") != 0)
        return ows_fail(call, INVALID, "TRANSPARENT", "TRANSPARENT must be TRUE or FALSE");
    if (colour &&
        (strlen(colour) != strlen("0xRRGGBB") || g_ascii_strncasecmp(colour, "0x", 2) != 0 ||
         !g_ascii_string_to_unsigned(colour + 2, 16, 0, 0xffffff, &rgb, NULL)))
        return ows_fail(call, INVALID, "BGCOLOR", "BGCOLOR must be written as 0xRRGGBB");
    *background = (struct colour){(uint8_t)(rgb >> 16), (uint8_t)(rgb >> 8), (uint8_t)rgb,
                                  is_transparent ? 0 : UINT8_MAX};
    return true;
}

/* At the semicolons that stand outside quotes. */
static GPtrArray *split_cql(const char *text) {
    GPtrArray *parts = g_ptr_array_new_with_free_func(g_free);
    int quote = 0;
    for (const char *start = text, *at = text;; at++) {
        if (*at == '\0' || (*at == ';' && !quote)) {
            g_ptr_array_add(parts, g_strstrip(g_strndup(start, (size_t)(at - start))));
            start = at + 1;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? 0 : *at;
        }
        if (*at == '\0')
            return parts;
    }
}

/* (<Filter>…</Filter>)()(<Filter>…</Filter>), or one with no parentheses. */
static GPtrArray *split_xml(const char *text) {
    GPtrArray *parts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GRegex) item =
        g_regex_new("\\G\\s*\\(\\s*(|<.*?</(?:[\\w.-]+:)?Filter\\s*>)\\s*\\)\\s*",
                    G_REGEX_DOTALL | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    int end = 0;
    for (g_regex_match(item, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_ptr_array_add(parts, g_match_info_fetch(match, 1));
        g_match_info_fetch_pos(match, 0, NULL, &end);
    }
    if (text[end])
        g_ptr_array_add(parts, g_strdup(text + end));
    return parts;
}

static bool take_filters(struct ows_call *call, struct map *map) {
    const char *cql = ows_take(call, "CQL_FILTER"), *xml = ows_take(call, "FILTER");
    const char *parameter = cql ? "CQL_FILTER" : "FILTER";
    if (cql && xml)
        return ows_fail(call, INVALID, parameter, "give CQL_FILTER or FILTER, not both");
    if (!cql && !xml)
        return true;
    g_autoptr(GPtrArray) texts = cql ? split_cql(cql) : split_xml(xml);
    if (texts->len != 1 && texts->len != map->layer_count)
        return ows_fail(call, INVALID, parameter,
                        "%s must have one filter for all layers, or one for each", parameter);
    for (size_t i = 0; i < map->layer_count; i++) {
        struct map_layer *layer = &map->layers[i];
        const char *text = texts->pdata[i % texts->len];
        if (!*text || (cql && g_ascii_strcasecmp(text, "INCLUDE") == 0))
            continue;
        layer->filter_text = g_strdup(text);
        layer->filter = cql ? filter_parse(text_of(text), &call->error)
                            : fes_parse(text_of(text), CRS_LON_LAT, NULL, &call->error);
        if (!layer->filter)
            return blame(call, INVALID, parameter);
    }
    return true;
}

/* All but the layers and the frame. */
static bool take_rest_of_map(struct ows_call *call, struct map *map) {
    const char *time = ows_take(call, "TIME");
    return take_background(call, &map->background) && take_filters(call, map) &&
           (!time || map_set_time(map, time, &call->error) ||
            blame(call, "InvalidDimensionValue", "TIME"));
}

static bool take_map(struct ows_call *call, struct map *map) {
    const char *box;
    return take_layers(call, map, "LAYERS", "STYLES") && ows_require(call, "BBOX", &box) &&
           take_frame(call, box, &map->frame) && take_rest_of_map(call, map);
}

static bool get_map(struct ows_call *call) {
    g_autoptr(owned_map) map = map_new(call->request->server->shelf);
    return take_map(call, map) && take_picture_format(call, wms_map_types, map) &&
           ows_check_rest(call) &&
           drawing_start(g_steal_pointer(&map), call->response, &call->error);
}

static bool take_queried_layers(struct ows_call *call, const struct map *map, unsigned *layers) {
    const char *text;
    if (!ows_require(call, "QUERY_LAYERS", &text))
        return false;
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    for (char **name = names; *name; name++) {
        unsigned same = 0;
        for (size_t i = 0; i < map->layer_count; i++)
            same |= (unsigned)(strcmp(*name, map->layers[i].name) == 0) << i;
        if (!same)
            return ows_fail(call, "LayerNotDefined", "QUERY_LAYERS",
                            "\"%.60s\" is not among the LAYERS", *name);
        *layers |= same;
    }
    return true;
}

static bool take_pixel(struct ows_call *call, const char *name, const char *older_name, int size,
                       int *pixel) {
    const char *text = take_either(call, name, older_name);
    guint64 number;
    name = wms_is_1_3(call) ? name : older_name;
    if (!text)
        return ows_require(call, name, &text);
    if (!g_ascii_string_to_unsigned(text, 10, 0, (guint64)size - 1, &number, NULL))
        return ows_fail(call, "InvalidPoint", name, "%s must be a whole number from 0 to %d", name,
                        size - 1);
    *pixel = (int)number;
    return true;
}

static bool get_feature_info(struct ows_call *call) {
    g_autoptr(owned_map) map = map_new(call->request->server->shelf);
    struct identify_request wanted = {0};
    int format = FINDS_TEXT;
    int64_t count = 1;
    ows_take(call, "FORMAT"); /* Of the map, which is not drawn. */
    ows_take(call, "EXCEPTIONS");
    if (!take_map(call, map) || !take_queried_layers(call, map, &wanted.layers) ||
        !take_pixel(call, "I", "X", map->frame.width, &wanted.x) ||
        !take_pixel(call, "J", "Y", map->frame.height, &wanted.y) ||
        !take_media_type(call, "INFO_FORMAT", find_media_types, &format) ||
        !ows_take_integer(call, "FEATURE_COUNT", 1, IDENTIFY_MOST_FEATURES, &count) ||
        !ows_check_rest(call))
        return false;
    wanted.format = (enum find_format)format;
    wanted.feature_count = (size_t)count;
    return identify_start(call->request->server, g_steal_pointer(&map), &wanted, call->response,
                          &call->error);
}

/* From the map that a legend goes with, or from its scale; zero if neither is given. */
static bool take_scale(struct ows_call *call, double *pixels_per_degree) {
    const char *box = ows_take(call, "BBOX"), *scale = ows_take(call, "SCALE"), *rest;
    struct frame frame = {0};
    double denominator = INFINITY;
    if (scale && (numbers_parse(scale, &denominator, 1, &rest) != 1 || *rest || denominator <= 0))
        return ows_fail(call, INVALID, "SCALE", "SCALE must be a positive number");
    if (box && !take_frame(call, box, &frame))
        return false;
    *pixels_per_degree =
        box ? frame_pixels_per_degree(&frame) : DEGREE_M / (denominator * STANDARD_PIXEL_M);
    return true;
}

static bool get_legend_graphic(struct ows_call *call) {
    static const char *const hints[] = {"SLD_VERSION", "WIDTH", "HEIGHT", "CRS", "SRS"};
    g_autoptr(owned_map) map = map_new(call->request->server->shelf);
    double pixels_per_degree = 0;
    if (!take_layers(call, map, "LAYER", "STYLE") || !take_scale(call, &pixels_per_degree) ||
        !take_rest_of_map(call, map) || !take_picture_format(call, ELEMENT(PNG_MEDIA_TYPE), map))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
        ows_take(call, hints[i]);
    if (map->layer_count > 1)
        return ows_fail(call, INVALID, "LAYER", "a legend is of one layer");
    return ows_check_rest(call) && legend_start(call->request->server, g_steal_pointer(&map),
                                                pixels_per_degree, call->response, &call->error);
}

static const struct ows_operation operations[] = {
    {"GetCapabilities", wms_get_capabilities},
    {"GetMap", get_map},
    {"GetFeatureInfo", get_feature_info},
    {"GetLegendGraphic", get_legend_graphic},
    {0},
};

static const struct ows_version versions[] = {
    {"1.3.0", REPORT_WMS_1_3, operations},
    {"1.1.1", REPORT_WMS_1_1, operations, "1.1.0"},
    {0},
};

const struct ows_service wms_service = {"WMS", versions};
