#include "extensions/program.h"

#include "core/time.h"
#include "extensions/handshake.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    LINE_BYTES = 1024,
    LAST_WORDS_BYTES = 200,
    GRACE_MS = 700,
    WAIT_MS = 100,
    START_MS = 30000,
    LONGEST_STEP_MS = 2000, /* More means that the whole run was suspended. */
    LEVEL_INFO = 2,
    NAP_US = 500,
    NAP_TUPLES = 256, /* Enough to keep a program busy for that long. */
};

static void pass_on(struct program *self, struct text line, bool is_complaint) {
    log_line("%s: %.*s", self->name, (int)MIN(line.length, INT_MAX), line.bytes);
    line = text_trim(line);
    if (is_complaint && line.length > 0)
        buffer_append(g_string_truncate(self->last_words, 0),
                      (struct text){line.bytes, MIN(line.length, LAST_WORDS_BYTES)});
}

static void end_error_line(struct program *self) {
    if (self->error_line->len > 0)
        pass_on(self, buffer_text(self->error_line), true);
    g_string_truncate(self->error_line, 0);
}

/* Logs its standard error line by line. */
static void read_errors(struct program *self) {
    char bytes[READ_BYTES];
    ssize_t length = read(self->process.errors, bytes, sizeof bytes);
    self->errors_have_ended = length == 0;
    for (ssize_t i = 0; i < length; i++) {
        if (bytes[i] != '\n')
            g_string_append_c(self->error_line, bytes[i]);
        if (bytes[i] == '\n' || self->error_line->len == LINE_BYTES)
            end_error_line(self);
    }
    if (self->process.pid == 0)
        end_error_line(self);
}

/* Completes an error that says what the program did. Most have the supervisor start again. */
static bool give_up(struct program *self, struct error *error) {
    struct error deed = *error;
    process_finish(&self->process, 0);
    read_errors(self);
    bool may_restart =
        (self->past->has_shaken_hands || self->was_killed) && !self->past->has_failed_in_drain;
    self->past->has_failed_in_drain = task_is_draining(self->task);
    enum error_kind kind = deed.kind == ERROR_CONFIG ? ERROR_CONFIG
                           : may_restart             ? ERROR_UNAVAILABLE
                                                     : ERROR_IO;
    return error_set(error, kind, "%s: the program %s %s%s%s", self->name,
                     (const char *)self->config->command->pdata[0], deed.message,
                     self->last_words->len ? "; its last words: " : "", self->last_words->str);
}

static bool take_end(struct program *self, struct error *error) {
    int status = process_finish(&self->process, GRACE_MS);
    self->was_killed = status != -1 && WIFSIGNALED(status);
    /* Storm's own libraries report an exception and then exit with 0. */
    self->has_exited = status == 0 && self->may_exit && !self->has_just_complained;
    if (self->has_exited)
        read_errors(self);
    return self->has_exited ||
           (status == -1 ? error_set(error, ERROR_IO, "closed its output")
            : self->was_killed
                ? error_set(error, ERROR_IO, "was killed: %s", g_strsignal(WTERMSIG(status)))
                : error_set(error, ERROR_IO, "exited with status %d", WEXITSTATUS(status)));
}

static void take_log(struct program *self, const struct multilang_message *message) {
    struct text text = message->text.tag == VALUE_ABSENT ? text_of("") : message->text.text;
    self->has_just_complained |= message->command == MULTILANG_ERROR;
    if (message->level.tag == VALUE_DECIMAL && message->level.number < LEVEL_INFO)
        return;
    while (text.length > 0)
        pass_on(self, text_take_until(&text, '\n'), message->command == MULTILANG_ERROR);
}

static bool take_message(struct program *self, const struct multilang_message *message,
                         struct error *error) {
    switch (message->command) {
    case MULTILANG_PID:
        self->has_shaken_hands = self->past->has_shaken_hands = true;
        program_note_progress(self);
        return true;
    case MULTILANG_SYNC:
        self->syncs_owed -= self->syncs_owed > 0;
        if (self->acks_owed == 0)
            program_note_progress(self);
        return true;
    case MULTILANG_LOG:
    case MULTILANG_ERROR:
        take_log(self, message);
        return true;
    case MULTILANG_METRICS:
        return true;
    default:
        self->has_just_complained = false;
        return self->take(self->owner, message, error);
    }
}

static bool read_output(struct program *self, bool is_gone, struct error *error) {
    char bytes[READ_BYTES];
    ssize_t length = read(self->process.output, bytes, sizeof bytes);
    if (length <= 0)
        return (length < 0 && errno == EAGAIN && !is_gone) || take_end(self, error);
    self->heard_ms = clock_steady_ms();
    self->last_read_bytes = (size_t)length;
    multilang_reader_add(self->reader, (struct text){bytes, (size_t)length});
    for (struct multilang_message message; multilang_reader_next(self->reader, &message, error);)
        if (!message.command || !take_message(self, &message, error))
            return !message.command;
    return false;
}

