#include "web/access.h"

#include "web/root_url.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

enum {
    UNAUTHORIZED = 401,
    FORBIDDEN = 403,
};

static struct secret secret_of(const char *token) {
    struct secret secret = {.is_set = token && *token};
    if (secret.is_set)
        SHA256((const unsigned char *)token, strlen(token), secret.digest);
    return secret;
}

static bool matches(const struct secret *known, const struct secret *given) {
    return (CRYPTO_memcmp(known->digest, given->digest, sizeof known->digest) == 0) &
           known->is_set & given->is_set;
}

/* The host of "name:port" or "[address]:port", in lower case. NULL if it is neither. */
static char *host_name_of(const char *authority) {
    g_autofree char *url = g_strconcat("http://", authority, NULL), *name = NULL;
    if (strpbrk(authority, "/@?#%") ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &name, NULL, NULL))
        return NULL;
    return g_ascii_strdown(name, -1);
}

bool access_is_shared_with(const struct access *access, const char *origin) {
    const GPtrArray *allowed = access->options->allowed_origins;
    for (guint i = 0; *origin && i < allowed->len; i++)
        if (g_ascii_strcasecmp(allowed->pdata[i], origin) == 0 ||
            strcmp(allowed->pdata[i], "*") == 0)
            return true;
    return false;
}

/* The option that lets in visitors from elsewhere, if any. Another name means a proxy in front. */
static const char *exposing_option(const struct access *access) {
    return !access->is_loopback                      ? "--listen beyond loopback"
           : access->options->allowed_hosts->len > 0 ? "--allow-host"
           : access->public_authority                ? "--public-url"
           : access_is_shared_with(access, "*")      ? "--allow-origin '*'"
                                                     : NULL;
}

bool access_init(struct access *access, const struct web_options *options,
                 const struct listener *listener, struct error *error) {
    *access = (struct access){.read = secret_of(g_getenv("UPDRAFT_READ_TOKEN")),
                              .write = secret_of(g_getenv("UPDRAFT_WRITE_TOKEN")),
                              .is_loopback = listener->is_loopback,
                              .options = options};
    for (guint i = 0; i < options->allowed_hosts->len; i++) {
        const char *allowed = options->allowed_hosts->pdata[i];
        g_autofree char *name = host_name_of(allowed);
        if (!name || !*name)
            return error_set(error, ERROR_CONFIG,
                             "--allow-host must be NAME or NAME:PORT, such as maps.example.org");
    }
    for (guint i = 0; i < options->allowed_origins->len; i++)
        if (strcmp(options->allowed_origins->pdata[i], "*") != 0 &&
            !origin_is_valid(options->allowed_origins->pdata[i]))
            return error_set(error, ERROR_CONFIG,
                             "--allow-origin must be *, or an origin with no path, such as "
                             "https://maps.example.org");
    if (options->public_url) {
        const char *start = strstr(options->public_url, "//") + 2;
        g_autofree char *authority = g_strndup(start, strcspn(start, "/"));
        access->public_authority = g_intern_string(authority);
    }
    bool is_private = !exposing_option(access);
    access->reading_is_open = options->is_public || (is_private && !access->read.is_set);
    access->writing_is_open =
        is_private && !options->is_public && !access->read.is_set && !access->write.is_set;
    return access->reading_is_open || access->read.is_set || access->write.is_set ||
           error_set(error, ERROR_CONFIG,
                     "%s would let others in; set UPDRAFT_READ_TOKEN, or pass --public to let "
                     "anyone read",
                     exposing_option(access));
}

/* Those of --allow-host, then that of --public-url, and then NULL. */
static const char *allowed_authority(const struct access *access, guint index) {
    const GPtrArray *allowed = access->options->allowed_hosts;
    return index < allowed->len    ? allowed->pdata[index]
           : index == allowed->len ? access->public_authority
                                   : NULL;
}

static bool is_allowed_name(const struct access *access, const char *name) {
    for (guint i = 0; name && allowed_authority(access, i); i++) {
        g_autofree char *allowed_name = host_name_of(allowed_authority(access, i));
        if (g_strcmp0(allowed_name, name) == 0)
            return true;
    }
    return false;
}

/* Another port of the same name is another site. */
static bool is_allowed_authority(const struct access *access, const char *authority) {
    for (guint i = 0; allowed_authority(access, i); i++)
        if (g_ascii_strcasecmp(allowed_authority(access, i), authority) == 0)
            return true;
    return false;
}

/* A hostile page can point a name of its own at this server, but not an address or our own names.
 */
static bool host_is_ours(const struct access *access, const char *host) {
    g_autofree char *name = host_name_of(host);
    if (!*host || (!access->is_loopback && !access->reading_is_open) ||
        is_allowed_name(access, name))
        return true;
    if (!name)
        return false;
    if (g_hostname_is_ip_address(name))
        return !access->is_loopback || g_str_has_prefix(name, "127.") || strcmp(name, "::1") == 0;
    return strcmp(name, "localhost") == 0 || g_str_has_suffix(name, ".localhost") ||
           g_ascii_strcasecmp(name, access->options->listen) == 0 ||
           (!access->is_loopback && g_ascii_strcasecmp(name, g_get_host_name()) == 0);
}

static bool origin_is_ours(const struct access *access, const struct credentials *credentials) {
    const char *origin = credentials->origin;
    if (!g_str_has_prefix(origin, "http://") && !g_str_has_prefix(origin, "https://"))
        return !*origin;
    const char *authority = strstr(origin, "//") + 2;
    return g_ascii_strcasecmp(authority, credentials->host) == 0 ||
           is_allowed_authority(access, authority);
}

/* A bearer token, or the password of basic authentication, which is all that some GIS clients have.
 */
static struct secret given_secret(const struct credentials *credentials) {
    const char *header = credentials->authorization;
    if (g_ascii_strncasecmp(header, "Bearer ", 7) == 0)
        return secret_of(header + 7);
    if (g_ascii_strncasecmp(header, "Basic ", 6) != 0)
        return secret_of(credentials->query_token);
    gsize length;
    g_autofree guchar *decoded = g_base64_decode(header + 6, &length);
    g_autofree char *pair = g_strndup((const char *)decoded, length);
    return secret_of(pair && strchr(pair, ':') ? strchr(pair, ':') + 1 : NULL);
}

unsigned access_check(const struct access *access, enum right right,
                      const struct credentials *credentials, const char **reason) {
    *reason = "this server is not known by that name; add it with --allow-host";
    if (!host_is_ours(access, credentials->host))
        return FORBIDDEN;
    *reason = right == RIGHT_WRITE
                  ? "pages of other sites may not change this server"
                  : "pages of other sites may not use this server; see --allow-origin";
    if (!origin_is_ours(access, credentials) &&
        (right == RIGHT_WRITE || !access_is_shared_with(access, credentials->origin)))
        return FORBIDDEN;
    struct secret given = given_secret(credentials);
    bool has_read_token = matches(&access->read, &given);
    if (right == RIGHT_NONE || matches(&access->write, &given) ||
        (right == RIGHT_READ ? access->reading_is_open || has_read_token : access->writing_is_open))
        return 0;
    if (right == RIGHT_READ) {
        *reason = "this needs a valid token: send Authorization: Bearer TOKEN, or add ?token=TOKEN";
        return UNAUTHORIZED;
    }
    *reason = access->write.is_set
                  ? "this needs the write token"
                  : "this server is read-only; start it with UPDRAFT_WRITE_TOKEN to change things";
    return has_read_token || (access->reading_is_open && !access->write.is_set) ? FORBIDDEN
                                                                                : UNAUTHORIZED;
}
