/* Single values as JSON, for programs and small answers. */
#include "formats/writers.h"

#include "core/time.h"

void json_append_value(GString *out, const struct value *value) {
    bool has_text = tag_is_in_heap(value->tag);
    char *at = buffer_reserve(out, 2 * DECIMAL_TEXT_BYTES +
                                       (has_text ? JSON_ESCAPE_BYTES * value->text.length : 0));
    if (value->tag == VALUE_INSTANT)
        at = stpcpy(time_write(stpcpy(at, "\""), value->number), "\"");
    else
        at = value_is_missing(value) ? stpcpy(at, "null") : json_write_value(at, value);
    buffer_commit(out, at);
}

void json_append_array(GString *out, const struct value *values, size_t count) {
    g_string_append_c(out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            g_string_append_c(out, ',');
        json_append_value(out, &values[i]);
    }
    g_string_append_c(out, ']');
}
