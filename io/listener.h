/* A listening TCP socket. */
#pragma once

#include "core/error.h"

struct listener {
    int descriptor; /* Does not block. */
    int port;
    bool is_loopback;
    char host[64]; /* As it would stand in a URL that reaches it from this machine. */
};

/* `host` is an address or a name. Port 0 picks a free one. */
bool listener_open(struct listener *listener, const char *host, int port, struct error *error);
