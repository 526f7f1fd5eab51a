/* Takes each request's query out of the bytes that libwebsockets reads, before that parses them.
 * Its parser silently drops all that follows a %0A, which QGIS puts in every XML filter; it also
 * splits values at semicolons, and hangs up on a long address. It has no hook for raw input, so
 * query_tap.c stands in for recv() and SSL_read(), and passes other calls through untouched.
 * These functions are for the server's thread. */
#pragma once

#include "core/text.h"

enum {
    QUERY_MOST_BYTES = 64 << 10
};

struct lws;

/* The next thing that the connection sends is a request. */
void query_tap_expect(struct lws *connection);
/* Any connection is allowed. */
void query_tap_forget(struct lws *connection);

/* The query of its current request, as it was sent. False if that was too long. */
bool query_tap_read(struct lws *connection, struct text *query);

/* Its path, decoded, or NULL if that has no escapes. libwebsockets tidies a path after decoding it,
 * so the name a%2F%2Fb would become a/b, and a%0Ab just a. The caller frees it. */
char *query_tap_escaped_path(struct lws *connection);
