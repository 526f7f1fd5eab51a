#include "bolts/common/named_fields.h"

#include "bolts/common/key_table.h"
#include "core/named_column.h"
#include "formats/roles.h"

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

bool field_refuse(const char *name, unsigned parts, const char *const *known, struct error *error) {
    g_autofree char *phrase = known_fields_phrase(parts, known);
    /* A bolt that names only core fields is not sent the others. */
    bool knows_any = *known || (parts & PART_POINT);
    return error_set(error, ERROR_CONFIG, "no record has a field \"%.60s\"%s%s", name,
                     knows_any ? "; " : "", knows_any ? phrase : "");
}

bool field_excuse(bool are_filtered, struct error *error) {
    if (are_filtered) {
        log_line("of those selected, %s", error->message);
        error->kind = ERROR_NONE;
    }
    return are_filtered;
}

static const char *find_unknown(const char *const *names, const char *const *known,
                                unsigned parts) {
    for (; known && *names; names++)
        if (!name_is_core(*names, parts) && !g_strv_contains(known, *names))
            return *names;
    return NULL;
}

bool named_fields_check(const char *const *names, const char *const *known, unsigned parts,
                        struct error *error) {
    const char *unknown = find_unknown(names, known, parts);
    if (unknown && strchr(unknown, ','))
        return error_set(error, ERROR_CONFIG,
                         "no record has a field \"%.60s\" (give several as a JSON list)", unknown);
    return !unknown || field_refuse(unknown, parts, known, error);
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

static bool check_values(const char *const *names, const char *const *known, unsigned parts,
                         struct error *error) {
    const char *unknown = find_unknown(names, known, parts);
    if (unknown)
        return field_refuse(unknown, parts, known, error);
    return !known || !g_strv_contains(names, GEOMETRY_FIELD) ||
           g_strv_contains(known, GEOMETRY_FIELD) ||
           error_set(error, ERROR_CONFIG, "only shapes have a value for geom; use lon and lat");
}

bool named_values_describe(const char *const *names, const struct inflow *inflow,
                           struct traits *traits, struct error *error) {
    traits->needs |= named_columns_parts(names, inflow->parts);
    traits->shared_bytes = field_watch_bytes(names);
    return check_values(names, inflow->fields, inflow->parts, error);
}

bool named_values_end(const char *const *names, struct field_watch *watch, bool are_filtered,
                      struct error *error) {
    return check_values(names, field_watch_end(watch), field_watch_trusted_parts(watch), error) ||
           field_excuse(are_filtered, error);
}
