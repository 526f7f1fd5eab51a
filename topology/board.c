#include "topology/board.h"

#include "core/limits.h"
#include "core/time.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    POST_WORDS = sizeof(struct task_status) / sizeof(uint64_t), /* The largest. */
    OUT_OF_REACH_MS = 2000,
};

_Static_assert(sizeof(struct share_status) <= sizeof(struct task_status), "it must fit a post");

/* Writes alternate between two copies, so the one that `count` points to is always whole. */
struct post {
    _Alignas(64) _Atomic uint64_t count;
    _Atomic uint64_t copies[2][POST_WORDS];
};

struct slot {
    struct post status, time, process;
    _Atomic uint64_t beats;
    uint64_t most_received;
    int bell;
    atomic_bool has_failed;
    struct error failure;
    pthread_mutex_t lock; /* With the next two, used in a node's first slot only. */
    void *shared, *lasting;
};

struct board {
    const struct topology *topology;
    size_t bytes;
    unsigned slot_count;
    int supervisor_bell;
    atomic_bool is_stopping;
    struct post orders, reports[LIMIT_HOSTS], shares[MOST_CLUSTER_SHARES];
    _Atomic int64_t heard_ms[LIMIT_HOSTS];
    struct slot slots[];
};

static void read_post(const struct post *post, void *object, size_t bytes) {
    uint64_t count;
    do {
        count = post->count;
        for (size_t i = 0; i < bytes / 8; i++) {
            uint64_t word = post->copies[count % 2][i];
            memcpy((char *)object + 8 * i, &word, sizeof word);
        }
    } while (count != post->count);
}

/* Returns whether any of the first `watched_bytes` changed. */
static bool write_post(struct post *post, const void *object, size_t bytes, size_t watched_bytes) {
    uint64_t count = post->count;
    bool has_changed = false;
    for (size_t i = 0; i < bytes / 8; i++) {
        uint64_t word = load_word((const char *)object + 8 * i);
        has_changed |= 8 * i < watched_bytes && word != post->copies[count % 2][i];
        atomic_store_explicit(&post->copies[(count + 1) % 2][i], word, memory_order_release);
    }
    post->count = count + 1;
    return has_changed;
}

static size_t whole_lines(size_t bytes) {
    return (bytes + 63) / 64 * 64;
}

