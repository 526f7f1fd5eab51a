#include "bolts/common/named_fields.h"

#include "bolts/common/key_table.h"
#include "core/named_column.h"

const char *name_unquote(struct text text) {
    if (text.length >= 2 && text.bytes[0] == '"' && text_end(text)[-1] == '"')
        text = (struct text){text.bytes + 1, text.length - 2};
    g_autofree char *name = g_strndup(text.bytes, text.length);
    return g_intern_string(name);
}

bool names_add_keys(GPtrArray *list, const GPtrArray *option, struct error *error) {
    if (option->len > MOST_KEY_FIELDS)
        return error_set(error, ERROR_CONFIG, "a key may have at most %d fields", MOST_KEY_FIELDS);
    for (guint i = 0; i < option->len; i++) {
        const char *name = name_unquote(text_of(option->pdata[i]));
        if (!names_add_one(list, name))
            return error_set(error, ERROR_CONFIG, "the key \"%.60s\" is listed twice", name);
        if (strcmp(name, GEOMETRY_FIELD) == 0)
            return error_set(error, ERROR_CONFIG,
                             "a geometry cannot be a key; use lon and lat, or a name");
    }
    return true;
}

static bool is_core(const char *name, unsigned parts) {
    return strcmp(name, GEOMETRY_FIELD) == 0
               ? parts & PART_POINT
               : named_columns_parts((const char *[]){name, NULL}, parts) != PART_FIELDS;
}

bool named_fields_check(const char *const *names, const char *const *known, unsigned parts,
                        struct error *error) {
    for (; known && *names; names++) {
        if (is_core(*names, parts) || g_strv_contains(known, *names))
            continue;
        g_autoptr(GPtrArray) all = names_new();
        if (parts & PART_POINT)
            names_add(all, (const char *[]){"id", "t", "lon", "lat", GEOMETRY_FIELD, NULL});
        names_add(all, known);
        g_autofree char *listed = g_strjoinv(", ", (char **)names_of(all));
        return error_set(error, ERROR_CONFIG, "no record has a field \"%.60s\"%s%s%s", *names,
                         strchr(*names, ',') ? " (give several as a JSON list)" : "",
                         *listed ? "; the known ones are " : "", listed);
    }
    return true;
}

bool named_fields_describe(const char *const *names, const struct inflow *inflow,
                           struct error *error) {
    return named_fields_check(names, inflow->fields, inflow->parts, error);
}

enum step named_fields_settle(const char *const *names, struct field_watch *watch,
                              struct task *task, struct error *error) {
    enum {
        ASK_AGAIN_MS = 2
    };
    bool is_final = false;
    if (named_fields_check(names, field_watch_pool(watch, &is_final),
                           field_watch_trusted_parts(watch), error))
        return STEP_FINISHED;
    task_wait(task, -1, ASK_AGAIN_MS);
    return is_final ? STEP_FAILED : STEP_WAITING;
}

void named_fields_see(const char *const *names, struct field_watch *watch,
                      const struct batch *batch, const char *bolt_name) {
    struct error hint;
    if (!named_fields_check(names, field_watch_see(watch, batch), field_watch_trusted_parts(watch),
                            &hint))
        log_line("%s: so far, %s", bolt_name, hint.message);
}
