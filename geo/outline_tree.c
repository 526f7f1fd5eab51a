#include "geo/outline_tree.h"

#include "core/value_order.h"

#include <string.h>

/* A line, a ring or a point, in a ball. */
struct strand {
    double centre[3], radius;
    const struct shape *shape;
    uint32_t outline, group;
};

/* Of a strand that is a branch. */
struct corner {
    struct vector place;
    double thickness; /* Of the edge that starts here. */
};

static struct strand *strand_at(const struct outline_tree *tree, size_t index) {
    return &g_array_index(tree->strands, struct strand, index);
}

static struct corner *corner_at(const struct outline_tree *tree, size_t index) {
    return &g_array_index(tree->corners, struct corner, index);
}

static float rounded_up(double thickness) {
    return (float)((thickness + CHORD_ROUNDING) * (1 + FLT_EPSILON));
}

/* How far an edge, and arcs between places on it, can be from the line between its ends. */
static double edge_thickness(struct edge edge, double radius_m) {
    double length = 2 * radius_m / EARTH_RADIUS_M;
    return length * (edge_turn_radians(edge) + length) / 4;
}

static struct branch piece_of(struct edge edge, struct vector from, struct vector to,
                              uint32_t outline) {
    double radius_m = edge_radius_m(edge);
    return (struct branch){{from, to},
                           rounded_up(edge_thickness(edge, radius_m)),
                           edge_is_like_arc(edge, radius_m) ? BRANCH_ARC : BRANCH_PIECE,
                           outline,
                           .edge = edge};
}

static struct branch run_of(const struct outline_tree *tree, const struct position *positions,
                            uint32_t first, uint32_t count, uint32_t outline) {
    const struct corner *corners = corner_at(tree, first);
    if (count == 2)
        return piece_of((struct edge){positions[0], positions[1]}, corners[0].place,
                        corners[1].place, outline);
    struct branch run = {{corners[0].place, corners[count - 1].place},
                         .kind = BRANCH_RUN,
                         .outline = outline,
                         .positions = positions,
                         .first = first,
                         .count = count};
    double thickness = 0, before = 0;
    for (uint32_t i = 1; i < count; i++) {
        double aside = chord_to_segment(run.ends, corners[i].place);
        thickness = MAX(thickness, MAX(before, aside) + corners[i - 1].thickness);
        before = aside;
    }
    run.thickness = rounded_up(thickness);
    return run;
}

static struct branch branch_of_strand(struct outline_tree *tree, const struct strand *strand) {
    struct vector centre = {strand->centre[0], strand->centre[1], strand->centre[2]};
    const struct position *positions = strand->shape->positions;
    uint32_t first = tree->corners->len, count = (uint32_t)strand->shape->position_count;
    if (count == 1)
        return (struct branch){{centre, centre},
                               rounded_up(strand->radius),
                               BRANCH_CIRCLE,
                               strand->outline,
                               .radius_radians = strand->radius};
    g_array_set_size(tree->corners, first + count);
    for (uint32_t i = 0; i < count; i++) {
        struct edge edge = {positions[i], positions[MIN(i + 1, count - 1)]};
        *corner_at(tree, first + i) = (struct corner){vector_of_position(edge.from),
                                                      edge_thickness(edge, edge_radius_m(edge))};
    }
    return run_of(tree, positions, first, count, strand->outline);
}

struct space {
    double low[3], high[3];
};

/* With `swell` 0 it is round their centres, and with 1 round their balls. */
static inline struct space space_round(const struct strand *strands, size_t count, double swell) {
    struct space space = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (const struct strand *strand = strands; strand < strands + count; strand++)
#pragma GCC unroll 3
        for (int axis = 0; axis < 3; axis++) {
            space.low[axis] = MIN(space.low[axis], strand->centre[axis] - swell * strand->radius);
            space.high[axis] = MAX(space.high[axis], strand->centre[axis] + swell * strand->radius);
        }
    return space;
}

