#include "layers/target_feed.h"

#include "bolts/grid/requests.h"
#include "formats/packed.h"
#include "topology/inquiry.h"

enum {
    MOST_TRIES = 4
};

struct pass {
    struct target_feed feed;
    struct change_sink sink;
    struct packed_view view;
    bool is_over, is_lost;
};

static bool tell(struct change_sink sink, const struct batch *batch, struct error *error) {
    g_autofree bool *are_gone = g_new(bool, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        are_gone[row] = batch->flags[row] & REPORT_END;
    return sink.take(sink.context, batch, are_gone, error);
}

static bool take_slice(struct pass *pass, struct changes_cursor *cursor, struct text reply,
                       struct error *error) {
    if (!text_take_bytes(&reply, cursor, sizeof *cursor))
        return error_set(error, ERROR_IO, "a grid task did not give its targets");
    pass->is_over &= cursor->left == 0;
    pass->is_lost |= cursor->is_lost;
    while (reply.length > 0)
        if (!packed_take(&pass->view, &reply, error) || !tell(pass->sink, &pass->view.batch, error))
            return false;
    return true;
}

static bool take_slices(struct pass *pass, struct inquiry *inquiry, unsigned tasks,
                        struct error *error) {
    struct changes_cursor *cursors = pass->feed.cursors;
    struct text requests[LIMIT_PARALLELISM];
    if (!cursors->session)
        pass->sink.restart(pass->sink.context);
    for (unsigned i = 0; i < tasks; i++) {
        cursors[i] = (struct changes_cursor){GRID_CHANGES, cursors[i].session, cursors[i].mark,
                                             .left = PASS_START};
        requests[i] = BYTES_OF(cursors[i]);
    }
    while (!pass->is_over && !pass->is_lost) {
        g_autoptr(GPtrArray) replies = inquiry_ask(inquiry, requests, error);
        pass->is_over = true;
        for (unsigned i = 0; i < tasks; i++)
            if (!replies || !take_slice(pass, &cursors[i], reply_text(replies, i), error))
                return false;
    }
    return true;
}

/* A pass that fails leaves the cursors where they were, so the next tells its changes again. */
bool target_feed_read(struct target_feed *feed, const struct run *run, const struct node *grid,
                      struct change_sink sink, struct error *error) {
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        struct pass pass = {*feed, sink};
        struct inquiry *inquiry = inquiry_new(run, grid);
        bool is_answered = take_slices(&pass, inquiry, grid->parallelism, error);
        packed_view_destroy(&pass.view);
        inquiry_free(inquiry);
        if (pass.is_lost)
            *feed = (struct target_feed){0};
        else if (is_answered)
            *feed = pass.feed;
        if (!is_answered || !pass.is_lost)
            return is_answered;
    }
    return error_set(error, ERROR_UNAVAILABLE, "the grid's tasks keep restarting");
}
