#include "bolts/common/table.h"

#include "core/time.h"

#include <math.h>

void table_init(struct builder *table, unsigned parts, const char *const *names) {
    builder_init(table, parts, BATCH_ROWS);
    for (; *names; names++)
        builder_field(table, *names);
}

void table_set(struct builder *table, size_t field, struct value value) {
    char padded[TIME_TEXT_BYTES] = "";
    if (value.tag == VALUE_INSTANT)
        value = value_text(text_between(padded, time_write(padded, value.number)));
    else if (value.tag == VALUE_TEXT && value.text.length < SHORT_TEXT_BYTES)
        value.text.bytes = memcpy(padded, value.text.bytes, value.text.length);
    builder_set(table, &table->batch.fields[field], &value);
}

void table_set_real(struct builder *table, size_t field, double real) {
    char spelling[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(spelling, sizeof spelling, "%.15g", real + 0.0);
    table_set(table, field,
              (struct value){.tag = isfinite(real) ? VALUE_NUMERAL : VALUE_NULL,
                             .text = text_of(spelling)});
}

void table_emit(struct builder *table, struct task *task) {
    task_emit(task, &table->batch);
    builder_clear(table);
}

void table_save(struct builder *table, struct snapshot *snapshot, unsigned kind, enum reach reach) {
    snapshot_add_batch(snapshot, kind, reach, &table->batch);
    builder_clear(table);
}
