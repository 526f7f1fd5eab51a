#include "core/time.h"
#include "web/maps/finds.h"
#include "web/maps/legend.h"
#include "web/maps/map_time.h"
#include "web/ogc/wms.h"

#define XLINK_SPACE "http://www.w3.org/1999/xlink"
#define MERCATOR_WORLD_LAT 85.0511287798
#define MARGIN_SHARE 0.05
#define LEAST_EXTENT_DEGREES 0.02 /* Clients cannot zoom to a single point. */

static const char *const systems[] = {"EPSG:4326", "CRS:84", "EPSG:3857"};

struct digits {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
};

static const char *spell(struct digits *digits, double number) {
    return g_ascii_formatd(digits->text, sizeof digits->text, "%.12g", number);
}

#define NUMBER(number) spell(&(struct digits){""}, number)

static void write_link(struct xml *xml, const char *url) {
    xml_leaf(xml,
             ELEMENT("OnlineResource", "xmlns:xlink", XLINK_SPACE, "xlink:type", "simple",
                     "xlink:href", url),
             NULL);
}

static void write_service(struct xml *xml, const struct ows_call *call) {
    WITHIN (xml, "Service") {
        xml_leaf(xml, ELEMENT("Name"), wms_is_1_3(call) ? "WMS" : "OGC:WMS");
        xml_leaf(xml, ELEMENT("Title"), "Updraft");
        write_link(xml, call->url);
        if (wms_is_1_3(call)) {
            xml_leaf(xml, ELEMENT("LayerLimit"), NUMBER(MAP_MOST_LAYERS));
            xml_leaf(xml, ELEMENT("MaxWidth"), NUMBER(FRAME_MOST_PIXELS));
            xml_leaf(xml, ELEMENT("MaxHeight"), NUMBER(FRAME_MOST_PIXELS));
        }
    }
}

static void write_operation(struct xml *xml, const struct ows_call *call, const char *name,
                            const char *const *formats) {
    WITHIN (xml, name) {
        for (; *formats; formats++)
            xml_leaf(xml, ELEMENT("Format"), *formats);
        WITHIN (xml, "DCPType")
            WITHIN (xml, "HTTP")
                WITHIN (xml, "Get")
                    write_link(xml, call->url);
    }
}

static const char *own_media_type(const struct ows_call *call) {
    return wms_is_1_3(call) ? "text/xml" : "application/vnd.ogc.wms_xml";
}

static void write_operations(struct xml *xml, const struct ows_call *call) {
    WITHIN (xml, "Request") {
        write_operation(xml, call, "GetCapabilities", ELEMENT(own_media_type(call)));
        write_operation(xml, call, "GetMap", wms_map_types);
        write_operation(xml, call, "GetFeatureInfo", find_media_types);
        write_operation(xml, call, wms_is_1_3(call) ? "sld:GetLegendGraphic" : "GetLegendGraphic",
                        ELEMENT(PNG_MEDIA_TYPE));
    }
    WITHIN (xml, "Exception")
        xml_leaf(xml, ELEMENT("Format"), wms_is_1_3(call) ? "XML" : "application/vnd.ogc.se_xml");
}

/* Clients draw nothing outside it, and do not ask again. So it leaves room for marks, and a layer
 * that can change has the whole world. */
static struct envelope extent_of(const struct map_layer *layer, struct box box) {
    if (!box_is_set(box) || !layer->features || !layer->features->is_static)
        box = BOX_WORLD;
    else if (box.west_e7 > box.east_e7)
        box = (struct box){-LON_MAX_E7, box.south_e7, LON_MAX_E7, box.north_e7};
    struct envelope tight = envelope_of_box(box);
    double size = MAX(tight.east - tight.west, tight.north - tight.south) + LEAST_EXTENT_DEGREES;
    double margin = size * MARGIN_SHARE;
    return (struct envelope){MAX(tight.west - margin, -180), MAX(tight.south - margin, -90),
                             MIN(tight.east + margin, 180), MIN(tight.north + margin, 90)};
}

static void write_box(struct xml *xml, const char *element, const char *attribute,
                      const char *system, enum crs crs, struct envelope extent) {
    double least[2], most[2], limit = crs == CRS_MERCATOR ? MERCATOR_WORLD_LAT : 90;
    crs_from_position(crs, (struct position){extent.west, CLAMP(extent.south, -limit, limit)},
                      least);
    crs_from_position(crs, (struct position){extent.east, CLAMP(extent.north, -limit, limit)},
                      most);
    xml_leaf(xml,
             ELEMENT(element, attribute, system, "minx", NUMBER(least[0]), "miny", NUMBER(least[1]),
                     "maxx", NUMBER(most[0]), "maxy", NUMBER(most[1])),
             NULL);
}

