/* HTTP requests and responses over libwebsockets. Handlers see whole requests and give whole
 * responses. */
#pragma once

#include "web/server.h"

struct request {
    struct server *server;
    const char *path;
    GPtrArray *query; /* Each "name=value", decoded, but for the token. */
    GString *body;
    bool accepts_gzip;
};

struct response {
    unsigned status; /* 200 unless changed. */
    const char *content_type;
    bool is_gzipped;
    GString *body;
    struct text fixed_body; /* If set, it is sent instead, and must last for ever. */
};

struct route {
    const char *path;
    enum right right;
    size_t body_limit_bytes; /* Zero unless it is for POST. */
    bool is_slow;            /* The handler runs in the pool. */
    void (*handle)(const struct request *request, struct response *response);
};

/* Answers with {"error": …}. */
void response_fail(struct response *response, unsigned status, const char *message);

int http_callback(struct lws *connection, enum lws_callback_reasons reason, struct text in);
