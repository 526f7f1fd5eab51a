#include "bolts/reduce/reduction.h"

#include "bolts/common/table.h"
#include "core/array.h"

void reduction_init(struct reduction *groups, const struct reduce_config *config) {
    *groups = (struct reduction){config, key_table_new(config->keys->len, 0),
                                 aggregate_states_new(config->aggregates),
                                 g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

void reduction_destroy(struct reduction *groups) {
    key_table_free(groups->keys);
    aggregate_states_free(groups->states);
    g_array_unref(groups->numbers);
}

void reduction_clear(struct reduction *groups) {
    key_table_clear(groups->keys);
    aggregate_states_clear(groups->states);
}

const uint32_t *reduction_add(struct reduction *groups, const struct batch *batch,
                              bool is_partial) {
    uint32_t *numbers = array_resize(groups->numbers, batch->count);
    key_table_number(groups->keys, batch, names_of(groups->config->keys), numbers);
    aggregate_states_grow(groups->states, reduction_count(groups));
    (is_partial ? aggregate_states_add_partial : aggregate_states_add)(groups->states, batch,
                                                                       numbers);
    return numbers;
}

void reduction_write(const struct reduction *groups, uint32_t group, struct builder *table,
                     bool is_partial) {
    key_table_write(groups->keys, group, table, 0);
    (is_partial ? aggregate_states_write_partial
                : aggregate_states_write)(groups->states, group, table, groups->config->keys->len);
    table->batch.count++;
}

bool reduction_write_some(const struct reduction *groups, uint32_t *next, struct builder *table,
                          bool is_partial) {
    builder_clear(table);
    while (*next < reduction_count(groups) && !table_is_full(table))
        reduction_write(groups, (*next)++, table, is_partial);
    return table->batch.count > 0;
}
