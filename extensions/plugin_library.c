#include "extensions/plugin_library.h"

#include <dlfcn.h>

static bool check_names(const char *option, const char *const *wanted, GStrv given,
                        struct error *error) {
    static const char *const none[] = {NULL};
    wanted = wanted ? wanted : none;
    if (g_strv_equal(wanted, (const char **)given))
        return true;
    g_autofree char *listed = g_strjoinv("\", \"", (char **)wanted);
    const char *quote = *wanted ? "\"" : "";
    return error_set(error, ERROR_CONFIG, "it needs the option \"%s\": [%s%s%s]", option, quote,
                     listed, quote);
}

static bool check(const struct updraft_plugin *plugin, const struct declaration *declaration,
                  bool is_spout, struct error *error) {
    if (!plugin)
        return error_set(error, ERROR_CONFIG, "it does not define updraft_plugin");
    if (plugin->version != UPDRAFT_PLUGIN_VERSION)
        return error_set(error, ERROR_CONFIG,
                         "it was built for version %u of the plug-in interface, and this Updraft "
                         "has version %d; build it again with this one's updraft_plugin.h",
                         plugin->version, UPDRAFT_PLUGIN_VERSION);
    if (is_spout ? !plugin->produce || plugin->consume : !plugin->consume)
        return error_set(error, ERROR_CONFIG,
                         is_spout ? "a spout must have produce(), and no consume()"
                                  : "a bolt must have consume()");
    if (!plugin->save != !plugin->restore)
        return error_set(error, ERROR_CONFIG, "save() and restore() go together");
    return check_names("emits", plugin->emits,
                       g_array_index(declaration->streams, struct declared_stream, 0).fields,
                       error) &&
           (!plugin->keys || check_names("keys", plugin->keys, declaration->key_names, error));
}

const struct updraft_plugin *plugin_load(const struct plugin_config *config, bool is_spout,
                                         struct error *error) {
    /* A bare name would be looked for among the system's libraries. */
    g_autofree char *path = g_canonicalize_filename(config->path, NULL);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_set(error, ERROR_CONFIG, "cannot load the plug-in: %s", dlerror());
        return NULL;
    }
    const struct updraft_plugin *plugin = dlsym(library, "updraft_plugin");
    return check(plugin, &config->declaration, is_spout, error) ||
                   error_prefix(error, "the plug-in %s", config->path)
               ? plugin
               : NULL;
}
