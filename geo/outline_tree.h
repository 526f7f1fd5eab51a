/* The points, edges and circles of many shapes, as a binary tree of bounds in space. It grows where
 * it is searched, and measuring to a branch takes no trigonometry. Lengths here are chords: through
 * the globe, in its radii. One thread at a time. */
#pragma once

#include "geo/edge.h"

#include <float.h>

#define NO_OUTLINE UINT32_MAX
#define NO_BRANCH UINT32_MAX
#define NO_GROUP UINT32_MAX

/* More than chords are off by, here and in outlines_distance_m(). */
#define CHORD_ROUNDING (2e-7 / EARTH_RADIUS_M)

/* Outlines are known by their index. Each group has its own root. */
struct outline {
    const struct shape *shape; /* It must outlive the tree. */
    double radius_m;           /* A point with one is a circle. */
    uint32_t group;            /* From 0. With NO_GROUP it is left out. */
};

enum branch_kind {
    BRANCH_CLUSTER, /* Several lines, rings or points. */
    BRANCH_RUN,     /* Several edges in a row. */
    BRANCH_PIECE,   /* Of one edge. */
    BRANCH_ARC,     /* From here on they are leaves. This is a piece that is like an arc. */
    BRANCH_CIRCLE,
};

struct branch {
    /* A cluster lies in the box between these, and the others near the line between them. */
    struct vector ends[2];
    float thickness;
    enum branch_kind kind;
    uint32_t outline; /* That all of it belongs to, or NO_OUTLINE. */
    uint32_t halves;  /* The index of the first, or zero until they have grown. */
    union {
        struct {
            const struct position *positions; /* Of a run. */
            uint32_t first, count;            /* A cluster's strands, or a run's corners. */
        };
        struct edge edge;
        double radius_radians;
    };
};

struct outline_tree {
    GArray *branches; /* The roots come first. */
    GArray *strands, *corners;
    uint32_t *roots; /* By group, with NO_BRANCH for one that has nothing. */
    size_t group_count, position_count;
};

void outline_tree_init(struct outline_tree *tree, const struct outline *outlines, size_t count);
void outline_tree_destroy(struct outline_tree *tree);

/* Frees all that has grown. Only the roots keep their indexes. */
void outline_tree_cut_back(struct outline_tree *tree);
size_t outline_tree_grown_bytes(const struct outline_tree *tree);

/* Valid until the tree grows. */
static inline struct branch *branch_at(const struct outline_tree *tree, uint32_t index) {
    return &g_array_index(tree->branches, struct branch, index);
}

static inline bool branch_is_leaf(const struct branch *branch) {
    return branch->kind >= BRANCH_ARC;
}

uint32_t branch_grow(struct outline_tree *tree, uint32_t index);

/* The index of the first half of a branch that is no leaf. The second is next to it. */
static inline uint32_t branch_halves(struct outline_tree *tree, uint32_t index) {
    uint32_t halves = branch_at(tree, index)->halves;
    return G_LIKELY(halves) ? halves : branch_grow(tree, index);
}

static inline double chord_between(struct vector a, struct vector b) {
    return vector_length(vector_subtract(a, b));
}

static inline double chord_to_segment(const struct vector ends[2], struct vector place) {
    struct vector along = vector_subtract(ends[1], ends[0]), to = vector_subtract(place, ends[0]);
    double share = vector_dot(to, along) / (vector_dot(along, along) + DBL_MIN);
    share = (fabs(share) - fabs(share - 1) + 1) / 2; /* From 0 to 1, with no jump. */
    return vector_length(vector_subtract(to, vector_scale(along, share)));
}

static inline double beyond_range(double value, double low, double high) {
    double above_low = MAX(value, low);
    return value - MIN(above_low, high);
}

/* Nothing in the branch is nearer to a unit vector than this. */
static inline double branch_gap(const struct branch *branch, struct vector place) {
    const struct vector *ends = branch->ends;
    return (branch->kind == BRANCH_CLUSTER
                ? vector_length((struct vector){beyond_range(place.x, ends[0].x, ends[1].x),
                                                beyond_range(place.y, ends[0].y, ends[1].y),
                                                beyond_range(place.z, ends[0].z, ends[1].z)})
                : chord_to_segment(ends, place)) -
           branch->thickness;
}

/* Nothing in it is farther than this. */
double branch_span(const struct branch *branch, struct vector place);

struct chord_range {
    double least, most;
};

/* What a leaf gives outlines_distance_m(), less the radius of a circle. */
struct chord_range leaf_measure(const struct branch *leaf, struct vector place);
