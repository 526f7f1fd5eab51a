#include "extensions/plugin.h"

#include "core/named_column.h"
#include "core/time.h"
#include "extensions/emitter.h"
#include "extensions/keyed_states.h"
#include "extensions/plugin_library.h"
#include "formats/json_scan.h"
#include "formats/writers.h"
#include "topology/blame.h"
#include "topology/task_place.h"

#include <errno.h>

/* A plug-in reads the engine's columns where they are. */
#define SAME_PLACE(member)                                                                         \
    (offsetof(struct updraft_column, member) == offsetof(struct column, member))
_Static_assert(sizeof(struct updraft_column) == sizeof(struct column) && SAME_PLACE(name) &&
                   SAME_PLACE(tags) && SAME_PLACE(cells),
               "columns are laid out as plug-ins expect");
_Static_assert((int)UPDRAFT_TIME == VALUE_INSTANT && (int)UPDRAFT_DECIMAL == VALUE_DECIMAL &&
                   VALUE_SHORT_TEXT == 16,
               "tags are numbered as plug-ins expect");

enum {
    IDLE_MS = 10
};

/* Stored. */
enum {
    PIECE_POSITION = 1,
    PIECE_STATE = 2,
    PIECE_KEYED_STATES = 3,
};

struct plugin_task {
    struct updraft_task face; /* First, so that calls find their way back. */
    const struct plugin_config *config;
    const struct updraft_plugin *plugin;
    struct task *task;
    char *name, *title;
    void *state;
    bool is_open, may_emit;
    struct error failure;

    struct emitter *emitter;
    uint64_t next_position;
    struct value *values; /* Room for a tuple or a key. */
    uint64_t *short_texts;
    const struct batch *batch; /* During consume(). */
    GHashTable *columns;       /* Name to struct named_column. */

    struct snapshot *snapshot; /* During save(). */
    struct keyed_states *keyed_states;
};

static struct plugin_task *task_of(struct updraft_task *face) {
    return (struct plugin_task *)face;
}

__attribute__((format(printf, 2, 3))) static void fail(struct updraft_task *face,
                                                       const char *format, ...) {
    struct plugin_task *self = task_of(face);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!self->failure.kind)
        error_set(&self->failure, ERROR_INPUT, "%s: %s", self->title, message);
}

static bool is_well(const struct plugin_task *self, struct error *error) {
    if (self->failure.kind)
        *error = self->failure;
    return !self->failure.kind;
}

static const char *setting(struct updraft_task *face, const char *name) {
    return declaration_setting(&task_of(face)->config->declaration, name);
}

static void show_life(struct updraft_task *face) {
    task_show_life(task_of(face)->task);
}

static void free_column(void *column) {
    named_column_destroy(column);
    g_free(column);
}

static const struct updraft_column *field(struct updraft_task *face, const char *name) {
    struct plugin_task *self = task_of(face);
    if (!self->batch) {
        fail(face, "it called field() outside consume()");
        return NULL;
    }
    struct named_column *column = g_hash_table_lookup(self->columns, name);
    if (!column)
        g_hash_table_insert(self->columns, g_strdup(name), column = g_new0(struct named_column, 1));
    return (const struct updraft_column *)named_column_read(column, self->batch, name);
}

static bool is_valid(const struct updraft_value *value) {
    struct text text = {value->text, value->length};
    switch (value->type) {
    case UPDRAFT_DECIMAL:
        return value->places <= DECIMAL_DIGITS && value->number < powers_of_ten[DECIMAL_DIGITS] &&
               value->number > -powers_of_ten[DECIMAL_DIGITS];
    case UPDRAFT_TEXT:
        return text.length <= LIMIT_DOCUMENT_PART_BYTES && text_is_utf8(text);
    case UPDRAFT_NUMERAL:
    case UPDRAFT_JSON:
        return text.length <= LIMIT_DOCUMENT_PART_BYTES && json_tag_of(text) == value->type;
    case UPDRAFT_TIME:
        return time_is_valid(value->number);
    case UPDRAFT_BOOLEAN:
        return value->number == 0 || value->number == 1;
    default:
        return value->type == UPDRAFT_ABSENT || value->type == UPDRAFT_NULL;
    }
}