/* If it has closed its input, its output will tell why. */
static void write_input(struct program *self) {
    size_t unsent = program_unsent_bytes(self);
    if (unsent == 0)
        return;
    ssize_t length = write(self->process.input, self->outgoing->str + self->written_bytes, unsent);
    self->written_bytes += length >= 0 ? (size_t)length : errno == EAGAIN ? 0 : unsent;
    if (self->written_bytes >= self->outgoing->len / 2) {
        g_string_erase(self->outgoing, 0, (gssize)self->written_bytes);
        self->written_bytes = 0;
    }
}

static bool check_pace(struct program *self, struct error *error) {
    int64_t now_ms = clock_steady_ms();
    bool owes = !self->has_shaken_hands || self->syncs_owed > 0 || self->acks_owed > 0;
    self->stalled_ms = owes && self->last_owed_ms
                           ? self->stalled_ms + MIN(now_ms - self->last_owed_ms, LONGEST_STEP_MS)
                           : 0;
    self->last_owed_ms = owes ? now_ms : 0;
    if (program_unsent_bytes(self) > 2 * PROGRAM_PENDING_BYTES)
        return error_set(error, ERROR_IO, "does not read its input");
    int64_t patience_ms = MAX(self->config->timeout_ms, self->has_shaken_hands ? 0 : START_MS);
    self->has_hung = self->stalled_ms > patience_ms;
    if (!self->has_hung)
        return true;
    return error_set(
        error, ERROR_IO, "hung: for %g s it %s", (double)patience_ms / SECOND_MS,
        !self->has_shaken_hands ? "did not answer the handshake"
        : self->syncs_owed == 0 ? "acked nothing (if it never does, set \"acks\": false)"
        : self->is_activating   ? "sent no sync (if its library is old, set \"activate\": false)"
                                : "sent no sync");
}

bool program_exchange(struct program *self, int wait_ms, struct error *error) {
    if (self->has_exited)
        return true;
    size_t unsent = program_unsent_bytes(self);
    write_input(self);
    bool has_sent_all = unsent > READ_BYTES && program_unsent_bytes(self) == 0;
    /* Most libraries flush each message, and waking a reader for each would slow them. */
    if (wait_ms > 0 && !has_sent_all && !self->waits_for_task_ids && self->acks_owed > NAP_TUPLES &&
        self->last_read_bytes < READ_BYTES / 2)
        g_usleep(NAP_US);
    struct pollfd pipes[] = {{self->process.output, POLLIN},
                             {self->errors_have_ended ? -1 : self->process.errors, POLLIN},
                             {program_unsent_bytes(self) ? self->process.input : -1, POLLOUT},
                             {self->process.ended, POLLIN}};
    poll(pipes, G_N_ELEMENTS(pipes), has_sent_all ? 0 : wait_ms);
    task_show_life(self->task);
    if (pipes[1].revents)
        read_errors(self);
    /* Its children may keep its output open after it has gone. */
    bool is_well =
        !(pipes[0].revents || pipes[3].revents) || read_output(self, pipes[3].revents, error);
    return (is_well && check_pace(self, error)) || give_up(self, error);
}

static bool find_consumer(const struct program *self, int64_t id, unsigned *number) {
    struct task_place place = task_place(self->task);
    EACH_STREAM (stream, place.topology)
        for (unsigned i = 0; stream->from == place.node && i < stream->to->parallelism; i++)
            if (storm_task_id(*number = stream->to->first_task + i) == id)
                return true;
    return false;
}

bool program_emit(struct program *self, const struct multilang_message *message,
                  const struct provenance *provenance, struct error *error) {
    const GArray *declared = self->config->declaration.streams;
    const struct declared_stream *streams = (void *)declared->data;
    bool is_named = message->stream.tag == VALUE_TEXT && message->stream.text.length > 0;
    unsigned stream = 0, consumer = ANY_TASK;
    enum error_kind kind = self->past->has_emitted ? ERROR_INPUT : ERROR_CONFIG;
    while (is_named && !text_equal(message->stream.text, text_of(streams[stream].name)))
        if (++stream == declared->len)
            return error_set(error, kind, "emitted to \"%.*s\", which is not among its \"streams\"",
                             TEXT_QUOTE(message->stream.text));
    if (message->count != g_strv_length(streams[stream].fields))
        return error_set(error, kind, "emitted %.*s, but %s declares %u fields",
                         TEXT_QUOTE(message->tuple.text), stream ? "its stream" : "\"emits\"",
                         g_strv_length(streams[stream].fields));
    if (!value_is_missing(&message->task) && !find_consumer(self, message->task.number, &consumer))
        return error_set(error, kind, "emitted to task %.*s, to which no stream leads",
                         TEXT_QUOTE(message->task.text));
    /* Tasks share its cache line. */
    if (kind == ERROR_CONFIG)
        self->past->has_emitted = true;
    self->waits_for_task_ids |= message->needs_task_ids;
    if (message->needs_task_ids)
        buffer_append(self->outgoing, buffer_text(self->consumers));
    if (provenance) {
        emitter_aim(self->emitter, consumer);
        emitter_add(self->emitter, stream, message->values, *provenance);
    }
    return true;
}