static struct branch cluster_of(struct outline_tree *tree, uint32_t first, uint32_t count) {
    const struct strand *strands = strand_at(tree, first);
    if (count == 1)
        return branch_of_strand(tree, strands);
    struct space space = space_round(strands, count, 1);
    uint32_t alike = 1;
    while (alike < count && strands[alike].outline == strands->outline)
        alike++;
    return (struct branch){
        {{space.low[0], space.low[1], space.low[2]}, {space.high[0], space.high[1], space.high[2]}},
        rounded_up(0),
        BRANCH_CLUSTER,
        alike == count ? strands->outline : NO_OUTLINE,
        .first = first,
        .count = count};
}

/* Parts them at the middle of their longest side, and returns how many come first. */
static uint32_t part_strands(struct strand *strands, uint32_t count) {
    struct space space = space_round(strands, count, 0);
    int longest = 0;
    for (int axis = 1; axis < 3; axis++)
        if (space.high[axis] - space.low[axis] > space.high[longest] - space.low[longest])
            longest = axis;
    double middle = (space.low[longest] + space.high[longest]) / 2;
    uint32_t lower = 0;
    for (uint32_t i = 0; i < count; i++) {
        struct strand strand = strands[i];
        strands[i] = strands[lower];
        strands[lower] = strand;
        lower += strand.centre[longest] < middle;
    }
    return lower > 0 ? lower : count / 2;
}

uint32_t branch_grow(struct outline_tree *tree, uint32_t index) {
    struct branch whole = *branch_at(tree, index), halves[2];
    if (whole.kind == BRANCH_CLUSTER) {
        uint32_t lower = part_strands(strand_at(tree, whole.first), whole.count);
        halves[0] = cluster_of(tree, whole.first, lower);
        halves[1] = cluster_of(tree, whole.first + lower, whole.count - lower);
    } else if (whole.kind == BRANCH_RUN) {
        uint32_t middle = whole.count / 2;
        halves[0] = run_of(tree, whole.positions, whole.first, middle + 1, whole.outline);
        halves[1] = run_of(tree, whole.positions + middle, whole.first + middle,
                           whole.count - middle, whole.outline);
    } else {
        struct position middle = edge_middle(whole.edge);
        struct vector place = vector_of_position(middle);
        halves[0] =
            piece_of((struct edge){whole.edge.from, middle}, whole.ends[0], place, whole.outline);
        halves[1] =
            piece_of((struct edge){middle, whole.edge.to}, place, whole.ends[1], whole.outline);
    }
    g_array_append_vals(tree->branches, halves, 2);
    return branch_at(tree, index)->halves = tree->branches->len - 2;
}

static void add_strands(struct outline_tree *tree, const struct shape *shape,
                        const struct outline *outline, uint32_t number) {
    for (size_t i = 0; i < shape->part_count; i++)
        add_strands(tree, &shape->parts[i], outline, number);
    if (shape->position_count == 0)
        return;
    struct vector centre = vector_of_position(envelope_middle(shape->envelope));
    double radius_m =
        shape->position_count == 1 ? outline->radius_m : envelope_radius_m(shape->envelope);
    struct strand strand = {
        {centre.x, centre.y, centre.z}, radius_m / EARTH_RADIUS_M, shape, number, outline->group};
    g_array_append_val(tree->strands, strand);
    tree->position_count += shape->position_count;
    tree->group_count = MAX(tree->group_count, (size_t)outline->group + 1);
}

static int compare_groups(const void *a, const void *b) {
    return THREE_WAY(((const struct strand *)a)->group, ((const struct strand *)b)->group);
}

