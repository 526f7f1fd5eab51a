/* Where a live feed comes from. */
#pragma once

#include "core/error.h"

enum feed_kind {
    FEED_TCP_CLIENT,
    FEED_TCP_LISTENER,
    FEED_UDP,
    FEED_HTTP,
    FEED_MQTT,
};

/* The strings live for ever. */
struct feed_address {
    enum feed_kind kind;
    const char *url, *host;
    int port;
    const char *user, *password, *topic; /* For MQTT. The first two may be NULL. */
    bool is_secure;
    const char *label; /* The URL without its credentials and query, for messages. */
};

bool feed_is_url(const char *text);

/* An option parser into a struct feed_address. docs/sources.md lists the forms. */
bool feed_address_parse(const char *text, void *address, struct error *error);
