#include "bolts/common/flatten.h"

#include "bolts/common/table.h"
#include "core/named_column.h"
#include "formats/number_scan.h"
#include "formats/roles.h"

static void append_core_field(struct builder *builder, const struct batch *from,
                              const uint32_t *rows, size_t count, const char *name) {
    struct named_column named = {0};
    const struct column *values = named_column_read(&named, from, name);
    size_t first = builder->batch.count, column = builder_field(builder, name);
    for (size_t i = 0; i < count; i++, builder->batch.count++) {
        struct value value = value_trim_zeros(column_value(from, values, rows ? rows[i] : i));
        if (!value_is_missing(&value))
            table_set(builder, column, value);
    }
    builder->batch.count = first;
    named_column_destroy(&named);
}

void flatten_append(struct builder *builder, const struct batch *from, const uint32_t *rows,
                    size_t count, unsigned flattened) {
    builder_make_room(builder, count);
    for (enum role role = 0; role < ROLE_END; role++)
        if (flattened & from->parts & role_part(role))
            append_core_field(builder, from, rows, count, role_own_names[role]);
    builder_append(builder, from, rows, 0, count);
}
