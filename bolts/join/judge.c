#include "bolts/join/judge.h"

enum {
    SHORT_LINE_POSITIONS = 64 /* Beyond these, GEOS's index of the edges is quicker. */
};

#define FAR_MARGIN_M 1 /* More than distances are off by. */
#define CLEARANCE_DEGREES 1e-7

/* Most of what lies in a line's envelope is nowhere near the line. */
static bool may_meet(const struct shape *shape, struct envelope envelope) {
    if (!envelopes_meet(shape->envelope, envelope))
        return false;
    for (size_t i = 0; shape->type >= SHAPE_MULTI_POINT && i < shape->part_count; i++)
        if (may_meet(&shape->parts[i], envelope))
            return true;
    if (shape->type != SHAPE_LINE || shape->position_count > SHORT_LINE_POSITIONS)
        return shape->type < SHAPE_MULTI_POINT;
    for (size_t i = 1; i < shape->position_count; i++)
        if (envelopes_meet(envelope_between(shape->positions[i - 1], shape->positions[i]),
                           envelope))
            return true;
    return false;
}

/* GEOS would test the point against each of the line's edges. */
static bool is_clear_of_line(struct position point, struct figure *line) {
    struct envelope round = {point.lon - CLEARANCE_DEGREES, point.lat - CLEARANCE_DEGREES,
                             point.lon + CLEARANCE_DEGREES, point.lat + CLEARANCE_DEGREES};
    return figure_locate_envelope(line, round) == LOCATION_OUTSIDE;
}

static double to_position_m(struct judge *judge, struct figure *figure, struct position position) {
    struct shape point = shape_of_position(&position);
    if (figure->kind == FIGURE_POLYGON && figure_locate(figure, position) != LOCATION_OUTSIDE)
        return 0;
    bool holds = false;
    if (figure->shape->type == SHAPE_COLLECTION)
        judge->has_failed |= !relater_test(judge->relater, RELATION_INTERSECTS, figure->shape,
                                           &point, false, &holds);
    return holds ? 0 : outlines_distance_m(&point, figure->shape);
}

static bool is_within_circle(struct judge *judge, struct figure *left,
                             const struct figure *circle) {
    struct position centre = circle->circle.centre;
    struct position antipode = {centre.lon - copysign(180, centre.lon), -centre.lat};
    return HALF_GLOBE_M - to_position_m(judge, left, antipode) <= circle->radius_m;
}

/* A circle's rim is inside it, so nothing only touches it. */
static bool relate_to_circle(struct judge *judge, enum relation relation, struct figure *left,
                             const struct figure *circle) {
    double distance_m = to_position_m(judge, left, circle->circle.centre);
    if (relation == RELATION_TOUCHES || distance_m > circle->radius_m)
        return false;
    if (relation == RELATION_INTERSECTS)
        return true;
    bool is_area = left->kind == FIGURE_POLYGON;
    bool contains = is_area && distance_m == 0 &&
                    outlines_distance_m(circle->shape, left->shape) >= circle->radius_m;
    if (relation == RELATION_CONTAINS)
        return contains;
    bool is_within = is_within_circle(judge, left, circle);
    return relation == RELATION_WITHIN
               ? is_within
               : !is_within && !contains && is_area == (relation == RELATION_OVERLAPS);
}

bool judge_relation(struct judge *judge, enum relation relation, struct figure *left,
                    struct figure *right) {
    const struct shape *a = left->shape, *b = right->shape;
    if (right->kind != FIGURE_CIRCLE && !may_meet(a, b->envelope))
        return false;
    if (a->type == SHAPE_POINT && figure_is_area(right))
        return figure_locate(right, *a->positions) & relation_locations(relation);
    if (a->type == SHAPE_POINT && right->kind == FIGURE_LINE &&
        is_clear_of_line(*a->positions, right))
        return false;
    if (right->kind == FIGURE_CIRCLE)
        return relate_to_circle(judge, relation, left, right);
    if (b->type == SHAPE_POINT && figure_is_area(left))
        return figure_locate(left, *b->positions) & relation_locations(relation_converse(relation));
    bool holds;
    bool is_sure = relater_test(judge->relater, relation, a, b, true, &holds);
    judge->has_failed |= !is_sure;
    return is_sure && holds;
}

double judge_distance_m(struct judge *judge, struct figure *left, struct figure *right,
                        double most_m) {
    if (judge_relation(judge, RELATION_INTERSECTS, left, right))
        return 0;
    bool are_points = left->shape->type == SHAPE_POINT && right->shape->type == SHAPE_POINT;
    if (!are_points &&
        !outlines_are_near(left->shape, right->shape, most_m + right->radius_m + FAR_MARGIN_M))
        return most_m + FAR_MARGIN_M;
    return fmax(outlines_distance_m(left->shape, right->shape) - right->radius_m, 0);
}
