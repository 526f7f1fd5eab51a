#include "web/http.h"

#include "topology/shares.h"
#include "web/api.h"
#include "web/followers.h"
#include "web/query_string.h"
#include "web/query_tap.h"
#include "web/root_url.h"
#include "web/tickets.h"

#include <poll.h>

enum {
    ALL_BODIES_BYTES = 256 << 20,
    HEADERS_BYTES = 4 << 10,
    WRITE_BYTES = 64 << 10,
    STALL_LIMIT_S = 60,
    PROMPT_SLICES = 8, /* After these, an answer gives way to all other work. */
};

/* One request and its response. It may outlive its connection while the pool works on it. */
struct exchange {
    struct job job;
    struct lws *connection;
    const struct route *route;
    struct request request;
    struct response response;
    struct event_waiter waiter;
    char *allowed_origin; /* Of the page of another site that asks, or NULL. */
    const char *challenge;
    bool is_streamed, knows_chunks, has_broken_off, must_wait, has_form, has_plain_length;
    unsigned slices;
    bool is_head, is_in_pool, is_ready, has_sent_headers, closes;
    size_t announced_bytes, sent_bytes;
};

static void free_exchange(struct exchange *exchange) {
    response_end_stream(&exchange->response);
    exchange->request.server->body_bytes -= exchange->announced_bytes;
    g_free((char *)exchange->request.path);
    g_free(exchange->request.root_url);
    g_free(exchange->request.asker);
    g_free(exchange->request.token);
    g_free(exchange->allowed_origin);
    g_ptr_array_unref(exchange->request.query);
    g_string_free(exchange->request.body, TRUE);
    g_string_free(exchange->response.body, TRUE);
    if (exchange->response.headers)
        g_string_free(exchange->response.headers, TRUE);
    g_free(exchange);
}

static void detach(struct lws *connection) {
    struct exchange *exchange = lws_get_opaque_user_data(connection);
    lws_set_opaque_user_data(connection, NULL);
    if (exchange)
        event_waiter_cancel(&exchange->waiter);
    if (exchange && exchange->is_in_pool)
        exchange->connection = NULL;
    else if (exchange)
        free_exchange(exchange);
}

static void fail(struct exchange *exchange, unsigned status, const char *message) {
    if (exchange->route && exchange->route->fail)
        exchange->route->fail(&exchange->request, &exchange->response, status, message);
    else
        response_fail(&exchange->response, status, message);
}

static bool is_chunked(const struct exchange *exchange) {
    return exchange->is_streamed && exchange->knows_chunks;
}

static bool may_compress(const struct exchange *exchange) {
    return exchange->route && exchange->route->compresses;
}

static void compress_if_whole(struct exchange *exchange) {
    if (may_compress(exchange) && exchange->request.accepts_gzip && !exchange->is_streamed &&
        !exchange->response.stream.state)
        response_gzip(&exchange->response);
}

/* An answer that is ready within one slice needs no chunks, and an early failure gets its status.
 */
static void continue_stream(struct job *job) {
    struct exchange *exchange = OWNER_OF(job, struct exchange, job);
    struct response *response = &exchange->response;
    struct error error;
    enum step step = response->stream.write_more(response->stream.state, response->body, &error);
    exchange->must_wait = step == STEP_WAITING && response->stream.wish;
    if (step != STEP_WORKED && !exchange->must_wait)
        response_end_stream(response);
    exchange->slices = response->stream.wish ? 0 : exchange->slices + 1;
    if (step == STEP_FAILED && !(exchange->has_broken_off = exchange->is_streamed))
        fail(exchange, response_status_for(response, &error), error.message);
    exchange->is_streamed |= step == STEP_WORKED && response->body->len > 0;
    if (is_chunked(exchange) && response->body->len > 0) {
        g_autofree char *size = g_strdup_printf("%zx\r\n", response->body->len);
        g_string_append(g_string_prepend(response->body, size), "\r\n");
    }
    if (is_chunked(exchange) && step == STEP_FINISHED)
        g_string_append(response->body, "0\r\n\r\n");
    compress_if_whole(exchange);
}

