#include "io/redis_address.h"

#include "core/limits.h"

#include <sys/un.h>

enum {
    DEFAULT_PORT = 6379,
    MOST_REPLICAS = 16,
    SLOT_COUNT = 16384,
};

bool redis_is_url(const char *text) {
    /* Even a mistyped one, so that its password is not shown as if it were a file's name. */
    return g_str_has_prefix(text, "redis:") || g_str_has_prefix(text, "rediss:") ||
           g_str_has_prefix(text, "redis+unix:");
}

static bool parse_database(const char *text, struct redis_address *address, struct error *error) {
    gint64 database = 0;
    if (*text && !g_ascii_string_to_signed(text, 10, 0, INT_MAX, &database, NULL))
        return error_set(error, ERROR_CONFIG, "must have a number for its database");
    address->database = (int)database;
    return true;
}

static bool parse_number(const char *name, const char *text, int least, int most, int *number,
                         struct error *error) {
    gint64 parsed;
    if (!g_ascii_string_to_signed(text, 10, least, most, &parsed, NULL))
        return error_set(error, ERROR_CONFIG, "must have a number from %d to %d for %s", least,
                         most, name);
    *number = (int)parsed;
    return true;
}

static bool refuse_query(struct error *error) {
    return error_set(error, ERROR_CONFIG,
                     "may end in ?stream=KEY or ?list=KEY, and db=N, partitions=N, partition=I "
                     "and replicas=N");
}

static bool parse_parameter(const char *name, const char *value, struct redis_address *address,
                            struct error *error) {
    if (strcmp(name, "db") == 0)
        return parse_database(value, address, error);
    if (strcmp(name, "partitions") == 0)
        return parse_number(name, value, 1, LIMIT_PARALLELISM, &address->partition_count, error);
    if (strcmp(name, "partition") == 0)
        return parse_number(name, value, 0, LIMIT_PARALLELISM - 1, &address->partition, error);
    if (strcmp(name, "replicas") == 0)
        return parse_number(name, value, 0, MOST_REPLICAS, &address->replica_count, error);
    address->is_list = strcmp(name, "list") == 0;
    if (address->key || !*value || !(address->is_list || strcmp(name, "stream") == 0))
        return refuse_query(error);
    address->key = g_intern_string(value);
    return true;
}

static bool parse_query(const char *query, struct redis_address *address, struct error *error) {
    GUriParamsIter parameters;
    g_autoptr(GError) failure = NULL;
    g_uri_params_iter_init(&parameters, query ? query : "", -1, "&", G_URI_PARAMS_NONE);
    for (;;) {
        g_autofree char *name = NULL, *value = NULL;
        if (!g_uri_params_iter_next(&parameters, &name, &value, &failure))
            return !failure || refuse_query(error);
        if (!parse_parameter(name, value, address, error))
            return false;
    }
}

static const char *unescaped(const char *text) {
    g_autofree char *plain = text && *text ? g_uri_unescape_string(text, NULL) : NULL;
    return g_intern_string(plain);
}

static bool refuse_url(struct error *error) {
    return error_set(error, ERROR_CONFIG, "must be a URL such as redis://localhost:6379");
}

static bool parse_seeds(struct text hosts, struct redis_address *address, struct error *error) {
    do {
        struct text seed = text_take_until(&hosts, ',');
        g_autofree char *url = g_strdup_printf("redis://%.*s", (int)seed.length, seed.bytes);
        g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
        if (!uri)
            return refuse_url(error);
        if (address->seed_count == REDIS_MOST_SEEDS)
            return error_set(error, ERROR_CONFIG, "may name at most %d servers", REDIS_MOST_SEEDS);
        const char *host = unescaped(g_uri_get_host(uri));
        address->seeds[address->seed_count++] =
            (struct redis_node){host ? host : g_intern_string("127.0.0.1"),
                                g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : DEFAULT_PORT};
    } while (hosts.length > 0);
    return true;
}

/* What lies between the credentials and the path. */
static struct text find_hosts(const char *authority) {
    size_t length = strcspn(authority, "/?#");
    const char *at = memrchr(authority, '@', length);
    return text_between(at ? at + 1 : authority, authority + length);
}

static bool check_partitions(const struct redis_address *address, struct error *error) {
    if (address->partition >= address->partition_count)
        return error_set(error, ERROR_CONFIG,
                         "with partition=%d must have partitions=N, above that",
                         address->partition);
    return address->partition_count == 0 || !strpbrk(address->key, "{}") ||
           error_set(error, ERROR_CONFIG,
                     "with partitions must have no braces in its key, since each gets its own tag");
}

