#include "extensions/tuple_text.h"

#include "core/time.h"
#include "formats/writers.h"

void value_append(GString *out, const struct value *value) {
    bool has_text = value->tag >= VALUE_TEXT && value->tag <= VALUE_JSON;
    char *at = buffer_reserve(out, 2 * DECIMAL_TEXT_BYTES +
                                       (has_text ? JSON_ESCAPE_BYTES * value->text.length : 0));
    if (value->tag == VALUE_INSTANT)
        at = stpcpy(time_write(stpcpy(at, "\""), value->number), "\"");
    else
        at = value_is_missing(value) ? stpcpy(at, "null") : json_write_value(at, value);
    buffer_commit(out, at);
}

void tuple_append(GString *out, const struct value *values, size_t count) {
    g_string_append_c(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        value_append(out, &values[i]);
    }
    g_string_append_c(out, ']');
}
