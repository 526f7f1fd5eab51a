#include "bolts/reduce/running.h"

#include "bolts/common/memory_budget.h"
#include "bolts/common/table.h"
#include "core/array.h"
#include "core/hash.h"

/* Stored. Both hold partial records. */
enum {
    PIECE_EMITTED = 1,
    PIECE_CHANGED = 2,
};

struct running {
    struct reduction groups;
    size_t budget_bytes;
    GArray *has_changed; /* A bool for each group. */
    GArray *changed;     /* Those groups, from `next` on. The ones before `round_end` are due. */
    guint next, round_end;
};

struct running *running_new(const struct reduce_config *config, size_t budget_bytes) {
    struct running *running = g_new(struct running, 1);
    *running = (struct running){.budget_bytes = budget_bytes,
                                .has_changed = g_array_new(FALSE, TRUE, sizeof(bool)),
                                .changed = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    reduction_init(&running->groups, config);
    return running;
}

void running_free(struct running *running) {
    if (!running)
        return;
    reduction_destroy(&running->groups);
    g_array_unref(running->has_changed);
    g_array_unref(running->changed);
    g_free(running);
}

static void add(struct running *running, const struct batch *batch, bool is_partial,
                bool is_change) {
    const uint32_t *numbers = reduction_add(&running->groups, batch, is_partial);
    bool *has_changed = array_resize(running->has_changed, reduction_count(&running->groups));
    for (size_t row = 0; is_change && row < batch->count; row++)
        if (!has_changed[numbers[row]]) {
            has_changed[numbers[row]] = true;
            g_array_append_vals(running->changed, &numbers[row], 1);
        }
}

bool running_add(struct running *running, const struct batch *batch, bool is_partial,
                 struct error *error) {
    add(running, batch, is_partial, true);
    return reduction_bytes(&running->groups) <= running->budget_bytes ||
           memory_budget_refuse(running->groups.config->memory_bytes, "its groups", error);
}

bool running_has_changes(const struct running *running) {
    return running->next < running->changed->len;
}

void running_start_round(struct running *running) {
    /* Rounds may start far more often than they end. */
    if (running->next >= running->changed->len / 2) {
        g_array_remove_range(running->changed, 0, running->next);
        running->next = 0;
    }
    running->round_end = running->changed->len;
}

bool running_write_due(struct running *running, struct builder *results) {
    while (running->next < running->round_end && !table_is_full(results)) {
        uint32_t group = g_array_index(running->changed, uint32_t, running->next++);
        g_array_index(running->has_changed, bool, group) = false;
        reduction_write(&running->groups, group, results, false);
    }
    return results->batch.count > 0;
}

static void save_table(const struct running *running, struct snapshot *snapshot, unsigned kind,
                       struct builder *table) {
    hash_fields(&table->batch, names_of(running->groups.config->keys), table->batch.positions);
    memset(table->batch.sources, 0, table->batch.count);
    table_save(table, snapshot, kind, REACH_BY_HASH);
}

void running_save(struct running *running, struct snapshot *snapshot) {
    struct builder table;
    table_init(&table, PART_FIELDS | PART_ORDER, names_of(running->groups.config->partial_fields));
    for (unsigned kind = PIECE_EMITTED; kind <= PIECE_CHANGED; kind++) {
        for (uint32_t group = 0; group < running->has_changed->len; group++) {
            if (g_array_index(running->has_changed, bool, group) == (kind == PIECE_CHANGED))
                reduction_write(&running->groups, group, &table, true);
            if (table_is_full(&table))
                save_table(running, snapshot, kind, &table);
        }
        save_table(running, snapshot, kind, &table);
    }
    builder_destroy(&table);
}

bool running_restore(struct running *running, struct piece piece, struct error *error) {
    if (!piece.batch || piece.kind > PIECE_CHANGED)
        return piece_refuse(piece, error);
    add(running, piece.batch, true, piece.kind == PIECE_CHANGED);
    return true;
}