bool redis_address_parse(const char *text, void *value, struct error *error) {
    struct redis_address *address = value;
    if (!redis_is_url(text) || !g_str_has_prefix(strchr(text, ':'), "://"))
        return refuse_url(error);
    /* A list of hosts is no part of a standard URL, so the rest is parsed without it. */
    const char *authority = strchr(text, ':') + strlen("://");
    struct text hosts = find_hosts(authority);
    g_autofree char *rest =
        g_strdup_printf("%.*s%s", (int)(hosts.bytes - text), text, text_end(hosts));
    g_autoptr(GUri) uri = g_uri_parse(rest, G_URI_FLAGS_HAS_PASSWORD | G_URI_FLAGS_ENCODED, NULL);
    if (!uri)
        return refuse_url(error);
    /* Or a password's start would be taken for the host, and all of it shown. */
    if (g_uri_get_fragment(uri))
        return error_set(error, ERROR_CONFIG, "must have %%23 for a # in a password or a key");
    if (strcmp(g_uri_get_scheme(uri), "rediss") == 0)
        return error_set(error, ERROR_CONFIG, "must not ask for TLS, which hiredis 0.14 lacks");
    g_autofree char *label = g_strdup_printf("%.*s%s", (int)(authority - text), text, hosts.bytes);
    g_autofree char *valid_label = g_utf8_make_valid(label, -1);
    const char *path = g_uri_get_path(uri);
    *address = (struct redis_address){
        .user = unescaped(g_uri_get_user(uri)),
        .password = unescaped(g_uri_get_password(uri)),
        .partition = EVERY_PARTITION,
        .label = g_intern_string(valid_label),
    };
    /* As for redis-cli, a lone word before the @ is the password. */
    if (!address->password)
        address->password = g_steal_pointer(&address->user);
    if (!parse_seeds(hosts, address, error))
        return false;
    if (strcmp(g_uri_get_scheme(uri), "redis") != 0) {
        address->seeds[0] = (struct redis_node){unescaped(path)};
        address->seed_count = 1;
        if (!address->seeds[0].host)
            return error_set(error, ERROR_CONFIG, "must have the path of a socket");
        /* hiredis would cut it short without a word. */
        if (strlen(address->seeds[0].host) >= sizeof(struct sockaddr_un){0}.sun_path)
            return error_set(error, ERROR_CONFIG, "must have a socket's path of at most 107 bytes");
    } else if (!parse_database(path + (*path == '/'), address, error)) {
        return false;
    }
    if (!parse_query(g_uri_get_query(uri), address, error))
        return false;
    if (!address->key)
        address->key = "reports";
    return check_partitions(address, error);
}

const char *redis_identity(const struct redis_address *queue, bool peeks) {
    struct redis_node seed = queue->seeds[0];
    g_autoptr(GString) identity = g_string_new(NULL);
    if (queue->partition_count > 0 && queue->partition != EVERY_PARTITION)
        g_string_printf(identity, "partition %d of the ", queue->partition);
    if (queue->partition_count > 0)
        g_string_append_printf(identity, "%d partitions of the ", queue->partition_count);
    g_string_append_printf(identity, "%s %s in database %d at %s:%d",
                           !queue->is_list ? "stream"
                           : peeks         ? "peeked list"
                                           : "list",
                           queue->key, queue->database,
                           strcmp(seed.host, "localhost") == 0 ? "127.0.0.1" : seed.host,
                           seed.port ? seed.port : DEFAULT_PORT);
    g_autofree char *valid = g_utf8_make_valid(identity->str, -1);
    return g_intern_string(valid);
}

static bool is_partition_of(const char *part, const char *whole) {
    const char *rest = g_str_has_prefix(part, "partition ") ? strstr(part, " of the ") : NULL;
    return rest && strcmp(rest + strlen(" of the "), whole) == 0;
}

bool redis_identities_overlap(const char *a, const char *b) {
    return strcmp(a, b) == 0 || is_partition_of(a, b) || is_partition_of(b, a);
}

/* What is between the first braces, if anything is; or else the whole key. */
static struct text hashed_part(const char *key) {
    const char *open = strchr(key, '{'), *close = open ? strchr(open, '}') : NULL;
    return close && close > open + 1 ? text_between(open + 1, close) : text_of(key);
}

/* By CRC-16/XMODEM. */
unsigned redis_slot(const char *key) {
    struct text part = hashed_part(key);
    unsigned sum = 0;
    for (size_t i = 0; i < part.length; i++) {
        sum ^= (unsigned)(uint8_t)part.bytes[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            sum = (sum << 1 ^ (sum & 0x8000 ? 0x1021 : 0)) & 0xffff;
    }
    return sum % SLOT_COUNT;
}

/* `before` must have no braces. The tag is the least number that has the slot. */
static const char *tagged_key(const char *before, unsigned slot, const char *after) {
    char tag[16];
    unsigned number = 0;
    do
        g_snprintf(tag, sizeof tag, "%u", number++);
    while (redis_slot(tag) != slot);
    g_autofree char *key = g_strdup_printf("%s{%s}%s", before, tag, after);
    return g_intern_string(key);
}

struct redis_address redis_partition(const struct redis_address *queue, int index) {
    struct redis_address part = *queue;
    if (queue->partition_count == 0)
        return part;
    g_autofree char *before = g_strdup_printf("%s:%d:", queue->key, index);
    g_autofree char *label = g_strdup_printf("%s, partition %d", queue->label, index);
    int middle_slot = (2 * index + 1) * SLOT_COUNT / (2 * queue->partition_count);
    part.key = tagged_key(before, (unsigned)middle_slot, "");
    part.label = redis_names_every_partition(queue) ? g_intern_string(label) : queue->label;
    part.partition_count = 0;
    part.partition = EVERY_PARTITION;
    return part;
}

const char *redis_key_beside(const char *key, const char *suffix) {
    g_autofree char *plain = g_strconcat(key, suffix, NULL);
    g_autofree char *braced = g_strconcat("{", key, "}", suffix, NULL);
    return hashed_part(key).bytes != key ? g_intern_string(plain)
           : !strchr(key, '}')           ? g_intern_string(braced)
                                         : tagged_key("", redis_slot(key), plain);
}
