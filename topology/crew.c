#include "topology/crew.h"

#include "core/time.h"
#include "io/process.h"

#include <stdlib.h>
#include <sys/wait.h>

enum {
    STOPPED_GRACE_MS = 300,
    DISMISS_GRACE_MS = 2000,
    ROLL_CALL_MS = 1000,
};

struct member {
    pid_t pid;                /* Zero if it is not running. */
    int64_t stopped_since_ms; /* Zero unless a signal has stopped it. */
};

struct vigil {
    uint64_t beats;
    int64_t silent_ms;
};

struct crew {
    const struct run *run;
    const struct service *service;
    int64_t hung_after_ms, next_roll_call_ms;
    unsigned slot_count;
    struct member *members; /* By process. */
    struct vigil *vigils;   /* By slot. */
};

struct crew *crew_new(const struct run *run, const struct service *service, int64_t hung_after_ms) {
    struct crew *crew = g_new(struct crew, 1);
    unsigned slot_count = link_slot(run->topology) + 1;
    *crew = (struct crew){.run = run,
                          .service = service,
                          .hung_after_ms = hung_after_ms,
                          .slot_count = slot_count,
                          .members = g_new0(struct member, slot_count + 1),
                          .vigils = g_new0(struct vigil, slot_count)};
    return crew;
}

void crew_free(struct crew *crew) {
    if (!crew)
        return;
    g_free(crew->members);
    g_free(crew->vigils);
    g_free(crew);
}

static struct member *member_of(const struct crew *crew, unsigned slot) {
    return &crew->members[process_of_slot(crew->run->topology, slot)];
}

bool crew_is_running(const struct crew *crew, unsigned slot) {
    return host_of_slot(crew->run, slot) == crew->run->host && member_of(crew, slot)->pid > 0;
}

bool crew_start(struct crew *crew, unsigned slot, struct error *error) {
    struct member *member = member_of(crew, slot);
    struct run run = *crew->run;
    run.process = process_of_slot(run.topology, slot);
    if (member->pid == 0) {
        pid_t pid = process_fork(SIGKILL, error);
        if (pid < 0)
            return false;
        if (pid == 0) {
            worker_run(run, crew->service);
            exit(EXIT_SUCCESS);
        }
        *member = (struct member){pid};
    }
    crew->vigils[slot].silent_ms = 0;
    board_post_process(
        run.board, slot,
        (struct process_facts){member->pid, board_process(run.board, slot).restarts});
    return true;
}

void crew_kill(struct crew *crew, unsigned slot) {
    struct member *member = member_of(crew, slot);
    if (!crew_is_running(crew, slot))
        return;
    kill(member->pid, SIGKILL);
    waitpid(member->pid, NULL, 0);
    member->pid = 0;
}

/* Ringing the bells makes idle processes beat too. Silence is counted in roll calls, so that time
 * for which the whole program was suspended does not count. */
static void call_roll(struct crew *crew) {
    for (unsigned slot = 0; slot < crew->slot_count; slot++) {
        struct vigil *vigil = &crew->vigils[slot];
        uint64_t beats = board_beats(crew->run->board, slot);
        *vigil = (struct vigil){beats, beats == vigil->beats ? vigil->silent_ms + ROLL_CALL_MS : 0};
    }
    board_ring_all(crew->run->board);
    crew->next_roll_call_ms = clock_steady_ms() + ROLL_CALL_MS;
}

static bool is_silent(const struct crew *crew, unsigned slot) {
    const struct topology *topology = crew->run->topology;
    /* Whoever reads standard output may take as long as they like. */
    if (slot < topology->task_count &&
        topology_node_of_task(topology, slot)->traits.writes_standard_output)
        return false;
    return crew->vigils[slot].silent_ms >= crew->hung_after_ms &&
           !board_failure(crew->run->board, slot);
}

/* What is wrong with a slot's process, or NULL. */
static const char *examine(struct crew *crew, unsigned slot, int *signal, int64_t *wake_ms) {
    struct member *member = member_of(crew, slot);
    for (int status; waitpid(member->pid, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0;) {
        member->stopped_since_ms = WIFSTOPPED(status) ? clock_steady_ms() : 0;
        if (WIFSTOPPED(status) || WIFCONTINUED(status))
            continue;
        member->pid = 0;
        *signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        return *signal ? g_strsignal(*signal) : "it exited";
    }
    if (member->stopped_since_ms) {
        *wake_ms = MIN(*wake_ms, member->stopped_since_ms + STOPPED_GRACE_MS);
        if (clock_steady_ms() >= member->stopped_since_ms + STOPPED_GRACE_MS)
            return "it was stopped";
    }
    return is_silent(crew, slot) ? "it hung" : NULL;
}

bool crew_find_casualty(struct crew *crew, struct casualty *casualty, int64_t *wake_ms) {
    struct board *board = crew->run->board;
    if (clock_steady_ms() >= crew->next_roll_call_ms)
        call_roll(crew);
    *wake_ms = MIN(*wake_ms, crew->next_roll_call_ms);
    for (unsigned slot = 0; slot < crew->slot_count; slot++) {
        if (!crew_is_running(crew, slot))
            continue;
        *casualty = (struct casualty){slot};
        const char *symptom = examine(crew, slot, &casualty->signal, wake_ms);
        /* A process ends by itself once all its tasks have failed, and any of them may know why. */
        for (unsigned other = slot; other < crew->slot_count; other++)
            if ((other == slot || (symptom && member_of(crew, other) == member_of(crew, slot))) &&
                board_failure(board, other)) {
                *casualty = (struct casualty){other, .cause = *board_failure(board, other)};
                if (casualty->cause.kind == ERROR_UNAVAILABLE)
                    crew_kill(crew, slot);
                return true;
            }
        if (!symptom)
            continue;
        g_autofree char *name = topology_task_name(crew->run->topology, slot);
        error_set(&casualty->cause, ERROR_UNAVAILABLE,
                  "the process of %s (pid %" G_GINT64_FORMAT ") is lost: %s", name,
                  board_process(board, slot).pid, symptom);
        crew_kill(crew, slot);
        return true;
    }
    return false;
}

bool crew_dismiss(struct crew *crew) {
    bool all_well = true;
    int64_t deadline_ms = clock_steady_ms() + DISMISS_GRACE_MS;
    board_stop(crew->run->board);
    for (unsigned slot = 0; slot < crew->slot_count; slot++) {
        struct member *member = member_of(crew, slot);
        int status = 0;
        if (crew_is_running(crew, slot) &&
            process_wait(member->pid, (int)MAX(0, deadline_ms - clock_steady_ms()), &status))
            member->pid = 0;
        crew_kill(crew, slot);
        /* Being killed from outside loses nothing by now. */
        all_well &= status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
    return all_well;
}
