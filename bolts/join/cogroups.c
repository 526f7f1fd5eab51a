#include "bolts/join/cogroups.h"

#include "bolts/common/table.h"
#include "bolts/common/views.h"
#include "bolts/join/record_lists.h"
#include "bolts/map/promoter.h"
#include "core/array.h"
#include "core/time.h"

enum {
    RESULT_TIME,
    RESULT_START,
    RESULT_END,
};

const char *const window_result_names[] = {"t", "window_start", "window_end", NULL};

struct cogroups {
    const struct group_plan *plan;
    struct task *task;
    struct key_table *keys;
    struct promoter *promoter; /* NULL without windows. */
    GArray *numbers, *view_fields;
    struct aggregate_states *states[MOST_SIDES];
    struct record_lists *lists[MOST_SIDES];
    uint32_t next_group;
    struct builder out;
};

struct cogroups *cogroups_new(const struct group_plan *plan, struct task *task) {
    struct cogroups *groups = g_new(struct cogroups, 1);
    *groups = (struct cogroups){
        plan,
        task,
        join_keys_new_table(&plan->keys),
        plan->window_ms ? promoter_new(task, PART_TRACK | PART_FIELDS, PART_TRACK) : NULL,
        g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        g_array_new(FALSE, FALSE, sizeof(struct column))};
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        groups->states[side] = aggregate_states_new(plan->aggregates[side]);
        groups->lists[side] = record_lists_new();
    }
    table_init(&groups->out, PART_FIELDS, (void *)plan->fields->pdata);
    return groups;
}

void cogroups_free(struct cogroups *groups) {
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        aggregate_states_free(groups->states[side]);
        record_lists_free(groups->lists[side]);
    }
    key_table_free(groups->keys);
    promoter_free(groups->promoter);
    g_array_unref(groups->numbers);
    g_array_unref(groups->view_fields);
    builder_destroy(&groups->out);
    g_free(groups);
}

void cogroups_clear(struct cogroups *groups) {
    key_table_clear(groups->keys);
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        aggregate_states_clear(groups->states[side]);
        record_lists_clear(groups->lists[side]);
    }
    groups->next_group = 0;
}

void cogroups_add(struct cogroups *groups, unsigned side, const struct batch *batch) {
    uint32_t *numbers = array_resize(groups->numbers, batch->count);
    key_table_number(groups->keys, batch, join_key_names(&groups->plan->keys, side), numbers);
    aggregate_states_grow(groups->states[SIDE_LEFT], cogroups_count(groups));
    aggregate_states_grow(groups->states[SIDE_RIGHT], cogroups_count(groups));
    aggregate_states_add(groups->states[side], batch, numbers);
    if (!group_plan_lists(groups->plan, side))
        return;
    struct batch listed =
        view_of_some(batch, groups->view_fields, (const char *[]){WINDOW_KEY, NULL}, false);
    record_lists_add(groups->lists[side], &listed, numbers);
}

size_t cogroups_count(const struct cogroups *groups) {
    return key_table_count(groups->keys);
}

size_t cogroups_list_bytes(const struct cogroups *groups, unsigned side) {
    return record_lists_bytes(groups->lists[side]);
}

size_t cogroups_bytes(const struct cogroups *groups) {
    size_t bytes = 2 * key_table_bytes(groups->keys);
    for (unsigned side = 0; side < MOST_SIDES; side++)
        bytes += aggregate_states_bytes(groups->states[side]) + cogroups_list_bytes(groups, side);
    return bytes;
}

static void set_time(struct builder *out, size_t field, int64_t time_ms) {
    table_set(out, field, value_instant(CLAMP(time_ms, TIME_MIN_MS, TIME_MAX_MS)));
}

/* Returns the number of the next field. */
static size_t write_key(struct cogroups *groups, uint32_t group) {
    int64_t window_ms = groups->plan->window_ms;
    size_t first = window_ms ? RESULT_END : 0;
    key_table_write(groups->keys, group, &groups->out, first);
    if (window_ms) {
        int64_t start_ms = key_table_value(groups->keys, group, 0).number;
        set_time(&groups->out, RESULT_TIME, start_ms + window_ms - 1);
        set_time(&groups->out, RESULT_START, start_ms);
        set_time(&groups->out, RESULT_END, start_ms + window_ms);
    }
    return first + groups->plan->keys.width;
}

static void write_group(struct cogroups *groups, uint32_t group) {
    size_t field = write_key(groups, group);
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        aggregate_states_write(groups->states[side], group, &groups->out, field);
        field += g_strv_length((char **)aggregates_names(groups->plan->aggregates[side]));
        if (group_plan_lists(groups->plan, side))
            table_set(
                &groups->out, field++,
                (struct value){VALUE_JSON, .text = record_lists_next(groups->lists[side], group)});
    }
    groups->out.batch.count++;
}

bool cogroups_emit(struct cogroups *groups) {
    if (cogroups_count(groups) == 0)
        return false;
    while (groups->next_group < cogroups_count(groups) && !table_is_full(&groups->out))
        write_group(groups, groups->next_group++);
    struct batch results = view_of_all(&groups->out.batch, groups->view_fields);
    task_emit(groups->task,
              groups->promoter ? promoter_apply(groups->promoter, &results, NULL) : &results);
    builder_clear(&groups->out);
    if (groups->next_group == cogroups_count(groups))
        cogroups_clear(groups);
    return true;
}
