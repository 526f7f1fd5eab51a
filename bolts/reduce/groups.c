#include "bolts/reduce/groups.h"

#include "bolts/table.h"

void groups_init(struct groups *groups, const struct reduce_config *config) {
    *groups = (struct groups){config, key_table_new(config->keys->len, 0),
                              aggregate_states_new(config->aggregates),
                              g_array_new(FALSE, FALSE, sizeof(uint32_t))};
}

void groups_destroy(struct groups *groups) {
    key_table_free(groups->keys);
    aggregate_states_free(groups->states);
    g_array_unref(groups->numbers);
}

void groups_clear(struct groups *groups) {
    key_table_clear(groups->keys);
    aggregate_states_clear(groups->states);
}

const uint32_t *groups_add(struct groups *groups, const struct batch *batch, bool is_partial) {
    uint32_t *numbers = (void *)g_array_set_size(groups->numbers, (guint)batch->count)->data;
    key_table_number(groups->keys, batch, names_of(groups->config->keys), numbers);
    aggregate_states_grow(groups->states, groups_count(groups));
    (is_partial ? aggregate_states_add_partial : aggregate_states_add)(groups->states, batch,
                                                                       numbers);
    return numbers;
}

void groups_write(const struct groups *groups, uint32_t group, struct builder *table,
                  bool is_partial) {
    key_table_write(groups->keys, group, table, 0);
    (is_partial ? aggregate_states_write_partial
                : aggregate_states_write)(groups->states, group, table, groups->config->keys->len);
    table->batch.count++;
}

bool groups_write_some(const struct groups *groups, uint32_t *next, struct builder *table,
                       bool is_partial) {
    builder_clear(table);
    while (*next < groups_count(groups) && !table_is_full(table))
        groups_write(groups, (*next)++, table, is_partial);
    return table->batch.count > 0;
}
