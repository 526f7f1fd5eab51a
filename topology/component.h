/* The interface of spouts and bolts. Each kind is one const descriptor; each running copy of one is
 * a task, whose hooks are all called on one thread. */
#pragma once

#include "core/account.h"
#include "core/batch.h"
#include "core/options.h"
#include "core/time.h"
#include "geo/grid.h"
#include "store/snapshot.h"
#include "store/summary.h"

struct combiner;
struct held_setup;
struct output;
struct read_options;
struct task;

/* Stream time. Both are TIME_NONE until there has been a timed report. */
struct stream_time {
    int64_t reported_ms; /* How far the reports have got. It never goes back. */
    int64_t now_ms;      /* The same, plus how long a live feed has been silent since. */
};

static inline bool stream_time_before(struct stream_time a, struct stream_time b) {
    return a.reported_ms < b.reported_ms || (a.reported_ms == b.reported_ms && a.now_ms < b.now_ms);
}

enum {
    OWN_CLOCKS = 32, /* Any further spouts share the last clock, which shows stream time. */
    CLOCK_COUNT
};

/* The time of each spout by itself. Targets age by these, so that a feed that is behind, ahead or
 * catching up neither expires nor freezes those of another. */
struct clocks {
    struct stream_time of[CLOCK_COUNT];
};

static inline unsigned clock_of(uint8_t source) {
    return MIN(source, OWN_CLOCKS);
}

static inline struct clocks clocks_all_at(struct stream_time time) {
    struct clocks clocks;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        clocks.of[clock] = time;
    return clocks;
}

#define CLOCKS_START clocks_all_at((struct stream_time){TIME_NONE, TIME_NONE})

struct grid_traits {
    struct box area; /* Not set if it follows from the data. */
    struct grid_size size;
    unsigned measures; /* A bit for each enum measure. */
};

#define PIPE_IDENTITY "a pipe" /* Never the same input twice. */

enum {
    MOST_SIDES = 2
};

/* How the records of one side of a bolt must be shared out among its tasks. */
struct sharing {
    /* Equal values of these reach one task. NULL, or they end with NULL. */
    const char *const *keys;
    bool is_broadcast; /* Every task gets them all, unless their stream is grouped by the keys. */
    bool is_table;     /* It is only looked up in, for each record of the other side by itself. */
    bool looks_up;     /* It is that other side, so any task with the whole table would do. */
};

/* What the engine must know about one configuration of a component. */
struct traits {
    unsigned needs;                   /* The parts of its input that a bolt reads. */
    const char *const *needed_fields; /* If it reads only some of them. It ends with NULL. */
    unsigned gives;                   /* The parts that its output can have; none for a sink. */
    bool passes_rows_on; /* Its output is its input, so it also needs what its consumers need. */
    bool picks_rows;     /* It passes on only some, so its output has bounds of its own. */
    bool changes_ids;    /* Its output's ids need not be those of its input. */
    bool changes_times;  /* Nor its times, so stream time starts anew from them, as at a spout. */
    bool is_keyed_by_id; /* All of a target's reports must reach the same task. */
    bool needs_order;    /* Those of a live queue must also come in their order. */
    struct sharing sharing[MOST_SIDES];
    const struct combiner *combiner; /* See combiner.h. */
    bool is_single;                  /* It works only as one task. */
    bool needs_whole_input;          /* Several tasks may share it, but not several runs. */
    bool is_live;                    /* A spout whose time runs on while it is silent. */
    bool is_endless;                 /* A spout that ends only when it is told to. */
    bool sorts_by_time; /* It waits for its input to end, and sets stream time itself. */
    bool writes_standard_output, writes_queue;
    bool logs_events, delivers_events; /* It writes the event log; it carries it to a consumer. */
    bool cannot_replay;                /* A spout that cannot read its input again after a crash. */
    bool holds_input; /* It cannot save its state, so after a crash it gets all its input again. */
    bool repeats_output;  /* It emits only at the end, and after a crash emits everything again. */
    const char *identity; /* What its saved state is good for. It must be interned. Parts are joined
                             by " + ". */
    /* Unless zero, a spout has this many tasks, each with an input and a stream time of its own.
     * If it is endless, even an idle one holds time back. */
    unsigned partition_count;
    size_t lasting_bytes;              /* See task_lasting(). */
    size_t shared_bytes;               /* See task_lock_shared(). */
    struct grid_traits grid;           /* For a bolt that keeps a grid. */
    const struct redis_address *queue; /* For a spout that reads one. */
    const char *const
        *fields; /* All that its output can have, ending with NULL; or NULL if that is not known. */
    /* Of records with no position: the same after those of id and t that they have, or NULL. */
    const char *const *plain_columns;
    const struct extent *extent;       /* Of all its output, if known; only for extent_bounds(). */
    struct summary_traits summary;     /* For a bolt. */
    const GPtrArray *paths;            /* Of the files that a spout reads. */
    const char *history_folder;        /* The data directory that a spout reads. */
    const GPtrArray *zones;            /* The first zones of a bolt that can take edits of them. */
    const struct read_options *posted; /* For a spout that reads what is posted to the server. */
    int64_t expire_ms; /* Of a spout's targets, or zero to leave that to the bolts. */
};

