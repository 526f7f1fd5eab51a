#include "web/followers.h"

#include "core/time.h"
#include "replica/messages.h"
#include "web/events.h"
#include "web/sync/session.h"

enum {
    LOOK_AGAIN_MS = 100,
    STALL_LIMIT_S = 300,
};

static const struct topic {
    const char *path;
    void (*start)(const struct request *request, struct response *response);
    size_t most_heard_bytes;
    bool is_bulk;
    bool holds_memory; /* So a client that stops reading is in the end dropped. */
} topics[] = {
    {"/events", events_follow},
    {SYNC_SOCKET_PATH, sync_session_start, SYNC_MOST_TURN_BYTES, true, true},
};

struct follower {
    struct job job;
    struct lws *connection; /* NULL once it has gone, while the pool still has the follower. */
    const struct topic *topic;
    struct request
        request;    /* Its body is the client's last message, if the stream has not taken it. */
    GString *heard; /* The next. */
    bool has_heard_all;
    struct response response; /* Its body has what to send. */
    size_t sent_bytes;
    enum step step; /* The last that the stream took. */
    bool has_started, is_in_pool;
    struct event_waiter waiter;
    ev_timer pause; /* For a stream that waits with no wish. */
};

static void free_follower(struct follower *follower) {
    response_end_stream(&follower->response);
    g_ptr_array_unref(follower->request.query);
    g_string_free(follower->request.body, TRUE);
    g_string_free(follower->heard, TRUE);
    g_string_free(follower->response.body, TRUE);
    g_free(follower);
}

static void read_more(struct job *job) {
    struct follower *follower = OWNER_OF(job, struct follower, job);
    struct response *response = &follower->response;
    struct error error;
    if (!follower->has_started)
        follower->topic->start(&follower->request, response);
    follower->has_started = true;
    if (!response->stream.state) {
        follower->step = STEP_FAILED;
        return;
    }
    follower->step = response->stream.write_more(response->stream.state, response->body, &error);
    if (follower->step == STEP_FAILED)
        response_fail_by(response, &error);
}

static void return_from_pool(struct job *job) {
    struct follower *follower = OWNER_OF(job, struct follower, job);
    follower->is_in_pool = false;
    if (!follower->connection)
        free_follower(follower);
    else
        lws_callback_on_writable(follower->connection);
}

static bool send_messages(struct follower *follower) {
    g_autoptr(GString) message = g_string_new(NULL);
    struct text rest = text_after(buffer_text(follower->response.body), follower->sent_bytes);
    bool is_binary = follower->response.is_binary;
    do {
        struct text piece = is_binary ? rest : text_take_until(&rest, '\n');
        buffer_append(g_string_set_size(message, LWS_PRE), piece);
        if (lws_write(follower->connection, (unsigned char *)message->str + LWS_PRE, piece.length,
                      is_binary ? LWS_WRITE_BINARY : LWS_WRITE_TEXT) < 0)
            return false;
    } while (!is_binary && rest.length > 0 && !lws_send_pipe_choked(follower->connection));
    follower->sent_bytes = follower->response.body->len - (is_binary ? 0 : rest.length);
    if (follower->topic->holds_memory)
        lws_set_timeout(follower->connection, PENDING_TIMEOUT_USER_OK, STALL_LIMIT_S);
    lws_callback_on_writable(follower->connection);
    return true;
}

static void end_pause(struct ev_loop *loop, ev_timer *pause, int events) {
    (void)events;
    ev_timer_stop(loop, pause);
    lws_callback_on_writable(OWNER_OF(pause, struct follower, pause)->connection);
}

static void wait_for_more(struct follower *follower) {
    if (follower->response.stream.wish) {
        event_waiter_start(&follower->waiter, follower->connection, follower->response.stream.wish);
        return;
    }
    ev_timer_init(&follower->pause, end_pause,
                  follower->has_heard_all ? 0 : (double)LOOK_AGAIN_MS / SECOND_MS, 0);
    ev_timer_start(follower->request.server->loop, &follower->pause);
}

