#include "web/viewers.h"

#include "core/hash.h"
#include "formats/document.h"
#include "web/pace.h"
#include "web/status.h"
#include "web/view.h"

enum {
    MESSAGE_LIMIT_BYTES = 4096,
    TILE_LIMIT = 1 << 18,
};

enum owed_frame {
    OWED_NOTHING,
    OWED_DELTA,
    OWED_SNAPSHOT,
};

struct viewer {
    struct lws *connection;
    GList among_all, among_view;
    struct view *view; /* NULL if there is no grid, or it has paused. */
    enum owed_frame owed_frame;
    struct pace pace;
    ev_timer rest; /* Runs while a frame waits for the pace. */
    bool is_owed_status;
    GString *owed_error, *incoming; /* NULL unless there is one. */
};

struct viewers {
    struct server *server;
    struct live_grid *grid;
    GQueue all;
    GHashTable *views;
    GString *status;
};

static guint hash_view_key(const void *key) {
    return (guint)hash_text((struct text){key, sizeof(struct view_key)});
}

static gboolean view_keys_are_equal(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct view_key)) == 0;
}

static GString *new_message(void) {
    GString *message = g_string_set_size(g_string_new(NULL), LWS_PRE);
    memset(message->str, 0, LWS_PRE);
    return message;
}

static void free_message(GString *message) {
    if (message)
        g_string_free(message, TRUE);
}

static bool can_send_frame(const struct viewer *viewer) {
    return viewer->owed_frame != OWED_NOTHING && viewer->view->is_complete &&
           !ev_is_active(&viewer->rest);
}

static void offer_frames(void *context, bool starts_afresh) {
    struct viewers *viewers = context;
    GHashTableIter each;
    struct view *view;
    for (g_hash_table_iter_init(&each, viewers->views);
         g_hash_table_iter_next(&each, NULL, (void **)&view);) {
        view->snapshot_is_current &= !starts_afresh;
        bool has_delta = view_refresh(view);
        for (GList *link = view->viewers.head; link && view->is_complete; link = link->next) {
            struct viewer *viewer = link->data;
            /* Two deltas cannot be owed, because only the newest is kept. */
            if (has_delta || starts_afresh)
                viewer->owed_frame = viewer->owed_frame == OWED_NOTHING && !starts_afresh
                                         ? OWED_DELTA
                                         : OWED_SNAPSHOT;
            if (can_send_frame(viewer))
                lws_callback_on_writable(viewer->connection);
        }
    }
}

struct viewers *viewers_new(struct server *server, struct error *error) {
    struct viewers *viewers = g_new(struct viewers, 1);
    *viewers = (struct viewers){
        .server = server,
        .views = g_hash_table_new_full(hash_view_key, view_keys_are_equal, NULL, view_free),
        .status = new_message(),
    };
    if (server->grid && !(viewers->grid = live_grid_new(server, offer_frames, viewers, error)))
        g_clear_pointer(&viewers, viewers_free);
    return viewers;
}

void viewers_free(struct viewers *viewers) {
    if (!viewers)
        return;
    g_hash_table_unref(viewers->views);
    live_grid_free(viewers->grid);
    free_message(viewers->status);
    g_free(viewers);
}

size_t viewers_count(const struct viewers *viewers) {
    return viewers->all.length;
}

void viewers_follow_orders(struct viewers *viewers) {
    if (viewers->grid)
        live_grid_follow_orders(viewers->grid);
}

void viewers_update_status(struct viewers *viewers) {
    g_autoptr(GString) status = new_message();
    status_write(viewers->server, false, status);
    if (strcmp(status->str + LWS_PRE, viewers->status->str + LWS_PRE) == 0)
        return;
    buffer_append(g_string_truncate(viewers->status, 0), buffer_text(status));
    for (GList *link = viewers->all.head; link; link = link->next) {
        struct viewer *viewer = link->data;
        viewer->is_owed_status = true;
        lws_callback_on_writable(viewer->connection);
    }
}

static void reset_pace(struct viewers *viewers, struct viewer *viewer, double bytes_per_second) {
    viewer->pace = (struct pace){bytes_per_second};
    ev_timer_stop(viewers->server->loop, &viewer->rest);
}

static void leave_view(struct viewers *viewers, struct viewer *viewer) {
    struct view *view = g_steal_pointer(&viewer->view);
    if (!view)
        return;
    viewer->owed_frame = OWED_NOTHING;
    reset_pace(viewers, viewer, viewer->pace.bytes_per_second);
    g_queue_unlink(&view->viewers, &viewer->among_view);
    if (g_queue_is_empty(&view->viewers))
        g_hash_table_remove(viewers->views, &view->key);
}

static void enter_view(struct viewers *viewers, struct viewer *viewer, struct view_key key) {
    struct view *view = g_hash_table_lookup(viewers->views, &key);
    if (view && view == viewer->view)
        return;
    if (!view) {
        view = view_new(viewers->grid, key);
        g_hash_table_insert(viewers->views, &view->key, view);
    }
    leave_view(viewers, viewer);
    viewer->view = view;
    viewer->owed_frame = OWED_SNAPSHOT;
    g_queue_push_tail_link(&view->viewers, &viewer->among_view);
    live_grid_want_round(viewers->grid);
}

static void welcome(struct viewers *viewers, struct lws *connection) {
    struct viewer *viewer = g_new(struct viewer, 1);
    *viewer = (struct viewer){connection, {viewer}, {viewer}, .is_owed_status = true};
    /* With nobody else to tell, the status can be fresh at no cost. */
    if (g_queue_is_empty(&viewers->all))
        viewers_update_status(viewers);
    lws_set_opaque_user_data(connection, viewer);
    g_queue_push_tail_link(&viewers->all, &viewer->among_all);
    if (viewers->grid)
        enter_view(viewers, viewer, view_key_default(&viewers->server->grid->traits.grid));
    lws_callback_on_writable(connection);
}