/* curl calls any body a form, so one that starts like XML is taken for that. */
static bool read_form(struct request *request, struct error *error) {
    struct text body = text_trim(buffer_text(request->body));
    if (text_starts_with(body, "<") || text_starts_with(body, "\xEF\xBB\xBF"))
        return true;
    bool is_valid = query_string_parse(body, request->query, &request->token, error);
    g_string_truncate(request->body, 0);
    return is_valid;
}

static void handle(struct job *job) {
    struct exchange *exchange = OWNER_OF(job, struct exchange, job);
    struct error error;
    if (exchange->has_form && !read_form(&exchange->request, &error))
        fail(exchange, HTTP_STATUS_BAD_REQUEST, error.message);
    else
        exchange->route->handle(&exchange->request, &exchange->response);
    if (exchange->response.stream.state)
        continue_stream(job);
    else
        compress_if_whole(exchange);
}

static void start_in_pool(struct exchange *exchange, void (*work)(struct job *job)) {
    exchange->job.work = work;
    exchange->job.is_long = exchange->route->is_long;
    exchange->job.is_bulk = exchange->slices >= PROMPT_SLICES;
    exchange->is_in_pool = true;
    exchange->is_ready = false;
    lws_set_timeout(exchange->connection, PENDING_TIMEOUT_USER_OK, STALL_LIMIT_S);
    server_start_job(exchange->request.server, &exchange->job);
}

static void respond(struct job *job) {
    struct exchange *exchange = OWNER_OF(job, struct exchange, job);
    exchange->is_in_pool = false;
    exchange->is_ready = true;
    if (exchange->connection)
        lws_callback_on_writable(exchange->connection);
    else
        free_exchange(exchange);
}

static void refuse(struct exchange *exchange, unsigned status, const char *message) {
    fail(exchange, status, message);
    respond(&exchange->job);
}

static void dispatch(struct exchange *exchange) {
    if (exchange->route->is_slow) {
        start_in_pool(exchange, handle);
    } else {
        handle(&exchange->job);
        respond(&exchange->job);
    }
}

/* Empty if there is none. The caller frees it. */
static char *header_of(struct lws *connection, enum lws_token_indexes token) {
    int room = lws_hdr_total_length(connection, token) + 2;
    char *value = g_malloc0((size_t)room);
    lws_hdr_copy(connection, value, room, token);
    return value;
}

static bool has_header(struct lws *connection, enum lws_token_indexes token) {
    return lws_hdr_total_length(connection, token) > 0;
}

static bool header_has(struct lws *connection, enum lws_token_indexes token, const char *part) {
    g_autofree char *value = header_of(connection, token);
    return strcasestr(value, part) != NULL;
}

GPtrArray *http_query(struct lws *connection) {
    GPtrArray *query = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *token = NULL;
    struct text text;
    struct error refused_already;
    query_tap_read(connection, &text);
    query_string_parse(text, query, &token, &refused_already);
    return query;
}

/* Reads the query into the request, and judges it all. Returns 0, or the status of a refusal. */
static unsigned admit(struct lws *connection, enum right right, struct request *request,
                      struct error *error) {
    struct text query;
    if (!query_tap_read(connection, &query)) {
        error_set(error, ERROR_CONFIG,
                  "the address is longer than %d KiB; /ows takes a long request by POST",
                  QUERY_MOST_BYTES >> 10);
        return HTTP_STATUS_REQ_URI_TOO_LONG;
    }
    if (!query_string_parse(query, request->query, &request->token, error))
        return HTTP_STATUS_BAD_REQUEST;
    g_autofree char *host = header_of(connection, WSI_TOKEN_HOST);
    g_autofree char *origin = header_of(connection, WSI_TOKEN_ORIGIN);
    g_autofree char *authorization = header_of(connection, WSI_TOKEN_HTTP_AUTHORIZATION);
    const char *reason;
    const struct access *access = server_of(connection)->access;
    struct credentials credentials = {host, origin, authorization, request->token};
    request->may_write = access_check(access, RIGHT_WRITE, &credentials, &reason) == 0;
    unsigned refusal = access_check(access, right, &credentials, &reason);
    error_set(error, ERROR_CONFIG, "%s", reason);
    return refusal;
}

