#include "cluster/node.h"

#include "cluster/bulletin.h"
#include "cluster/fingerprint.h"
#include "cluster/gateway.h"
#include "cluster/plan.h"
#include "cluster/tenant.h"
#include "core/time.h"
#include "io/locker.h"
#include "io/process.h"
#include "io/queue_partitions.h"
#include "store/node_folder.h"
#include "topology/keys.h"
#include "topology/link.h"
#include "topology/steward.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TURN_MS = 250,
    HEALTHY_AFTER_MS = 10000,
    FAREWELL_MS = 400, /* For the keeper to tell Redis that the node has gone. */
    LEAVING_PATIENCE_MS = 20000,
};

/* The process of a share that this node holds. */
struct lodger {
    pid_t pid; /* Zero if there is none. */
    uint64_t epoch, beats;
    int64_t silent_ms;
    struct backoff backoff;
};

struct cluster_node {
    const struct supervisor_options *options;
    struct topology *picture;
    struct run run;
    struct house house;
    struct service service;
    struct folder data, temporary;
    struct steward steward;
    struct lodger lodgers[MOST_CLUSTER_SHARES];
    int signals, fatal_signal;
    int64_t turn_due_ms, leave_by_ms;
};

static bool plan(struct cluster_node *self, const struct topology *model, struct error *error) {
    struct house *house = &self->house;
    char public_key[KEY_TEXT_BYTES + 1];
    if (!(self->run.topology = self->picture = plan_picture(model, &house->queue, error)))
        return false;
    house->share_count = shares_count(self->picture);
    for (unsigned share = 0; share < house->share_count; share++)
        if (!(house->topologies[share] =
                  plan_share(model, self->picture, house->queue, share, error)))
            return false;
    if (!self->options->key_path || !self->options->data)
        return error_set(
            error, ERROR_CONFIG,
            "it needs --data, and --key with a file from updraft keygen that all nodes have");
    if (!keys_read(self->options->key_path, self->run.secret_key, public_key, error))
        return false;
    struct host *host = self->picture->hosts;
    *host = self->options->node;
    host->public_key = g_intern_string(public_key);
    if (g_str_equal(host->address, "0.0.0.0") || g_str_equal(host->address, "::"))
        return error_set(error, ERROR_CONFIG,
                         "give the address by which other nodes reach this one");
    g_autofree char *start = g_uuid_string_random(),
                    *name =
                        g_strdup_printf(strchr(host->address, ':') ? "[%s]:%d %.8s" : "%s:%d %.8s",
                                        host->address, host->port, start);
    house->name = g_intern_string(name);
    house->fingerprint = cluster_fingerprint(&self->run, model, house->queue);
    return true;
}

