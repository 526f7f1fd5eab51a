/* Who may read, and who may change things. docs/security.md has the rules. */
#pragma once

#include "io/listener.h"
#include "web/web.h"

enum right {
    RIGHT_NONE, /* For what holds no data: the dashboard's own files, and the health check. */
    RIGHT_READ,
    RIGHT_WRITE,
};

struct access {
    /* SHA-256 of the tokens, so that comparing takes the same time whatever their lengths. */
    struct secret {
        bool is_set;
        uint8_t digest[32];
    } read, write;
    bool reading_is_open, writing_is_open;
    bool is_loopback;
    const char *public_authority; /* Of --public-url, or NULL. */
    const struct web_options *options;
};

/* Takes the tokens from the environment. Fails if the listener would expose data with no token and
 * without the user having asked for that. */
bool access_init(struct access *access, const struct web_options *options,
                 const struct listener *listener, struct error *error);

/* Whether --allow-origin lets the pages of that origin read. It may be empty. */
bool access_is_shared_with(const struct access *access, const char *origin);

/* What a request says of itself. A header that is absent is empty. */
struct credentials {
    const char *host, *origin, *authorization;
    const char *query_token; /* Browsers cannot give a WebSocket a header. */
};

/* 0 if the request may go ahead; else its HTTP status, and `*reason`. */
unsigned access_check(const struct access *access, enum right right,
                      const struct credentials *credentials, const char **reason);
