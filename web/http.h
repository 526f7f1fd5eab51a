/* HTTP requests and responses over libwebsockets. Handlers see whole requests, and give whole
 * responses or streams. */
#pragma once

#include "web/event_waits.h"

struct request {
    struct server *server;
    const char *path, *name; /* The name is what follows the route's path. */
    GPtrArray *query;        /* Each "name=value", decoded, but for the token. */
    GString *body;
    bool accepts_gzip;
    char *root_url; /* Of the server as the client sees it, with no slash at the end. */
    char *asker;    /* From asker_of(). */
    char *token;    /* From the query, or NULL. It is only for request_link(). */
    bool may_write; /* Its token, or its lack of one, may change things. */
};

/* The rest of a body, made in the pool whenever the client has taken what there was. */
struct response_stream {
    void *state;
    enum step (*write_more)(void *state, GString *body, struct error *error);
    void (*free)(void *state);
    struct event_wish *wish; /* What STEP_WAITING waits for, on no thread of the pool. */
};

struct response {
    unsigned status; /* 200 unless changed. */
    const char *content_type;
    bool is_gzipped;
    bool is_binary; /* On a WebSocket, each slice is one message. Else each line is. */
    GString *body;
    struct text fixed_body;        /* If set, it is sent instead, and must last for ever. */
    struct response_stream stream; /* Only for a slow route. The request outlives it. */
    GString *headers;              /* From response_add_header(), or NULL. */
    unsigned failure_status;       /* Zero, or what response_status_for() is to give. */
};

enum method {
    METHOD_GET, /* And HEAD. */
    METHOD_POST,
    METHOD_PUT,
    METHOD_DELETE,
    METHOD_OPTIONS,
    METHOD_OTHER,
};

struct route {
    enum method method;
    const char *path; /* One that ends with a slash is for all below it. */
    enum right right;
    size_t body_limit_bytes; /* Zero unless it takes a body. */
    bool is_slow;            /* The handler runs in the pool. */
    bool is_long;            /* As for a job. */
    bool compresses;         /* With gzip, for a client that takes it, unless it is in chunks. */
    void (*handle)(const struct request *request, struct response *response);
    /* NULL, or in place of response_fail() for a refusal, and a stream that fails before it sends.
     */
    void (*fail)(const struct request *request, struct response *response, unsigned status,
                 const char *message);
    bool has_tree;   /* It is for its path and all below. */
    bool takes_form; /* One that is posted goes into the query. */
};

/* Ends its stream, and answers with {"error": …}. */
void response_fail(struct response *response, unsigned status, const char *message);

/* 400 if the error is the asker's, 503 if it may pass, and otherwise 500. */
unsigned response_status_for(const struct response *response, const struct error *error);
/* Fails with that. */
void response_fail_by(struct response *response, const struct error *error);

/* A failure drops it again. The value must have no line break. */
void response_add_header(struct response *response, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The address of a path as the client sees it, with any token that its own address had, ready for
 * "name=value". The caller frees it. */
char *request_link(const struct request *request, const char *path);

/* Compresses the whole of its body, unless that is too small to gain. */
void response_gzip(struct response *response);

/* Frees its stream, if it has one. */
void response_end_stream(struct response *response);

/* Sets the options of a table in a zeroed configuration, from the defaults and then the query. Text
 * stays the request's. */
bool request_parse(const struct request *request, const struct option_spec *table, void *config,
                   struct error *error);

/* As in a request, for a WebSocket that is being established. The caller frees it. */
GPtrArray *http_query(struct lws *connection);

int http_callback(struct lws *connection, enum lws_callback_reasons reason, struct text in);
