#include "bolts/join/keys.h"

#include "bolts/common/memory_budget.h"
#include "core/hash.h"

const char *const side_names[] = {"left", "right", NULL};

bool join_keys_prepare(struct join_keys *keys, struct error *error) {
    const char *left = keys->lists[SIDE_LEFT] ? keys->lists[SIDE_LEFT] : "";
    const char *right = keys->lists[SIDE_RIGHT] ? keys->lists[SIDE_RIGHT] : left;
    keys->names[SIDE_LEFT] = name_list_split(left);
    keys->names[SIDE_RIGHT] = name_list_split(right);
    keys->width = g_strv_length(keys->names[SIDE_LEFT]);
    if (keys->width != g_strv_length(keys->names[SIDE_RIGHT]))
        return error_set(error, ERROR_CONFIG, "on and right_on must name equally many fields");
    if (keys->lists[SIDE_LEFT] && (keys->width == 0 || keys->width > MOST_JOIN_KEYS))
        return error_set(error, ERROR_CONFIG, "on must name from 1 to %d fields", MOST_JOIN_KEYS);
    for (unsigned side = 0; side < MOST_SIDES; side++)
        for (char **name = keys->names[side]; *name; name++)
            if (!**name || strcmp(*name, GEOMETRY_FIELD) == 0)
                return error_set(error, ERROR_CONFIG, "\"%s\" cannot be a key", *name);
    return true;
}

void join_keys_release(struct join_keys *keys) {
    g_strfreev(keys->names[SIDE_LEFT]);
    g_strfreev(keys->names[SIDE_RIGHT]);
}

struct key_table *join_keys_new_table(const struct join_keys *keys) {
    uint32_t spelled = 0;
    for (unsigned side = 0; side < MOST_SIDES; side++)
        for (size_t i = 0; i < keys->width; i++)
            spelled |= (uint32_t)(strcmp(keys->names[side][i], "id") == 0) << i;
    return key_table_new(keys->width, spelled);
}

size_t join_keys_select_own(const struct join_keys *keys, unsigned side, const struct task *task,
                            const struct batch *batch, uint32_t *rows) {
    const struct task_facts *facts = task_facts(task);
    g_autofree uint64_t *hashes = g_new(uint64_t, batch->count + 1);
    size_t count = 0;
    hash_fields(batch, join_key_names(keys, side), hashes);
    for (uint32_t row = 0; row < batch->count; row++) {
        rows[count] = row;
        count += key_group_owner(key_group(hashes[row]), facts->count) == facts->index;
    }
    return count;
}

GStrv name_list_split(const char *text) {
    GStrv names = g_strsplit(text, ",", -1);
    for (char **name = names; *name; name++)
        g_strstrip(*name);
    return names;
}

GStrv name_lists_join(const char *const *first, const char *const *second,
                      const char *const *third) {
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    const char *const *lists[] = {first, second, third};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        if (lists[i])
            g_strv_builder_addv(all, (const char **)lists[i]);
    return g_strv_builder_end(all);
}

#define MOST_TASK_BYTES ((size_t)3 << 30)

size_t sides_budget_share(size_t budget_bytes, const struct task *task) {
    return MIN(memory_budget_share(budget_bytes, task), MOST_TASK_BYTES);
}

bool sides_refuse(size_t budget_bytes, const struct task *task, const char *what,
                  struct error *error) {
    return memory_budget_share(budget_bytes, task) < MOST_TASK_BYTES
               ? memory_budget_refuse(budget_bytes, what, error)
               : error_set(error, ERROR_INPUT,
                           "%s have outgrown the %zu GiB that one task can hold, and input that "
                           "does not end cannot spill; raise its parallelism",
                           what, MOST_TASK_BYTES >> 30);
}

bool sides_have_ended_for_good(const struct task *task) {
    const struct task_facts *facts = task_facts(task);
    return task_side_has_ended(task, SIDE_LEFT) && task_side_has_ended(task, SIDE_RIGHT) &&
           !(facts->inflow.is_endless && facts->store_id);
}

bool sides_check_streams(const struct inflow *inflow, struct error *error) {
    for (unsigned side = 0; side < MOST_SIDES; side++)
        if (inflow->sides[side].streams == 0)
            return error_set(error, ERROR_CONFIG,
                             "no stream leads to its %s side; add one with \"input\": \"%s\"",
                             side_names[side], side_names[side]);
    return true;
}

const struct option_spec join_key_options[] = {
    {"on", OPTION_TEXT, offsetof(struct join_keys, lists[SIDE_LEFT]), .placeholder = "NAME,...",
     .help = "The key: fields that must be equal on both sides."},
    {"right_on", OPTION_TEXT, offsetof(struct join_keys, lists[SIDE_RIGHT]),
     .placeholder = "NAME,...", .help = "Their names on the right, if those differ."},
    {0},
};
