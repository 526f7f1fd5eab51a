#include "layers/target_mirror.h"

#include "core/lock.h"
#include "layers/target_feed.h"

#include <malloc.h>

enum {
    IDLE_S = 60,

    MOST_PENDING_BYTES = 128 << 20,
};

/* A table, and how far it has followed each task. */
struct copy {
    struct keyed_table *table;
    struct target_feed feed;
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

static void restart(void *pointer) {
    struct pass *pass = pointer;
    keyed_table_release(pass->copy->table);
    pass->copy->table = keyed_table_new();
    builder_reset(&pass->pending);
}

static bool take(void *pointer, const struct batch *batch, const bool *are_gone,
                 struct error *error) {
    struct pass *pass = pointer;
    (void)are_gone, (void)error;
    if (would_overfill(&pass->pending.batch, batch))
        apply_pending(pass);
    builder_append(&pass->pending, batch, NULL, 0, batch->count);
    return true;
}

/* Leaves no copy if that cannot be brought up to date. */
static bool refresh(struct target_mirror *mirror, struct error *error) {
    struct pass pass = {&mirror->copy};
    builder_init(&pass.pending, PART_ALL, 0);
    if (!mirror->copy.table)
        mirror->copy.table = keyed_table_new();
    bool is_fresh = target_feed_read(&mirror->copy.feed, mirror->run, mirror->grid,
                                     (struct change_sink){&pass, restart, take}, error);
    if (is_fresh)
        apply_pending(&pass);
    else
        clear_copy(&mirror->copy);
    builder_destroy(&pass.pending);
    return is_fresh;
}

struct keyed_table *target_mirror_take(struct target_mirror *mirror, struct error *error) {
    int64_t asked_us = g_get_monotonic_time();
    HOLD_LOCK(&mirror->lock);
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
