#include "bolts/join/by_key.h"

#include "bolts/common/views.h"
#include "bolts/join/buckets.h"
#include "bolts/join/row_table.h"
#include "core/named_column.h"

/* What finish() does next. A bucket whose right side cannot be made to fit is loaded a share at a
 * time, and its left side is read again for each. */
enum stage {
    STAGE_NEXT_BUCKET,
    STAGE_FIRST_SHARE,
    STAGE_NEXT_SHARE,
    STAGE_LEFT,
    STAGE_DONE,
};

struct by_key {
    const struct join_config *config;
    struct task *task;
    size_t budget_bytes;
    struct coupler *coupler;
    struct row_table *table;
    struct buckets *buckets; /* NULL while the right side fits in the table. */
    enum stage stage;
    bool has_shares, is_last_share;
    GArray *matched; /* Of a left batch, or of the whole bucket if that has shares. */
    GArray *view_fields;
    size_t left_row; /* The batch's place among them. */
};

static void *open_by_key(const struct join_config *config, struct task *task) {
    struct by_key *self = g_new(struct by_key, 1);
    struct coupler *coupler = coupler_new(config, task);
    unsigned parts = join_side_parts(config, task, SIDE_RIGHT) & PART_REPORT;
    if (config->right_held)
        parts = named_columns_parts((const void *)config->right_held, parts) | PART_FIELDS |
                (config->uses_right_geometry ? parts & PART_POINT : 0);
    *self = (struct by_key){config,
                            task,
                            sides_budget_share(config->memory_bytes, task),
                            coupler,
                            row_table_new(config, SIDE_RIGHT, parts, coupler),
                            .matched = g_array_new(FALSE, TRUE, sizeof(bool)),
                            g_array_new(FALSE, FALSE, sizeof(struct column))};
    return self;
}

static void close_by_key(void *state) {
    struct by_key *self = state;
    buckets_free(self->buckets);
    row_table_free(self->table);
    coupler_free(self->coupler);
    g_array_unref(self->matched);
    g_array_unref(self->view_fields);
    g_free(self);
}

static bool is_full(const struct by_key *self) {
    return row_table_peak_bytes(self->table) > buckets_room_bytes(self->budget_bytes);
}

static bool take_right(void *state, const struct batch *batch, struct error *error) {
    struct by_key *self = state;
    const char *const *held = (const void *)self->config->right_held;
    struct batch view = held ? view_of_some(batch, self->view_fields, held, true) : *batch;
    batch = &view;
    if (self->buckets)
        return buckets_add(self->buckets, SIDE_RIGHT, batch, error);
    row_table_add(self->table, batch, NULL);
    if (task_facts(self->task)->inflow.is_endless)
        return row_table_bytes(self->table) <= self->budget_bytes ||
               sides_refuse(self->config->memory_bytes, self->task, "its right records", error);
    if (!is_full(self))
        return true;
    self->buckets =
        buckets_new(&self->config->keys, join_side_parts(self->config, self->task, SIDE_LEFT),
                    row_table_rows(self->table)->batch.parts);
    bool is_added = buckets_add_many(self->buckets, SIDE_RIGHT, row_table_rows(self->table), error);
    row_table_clear(self->table);
    return is_added;
}

static bool end_right(void *state, struct error *error) {
    (void)state, (void)error;
    return true;
}

static void start_pairs(struct by_key *self, const struct batch *batch, bool is_last_share) {
    bool keeps_unmatched = join_keeps_unmatched(self->config, SIDE_LEFT);
    g_array_set_size(self->matched,
                     MAX(self->matched->len, (guint)(self->left_row + batch->count)));
    row_table_start_pairs(self->table, batch, (bool *)self->matched->data + self->left_row,
                          keeps_unmatched && is_last_share);
}

static bool take_left(void *state, const struct batch *batch, struct error *error) {
    struct by_key *self = state;
    if (self->buckets)
        return buckets_add(self->buckets, SIDE_LEFT, batch, error);
    g_array_set_size(self->matched, 0);
    start_pairs(self, batch, true);
    return true;
}

static bool emit_some(void *state) {
    return row_table_emit(((struct by_key *)state)->table);
}

static bool load_share(struct by_key *self, struct error *error) {
    const struct batch *batch = NULL;
    row_table_clear(self->table);
    do {
        task_show_life(self->task);
        if (!buckets_read(self->buckets, SIDE_RIGHT, &batch, error))
            return false;
        if (batch)
            row_table_add(self->table, batch, NULL);
    } while (batch && !is_full(self));
    if (batch && self->stage == STAGE_FIRST_SHARE &&
        buckets_can_split(self->buckets, row_table_key_count(self->table))) {
        row_table_clear(self->table);
        self->stage = STAGE_NEXT_BUCKET;
        return buckets_split(self->buckets, self->task, error);
    }
    if (self->stage == STAGE_FIRST_SHARE) {
        self->has_shares = batch != NULL;
        g_array_set_size(self->matched, 0);
    }
    self->is_last_share = !batch;
    self->left_row = 0;
    self->stage = STAGE_LEFT;
    buckets_rewind(self->buckets, SIDE_LEFT);
    return true;
}

static bool read_left(struct by_key *self, struct error *error) {
    const struct batch *batch;
    if (!buckets_read(self->buckets, SIDE_LEFT, &batch, error))
        return false;
    if (!batch) {
        row_table_start_unmatched(self->table, INT64_MAX);
        self->stage = self->is_last_share ? STAGE_NEXT_BUCKET : STAGE_NEXT_SHARE;
        return true;
    }
    if (!self->has_shares)
        g_array_set_size(self->matched, 0);
    start_pairs(self, batch, self->is_last_share);
    self->left_row += self->has_shares ? batch->count : 0;
    return true;
}

static enum step finish(void *state, struct error *error) {
    struct by_key *self = state;
    if (row_table_emit(self->table))
        return STEP_WORKED;
    if (self->stage == STAGE_DONE)
        return coupler_end(self->coupler, error) ? STEP_FINISHED : STEP_FAILED;
    if (!self->buckets) {
        row_table_start_unmatched(self->table, INT64_MAX);
        self->stage = STAGE_DONE;
    } else if (self->stage == STAGE_NEXT_BUCKET) {
        self->stage = buckets_next(self->buckets) ? STAGE_FIRST_SHARE : STAGE_DONE;
    } else if (!(self->stage == STAGE_LEFT ? read_left : load_share)(self, error)) {
        return STEP_FAILED;
    }
    return STEP_WORKED;
}

const struct joiner by_key_joiner = {open_by_key, close_by_key, take_right, end_right,
                                     take_left,   emit_some,    finish};
