/* The groups that a task of the reduce bolt, or one of its combiners, holds in memory. */
#pragma once

#include "bolts/aggregates.h"
#include "bolts/named_fields.h"
#include "topology/combiner.h"

struct reduce_config {
    GPtrArray *by, *aggregate_texts;
    int64_t every_ms;
    size_t memory_bytes;

    /* Prepared. The lists are those of named_fields.h. */
    struct aggregates *aggregates;
    GPtrArray *keys, *inputs, *result_fields, *partial_fields;
};

enum {
    COMBINERS_SHARE = 4,           /* They get one part in this many of the budget. */
    LEAST_GROUPS_BYTES = 64 << 10, /* That a task may hold, however small the budget. */
};

extern const struct combiner reduce_combiner;

struct groups {
    const struct reduce_config *config;
    struct key_table *keys;
    struct aggregate_states *states;
    GArray *numbers;
};

void groups_init(struct groups *groups, const struct reduce_config *config);
void groups_destroy(struct groups *groups);
void groups_clear(struct groups *groups);

/* Adds records or partial records, and returns each row's group until the next call. */
const uint32_t *groups_add(struct groups *groups, const struct batch *batch, bool is_partial);

static inline size_t groups_count(const struct groups *groups) {
    return key_table_count(groups->keys);
}

static inline size_t groups_bytes(const struct groups *groups) {
    return key_table_bytes(groups->keys) + aggregate_states_bytes(groups->states);
}

/* Adds a row to a table of the result's fields, or of a partial record's. */
void groups_write(const struct groups *groups, uint32_t group, struct builder *table,
                  bool is_partial);
/* Fills the table anew with groups from `*next` on. False if none was left. */
bool groups_write_some(const struct groups *groups, uint32_t *next, struct builder *table,
                       bool is_partial);
