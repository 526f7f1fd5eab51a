#include "bolts/field_watch.h"

enum {
    MOST_KNOWN_FIELDS = 4096,
    LIVE_ROWS_BEFORE_HINT = 100,
};

/* The tasks tell one another which of the wanted fields they have seen. */
struct shared {
    unsigned tasks_ended;
    bool has_rows;
    bool has_seen[];
};

struct field_watch {
    struct task *task;
    const char *const *wanted;
    bool is_watching, has_ended;
    GPtrArray *known;
    GHashTable *known_set;
    size_t rows_seen;
};

size_t field_watch_bytes(const char *const *wanted) {
    return sizeof(struct shared) + g_strv_length((char **)wanted);
}

struct field_watch *field_watch_new(struct task *task, const char *const *wanted) {
    const struct task_facts *facts = task_facts(task);
    struct field_watch *watch = g_new(struct field_watch, 1);
    *watch =
        (struct field_watch){task, wanted, *wanted && !facts->inflow.fields && !facts->is_resuming,
                             .known = g_ptr_array_new_null_terminated(1, g_free, TRUE),
                             g_hash_table_new(g_str_hash, g_str_equal)};
    return watch;
}

void field_watch_free(struct field_watch *watch) {
    g_hash_table_unref(watch->known_set);
    g_ptr_array_unref(watch->known);
    g_free(watch);
}

static void learn(struct field_watch *watch, const char *name) {
    if (g_hash_table_contains(watch->known_set, name) ||
        (watch->known->len >= MOST_KNOWN_FIELDS && !g_strv_contains(watch->wanted, name)))
        return;
    g_ptr_array_add(watch->known, g_strdup(name));
    g_hash_table_add(watch->known_set, watch->known->pdata[watch->known->len - 1]);
}

const char *const *field_watch_see(struct field_watch *watch, const struct batch *batch) {
    if (!watch->is_watching)
        return NULL;
    for (size_t i = 0; i < batch->field_count; i++)
        learn(watch, batch->fields[i].name);
    watch->is_watching = (watch->rows_seen += batch->count) < LIVE_ROWS_BEFORE_HINT ||
                         !task_facts(watch->task)->inflow.is_endless;
    return watch->is_watching ? NULL : (void *)watch->known->pdata;
}

/* Trades what has been seen with the other tasks, and returns how they stand. */
static struct shared trade(struct field_watch *watch) {
    struct shared *shared = task_lock_shared(watch->task);
    for (size_t i = 0; watch->wanted[i]; i++)
        if ((shared->has_seen[i] |= g_hash_table_contains(watch->known_set, watch->wanted[i])))
            learn(watch, watch->wanted[i]);
    shared->has_rows |= watch->rows_seen > 0;
    shared->tasks_ended += !watch->has_ended;
    watch->has_ended = true;
    struct shared standing = *shared;
    task_unlock_shared(watch->task);
    return standing;
}

const char *const *field_watch_end(struct field_watch *watch) {
    const struct task_facts *facts = task_facts(watch->task);
    if (!watch->is_watching || facts->inflow.is_endless)
        return NULL;
    watch->is_watching = false;
    struct shared all = trade(watch);
    return all.tasks_ended == facts->count && all.has_rows ? (void *)watch->known->pdata : NULL;
}

const char *const *field_watch_pool(struct field_watch *watch, bool *is_final) {
    const struct task_facts *facts = task_facts(watch->task);
    if (!watch->is_watching || facts->inflow.is_endless)
        return NULL;
    struct shared all = trade(watch);
    *is_final = all.tasks_ended == facts->count && watch->rows_seen > 0;
    return all.tasks_ended < facts->count || all.has_rows ? (void *)watch->known->pdata : NULL;
}
