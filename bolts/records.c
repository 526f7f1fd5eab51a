/* Writes records to a file or standard output. */
#include "bolts/records.h"

#include "bolts/common/named_fields.h"
#include "core/names.h"
#include "formats/format.h"
#include "formats/packed.h"
#include "formats/roles.h"
#include "formats/writers.h"
#include "io/held_output.h"
#include "io/output.h"
#include "store/sort.h"

#include <errno.h>
#include <inttypes.h>

enum {
    MOST_CSV_COLUMNS = 16384 /* As many as a spreadsheet has. */
};

const char *const record_format_names[] = {"auto", "csv", "jsonl", "geojson", "packed", NULL};

/* Commands set only the first member, and have a --columns of their own, for their input. */
struct whole_config {
    struct records_bolt_config output;
    GPtrArray *columns;
};

/* Stored: how far the output had got, without what closes it. */
struct progress_mark {
    uint64_t count, length;
};

enum {
    PIECE_PROGRESS = 1
};

struct records_task {
    const struct records_bolt_config *config;
    struct task *task;
    enum record_format format;
    unsigned parts;
    struct output *output;
    GString *bytes;
    uint64_t count;
    /* CSV names every field in its header, and a field may first appear in the last record. */
    struct sort *held;
    GPtrArray *columns;
    GHashTable *column_set;
    bool has_header, has_ended;
    uint64_t length_before_end, saved_length;
};

static const GPtrArray *named_columns(const struct records_bolt_config *config) {
    return ((const struct whole_config *)config)->columns;
}

static bool names_columns(const struct records_bolt_config *config) {
    return named_columns(config)->len > 0;
}

static char *extension_of(const char *path) {
    const char *dot = strrchr(path, '.');
    return g_ascii_strdown(dot ? dot + 1 : "", -1);
}

/* CSV under such a name would fail only later, in another program. */
static bool check_name(const struct records_bolt_config *config, struct error *error) {
    static const char *const foreign[] = {"gpkg", "shp",     "fgb",    "kml",  "kmz", "gml",
                                          "gpx",  "parquet", "sqlite", "xlsx", "png", "tif",
                                          "zip",  "gz",      "zst",    NULL};
    g_autofree char *extension = extension_of(config->path);
    return config->format != RECORDS_AUTO || !g_strv_contains(foreign, extension) ||
           error_set(error, ERROR_CONFIG,
                     "records cannot be written as .%s; write .csv, .jsonl or .geojson, and "
                     "convert that with a tool such as ogr2ogr or gzip",
                     extension);
}

static enum record_format choose_format(const struct records_bolt_config *config, bool is_endless) {
    g_autofree char *extension = extension_of(config->path);
    int format = config->format;
    struct error unknown;
    if (format == RECORDS_AUTO && g_strv_contains(jsonl_format.extensions, extension))
        return RECORDS_JSONL;
    if (format == RECORDS_AUTO && !choice_find(record_format_names, extension, &format, &unknown))
        format = RECORDS_AUTO;
    return format != RECORDS_AUTO                 ? format
           : is_endless && !names_columns(config) ? RECORDS_JSONL
                                                  : RECORDS_CSV;
}

static bool is_plain(unsigned parts) {
    return (parts & (PART_POINT | PART_TRACK)) == PART_TRACK;
}

/* NULL if only the records themselves will show them. */
static const char *const *known_columns(const struct records_bolt_config *config,
                                        const struct inflow *inflow) {
    const char *const *offered = is_plain(inflow->parts) ? inflow->plain_columns : inflow->fields;
    return names_columns(config) ? names_of(named_columns(config))
           : offered && g_strv_length((char **)offered) <= MOST_CSV_COLUMNS ? offered
                                                                            : NULL;
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct records_bolt_config *config = pointer;
    bool is_csv = choose_format(config, inflow->is_endless) == RECORDS_CSV && !config->counts;
    if (!check_name(config, error))
        return false;
    if (names_columns(config) && !is_csv)
        return error_set(
            error, ERROR_CONFIG,
            "columns: they are for CSV; in other formats, keep fields with a map bolt");
    if (!named_fields_describe(names_of(named_columns(config)), inflow, error))
        return error_prefix(error, "columns");
    *traits = (struct traits){.needs = config->counts ? 0 : inflow->parts & PART_REPORT,
                              .is_single = true,
                              /* Otherwise its output appears only at the end, all at once. */
                              .holds_input =
                                  !inflow->is_endless || (is_csv && !known_columns(config, inflow)),
                              .lasting_bytes = sizeof(struct held_progress),
                              .identity = output_identity(config->path),
                              .writes_standard_output = strcmp(config->path, "-") == 0};
    return true;
}

