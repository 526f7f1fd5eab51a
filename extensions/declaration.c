#include "extensions/declaration.h"

#include "core/limits.h"
#include "core/names.h"

const char *const declaration_sides[] = {"input", NULL};

GStrv texts_to_list(const GPtrArray *texts) {
    GStrv list = g_new0(char *, (texts ? texts->len : 0) + 1);
    for (guint i = 0; texts && i < texts->len; i++)
        list[i] = g_strdup(texts->pdata[i]);
    return list;
}

static bool has(GStrv names, const char *name) {
    return g_strv_contains((const char **)names, name);
}

static void clear_stream(void *pointer) {
    struct declared_stream *stream = pointer;
    g_free(stream->name);
    g_strfreev(stream->fields);
}

static bool check_fields(const struct declaration *self, GStrv fields, struct error *error) {
    if (g_strv_length(fields) > LIMIT_FIELDS)
        return error_set(error, ERROR_CONFIG, "there may be at most %d fields", LIMIT_FIELDS);
    for (GStrv name = fields; *name; name++) {
        if (!**name || strlen(*name) > LIMIT_FIELD_NAME_BYTES || !text_is_utf8(text_of(*name)))
            return error_set(error, ERROR_CONFIG, "\"%.60s\" cannot name a field", *name);
        if (has(name + 1, *name))
            return error_set(error, ERROR_CONFIG, "\"%.60s\" is listed twice", *name);
        if (self->keeps_input && name_is_reserved(*name))
            return error_set(error, ERROR_CONFIG, "with keep, \"%s\" comes from the input", *name);
        if (self->more_streams && self->more_streams->len > 0 && strcmp(*name, STREAM_FIELD) == 0)
            return error_set(error, ERROR_CONFIG, "\"%s\" will hold the stream's name", *name);
    }
    return has(fields, "lon") == has(fields, "lat") ||
           error_set(error, ERROR_CONFIG, "lon and lat go together");
}

/* Takes over the name and the fields. */
static bool add_stream(struct declaration *self, struct declared_stream stream,
                       struct error *error) {
    bool is_new = true;
    for (guint i = 0; i < self->streams->len; i++)
        is_new &=
            strcmp(g_array_index(self->streams, struct declared_stream, i).name, stream.name) != 0;
    g_array_append_val(self->streams, stream);
    if (!is_new)
        return error_set(error, ERROR_CONFIG, "\"%.60s\" is declared already", stream.name);
    for (GStrv name = stream.fields; *name; name++) {
        bool is_geometry = strcmp(*name, GEOMETRY_FIELD) == 0;
        if (name_is_reserved(*name))
            self->parts |= PART_TRACK | (is_geometry || has(stream.fields, "lon") ? PART_POINT : 0);
        if (is_geometry || !name_is_reserved(*name))
            names_add_one(self->other_fields, *name);
    }
    return check_fields(self, stream.fields, error);
}

static bool check_pair(const char *text, const char *form, struct error *error) {
    return (*text != '=' && strchr(text, '=')) ||
           error_set(error, ERROR_CONFIG, "\"%.60s\" must be %s", text, form);
}

static bool add_more_streams(struct declaration *self, struct error *error) {
    for (guint i = 0; self->more_streams && i < self->more_streams->len; i++) {
        const char *text = self->more_streams->pdata[i];
        if (!check_pair(text, "NAME=FIELD,FIELD,...", error) ||
            !add_stream(self,
                        (struct declared_stream){g_strndup(text, strcspn(text, "=")),
                                                 g_strsplit(strchr(text, '=') + 1, ",", -1)},
                        error))
            return false;
    }
    if (self->streams->len > 1)
        g_ptr_array_add(self->other_fields, STREAM_FIELD);
    return true;
}

bool declaration_prepare(void *config, struct error *error) {
    struct declaration *self = config;
    self->streams = g_array_new(FALSE, FALSE, sizeof(struct declared_stream));
    g_array_set_clear_func(self->streams, clear_stream);
    self->other_fields = names_new();
    self->key_names = texts_to_list(self->keys);
    self->parts = PART_FIELDS | PART_ORDER;
    for (guint i = 0; i < self->settings->len; i++)
        if (!check_pair(self->settings->pdata[i], "NAME=VALUE", error))
            return error_prefix(error, "settings");
    for (GStrv key = self->key_names; *key; key++)
        if (has(key + 1, *key))
            return error_set(error, ERROR_CONFIG, "keys: \"%.60s\" is listed twice", *key);
    if (!add_stream(self,
                    (struct declared_stream){g_strdup(DEFAULT_STREAM), texts_to_list(self->emits)},
                    error))
        return error_prefix(error, "emits");
    return add_more_streams(self, error) || error_prefix(error, "streams");
}

void declaration_release(void *config) {
    struct declaration *self = config;
    g_array_unref(self->streams);
    g_ptr_array_unref(self->other_fields);
    g_strfreev(self->key_names);
}

void declaration_describe(const struct declaration *self, const char *code,
                          const struct inflow *inflow, struct traits *traits) {
    g_autofree char *identity = g_strjoin(" + ", code, inflow->identity, NULL);
    traits->identity = g_intern_string(identity);
    traits->gives = self->keeps_input ? inflow->parts | PART_FIELDS : self->parts;
    traits->picks_rows = true;
    traits->fields = self->keeps_input ? NULL : (const char *const *)self->other_fields->pdata;
    traits->sharing[0].keys = *self->key_names ? (const char *const *)self->key_names : NULL;
}

const char *declaration_setting(const struct declaration *self, const char *name) {
    for (guint i = self->settings->len; i-- > 0;) {
        struct text setting = text_of(self->settings->pdata[i]);
        if (text_equal(text_take_until(&setting, '='), text_of(name)))
            return setting.bytes;
    }
    return NULL;
}
