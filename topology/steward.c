#include "topology/steward.h"

#include "core/time.h"
#include "topology/inheritance.h"

#include <signal.h>

enum {
    HELPER_HEALTHY_AFTER_MS = 500,
    FIRST_CONTACT_PATIENCE_MS = 1000,
};

static bool is_here(const struct steward *self, unsigned slot) {
    return host_of_slot(self->run, slot) == self->run->host;
}

/* Why the tasks cannot start again, or NULL if they can. */
static const char *obstacle_to_restart(const struct steward *self) {
    const struct topology *topology = self->run->topology;
    for (unsigned task = 0; task < topology->task_count; task++) {
        const struct node *node = topology_node_of_task(topology, task);
        const struct traits *traits = &node->traits;
        if (traits->cannot_replay && !traits->is_live && !node_keeps_input(node))
            return strstr(traits->identity, PIPE_IDENTITY) ? "a pipe cannot be read again"
                                                           : "a feed cannot be read again";
        if ((traits->writes_standard_output || traits->writes_queue) &&
            board_read(self->run->board, task).has_written)
            return traits->writes_queue
                       ? "what was put in the queue cannot be taken back"
                       : "what was written to standard output cannot be taken back";
    }
    return NULL;
}

static bool tend(struct steward *self, const struct casualty *casualty, struct error *error) {
    const struct topology *topology = self->run->topology;
    bool is_task = casualty->slot < topology->task_count;
    const char *obstacle = is_task ? obstacle_to_restart(self) : NULL;
    *error = casualty->cause;
    if (casualty->signal == SIGPIPE)
        self->fatal_signal = SIGPIPE;
    if (error->kind != ERROR_UNAVAILABLE || self->fatal_signal)
        return false;
    if (obstacle)
        return error_set(error, ERROR_IO, "%s, and %s", casualty->cause.message, obstacle);
    if (is_task && self->report.is_broken)
        return true;
    struct process_facts facts = board_process(self->run->board, casualty->slot);
    board_post_process(self->run->board, casualty->slot,
                       (struct process_facts){facts.pid, facts.restarts + 1});
    log_line("%s; starting again", error->message);
    self->report.is_broken |= is_task;
    if (is_task)
        self->last_failure = *error;
    struct backoff *backoff =
        is_task ? NULL : &self->helpers[casualty->slot - topology->task_count];
    return is_task ||
           backoff_fail(backoff,
                        clock_steady_ms() - backoff->started_ms >= HELPER_HEALTHY_AFTER_MS) ||
           error_set(error, ERROR_IO, "giving up on a crash loop: %s, %d times in a row",
                     casualty->cause.message, BACKOFF_MOST_FAILURES);
}

bool steward_keep_helper(struct steward *self, unsigned slot, int64_t *wake_ms,
                         struct error *error) {
    struct backoff *backoff = &self->helpers[slot - self->run->topology->task_count];
    if (crew_is_running(self->crew, slot))
        return true;
    if (clock_steady_ms() < backoff->resume_ms) {
        *wake_ms = MIN(*wake_ms, backoff->resume_ms);
        return true;
    }
    backoff->started_ms = clock_steady_ms();
    board_clear_failure(self->run->board, slot);
    return crew_start(self->crew, slot, error);
}

static void halt_tasks(struct steward *self, const struct orders *orders) {
    for (unsigned task = 0; task < self->run->topology->task_count; task++)
        crew_kill(self->crew, task);
    self->report.generation = orders->generation;
    /* A host that joins late has missed the start, and everyone must start again with it. */
    self->report.is_broken = orders->order != ORDER_HALT;
    self->has_started = false;
}

static bool start_tasks(struct steward *self, const struct orders *orders, struct error *error) {
    struct run *run = self->run;
    if (self->checkpoints &&
        !inheritance_settle(self->checkpoints, orders->restore_from, run->topology,
                            !self->has_ever_started, self->heritages, error))
        return false;
    run->generation = orders->generation;
    run->restore_from = orders->restore_from;
    board_reset_shared(run->board);
    for (unsigned task = 0; task < run->topology->task_count; task++)
        board_clear_failure(run->board, task);
    self->has_started = self->has_ever_started = true;
    for (unsigned task = 0; task < run->topology->task_count; task++)
        if (is_here(self, task) && !crew_start(self->crew, task, error))
            return false;
    return true;
}