/* The header waits in `bytes`, like the start of GeoJSON, so that resuming treats both alike. */
static void start_csv(struct records_task *self, const struct inflow *inflow) {
    const char *const *known = known_columns(self->config, inflow);
    if (!known) {
        self->held = sort_new(SORT_AS_ADDED, self->parts);
        return;
    }
    for (; *known; known++)
        g_ptr_array_add(self->columns, g_strdup(*known));
    csv_write_header(self->bytes, names_columns(self->config) ? 0 : self->parts, self->columns);
    self->has_header = true;
}

static void *open_records(const void *pointer, struct task *task, struct error *error) {
    const struct records_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct output *output =
        config->buffer ? output_to_buffer(config->buffer)
                       : task_open_output(task, config->path, facts->inflow.is_endless, error);
    if (!output)
        return NULL;
    struct records_task *self = g_new(struct records_task, 1);
    *self = (struct records_task){.config = config,
                                  .task = task,
                                  .format = choose_format(config, facts->inflow.is_endless),
                                  .parts = facts->input_parts,
                                  .output = output,
                                  .bytes = g_string_new(NULL),
                                  .columns = g_ptr_array_new_with_free_func(g_free),
                                  .column_set = g_hash_table_new(g_str_hash, g_str_equal)};
    if (self->format == RECORDS_CSV && !config->counts)
        start_csv(self, &facts->inflow);
    if (self->format == RECORDS_GEOJSON && !config->counts)
        g_string_append(self->bytes, GEOJSON_START);
    return self;
}

static void note_column(struct records_task *self, const char *name, int place) {
    if (g_hash_table_contains(self->column_set, name))
        return;
    char *kept = g_strdup(name);
    g_ptr_array_insert(self->columns, place, kept);
    g_hash_table_add(self->column_set, kept);
}

static void note_plain_core_columns(struct records_task *self, const struct batch *batch) {
    if (batch_shows_core_field(batch, ROLE_ID))
        note_column(self, "id", 0);
    if (batch_shows_core_field(batch, ROLE_TIME))
        note_column(self, "t", g_hash_table_contains(self->column_set, "id"));
}

static bool hold_for_csv(struct records_task *self, const struct batch *batch,
                         struct error *error) {
    if (is_plain(self->parts))
        note_plain_core_columns(self, batch);
    for (size_t i = 0; i < batch->field_count; i++)
        note_column(self, batch->fields[i].name, -1);
    if (self->columns->len > MOST_CSV_COLUMNS)
        return error_set(error, ERROR_INPUT,
                         "over %d different fields are too many for CSV; use jsonl",
                         MOST_CSV_COLUMNS);
    return sort_add(self->held, batch, error);
}

/* With named columns, the set holds those that records have had. */
static void note_named_columns(struct records_task *self, const struct batch *batch) {
    for (guint i = 0; i < self->columns->len; i++) {
        char *name = self->columns->pdata[i];
        if (!g_hash_table_contains(self->column_set, name) &&
            (name_is_core(name, batch->parts) || batch_field(batch, name)))
            g_hash_table_add(self->column_set, name);
    }
}

static void warn_of_empty_columns(const struct records_task *self) {
    if (!names_columns(self->config) || self->count == 0 || task_facts(self->task)->is_resuming)
        return;
    for (guint i = 0; i < self->columns->len; i++)
        if (!g_hash_table_contains(self->column_set, self->columns->pdata[i]))
            log_line("columns: no record has a field \"%.60s\"", (char *)self->columns->pdata[i]);
}

