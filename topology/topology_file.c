#include "topology/topology_file.h"

#include "core/limits.h"
#include "core/names.h"
#include "formats/document.h"
#include "topology/keys.h"

/* Replaces ${NAME} and ${NAME:-default}; $${ stands for ${. */
static bool expand_variables(GString *out, const char *text, struct error *error) {
    for (const char *start; (start = strstr(text, "${"));) {
        bool is_escaped = start > text && start[-1] == '$';
        const char *end = strchr(start, '}');
        g_string_append_len(out, text, start - text);
        if (is_escaped) {
            text = start + 1;
            continue;
        }
        if (!end)
            return error_set(error, ERROR_CONFIG, "${ has no closing brace");
        g_autofree char *inside = g_strndup(start + 2, (size_t)(end - start - 2));
        g_auto(GStrv) parts = g_strsplit(inside, ":-", 2);
        const char *value = parts[0] ? g_getenv(parts[0]) : NULL;
        if (parts[0] && parts[1] && !(value && *value))
            value = parts[1];
        if (!value)
            return error_set(error, ERROR_CONFIG,
                             "the environment variable %s is not set; set it, or write "
                             "${%s:-default}",
                             inside, inside);
        g_string_append(out, value);
        text = end + 1;
    }
    g_string_append(out, text);
    return true;
}

/* A value as it would be typed on a command line. An array's items are joined by commas. */
static bool append_as_text(GString *out, const cJSON *value, struct error *error) {
    if (cJSON_IsString(value))
        return expand_variables(out, value->valuestring, error);
    if (cJSON_IsNumber(value) || cJSON_IsBool(value)) {
        document_print(out, value);
        return true;
    }
    if (!cJSON_IsArray(value))
        return error_set(error, ERROR_CONFIG, "must be text, a number, true, false or a list");
    for (const cJSON *item = value->child; item; item = item->next) {
        if (!append_as_text(out, item, error))
            return false;
        g_string_append(out, item->next ? "," : "");
    }
    return true;
}

/* Where options go. Those of a spout or bolt are also noted as settings. */
struct destination {
    void *config;
    GArray *settings;
    const char *owner;
};

static bool set_from_json(const struct option_spec *spec, struct destination to, const cJSON *value,
                          struct error *error) {
    bool is_list = spec->type == OPTION_TEXTS && cJSON_IsArray(value);
    for (const cJSON *item = is_list ? value->child : value; item;
         item = is_list ? item->next : NULL) {
        g_autoptr(GString) text = g_string_new(NULL);
        if (!append_as_text(text, item, error) || !option_set(spec, to.config, text->str, error))
            return false;
        if (to.settings)
            settings_note(to.settings, to.owner, spec, text->str);
    }
    return true;
}

/* Reads an object whose keys are the table's options, and perhaps `other_key`. */
static bool read_object(const struct option_spec *table, const char *other_key, const cJSON *object,
                        struct destination to, struct error *error) {
    g_autoptr(GArray) flat = options_flatten(table);
    g_autofree const char **keys = g_new0(const char *, flat->len + 2);
    const struct option_spec *specs = (void *)flat->data;
    for (guint i = 0; i < flat->len; i++)
        keys[i] = specs[i].name;
    keys[flat->len] = other_key;
    if (object && !document_check_keys(object, keys, error))
        return false;
    for (const struct option_spec *spec = specs; spec->name; spec++) {
        const cJSON *value = document_member(object, spec->name);
        if (!value && spec->required)
            return error_set(error, ERROR_CONFIG, "the key \"%s\" is missing", spec->name);
        if (value && !set_from_json(spec, to, value, error))
            return error_prefix(error, "%s", spec->name);
    }
    return true;
}

static bool check_id(const char *id, struct error *error) {
    return g_regex_match_simple("^[\\w.-]{1,64}$", id, G_REGEX_DOLLAR_ENDONLY, 0) ||
           error_set(error, ERROR_CONFIG,
                     "id: must be up to 64 letters, digits, dots, dashes and underscores");
}

