/* A running multilang program: all that spouts and bolts have in common. It reads while it writes,
 * so full pipes block nobody. Each failure names the task. */
#pragma once

#include "extensions/emitter.h"
#include "extensions/shell.h"
#include "formats/multilang.h"
#include "io/folder.h"
#include "io/process.h"

enum {
    PROGRAM_PENDING_BYTES = 64 << 20, /* Of what is waiting to be acked. */
};

/* What a task's program has done in this run, so in lasting memory. */
struct program_past {
    /* Until it has, a failure to is a mistake in the topology, which no restart would mend. */
    bool has_shaken_hands, has_emitted;
    bool has_failed_in_drain; /* The run was told to end, so it gets only one more try. */
};

struct program {
    /* The owner sets these before program_start(). take() gets each emit, ack and fail. */
    const struct shell_config *config;
    struct task *task;
    struct program_past *past;
    bool (*take)(void *owner, const struct multilang_message *message, struct error *error);
    void *owner;

    /* The owner keeps these up to date. */
    GString *outgoing;   /* Whole messages. */
    unsigned syncs_owed; /* Each sync lowers it. */
    size_t acks_owed;    /* While either is owed, the program must make progress. */
    bool may_exit;       /* With status 0. */
    bool is_activating;  /* For the advice that goes with a hang. */

    char *name; /* Of the task. */
    struct emitter *emitter;
    bool has_exited, has_hung;
    int64_t heard_ms; /* When it last wrote. */

    struct piped_process process;

    /* Private. */
    struct folder pid_folder;
    struct multilang_reader *reader;
    GString *consumers, *error_line, *last_words;
    size_t written_bytes, last_read_bytes;
    int64_t stalled_ms, last_owed_ms;
    bool is_open, was_killed, has_shaken_hands, errors_have_ended, has_just_complained;
    bool waits_for_task_ids;
};

/* Starts it and shakes hands. Call program_destroy() even if this fails. */
bool program_start(struct program *program, struct error *error);
void program_destroy(struct program *program);

/* Sends what it can and takes in what has come, waiting so long for either. */
bool program_exchange(struct program *program, int wait_ms, struct error *error);

static inline size_t program_unsent_bytes(const struct program *program) {
    return program->outgoing->len - program->written_bytes;
}

/* For take(): passes an emit on, and answers it. Without a provenance it only answers. */
bool program_emit(struct program *program, const struct multilang_message *message,
                  const struct provenance *provenance, struct error *error);

/* It has acked something, so its time starts again. */
static inline void program_note_progress(struct program *program) {
    program->stalled_ms = program->last_owed_ms = 0;
}

/* Sends what is left, closes its input, and kills it unless it soon exits. It is heard no more. */
void program_dismiss(struct program *program);

/* The part of a component's describe() and options that both kinds share. */
bool program_describe(const struct shell_config *config, const struct inflow *inflow,
                      struct traits *traits, struct error *error);
extern const struct option_spec program_options[];
