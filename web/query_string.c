#include "web/query_string.h"

enum {
    MOST_PARAMETERS = 1024 /* Handlers compare them with one another. */
};

bool query_string_parse(struct text text, GPtrArray *query, char **token, struct error *error) {
    while (text.length > 0) {
        struct text written = text_take_until(&text, '&');
        g_autofree char *spaced = g_strdelimit(g_strndup(written.bytes, written.length), "+", ' ');
        g_autofree char *decoded = g_uri_unescape_string(spaced, NULL);
        if (!decoded || strlen(spaced) < written.length)
            return error_set(error, ERROR_CONFIG,
                             "the parameter %.*s has a NUL or a broken escape; write %% as %%25",
                             (int)MIN(strcspn(spaced, "="), 60), spaced);
        const char *equals = strchr(spaced, '='), *escaped_equals = strcasestr(spaced, "%3D");
        if (equals && escaped_equals && escaped_equals < equals)
            return error_set(error, ERROR_CONFIG,
                             "a parameter's name cannot hold \"=\"; name such a field in a filter");
        if (query->len == MOST_PARAMETERS)
            return error_set(error, ERROR_CONFIG, "there are over %d parameters", MOST_PARAMETERS);
        if (g_str_has_prefix(decoded, "token=")) {
            g_free(*token);
            *token = g_strdup(decoded + strlen("token="));
        } else if (*decoded) {
            g_ptr_array_add(query, g_steal_pointer(&decoded));
        }
    }
    return true;
}

void query_string_append(GString *url, struct text name, const char *value) {
    g_autofree char *whole_name = g_strndup(name.bytes, name.length);
    g_string_append_c(g_string_append_uri_escaped(url, whole_name, NULL, FALSE), '=');
    g_string_append_c(g_string_append_uri_escaped(url, value, ",:", FALSE), '&');
}
