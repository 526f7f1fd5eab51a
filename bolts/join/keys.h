/* What bolts with two sides share: the options `on` and `right_on`, which name the fields that the
 * sides must agree in, and the rules for their streams. */
#pragma once

#include "bolts/common/key_table.h"
#include "topology/component.h"

enum {
    MOST_JOIN_KEYS = MOST_KEY_FIELDS - 1 /* A window may be one more. */
};

enum side {
    SIDE_LEFT,
    SIDE_RIGHT,
};

extern const char *const side_names[]; /* They end with NULL. */

struct join_keys {
    const char *lists[MOST_SIDES]; /* With commas between the names; or NULL. */

    /* Prepared. */
    GStrv names[MOST_SIDES];
    size_t width;
};

extern const struct option_spec join_key_options[];

bool join_keys_prepare(struct join_keys *keys, struct error *error);
void join_keys_release(struct join_keys *keys);

static inline const char *const *join_key_names(const struct join_keys *keys, unsigned side) {
    return (const char *const *)keys->names[side];
}

/* An empty table in which the keys of both sides can meet. */
struct key_table *join_keys_new_table(const struct join_keys *keys);

/* Lists the rows whose keys the task owns, and returns how many. */
size_t join_keys_select_own(const struct join_keys *keys, unsigned side, const struct task *task,
                            const struct batch *batch, uint32_t *rows);

/* Commas are between the names, and spaces round them are dropped. */
GStrv name_list_split(const char *text);
/* Copies lists of names, each of which is NULL or ends with NULL, into one. */
GStrv name_lists_join(const char *const *first, const char *const *second,
                      const char *const *third);

/* A task's share of the budget, up to what one batch can address. */
size_t sides_budget_share(size_t budget_bytes, const struct task *task);
/* As memory_budget_refuse(), once that share is outgrown. */
bool sides_refuse(size_t budget_bytes, const struct task *task, const char *what,
                  struct error *error);

/* Both have ended, and no later run will take them up again from a data directory. */
bool sides_have_ended_for_good(const struct task *task);

/* For describe(): fails unless streams lead to both sides. */
bool sides_check_streams(const struct inflow *inflow, struct error *error);