static unsigned admit_socket(struct lws *connection) {
    g_autoptr(GPtrArray) query = g_ptr_array_new_with_free_func(g_free);
    struct request request = {.query = query};
    struct error error;
    unsigned refusal = admit(connection, RIGHT_READ, &request, &error);
    if (refusal == HTTP_STATUS_UNAUTHORIZED &&
        ticket_is_valid(server_of(connection)->access, request.token))
        refusal = 0;
    g_free(request.token);
    return refusal;
}

static void write_bare_answer(struct lws *connection, const char *text) {
    char answer[LWS_PRE + 128];
    lws_write(connection, (unsigned char *)answer + LWS_PRE,
              g_strlcpy(answer + LWS_PRE, text, sizeof answer - LWS_PRE), LWS_WRITE_HTTP_HEADERS);
}

/* libwebsockets would answer in HTTP/1.0 here, which WebSocket clients take for a broken server. */
static int refuse_upgrade(struct lws *connection, unsigned status) {
    g_autofree char *answer = g_strdup_printf(
        "HTTP/1.1 %u Refused\r\ncontent-length: 0\r\nconnection: close\r\n\r\n", status);
    write_bare_answer(connection, answer);
    return -1;
}

static void await_body(struct exchange *exchange, uint64_t body_bytes) {
    struct server *server = exchange->request.server;
    size_t limit_bytes = exchange->route->body_limit_bytes;
    if (body_bytes > limit_bytes) {
        g_autofree char *message = g_strdup_printf("the body is larger than %zu %s",
                                                   limit_bytes >> (limit_bytes >> 20 ? 20 : 10),
                                                   limit_bytes >> 20 ? "MiB" : "KiB");
        refuse(exchange, HTTP_STATUS_REQ_ENTITY_TOO_LARGE, message);
    } else if (body_bytes == 0) {
        refuse(exchange, HTTP_STATUS_LENGTH_REQUIRED, "send a body, with its Content-Length");
    } else if (server->body_bytes + body_bytes > ALL_BODIES_BYTES) {
        refuse(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE,
               "too many bodies are on their way; try again later");
    } else {
        server->body_bytes += exchange->announced_bytes = body_bytes;
        /* curl would wait a second for this before it sent a large body. */
        if (has_header(exchange->connection, WSI_TOKEN_HTTP_EXPECT))
            write_bare_answer(exchange->connection, "HTTP/1.1 100 Continue\r\n\r\n");
    }
}

static enum method method_of(int method) {
    return method == LWSHUMETH_GET || method == LWSHUMETH_HEAD ? METHOD_GET
           : method == LWSHUMETH_POST                          ? METHOD_POST
           : method == LWSHUMETH_PUT                           ? METHOD_PUT
           : method == LWSHUMETH_DELETE                        ? METHOD_DELETE
           : method == LWSHUMETH_OPTIONS                       ? METHOD_OPTIONS
                                                               : METHOD_OTHER;
}

/* GIS clients send a password only when they are asked for Basic. That makes a browser prompt, so
 * it is kept from Updraft's own interface, and from whatever a page asks for. */
static const char *challenge_for(struct lws *connection, const char *path) {
    return g_str_has_prefix(path, "/api/") || has_header(connection, WSI_TOKEN_HTTP_REFERER) ||
                   has_header(connection, WSI_TOKEN_ORIGIN)
               ? "Bearer"
               : "Basic realm=\"Updraft\"";
}

