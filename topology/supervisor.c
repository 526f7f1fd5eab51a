#include "topology/supervisor.h"

#include "core/progress.h"
#include "io/process.h"
#include "topology/worker.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PROGRESS_INTERVAL_MS = 250,
    STOP_GRACE_MS = 2000,
};

struct supervisor {
    struct run run;
    const struct service *service;
    unsigned slot_count;
    pid_t *pids; /* By process; zero if it is not running. */
    int signals;
    int fatal_signal; /* To die by, once all is tidy. */
};

static bool start_workers(struct supervisor *self, struct error *error) {
    for (unsigned slot = 0; slot < self->slot_count; slot++) {
        struct run run = self->run;
        run.process = process_of_slot(run.topology, slot);
        pid_t pid = self->pids[run.process];
        if (pid == 0 && (pid = process_fork(SIGKILL, error)) == 0) {
            worker_run(run, self->service);
            exit(EXIT_SUCCESS);
        }
        if (pid < 0)
            return false;
        board_set_pid(run.board, slot, self->pids[run.process] = pid);
    }
    return true;
}

/* Returns false if one did not end well. */
static bool stop_workers(struct supervisor *self) {
    bool all_well = true;
    board_give_order(self->run.board, ORDER_STOP);
    for (unsigned process = 0; process <= self->slot_count; process++) {
        pid_t pid = self->pids[process];
        int status = 0;
        if (pid > 0 && !process_wait(pid, STOP_GRACE_MS, &status)) {
            kill(pid, SIGKILL);
            waitpid(pid, NULL, 0);
        }
        all_well &= status == 0;
        self->pids[process] = 0;
    }
    return all_well;
}

static bool check_workers(struct supervisor *self, struct error *error) {
    const struct topology *topology = self->run.topology;
    for (unsigned slot = 0; slot < self->slot_count; slot++) {
        pid_t *pid = &self->pids[process_of_slot(topology, slot)];
        int status;
        bool has_ended = waitpid(*pid, &status, WNOHANG) == *pid;
        const struct error *failure = board_failure(self->run.board, slot);
        if (has_ended)
            *pid = 0;
        if (failure) {
            *error = *failure;
            return false;
        }
        if (!has_ended)
            continue;
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)
            self->fatal_signal = SIGPIPE;
        g_autofree char *name = topology_task_name(topology, slot);
        return error_set(error, ERROR_IO, "the process of %s ended: %s", name,
                         WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "it failed");
    }
    return true;
}

static void show_progress(const struct supervisor *self, struct progress *progress) {
    double done = 0;
    unsigned spouts = 0;
    EACH_NODE (node, self->run.topology)
        if (component_is_spout(node->component)) {
            done += board_read(self->run.board, node->first_task).fraction_done;
            spouts++;
        }
    progress_show(progress, board_account(self->run.board).received, done > 0 ? done / spouts : -1);
}

/* The signal that asks the run to end, or 0. */
static int take_signal(const struct supervisor *self) {
    struct signalfd_siginfo received;
    while (read(self->signals, &received, sizeof received) == sizeof received)
        if (received.ssi_signo != SIGCHLD)
            return (int)received.ssi_signo;
    return 0;
}

static bool watch(struct supervisor *self, struct progress *progress, struct error *error) {
    struct board *board = self->run.board;
    bool is_endless = topology_is_endless(self->run.topology);
    bool serves_on = self->service && self->service->outlives_input;
    for (;;) {
        struct pollfd events[] = {{self->signals, POLLIN}, {board_supervisor_bell(board), POLLIN}};
        bool shows_progress = !is_endless && !serves_on;
        poll(events, G_N_ELEMENTS(events), shows_progress ? PROGRESS_INTERVAL_MS : -1);
        bell_silence(board_supervisor_bell(board));
        int signal = take_signal(self);
        if (!check_workers(self, error))
            return false;
        if (signal && is_endless && board_order(board) == ORDER_WORK) {
            board_give_order(board, ORDER_DRAIN);
        } else if (signal) {
            self->fatal_signal = serves_on ? 0 : signal;
            return true;
        }
        if (board_all_finished(board) && (!serves_on || board_order(board) == ORDER_DRAIN))
            return true;
        if (shows_progress)
            show_progress(self, progress);
    }
}

static void log_account(const struct account *account) {
    g_autoptr(GString) reasons = g_string_new(NULL);
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (account->losses[loss] > 0)
            g_string_append_printf(reasons, "%s%s %" PRIu64, reasons->len ? ", " : " (",
                                   loss_names[loss], account->losses[loss]);
    log_line("received %" PRIu64 ", accepted %" PRIu64 ", rejected %" PRIu64 ", dropped %" PRIu64
             "%s%s",
             account->received, account_accepted(account), account_rejected(account),
             account_dropped(account), reasons->str, reasons->len ? ")" : "");
}

/* Viewers and ZeroMQ sockets each take a descriptor, and the usual soft limit is 1024. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MIN(limit.rlim_max, 65536);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool supervise(const struct topology *topology, const struct service *service,
               struct error *error) {
    struct supervisor self = {.run = {.topology = topology},
                              .service = service,
                              .slot_count = topology->task_count + (service != NULL)};
    raise_descriptor_limit();
    if (!(self.run.board = board_new(topology, error)))
        return false;
    /* Workers inherit the mask, so a Ctrl-C that reaches them all is acted on here alone. */
    sigset_t held = process_hold_signals();
    self.signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
    self.pids = g_new0(pid_t, self.slot_count + 1);
    bool is_one_process = true;
    for (unsigned slot = 0; slot < self.slot_count; slot++)
        is_one_process &= process_of_slot(topology, slot) == 0;
    char *folder = is_one_process ? NULL : private_folder_new(error);
    self.run.socket_folder = folder;

    struct progress progress = progress_start();
    bool succeeded =
        (is_one_process || folder) && start_workers(&self, error) && watch(&self, &progress, error);
    if (!stop_workers(&self) && succeeded)
        succeeded = error_set(error, ERROR_IO, "a process failed while stopping");
    progress_finish(&progress);
    struct account account = board_account(self.run.board);
    private_folder_remove(folder);
    board_free(self.run.board);
    g_free(self.pids);
    close(self.signals);
    if (self.fatal_signal)
        process_die_by(self.fatal_signal);
    if (succeeded || account.received > 0)
        log_account(&account);
    return succeeded;
}