void outline_tree_init(struct outline_tree *tree, const struct outline *outlines, size_t count) {
    *tree =
        (struct outline_tree){g_array_new(FALSE, FALSE, sizeof(struct branch)),
                              g_array_sized_new(FALSE, FALSE, sizeof(struct strand), (guint)count),
                              g_array_new(FALSE, FALSE, sizeof(struct corner))};
    for (uint32_t i = 0; i < count; i++)
        if (outlines[i].group != NO_GROUP && shape_is_on_globe(outlines[i].shape))
            add_strands(tree, outlines[i].shape, &outlines[i], i);
    if (tree->group_count > 1)
        g_array_sort(tree->strands, compare_groups);
    tree->roots = g_new(uint32_t, tree->group_count);
    outline_tree_cut_back(tree);
}

void outline_tree_destroy(struct outline_tree *tree) {
    g_array_unref(tree->branches);
    g_array_unref(tree->strands);
    g_array_unref(tree->corners);
    g_free(tree->roots);
}

void outline_tree_cut_back(struct outline_tree *tree) {
    g_array_set_size(tree->branches, 0);
    g_array_set_size(tree->corners, 0);
    for (uint32_t group = 0, end = 0; group < tree->group_count; group++) {
        uint32_t first = end;
        while (end < tree->strands->len && strand_at(tree, end)->group == group)
            end++;
        tree->roots[group] = end > first ? tree->branches->len : NO_BRANCH;
        if (end > first) {
            struct branch root = cluster_of(tree, first, end - first);
            g_array_append_val(tree->branches, root);
        }
    }
}

size_t outline_tree_grown_bytes(const struct outline_tree *tree) {
    return tree->branches->len * sizeof(struct branch) + tree->corners->len * sizeof(struct corner);
}

double branch_span(const struct branch *branch, struct vector place) {
    struct vector middle = vector_scale(vector_add(branch->ends[0], branch->ends[1]), 0.5);
    return chord_between(place, middle) + chord_between(middle, branch->ends[0]) +
           branch->thickness;
}

static double chord_to_arc(const struct vector ends[2], struct vector place) {
    struct vector pole;
    if (!arc_faces(ends, place, &pole))
        return MIN(chord_between(place, ends[0]), chord_between(place, ends[1]));
    pole = vector_scale(pole, 1 / vector_length(pole));
    double aside = vector_dot(place, pole), inward = 1 - vector_length(vector_cross(place, pole));
    return sqrt(aside * aside + inward * inward);
}

static double chord_to_circle(const struct branch *circle, struct vector place) {
    if (circle->radius_radians == 0)
        return chord_between(place, *circle->ends);
    return 2 *
           sin(fmax(vector_angle_radians(place, *circle->ends) - circle->radius_radians, 0) / 2);
}

/* outlines_distance_m() also measures to the middle of a piece. It follows one that is larger than
 * twice the distance by shorter arcs, which lie between this arc and the edge. */
struct chord_range leaf_measure(const struct branch *leaf, struct vector place) {
    if (leaf->kind == BRANCH_CIRCLE) {
        double chord = chord_to_circle(leaf, place);
        return (struct chord_range){chord - CHORD_ROUNDING, chord + CHORD_ROUNDING};
    }
    struct edge edge = leaf->edge;
    double chord = chord_to_arc(leaf->ends, place), doubt = CHORD_ROUNDING;
    struct vector halfway = vector_scale(vector_add(leaf->ends[0], leaf->ends[1]), 0.5);
    if (chord_between(place, halfway) - leaf->thickness < chord)
        chord = fmin(chord, chord_between(place, vector_of_position(edge_middle(edge))));
    double turn = edge_turn_radians(edge),
           rise = fabs(edge.to.lat - edge.from.lat) * DEGREE_RADIANS;
    if (MAX(turn, rise) > 2 * (chord - 2 * OUTLINE_TOLERANCE_M / EARTH_RADIUS_M))
        doubt += 0.55 * turn * edge_radius_m(edge) / EARTH_RADIUS_M;
    return (struct chord_range){chord - doubt, chord + doubt};
}
