#include "bolts/common/field_watch.h"

#include "core/names.h"
#include "formats/roles.h"

enum {
    MOST_KNOWN_FIELDS = 4096,
    EXAMPLE_BYTES = 1024,
    LIVE_ROWS_BEFORE_HINT = 100,
};

static const char *const core_names[] = {"id", "t", "lon", "lat", GEOMETRY_FIELD, NULL};

struct standing {
    unsigned tasks_ended;
    bool has_rows;
};

/* The tasks tell one another which of the wanted fields they have seen. */
struct shared {
    struct standing all;
    char examples[EXAMPLE_BYTES]; /* Of known names, each ending with a zero. */
    bool has_seen_core[G_N_ELEMENTS(core_names)];
    bool has_seen[];
};

struct field_watch {
    struct task *task;
    const char *const *wanted;
    unsigned parts; /* That the input offers. */
    size_t offset_bytes;
    bool is_watching, includes_core, has_ended;
    GPtrArray *known;
    GHashTable *known_set;
    size_t rows_seen;
};

size_t field_watch_bytes(const char *const *wanted) {
    return whole_words(sizeof(struct shared) + g_strv_length((char **)wanted));
}

void field_watch_free(struct field_watch *watch) {
    g_hash_table_unref(watch->known_set);
    g_ptr_array_unref(watch->known);
    g_free(watch);
}

static void learn(struct field_watch *watch, const char *name) {
    if (g_hash_table_contains(watch->known_set, name) ||
        (watch->known->len >= MOST_KNOWN_FIELDS && !g_strv_contains(watch->wanted, name) &&
         !g_strv_contains(core_names, name)))
        return;
    g_ptr_array_add(watch->known, g_strdup(name));
    g_hash_table_add(watch->known_set, watch->known->pdata[watch->known->len - 1]);
}

static struct field_watch *start_watch(struct task *task, const char *const *wanted, unsigned parts,
                                       const char *const *fields, size_t offset_bytes) {
    bool is_resuming = task_facts(task)->is_resuming;
    bool includes_core = !(parts & PART_POINT) && !is_resuming;
    struct field_watch *watch = g_new(struct field_watch, 1);
    *watch = (struct field_watch){task,
                                  wanted,
                                  parts,
                                  offset_bytes,
                                  includes_core || (*wanted && !fields && !is_resuming),
                                  includes_core,
                                  .known = names_new_owning(),
                                  g_hash_table_new(g_str_hash, g_str_equal)};
    for (; includes_core && fields && *fields; fields++)
        learn(watch, *fields);
    return watch;
}

struct field_watch *field_watch_new(struct task *task, const char *const *wanted) {
    const struct inflow *inflow = &task_facts(task)->inflow;
    /* Of a join, the left side gives the core fields. */
    return start_watch(task, wanted, inflow->sides[0].parts, inflow->fields, 0);
}

struct field_watch *field_watch_new_of_side(struct task *task, const char *const *wanted,
                                            unsigned side, size_t offset_bytes) {
    struct side_inflow inflow = task_facts(task)->inflow.sides[side];
    return start_watch(task, wanted, inflow.parts, inflow.fields, offset_bytes);
}

unsigned field_watch_trusted_parts(const struct field_watch *watch) {
    const struct task_facts *facts = task_facts(watch->task);
    return watch->parts & ~(watch->includes_core ? facts->input_parts & PART_TRACK : 0);
}

const char *const *field_watch_see(struct field_watch *watch, const struct batch *batch) {
    if (!watch->is_watching)
        return NULL;
    for (size_t i = 0; i < batch->field_count; i++)
        learn(watch, batch->fields[i].name);
    for (enum role role = 0; watch->includes_core && role < ROLE_LON; role++)
        if (!g_hash_table_contains(watch->known_set, role_own_names[role]) &&
            batch_shows_core_field(batch, role))
            learn(watch, role_own_names[role]);
    watch->is_watching = (watch->rows_seen += batch->count) < LIVE_ROWS_BEFORE_HINT ||
                         !task_facts(watch->task)->inflow.is_endless;
    return watch->is_watching ? NULL : (void *)watch->known->pdata;
}

static void trade_names(struct field_watch *watch, const char *const *names, bool *has_seen) {
    for (size_t i = 0; names[i]; i++)
        if ((has_seen[i] |= g_hash_table_contains(watch->known_set, names[i])))
            learn(watch, names[i]);
}

/* So that a task which has had no records can list the known fields too. */
static void trade_examples(struct field_watch *watch, struct shared *shared) {
    char *at = shared->examples, *end = at + EXAMPLE_BYTES;
    if (watch->rows_seen == 0)
        for (; *at; at += strlen(at) + 1)
            learn(watch, at);
    else if (!shared->all.has_rows)
        for (const char *const *name = names_of(watch->known); *name; name++)
            if (**name && strlen(*name) + 1 < (size_t)(end - at))
                at = g_stpcpy(at, *name) + 1;
}

/* Trades what has been seen with the other tasks, and returns how they stand. */
static struct standing trade(struct field_watch *watch) {
    struct shared *shared = (void *)((char *)task_lock_shared(watch->task) + watch->offset_bytes);
    trade_names(watch, watch->wanted, shared->has_seen);
    if (watch->includes_core)
        trade_names(watch, core_names, shared->has_seen_core);
    trade_examples(watch, shared);
    shared->all.has_rows |= watch->rows_seen > 0;
    shared->all.tasks_ended += !watch->has_ended;
    watch->has_ended = true;
    struct standing standing = shared->all;
    task_unlock_shared(watch->task);
    return standing;
}

const char *const *field_watch_end(struct field_watch *watch) {
    const struct task_facts *facts = task_facts(watch->task);
    if (!watch->is_watching || facts->inflow.is_endless)
        return NULL;
    watch->is_watching = false;
    struct standing all = trade(watch);
    return all.tasks_ended == facts->count && all.has_rows ? (void *)watch->known->pdata : NULL;
}

const char *const *field_watch_pool(struct field_watch *watch, bool *is_final) {
    const struct task_facts *facts = task_facts(watch->task);
    if (!watch->is_watching || facts->inflow.is_endless)
        return NULL;
    struct standing all = trade(watch);
    *is_final = all.tasks_ended == facts->count && watch->rows_seen > 0;
    return all.tasks_ended < facts->count || all.has_rows ? (void *)watch->known->pdata : NULL;
}
