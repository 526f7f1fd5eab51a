/* A shape or a circle, made ready for exact tests against positions and straight ways. One thread
 * at a time, since its index is built when it is first needed. */
#pragma once

#include "geo/box.h"
#include "geo/polygon_index.h"
#include "geo/proximity.h"

enum figure_kind {
    FIGURE_CIRCLE,
    FIGURE_POLYGON,
    FIGURE_LINE,
    FIGURE_OTHER, /* Points and collections, of which only the box is known. */
};

struct figure {
    struct box box; /* It holds the figure, with its edges, and may cross the antimeridian. */
    enum figure_kind kind;
    union {
        struct circle circle;
        struct polygon_index *index;
    };
    const struct shape *shape;
    double radius_m;
    void *owner; /* The caller's, and NULL at first. */
};

/* The shape must outlive it. A point with a radius is a circle. */
struct figure figure_make(const struct shape *shape, double radius_m);
void figure_destroy(struct figure *figure);

static inline bool figure_is_area(const struct figure *figure) {
    return figure->kind <= FIGURE_POLYGON;
}

/* For an area. A circle's rim is inside. */
enum location figure_locate(struct figure *figure, struct position position);
/* Inside or outside if all of the envelope is, and otherwise LOCATION_ANY. */
enum location figure_locate_envelope(struct figure *figure, struct envelope envelope);
/* For a position that is outside. */
bool figure_is_near(const struct figure *figure, struct position position, double distance_m);

/* A way that is straight in longitude and latitude. Its parts are told in fractions, which run from
 * `first` to `last`. */
struct way {
    struct position from, to;
    double first, last;
};

/* For a line: appends a struct meeting for each crossing, in order. */
void figure_find_crossings(struct figure *figure, struct way way, GArray *crossings);

struct span {
    double first, last;
};

/* For an area: adds to an ARRAY_NEW() the parts of the way that are in it or on its boundary, in
 * order. They may join. One ends at `last` exactly if figure_locate() has the way's end in the
 * area. `scratch` is an array of struct meeting. */
void figure_find_spans(struct figure *figure, struct way way, GArray *spans, GArray *scratch);
