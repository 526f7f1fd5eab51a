#include "topology/board.h"

#include "core/time.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STATUS_WORDS = sizeof(struct task_status) / sizeof(uint64_t)
};

/* Posts alternate between two copies, so the one that `posts` points to is always whole. */
struct slot {
    _Alignas(64) atomic_uint_fast64_t posts;
    _Atomic uint64_t copies[2][STATUS_WORDS];
    int bell;
    atomic_int pid;
    struct error failure;
    pthread_mutex_t lock; /* With `shared`, used in a node's first slot only. */
    void *shared;
};

struct board {
    size_t bytes;
    unsigned task_count;
    int supervisor_bell;
    atomic_int order;
    struct slot slots[];
};

static size_t whole_lines(size_t bytes) {
    return (bytes + 63) / 64 * 64;
}

struct board *board_new(const struct topology *topology, struct error *error) {
    size_t fixed_bytes = sizeof(struct board) + (topology->task_count + 1) * sizeof(struct slot);
    size_t bytes = fixed_bytes;
    EACH_NODE (node, topology)
        bytes += whole_lines(node->traits.shared_bytes);
    struct board *board =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        error_from_errno(error, "cannot share memory");
        return NULL;
    }
    board->bytes = bytes;
    board->task_count = topology->task_count;

    pthread_mutexattr_t across_processes;
    pthread_mutexattr_init(&across_processes);
    pthread_mutexattr_setpshared(&across_processes, PTHREAD_PROCESS_SHARED);
    /* The lock is held for less time than it takes to sleep and wake. */
    pthread_mutexattr_settype(&across_processes, PTHREAD_MUTEX_ADAPTIVE_NP);
    char *shared = (char *)board + fixed_bytes;
    EACH_NODE (node, topology) {
        pthread_mutex_init(&board->slots[node->first_task].lock, &across_processes);
        board->slots[node->first_task].shared = shared;
        shared += whole_lines(node->traits.shared_bytes);
    }

    bool have_bells = (board->supervisor_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0;
    for (unsigned slot = 0; slot <= board->task_count; slot++) {
        have_bells &= (board->slots[slot].bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0;
        board_post(board, slot,
                   &(struct task_status){.time_ms = TIME_NONE, .extent = EXTENT_EMPTY});
    }
    if (have_bells)
        return board;
    error_from_errno(error, "cannot set up %u tasks", board->task_count);
    board_free(board);
    return NULL;
}

void board_free(struct board *board) {
    close(board->supervisor_bell);
    for (unsigned slot = 0; slot <= board->task_count; slot++)
        close(board->slots[slot].bell);
    munmap(board, board->bytes);
}

void board_post(struct board *board, unsigned index, const struct task_status *status) {
    struct slot *slot = &board->slots[index];
    bool state_changed = board_read(board, index).state != status->state;
    uint64_t post = slot->posts + 1;
    for (size_t i = 0; i < STATUS_WORDS; i++)
        atomic_store_explicit(&slot->copies[post % 2][i], load_word((const char *)status + 8 * i),
                              memory_order_release);
    slot->posts = post;
    if (state_changed)
        eventfd_write(board->supervisor_bell, 1);
}

struct task_status board_read(const struct board *board, unsigned index) {
    const struct slot *slot = &board->slots[index];
    union {
        uint64_t words[STATUS_WORDS];
        struct task_status status;
    } copy;
    uint64_t post;
    do {
        post = slot->posts;
        for (size_t i = 0; i < STATUS_WORDS; i++)
            copy.words[i] = slot->copies[post % 2][i];
    } while (post != slot->posts);
    return copy.status;
}

void board_post_failure(struct board *board, unsigned slot, const struct error *error) {
    struct task_status status = board_read(board, slot);
    board->slots[slot].failure = *error;
    status.state = TASK_FAILED;
    board_post(board, slot, &status);
}

const struct error *board_failure(const struct board *board, unsigned slot) {
    return board_read(board, slot).state == TASK_FAILED ? &board->slots[slot].failure : NULL;
}

void board_set_pid(struct board *board, unsigned slot, int pid) {
    board->slots[slot].pid = pid;
}

int board_pid(const struct board *board, unsigned slot) {
    return board->slots[slot].pid;
}

struct account board_account(const struct board *board) {
    struct account total = {0};
    for (unsigned slot = 0; slot < board->task_count; slot++) {
        struct task_status status = board_read(board, slot);
        account_add(&total, &status.account);
    }
    return total;
}

bool board_all_finished(const struct board *board) {
    for (unsigned slot = 0; slot < board->task_count; slot++)
        if (board_read(board, slot).state != TASK_FINISHED)
            return false;
    return true;
}

void board_give_order(struct board *board, enum order order) {
    board->order = (int)order;
    for (unsigned slot = 0; slot <= board->task_count; slot++)
        eventfd_write(board->slots[slot].bell, 1);
}

enum order board_order(const struct board *board) {
    return board->order;
}

int board_bell(const struct board *board, unsigned slot) {
    return board->slots[slot].bell;
}

int board_supervisor_bell(const struct board *board) {
    return board->supervisor_bell;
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
