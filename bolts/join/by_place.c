#include "bolts/join/by_place.h"

#include "bolts/common/distance.h"
#include "bolts/common/field_watch.h"
#include "bolts/join/pairing.h"
#include "core/array.h"
#include "core/names.h"
#include "core/row_order.h"
#include "formats/features.h"
#include "geo/mend.h"

/* For counts per right feature: the task that ends last emits the sums. */
struct totals {
    uint64_t tasks_ended;
    uint64_t counts[];
};

struct by_place {
    const struct join_config *config;
    struct task *task;
    struct sort *records;        /* Of a right stream, until it has ended. */
    struct right_side *gathered; /* From those. */
    const struct right_side *right;
    struct matcher *matcher;
    struct mender *mender;
    const struct batch *left;
    size_t next_row;
    GArray *left_keys;
    struct matches matches;
    struct pairing *pairing;
    struct field_watch *watch;
    uint64_t *counts; /* NULL unless it counts per right feature. */
    size_t next_counted;
};

static bool wants_fields(const struct join_config *config) {
    return !config->is_only_counted || config->fields->len > 0;
}

bool by_place_prepare(struct join_config *config, struct error *error) {
    config->right.keys = config->keys.width > 0 ? &config->keys : NULL;
    if (config->right.path &&
        !(config->right_side = right_side_load(&config->right, wants_fields(config), error)))
        return false;
    if (config->counts_per_right && config->right_side)
        config->own_shared_bytes =
            sizeof(struct totals) + right_count(config->right_side) * sizeof(uint64_t);
    return true;
}

bool by_place_check_fields(const struct join_config *config, const struct right_side *right,
                           const char *const *left, struct error *error) {
    g_autoptr(GPtrArray) known = names_new();
    names_append(known, left);
    g_ptr_array_add(known, right->geometry_name);
    g_ptr_array_extend(known, right->names, NULL, NULL);
    if (predicate_measures(config->predicate))
        g_ptr_array_add(known, DISTANCE_FIELD);
    return right_count(right) == 0 ||
           formulas_check_fields(config->formulas, PART_REPORT, (void *)known->pdata, error) ||
           error_prefix(error, "field");
}

static void *open_by_place(const struct join_config *config, struct task *task) {
    struct by_place *self = g_new(struct by_place, 1);
    unsigned parts = join_side_parts(config, task, SIDE_RIGHT);
    bool has_order = (parts & PART_TRACK) && (parts & PART_ORDER);
    *self = (struct by_place){
        config,
        task,
        config->right_side ? NULL : sort_new(has_order ? SORT_BY_TIME : SORT_AS_ADDED, parts),
        .mender = mender_new(),
        .left_keys = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .watch = field_watch_new(task, formulas_fields(config->formulas))};
    return self;
}

static bool take_right(void *state, const struct batch *batch, struct error *error) {
    return sort_add(((struct by_place *)state)->records, batch, error);
}

static bool end_right(void *state, struct error *error) {
    struct by_place *self = state;
    const struct join_config *config = self->config;
    struct match_rule rule = {
        config->predicate, config->distance_m < 0 ? FARTHEST_M : config->distance_m,
        join_keeps_unmatched(config, SIDE_LEFT), wants_fields(config) && !config->counts_per_right};
    if (self->records && !(self->gathered = right_side_gather(&config->right, wants_fields(config),
                                                              self->records, error)))
        return false;
    g_clear_pointer(&self->records, sort_free);
    self->right = self->gathered ? self->gathered : config->right_side;
    self->matcher = matcher_new(self->right, rule);
    self->pairing =
        pairing_new(self->task, self->right, config->formulas, predicate_measures(rule.predicate));
    self->counts = config->counts_per_right ? g_new0(uint64_t, right_count(self->right) + 1) : NULL;
    return true;
}

static bool take_left(void *state, const struct batch *batch, struct error *error) {
    struct by_place *self = state;
    const char *const *known = field_watch_see(self->watch, batch);
    if (known && !by_place_check_fields(self->config, self->right, known, error))
        log_line("join: so far, %s", error->message);
    if (self->right->keys) {
        uint32_t *keys = array_resize(self->left_keys, batch->count);
        right_side_find_keys(self->right, batch, join_key_names(&self->config->keys, SIDE_LEFT),
                             keys);
        matcher_set_keys(self->matcher, keys);
    }
    self->left = batch;
    self->next_row = 0;
    return true;
}

static void match_shape(struct by_place *self, const struct batch *batch,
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

static void match_some(struct by_place *self) {
    const struct batch *batch = self->left;
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    size_t row = self->next_row;
    for (; row < batch->count && self->matches.count < BATCH_ROWS; task_show_life(self->task)) {
        const uint8_t *shape =
            geometries ? memchr(geometries->tags + row, VALUE_JSON, batch->count - row) : NULL;
        size_t end = shape ? (size_t)(shape - geometries->tags) : batch->count;
        if (end == row) {
            match_shape(self, batch, geometries, row++);
        } else {
            row = matcher_match_points(self->matcher, batch->points, row, end, &self->matches);
        }
    }
    self->next_row = row;
}

static bool emit_some(void *state) {
    struct by_place *self = state;
    struct matches *matches = &self->matches;
    if (matches->count == 0)
        match_some(self);
    if (self->counts) {
        for (size_t i = 0; i < matches->count; i++)
            self->counts[matches->features[i]]++;
        matches->count = 0;
    } else if (matches->count > 0) {
        pairing_emit(self->pairing, self->left, matches);
    }
    return matches->count > 0 || self->next_row < self->left->count;
}

/* True for the last task, whose counts are then the sums. */
static bool add_to_totals(struct by_place *self) {
    struct totals *totals = task_lock_shared(self->task);
    for (size_t i = 0; i < right_count(self->right); i++)
        self->counts[i] = totals->counts[i] += self->counts[i];
    bool is_last = ++totals->tasks_ended == task_facts(self->task)->count;
    task_unlock_shared(self->task);
    return is_last;
}

static enum step finish(void *state, struct error *error) {
    struct by_place *self = state;
    if (!self->counts) {
        const char *const *known = field_watch_end(self->watch);
        return !known || by_place_check_fields(self->config, self->right, known, error)
                   ? STEP_FINISHED
                   : STEP_FAILED;
    }
    if (self->next_counted == 0 && !self->gathered && !add_to_totals(self))
        return STEP_FINISHED;
    self->next_counted = pairing_emit_counts(self->pairing, self->counts, self->next_counted);
    return self->next_counted < right_count(self->right) ? STEP_WORKED : STEP_FINISHED;
}

static void close_by_place(void *state) {
    struct by_place *self = state;
    g_clear_pointer(&self->matcher, matcher_free);
    mender_free(self->mender);
    matches_destroy(&self->matches);
    g_clear_pointer(&self->pairing, pairing_free);
    sort_free(self->records);
    right_side_free(self->gathered);
    g_array_unref(self->left_keys);
    field_watch_free(self->watch);
    g_free(self->counts);
    g_free(self);
}

const struct joiner by_place_joiner = {open_by_place, close_by_place, take_right, end_right,
                                       take_left,     emit_some,      finish};