static bool prepare(struct cluster_node *self, const struct topology *model, struct error *error) {
    struct run *run = &self->run;
    struct house *house = &self->house;

    process_raise_descriptor_limit();
    if (!plan(self, model, error))
        return error_prefix(error, "--node");
    /* If Redis is away, each partition's spout checks this later. */
    bool is_declared = queue_partitions_declare(house->queue, error);
    if (!is_declared && error->kind != ERROR_UNAVAILABLE)
        return false;
    if (is_declared && locker_is_volatile(house->queue))
        log_line("%s holds the nodes' state, which a power cut would lose; give it appendonly yes",
                 house->queue->label);
    if (!folder_open_temporary(&self->temporary, error) ||
        !node_folder_open(&self->data, self->options->data, house->queue, error))
        return false;
    run->socket_folder = self->temporary.path;
    run->data_folder = self->data.path;
    house->seats =
        mmap(NULL, sizeof *house->seats, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (house->seats == MAP_FAILED)
        return error_from_errno(error, "cannot share memory");
    if (!(run->board = board_new(run->topology, error)) ||
        !(house->own_board = board_new(run->topology, error)))
        return false;
    for (unsigned share = 0; share < house->share_count; share++)
        bulletin_post_missing(house, share, "");
    bulletin_sum_up(house);
    self->steward =
        (struct steward){run, crew_new(run, &self->service, self->options->hung_after_ms)};
    return self->service.open(self->service.context, error);
}

static bool start_lodger(struct cluster_node *self, unsigned share, uint64_t epoch,
                         struct error *error) {
    struct lodger *lodger = &self->lodgers[share];
    const char *name = house_share_name(&self->house, share);
    char prefix[32];
    g_snprintf(prefix, sizeof prefix, "%s: ", name);
    if (epoch != lodger->epoch)
        log_line("taking %s", name);
    pid_t pid = process_fork(SIGKILL, error);
    if (pid == 0) {
        log_set_prefix(prefix);
        bool succeeded = tenant_run(&self->house, share, epoch, *self->options, error);
        if (!succeeded)
            log_line("%s", error->message);
        exit(succeeded ? EXIT_SUCCESS : error->kind == ERROR_CONFIG ? 2 : EXIT_FAILURE);
    }
    *lodger = (struct lodger){MAX(pid, 0), epoch, .backoff = lodger->backoff};
    lodger->backoff.started_ms = clock_steady_ms();
    return pid > 0;
}

/* Returns its status as from waitpid(). */
static int end_lodger(struct cluster_node *self, unsigned share) {
    struct lodger *lodger = &self->lodgers[share];
    int status = 0;
    kill(lodger->pid, SIGKILL);
    waitpid(lodger->pid, &status, 0);
    lodger->pid = 0;
    board_post_share(self->house.own_board, share, &(struct share_status){0});
    return status;
}

static bool has_ended(pid_t pid) {
    siginfo_t child = {0};
    return waitid(P_PID, (id_t)pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid;
}

/* A node on which a share keeps failing gives up, so that another gets it. */
static bool tend_lodger(struct cluster_node *self, unsigned share, struct error *error) {
    struct lodger *lodger = &self->lodgers[share];
    struct seat *seat = &self->house.seats->of[share];
    const char *name = house_share_name(&self->house, share);
    uint64_t epoch = seat->epoch;
    bool should_leave = epoch == seat->leaving_epoch || self->house.seats->is_leaving;
    if (lodger->pid && epoch != lodger->epoch) {
        log_line("%s has gone to another node while this one was out of touch", name);
        end_lodger(self, share);
    } else if (lodger->pid &&
               (has_ended(lodger->pid) || lodger->silent_ms >= self->options->hung_after_ms)) {
        int status = end_lodger(self, share);
        if (WIFEXITED(status) && WEXITSTATUS(status) == 2)
            return error_set(error, ERROR_CONFIG, "%s cannot run here", name);
        log_line(should_leave ? "handing %s over" : "%s has failed; starting again", name);
        if (!should_leave &&
            !backoff_fail(&lodger->backoff,
                          clock_steady_ms() - lodger->backoff.started_ms >= HEALTHY_AFTER_MS))
            return error_set(error, ERROR_IO, "giving up: %s failed %d times in a row", name,
                             BACKOFF_MOST_FAILURES);
    }
    if (lodger->pid || !epoch)
        return true;
    if (should_leave)
        seat->vacated_epoch = epoch;
    return should_leave || clock_steady_ms() < lodger->backoff.resume_ms ||
           start_lodger(self, share, epoch, error);
}

/* Silence is counted in turns, so that time for which the node was suspended does not count. */
static void count_silence(struct cluster_node *self) {
    self->turn_due_ms = clock_steady_ms() + TURN_MS;
    for (unsigned share = 0; share < self->house.share_count; share++) {
        struct lodger *lodger = &self->lodgers[share];
        uint64_t beats = self->house.seats->of[share].beats;
        lodger->silent_ms = beats == lodger->beats ? lodger->silent_ms + TURN_MS : 0;
        lodger->beats = beats;
    }
}

/* Returns false once it is time to stop. */
static bool obey_signals(struct cluster_node *self) {
    struct signalfd_siginfo received;
    atomic_bool *is_leaving = &self->house.seats->is_leaving;
    while (read(self->signals, &received, sizeof received) == sizeof received) {
        if (received.ssi_signo == SIGCHLD)
            continue;
        if (atomic_exchange(is_leaving, true))
            self->fatal_signal = (int)received.ssi_signo;
        self->leave_by_ms = clock_steady_ms() + LEAVING_PATIENCE_MS;
    }
    bool has_lodgers = false;
    for (unsigned share = 0; share < self->house.share_count; share++)
        has_lodgers |= self->lodgers[share].pid != 0;
    if (*is_leaving && !has_lodgers)
        self->leave_by_ms = MIN(self->leave_by_ms, clock_steady_ms() + FAREWELL_MS);
    return !self->fatal_signal && !(*is_leaving && clock_steady_ms() >= self->leave_by_ms);
}

static bool watch(struct cluster_node *self, struct error *error) {
    const struct run *run = &self->run;
    while (obey_signals(self)) {
        if (clock_steady_ms() >= self->turn_due_ms)
            count_silence(self);
        int64_t wake_ms = self->turn_due_ms;
        bell_silence(board_supervisor_bell(run->board));
        if (!steward_tend(&self->steward, &wake_ms, error) ||
            !steward_keep_helper(&self->steward, link_slot(run->topology), &wake_ms, error) ||
            !steward_keep_helper(&self->steward, web_slot(run->topology), &wake_ms, error))
            return false;
        for (unsigned share = 0; share < self->house.share_count; share++)
            if (!tend_lodger(self, share, error))
                return false;
        struct pollfd events[] = {{self->signals, POLLIN},
                                  {board_supervisor_bell(run->board), POLLIN}};
        poll(events, G_N_ELEMENTS(events), (int)MAX(0, wake_ms - clock_steady_ms()));
    }
    return true;
}

bool cluster_node_run(const struct topology *model, const struct supervisor_options *options,
                      const struct service *service, struct error *error) {
    sigset_t held = process_hold_signals();
    struct cluster_node self = {options, .run = {.is_durable = true}, .house = {&self.run},
                                .service = *service,
                                .signals = signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK)};
    self.service.link = gateway_run;
    self.service.link_context = &self.house;
    bool succeeded = prepare(&self, model, error) && watch(&self, error);
    for (unsigned share = 0; share < self.house.share_count; share++) {
        if (self.lodgers[share].pid)
            end_lodger(&self, share);
        g_clear_pointer(&self.house.topologies[share], topology_free);
    }
    if (self.steward.crew && !crew_dismiss(self.steward.crew) && succeeded)
        succeeded = error_set(error, ERROR_IO, "a process failed while stopping");
    crew_free(self.steward.crew);
    board_free(self.house.own_board);
    board_free(self.run.board);
    g_clear_pointer(&self.picture, topology_free);
    folder_close(&self.data);
    folder_close(&self.temporary);
    close(self.signals);
    if (self.fatal_signal)
        process_die_by(self.fatal_signal);
    return succeeded;
}
