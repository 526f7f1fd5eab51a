/* Which rows of a left batch go with which right features, however that was found out. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define NO_FEATURE UINT32_MAX /* For a row that is kept though nothing matches it. */

/* A zeroed one is empty. */
struct matches {
    size_t count, room;
    uint32_t *rows, *features;
    int64_t *distances_mm;
};

static inline void matches_add(struct matches *matches, size_t row, uint32_t feature,
                               int64_t distance_mm) {
    if (G_UNLIKELY(matches->count == matches->room)) {
        matches->room = 2 * matches->room + 1;
        matches->rows = g_renew(uint32_t, matches->rows, matches->room);
        matches->features = g_renew(uint32_t, matches->features, matches->room);
        matches->distances_mm = g_renew(int64_t, matches->distances_mm, matches->room);
    }
    matches->rows[matches->count] = (uint32_t)row;
    matches->features[matches->count] = feature;
    matches->distances_mm[matches->count++] = distance_mm;
}

static inline void matches_destroy(struct matches *matches) {
    g_free(matches->rows);
    g_free(matches->features);
    g_free(matches->distances_mm);
}
