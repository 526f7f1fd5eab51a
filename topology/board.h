/* Memory that all processes of a run share: each task posts its status there, and the supervisor
 * its orders. It is made before they fork. */
#pragma once

#include "topology/topology.h"

enum task_state {
    TASK_STARTING,
    TASK_RUNNING,
    TASK_FINISHED, /* Its output has ended and has been consumed. It still answers requests. */
    TASK_FAILED,
};

struct task_status {
    int64_t state;
    struct account account; /* A spout counts a record once the next task has consumed it. */
    uint64_t consumed, emitted, targets;
    double fraction_done;
    int64_t time_ms;
    struct extent extent;
};

enum order {
    ORDER_WORK,
    ORDER_DRAIN, /* Spouts end, and the rest follows. */
    ORDER_STOP,
};

struct board;

/* There is a slot for each task, and after those one for the web server. */
struct board *board_new(const struct topology *topology, struct error *error);
void board_free(struct board *board);

/* Only the slot's own task may post. A change of state wakes the supervisor. */
void board_post(struct board *board, unsigned slot, const struct task_status *status);
void board_post_failure(struct board *board, unsigned slot, const struct error *error);
/* Never waits for the poster, which may be stopped or dead. */
struct task_status board_read(const struct board *board, unsigned slot);
const struct error *board_failure(const struct board *board, unsigned slot);
void board_set_pid(struct board *board, unsigned slot, int pid);
int board_pid(const struct board *board, unsigned slot);
/* The sum over all tasks. */
struct account board_account(const struct board *board);
bool board_all_finished(const struct board *board);

/* Gives an order and rings every slot's bell. */
void board_give_order(struct board *board, enum order order);
enum order board_order(const struct board *board);

/* A bell is a descriptor that is readable from when it is rung until it is silenced. */
int board_bell(const struct board *board, unsigned slot);
int board_supervisor_bell(const struct board *board);
void bell_silence(int bell);

void *board_lock_shared(struct board *board, const struct node *node);
void board_unlock_shared(struct board *board, const struct node *node);