/* Everything downstream trusts a batch, so values are checked here. They go to `self->values`. */
static bool take_values(struct plugin_task *self, const struct updraft_value *values,
                        const GPtrArray *names) {
    for (guint i = 0; i < names->len; i++) {
        const struct updraft_value *from = &values[i];
        struct value *to = &self->values[i];
        if (!is_valid(from)) {
            fail(&self->face, "its value for \"%s\" is not what its type says",
                 (const char *)names->pdata[i]);
            return false;
        }
        *to = (struct value){from->type + (from->type == UPDRAFT_DECIMAL ? from->places : 0),
                             from->number,
                             {from->text, from->length}};
        /* Short text is loaded as a whole word. */
        if (tag_is_in_heap(to->tag) && from->length < SHORT_TEXT_BYTES)
            to->text.bytes =
                memcpy(&self->short_texts[i], from->length ? from->text : "", from->length);
    }
    return true;
}

static void emit(struct updraft_task *face, size_t row, const struct updraft_value *values) {
    struct plugin_task *self = task_of(face);
    const struct declaration *declaration = &self->config->declaration;
    bool has_row = self->batch && row < self->batch->count;
    if (!self->may_emit)
        fail(face, "it called emit() outside consume() and produce()");
    else if (!has_row && (row != UPDRAFT_NO_ROW || declaration->keeps_input))
        fail(face, "it called emit() without a row of its input");
    else if (take_values(self, values, declaration->emits))
        emitter_add(self->emitter, 0, self->values,
                    has_row ? provenance_of(self->batch, row)
                            : (struct provenance){self->next_position++ * face->count + face->index,
                                                  task_facts(self->task)->source});
}

static void drop(struct updraft_task *face, size_t row, const char *cause) {
    struct plugin_task *self = task_of(face);
    if (!self->batch || row >= self->batch->count) {
        fail(face, "it called drop() without a row of its input");
        return;
    }
    if (task_lose_in_flood(self->task, LOSS_FAILED))
        return;
    g_autoptr(GString) record = g_string_new(NULL);
    json_write_row(record, self->batch, row);
    task_lose(self->task, LOSS_FAILED, self->name, cause, buffer_text(record));
}

static void save_piece(struct updraft_task *face, const struct updraft_value *keys,
                       const void *bytes, size_t length) {
    struct plugin_task *self = task_of(face);
    const struct declaration *declaration = &self->config->declaration;
    struct text piece = {length ? bytes : "", length};
    if (!self->snapshot)
        fail(face, "it saved state outside its save()");
    else if (length > LIMIT_PACKED_BYTES)
        fail(face, "a piece of its state is over %d MiB", LIMIT_PACKED_BYTES >> 20);
    else if (!keys)
        snapshot_add_bytes(self->snapshot, PIECE_STATE, REACH_ONE_TASK, piece);
    else if (!*declaration->key_names)
        fail(face, "it saved state by keys, but has none");
    else if (take_values(self, keys, declaration->keys))
        keyed_states_add(self->keyed_states, self->snapshot, self->values, piece);
    task_show_life(self->task);
}

static void close_plugin(void *state) {
    struct plugin_task *self = state;
    if (self->is_open && self->plugin->close)
        self->plugin->close(self->state);
    task_stop_taking_blame();
    emitter_free(self->emitter);
    keyed_states_free(self->keyed_states);
    g_hash_table_unref(self->columns);
    g_free(self->values);
    g_free(self->short_texts);
    g_free(self->name);
    g_free(self->title);
    g_free(self);
}

