#include "layers/report_fields.h"

#include "bolts/common/named_fields.h"
#include "bolts/grid/status.h"
#include "core/lock.h"
#include "core/time.h"
#include "layers/live_targets.h"
#include "layers/survey.h"
#include "layers/view.h"
#include "store/history.h"

enum {
    SAMPLE_TARGETS = 2048,
    SAMPLE_BYTES = 16 << 20,
    SAMPLE_INTERVAL_MS = 900,
};

struct report_fields {
    const struct shelf *shelf;
    const char *history_folder;
    GMutex lock; /* Never held while waiting for a source. */
    struct survey *survey;
    size_t stored_count; /* Of the fields that history had when it was surveyed. */
    int64_t sample_due_ms;
};

struct report_fields *report_fields_new(const struct shelf *shelf, const char *history_folder) {
    struct report_fields *fields = g_new(struct report_fields, 1);
    *fields = (struct report_fields){shelf, history_folder, .survey = survey_new()};
    fields->survey->parts = PART_REPORT;
    g_mutex_init(&fields->lock);
    return fields;
}

void report_fields_free(struct report_fields *fields) {
    survey_free(fields->survey);
    g_mutex_clear(&fields->lock);
    g_free(fields);
}

static bool has_surveyed(struct report_fields *fields, const struct listing *listing) {
    HOLD_LOCK(&fields->lock);
    return listing->fields->len == fields->stored_count;
}

/* The manifest has the names. Only a new one is worth a survey, for its type. */
static bool learn_from_history(struct report_fields *fields, struct error *error) {
    if (!fields->history_folder)
        return true;
    g_autoptr(shared_history) history = history_open(fields->history_folder, false, error);
    g_autoptr(shared_listing) listing = history ? history_list(history, error) : NULL;
    if (!listing || has_surveyed(fields, listing))
        return listing;
    g_autoptr(shared_layer_view) view =
        layer_view_open(shelf_find(fields->shelf, "history"), error);
    if (!view || !layer_view_outline(view, error))
        return false;
    HOLD_LOCK(&fields->lock);
    survey_add_survey(fields->survey, view->survey);
    fields->stored_count = listing->fields->len;
    return true;
}

static bool learn_from_targets(struct report_fields *fields, struct live_search search,
                               struct error *error) {
    const struct run *run = shelf_run(fields->shelf);
    if (!live_targets_grid(run))
        return true;
    struct builder found;
    builder_init(&found, PART_ALL, 1);
    bool is_answered = live_targets_find(run, search, &found, error);
    HOLD_LOCK(&fields->lock);
    survey_add_features(fields->survey, (struct features){&found.batch});
    builder_destroy(&found);
    return is_answered;
}

static bool take_sample(struct report_fields *fields, struct error *error) {
    const struct run *run = shelf_run(fields->shelf);
    uint64_t targets = grid_status(run, live_targets_grid(run)).gauges.targets;
    return learn_from_targets(fields,
                              (struct live_search){BOX_WORLD, NULL, SAMPLE_TARGETS,
                                                   targets / SAMPLE_TARGETS + 1, SAMPLE_BYTES},
                              error);
}

/* Only one at a time, or a task that hangs would hold up every thread of the pool. */
static bool claim_sample(struct report_fields *fields) {
    HOLD_LOCK(&fields->lock);
    bool is_due = clock_steady_ms() >= fields->sample_due_ms &&
                  !board_orders(shelf_run(fields->shelf)->board).is_recovering;
    if (is_due)
        fields->sample_due_ms = INT64_MAX;
    return is_due;
}

static struct layer_outline outline_of(const struct report_fields *fields) {
    return survey_outline(fields->survey, &(struct layer){.is_timed = true});
}

void report_fields_list(struct report_fields *fields,
                        void (*tell)(void *context, struct layer_field field), void *context) {
    struct error unused;
    learn_from_history(fields, &unused);
    bool takes_sample = claim_sample(fields);
    if (takes_sample)
        take_sample(fields, &unused);
    HOLD_LOCK(&fields->lock);
    if (takes_sample)
        fields->sample_due_ms = clock_steady_ms() + SAMPLE_INTERVAL_MS;
    struct layer_outline outline = outline_of(fields);
    for (size_t i = 0; i < outline.field_count; i++)
        tell(context, outline.fields[i]);
    g_free((void *)outline.fields);
}

static bool check_known(struct report_fields *fields, const struct filter *filter,
                        struct error *error) {
    g_autoptr(GPtrArray) names = names_new();
    HOLD_LOCK(&fields->lock);
    g_ptr_array_extend(names, fields->survey->names, NULL, NULL);
    return filter_check_fields(filter, names_of(names), error);
}

static bool is_known(struct report_fields *fields, const char *name) {
    HOLD_LOCK(&fields->lock);
    return g_hash_table_contains(fields->survey->types, name);
}

/* A server that has just started has yet to show its fields. */
static bool is_blank(struct report_fields *fields) {
    struct account account = board_account(shelf_run(fields->shelf)->board);
    HOLD_LOCK(&fields->lock);
    return fields->survey->names->len == 0 && account_accepted(&account) == 0;
}

static bool look_for(struct report_fields *fields, const char *name, struct error *error) {
    g_autoptr(GString) cql = g_string_new(name);
    g_string_replace(cql, "\"", "\"\"", 0);
    g_string_append(g_string_prepend_c(cql, '"'), "\" IS NOT NULL");
    return learn_from_targets(fields, (struct live_search){BOX_WORLD, cql->str, 1}, error);
}

bool report_fields_check(struct report_fields *fields, const struct filter *filter,
                         struct error *error) {
    if (!filter || check_known(fields, filter, error))
        return true;
    if (!learn_from_history(fields, error) ||
        (!check_known(fields, filter, error) && !take_sample(fields, error)))
        return false;
    for (const char *const *name = filter_fields(filter); *name; name++) {
        if (!is_known(fields, *name) && !look_for(fields, *name, error))
            return false;
        if (!is_known(fields, *name))
            break;
    }
    return is_blank(fields) || check_known(fields, filter, error);
}
