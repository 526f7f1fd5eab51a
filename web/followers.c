#include "web/followers.h"

#include "web/events.h"

struct follower {
    struct job job;
    struct lws *connection; /* NULL once it has gone, while the pool still has the follower. */
    struct request request;
    struct response response; /* Its body has the lines to send. */
    size_t sent_bytes;
    enum step step; /* The last that the stream took. */
    bool has_started, is_in_pool;
    struct event_waiter waiter;
};

static void free_follower(struct follower *follower) {
    response_end_stream(&follower->response);
    g_ptr_array_unref(follower->request.query);
    g_string_free(follower->response.body, TRUE);
    g_free(follower);
}

static void read_more(struct job *job) {
    struct follower *follower = OWNER_OF(job, struct follower, job);
    struct response *response = &follower->response;
    struct error error;
    if (!follower->has_started)
        events_follow(&follower->request, response);
    follower->has_started = true;
    if (!response->stream.state) {
        follower->step = STEP_FAILED;
        return;
    }
    follower->step = response->stream.write_more(response->stream.state, response->body, &error);
    if (follower->step == STEP_FAILED) {
        response_end_stream(response);
        response_fail_by(response, &error);
    }
}

static void return_from_pool(struct job *job) {
    struct follower *follower = OWNER_OF(job, struct follower, job);
    follower->is_in_pool = false;
    if (!follower->connection)
        free_follower(follower);
    else
        lws_callback_on_writable(follower->connection);
}

static bool send_lines(struct follower *follower) {
    g_autoptr(GString) message = g_string_new(NULL);
    struct text rest = text_after(buffer_text(follower->response.body), follower->sent_bytes);
    do {
        struct text line = text_take_until(&rest, '\n');
        buffer_append(g_string_set_size(message, LWS_PRE), line);
        if (lws_write(follower->connection, (unsigned char *)message->str + LWS_PRE, line.length,
                      LWS_WRITE_TEXT) < 0)
            return false;
    } while (rest.length > 0 && !lws_send_pipe_choked(follower->connection));
    follower->sent_bytes = follower->response.body->len - rest.length;
    lws_callback_on_writable(follower->connection);
    return true;
}

/* Returns false to close the connection. */
static bool serve(struct follower *follower) {
    enum {
        CLOSE_PLUS_HTTP_STATUS = 4000
    };
    struct response *response = &follower->response;
    if (follower->is_in_pool || follower->waiter.connection)
        return true;
    if (follower->sent_bytes < response->body->len)
        return send_lines(follower);
    follower->sent_bytes = g_string_truncate(response->body, 0)->len;
    if (follower->step == STEP_WAITING) {
        follower->step = STEP_WORKED;
        event_waiter_start(&follower->waiter, follower->connection, response->stream.wish);
    } else if (follower->step == STEP_WORKED) {
        follower->is_in_pool = true;
        server_start_job(follower->request.server, &follower->job);
    } else {
        lws_close_reason(follower->connection,
                         follower->step == STEP_FINISHED
                             ? LWS_CLOSE_STATUS_NORMAL
                             : CLOSE_PLUS_HTTP_STATUS + response->status,
                         NULL, 0);
        return false;
    }
    return true;
}

static void welcome(struct lws *connection) {
    struct server *server = server_of(connection);
    struct follower *follower = g_new(struct follower, 1);
    *follower = (struct follower){.job = {read_more, return_from_pool, .is_long = true},
                                  .connection = connection,
                                  .request = {server, .query = http_query(connection)},
                                  .response = {.body = g_string_new(NULL)},
                                  .step = STEP_WORKED};
    g_hash_table_insert(server->followers, connection, follower);
    lws_callback_on_writable(connection);
}

static void dismiss(struct follower *follower) {
    event_waiter_cancel(&follower->waiter);
    g_hash_table_remove(follower->request.server->followers, follower->connection);
    follower->connection = NULL;
    if (!follower->is_in_pool)
        free_follower(follower);
}

bool followers_include(struct lws *connection, enum lws_callback_reasons reason) {
    char path[sizeof EVENTS_SOCKET_PATH + 1];
    if (reason != LWS_CALLBACK_ESTABLISHED)
        return g_hash_table_contains(server_of(connection)->followers, connection);
    return lws_hdr_copy(connection, path, sizeof path, WSI_TOKEN_GET_URI) > 0 &&
           strcmp(path, EVENTS_SOCKET_PATH) == 0;
}

int followers_callback(struct lws *connection, enum lws_callback_reasons reason) {
    struct follower *follower = g_hash_table_lookup(server_of(connection)->followers, connection);
    if (reason == LWS_CALLBACK_ESTABLISHED)
        welcome(connection);
    else if (reason == LWS_CALLBACK_CLOSED)
        dismiss(follower);
    return reason != LWS_CALLBACK_SERVER_WRITEABLE || serve(follower) ? 0 : -1;
}