struct board *board_new(const struct topology *topology, struct error *error) {
    unsigned slot_count = link_slot(topology) + 1;
    size_t fixed_bytes = sizeof(struct board) + slot_count * sizeof(struct slot),
           bytes = fixed_bytes;
    EACH_NODE (node, topology)
        bytes += whole_lines(node->traits.shared_bytes) + whole_lines(node->traits.lasting_bytes);
    struct board *board =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        error_from_errno(error, "cannot share memory");
        return NULL;
    }
    board->topology = topology;
    board->bytes = bytes;
    board->slot_count = slot_count;
    char *next = (char *)board + fixed_bytes;
    EACH_NODE (node, topology) {
        struct slot *slot = &board->slots[node->first_task];
        slot->shared = next;
        slot->lasting = next += whole_lines(node->traits.shared_bytes);
        next += whole_lines(node->traits.lasting_bytes);
    }
    bool have_bells = (board->supervisor_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0;
    for (unsigned slot = 0; slot < slot_count; slot++)
        have_bells &= (board->slots[slot].bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0;
    if (have_bells)
        return board;
    error_from_errno(error, "cannot set up %u tasks", topology->task_count);
    board_free(board);
    return NULL;
}

void board_free(struct board *board) {
    if (!board)
        return;
    close(board->supervisor_bell);
    for (unsigned slot = 0; slot < board->slot_count; slot++)
        close(board->slots[slot].bell);
    munmap(board, board->bytes);
}

void board_ring_all(struct board *board) {
    for (unsigned slot = 0; slot < board->slot_count; slot++)
        bell_ring(board->slots[slot].bell);
}

void board_post_orders(struct board *board, const struct orders *orders) {
    if (!write_post(&board->orders, orders, sizeof *orders, sizeof *orders))
        return;
    board_ring_all(board);
    bell_ring(board->supervisor_bell);
}

struct orders board_orders(const struct board *board) {
    struct orders orders;
    read_post(&board->orders, &orders, sizeof orders);
    return orders;
}

void board_post_report(struct board *board, unsigned host, const struct host_report *report) {
    if (!write_post(&board->reports[host], report, sizeof *report, sizeof *report))
        return;
    bell_ring(board->slots[link_slot(board->topology)].bell);
    bell_ring(board->supervisor_bell);
}

struct host_report board_report(const struct board *board, unsigned host) {
    struct host_report report;
    read_post(&board->reports[host], &report, sizeof report);
    return report;
}

void board_note_heard(struct board *board, unsigned host) {
    bool is_back = !board_can_reach(board, host);
    board->heard_ms[host] = clock_steady_ms();
    if (is_back)
        bell_ring(board->supervisor_bell);
}

bool board_can_reach(const struct board *board, unsigned host) {
    int64_t heard_ms = board->heard_ms[host];
    return heard_ms > 0 && clock_steady_ms() - heard_ms < OUT_OF_REACH_MS;
}

void board_post_share(struct board *board, unsigned share, const struct share_status *status) {
    write_post(&board->shares[share], status, sizeof *status, 0);
}

struct share_status board_share(const struct board *board, unsigned share) {
    struct share_status status;
    read_post(&board->shares[share], &status, sizeof status);
    return status;
}

void board_post(struct board *board, unsigned slot, const struct task_status *status) {
    board_beat(board, slot);
    if (write_post(&board->slots[slot].status, status, sizeof *status,
                   offsetof(struct task_status, account)))
        bell_ring(board->supervisor_bell);
}

struct task_status board_read(const struct board *board, unsigned slot) {
    struct task_status status;
    read_post(&board->slots[slot].status, &status, sizeof status);
    if (status.generation != EVERY_GENERATION &&
        (status.generation != board_orders(board).generation || status.generation == 0))
        return (struct task_status){.time_ms = TIME_NONE, .extent = EXTENT_EMPTY};
    return status;
}

void board_beat(struct board *board, unsigned slot) {
    atomic_fetch_add_explicit(&board->slots[slot].beats, 1, memory_order_relaxed);
}

uint64_t board_beats(const struct board *board, unsigned slot) {
    return board->slots[slot].beats;
}

void board_post_time(struct board *board, unsigned slot, struct stream_time time) {
    write_post(&board->slots[slot].time, &time, sizeof time, 0);
}

struct stream_time board_time(const struct board *board, unsigned slot) {
    struct stream_time time;
    read_post(&board->slots[slot].time, &time, sizeof time);
    return time;
}

void board_post_process(struct board *board, unsigned slot, struct process_facts facts) {
    write_post(&board->slots[slot].process, &facts, sizeof facts, 0);
}

struct process_facts board_process(const struct board *board, unsigned slot) {
    struct process_facts facts;
    read_post(&board->slots[slot].process, &facts, sizeof facts);
    return facts;
}

void board_post_failure(struct board *board, unsigned slot, const struct error *error) {
    board->slots[slot].failure = *error;
    board->slots[slot].has_failed = true;
    bell_ring(board->supervisor_bell);
}

const struct error *board_failure(const struct board *board, unsigned slot) {
    return board->slots[slot].has_failed ? &board->slots[slot].failure : NULL;
}

void board_clear_failure(struct board *board, unsigned slot) {
    board->slots[slot].has_failed = false;
}

struct account board_account(const struct board *board) {
    struct account total = {0};
    for (unsigned slot = 0; slot < board->topology->task_count; slot++) {
        struct task_status status = board_read(board, slot);
        account_add(&total, &status.account);
    }
    return total;
}

bool board_all_finished(const struct board *board) {
    for (unsigned slot = 0; slot < board->topology->task_count; slot++)
        if (board_read(board, slot).state != TASK_FINISHED)
            return false;
    return true;
}

void board_stop(struct board *board) {
    board->is_stopping = true;
    board_ring_all(board);
}

bool board_is_stopping(const struct board *board) {
    return board->is_stopping;
}

int board_bell(const struct board *board, unsigned slot) {
    return board->slots[slot].bell;
}

int board_supervisor_bell(const struct board *board) {
    return board->supervisor_bell;
}

void bell_ring(int bell) {
    eventfd_write(bell, 1);
}

void bell_silence(int bell) {
    eventfd_t rings;
    eventfd_read(bell, &rings);
}

void *board_lock_shared(struct board *board, const struct node *node) {
    pthread_mutex_lock(&board->slots[node->first_task].lock);
    return board->slots[node->first_task].shared;
}

void board_unlock_shared(struct board *board, const struct node *node) {
    pthread_mutex_unlock(&board->slots[node->first_task].lock);
}

void *board_lasting(struct board *board, const struct node *node) {
    return board->slots[node->first_task].lasting;
}

uint64_t *board_most_received(struct board *board, unsigned slot) {
    return &board->slots[slot].most_received;
}

void board_reset_shared(struct board *board) {
    pthread_mutexattr_t across_processes;
    pthread_mutexattr_init(&across_processes);
    pthread_mutexattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    /* The lock is held for less time than it takes to sleep and wake. */
    pthread_mutexattr_settype(&across_processes, PTHREAD_MUTEX_ADAPTIVE_NP);
    EACH_NODE (node, board->topology) {
        struct slot *slot = &board->slots[node->first_task];
        pthread_mutex_init(&slot->lock, &across_processes);
        memset(slot->shared, 0, node->traits.shared_bytes);
    }
}