/* What flows into one side of a bolt. */
struct side_inflow {
    unsigned streams, parts;
    bool is_endless;
    const char *const *fields; /* As in the traits, if it has one stream. */
};

#define OUT_OF_ORDER_ADVICE                                                                        \
    "zones, proximity, windows, cleaning and the measure seconds need reports in order, which "    \
    "several readers of one Redis stream lose; use one reader, or a queue with partitions=N"

/* What flows into a bolt, and whether anything flows on. */
struct inflow {
    unsigned parts;
    bool is_endless, is_in_time_order, has_consumers;
    bool is_out_of_order;    /* Several tasks share a live stream that feeds it. */
    bool is_read_again;      /* After a crash, from a spout that can replay. */
    bool is_from_one_reader; /* Straight from a spout with one task. */
    bool is_chained;      /* It runs as in chain.h, so nothing is saved and it needs no identity. */
    const char *identity; /* Of all that feeds it. */
    struct grid_traits grid;   /* If it is the cells of one grid. */
    const char *const *fields; /* These three as in the traits, if it has one input. */
    const char *const *plain_columns;
    const struct extent *extent;
    struct side_inflow sides[MOST_SIDES];
};

enum step {
    STEP_FAILED,
    STEP_WORKED,
    STEP_WAITING, /* For what task_wait() named. */
    STEP_FINISHED,
};

struct component {
    const char *name;
    const char *summary;
    const struct option_spec *options;
    size_t config_size;

    /* Optional. The names of a bolt's sides, such as left and right, ending with NULL. Each stream
     * leads to one, and brings those of the needed parts that it has. */
    const char *const *sides;
    /* Optional. The name of a second output, for rows that it sets aside. They have the parts
     * that all its inputs have. */
    const char *aside;

    /* It runs users' code, which is expected to crash. A topology that has any keeps its pipes and
     * holds standard output back, so that its tasks can always start again. */
    bool runs_own_code;

    /* Optional. Before anything else, it gets ready what all its tasks share, and keeps that in the
     * configuration until release(), which is called even if it failed. */
    bool (*prepare)(void *config, struct error *error);
    void (*release)(void *config);

    /* Optional, for a spout that cannot replay. With users' code, the supervisor calls it before
     * any task starts, and from then on the spout can. release() undoes it. */
    bool (*keep_input)(void *config, struct error *error);

    /* Fills zeroed traits, or fails if the options do not go together or do not suit the input. */
    bool (*describe)(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error);

    /* The configuration and the task outlive the state that this returns. NULL on failure. */
    void *(*open)(const void *config, struct task *task, struct error *error);
    void (*close)(void *state);

    /* Only bolts have this. The batch is valid during the call. */
    bool (*consume)(void *state, const struct batch *batch, struct error *error);

    /* Optional. Stream time has moved, or a batch has been consumed. */
    void (*advance)(void *state, struct stream_time time);

