#include "extensions/handshake.h"

#include "core/time.h"
#include "extensions/subscription.h"
#include "formats/document.h"
#include "formats/json_scan.h"

static cJSON *list_of(GStrv names) {
    return cJSON_CreateStringArray((const char **)names, (int)g_strv_length(names));
}

static void set_member(cJSON *object, const char *key, cJSON *value) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, key);
    cJSON_AddItemToObject(object, key, value);
}

/* As object[outer][inner] = value. */
static void set_nested(cJSON *object, const char *outer, const char *inner, cJSON *value) {
    cJSON *nested = cJSON_GetObjectItemCaseSensitive(object, outer);
    set_member(nested ? nested : cJSON_AddObjectToObject(object, outer), inner, value);
}

static void add_conf(cJSON *conf, const struct shell_config *config) {
    cJSON_AddStringToObject(conf, "topology.name", "updraft");
    cJSON_AddFalseToObject(conf, "topology.debug");
    cJSON_AddNumberToObject(conf, "topology.message.timeout.secs",
                            (double)config->timeout_ms / SECOND_MS);
    if (config->tick_ms && config->tick_ms != DURATION_FOREVER_MS)
        cJSON_AddNumberToObject(conf, "topology.tick.tuple.freq.secs",
                                (double)config->tick_ms / SECOND_MS);
    for (guint i = 0; i < config->declaration.settings->len; i++) {
        const char *setting = config->declaration.settings->pdata[i];
        const char *value = strchr(setting, '=') + 1;
        g_autofree char *name = g_strndup(setting, strcspn(setting, "="));
        set_member(conf, name,
                   json_tag_of(text_of(value)) ? cJSON_CreateRaw(value)
                                               : cJSON_CreateString(value));
    }
}

static cJSON *grouping_of(const struct stream *stream) {
    cJSON *grouping = cJSON_CreateObject();
    /* To Storm, global is by no fields. */
    bool has_fields = stream->grouping == GROUPING_FIELDS || stream->grouping == GROUPING_GLOBAL;
    cJSON_AddStringToObject(grouping, "type",
                            has_fields                         ? "FIELDS"
                            : stream->grouping == GROUPING_ALL ? "ALL"
                                                               : "SHUFFLE");
    if (has_fields)
        cJSON_AddItemToObject(grouping, "fields",
                              stream->fields ? list_of(stream->fields) : cJSON_CreateArray());
    return grouping;
}

static void add_outputs(cJSON *context, const struct shell_config *config,
                        struct task_place place) {
    cJSON *names = cJSON_AddArrayToObject(context, "streams"),
          *fields = cJSON_AddObjectToObject(context, "stream->outputfields"),
          *targets = cJSON_AddObjectToObject(context, "stream->target->grouping");
    for (guint i = 0; i < config->declaration.streams->len; i++) {
        const struct declared_stream *declared =
            &g_array_index(config->declaration.streams, struct declared_stream, i);
        cJSON_AddItemToArray(names, cJSON_CreateString(declared->name));
        cJSON_AddItemToObject(fields, declared->name, list_of(declared->fields));
        EACH_STREAM (stream, place.topology)
            if (stream->from == place.node && subscription_exists(stream, declared->name))
                set_nested(targets, declared->name, stream->to->id, grouping_of(stream));
    }
}

static void add_inputs(cJSON *context, struct task_place place) {
    /* The task has checked them by now. */
    g_autoptr(GArray) all = subscriptions_find(place.topology, place.node, &(struct error){0});
    cJSON *fields = cJSON_AddObjectToObject(context, "source->stream->fields"),
          *groupings = cJSON_AddObjectToObject(context, "source->stream->grouping");
    for (guint i = 0; i < all->len; i++) {
        const struct subscription *each = &g_array_index(all, struct subscription, i);
        set_nested(fields, each->stream->from->id, each->name, list_of(each->fields));
        set_nested(groupings, each->stream->from->id, each->name, grouping_of(each->stream));
    }
}

void handshake_write(GString *out, const struct shell_config *config, struct task_place place,
                     const char *pid_folder) {
    g_autoptr(cJSON) setup = cJSON_CreateObject();
    add_conf(cJSON_AddObjectToObject(setup, "conf"), config);
    cJSON_AddStringToObject(setup, "pidDir", pid_folder);
    cJSON *context = cJSON_AddObjectToObject(setup, "context");
    cJSON_AddNumberToObject(context, "taskid", storm_task_id(place.number));
    cJSON_AddStringToObject(context, "componentid", place.node->id);
    cJSON *components = cJSON_AddObjectToObject(context, "task->component");
    for (unsigned number = 0; number < place.topology->task_count; number++) {
        g_autofree char *id = g_strdup_printf("%u", storm_task_id(number));
        cJSON_AddStringToObject(components, id, topology_node_of_task(place.topology, number)->id);
    }
    add_outputs(context, config, place);
    add_inputs(context, place);
    document_print(out, setup);
}

void handshake_write_consumers(GString *out, struct task_place place) {
    const char *separator = "";
    g_string_append_c(out, '[');
    EACH_STREAM (stream, place.topology) {
        unsigned tasks = stream->grouping == GROUPING_GLOBAL ? 1 : stream->to->parallelism;
        for (unsigned i = 0; stream->from == place.node && i < tasks; i++, separator = ",")
            g_string_append_printf(out, "%s%u", separator,
                                   storm_task_id(stream->to->first_task + i));
    }
    g_string_append_c(out, ']');
}