static void start_reading(struct follower *follower) {
    if (follower->has_heard_all) {
        g_string_free(follower->request.body, TRUE);
        follower->request.body = follower->heard;
        follower->heard = g_string_new(NULL);
    }
    follower->has_heard_all = false;
    follower->is_in_pool = true;
    server_start_job(follower->request.server, &follower->job);
}

/* A client speaks only when it has been asked, so it has one message under way at most. */
static bool hear(struct follower *follower, struct text piece) {
    if (follower->topic->most_heard_bytes == 0)
        return true;
    if (follower->has_heard_all ||
        follower->heard->len + piece.length > follower->topic->most_heard_bytes) {
        lws_close_reason(follower->connection, LWS_CLOSE_STATUS_MESSAGE_TOO_LARGE, NULL, 0);
        return false;
    }
    buffer_append(follower->heard, piece);
    follower->has_heard_all = lws_is_final_fragment(follower->connection);
    if (follower->has_heard_all)
        end_pause(follower->request.server->loop, &follower->pause, 0);
    return true;
}

/* Returns false to close the connection. */
static bool serve(struct follower *follower) {
    enum {
        CLOSE_PLUS_HTTP_STATUS = 4000
    };
    struct response *response = &follower->response;
    if (follower->is_in_pool || follower->waiter.connection || ev_is_active(&follower->pause))
        return true;
    if (follower->sent_bytes < response->body->len)
        return send_messages(follower);
    follower->sent_bytes = g_string_truncate(response->body, 0)->len;
    if (follower->step == STEP_WAITING) {
        follower->step = STEP_WORKED;
        wait_for_more(follower);
    } else if (follower->step == STEP_WORKED) {
        start_reading(follower);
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

static const struct topic *find_topic(const char *path) {
    for (const struct topic *topic = topics; topic < topics + G_N_ELEMENTS(topics); topic++)
        if (strcmp(path, topic->path) == 0)
            return topic;
    return NULL;
}

static const struct topic *topic_of(struct lws *connection) {
    char path[32];
    return lws_hdr_copy(connection, path, sizeof path, WSI_TOKEN_GET_URI) > 0 ? find_topic(path)
                                                                              : NULL;
}

static void welcome(struct lws *connection) {
    const struct topic *topic = topic_of(connection);
    struct server *server = server_of(connection);
    struct follower *follower = g_new(struct follower, 1);
    *follower =
        (struct follower){.job = {read_more, return_from_pool, .is_long = true, topic->is_bulk},
                          .connection = connection,
                          .topic = topic,
                          .request = {server, .query = http_query(connection), g_string_new(NULL)},
                          .heard = g_string_new(NULL),
                          .response = {.body = g_string_new(NULL)},
                          .step = STEP_WORKED};
    g_hash_table_insert(server->followers, connection, follower);
    lws_callback_on_writable(connection);
}

static void dismiss(struct follower *follower) {
    event_waiter_cancel(&follower->waiter);
    ev_timer_stop(follower->request.server->loop, &follower->pause);
    g_hash_table_remove(follower->request.server->followers, follower->connection);
    follower->connection = NULL;
    if (!follower->is_in_pool)
        free_follower(follower);
}

bool followers_have_path(const char *path) {
    return find_topic(path) != NULL;
}

bool followers_include(struct lws *connection, enum lws_callback_reasons reason) {
    return reason == LWS_CALLBACK_ESTABLISHED
               ? topic_of(connection) != NULL
               : g_hash_table_contains(server_of(connection)->followers, connection);
}

int followers_callback(struct lws *connection, enum lws_callback_reasons reason, struct text in) {
    struct follower *follower = g_hash_table_lookup(server_of(connection)->followers, connection);
    if (reason == LWS_CALLBACK_ESTABLISHED)
        welcome(connection);
    else if (reason == LWS_CALLBACK_CLOSED)
        dismiss(follower);
    else if (reason == LWS_CALLBACK_RECEIVE && !hear(follower, in))
        return -1;
    return reason != LWS_CALLBACK_SERVER_WRITEABLE || serve(follower) ? 0 : -1;
}
