/* Finds the values that an aggregate would pass over although they are not null. */
#include "bolts/aggregates/function.h"
#include "core/named_column.h"
#include "formats/writers.h"
#include "topology/task_place.h"

enum {
    SHOWN_RECORD_BYTES = 300
};

static bool has_only_plain_numbers(const struct column *column, size_t count) {
    uint8_t has_other = 0;
    for (size_t row = 0; row < count; row++)
        has_other |= (column->tags[row] > VALUE_NULL) & (column->tags[row] < VALUE_DECIMAL);
    return !has_other;
}

/* For each row, the first aggregate that cannot use it; or NULL if all can use all. Free it. */
static const struct aggregate **find_refusals(const struct aggregates *all,
                                              const struct batch *batch) {
    const struct aggregate **refusals = NULL;
    struct named_column made = {0};
    for (const struct aggregate *each = all->each; each < all->each + all->count; each++) {
        bool (*can_use)(struct value) = each->function->can_use;
        const struct column *column = can_use ? named_column_read(&made, batch, each->field) : NULL;
        if (!column ||
            (has_only_plain_numbers(column, batch->count) && can_use(value_decimal(0, 0))))
            continue;
        for (size_t row = 0; row < batch->count; row++) {
            struct value value = column_value(batch, column, row);
            if (value_is_missing(&value) || can_use(value))
                continue;
            refusals = refusals ? refusals : g_new0(const struct aggregate *, batch->count);
            refusals[row] = refusals[row] ? refusals[row] : each;
        }
    }
    named_column_destroy(&made);
    return refusals;
}

bool aggregates_can_use(const struct aggregates *aggregates, const struct batch *batch) {
    g_autofree const struct aggregate **refusals = find_refusals(aggregates, batch);
    return !refusals;
}

void aggregates_report_unusable(const struct aggregates *aggregates, const struct batch *batch,
                                struct task *task) {
    g_autofree const struct aggregate **refusals = find_refusals(aggregates, batch);
    if (!refusals)
        return;
    g_autoptr(GString) record = g_string_new(NULL);
    g_autoptr(GString) cause = g_string_new(NULL);
    for (size_t row = 0; row < batch->count; row++) {
        const struct aggregate *aggregate = refusals[row];
        if (!aggregate || task_lose_in_flood(task, LOSS_UNUSABLE_VALUE))
            continue;
        json_write_row(g_string_truncate(record, 0), batch, row);
        const char *shown_end;
        g_utf8_validate(record->str, (gssize)MIN(record->len, SHOWN_RECORD_BYTES), &shown_end);
        g_string_printf(cause, "%s(%s) leaves out a value that is not %s, in %.*s%s",
                        aggregate->function->name, aggregate->field, aggregate->function->takes,
                        (int)(shown_end - record->str), record->str, *shown_end ? "..." : "");
        task_lose(task, LOSS_UNUSABLE_VALUE, task_place(task).node->id, cause->str,
                  buffer_text(record));
    }
}