    /* Optional, for a bolt that may have much to emit for one message. It is called after
     * advance(), and then whenever the consumers keep up, until it returns STEP_FINISHED. Until
     * then the batch stays valid, and neither input, checkpoints nor the bolt's own stream time
     * move on. */
    enum step (*catch_up)(void *state, struct error *error);

    /* Does a bounded piece of work, such as emitting one batch. It is a spout's whole life; a
     * bolt's is called once all its input has ended, and from then on advance() and catch_up() are
     * not. Optional for bolts. */
    enum step (*produce)(void *state, struct error *error);

    /* Optional, for a bolt with work of its own under way. It is called between other hooks, and
     * again within `timeout_ms` if it lowers that. */
    bool (*attend)(void *state, int64_t *timeout_ms, struct error *error);

    /* Optional. Answers a request from the control channel. Returning false keeps the request
     * waiting: it is put again after each piece of work, until it is answered, or replaced by
     * another from the same asker. */
    bool (*answer)(void *state, struct text request, GString *reply);

    /* Optional, and all that a component does about crashes. snapshot() saves its state between two
     * pieces of work. After open(), restore() gets the pieces of the last checkpoint that reach
     * this task, and the input goes on from exactly there. commit() says that the last snapshot
     * will not be undone, so that effects on the outside can follow. */
    void (*snapshot)(void *state, struct snapshot *snapshot);
    bool (*restore)(void *state, struct piece piece, struct error *error);
    bool (*commit)(void *state, struct error *error);
};

static inline bool component_is_spout(const struct component *component) {
    return !component->consume;
}

static inline const char *component_kind(const struct component *component) {
    return component_is_spout(component) ? "spout" : "bolt";
}

/* What a task's hooks may call. */

/* Never blocks: the engine gives a task more work only while its consumers keep up. */
void task_emit(struct task *task, const struct batch *batch);

/* The same for the second output. The batch has at least the facts' `aside_parts`. */
void task_set_aside(struct task *task, const struct batch *batch);

/* Whether its consumers are keeping up. attend() must ask before it emits. */
bool task_has_credit(const struct task *task);

/* In consume(): whether the batch was made by the bolt's combiner. */
bool task_input_is_combined(const struct task *task);

/* In consume(): the side that the batch came to. */
unsigned task_side(const struct task *task);
bool task_side_has_ended(const struct task *task, unsigned side);

/* Counts a record that is lost, and unless there is a flood, logs it and keeps it as a dead letter.
 */
void task_lose(struct task *task, enum loss loss, const char *place, const char *cause,
               struct text record);

/* In a flood of such losses, counts one and returns true. That spares describing it for
 * task_lose(), which would do no more. */
bool task_lose_in_flood(struct task *task, enum loss loss);

/* Only counts records that are lost as a matter of routine. */
void task_pass_over_many(struct task *task, enum loss loss, uint64_t count);

static inline void task_pass_over(struct task *task, enum loss loss) {
    task_pass_over_many(task, loss, 1);
}

/* Before STEP_WAITING: call again when `descriptor` (or -1) is readable, or after `timeout_ms` (or
 * -1). */
void task_wait(struct task *task, int descriptor, int64_t timeout_ms);

/* A live spout says whether it has read all that there is. Time runs on only then. */
void task_set_caught_up(struct task *task, bool is_caught_up);
/* For a bolt that sorts by time. */
void task_set_time(struct task *task, int64_t time_ms);

/* The stream time of its output. A spout may move that on to another task's. */
struct stream_time task_time(const struct task *task);
void task_follow_time(struct task *task, struct stream_time time);
/* On a node of a cluster: the furthest of any partition, as far as this node has heard. */
struct stream_time task_cluster_time(const struct task *task);

/* How far each spout has got in a bolt's input. It follows the last message, and stays in place. */
const struct clocks *task_clocks(const struct task *task);

/* For a bolt that holds records back: until the next call, the stream time of its output does not
 * pass this. TIME_NONE keeps it where it is. */
void task_limit_time(struct task *task, int64_t most_ms);

/* A hook that takes long calls this now and then, so as not to be taken for hung. */
void task_show_life(struct task *task);

/* Opens a sink's file or standard output, as in output.h. Standard output may be held, for which
 * the lasting memory must be a struct held_progress. */
