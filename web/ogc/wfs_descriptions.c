/* Describes the feature types, and the one stored query. */
#include "web/ogc/gml_features.h"
#include "web/ogc/wfs.h"

static bool choose_layers(struct ows_call *call, GPtrArray *layers) {
    g_auto(GStrv) names = wfs_split_names(wfs_take(call, "typeNames", "typeName"), NULL);
    for (char **name = names; name && *name; name++) {
        const struct layer *layer = wfs_find_layer(call, *name);
        if (!layer)
            return false;
        if (!g_ptr_array_find(layers, layer, NULL))
            g_ptr_array_add(layers, (void *)layer);
    }
    for (const struct layer *const *layer = shelf_layers(call->request->server->shelf);
         !names && *layer; layer++)
        g_ptr_array_add(layers, (void *)*layer);
    return true;
}

bool wfs_describe_feature_type(struct ows_call *call) {
    /* GDAL sends all that was in the address it was given. */
    static const char *const idle[] = {"namespaces", "namespace",  "srsName",  "cql_filter",
                                       "bbox",       "sortBy",     "count",    "maxFeatures",
                                       "startIndex", "resourceId", "featureId"};
    g_autoptr(GPtrArray) layers = g_ptr_array_new();
    const struct wfs_format *format = wfs_read_posted(call) ? wfs_take_format(call) : NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(idle); i++)
        ows_take(call, idle[i]);
    if (!format || !choose_layers(call, layers) || !ows_check_rest(call))
        return false;
    const struct wfs_dialect *dialect = format->dialect;
    if (!dialect)
        return ows_fail(call, "InvalidParameterValue", "outputFormat",
                        "feature types are described only in XML Schema, for GML");
    g_autoptr(owned_xml) xml = ows_respond(call, "text/xml");
    xml_open(xml,
             ELEMENT("xsd:schema", "xmlns:xsd", "http://www.w3.org/2001/XMLSchema", "xmlns:gml",
                     dialect->gml_space, "xmlns:updraft", WFS_FEATURES_SPACE, "targetNamespace",
                     WFS_FEATURES_SPACE, "elementFormDefault", "qualified"));
    xml_leaf(xml,
             ELEMENT("xsd:import", "namespace", dialect->gml_space, "schemaLocation",
                     dialect->gml_schema),
             NULL);
    for (guint i = 0; i < layers->len; i++) {
        g_autoptr(shared_layer_view) view = layer_view_open(layers->pdata[i], &call->error);
        const struct layer_outline *outline = view ? layer_view_outline(view, &call->error) : NULL;
        if (!outline)
            return false;
        gml_write_feature_type(xml, layers->pdata[i], outline, dialect->is_second);
    }
    return true;
}

bool wfs_check_stored_query(struct ows_call *call, const char *id) {
    return strcmp(id, WFS_BY_ID_QUERY) == 0 ||
           strcmp(id, "http://www.opengis.net/def/query/OGC-WFS/0/GetFeatureById") == 0 ||
           ows_fail(call, "InvalidParameterValue", "storedQuery_id",
                    "the only stored query is " WFS_BY_ID_QUERY);
}

static struct xml *start_stored_query(struct ows_call *call, const char *root, const char *item) {
    struct xml *xml = ows_respond(call, "text/xml");
    xml_open(xml, ELEMENT(root, "xmlns", WFS_FEATURES_SPACE, "xmlns:wfs", wfs_2_0.wfs_space,
                          "xmlns:xsd", "http://www.w3.org/2001/XMLSchema"));
    xml_open(xml, ELEMENT(item, "id", WFS_BY_ID_QUERY));
    xml_leaf(xml, ELEMENT("wfs:Title"), "Get a feature by its id");
    return xml;
}

bool wfs_list_stored_queries(struct ows_call *call) {
    if (!wfs_read_posted(call) || !ows_check_rest(call))
        return false;
    g_autoptr(owned_xml) xml =
        start_stored_query(call, "wfs:ListStoredQueriesResponse", "wfs:StoredQuery");
    for (const struct layer *const *layer = shelf_layers(call->request->server->shelf); *layer;
         layer++)
        xml_leaf(xml, ELEMENT("wfs:ReturnFeatureType"), (*layer)->name);
    return true;
}

bool wfs_describe_stored_queries(struct ows_call *call) {
    if (!wfs_read_posted(call))
        return false;
    const char *id = ows_take(call, "storedQuery_id");
    if ((id && !wfs_check_stored_query(call, id)) || !ows_check_rest(call))
        return false;
    g_autoptr(owned_xml) xml =
        start_stored_query(call, "wfs:DescribeStoredQueriesResponse", "wfs:StoredQueryDescription");
    xml_leaf(xml, ELEMENT("wfs:Abstract"), "The feature with that gml:id, of whichever type.");
    xml_leaf(xml, ELEMENT("wfs:Parameter", "name", "id", "type", "xsd:string"), NULL);
    xml_leaf(xml,
             ELEMENT("wfs:QueryExpressionText", "returnFeatureTypes", "", "isPrivate", "true",
                     "language", "urn:ogc:def:queryLanguage:OGC-WFS::WFSQueryExpression"),
             NULL);
    return true;
}