/* The names that a placement may have: the two plain ones, then each host's. */
static GPtrArray *list_placements(const struct topology *topology) {
    GPtrArray *names = names_new();
    for (const char *const *name = placement_names; *name; name++)
        g_ptr_array_add(names, (void *)*name);
    for (unsigned host = 0; host < topology->host_count && topology->hosts[host].name; host++)
        g_ptr_array_add(names, (void *)topology->hosts[host].name);
    return names;
}

static bool read_host(struct topology *topology, const cJSON *object, int index,
                      struct error *error) {
    static const struct option_spec table[] = {
        {"id", OPTION_TEXT, offsetof(struct host, name), .required = true},
        {"address", OPTION_CUSTOM, .parse = host_parse_address, .required = true},
        {"public_key", OPTION_CUSTOM, offsetof(struct host, public_key), .parse = keys_parse_public,
         .required = true},
        {0},
    };
    struct host host = {0};
    g_autoptr(GPtrArray) taken = list_placements(topology);
    if (!read_object(table, NULL, object, (struct destination){&host}, error) ||
        !check_id(host.name, error))
        return false;
    if (g_strv_contains((const char **)taken->pdata, host.name))
        return error_set(error, ERROR_CONFIG, "id: \"%s\" already names a placement", host.name);
    topology->hosts[index] = host;
    topology->host_count = (unsigned)index + 1;
    return true;
}

struct node_entry {
    const char *id;
    int type, placement;
    int64_t parallelism;
};

static bool read_node(struct topology *topology, const cJSON *object, bool is_spout,
                      const struct component *const *components, struct error *error) {
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GPtrArray) type_names = names_new();
    for (; *components; components++)
        if (component_is_spout(*components) == is_spout) {
            g_ptr_array_add(types, (void *)*components);
            g_ptr_array_add(type_names, (void *)(*components)->name);
        }
    g_autoptr(GPtrArray) placements = list_placements(topology);
    const struct option_spec table[] = {
        {"id", OPTION_TEXT, offsetof(struct node_entry, id), .required = true},
        {"type", OPTION_CHOICE, offsetof(struct node_entry, type), .required = true,
         .choices = (const char **)type_names->pdata},
        {"parallelism", OPTION_INTEGER, offsetof(struct node_entry, parallelism), .min = 1,
         .max = LIMIT_PARALLELISM},
        {"placement", OPTION_CHOICE, offsetof(struct node_entry, placement),
         .choices = (const char **)placements->pdata},
        {0},
    };
    struct node_entry entry = {.parallelism = 1};
    if (!read_object(table, "options", object, (struct destination){&entry}, error) ||
        !check_id(entry.id, error))
        return false;
    EACH_NODE (other, topology)
        if (g_strcmp0(other->id, entry.id) == 0)
            return error_set(error, ERROR_CONFIG, "id: \"%s\" is used twice", entry.id);
    struct node *node = topology_add(topology, entry.id, types->pdata[entry.type]);
    node->parallelism = (unsigned)entry.parallelism;
    node->placement = MIN(entry.placement, PLACEMENT_PROCESS);
    node->host = (unsigned)MAX(entry.placement - (PLACEMENT_PROCESS + 1), 0);
    return read_object(node->component->options, NULL, document_member(object, "options"),
                       (struct destination){node->config, topology->settings, node->id}, error) ||
           error_prefix(error, "options");
}

struct stream_entry {
    const char *output, *input;
    int from, to, grouping;
    GPtrArray *fields;
};

