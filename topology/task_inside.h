/* What a task is made of, for the code that runs one. Components see only component.h. */
#pragma once

#include "store/dead_letters.h"
#include "topology/inbox.h"
#include "topology/outbox.h"
#include "topology/task_state.h"

enum {
    SILENCE_STEP_MS = 200 /* How often a silent spout moves time on. */
};

struct task {
    const struct run *run;
    const struct node *node;
    unsigned slot;
    struct task_facts facts;
    void *state;

    /* Where its output goes. */
    void (*deliver)(struct task *task, const struct batch *batch, bool is_aside);
    unsigned side, open_sides; /* As the inbox gives them. */

    bool input_is_combined;
    bool is_behind;    /* Its catch_up() has not finished with the last message. */
    bool is_producing; /* Its produce() has been called. */
    bool has_time_limit;
    int64_t time_limit_ms;

    struct inbox *inbox;
    struct outbox *outbox;
    void *control;
    GList *waiting; /* Mail with requests, at most one from each origin. */
    GString *reply;
    int64_t answers_due_us; /* Until then, input comes before requests. */

    struct task_counts counts;
    struct clocks clocks; /* Of its input. */
    /* If it changes times: how far its silence is counted, by its input's time and by the clock.
     * Neither is set after a newer record. */
    bool has_run_on;
    int64_t run_on_input_ms, run_on_steady_ms;
    struct origin origin; /* Of what it is working on. */
    struct task_status status;
    uint64_t taken; /* The last checkpoint that it took part in. */
    struct snapshot *snapshot;
    int64_t save_started_ms;
    bool holds_checkpoint, is_writing_checkpoint; /* It has saved once neither is so. */
    struct account flagged_account;
    struct dead_letters *dead_letters;
    bool is_quiet; /* It counts its losses, but shows none. */
    uint64_t losses_seen;
    int64_t loss_logged_ms;
    int64_t losses_booked[LOSS_COUNT]; /* The last turn taken by one that was described. */

    int wait_descriptor;
    int64_t wait_timeout_ms;
    GArray *poll_items;
};

static inline bool task_is_spout(const struct task *task) {
    return component_is_spout(task->node->component);
}

/* Hands a bolt a batch, which may be NULL, and tells it how far its input has got. */
bool task_consume(struct task *task, const struct batch *batch, const struct mark *input,
                  struct error *error);

/* While it is behind: one call of catch_up(). */
enum step task_catch_up(struct task *task, const struct mark *input, struct error *error);

void task_let_time_run_on(struct task *task);

/* The snapshot's file, or what the component held the checkpoint for, is done: 0 or an errno. */
void task_settle_checkpoint(struct task *task, int error_number);

/* Whether the order to drain applies yet. A spout first reads again what a crash has undone. */
bool task_must_end(const struct task *task, const struct orders *orders);

/* The checkpoint that the task should save now, or 0. */
uint64_t task_checkpoint_due(const struct task *task);
