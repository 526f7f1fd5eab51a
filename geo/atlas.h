/* Finds the figures at a place, among few huge ones or very many small ones. It is a quadtree that
 * splits a cell once searches there have cost as much as splitting would. So it needs no building,
 * suits whatever it is asked, and a figure comes or goes at once. One thread at a time. */
#pragma once

#include "geo/figure.h"

struct atlas;

struct atlas *atlas_new(void);
void atlas_free(struct atlas *atlas); /* NULL is allowed. */

/* As for figure_make(). Numbers count from 0, and those of removed figures are used again. */
uint32_t atlas_add(struct atlas *atlas, const struct shape *shape, double radius_m);
void atlas_remove(struct atlas *atlas, uint32_t number);

/* Valid until the next figure is added. */
struct figure *atlas_figure(struct atlas *atlas, uint32_t number);

/* A figure's number, and whether the place is known to be inside it, clear of its boundary. */
typedef uint32_t atlas_hit;

static inline uint32_t hit_number(atlas_hit hit) {
    return hit >> 1;
}

static inline bool hit_covers(atlas_hit hit) {
    return hit & 1;
}

/* These list, once each, figures that may meet the place or what is within 1e-7 degree of it. The
 * list is valid until the next call. The box must not cross the antimeridian. */
size_t atlas_find_point(struct atlas *atlas, struct point point, const atlas_hit **hits);
size_t atlas_find(struct atlas *atlas, struct box box, const atlas_hit **hits);

enum {
    ATLAS_MOST_POINTS = 512
};

#define ATLAS_NOTHING UINT32_MAX
#define ATLAS_UNSETTLED (UINT32_MAX - 1)

/* A quick first look at up to that many points. Each gets the number of the only figure there, if
 * it is clear inside it, or one of the above. Those that are unsettled are for atlas_find_point().
 */
void atlas_settle_points(struct atlas *atlas, const struct point *points, size_t count,
                         uint32_t *numbers);

enum {
    ATLAS_EXPECTED = 32
};

/* A hint that searches near these points, at most ATLAS_EXPECTED, come next. Their memory is then
 * fetched side by side. */
void atlas_expect(struct atlas *atlas, const struct point *points, size_t count);