static bool read_stream(struct topology *topology, const cJSON *object, struct error *error) {
    g_autoptr(GPtrArray) ids = names_new();
    g_autoptr(GPtrArray) fields = names_new();
    EACH_NODE (node, topology)
        g_ptr_array_add(ids, node->id);
    const struct option_spec table[] = {
        {"from", OPTION_CHOICE, offsetof(struct stream_entry, from), .required = true,
         .choices = (const char **)ids->pdata},
        {"to", OPTION_CHOICE, offsetof(struct stream_entry, to), .required = true,
         .choices = (const char **)ids->pdata},
        {"grouping", OPTION_CHOICE, offsetof(struct stream_entry, grouping),
         .choices = grouping_names},
        {"fields", OPTION_TEXTS, offsetof(struct stream_entry, fields)},
        {"output", OPTION_TEXT, offsetof(struct stream_entry, output)},
        {"input", OPTION_TEXT, offsetof(struct stream_entry, input)},
        {0},
    };
    struct stream_entry entry = {.grouping = GROUPING_DEFAULT, .fields = fields};
    if (!read_object(table, NULL, object, (struct destination){&entry}, error))
        return false;
    if (fields->len > 0 && entry.grouping == GROUPING_DEFAULT)
        entry.grouping = GROUPING_FIELDS;
    if ((fields->len > 0) != (entry.grouping == GROUPING_FIELDS))
        return error_set(error, ERROR_CONFIG,
                         "the grouping \"fields\", and no other, takes a list of \"fields\"");
    struct stream *stream = topology_connect(topology, topology->nodes->pdata[entry.from],
                                             topology->nodes->pdata[entry.to]);
    stream->grouping = entry.grouping;
    stream->output = entry.output;
    stream->input = entry.input;
    stream->fields = fields->len > 0 ? g_strdupv((char **)fields->pdata) : NULL;
    return true;
}

static bool read_topology(struct topology *topology, const cJSON *document,
                          const struct component *const *components, struct error *error) {
    enum {
        HOSTS,
        SPOUTS,
        BOLTS,
        STREAMS
    };
    static const char *const sections[] = {"hosts", "spouts", "bolts", "streams", NULL};
    static const int longest[] = {LIMIT_HOSTS, LIMIT_SPOUTS, LIMIT_BOLTS, LIMIT_STREAMS};
    if (!document_check_keys(document, sections, error))
        return false;
    for (int section = 0; sections[section]; section++) {
        const cJSON *list = document_member(document, sections[section]);
        if (!list && section == HOSTS)
            continue;
        if (!list || !cJSON_IsArray(list))
            return error_set(error, ERROR_CONFIG, "%s: must be a list", sections[section]);
        /* Reading, planning and starting each item look through all the others. */
        if (cJSON_GetArraySize(list) > longest[section])
            return error_set(error, ERROR_CONFIG, "%s: there may be at most %d", sections[section],
                             longest[section]);
        int index = 0;
        for (const cJSON *item = list->child; item; item = item->next, index++) {
            if (section == HOSTS ? read_host(topology, item, index, error)
                : section == STREAMS
                    ? read_stream(topology, item, error)
                    : read_node(topology, item, section == SPOUTS, components, error))
                continue;
            const char *id = cJSON_GetStringValue(document_member(item, "id"));
            return id ? error_prefix(error, "%s[%d] \"%.64s\"", sections[section], index, id)
                      : error_prefix(error, "%s[%d]", sections[section], index);
        }
    }
    return topology_plan(topology, error);
}

struct topology *topology_load(const char *path, const struct component *const *components,
                               struct error *error) {
    g_autofree char *contents = NULL;
    g_autoptr(GError) failure = NULL;
    gsize length;
    if (!g_file_get_contents(path, &contents, &length, &failure)) {
        error_set(error, ERROR_CONFIG, "%s", failure->message);
        return NULL;
    }
    g_autoptr(cJSON) document = document_parse((struct text){contents, length}, error);
    g_autoptr(owned_topology) topology = topology_new();
    topology->is_from_file = true;
    if (document && read_topology(topology, document, components, error))
        return g_steal_pointer(&topology);
    error_prefix(error, "%s", path);
    return NULL;
}
