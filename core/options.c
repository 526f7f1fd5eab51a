#include "core/options.h"

#include "core/names.h"

#include <inttypes.h>
#include <string.h>

static void flatten_into(GArray *flat, const struct option_spec *group) {
    for (const struct option_spec *row = group->group; row && row->type != OPTION_END; row++) {
        struct option_spec spec = *row;
        spec.offset += group->offset;
        spec.is_local |= group->is_local;
        if (spec.type == OPTION_GROUP)
            flatten_into(flat, &spec);
        else
            g_array_append_val(flat, spec);
    }
}

GArray *options_flatten(const struct option_spec *table) {
    GArray *flat = g_array_new(TRUE, TRUE, sizeof(struct option_spec));
    flatten_into(flat, &(struct option_spec){.group = table});
    return flat;
}

void options_init(const struct option_spec *table, void *config) {
    g_autoptr(GArray) flat = options_flatten(table);
    for (const struct option_spec *spec = (void *)flat->data; spec->name; spec++) {
        struct error error;
        if (spec->type == OPTION_TEXTS)
            G_STRUCT_MEMBER(GPtrArray *, config, spec->offset) = names_new();
        if (spec->default_text && !option_set(spec, config, spec->default_text, &error))
            g_error("default of %s: %s", spec->name, error.message);
    }
}

void options_clear(const struct option_spec *table, void *config) {
    g_autoptr(GArray) flat = options_flatten(table);
    for (const struct option_spec *spec = (void *)flat->data; spec->name; spec++)
        if (spec->type == OPTION_TEXTS)
            g_clear_pointer(&G_STRUCT_MEMBER(GPtrArray *, config, spec->offset), g_ptr_array_unref);
}

GArray *settings_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct setting));
}

void settings_note(GArray *settings, const char *owner, const struct option_spec *spec,
                   const char *text) {
    g_autofree char *name = g_strjoin(" ", owner, spec->name, NULL);
    struct setting setting = {g_intern_string(name), g_intern_string(text),
                              g_strcmp0(spec->placeholder, "FILE") == 0};
    g_array_append_vals(settings, &setting, !spec->is_local);
}

bool choice_find(const char *const *choices, const char *text, int *index, struct error *error) {
    for (*index = 0; choices[*index]; ++*index)
        if (strcmp(choices[*index], text) == 0)
            return true;
    g_autofree char *listed = g_strjoinv(", ", (char **)choices);
    return error_set(error, ERROR_CONFIG, "must be one of: %s", listed);
}

static bool parse_value(const struct option_spec *spec, const char *text, void *value,
                        struct error *error) {
    switch (spec->type) {
    case OPTION_FLAG: {
        int index;
        if (!choice_find((const char *[]){"false", "true", NULL}, text, &index, error))
            return false;
        *(bool *)value = index;
        return true;
    }
    case OPTION_INTEGER:
        return g_ascii_string_to_signed(text, 10, spec->min, spec->max, value, NULL) ||
               error_set(error, ERROR_CONFIG, "must be a whole number from %" PRId64 " to %" PRId64,
                         spec->min, spec->max);
    case OPTION_REAL: {
        char *end;
        double real = *(double *)value = g_ascii_strtod(text, &end);
        return (end > text && !*end && real >= (double)spec->min && real <= (double)spec->max) ||
               error_set(error, ERROR_CONFIG, "must be a number from %" PRId64 " to %" PRId64,
                         spec->min, spec->max);
    }
    case OPTION_TEXT:
        *(const char **)value = g_intern_string(text);
        return true;
    case OPTION_TEXTS:
        g_ptr_array_add(*(GPtrArray **)value, (void *)g_intern_string(text));
        return true;
    case OPTION_CHOICE:
        return choice_find(spec->choices, text, value, error);
    default:
        return spec->parse(text, value, error);
    }
}

bool option_set(const struct option_spec *spec, void *config, const char *text,
                struct error *error) {
    struct error cause;
    if (parse_value(spec, text, (char *)config + spec->offset, &cause))
        return true;
    /* A URL may hold a password anywhere, the more so if it is malformed. */
    bool is_secret = strchr(text, '@') || strstr(text, ":/");
    return error_set(error, ERROR_CONFIG, "\"%.*s%s\" %s",
                     is_secret ? (int)(strchr(text, ':') ? strcspn(text, ":@") : 0) : 80, text,
                     is_secret ? "://..." : "", cause.message);
}

bool option_parse(bool (*parse)(const char *text, void *value, struct error *error),
                  const char *text, void *value, struct error *error) {
    return option_set(&(struct option_spec){.type = OPTION_CUSTOM, .parse = parse}, value, text,
                      error);
}

bool option_find(const GArray *flat, const char *name, int *index, struct error *error) {
    g_autofree const char **names = g_new0(const char *, flat->len + 1);
    for (guint i = 0; i < flat->len; i++)
        names[i] = g_array_index(flat, struct option_spec, i).name;
    return choice_find(names, name, index, error);
}
