#include "extensions/subscription.h"
#include "core/names.h"

static void clear_subscription(void *subscription) {
    g_strfreev(((struct subscription *)subscription)->fields);
}

/* NULL unless the node's records are the tuples of users' code and nothing more. */
static const GArray *streams_declared_by(const struct node *node) {
    const struct declaration *declaration = node->config;
    return node->component->prepare == declaration_prepare && !declaration->keeps_input
               ? declaration->streams
               : NULL;
}

bool subscription_exists(const struct stream *stream, const char *name) {
    const GArray *declared = streams_declared_by(stream->from);
    const struct shell_config *config = stream->to->config;
    if (stream->to->component != &shell_bolt || !declared || declared->len == 1)
        return true;
    return config->inputs->len > 0 ? names_have(config->inputs, name)
                                   : strcmp(name, DEFAULT_STREAM) == 0;
}

static bool add_source(GArray *all, const struct shell_config *config, const struct stream *stream,
                       struct error *error) {
    const GArray *declared = streams_declared_by(stream->from);
    if (!declared && config->fields->len == 0)
        return error_set(error, ERROR_CONFIG,
                         "fields is missing, and \"%s\" declares no tuples of its own",
                         stream->from->id);
    guint count = declared ? declared->len : 1;
    for (guint i = 0; i < count; i++) {
        struct declared_stream source = declared
                                            ? g_array_index(declared, struct declared_stream, i)
                                            : (struct declared_stream){DEFAULT_STREAM};
        if (!subscription_exists(stream, source.name))
            continue;
        struct subscription added = {stream, source.name,
                                     config->fields->len ? texts_to_list(config->fields)
                                                         : g_strdupv(source.fields),
                                     count > 1};
        g_array_append_val(all, added);
    }
    return true;
}

static bool has_stream(const GArray *all, const char *name) {
    for (guint i = 0; i < all->len; i++)
        if (strcmp(g_array_index(all, struct subscription, i).name, name) == 0)
            return true;
    return false;
}

GArray *subscriptions_find(const struct topology *topology, const struct node *node,
                           struct error *error) {
    const struct shell_config *config = node->config;
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct subscription));
    g_array_set_clear_func(all, clear_subscription);
    bool suits = true;
    EACH_STREAM (stream, topology)
        suits = suits && (stream->to != node || add_source(all, config, stream, error));
    for (guint i = 0; suits && config->inputs && i < config->inputs->len; i++)
        suits = has_stream(all, config->inputs->pdata[i]) ||
                error_set(error, ERROR_CONFIG, "inputs: no source declares the stream \"%.60s\"",
                          (const char *)config->inputs->pdata[i]);
    return suits || error_prefix(error, "bolt \"%s\"", node->id) ? g_steal_pointer(&all) : NULL;
}

bool subscriptions_check(const struct topology *topology, const struct node *node,
                         struct error *error) {
    if (node->component != &shell_bolt)
        return true;
    g_autoptr(GArray) all = subscriptions_find(topology, node, error);
    return all;
}
