/* Pairs the records that flow in with features that it holds in memory. */
#include "bolts/join.h"

#include "bolts/distance.h"
#include "bolts/field_watch.h"
#include "bolts/join/pairing.h"
#include "core/row_order.h"
#include "formats/features.h"
#include "geo/mend.h"

/* For counts per right feature: the task that ends last emits the sums. */
struct totals {
    uint64_t tasks_ended;
    uint64_t counts[];
};

struct join_task {
    const struct join_bolt_config *config;
    struct task *task;
    struct matcher *matcher;
    struct mender *mender;
    struct matches matches;
    struct pairing *pairing;
    struct field_watch *watch;
    uint64_t *counts; /* NULL unless it counts per right feature. */
    size_t next_counted;
};

static bool check_options(const struct join_bolt_config *config, struct error *error) {
    if (config->predicate == PREDICATE_WITHIN_DISTANCE && config->distance_m < 0)
        return error_set(error, ERROR_CONFIG, "the predicate within-distance needs a distance");
    if (!predicate_measures(config->predicate) && config->distance_m >= 0)
        return error_set(error, ERROR_CONFIG,
                         "a distance is for the predicates within-distance and nearest");
    if (config->counts_per_right && (config->keeps_unmatched || config->fields->len > 0))
        return error_set(error, ERROR_CONFIG,
                         "counts per right feature are no pairs, so they go with neither a left "
                         "join nor computed fields");
    return *config->right.prefix ||
           error_set(error, ERROR_CONFIG, "the right prefix must not be empty");
}

static bool prepare(void *pointer, struct error *error) {
    struct join_bolt_config *config = pointer;
    return check_options(config, error) &&
           ((config->formulas = formulas_parse(config->fields, error)) ||
            error_prefix(error, "field")) &&
           (config->right_side = right_side_load(
                &config->right, !config->is_only_counted || config->fields->len > 0, error));
}

static void release(void *pointer) {
    struct join_bolt_config *config = pointer;
    right_side_free(config->right_side);
    formulas_free(config->formulas);
}

static bool check_fields(const struct join_bolt_config *config, const char *const *left,
                         struct error *error) {
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (; *left; left++)
        g_ptr_array_add(known, (void *)*left);
    g_ptr_array_add(known, config->right_side->geometry_name);
    g_ptr_array_extend(known, config->right_side->names, NULL, NULL);
    if (predicate_measures(config->predicate))
        g_ptr_array_add(known, DISTANCE_FIELD);
    return right_count(config->right_side) == 0 ||
           formulas_check_fields(config->formulas, (void *)known->pdata, error) ||
           error_prefix(error, "field");
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct join_bolt_config *config = pointer;
    bool may_have_shapes = !inflow->fields || g_strv_contains(inflow->fields, GEOMETRY_FIELD);
    bool counts = config->counts_per_right;
    *traits = (struct traits){.needs = PART_POINT | (may_have_shapes ? PART_FIELDS : 0) |
                                       (config->fields->len > 0 ? PART_REPORT : 0),
                              .gives = counts ? PART_FIELDS : inflow->parts | PART_FIELDS,
                              .passes_rows_on = !counts,
                              .picks_rows = true,
                              .holds_input = counts,
                              .identity = inflow->identity,
                              .shared_bytes =
                                  counts ? sizeof(struct totals) +
                                               right_count(config->right_side) * sizeof(uint64_t)
                                         : field_watch_bytes(formulas_fields(config->formulas))};
    return !inflow->fields || check_fields(config, inflow->fields, error);
}

static void *open_join(const void *pointer, struct task *task, struct error *error) {
    const struct join_bolt_config *config = pointer;
    const struct right_side *right = config->right_side;
    struct match_rule rule = {config->predicate,
                              config->distance_m < 0 ? FARTHEST_M : config->distance_m,
                              config->keeps_unmatched};
    struct join_task *self = g_new(struct join_task, 1);
    (void)error;
    *self = (struct join_task){
        config,
        task,
        matcher_new(right, rule),
        mender_new(),
        .pairing = pairing_new(task, right, config->formulas, predicate_measures(rule.predicate)),
        .watch = field_watch_new(task, formulas_fields(config->formulas)),
        .counts = config->counts_per_right ? g_new0(uint64_t, right_count(right) + 1) : NULL};
    return self;
}

static void pass_on(struct join_task *self, const struct batch *batch) {
    if (!self->counts)
        pairing_emit(self->pairing, batch, &self->matches);
    for (size_t i = 0; self->counts && i < self->matches.count; i++)
        self->counts[self->matches.features[i]]++;
    self->matches.count = 0;
}

