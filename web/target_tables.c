/* GET /api/targets and /api/trail, which answer with a table of reports. */
#include "bolts/common/named_fields.h"
#include "bolts/common/views.h"
#include "core/named_column.h"
#include "core/time.h"
#include "formats/writers.h"
#include "layers/live_targets.h"
#include "layers/past_targets.h"
#include "layers/trail.h"
#include "web/map_requests.h"
#include "web/slices.h"

enum {
    MOST_ROWS = 10000,
    MOST_BYTES = 128 << 20,
    MOST_ASKED_FIELDS = 256,
};

struct table {
    struct server *server;
    struct map_subject subject;
    const char *id;
    GPtrArray *fields;
    int64_t limit;
    bool is_all_or_none;

    const struct option_spec *parameters;
    GPtrArray *kept_fields;     /* Those asked for, as a list of names; or NULL for all. */
    struct builder rows, found; /* The second has those of one step, whole. */
    struct past_targets *past;  /* Or NULL. */
    struct trail *trail;        /* Or NULL. */
};

#define AT(member) offsetof(struct table, member)

static const struct option_spec shape_parameters[] = {
    {"field", OPTION_TEXTS, AT(fields)},
    {"limit", OPTION_INTEGER, AT(limit), .min = 1, .max = MOST_ROWS, .default_text = "1000"},
    {0},
};

static const struct option_spec targets_parameters[] = {
    {"subject", OPTION_GROUP, AT(subject), .group = map_subject_table},
    {"shape", OPTION_GROUP, 0, .group = shape_parameters},
    {"all_or_none", OPTION_FLAG, AT(is_all_or_none)},
    {0},
};

static const struct option_spec trail_parameters[] = {
    {"id", OPTION_TEXT, AT(id), .required = true},
    {"time", OPTION_CUSTOM, AT(subject.time), .parse = asked_time_parse, .required = true},
    {"shape", OPTION_GROUP, 0, .group = shape_parameters},
    {0},
};

static void append_value(GString *out, const char *before, struct value value) {
    json_append_value(g_string_append(out, before), &value);
}

static GPtrArray *choose_columns(const struct table *table) {
    const struct batch *batch = &table->rows.batch;
    GPtrArray *names = names_new();
    names_add(names, (const char *[]){"id", "t", "lon", "lat", NULL});
    for (guint i = 0; i < table->fields->len; i++)
        names_add_one(names, table->fields->pdata[i]);
    for (size_t i = 0; table->fields->len == 0 && i < batch->field_count; i++)
        if (column_is_used(&batch->fields[i], batch->count))
            names_add_one(names, batch->fields[i].name);
    return names;
}

static void write_table(struct table *table, bool is_complete, GString *out) {
    const struct batch *batch = &table->rows.batch;
    builder_truncate(&table->rows, !is_complete && table->is_all_or_none
                                       ? 0
                                       : MIN(batch->count, (size_t)table->limit));
    g_autoptr(GPtrArray) names = choose_columns(table);
    g_autofree struct named_column *made = g_new0(struct named_column, names->len);
    g_autofree const struct column **columns = g_new(const struct column *, names->len);
    g_string_append_printf(out, "{\"complete\":%s,\"columns\":[", is_complete ? "true" : "false");
    for (guint i = 0; i < names->len; i++) {
        append_value(out, i ? "," : "", value_text(text_of(names->pdata[i])));
        columns[i] = batch->count ? named_column_read(&made[i], batch, names->pdata[i]) : NULL;
    }
    g_string_append(out, "],\"rows\":[");
    for (size_t row = 0; row < batch->count; row++) {
        for (guint i = 0; i < names->len; i++)
            append_value(out, i ? "," : row ? ",[" : "[", column_value(batch, columns[i], row));
        g_string_append_c(out, ']');
    }
    g_string_append(out, "]}");
    for (guint i = 0; i < names->len; i++)
        named_column_destroy(&made[i]);
}

static void free_table(void *state) {
    struct table *table = state;
    trail_close(table->trail);
    past_targets_close(table->past);
    builder_destroy(&table->rows);
    builder_destroy(&table->found);
    g_clear_pointer(&table->kept_fields, g_ptr_array_unref);
    options_clear(table->parameters, table);
    g_free(table);
}