/* Whether all that the seal depends on have answered; if one failed, `failure` says how. The first
 * host also waits for the others, so that its seal commits the checkpoint for all. */
static bool all_have_saved(const struct steward *self, uint64_t checkpoint, struct error *failure) {
    const struct run *run = self->run;
    for (unsigned task = 0; task < run->topology->task_count; task++) {
        if (!is_here(self, task) || !topology_node_of_task(run->topology, task)->is_restored)
            continue;
        struct task_status status = board_read(run->board, task);
        if (status.saved != checkpoint)
            return false;
        if (status.save_errno)
            error_set(failure, ERROR_IO, "%s: %s", run->data_folder,
                      status.save_errno == ECANCELED ? "what came before it is not stored"
                                                     : g_strerror((int)status.save_errno));
    }
    for (unsigned host = 1; run->host == 0 && host < run->topology->host_count; host++) {
        struct host_report report = board_report(run->board, host);
        if (report.failed_checkpoint == checkpoint)
            error_set(failure, ERROR_IO, "see the log of host %s", run->topology->hosts[host].name);
        else if (report.held[checkpoint % 2] != checkpoint)
            return false;
    }
    return true;
}

static void seal_when_saved(struct steward *self, uint64_t checkpoint) {
    struct error failure = {ERROR_NONE};
    if (self->checkpoints->held[checkpoint % 2] == checkpoint ||
        self->report.failed_checkpoint == checkpoint || !all_have_saved(self, checkpoint, &failure))
        return;
    bool sealed = !failure.kind && checkpoints_seal(self->checkpoints, checkpoint,
                                                    self->run->topology, self->run->host, &failure);
    if (!sealed && !self->has_logged_save_failure)
        log_line(
            "cannot write a checkpoint: %s. Intake stops until it works; the last checkpoint is "
            "whole, and unread input stays where it is",
            failure.message);
    self->has_logged_save_failure = !sealed;
    if (!sealed)
        self->report.failed_checkpoint = checkpoint;
}

static void log_reach(struct steward *self) {
    const struct run *run = self->run;
    if (!self->began_ms) {
        self->began_ms = clock_steady_ms();
        self->hosts_in_reach = UINT64_MAX;
    }
    for (unsigned host = 0; host < run->topology->host_count; host++) {
        bool can_reach = board_can_reach(run->board, host);
        if ((host == 0) == (run->host == 0) || can_reach == (self->hosts_in_reach >> host & 1) ||
            clock_steady_ms() < self->began_ms + FIRST_CONTACT_PATIENCE_MS)
            continue;
        self->hosts_in_reach ^= UINT64_C(1) << host;
        log_line(can_reach ? "host %s is in reach"
                           : "waiting for host %s; check that it runs, and its address and key",
                 run->topology->hosts[host].name);
    }
}

bool steward_tend(struct steward *self, int64_t *wake_ms, struct error *error) {
    for (struct casualty casualty; crew_find_casualty(self->crew, &casualty, wake_ms);)
        if (!tend(self, &casualty, error))
            return false;
    return true;
}

bool steward_step(struct steward *self, int64_t *wake_ms, struct error *error) {
    const struct run *run = self->run;
    struct orders orders = board_orders(run->board);
    if (!steward_tend(self, wake_ms, error))
        return false;
    if (orders.generation != self->report.generation)
        halt_tasks(self, &orders);
    bool should_run =
        (orders.order == ORDER_WORK || orders.order == ORDER_DRAIN) && !self->report.is_broken;
    if (should_run && !self->has_started && !start_tasks(self, &orders, error))
        return false;
    /* On one host the tasks come first, so that the server's first answer knows their pids. */
    bool has_others = run->topology->host_count > 1;
    if ((self->has_service && (self->has_ever_started || has_others) &&
         !steward_keep_helper(self, web_slot(run->topology), wake_ms, error)) ||
        (has_others && !steward_keep_helper(self, link_slot(run->topology), wake_ms, error)))
        return false;
    if (self->checkpoints) {
        if (should_run && orders.requested != orders.committed)
            seal_when_saved(self, orders.requested);
        memcpy(self->report.held, self->checkpoints->held, sizeof self->report.held);
    }
    log_reach(self);
    board_post_report(run->board, run->host, &self->report);
    return true;
}
