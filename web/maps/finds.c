#include "web/maps/finds.h"

#include "core/time.h"
#include "formats/writers.h"

const char *const find_media_types[] = {"text/plain", "text/html", "application/json", NULL};

static const struct {
    const char *start, *between, *end;
    const char *before_id, *after_id, *before_name, *before_value, *after_value, *after_values;
} forms[] = {
    [FINDS_TEXT] = {"", "\n", "", "", "\n", "  ", " = ", "\n", ""},
    [FINDS_HTML] = {"<!DOCTYPE html>\n<html><head><meta charset=\"utf-8\"><title>Features</title>"
                    "</head><body>\n",
                    "", "</body></html>\n", "<table><caption>", "</caption>\n",
                    "<tr><th align=\"left\">", "</th><td>", "</td></tr>\n", "</table>\n"},
    [FINDS_GEOJSON] = {GEOJSON_START, ",", GEOJSON_END,
                       "\n{\"type\":\"Feature\",\"id\":", ",\"properties\":{", "", ":", "", "}}"},
};

static void add_value(struct find *find, struct value value) {
    char time[TIME_TEXT_BYTES];
    if (value.tag == VALUE_INSTANT)
        value = value_text(text_between(time, time_write(time, value.number)));
    g_autofree char *room = g_malloc(JSON_ESCAPE_BYTES * value.text.length + DECIMAL_TEXT_BYTES);
    struct text text = value.tag == VALUE_TEXT && find->format != FINDS_GEOJSON
                           ? value.text
                           : text_between(room, json_write_value(room, &value));
    g_autofree char *escaped =
        find->format == FINDS_HTML ? g_markup_escape_text(text.bytes, (gssize)text.length) : NULL;
    buffer_append(find->text, escaped ? text_of(escaped) : text);
}

struct find find_start(enum find_format format, struct text id, struct text geometry) {
    struct find find = {format, g_string_new(forms[format].before_id)};
    add_value(&find, value_text(id));
    if (format == FINDS_GEOJSON)
        buffer_append(g_string_append(find.text, ",\"geometry\":"), geometry);
    g_string_append(find.text, forms[format].after_id);
    return find;
}

void find_add(struct find *find, const char *name, struct value value) {
    if (value.tag == VALUE_ABSENT)
        return;
    if (find->value_count++ > 0 && find->format == FINDS_GEOJSON)
        g_string_append_c(find->text, ',');
    g_string_append(find->text, forms[find->format].before_name);
    add_value(find, value_text(text_of(name)));
    g_string_append(find->text, forms[find->format].before_value);
    add_value(find, value);
    g_string_append(find->text, forms[find->format].after_value);
}

char *find_finish(struct find *find) {
    g_string_append(find->text, forms[find->format].after_values);
    return g_string_free(g_steal_pointer(&find->text), FALSE);
}

void finds_write(enum find_format format, const GPtrArray *finds, GString *out) {
    g_string_append(out, forms[format].start);
    for (guint i = 0; i < finds->len; i++)
        g_string_append(g_string_append(out, i > 0 ? forms[format].between : ""), finds->pdata[i]);
    g_string_append(out, forms[format].end);
}
