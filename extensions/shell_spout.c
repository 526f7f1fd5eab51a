/* Asks a program for tuples, and acks them once a checkpoint has made their effects safe. */
#include "core/time.h"
#include "extensions/acked_tuples.h"
#include "extensions/program.h"
#include "formats/writers.h"
#include "spouts/inlet.h"
#include "topology/task_place.h"

enum {
    STEP_MS = 10, /* For which it gathers a batch, and rests when there is nothing. */
    WAIT_MS = 100,
    REPLAY_TUPLES = 4096,
};

/* What outlasts a crash, for each task. */
struct lasting {
    struct program_past past;
    struct acked_past acked;
};

struct shell_source {
    struct program program;
    const struct shell_config *config;
    struct acked_tuples *acked;
    bool has_checkpoints, is_active, has_ended;
    uint64_t emitted, position;
    int64_t quiet_since_ms; /* Zero while it has tuples. */

    /* Ids as JSON, a line each: emitted since the last snapshot, before it, and after the end. */
    GString *fresh, *saved, *refused;
    int64_t pending;
};

static struct provenance next_provenance(struct shell_source *self) {
    return (struct provenance){self->position++, task_facts(self->program.task)->source};
}

static bool take(void *owner, const struct multilang_message *message, struct error *error) {
    struct shell_source *self = owner;
    if (message->command != MULTILANG_EMIT)
        return error_set(error, ERROR_INPUT, "sent an ack or a fail, which only bolts do");
    struct provenance provenance = next_provenance(self);
    bool is_wanted = !self->has_ended &&
                     (value_is_missing(&message->id) || acked_tuples_add(self->acked, message));
    if (!program_emit(&self->program, message, is_wanted ? &provenance : NULL, error))
        return false;
    self->emitted++;
    program_note_progress(&self->program);
    if (!value_is_missing(&message->id)) {
        GString *ids = self->has_ended ? self->refused : self->fresh;
        json_append_value(ids, &message->id);
        g_string_append_c(ids, '\n');
        self->pending++;
        task_gauges(self->program.task)->ackable_tuples++;
    }
    return true;
}

/* `id` is empty for a command that has none. */
static void send_command(struct shell_source *self, const char *command, struct text id) {
    GString *out = self->program.outgoing;
    char *at = stpcpy(stpcpy(buffer_reserve(out, 64 + id.length), "{\"command\":\""), command);
    at = mempcpy(stpcpy(at, id.length ? "\",\"id\":" : "\""), id.bytes, id.length);
    buffer_commit(out, stpcpy(at, "}" MULTILANG_END));
    self->program.syncs_owed++;
}

static bool wait_for_syncs(struct shell_source *self, struct error *error) {
    while (self->program.syncs_owed > 0 && !self->program.has_exited)
        if (!program_exchange(&self->program, WAIT_MS, error))
            return false;
    return true;
}

/* A program may emit in answer to any command. */
static bool settle(struct shell_source *self, struct error *error) {
    bool is_well = wait_for_syncs(self, error);
    emitter_flush(self->program.emitter);
    return is_well;
}

static bool ack_saved(struct shell_source *self, struct error *error) {
    size_t unconfirmed = 0;
    for (struct text ids = buffer_text(self->saved); ids.length > 0; self->pending--) {
        struct text id = text_take_until(&ids, '\n');
        if (self->program.has_exited)
            continue;
        send_command(self, "ack", id);
        if ((int64_t)++unconfirmed < self->config->ahead && ids.length > 0)
            continue;
        if (!wait_for_syncs(self, error))
            return false;
        acked_tuples_confirm(self->acked, self->program.has_exited ? 0 : unconfirmed);
        unconfirmed = 0;
    }
    g_string_truncate(self->saved, 0);
    return settle(self, error);
}

static void mark_saved(struct shell_source *self) {
    buffer_append(self->saved, buffer_text(self->fresh));
    g_string_truncate(self->fresh, 0);
}

static bool set_active(struct shell_source *self, bool is_active, struct error *error) {
    if (self->is_active == is_active || !self->config->activates)
        return true;
    self->is_active = is_active;
    send_command(self, is_active ? "activate" : "deactivate", text_of(""));
    self->program.is_activating = true;
    bool is_well = settle(self, error);
    self->program.is_activating = false;
    return is_well;
}

static int64_t room_for_tuples(const struct shell_source *self) {
    return self->fresh->len + self->saved->len < PROGRAM_PENDING_BYTES
               ? self->config->max_pending - self->pending
               : 0;
}

/* Asks until it has nothing, or there is enough for now. */
static bool gather(struct shell_source *self, struct error *error) {
    int64_t until_ms = clock_steady_ms() + STEP_MS;
    while (room_for_tuples(self) > 0 && !self->program.has_exited && clock_steady_ms() < until_ms) {
        uint64_t before = self->emitted;
        /* A program with nothing to emit may sleep at each request. */
        int64_t requests =
            self->quiet_since_ms ? 1 : MIN(self->config->ahead, room_for_tuples(self));
        while (requests-- > 0)
            send_command(self, "next", text_of(""));
        if (!wait_for_syncs(self, error))
            return false;
        if (self->emitted == before) {
            self->quiet_since_ms = self->quiet_since_ms ? self->quiet_since_ms : clock_steady_ms();
            break;
        }
        self->quiet_since_ms = 0;
    }
    emitter_flush(self->program.emitter);
    return true;
}