static void write_extent(struct xml *xml, const struct ows_call *call, struct envelope extent) {
    const char *word = wms_is_1_3(call) ? "CRS" : "SRS";
    const enum crs orders[] = {wms_is_1_3(call) ? CRS_LAT_LON : CRS_LON_LAT, CRS_LON_LAT,
                               CRS_MERCATOR};
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++)
        xml_leaf(xml, ELEMENT(word), systems[i]);
    if (wms_is_1_3(call)) {
        WITHIN (xml, "EX_GeographicBoundingBox") {
            xml_leaf(xml, ELEMENT("westBoundLongitude"), NUMBER(extent.west));
            xml_leaf(xml, ELEMENT("eastBoundLongitude"), NUMBER(extent.east));
            xml_leaf(xml, ELEMENT("southBoundLatitude"), NUMBER(extent.south));
            xml_leaf(xml, ELEMENT("northBoundLatitude"), NUMBER(extent.north));
        }
    } else {
        write_box(xml, "LatLonBoundingBox", word, NULL, CRS_LON_LAT, extent);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(systems); i++)
        write_box(xml, "BoundingBox", word, systems[i], orders[i], extent);
}

static void write_time(struct xml *xml, const struct ows_call *call, const struct map_layer *layer,
                       const struct map_outline *outline) {
    g_autofree char *extent = map_time_extent(outline), *usual = map_time_default(layer, outline);
    if (wms_is_1_3(call)) {
        xml_leaf(xml,
                 ELEMENT("Dimension", "name", "time", "units", "ISO8601", "default", usual,
                         "current", "1"),
                 extent);
        return;
    }
    xml_leaf(xml, ELEMENT("Dimension", "name", "time", "units", "ISO8601"), NULL);
    xml_leaf(xml, ELEMENT("Extent", "name", "time", "default", usual), extent);
}

static void write_style(struct xml *xml, const struct ows_call *call, const struct map_layer *layer,
                        const char *name) {
    struct grid_size size = legend_size(layer);
    g_autofree char *url =
        g_strdup_printf("%sSERVICE=WMS&VERSION=%s&REQUEST=GetLegendGraphic&FORMAT=" PNG_MEDIA_TYPE
                        "&LAYER=%s&STYLE=%s",
                        call->url, call->version->number, layer->name, name);
    WITHIN (xml, "Style") {
        xml_leaf(xml, ELEMENT("Name"), name);
        xml_leaf(xml, ELEMENT("Title"), name);
        WITHIN (xml, "LegendURL", "width", NUMBER(size.columns), "height", NUMBER(size.rows)) {
            xml_leaf(xml, ELEMENT("Format"), PNG_MEDIA_TYPE);
            write_link(xml, url);
        }
    }
}

static bool write_layer(struct xml *xml, struct ows_call *call, const char *name) {
    g_autoptr(owned_map) map = map_new(call->request->server->shelf);
    const struct map_layer *layer = map_add_layer(map, name, &call->error);
    if (!layer)
        return error_prefix(&call->error, "%s", name);
    /* A layer that cannot be read just now has the whole world, and does not hide the others. */
    struct map_outline outline;
    if (!map_layer_outline(map->shelf, layer, &outline, &(struct error){0}))
        outline = (struct map_outline){true, .first_ms = TIME_NONE, TIME_NONE};
    if (!outline.has_geometry)
        return true;
    WITHIN (xml, "Layer", "queryable", "1") {
        xml_leaf(xml, ELEMENT("Name"), name);
        xml_leaf(xml, ELEMENT("Title"), name);
        xml_leaf(xml, ELEMENT("Abstract"),
                 layer->features ? layer->features->summary : HEAT_SUMMARY);
        write_extent(xml, call, extent_of(layer, outline.bounds));
        if (outline.first_ms != TIME_NONE)
            write_time(xml, call, layer, &outline);
        write_style(xml, call, layer, DEFAULT_STYLE);
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            if (outline.measures >> measure & 1)
                write_style(xml, call, layer, measure_names[measure]);
    }
    return true;
}

bool wms_get_capabilities(struct ows_call *call) {
    g_autofree const char **names = map_layer_names(call->request->server->shelf);
    g_autoptr(owned_xml) xml = ows_respond(call, own_media_type(call));
    if (wms_is_1_3(call))
        xml_open(xml,
                 ELEMENT("WMS_Capabilities", "version", call->version->number, "xmlns",
                         "http://www.opengis.net/wms", "xmlns:sld", "http://www.opengis.net/sld"));
    else
        xml_open(xml, ELEMENT("WMT_MS_Capabilities", "version", call->version->number));
    write_service(xml, call);
    xml_open(xml, ELEMENT("Capability"));
    write_operations(xml, call);
    xml_open(xml, ELEMENT("Layer"));
    xml_leaf(xml, ELEMENT("Title"), "Updraft");
    write_extent(xml, call, (struct envelope){-180, -90, 180, 90});
    for (const char **name = names; *name; name++)
        if (!write_layer(xml, call, *name))
            return false;
    return true;
}
