#include "bolts/first_sight.h"

#include "bolts/named_fields.h"

void first_sight_init(struct first_sight *sight, const char *const *names) {
    *sight = (struct first_sight){names_new()};
    names_add(sight->unseen, names);
}

void first_sight_destroy(struct first_sight *sight) {
    g_ptr_array_unref(sight->unseen);
}

bool first_sight_is_new(struct first_sight *sight, const struct batch *batch) {
    bool is_new = !sight->has_begun;
    sight->has_begun = true;
    for (guint i = sight->unseen->len; i-- > 0;) {
        const struct column *column = batch_field(batch, sight->unseen->pdata[i]);
        if (column && column_is_used(column, batch->count)) {
            g_ptr_array_remove_index_fast(sight->unseen, i);
            is_new = true;
        }
    }
    return is_new;
}