static struct exchange *open_exchange(struct lws *connection, struct text path, bool is_head) {
    struct server *server = server_of(connection);
    struct exchange *exchange = g_new(struct exchange, 1);
    g_autofree char *origin = header_of(connection, WSI_TOKEN_ORIGIN);
    *exchange = (struct exchange){
        .job = {handle, respond},
        .connection = connection,
        .request = {server, g_strndup(path.bytes, path.length), "",
                    g_ptr_array_new_with_free_func(g_free), g_string_new(NULL),
                    header_has(connection, WSI_TOKEN_HTTP_ACCEPT_ENCODING, "gzip"),
                    root_url_of(connection), asker_of(connection)},
        .response = {HTTP_STATUS_OK, "application/json", .body = g_string_new(NULL)},
        .allowed_origin = access_is_shared_with(server->access, origin) ? g_strdup(origin) : NULL,
        .knows_chunks = header_has(connection, WSI_TOKEN_HTTP, "/1.1"),
        .has_plain_length = !has_header(connection, WSI_TOKEN_HTTP_TRANSFER_ENCODING),
        .is_head = is_head,
    };
    exchange->challenge = challenge_for(connection, exchange->request.path);
    detach(connection);
    lws_set_opaque_user_data(connection, exchange);
    return exchange;
}

/* A browser asks this, with no token, before it lets a page of another site send one. */
static void answer_preflight(struct exchange *exchange) {
    struct response *response = &exchange->response;
    response_add_header(response, "access-control-allow-methods", "GET, POST");
    response_add_header(response, "access-control-allow-headers", "authorization, content-type");
    response_add_header(response, "access-control-max-age", "3600");
    respond(&exchange->job);
}

static void begin(struct lws *connection) {
    char *path = "";
    int path_length = 0, verb = lws_http_get_uri_and_method(connection, &path, &path_length);
    enum method method = method_of(verb);
    g_autofree char *exact_path = query_tap_escaped_path(connection);
    struct exchange *exchange = open_exchange(
        connection, exact_path ? text_of(exact_path) : (struct text){path, (size_t)path_length},
        verb == LWSHUMETH_HEAD);
    g_autoptr(GString) others = g_string_new(NULL);
    const struct route *route = exchange->route = api_route(exchange->request.path, method, others);
    exchange->request.name = route ? exchange->request.path + strlen(route->path) : "";
    g_autofree char *length = header_of(connection, WSI_TOKEN_HTTP_CONTENT_LENGTH);
    uint64_t body_bytes = g_ascii_strtoull(length, NULL, 10);
    exchange->has_form =
        route && route->takes_form &&
        header_has(connection, WSI_TOKEN_HTTP_CONTENT_TYPE, "application/x-www-form-urlencoded");

    /* What follows a refused request may be the rest of its body. */
    exchange->closes = method != METHOD_GET || body_bytes > 0 || !exchange->has_plain_length;
    bool is_preflight = method == METHOD_OPTIONS && exchange->allowed_origin;
    struct error error;
    unsigned refusal = admit(connection, route && !is_preflight ? route->right : RIGHT_NONE,
                             &exchange->request, &error);
    if (refusal)
        refuse(exchange, refusal, error.message);
    else if (!route)
        refuse(exchange, HTTP_STATUS_NOT_FOUND, "there is nothing at this address");
    else if (is_preflight)
        answer_preflight(exchange);
    else if (route->method != method)
        refuse(exchange, HTTP_STATUS_METHOD_NOT_ALLOWED, g_string_prepend(others, "use ")->str);
    else if (route->body_limit_bytes)
        await_body(exchange, body_bytes);
    else
        dispatch(exchange);
}

static void complete_body(struct exchange *exchange) {
    if (exchange->is_ready || exchange->is_in_pool)
        return;
    exchange->closes =
        !exchange->has_plain_length || exchange->request.body->len != exchange->announced_bytes;
    dispatch(exchange);
}

static char *security_policy(const struct web_options *options) {
    const char *tiles = options->tile_url ? options->tile_url : "";
    int origin = *tiles ? (int)(strchr(strstr(tiles, "//") + 2, '/') - tiles) : 0;
    return g_strdup_printf("default-src 'self'; worker-src 'self' blob:; connect-src 'self' %.*s; "
                           "img-src 'self' data: blob: %.*s; object-src 'none'; base-uri 'none'; "
                           "form-action 'none'; frame-ancestors 'self'",
                           origin, tiles, origin, tiles);
}