static void write_csv(struct records_task *self, const struct batch *batch) {
    if (!self->has_header)
        csv_write_header(self->bytes, self->parts, self->columns);
    self->has_header = true;
    if (batch)
        (names_columns(self->config) ? csv_write_chosen : csv_write)(self->bytes, batch,
                                                                     self->columns);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct records_task *self = state;
    uint64_t before = self->count;
    self->count += batch->count;
    if (self->config->counts)
        return true;
    if (self->held)
        return hold_for_csv(self, batch, error);
    if (names_columns(self->config))
        note_named_columns(self, batch);
    if (self->format == RECORDS_CSV)
        write_csv(self, batch);
    else if (self->format == RECORDS_JSONL)
        jsonl_write(self->bytes, batch);
    else if (self->format == RECORDS_GEOJSON)
        geojson_write(self->bytes, batch, before);
    else
        packed_export(self->bytes, batch, self->parts);
    task_will_write(self->task);
    return output_drain(self->output, self->bytes, error);
}

static enum step produce(void *state, struct error *error) {
    struct records_task *self = state;
    const struct batch *batch = NULL;
    if (!self->has_ended) {
        output_mark(self->output, false, &self->length_before_end);
        warn_of_empty_columns(self);
    }
    self->has_ended = true;
    task_will_write(self->task);
    if (self->config->counts) {
        g_string_append_printf(self->bytes, "%" PRIu64 "\n", self->count);
    } else if (self->format == RECORDS_GEOJSON) {
        g_string_append(self->bytes, GEOJSON_END);
    } else if (self->format == RECORDS_CSV) {
        if (self->held && !sort_next(self->held, &batch, error))
            return STEP_FAILED;
        write_csv(self, batch);
    }
    if (!output_drain(self->output, self->bytes, error) ||
        (!batch && !output_finish(self->output, error)))
        return STEP_FAILED;
    return batch ? STEP_WORKED : STEP_FINISHED;
}

static void save(void *state, struct snapshot *snapshot) {
    struct records_task *self = state;
    struct progress_mark mark = {self->count};
    if (!output_mark(self->output, task_facts(self->task)->store_id != NULL, &mark.length))
        snapshot_fail(snapshot, errno);
    self->saved_length = mark.length;
    if (self->has_ended)
        mark.length = self->length_before_end;
    snapshot_add_bytes(snapshot, PIECE_PROGRESS, REACH_ONE_TASK, BYTES_OF(mark));
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct records_task *self = state;
    struct progress_mark mark;
    if (!piece_copy(piece, &mark, sizeof mark, error) ||
        !output_resume(self->output, mark.length, error))
        return false;
    /* Output that starts afresh needs its opening again, and a count goes on regardless. */
    bool has_begun = output_has_begun(self->output);
    if (has_begun)
        g_string_truncate(self->bytes, 0);
    self->count = has_begun || self->config->counts ? mark.count : 0;
    return true;
}

static bool commit(void *state, struct error *error) {
    struct records_task *self = state;
    return output_publish(self->output, self->saved_length, error);
}

static void close_records(void *state) {
    struct records_task *self = state;
    output_free(self->output);
    sort_free(self->held);
    g_string_free(self->bytes, TRUE);
    g_hash_table_unref(self->column_set);
    g_ptr_array_unref(self->columns);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct records_bolt_config, member)

const struct option_spec records_bolt_options[] = {
    {"out", OPTION_TEXT, AT(path), .placeholder = "FILE", .default_text = "-",
     .help = "Where to write; - is standard output."},
    {"format", OPTION_CHOICE, AT(format), .choices = record_format_names, .default_text = "auto",
     .help = "With auto: by the file's name, else csv, or jsonl for input that does not end. CSV "
             "of files or feeds is written once they have ended, when all its columns are known."},
    {"count", OPTION_FLAG, AT(counts), .help = "Write only the number of records."},
    {0},
};

static const struct option_spec options[] = {
    {"output", OPTION_GROUP, 0, .group = records_bolt_options},
    {"columns", OPTION_TEXTS, offsetof(struct whole_config, columns), .placeholder = "NAME",
     .help = "The columns of CSV, in order. With them, live input is written as it comes."},
    {0},
};

const struct component records_bolt = {
    .name = "records",
    .summary = "Writes the records that reach it.",
    .options = options,
    .config_size = sizeof(struct whole_config),
    .describe = describe,
    .open = open_records,
    .close = close_records,
    .consume = consume,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
    .commit = commit,
};
