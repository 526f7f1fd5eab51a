#include "web/query_string.h"

bool query_string_parse(struct text text, GPtrArray *query, char **token, struct error *error) {
    while (text.length > 0) {
        struct text written = text_take_until(&text, '&');
        g_autofree char *spaced = g_strdelimit(g_strndup(written.bytes, written.length), "+", ' ');
        g_autofree char *decoded = g_uri_unescape_string(spaced, NULL);
        if (!decoded || strlen(spaced) < written.length)
            return error_set(error, ERROR_CONFIG,
                             "the parameter %.*s has a NUL or a broken escape; write %% as %%25",
                             (int)MIN(strcspn(spaced, "="), 60), spaced);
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
