#include "web/ogc/features_links.h"

#include "web/ogc/features_api.h"

GString *features_url(const struct request *request, const char *format, ...) {
    GString *url = g_string_new(FEATURES_API_PATH);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(url, format, arguments);
    va_end(arguments);
    g_autofree char *whole = request_link(request, url->str);
    return g_string_assign(url, whole);
}

void features_add_link(cJSON *links, const char *relation, const char *type, const char *title,
                       GString *url) {
    cJSON *link = cJSON_CreateObject();
    cJSON_AddStringToObject(link, "href", g_string_truncate(url, url->len - 1)->str);
    cJSON_AddStringToObject(link, "rel", relation);
    cJSON_AddStringToObject(link, "type", type);
    cJSON_AddStringToObject(link, "title", title);
    cJSON_AddItemToArray(links, link);
    g_string_free(url, TRUE);
}
