#include "web/query_tap.h"

#include <dlfcn.h>
#include <libwebsockets.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_DISCARDED_BYTES = 4 << 20 /* Past that, a sender is not worth an answer. */
};

enum stage {
    IN_METHOD,
    IN_PATH,
    IN_QUERY,
    PAST_QUERY,
};

struct tap {
    int socket;
    enum stage stage;
    size_t query_bytes;
    GString *path, *query; /* As much as is allowed. */
};

/* Other threads see none, and so are never tapped. */
static _Thread_local GHashTable *taps_by_socket, *taps_by_connection;

void query_tap_expect(struct lws *connection) {
    query_tap_forget(connection);
    if (!taps_by_socket) {
        taps_by_socket = g_hash_table_new(NULL, NULL);
        taps_by_connection = g_hash_table_new(NULL, NULL);
    }
    struct tap *tap = g_new(struct tap, 1);
    *tap = (struct tap){lws_get_socket_fd(connection), .path = g_string_new(NULL),
                        .query = g_string_new(NULL)};
    g_hash_table_insert(taps_by_socket, GINT_TO_POINTER(tap->socket), tap);
    g_hash_table_insert(taps_by_connection, connection, tap);
}

static struct tap *find(GHashTable *taps, const void *key) {
    return taps ? g_hash_table_lookup(taps, key) : NULL;
}

void query_tap_forget(struct lws *connection) {
    struct tap *tap = find(taps_by_connection, connection);
    if (!tap)
        return;
    if (find(taps_by_socket, GINT_TO_POINTER(tap->socket)) == tap)
        g_hash_table_remove(taps_by_socket, GINT_TO_POINTER(tap->socket));
    g_hash_table_remove(taps_by_connection, connection);
    g_string_free(tap->path, TRUE);
    g_string_free(tap->query, TRUE);
    g_free(tap);
    if (g_hash_table_size(taps_by_connection) == 0) {
        g_clear_pointer(&taps_by_socket, g_hash_table_unref);
        g_clear_pointer(&taps_by_connection, g_hash_table_unref);
    }
}

bool query_tap_read(struct lws *connection, struct text *query) {
    const struct tap *tap = find(taps_by_connection, connection);
    *query = tap ? buffer_text(tap->query) : text_of("");
    /* A query that got past the tap is never taken for none. */
    return (!tap || tap->query_bytes <= QUERY_MOST_BYTES) &&
           lws_hdr_total_length(connection, WSI_TOKEN_HTTP_URI_ARGS) == 0;
}

char *query_tap_escaped_path(struct lws *connection) {
    const struct tap *tap = find(taps_by_connection, connection);
    return tap && strchr(tap->path->str, '%') ? g_uri_unescape_string(tap->path->str, NULL) : NULL;
}

/* A proxy whose target ends with a slash may double it. */
static void note_path(GString *path, char byte) {
    bool is_doubled = byte == '/' && path->len > 0 && path->str[path->len - 1] == '/';
    if (!is_doubled && path->len < QUERY_MOST_BYTES)
        g_string_append_c(path, byte);
}

/* Returns how many bytes are left. */
static size_t take_query(struct tap *tap, char *bytes, size_t length) {
    size_t kept = 0, at = 0;
    for (; at < length && tap->stage != PAST_QUERY; at++) {
        char byte = bytes[at];
        if (tap->stage == IN_METHOD) {
            tap->stage = byte == ' ' ? IN_PATH : IN_METHOD;
        } else if (byte == ' ' && tap->stage == IN_PATH && tap->path->len == 0) {
            continue;
        } else if (byte == ' ' || byte == '\r' || byte == '\n' ||
                   tap->query_bytes > MOST_DISCARDED_BYTES) {
            tap->stage = PAST_QUERY;
        } else if (tap->stage == IN_QUERY) {
            if (++tap->query_bytes <= QUERY_MOST_BYTES)
                g_string_append_c(tap->query, byte);
            continue;
        } else if (byte == '?') {
            tap->stage = IN_QUERY;
            continue;
        } else {
            note_path(tap->path, byte);
        }
        bytes[kept++] = byte;
    }
    memmove(bytes + kept, bytes + at, length - at);
    return kept + length - at;
}

typedef int tls_reader(SSL *tls, void *bytes, int room);

static ssize_t read_untapped(int socket, SSL *tls, void *bytes, size_t room, int flags) {
    static _Thread_local tls_reader *read_tls;
    /* Through recvfrom(), ThreadSanitizer would take libzmq's reads for this program's own. */
    if (!tls)
        return syscall(SYS_recvfrom, socket, bytes, room, flags, NULL, NULL);
    if (!read_tls)
        read_tls = (tls_reader *)dlsym(RTLD_NEXT, "SSL_read");
    return read_tls(tls, bytes, (int)room);
}

/* libwebsockets takes no bytes for the end, and fewer than it asked for as all that there are. So
 * what was taken out is made up for. */
static ssize_t read_tapped(int socket, SSL *tls, char *bytes, size_t room, int flags) {
    struct tap *tap = find(taps_by_socket, GINT_TO_POINTER(socket));
    if (!tap || tap->stage == PAST_QUERY)
        return read_untapped(socket, tls, bytes, room, flags);
    size_t kept = 0;
    bool may_have_more;
    do {
        ssize_t count = read_untapped(socket, tls, bytes + kept, room - kept, flags);
        if (count <= 0)
            return kept > 0 ? (ssize_t)kept : count;
        may_have_more = (size_t)count == room - kept;
        kept += take_query(tap, bytes + kept, (size_t)count);
    } while (kept == 0 || (may_have_more && kept < room));
    return (ssize_t)kept;
}

ssize_t tapped_recv(int socket, void *bytes, size_t room, int flags) __asm__("recv");
int tapped_ssl_read(SSL *tls, void *bytes, int room) __asm__("SSL_read");

ssize_t tapped_recv(int socket, void *bytes, size_t room, int flags) {
    return read_tapped(socket, NULL, bytes, room, flags);
}

int tapped_ssl_read(SSL *tls, void *bytes, int room) {
    return (int)read_tapped(taps_by_socket ? SSL_get_fd(tls) : -1, tls, bytes, (size_t)room, 0);
}