static bool check_table(const struct table *table, struct error *error) {
    if (table->fields->len > MOST_ASKED_FIELDS)
        return error_set(error, ERROR_CONFIG, "field: give at most %d, or none for all",
                         MOST_ASKED_FIELDS);
    for (guint i = 0; i < table->fields->len; i++)
        if (!g_utf8_validate(table->fields->pdata[i], -1, NULL))
            return error_set(error, ERROR_CONFIG, "field: must be UTF-8 text");
    if (table->id && !g_utf8_validate(table->id, -1, NULL))
        return error_set(error, ERROR_CONFIG, "id: must be UTF-8 text");
    return !table->subject.time.is_given || table->server->history_folder ||
           error_set(error, ERROR_CONFIG,
                     "a given time needs history; start the server with --data");
}

static const char *const *kept_fields(struct table *table) {
    if (!table->kept_fields && table->fields->len > 0)
        table->kept_fields = choose_columns(table);
    return table->kept_fields ? names_of(table->kept_fields) : NULL;
}

static bool check_size(const struct table *table, struct error *error) {
    return builder_bytes(&table->rows) < MOST_BYTES ||
           error_set(error, ERROR_CONFIG,
                     "the table takes over %d MiB; ask for fewer rows or fields", MOST_BYTES >> 20);
}

static enum step search_more(void *state, GString *body, struct error *error) {
    struct table *table = state;
    enum step step = table->trail ? trail_step(table->trail, &table->found, error)
                                  : past_targets_step(table->past, &table->found, error);
    append_some_fields(&table->rows, &table->found.batch, kept_fields(table));
    builder_recycle(&table->found);
    if (step != STEP_FAILED && !check_size(table, error))
        return STEP_FAILED;
    if (step == STEP_FINISHED)
        write_table(table,
                    table->trail ? trail_is_whole(table->trail)
                                 : table->rows.batch.count <= (size_t)table->limit,
                    body);
    return step;
}

static bool admit(struct table *table, struct response *response, struct error *error) {
    return slices_admit(table->server, response, (struct steps){table, search_more, free_table},
                        error);
}

static bool fill_targets(struct table *table, const struct request *request,
                         struct response *response, struct error *error) {
    const struct map_subject *subject = &table->subject;
    struct box area = box_is_set(subject->area) ? subject->area : BOX_WORLD;
    size_t enough = (size_t)table->limit + 1;
    struct filter *filter;
    if (!map_filter_compile(request, subject->cql, &filter, error))
        return false;
    struct past_search search = {subject->time.span, area, filter, enough};
    bool is_well = subject->time.is_given
                       ? admit(table, response, error) &&
                             (table->past = past_targets_open(table->server->shelf, search, error))
                       : live_targets_find(table->server->run,
                                           (struct live_search){area, subject->cql, enough,
                                                                .enough_bytes = MOST_BYTES,
                                                                kept_fields(table)},
                                           &table->rows, error) &&
                             check_size(table, error);
    filter_free(filter);
    if (is_well && !table->past)
        write_table(table, table->rows.batch.count < enough, response->body);
    return is_well;
}

static bool fill_trail(struct table *table, const struct request *request,
                       struct response *response, struct error *error) {
    return admit(table, response, error) &&
           (table->trail = trail_open(request->server->shelf, table->id, table->subject.time.span,
                                      (size_t)table->limit, error));
}

/* `fill` writes the body, or else hands the table to the response, for a search of the past. */
static void answer(const struct request *request, const struct option_spec *parameters,
                   bool (*fill)(struct table *, const struct request *, struct response *,
                                struct error *),
                   struct response *response) {
    struct error error;
    struct table *table = g_new(struct table, 1);
    *table = (struct table){request->server, .parameters = parameters};
    builder_init(&table->rows, PART_ALL, 1);
    builder_init(&table->found, PART_ALL, 1);
    bool is_well = request_parse(request, parameters, table, &error) &&
                   check_table(table, &error) && fill(table, request, response, &error);
    if (!response->stream.state)
        free_table(table);
    if (!is_well)
        response_fail_by(response, &error);
}

void targets_handle(const struct request *request, struct response *response) {
    answer(request, targets_parameters, fill_targets, response);
}

void trail_handle(const struct request *request, struct response *response) {
    answer(request, trail_parameters, fill_trail, response);
}
