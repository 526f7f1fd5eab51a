/* GArrays as room to work in, and adding to one in a loop that runs for each report. */
#pragma once

#include <glib.h>

/* Sets its length, and gives its elements. */
static inline void *array_resize(GArray *array, size_t count) {
    return g_array_set_size(array, (guint)count)->data;
}

enum {
    ARRAY_RESERVED = 64
};

/* An array for ARRAY_ADD(), which may be emptied by setting its length to zero. */
#define ARRAY_NEW(type) g_array_sized_new(FALSE, FALSE, sizeof(type), ARRAY_RESERVED)

/* A new last element, to assign to. GLib is called only beyond the reserved ones. */
#define ARRAY_ADD(array, type) (*(type *)array_add(array, sizeof(type)))

static inline void *array_add(GArray *array, size_t element_bytes) {
    if (G_LIKELY(array->len < ARRAY_RESERVED))
        array->len++;
    else
        g_array_set_size(array, array->len + 1);
    return array->data + (array->len - 1) * element_bytes;
}