static void match_shape(struct join_task *self, const struct batch *batch,
                        const struct column *geometries, size_t row) {
    struct error fault;
    struct shape *shape = shape_of_row(batch, geometries, row, &fault);
    if (!shape || !mender_mend(self->mender, &shape, &(struct mending){0}, &fault) ||
        !matcher_match_shape(self->matcher, shape, row, &self->matches, &fault)) {
        struct text geometry = heap_text(batch, geometries->cells[row]);
        g_autofree char *place =
            (batch->parts & PART_TRACK) && row_has_id(batch, row)
                ? g_strdup_printf("left record \"%.*s\"", TEXT_QUOTE(row_id(batch, row)))
                : g_strdup_printf("left geometry %.*s", TEXT_QUOTE(geometry));
        task_lose(self->task, LOSS_BAD_POSITION, place, fault.message, geometry);
    }
    shape_free(shape);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct join_task *self = state;
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    const char *const *known = field_watch_see(self->watch, batch);
    if (known && !check_fields(self->config, known, error))
        log_line("join: so far, %s", error->message);
    for (size_t row = 0; row < batch->count; task_show_life(self->task)) {
        const uint8_t *shape =
            geometries ? memchr(geometries->tags + row, VALUE_JSON, batch->count - row) : NULL;
        size_t end = shape ? (size_t)(shape - geometries->tags) : batch->count;
        if (end == row) {
            match_shape(self, batch, geometries, row++);
        } else {
            row = matcher_match_points(self->matcher, batch->points, row, end, &self->matches);
        }
        if (self->matches.count >= BATCH_ROWS || row == batch->count)
            pass_on(self, batch);
    }
    return true;
}

/* True for the last task, whose counts are then the sums. */
static bool add_to_totals(struct join_task *self) {
    struct totals *totals = task_lock_shared(self->task);
    for (size_t i = 0; i < right_count(self->config->right_side); i++)
        self->counts[i] = totals->counts[i] += self->counts[i];
    bool is_last = ++totals->tasks_ended == task_facts(self->task)->count;
    task_unlock_shared(self->task);
    return is_last;
}

static enum step produce(void *state, struct error *error) {
    struct join_task *self = state;
    if (!self->counts) {
        const char *const *known = field_watch_end(self->watch);
        return !known || check_fields(self->config, known, error) ? STEP_FINISHED : STEP_FAILED;
    }
    if (self->next_counted == 0 && !add_to_totals(self))
        return STEP_FINISHED;
    self->next_counted = pairing_emit_counts(self->pairing, self->counts, self->next_counted);
    return self->next_counted < right_count(self->config->right_side) ? STEP_WORKED : STEP_FINISHED;
}

static void close_join(void *state) {
    struct join_task *self = state;
    matcher_free(self->matcher);
    mender_free(self->mender);
    matches_destroy(&self->matches);
    pairing_free(self->pairing);
    field_watch_free(self->watch);
    g_free(self->counts);
    g_free(self);
}

static bool parse_distance(const char *text, void *distance_m, struct error *error) {
    *(double *)distance_m = -1;
    return strcmp(text, "none") == 0 || distance_parse(text, distance_m, error);
}

#define AT(member) offsetof(struct join_bolt_config, member)

const struct option_spec join_bolt_options[] = {
    {"predicate", OPTION_CHOICE, AT(predicate), .default_text = "intersects",
     .choices = (const char *[]){"intersects", "within", "contains", "touches", "crosses",
                                 "overlaps", "within-distance", "nearest", NULL},
     .help = "How a left record must stand to a right feature."},
    {"distance", OPTION_CUSTOM, AT(distance_m), .parse = parse_distance, .placeholder = "METRES",
     .default_text = "none", .help = "The most, for within-distance and nearest."},
    {"left", OPTION_FLAG, AT(keeps_unmatched),
     .help = "A left join: keep the records that match nothing too."},
    {"per_right", OPTION_FLAG, AT(counts_per_right),
     .help = "In place of pairs, give each right feature with its count once the input has ended."},
    {"field", OPTION_TEXTS, AT(fields), .placeholder = "NAME=EXPRESSION",
     .help = "Adds a field to each pair, such as metres=length(intersection(geom, right_geom))."},
    {"right_side", OPTION_GROUP, AT(right), .group = right_option_table},
    {0},
};

static const struct option_spec options[] = {
    {"right", OPTION_TEXT, AT(right.path), .placeholder = "FILE", .required = true,
     .help = "A file of features, or a data directory, which is held in memory."},
    {"join", OPTION_GROUP, 0, .group = join_bolt_options},
    {0},
};

const struct component join_bolt = {
    .name = "join",
    .summary = "Pairs each record with the features that it meets, or is near.",
    .options = options,
    .config_size = sizeof(struct join_bolt_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_join,
    .close = close_join,
    .consume = consume,
    .produce = produce,
};