bool program_start(struct program *self, struct error *error) {
    struct task_place place = task_place(self->task);
    g_auto(GStrv) arguments = texts_to_list(self->config->command);
    self->name = topology_task_name(place.topology, place.number);
    self->emitter = emitter_new(&self->config->declaration, self->task);
    self->reader = multilang_reader_new();
    self->outgoing = g_string_new(NULL);
    self->consumers = g_string_new(NULL);
    self->error_line = g_string_new(NULL);
    self->last_words = g_string_new(NULL);
    handshake_write_consumers(self->consumers, place);
    g_string_append(self->consumers, MULTILANG_END);
    self->is_open =
        folder_open_temporary(&self->pid_folder, error) &&
        process_open(&self->process, (const char **)arguments, self->config->folder, error);
    if (!self->is_open)
        return error_prefix(error, "%s%s", self->name,
                            !arguments[1] && strchr(*arguments, ' ')
                                ? ": command must be a list of words, as no shell reads it"
                                : "");
    handshake_write(self->outgoing, self->config, place, self->pid_folder.path);
    g_string_append(self->outgoing, MULTILANG_END);
    while (!self->has_shaken_hands)
        if (!program_exchange(self, WAIT_MS, error))
            return false;
    return true;
}

void program_dismiss(struct program *self) {
    if (!self->is_open || self->process.pid == 0)
        return;
    int64_t deadline_ms = clock_steady_ms() + GRACE_MS;
    for (write_input(self); program_unsent_bytes(self) && clock_steady_ms() < deadline_ms;
         write_input(self)) {
        char unheard[READ_BYTES];
        if (read(self->process.output, unheard, sizeof unheard) <= 0)
            poll(&(struct pollfd){self->process.input, POLLOUT}, 1, 1);
    }
    process_finish(&self->process, GRACE_MS);
    self->has_exited = true;
}

void program_destroy(struct program *self) {
    program_dismiss(self);
    if (self->is_open)
        process_close(&self->process);
    folder_close(&self->pid_folder);
    emitter_free(self->emitter);
    multilang_reader_free(self->reader);
    g_string_free(self->outgoing, TRUE);
    g_string_free(self->consumers, TRUE);
    g_string_free(self->error_line, TRUE);
    g_string_free(self->last_words, TRUE);
    g_free(self->name);
}

bool program_describe(const struct shell_config *config, const struct inflow *inflow,
                      struct traits *traits, struct error *error) {
    g_auto(GStrv) arguments = texts_to_list(config->command);
    if (!*arguments)
        return error_set(error, ERROR_CONFIG, "command: it must list a program and its arguments");
    /* Arguments may hold passwords, and the program saves no state that they could spoil. */
    g_autofree char *code = g_strconcat("program ", *arguments, NULL);
    declaration_describe(&config->declaration, code, inflow, traits);
    return true;
}

#define AT(member) offsetof(struct shell_config, member)

const struct option_spec program_options[] = {
    {"command", OPTION_TEXTS, AT(command), .placeholder = "WORD", .required = true,
     .help = "The program and each of its arguments. No shell reads them."},
    {"folder", OPTION_TEXT, AT(folder), .placeholder = "DIR", .help = "Where it runs."},
    EMITS_OPTION,
    {"streams", OPTION_TEXTS, AT(declaration.more_streams), .placeholder = "NAME=FIELD,...",
     .help = "Its other streams. Each record then names its own in the field stream."},
    {"settings", OPTION_TEXTS, AT(declaration.settings), .placeholder = "NAME=VALUE",
     .help = "Its conf. A value that is not JSON is text."},
    {"timeout", OPTION_CUSTOM, AT(timeout_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never", .default_text = "30",
     .help = "How long it may owe an answer and give none before it is restarted."},
    {"max_pending", OPTION_INTEGER, AT(max_pending), .min = 1, .max = 100000000,
     .default_text = "1000000", .help = "How many tuples may wait to be acked."},
    {0},
};
