#include "io/listener.h"

#include <errno.h>
#include <glib.h>
#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct addrinfo address_list;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(address_list, freeaddrinfo)

static void describe(struct listener *listener) {
    struct sockaddr_storage address = {0};
    socklen_t length = sizeof address;
    char host[INET6_ADDRSTRLEN], port[8];
    getsockname(listener->descriptor, (struct sockaddr *)&address, &length);
    getnameinfo((struct sockaddr *)&address, length, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    listener->port = (int)strtol(port, NULL, 10);
    listener->is_loopback = g_str_has_prefix(host, "127.") || strcmp(host, "::1") == 0;
    bool is_any = strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0;
    g_snprintf(listener->host, sizeof listener->host, !is_any && strchr(host, ':') ? "[%s]" : "%s",
               is_any ? "127.0.0.1" : host);
}

bool listener_open(struct listener *listener, const char *host, int port, int type,
                   const char *advice, struct error *error) {
    struct addrinfo hints = {.ai_socktype = type, .ai_flags = AI_PASSIVE};
    g_autoptr(address_list) address = NULL;
    g_autofree char *service = g_strdup_printf("%d", port);
    int failure = getaddrinfo(host, service, &hints, &address), on = type == SOCK_STREAM;
    if (failure)
        return error_set(error, ERROR_CONFIG, "cannot listen on %s: %s", host,
                         gai_strerror(failure));
    listener->descriptor = socket(address->ai_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    setsockopt(listener->descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    /* The workers of a run that was just killed may hold the port for a moment more. */
    for (int step = 0;
         (failure = bind(listener->descriptor, address->ai_addr, address->ai_addrlen)) &&
         errno == EADDRINUSE && step < 50;
         step++)
        g_usleep(10000);
    if (!failure && (type != SOCK_STREAM || listen(listener->descriptor, SOMAXCONN) == 0)) {
        describe(listener);
        return true;
    }
    error_set(error, ERROR_IO, "cannot listen on %s port %d: %s%s", host, port, g_strerror(errno),
              errno == EADDRINUSE ? advice : "");
    close(listener->descriptor);
    listener->descriptor = -1;
    return false;
}
