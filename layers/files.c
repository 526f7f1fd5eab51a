#include "layers/files.h"

#include "bolts/layer.h"
#include "formats/features.h"
#include "layers/feature_table.h"

struct file_layer {
    struct layer layer;
    struct layer_kind kind;
};

static void *share_table(const struct layer *layer, struct error *error) {
    (void)error;
    return feature_table_share(layer->source);
}

static void free_layer(void *pointer) {
    struct layer *layer = pointer;
    feature_table_release(layer->source);
    g_free((char *)layer->name);
    g_free((char *)layer->summary);
    g_free(layer);
}

static bool take_features(void *table, const struct batch *batch, struct shape **shapes,
                          struct error *error) {
    (void)error;
    feature_table_add(table, batch, shapes);
    return true;
}

static bool check_name(const char *name, const GPtrArray *layers, const struct topology *topology,
                       struct error *error) {
    bool is_taken = false;
    for (guint i = 0; i < layers->len; i++)
        is_taken |= strcmp(((struct layer *)layers->pdata[i])->name, name) == 0;
    EACH_NODE (node, topology)
        is_taken |= g_strcmp0(published_name(node), name) == 0;
    if (!g_regex_match_simple("^[A-Za-z_][A-Za-z0-9_-]{0,63}$", name,
                              G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0))
        return error_set(error, ERROR_CONFIG,
                         "a layer's name is up to 64 letters, digits, _ and -, and starts with a "
                         "letter or _");
    return shelf_check_name(name, error) &&
           (!is_taken || error_set(error, ERROR_CONFIG, "there is another layer of that name"));
}

static bool load(GPtrArray *layers, const char *argument, const struct topology *topology,
                 struct error *error) {
    const char *equals = strchr(argument, '=');
    if (!equals || !equals[1])
        return error_set(error, ERROR_CONFIG, "must be NAME=FILE, such as roads=roads.geojson");
    g_autofree char *name = g_strndup(argument, (size_t)(equals - argument));
    struct source *source =
        check_name(name, layers, topology, error) ? source_open(equals + 1, NULL, error) : NULL;
    if (!source)
        return false;
    struct file_layer *own = g_new(struct file_layer, 1);
    g_autofree char *file_name = g_filename_display_basename(equals + 1);
    *own = (struct file_layer){
        {g_steal_pointer(&name), g_strdup_printf("The features of %s.", file_name),
         .is_static = true, .kind = &own->kind, .source = feature_table_new(), .parts = PART_ALL},
        feature_table_kind(share_table)};
    g_ptr_array_add(layers, own);
    if (!features_read(source, &(struct read_options){0},
                       (struct feature_visitor){own->layer.source, take_features}, error))
        return false;
    feature_table_seal(own->layer.source);
    return true;
}

GPtrArray *file_layers_load(const GPtrArray *arguments, const struct topology *topology,
                            struct error *error) {
    g_autoptr(GPtrArray) layers = g_ptr_array_new_with_free_func(free_layer);
    if (!shelf_check_topology(topology, error))
        return NULL;
    for (guint i = 0; arguments && i < arguments->len; i++)
        if (!load(layers, arguments->pdata[i], topology, error)) {
            error_prefix(error, "--layer %.100s", (const char *)arguments->pdata[i]);
            return NULL;
        }
    return g_steal_pointer(&layers);
}