/* It needs HEADERS_BYTES of room. Returns the end, or NULL. */
static unsigned char *write_headers(struct exchange *exchange, size_t body_bytes,
                                    unsigned char *at) {
    const struct response *response = &exchange->response;
    g_autofree char *policy = security_policy(exchange->request.server->options);
    g_autofree char *missing = shares_list_missing(exchange->request.server->run, NULL);
    const char *const headers[][2] = {
        {"Content-Type:", response->content_type}, /* QGIS knows no other spelling. */
        {"cache-control:", "no-cache"},
        {"x-content-type-options:", "nosniff"},
        {"content-security-policy:", policy},
        {"referrer-policy:", "strict-origin"},
        {"www-authenticate:",
         response->status == HTTP_STATUS_UNAUTHORIZED ? exchange->challenge : NULL},
        {"vary:", response->fixed_body.bytes || may_compress(exchange) ? "accept-encoding" : NULL},
        {"vary:", exchange->request.server->options->allowed_origins->len > 0 ? "origin" : NULL},
        {"access-control-allow-origin:", exchange->allowed_origin},
        {"updraft-missing-partitions:", missing},
        {"access-control-expose-headers:",
         missing && exchange->allowed_origin ? "updraft-missing-partitions" : NULL},
        {"content-encoding:", response->is_gzipped ? "gzip" : NULL},
        {"transfer-encoding:", is_chunked(exchange) ? "chunked" : NULL},
        {"connection:", exchange->closes ? "close" : NULL},
    };
    unsigned char *end = at + HEADERS_BYTES;
    int failed = lws_add_http_header_status(exchange->connection, response->status, &at, end) ||
                 (!exchange->is_streamed &&
                  lws_add_http_header_content_length(exchange->connection, body_bytes, &at, end));
    for (size_t i = 0; i < G_N_ELEMENTS(headers) && !failed; i++)
        if (headers[i][1])
            failed = lws_add_http_header_by_name(exchange->connection, (const void *)headers[i][0],
                                                 (const void *)headers[i][1],
                                                 (int)strlen(headers[i][1]), &at, end);
    struct text extra = response->headers ? buffer_text(response->headers) : text_of("");
    if (failed || extra.length >= (size_t)(end - at))
        return NULL;
    at = mempcpy(at, extra.bytes, extra.length);
    return lws_finalize_http_header(exchange->connection, &at, end) ? NULL : at;
}

/* libwebsockets 4.1 loops for ever on a request with a body that it read ahead, so a connection
 * that may hold a pipelined request is not used again. It only tells whether any connection does.
 */
static void notice_pipelining(struct exchange *exchange) {
    if (!server_has_read_ahead(exchange->request.server))
        return;
    exchange->closes = true;
    /* Or the loop would spin on what it has read, for as long as this answer lasts. */
    lws_rx_flow_control(exchange->connection, 0);
}

/* With no chunks, an orderly close would pass for the end of the answer, so it is a reset. Always
 * false. */
