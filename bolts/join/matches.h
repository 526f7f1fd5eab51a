/* Which rows of a left batch go with which right features, however that was found out. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define NO_FEATURE UINT32_MAX /* For a row that is kept though nothing matches it. */

/* A zeroed one is empty. */
struct matches {
    size_t count, room;
    size_t first; /* Those before it have been emitted. */
    uint32_t *rows, *features;
    int64_t *distances_mm;
};

/* Adds nothing unless `is_match`, and takes no branch on that. */
static inline void matches_add_if(struct matches *matches, bool is_match, size_t row,
                                  uint32_t feature, int64_t distance_mm) {
    size_t count = matches->count;
    if (G_UNLIKELY(count == matches->room)) {
        matches->room = 2 * matches->room + 1;
        matches->rows = g_renew(uint32_t, matches->rows, matches->room);
        matches->features = g_renew(uint32_t, matches->features, matches->room);
        matches->distances_mm = g_renew(int64_t, matches->distances_mm, matches->room);
    }
    matches->rows[count] = (uint32_t)row;
    matches->features[count] = feature;
    matches->distances_mm[count] = distance_mm;
    matches->count = count + is_match;
}

static inline void matches_add(struct matches *matches, size_t row, uint32_t feature,
                               int64_t distance_mm) {
    matches_add_if(matches, true, row, feature, distance_mm);
}

/* Once all have been emitted, it is empty again. */
static inline void matches_note_emitted(struct matches *matches, size_t count) {
    if ((matches->first += count) == matches->count)
        matches->first = matches->count = 0;
}

static inline void matches_destroy(struct matches *matches) {
    g_free(matches->rows);
    g_free(matches->features);
    g_free(matches->distances_mm);
}