static void *open_plugin(const void *pointer, struct task *task, struct error *error) {
    const struct plugin_config *config = pointer;
    const struct declaration *declaration = &config->declaration;
    struct task_place place = task_place(task);
    char *name = topology_task_name(place.topology, place.number);
    size_t room = MAX(declaration->emits->len, g_strv_length(declaration->key_names));
    struct plugin_task *self = g_new(struct plugin_task, 1);
    *self = (struct plugin_task){
        .face = {name, task_facts(task)->index, task_facts(task)->count, setting, field, emit, drop,
                 save_piece, fail, show_life},
        .config = config,
        .task = task,
        .name = name,
        .title = g_strdup_printf("%s: the plug-in %s", name, config->path),
        .emitter = emitter_new(declaration, task),
        .values = g_new0(struct value, room),
        .short_texts = g_new0(uint64_t, room),
        .keyed_states = keyed_states_new(PIECE_KEYED_STATES, g_strv_length(declaration->key_names)),
        .columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_column)};
    task_take_blame(task, self->title);
    self->plugin = plugin_load(config, component_is_spout(place.node->component), error);
    if (self->plugin && self->plugin->open)
        self->state = self->plugin->open(&self->face);
    self->is_open = self->plugin ? is_well(self, error) : error_prefix(error, "%s", name);
    if (self->is_open)
        return self;
    close_plugin(self);
    return NULL;
}

static struct updraft_batch view_of(const struct batch *batch) {
    return (struct updraft_batch){batch->count, batch->field_count,
                                  (const struct updraft_column *)batch->fields, batch->heap.bytes};
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct plugin_task *self = state;
    const struct updraft_batch view = view_of(batch);
    self->batch = batch;
    self->may_emit = true;
    emitter_keep(self->emitter, batch);
    self->plugin->consume(self->state, &self->face, &view);
    emitter_flush(self->emitter);
    self->batch = NULL;
    self->may_emit = false;
    return is_well(self, error);
}

static enum step produce(void *state, struct error *error) {
    struct plugin_task *self = state;
    self->may_emit = true;
    enum updraft_step step =
        self->plugin->produce ? self->plugin->produce(self->state, &self->face) : UPDRAFT_DONE;
    self->may_emit = false;
    emitter_flush(self->emitter);
    task_set_caught_up(self->task, step == UPDRAFT_IDLE && self->config->is_endless);
    task_wait(self->task, -1, IDLE_MS);
    return !is_well(self, error)  ? STEP_FAILED
           : step == UPDRAFT_MORE ? STEP_WORKED
           : step == UPDRAFT_IDLE ? STEP_WAITING
                                  : STEP_FINISHED;
}

static void save(void *state, struct snapshot *snapshot) {
    struct plugin_task *self = state;
    uint64_t position = self->next_position * self->face.count;
    snapshot_add_bytes(snapshot, PIECE_POSITION, REACH_EVERY_TASK, BYTES_OF(position));
    self->snapshot = snapshot;
    if (self->plugin->save)
        self->plugin->save(self->state, &self->face);
    keyed_states_flush(self->keyed_states, snapshot);
    self->snapshot = NULL;
    if (self->failure.kind)
        snapshot_fail(snapshot, ECANCELED);
}

/* For a failure in save(), which cannot report one. */
static bool attend(void *state, int64_t *timeout_ms, struct error *error) {
    (void)timeout_ms;
    return is_well(state, error);
}

