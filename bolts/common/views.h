/* Views of a batch with other fields. Their columns are kept in `fields`, an array of struct
 * column. */
#pragma once

#include "core/builder.h"

static inline struct batch view_of_all(const struct batch *batch, GArray *fields) {
    struct batch view = *batch;
    g_array_set_size(fields, 0);
    view.fields =
        (void *)g_array_append_vals(fields, batch->fields, (guint)batch->field_count)->data;
    return view;
}

/* With the fields of those names, which end with NULL; or if they are not `wanted`, the others. */
static inline struct batch view_of_some(const struct batch *batch, GArray *fields,
                                        const char *const *names, bool are_wanted) {
    struct batch view = view_of_all(batch, fields);
    view.field_count = 0;
    for (size_t i = 0; i < batch->field_count; i++)
        if (!g_strv_contains(names, batch->fields[i].name) != are_wanted)
            view.fields[view.field_count++] = batch->fields[i];
    return view;
}

/* Appends all the rows with only those fields, or if `names` is NULL with all. */
static inline void append_some_fields(struct builder *builder, const struct batch *batch,
                                      const char *const *names) {
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(struct column));
    struct batch view = names ? view_of_some(batch, fields, names, true) : *batch;
    builder_append(builder, &view, NULL, 0, view.count);
}

/* As on input, a field whose name is taken has "source_" in front. */
static inline struct batch displace_fields(const struct batch *batch, GArray *fields,
                                           bool (*is_taken)(const void *context, const char *name),
                                           const void *context) {
    struct batch view = view_of_all(batch, fields);
    for (size_t i = 0; i < view.field_count; i++) {
        const char *name = view.fields[i].name;
        while (is_taken(context, name) ||
               (name != view.fields[i].name && batch_field(&view, name))) {
            g_autofree char *displaced = g_strconcat("source_", name, NULL);
            name = g_intern_string(displaced);
        }
        view.fields[i].name = name;
    }
    return view;
}