static void dismiss(struct viewers *viewers, struct viewer *viewer) {
    lws_set_opaque_user_data(viewer->connection, NULL);
    leave_view(viewers, viewer);
    g_queue_unlink(&viewers->all, &viewer->among_all);
    free_message(viewer->owed_error);
    free_message(viewer->incoming);
    g_free(viewer);
}

static bool change_view(struct viewers *viewers, struct viewer *viewer, struct text json,
                        struct error *error) {
    struct view_wish wish;
    if (!viewers->grid)
        return error_set(error, ERROR_CONFIG, "this topology has no grid to view");
    if (!view_wish_parse(&viewers->server->grid->traits.grid, json, &wish, error))
        return false;
    if (wish.is_paused) {
        leave_view(viewers, viewer);
        return true;
    }
    if (live_grid_tile_count(viewers->grid) > TILE_LIMIT)
        return error_set(error, ERROR_IO, "too many different places are being watched");
    if (wish.bytes_per_second != viewer->pace.bytes_per_second) {
        reset_pace(viewers, viewer, wish.bytes_per_second);
        lws_callback_on_writable(viewer->connection);
    }
    enter_view(viewers, viewer, wish.key);
    return true;
}

/* Returns false to close the connection. */
static bool receive(struct viewers *viewers, struct viewer *viewer, struct text piece) {
    if (!viewer->incoming)
        viewer->incoming = g_string_new(NULL);
    if (viewer->incoming->len + piece.length > MESSAGE_LIMIT_BYTES) {
        char reason[] = "a message may have at most 4096 bytes";
        lws_close_reason(viewer->connection, LWS_CLOSE_STATUS_MESSAGE_TOO_LARGE, (void *)reason,
                         strlen(reason));
        return false;
    }
    g_string_append_len(viewer->incoming, piece.bytes, (gssize)piece.length);
    if (!lws_is_final_fragment(viewer->connection))
        return true;
    g_autoptr(GString) json = g_steal_pointer(&viewer->incoming);
    struct error error;
    if (change_view(viewers, viewer, buffer_text(json), &error))
        return true;
    g_autoptr(cJSON) complaint = cJSON_CreateObject();
    cJSON_AddStringToObject(complaint, "type", "error");
    cJSON_AddItemToObject(complaint, "error", document_message(error.message));
    free_message(viewer->owed_error);
    document_print(viewer->owed_error = new_message(), complaint);
    lws_callback_on_writable(viewer->connection);
    return true;
}

static void end_rest(struct ev_loop *loop, ev_timer *timer, int events) {
    struct viewer *viewer = OWNER_OF(timer, struct viewer, rest);
    (void)loop, (void)events;
    if (can_send_frame(viewer))
        lws_callback_on_writable(viewer->connection);
}

/* Whether the frame that is owed may go now. If not, the viewer rests until it may. */
static bool keeps_pace(struct ev_loop *loop, struct viewer *viewer) {
    size_t delta_bytes = viewer->owed_frame == OWED_DELTA ? viewer->view->delta->len - LWS_PRE : 0;
    double wait_s = pace_wait_s(&viewer->pace, ev_now(loop), delta_bytes);
    if (viewer->pace.bytes_per_second == 0 || wait_s <= 0)
        return true;
    ev_timer_init(&viewer->rest, end_rest, wait_s, 0);
    ev_timer_start(loop, &viewer->rest);
    return false;
}

/* libwebsockets allows one message each time the socket is writable. */
static bool send_next(struct viewers *viewers, struct viewer *viewer) {
    g_autoptr(GString) complaint = NULL;
    GString *message;
    enum lws_write_protocol type = LWS_WRITE_TEXT;
    if (viewer->is_owed_status) {
        viewer->is_owed_status = false;
        message = viewers->status;
    } else if (viewer->owed_error) {
        message = complaint = g_steal_pointer(&viewer->owed_error);
    } else if (can_send_frame(viewer) && keeps_pace(viewers->server->loop, viewer)) {
        message =
            viewer->owed_frame == OWED_DELTA ? viewer->view->delta : view_snapshot(viewer->view);
        pace_charge(&viewer->pace, ev_now(viewers->server->loop), message->len - LWS_PRE,
                    viewer->owed_frame == OWED_SNAPSHOT);
        viewer->owed_frame = OWED_NOTHING;
        type = LWS_WRITE_BINARY;
    } else {
        return true;
    }
    if (viewer->owed_error || can_send_frame(viewer))
        lws_callback_on_writable(viewer->connection);
    return lws_write(viewer->connection, (unsigned char *)message->str + LWS_PRE,
                     message->len - LWS_PRE, type) >= 0;
}

int viewers_callback(struct lws *connection, enum lws_callback_reasons reason, struct text in) {
    struct viewers *viewers = server_of(connection)->viewers;
    struct viewer *viewer = lws_get_opaque_user_data(connection);
    bool stays = true;
    if (reason == LWS_CALLBACK_ESTABLISHED)
        welcome(viewers, connection);
    else if (viewer && reason == LWS_CALLBACK_RECEIVE)
        stays = receive(viewers, viewer, in);
    else if (viewer && reason == LWS_CALLBACK_SERVER_WRITEABLE)
        stays = send_next(viewers, viewer);
    else if (viewer)
        dismiss(viewers, viewer);
    return stays ? 0 : -1;
}