static void restore_keyed(struct plugin_task *self, const struct batch *batch) {
    size_t count = g_strv_length(self->config->declaration.key_names);
    g_autofree struct updraft_value *keys = g_new(struct updraft_value, count);
    const struct column *const *columns = keyed_states_meet(self->keyed_states, batch);
    const struct updraft_batch view = view_of(batch);
    for (size_t row = 0; row < batch->count && !self->failure.kind; row++) {
        for (size_t i = 0; i < count; i++)
            keys[i] = updraft_get(&view, (const struct updraft_column *)columns[i], row);
        struct text bytes = keyed_states_read(self->keyed_states, batch, row);
        self->plugin->restore(self->state, &self->face, keys, bytes.bytes, bytes.length);
    }
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct plugin_task *self = state;
    if (piece.kind == PIECE_POSITION) {
        uint64_t position = 0;
        bool is_whole = piece_copy(piece, &position, sizeof position, error);
        self->next_position =
            MAX(self->next_position, (position + self->face.count - 1) / self->face.count);
        return is_whole;
    }
    bool is_keyed = piece.kind == PIECE_KEYED_STATES && piece.batch;
    if (!self->plugin->restore || !(is_keyed || piece.kind == PIECE_STATE))
        return piece_refuse(piece, error);
    if (is_keyed)
        restore_keyed(self, piece.batch);
    else
        self->plugin->restore(self->state, &self->face, NULL, piece.bytes.bytes,
                              piece.bytes.length);
    task_show_life(self->task);
    return is_well(self, error);
}

static bool commit(void *state, struct error *error) {
    struct plugin_task *self = state;
    if (self->plugin->commit)
        self->plugin->commit(self->state, &self->face);
    return is_well(self, error);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct plugin_config *config = pointer;
    g_autofree char *keys = g_strjoinv(",", config->declaration.key_names);
    g_autofree char *code = g_strconcat("plug-in ", config->path, *keys ? " by " : "", keys, NULL);
    (void)error;
    declaration_describe(&config->declaration, code, inflow, traits);
    traits->needs = inflow->sides[0].streams > 0 ? PART_ALL : 0;
    traits->is_endless = traits->is_live = config->is_endless;
    return true;
}

bool plugin_check(const struct node *node, struct error *error) {
    const struct plugin_config *config = node->config;
    if (node->component->open != open_plugin)
        return true;
    if (g_file_test(config->path, G_FILE_TEST_EXISTS))
        return plugin_load(config, component_is_spout(node->component), error) ||
               error_prefix(error, "%s", node->id);
    log_line("%s: the plug-in %s is not here, so it was not checked", node->id, config->path);
    return true;
}

#define AT(member) offsetof(struct plugin_config, member)

static const struct option_spec common_options[] = {
    {"library", OPTION_TEXT, AT(path), .placeholder = "FILE", .required = true,
     .help = "The shared library."},
    EMITS_OPTION,
    {"settings", OPTION_TEXTS, AT(declaration.settings), .placeholder = "NAME=VALUE",
     .help = "The plug-in's own options."},
    {0},
};

static const struct option_spec spout_options[] = {
    {"common", OPTION_GROUP, .group = common_options},
    {"endless", OPTION_FLAG, AT(is_endless), .help = "It is live, and runs until it is stopped."},
    {0},
};

static const struct option_spec bolt_options[] = {
    {"common", OPTION_GROUP, .group = common_options},
    KEYS_OPTION,
    {"keep", OPTION_FLAG, AT(declaration.keeps_input),
     .help = "What it emits is added to the record that it came from."},
    {0},
};

#define PLUGIN_HOOKS                                                                               \
    .name = "plugin", .runs_own_code = true, .config_size = sizeof(struct plugin_config),          \
    .prepare = declaration_prepare, .release = declaration_release, .describe = describe,          \
    .open = open_plugin, .close = close_plugin, .produce = produce, .attend = attend,              \
    .snapshot = save, .restore = restore, .commit = commit

const struct component plugin_spout = {
    PLUGIN_HOOKS,
    .summary = "Emits the records that a C plug-in of your own produces.",
    .options = spout_options,
};

const struct component plugin_bolt = {
    PLUGIN_HOOKS,
    .summary = "Hands batches of records to a C plug-in of your own.",
    .options = bolt_options,
    .sides = declaration_sides,
    .consume = consume,
};
