/* A listening socket. */
#pragma once

#include "core/error.h"

#include <sys/socket.h>

struct listener {
    int descriptor; /* Does not block. */
    int port;
    bool is_loopback;
    char host[64]; /* As it would stand in a URL that reaches it from this machine. */
};

/* `host` is an address or a name. Port 0 picks a free one. `type` is SOCK_STREAM or SOCK_DGRAM.
 * `advice` ends the error if the port is taken. */
bool listener_open(struct listener *listener, const char *host, int port, int type,
                   const char *advice, struct error *error);
