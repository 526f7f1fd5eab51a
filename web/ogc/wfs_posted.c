/* A posted request becomes the parameters that say the same, so that there is one reader of those,
 * and a link can ask for the next page. */
#include "web/ogc/wfs.h"

static void add_attributes(struct ows_call *call, const xmlNode *element) {
    static const char *const settled[] = {"service", "version", "handle", "schemaLocation", NULL};
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next) {
        const char *name = (const char *)attribute->name;
        const char *value = xml_attribute_of(element, name);
        if (value && !g_strv_contains(settled, name))
            ows_add(call, xml_is(element, "StoredQuery") ? "storedQuery_id" : name, value);
    }
}

static GString *next_item(GString *list) {
    return list->len > 0 ? g_string_append_c(list, ',') : list;
}

/* With the escapes, so that no comma or space in it can mislead. */
static void append_name(GString *list, xmlNode *element) {
    g_autofree char *text = xml_text_of(element);
    g_autofree char *plain = xml_name_text(xml_unprefixed(element, g_strstrip(text)));
    g_autofree char *name = xml_name(plain);
    g_string_append(next_item(list), name);
}

static bool fail_element(struct ows_call *call, const xmlNode *element) {
    return ows_fail(call, "OptionNotSupported", (const char *)element->name,
                    "line %ld: %.60s is not supported in %.60s, or not as it stands",
                    xmlGetLineNo(element), (const char *)element->name,
                    (const char *)element->parent->name);
}

static bool read_order(struct ows_call *call, xmlNode *sort_by) {
    g_autoptr(GString) list = g_string_new(NULL);
    EACH_ELEMENT (key, sort_by) {
        xmlNode *name = xmlFirstElementChild(key), *order = xml_child(key, "SortOrder");
        if (!name || (!xml_is(name, "ValueReference") && !xml_is(name, "PropertyName")))
            return fail_element(call, key);
        append_name(list, name);
        g_autofree char *direction = order ? xml_text_of(order) : g_strdup("ASC");
        g_string_append_printf(list, " %s", g_strstrip(direction));
    }
    ows_add(call, "sortBy", list->str);
    return true;
}

static bool read_query(struct ows_call *call, xmlNode *query) {
    g_autoptr(GString) properties = g_string_new(NULL);
    add_attributes(call, query);
    EACH_ELEMENT (child, query) {
        const char *parameter = xml_is(child, "Parameter") ? xml_attribute_of(child, "name") : NULL;
        if (parameter || xml_is(child, "Filter")) {
            g_autofree char *text = parameter ? xml_text_of(child) : xml_print(child);
            ows_add(call, parameter ? parameter : "filter", g_strstrip(text));
        } else if (xml_is(child, "PropertyName")) {
            append_name(properties, child);
        } else if (xml_is(child, "SortBy") ? !read_order(call, child)
                                           : !fail_element(call, child)) {
            return false;
        }
    }
    ows_add(call, "propertyName", properties->str);
    return true;
}

bool wfs_read_posted(struct ows_call *call) {
    if (!call->root)
        return true;
    g_autoptr(GString) types = g_string_new(NULL);
    add_attributes(call, call->root);
    EACH_ELEMENT (child, call->root)
        if (xml_is(child, "TypeName")) {
            append_name(types, child);
        } else if (xml_is(child, "StoredQueryId")) {
            g_autofree char *id = xml_text_of(child);
            ows_add(call, "storedQuery_id", g_strstrip(id));
        } else if (!xml_is(child, "Query") && !xml_is(child, "StoredQuery")) {
            return fail_element(call, child);
        } else if (xmlChildElementCount(call->root) > 1) {
            return ows_fail(call, "OptionNotSupported", "Query", "a request may hold one query");
        } else if (!read_query(call, child)) {
            return false;
        }
    ows_add(call, "typeNames", types->str);
    return true;
}