static bool break_off(const struct exchange *exchange) {
    int socket = lws_get_socket_fd(exchange->connection);
    if (!exchange->knows_chunks)
        (void)connect(socket, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    return false;
}

/* libwebsockets reads nothing during a response, so it would notice only when it next writes. */
static bool has_hung_up(struct lws *connection) {
    return poll(&(struct pollfd){lws_get_socket_fd(connection), POLLRDHUP}, 1, 0) > 0;
}

/* The headers go with the first piece, so that a small answer wakes its client only once. */
static bool send_piece(struct exchange *exchange, struct text body, bool has_more) {
    unsigned char piece[LWS_PRE + HEADERS_BYTES + WRITE_BYTES], *start = piece + LWS_PRE,
                                                                *at = start;
    if (!exchange->has_sent_headers) {
        exchange->closes |= !exchange->knows_chunks;
        exchange->has_sent_headers = true;
        exchange->sent_bytes = exchange->is_head ? body.length : 0;
        if (!(at = write_headers(exchange, body.length, at)))
            return false;
    }
    size_t bytes = MIN(WRITE_BYTES, body.length - exchange->sent_bytes);
    at = mempcpy(at, body.bytes + exchange->sent_bytes, bytes);
    exchange->sent_bytes += bytes;
    bool is_last = exchange->sent_bytes == body.length && !has_more;
    return at == start || lws_write(exchange->connection, start, (size_t)(at - start),
                                    is_last ? LWS_WRITE_HTTP_FINAL : LWS_WRITE_HTTP) >= 0;
}

/* Returns false to close the connection. */
static bool send_more(struct exchange *exchange) {
    struct lws *connection = exchange->connection;
    const struct response *response = &exchange->response;
    struct text body =
        response->fixed_body.bytes ? response->fixed_body : buffer_text(response->body);
    bool has_more = response->stream.state && !(exchange->is_head && body.length > 0);
    bool works_silently = has_more && body.length == 0 && !response->stream.wish;
    if (exchange->has_broken_off || (works_silently && has_hung_up(connection)))
        return break_off(exchange);
    notice_pipelining(exchange);
    if (exchange->must_wait) {
        exchange->must_wait = false;
        lws_set_timeout(connection, NO_PENDING_TIMEOUT, 0);
        event_waiter_start(&exchange->waiter, connection, response->stream.wish);
    }
    if (exchange->waiter.connection)
        return true;
    if (has_more && exchange->sent_bytes == body.length) {
        exchange->sent_bytes = g_string_truncate(response->body, 0)->len;
        start_in_pool(exchange, continue_stream);
        return true;
    }
    if (!send_piece(exchange, body, has_more))
        return false;
    if (exchange->sent_bytes < body.length || has_more) {
        lws_set_timeout(connection, PENDING_TIMEOUT_USER_OK, STALL_LIMIT_S);
        lws_callback_on_writable(connection);
        return true;
    }
    bool closes = exchange->closes;
    detach(connection);
    if (!closes)
        query_tap_expect(connection);
    return !closes && lws_http_transaction_completed(connection) == 0;
}

int http_callback(struct lws *connection, enum lws_callback_reasons reason, struct text in) {
    struct exchange *exchange = connection ? lws_get_opaque_user_data(connection) : NULL;
    switch (reason) {
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE: {
        /* Java and curl offer HTTP/2. The only way to decline and still answer is to blank the
         * offer. */
        if (g_ascii_strcasecmp(in.bytes, "h2c") == 0) {
            *(char *)in.bytes = '\0';
            return 0;
        }
        g_autofree char *path = header_of(connection, WSI_TOKEN_GET_URI);
        bool exists = g_ascii_strcasecmp(in.bytes, "websocket") == 0 &&
                      (strcmp(path, "/live") == 0 || followers_have_path(path));
        unsigned refusal = exists ? admit_socket(connection) : HTTP_STATUS_NOT_FOUND;
        return refusal ? refuse_upgrade(connection, refusal) : 0;
    }
    case LWS_CALLBACK_HTTP:
        begin(connection);
        return 0;
    case LWS_CALLBACK_HTTP_BODY:
        if (exchange && !exchange->is_ready && !exchange->is_in_pool)
            buffer_append(exchange->request.body, in);
        return 0;
    case LWS_CALLBACK_HTTP_BODY_COMPLETION:
        if (exchange)
            complete_body(exchange);
        return 0;
    case LWS_CALLBACK_HTTP_WRITEABLE:
        return !exchange || !exchange->is_ready || send_more(exchange) ? 0 : -1;
    case LWS_CALLBACK_CLOSED_HTTP:
    case LWS_CALLBACK_HTTP_DROP_PROTOCOL:
        detach(connection);
        return 0;
    default:
        return 0;
    }
}