struct output *task_open_output(struct task *task, const char *path, bool grows,
                                struct error *error);

/* For the output that the sink's task of that index holds back, as in held_output.h. The lasting
 * memory must be a struct held_progress for each task. */
struct held_setup task_held_setup(struct task *task, unsigned index);

/* Call before writing output. Once some has gone to a queue, or to standard output without being
 * held, the run cannot start over. */
void task_will_write(struct task *task);

/* False once a source has been paused or has ended, or the run is ending. */
bool task_is_taking_in(const struct task *task);

/* The run was told to end, so input that has ended may have been cut short. */
bool task_is_draining(const struct task *task);

/* When the records that a spout is about to emit entered its queue. */
void task_set_queued_time(struct task *task, int64_t queued_ms);

/* What a task says of itself, for status pages and the supervisor. */
struct task_gauges {
    uint64_t targets;
    double fraction_done;

    uint64_t late, untracked; /* Reports that fences have passed over. */
    /* The last edit of zones that it has read, that it has applied, and that is in a checkpoint. */
    uint64_t read_edit, applied_edit, settled_edit;
    uint64_t cannot_tidy;          /* Its history. */
    uint64_t duplicates, unstored; /* Reports that it has left out of its history. */

    uint64_t delivered_event; /* Its consumer has all of the event log up to this number. */
    uint64_t missed_events, failed_deliveries, consumer_is_failing;

    uint64_t has_found_culprit; /* It fails on a record that it will leave out: no crash loop. */

    /* Of a spout that acks at each commit: how many it has had to ack, and whether it can take
     * no more until the next. */
    uint64_t ackable_tuples, awaits_commit;

    uint64_t source_is_down;
    uint64_t backlog_entries; /* Waiting in its queue. */
    uint64_t trimmed_entries; /* That someone else deleted from its queue before they were read. */
};

struct task_gauges *task_gauges(struct task *task);

/* The tasks of one spout or bolt share `shared_bytes` of memory, zero at first, across processes.
 */
void *task_lock_shared(struct task *task);
void task_unlock_shared(struct task *task);
/* A spout whose tasks share a cursor must not move it while this holds, or the checkpoint would
 * fall at no one place in its input. */
bool task_owes_checkpoint(const struct task *task);

/* From snapshot(): the checkpoint must wait for something that is being written elsewhere. The task
 * goes on, and says later, with 0 or an errno, how that went: ECANCELED if it has logged the cause.
 */
void task_hold_checkpoint(struct task *task);
void task_release_checkpoint(struct task *task, int error_number);

/* `lasting_bytes` of memory for a single task, zero at first, that a restart leaves as it is. */
void *task_lasting(struct task *task);

struct task_facts {
    unsigned index, count; /* Among the tasks of its spout or bolt. */
    uint8_t source;        /* A spout's number. */
    uint64_t own_clocks;   /* A bit for each clock that may differ from stream time. */
    unsigned input_parts, output_parts;
    bool has_aside; /* A stream leads from its second output. */
    unsigned aside_parts;
    bool is_resuming;        /* restore() will be called. */
    const char *store_id;    /* Names the data directory that keeps its state; NULL if none does. */
    const char *data_folder; /* Private to the run, or NULL. */
    bool is_durable;         /* That folder outlasts the run. */
    uint64_t epoch;          /* Of its lease, in a cluster; else zero. */
    const int64_t *source_expire_ms;  /* Each spout's own, by its number. */
    struct summary_traits summary;    /* Of its consumer, if it has only one. */
    const char *const *needed_fields; /* Likewise. Its output may leave out the others. */
    bool is_viewed;                   /* The web server shows its grid. */
    bool takes_edits;                 /* The web server edits its zones. */
    bool is_served;                   /* The web server runs on after its input has ended. */
    bool is_with_own_code;            /* Its topology runs users' code. */
    bool is_live_and_restored;        /* So it has checkpoints, with or without a data directory. */
    struct inflow inflow;
};

const struct task_facts *task_facts(const struct task *task);

/* The bounds of all reports that the spouts upstream have emitted so far. */
const struct extent *task_extent(const struct task *task);