/* STEP_FINISHED once all that was acked before a restart has been emitted again. */
static enum step replay(struct shell_source *self, struct error *error) {
    for (unsigned count = 0; count < REPLAY_TUPLES; count++) {
        struct multilang_message message;
        if (!acked_tuples_replay(self->acked, &message, error))
            return STEP_FAILED;
        if (!message.command)
            return STEP_FINISHED;
        struct provenance provenance = next_provenance(self);
        if (!program_emit(&self->program, &message, &provenance, error))
            return STEP_FAILED;
    }
    emitter_flush(self->program.emitter);
    return STEP_WORKED;
}

static enum step produce(void *state, struct error *error) {
    struct shell_source *self = state;
    struct task *task = self->program.task;
    uint64_t before = self->emitted;
    enum step replayed = replay(self, error);
    if (replayed != STEP_FINISHED)
        return replayed;
    if (!set_active(self, true, error) || !gather(self, error))
        return STEP_FAILED;
    if (!self->has_checkpoints && self->fresh->len > 0) {
        mark_saved(self);
        if (!acked_tuples_keep(self->acked, error) || !ack_saved(self, error))
            return STEP_FAILED;
    }
    bool has_worked = self->emitted > before;
    bool is_full = room_for_tuples(self) <= 0;
    bool is_quiet = !has_worked && self->quiet_since_ms && !is_full;
    task_gauges(task)->awaits_commit = is_full;
    self->has_ended =
        self->program.has_exited ||
        (is_quiet && clock_steady_ms() - self->quiet_since_ms >= self->config->end_after_ms);
    task_set_caught_up(task, is_quiet && !self->program.may_exit);
    task_wait(task, -1, STEP_MS);
    return self->has_ended ? STEP_FINISHED : has_worked ? STEP_WORKED : STEP_WAITING;
}

static bool attend(void *state, int64_t *timeout_ms, struct error *error) {
    struct shell_source *self = state;
    (void)timeout_ms;
    self->has_ended |= task_place(self->program.task).has_ended;
    return task_is_taking_in(self->program.task) || set_active(self, false, error);
}

static void save(void *state, struct snapshot *snapshot) {
    struct shell_source *self = state;
    mark_saved(self);
    acked_tuples_save(self->acked, snapshot);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    return acked_tuples_restore(((struct shell_source *)state)->acked, piece, error);
}

static bool commit(void *state, struct error *error) {
    return ack_saved(state, error);
}

static void close_source(void *state) {
    struct shell_source *self = state;
    GString *unacked[] = {self->saved, self->fresh, self->refused};
    for (size_t i = 0; i < G_N_ELEMENTS(unacked); i++) {
        for (struct text ids = buffer_text(unacked[i]); ids.length > 0;)
            send_command(self, "fail", text_take_until(&ids, '\n'));
        g_string_free(unacked[i], TRUE);
    }
    program_destroy(&self->program);
    acked_tuples_free(self->acked);
    g_free(self);
}

static struct acked_tuples *open_acked(struct task *task, struct lasting *lasting,
                                       struct error *error) {
    if (task_place(task).has_checkpoints)
        return acked_tuples_open(NULL, &lasting->acked, error);
    g_autofree char *name = topology_task_name(task_place(task).topology, task_place(task).number);
    g_autofree char *folder = g_build_filename(task_facts(task)->data_folder, "acked", NULL);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return folder_make(folder, error) ? acked_tuples_open(path, &lasting->acked, error) : NULL;
}

static void *open_source(const void *pointer, struct task *task, struct error *error) {
    const struct shell_config *config = pointer;
    struct lasting *lasting = (struct lasting *)task_lasting(task) + task_facts(task)->index;
    struct acked_tuples *acked = open_acked(task, lasting, error);
    if (!acked)
        return NULL;
    struct shell_source *self = g_new(struct shell_source, 1);
    *self = (struct shell_source){{config, task, &lasting->past, take, self},
                                  config,
                                  acked,
                                  task_place(task).has_checkpoints,
                                  .position = position_at((uint64_t)clock_wall_ms()),
                                  .fresh = g_string_new(NULL),
                                  .saved = g_string_new(NULL),
                                  .refused = g_string_new(NULL)};
    bool has_started = program_start(&self->program, error);
    self->program.may_exit = config->end_after_ms != DURATION_FOREVER_MS;
    if (has_started)
        return self;
    close_source(self);
    return NULL;
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct shell_config *config = pointer;
    traits->is_endless = traits->is_live = config->end_after_ms == DURATION_FOREVER_MS;
    traits->lasting_bytes = LIMIT_PARALLELISM * sizeof(struct lasting);
    return program_describe(config, inflow, traits, error);
}

#define AT(member) offsetof(struct shell_config, member)

static const struct option_spec options[] = {
    {"program", OPTION_GROUP, .group = program_options},
    {"end_after", OPTION_CUSTOM, AT(end_after_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never", .default_text = "never",
     .help = "Its input ends once it has had nothing for so long, or exits with status 0."},
    {"ahead", OPTION_INTEGER, AT(ahead), .min = 1, .max = 4096, .default_text = "1",
     .help = "How many commands it gets at once. More is faster, if its library queues them."},
    {"activate", OPTION_FLAG, AT(activates), .default_text = "true",
     .help = "Send activate and deactivate, which old libraries do not answer."},
    {0},
};

const struct component shell_spout = {
    .name = "shell",
    .summary = "Emits the tuples of a program that speaks Apache Storm's multilang protocol.",
    .options = options,
    .config_size = sizeof(struct shell_config),
    .runs_own_code = true,
    .prepare = declaration_prepare,
    .release = declaration_release,
    .describe = describe,
    .open = open_source,
    .close = close_source,
    .produce = produce,
    .attend = attend,
    .snapshot = save,
    .restore = restore,
    .commit = commit,
};
