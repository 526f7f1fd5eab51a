#include "io/feed_address.h"

#include <glib.h>
#include <string.h>

static const struct scheme {
    const char *name;
    enum feed_kind kind;
    int port; /* -1 if the URL must have one. */
    bool is_secure;
} schemes[] = {
    {"tcp", FEED_TCP_CLIENT, -1},    {"udp", FEED_UDP, -1},     {"http", FEED_HTTP, 80},
    {"https", FEED_HTTP, 443, true}, {"mqtt", FEED_MQTT, 1883}, {"mqtts", FEED_MQTT, 8883, true},
};

static const struct scheme *scheme_of(const char *text) {
    for (const struct scheme *scheme = schemes; scheme < schemes + G_N_ELEMENTS(schemes); scheme++)
        if (g_ascii_strncasecmp(text, scheme->name, strlen(scheme->name)) == 0 &&
            g_str_has_prefix(text + strlen(scheme->name), "://"))
            return scheme;
    return NULL;
}

bool feed_is_url(const char *text) {
    return scheme_of(text) != NULL;
}

static const char *unescaped(const char *text) {
    g_autofree char *plain = text ? g_uri_unescape_string(text, NULL) : NULL;
    return g_intern_string(plain);
}

static bool finish_socket_address(GUri *uri, struct feed_address *address, struct error *error) {
    const char *query = g_uri_get_query(uri), *host = address->host;
    if (address->port < 0)
        return error_set(error, ERROR_CONFIG, "must have a port, as in tcp://localhost:30003");
    if ((query && strcmp(query, "listen") != 0) || strlen(g_uri_get_path(uri)) > 1 ||
        g_uri_get_fragment(uri) || g_uri_get_userinfo(uri))
        return error_set(
            error, ERROR_CONFIG,
            "may have only a host, a port and ?listen; options go after a #, as in #expire=30");
    if (address->kind == FEED_TCP_CLIENT &&
        (query || !*host || strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0))
        address->kind = FEED_TCP_LISTENER;
    /* Senders that say localhost mostly mean this. */
    if (address->kind != FEED_TCP_CLIENT && (!*host || strcmp(host, "localhost") == 0))
        address->host = "127.0.0.1";
    return true;
}

/* The # that ends a topic filter looks like the start of a fragment. */
static bool finish_mqtt_address(GUri *uri, struct feed_address *address, struct error *error) {
    const char *path = g_uri_get_path(uri), *fragment = g_uri_get_fragment(uri);
    g_autofree char *topic =
        g_strconcat(path + (*path == '/'), fragment ? "#" : "", fragment, NULL);
    address->topic = unescaped(topic);
    address->user = unescaped(g_uri_get_user(uri));
    address->password = unescaped(g_uri_get_password(uri));
    return (address->topic && *address->topic && !g_uri_get_query(uri)) ||
           error_set(error, ERROR_CONFIG, "must end in a topic, as in mqtt://localhost/fleet/#");
}

bool feed_address_parse(const char *text, void *value, struct error *error) {
    struct feed_address *address = value;
    const struct scheme *scheme = scheme_of(text);
    g_autoptr(GUri) uri = g_uri_parse(text, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED, NULL);
    if (!scheme || !uri)
        return error_set(
            error, ERROR_CONFIG,
            scheme ? "must have a valid host, and a port from 0 to 65535"
                   : "must be a tcp, udp, http(s) or mqtt(s) URL, such as tcp://localhost:30003");
    if (g_uri_get_host(uri) && strchr(g_uri_get_host(uri), '@'))
        return error_set(error, ERROR_CONFIG, "must have %%40 for an @ in its password");
    g_autofree char *label = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY);
    g_autofree char *valid_label = g_utf8_make_valid(label, -1);
    *address = (struct feed_address){
        .kind = scheme->kind,
        .url = g_intern_string(text),
        .host = g_intern_string(g_uri_get_host(uri) ? g_uri_get_host(uri) : ""),
        .port = g_uri_get_port(uri) >= 0 ? g_uri_get_port(uri) : scheme->port,
        .is_secure = scheme->is_secure,
        .label = g_intern_string(valid_label)};
    if (scheme->port < 0)
        return finish_socket_address(uri, address, error);
    if (!*address->host)
        return error_set(error, ERROR_CONFIG, "must name a host");
    return scheme->kind != FEED_MQTT || finish_mqtt_address(uri, address, error);
}
