#include "layers/target_mirror.h"

#include "bolts/grid_requests.h"
#include "bolts/target_changes.h"
#include "formats/packed.h"
#include "topology/inquiry.h"

#include <malloc.h>

enum {
    IDLE_S = 60,
    MOST_TRIES = 4,
    MOST_PENDING_BYTES = 128 << 20,
};

/* A table, and how far it has followed each task. */
struct copy {
    struct keyed_table *table;
    struct changes_cursor cursors[LIMIT_PARALLELISM];
};

struct target_mirror {
    const struct run *run;
    const struct node *grid;
    GMutex lock;
    GCond wake;
    GThread *keeper; /* Started on first use. */
    bool is_closing;
    struct copy copy;
    int64_t tried_us, used_us; /* When the last try began, and when it ended. */
    bool has_failed;
    struct error failure;
};

struct target_mirror *target_mirror_new(const struct run *run, const struct node *grid) {
    struct target_mirror *mirror = g_new(struct target_mirror, 1);
    *mirror = (struct target_mirror){run, grid};
    g_mutex_init(&mirror->lock);
    g_cond_init(&mirror->wake);
    return mirror;
}

static void clear_copy(struct copy *copy) {
    g_clear_pointer(&copy->table, keyed_table_release);
    *copy = (struct copy){0};
}

void target_mirror_free(struct target_mirror *mirror) {
    g_mutex_lock(&mirror->lock);
    mirror->is_closing = true;
    g_cond_signal(&mirror->wake);
    g_mutex_unlock(&mirror->lock);
    if (mirror->keeper)
        g_thread_join(mirror->keeper);
    clear_copy(&mirror->copy);
    g_cond_clear(&mirror->wake);
    g_mutex_clear(&mirror->lock);
    g_free(mirror);
}

static void *drop_when_idle(void *pointer) {
    struct target_mirror *mirror = pointer;
    g_mutex_lock(&mirror->lock);
    while (!mirror->is_closing) {
        int64_t due_us = mirror->used_us + IDLE_S * G_TIME_SPAN_SECOND;
        if (!mirror->copy.table) {
            g_cond_wait(&mirror->wake, &mirror->lock);
        } else if (g_get_monotonic_time() < due_us) {
            g_cond_wait_until(&mirror->wake, &mirror->lock, due_us);
        } else {
            clear_copy(&mirror->copy);
            malloc_trim(0);
        }
    }
    g_mutex_unlock(&mirror->lock);
    return NULL;
}

struct pass {
    struct copy *copy;
    struct builder pending; /* Changes are applied many at once, since they touch most chunks. */
    struct packed_view view;
    bool is_over, is_lost;
};

static void apply_pending(struct pass *pass) {
    struct keyed_table *old = pass->copy->table;
    if (pass->pending.batch.count == 0)
        return;
    pass->copy->table = keyed_table_with(old, &pass->pending.batch);
    keyed_table_release(old);
    builder_destroy(&pass->pending);
    builder_init(&pass->pending, PART_ALL, 0);
}

/* Every row has room for every field, so one wide record would swell all the others. */
static bool would_overfill(const struct batch *pending, const struct batch *more) {
    size_t row_bytes = builder_row_bytes(MAX(pending->field_count, more->field_count));
    return (pending->count + more->count) * row_bytes + pending->heap.length > MOST_PENDING_BYTES;
}

static bool take_slice(struct pass *pass, struct changes_cursor *cursor, struct text reply,
                       struct error *error) {
    if (reply.length < sizeof *cursor)
        return error_set(error, ERROR_IO, "a grid task did not give its targets");
    memcpy(cursor, reply.bytes, sizeof *cursor);
    pass->is_over &= cursor->left == 0;
    pass->is_lost |= cursor->is_lost;
    for (reply = text_after(reply, sizeof *cursor); reply.length > 0;
         reply = text_after(reply, packed_claimed_size(reply))) {
        if (!packed_open(&pass->view, reply, error))
            return false;
        if (would_overfill(&pass->pending.batch, &pass->view.batch))
            apply_pending(pass);
        builder_append(&pass->pending, &pass->view.batch, NULL, 0, pass->view.batch.count);
    }
    return true;
}

static bool take_slices(struct pass *pass, struct inquiry *inquiry, unsigned tasks,
                        struct error *error) {
    struct changes_cursor *cursors = pass->copy->cursors;
    struct text requests[LIMIT_PARALLELISM];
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
    if (!pass->is_lost)
        apply_pending(pass);
    return true;
}

/* Leaves no copy if that cannot be brought up to date. */
static bool make_pass(struct target_mirror *mirror, struct error *error) {
    struct pass pass = {&mirror->copy};
    struct inquiry *inquiry = inquiry_new(mirror->run, mirror->grid);
    builder_init(&pass.pending, PART_ALL, 0);
    if (!mirror->copy.table)
        mirror->copy.table = keyed_table_new();
    bool is_answered = take_slices(&pass, inquiry, mirror->grid->parallelism, error);
    if (!is_answered || pass.is_lost)
        clear_copy(&mirror->copy);
    packed_view_destroy(&pass.view);
    builder_destroy(&pass.pending);
    inquiry_free(inquiry);
    return is_answered;
}

static bool refresh(struct target_mirror *mirror, struct error *error) {
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (!make_pass(mirror, error))
            return false;
        if (mirror->copy.table)
            return true;
    }
    return error_set(error, ERROR_UNAVAILABLE, "the grid's tasks keep restarting");
}

struct keyed_table *target_mirror_take(struct target_mirror *mirror, struct error *error) {
    int64_t asked_us = g_get_monotonic_time();
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
    /* All who were waiting when a try began share its outcome. */
    if (mirror->tried_us <= asked_us || (!mirror->copy.table && !mirror->has_failed)) {
        mirror->tried_us = g_get_monotonic_time();
        mirror->has_failed = !refresh(mirror, &mirror->failure);
        mirror->used_us = g_get_monotonic_time();
        if (!mirror->keeper)
            mirror->keeper = g_thread_new("mirror", drop_when_idle, mirror);
        g_cond_signal(&mirror->wake);
    }
    if (!mirror->has_failed)
        return keyed_table_share(mirror->copy.table);
    *error = mirror->failure;
    return NULL;
}
