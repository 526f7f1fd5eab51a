#include "formats/document.h"

#include "core/options.h"
#include "core/time.h"
#include "formats/format.h"

#include <math.h>

cJSON *document_parse(struct text text, struct error *error) {
    const char *stop = text.bytes, *problem = "the text is not UTF-8";
    if (g_utf8_validate_len(text.bytes, text.length, &stop)) {
        g_autoptr(cJSON) document =
            cJSON_ParseWithLengthOpts(text.bytes, text.length, &stop, false);
        if (document && text_trim(text_between(stop, text_end(text))).length == 0)
            return g_steal_pointer(&document);
        problem =
            document
                ? "more follows the JSON value"
                : "invalid JSON (look for a missing or trailing comma, a comment or an open quote)";
    }
    struct text before = text_between(text.bytes, stop ? stop : text.bytes);
    size_t line_start = frame_lines(NULL, before, false);
    g_autofree char *line = memchr(text.bytes, '\n', text_trim(text).length)
                                ? g_strdup_printf("line %zu, ", text_count(before, '\n') + 1)
                                : g_strdup("");
    error_set(error, ERROR_CONFIG, "%scolumn %zu: %s", line, before.length - line_start + 1,
              problem);
    return NULL;
}

bool document_check_keys(const cJSON *object, const char *const *keys, struct error *error) {
    if (!cJSON_IsObject(object))
        return error_set(error, ERROR_CONFIG, "must be a JSON object");
    for (const cJSON *member = object->child; member; member = member->next) {
        int index;
        struct error choices;
        if (!choice_find(keys, member->string, &index, &choices))
            return error_set(error, ERROR_CONFIG, "unknown key \"%.60s\"; it %s", member->string,
                             choices.message);
        if (cJSON_GetObjectItemCaseSensitive(object, member->string) != member)
            return error_set(error, ERROR_CONFIG, "the key \"%s\" appears twice", member->string);
    }
    return true;
}

bool document_numbers(const cJSON *array, double *numbers, int count) {
    if (!cJSON_IsArray(array) || cJSON_GetArraySize(array) != count)
        return false;
    for (const cJSON *item = array->child; item; item = item->next)
        if (!cJSON_IsNumber(item) || !isfinite(*numbers++ = item->valuedouble))
            return false;
    return true;
}

bool document_box(const cJSON *array, struct box *box, struct error *error) {
    double degrees[4];
    if (!document_numbers(array, degrees, 4))
        return error_set(error, ERROR_CONFIG, "must be four numbers, W,S,E,N");
    return box_from_degrees(degrees, box, error);
}

cJSON *document_message(const char *message) {
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    return cJSON_CreateString(valid);
}

cJSON *document_time(int64_t time_ms) {
    return time_is_valid(time_ms) ? cJSON_CreateString(TIME_STRING(time_ms)) : cJSON_CreateNull();
}

void document_print(GString *out, const cJSON *document) {
    char *printed = cJSON_PrintUnformatted(document);
    g_string_append(out, printed);
    cJSON_free(printed);
}
