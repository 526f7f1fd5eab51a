#include "filter/area.h"

#include "geo/contact.h"
#include "geo/polygon_index.h"
#include "geo/proximity.h"

/* A point's own geometry may lie up to half a unit from it. */
#define ROUNDING_E7 0.501
/* Far more than that, and than the errors of distances. */
#define JUDGING_SLACK_M 0.5
/* Close to the antipode, a circle's rim is less exact. */
#define JUDGING_SLACK_SHARE 1e-6

enum method {
    METHOD_BOXES,
    METHOD_POLYGON,
    METHOD_CIRCLE,
    METHOD_OUTLINE, /* Near points, lines or polygons. */
    METHOD_GENERAL,
};

/* DISJOINT is taken as the opposite of INTERSECTS, so that nothing holds far from the shape. */
struct area {
    const struct node *node;
    bool wanted;       /* Of the node. */
    bool wants_inside; /* Whether the rows that are wanted are those where it holds. */
    enum relation relation;
    enum method method;
    const struct shape *shape;
    struct box reach[2]; /* It holds for no point outside these. */
    struct box boxes[2]; /* With METHOD_BOXES, it holds for just these. */
    struct polygon_index *index;
    unsigned locations; /* In the index, where it holds. */
    double distance_m;
    struct circle circle;
};

#define BOX_NOWHERE ((struct box){INT32_MAX, INT32_MAX, INT32_MAX, INT32_MAX})

static inline bool box_holds(struct box box, struct point point) {
    uint32_t west = (uint32_t)box.west_e7, south = (uint32_t)box.south_e7;
    return ((uint32_t)point.lon_e7 - west <= (uint32_t)box.east_e7 - west) &
           ((uint32_t)point.lat_e7 - south <= (uint32_t)box.north_e7 - south);
}

static struct box box_of_points_in(struct envelope envelope) {
    double west = MAX(ceil(envelope.west * DEGREE_E7 - ROUNDING_E7), -LON_MAX_E7);
    double south = MAX(ceil(envelope.south * DEGREE_E7 - ROUNDING_E7), -LAT_MAX_E7);
    double east = MIN(floor(envelope.east * DEGREE_E7 + ROUNDING_E7), LON_MAX_E7);
    double north = MIN(floor(envelope.north * DEGREE_E7 + ROUNDING_E7), LAT_MAX_E7);
    if (west > east || south > north)
        return BOX_NOWHERE;
    return (struct box){(int32_t)west, (int32_t)south, (int32_t)east, (int32_t)north};
}

/* The second is for what lies across 180. */
static void find_reach(const struct area *area, struct envelope envelope, struct box boxes[2]) {
    boxes[1] = BOX_NOWHERE;
    if (area->node->kind != NODE_NEAR || envelope.west > envelope.east) {
        boxes[0] = box_of_points_in(envelope);
        return;
    }
    envelope = envelope_reach(envelope, area->distance_m);
    boxes[0] = box_of_points_in(envelope);
    if (envelope.east - envelope.west >= 360)
        return;
    double turn = envelope.west + envelope.east < 0 ? 360 : -360;
    envelope.west += turn;
    envelope.east += turn;
    boxes[1] = box_of_points_in(envelope);
}

/* The first unit past `degrees`, or at it unless `is_open`, by the comparison that GEOS makes. */
static int32_t first_unit_from(double degrees, bool is_open) {
    int32_t unit = (int32_t)lround(degrees * DEGREE_E7);
    double nearest = (double)unit / DEGREE_E7;
    return unit + (is_open ? nearest <= degrees : nearest < degrees);
}

static struct box box_within(struct envelope envelope, bool is_open) {
    struct box box = {
        first_unit_from(envelope.west, is_open), first_unit_from(envelope.south, is_open),
        -first_unit_from(-envelope.east, is_open), -first_unit_from(-envelope.north, is_open)};
    return box.west_e7 <= box.east_e7 && box.south_e7 <= box.north_e7 ? box : BOX_NOWHERE;
}

/* One rectangle, or two that are apart, as of a box across 180. */
static bool use_boxes(struct area *area, bool is_open) {
    const struct shape *shape = area->shape, *parts = shape->parts;
    bool is_pair = shape->type == SHAPE_MULTI_POLYGON && shape->part_count == 2 &&
                   shape_is_rectangle(&parts[0]) && shape_is_rectangle(&parts[1]) &&
                   !envelopes_meet(parts[0].envelope, parts[1].envelope);
    if (!is_pair && !shape_is_rectangle(shape))
        return false;
    area->boxes[1] = BOX_NOWHERE;
    for (int i = 0; i <= is_pair; i++) {
        struct envelope envelope = is_pair ? parts[i].envelope : shape->envelope;
        area->boxes[i] = box_within(envelope, is_open);
        area->reach[i] = box_of_points_in(envelope);
    }
    return true;
}

static void free_index(void *index) {
    polygon_index_free(index);
}

static enum method choose_method(struct area *area, enum relation relation, struct pool *pool) {
    const struct shape *shape = area->shape;
    bool is_near = area->node->kind == NODE_NEAR;
    if (is_near && shape->type == SHAPE_POINT) {
        area->circle = circle_make(*shape->positions, area->distance_m);
        return METHOD_CIRCLE;
    }
    /* Only GEOS can tell that a point is right on a line. */
    if (!shape_is_polygonal(shape))
        return area->distance_m > OUTLINE_TOLERANCE_M && shape->type != SHAPE_COLLECTION
                   ? METHOD_OUTLINE
                   : METHOD_GENERAL;
    area->locations = relation_locations(relation);
    if (!is_near && (area->locations & LOCATION_INSIDE) &&
        use_boxes(area, relation == RELATION_WITHIN))
        return METHOD_BOXES;
    area->index = pool_keep(pool, polygon_index_new(shape), free_index);
    return is_near ? METHOD_OUTLINE : METHOD_POLYGON;
}

const struct area *area_new(const struct node *node, bool wanted, struct pool *pool) {
    if ((node->kind != NODE_SPATIAL && node->kind != NODE_NEAR) ||
        !node_is_property(node->arguments[0], PROPERTY_GEOM) ||
        !node_is_literal(node->arguments[1], DATUM_GEOMETRY))
        return NULL;
    enum relation relation = node->kind == NODE_NEAR ? RELATION_INTERSECTS : node->variant;
    bool is_opposite = relation == RELATION_DISJOINT;
    struct area *area = POOL_NEW(pool, struct area, 1);
    area->node = node;
    area->wanted = wanted;
    area->wants_inside = wanted != is_opposite;
    area->shape = node->arguments[1]->literal.shape;
    if (node->kind == NODE_NEAR)
        area->distance_m = number_real(&node->arguments[2]->literal.number);
    find_reach(area, area->shape->envelope, area->reach);
    area->relation = is_opposite ? RELATION_INTERSECTS : relation;
    area->method = choose_method(area, area->relation, pool);
    return area;
}

bool area_is_boxes(const struct area *area) {
    return area->method == METHOD_BOXES;
}

void area_cover(const struct area *area, void (*add)(void *context, struct box box),
                void *context) {
    if (!area->wants_inside) {
        add(context, BOX_WORLD);
        return;
    }
    const struct shape *shape = area->shape;
    bool has_many = shape->type >= SHAPE_MULTI_POINT;
    for (size_t part = 0; part < (has_many ? shape->part_count : 1); part++) {
        struct box boxes[2];
        find_reach(area, has_many ? shape->parts[part].envelope : shape->envelope, boxes);
        for (int i = 0; i < 2; i++)
            if (boxes_meet(boxes[i], BOX_WORLD))
                add(context, boxes[i]);
    }
}

static bool is_near_outline(const struct area *area, struct position position, double distance_m) {
    struct shape point = shape_of_position(&position);
    return (area->index && polygon_index_locate(area->index, position) != LOCATION_OUTSIDE) ||
           outlines_are_near(&point, area->shape, distance_m);
}

static enum filter_verdict verdict_of(bool holds_for_all, bool holds_for_none) {
    return holds_for_all ? FILTER_ALL : holds_for_none ? FILTER_NONE : FILTER_SOME;
}

static enum filter_verdict judge_distance(const struct area *area, struct envelope region) {
    double slack_m = JUDGING_SLACK_M + JUDGING_SLACK_SHARE * MIN(area->distance_m, 1e8);
    double inner_m = area->distance_m - slack_m, outer_m = area->distance_m + slack_m;
    if (area->method == METHOD_CIRCLE) {
        if (envelope_nearest_m(region, area->circle.centre) > outer_m)
            return FILTER_NONE;
        return verdict_of(envelope_farthest_m(region, area->circle.centre) < inner_m, false);
    }
    if (area->index && polygon_index_locate_envelope(area->index, region) == LOCATION_INSIDE)
        return FILTER_ALL;
    struct position middle = envelope_middle(region);
    double radius_m = envelope_radius_m(region);
    if (!is_near_outline(area, middle, outer_m + radius_m))
        return FILTER_NONE;
    return verdict_of(inner_m > radius_m && is_near_outline(area, middle, inner_m - radius_m),
                      false);
}

static bool is_in_reach(const struct area *area, struct box region) {
    return boxes_meet(area->reach[0], region) || boxes_meet(area->reach[1], region);
}

/* For how many points of a region it holds. */
static enum filter_verdict judge_inside(const struct area *area, struct box region) {
    if (!is_in_reach(area, region))
        return FILTER_NONE;
    /* A unit wider, for geometries that are more exact than their points. */
    struct point low = {MAX(region.west_e7 - 1, -LON_MAX_E7),
                        MAX(region.south_e7 - 1, -LAT_MAX_E7)};
    struct point high = {MIN(region.east_e7 + 1, LON_MAX_E7), MIN(region.north_e7 + 1, LAT_MAX_E7)};
    if (area->method == METHOD_BOXES)
        return verdict_of((box_holds(area->boxes[0], low) && box_holds(area->boxes[0], high)) ||
                              (box_holds(area->boxes[1], low) && box_holds(area->boxes[1], high)),
                          false);
    if (area->method == METHOD_GENERAL)
        return FILTER_SOME;
    struct envelope envelope = envelope_between(position_of_point(low), position_of_point(high));
    if (area->method != METHOD_POLYGON)
        return judge_distance(area, envelope);
    unsigned locations = polygon_index_locate_envelope(area->index, envelope);
    return verdict_of(!(locations & ~area->locations), !(locations & area->locations));
}

enum filter_verdict area_judge(const struct area *area, struct box region) {
    enum filter_verdict verdict = judge_inside(area, region);
    return area->wants_inside ? verdict : FILTER_ALL - verdict;
}

static enum filter_verdict judge_contact(const struct area *area, const struct shape *shape) {
    bool is_pair = !shape_is_rectangle(area->shape);
    enum contact contact = CONTACT_NONE;
    for (int i = 0; i <= is_pair; i++) {
        enum contact own =
            shape_contact(shape, is_pair ? area->shape->parts[i].envelope : area->shape->envelope);
        contact = MAX(contact, own);
    }
    return verdict_of(contact == CONTACT_SURE, contact == CONTACT_NONE);
}

/* Only with these two relations does a shape do as all its points do. */
enum filter_verdict area_judge_shapes(const struct area *area, struct box region,
                                      const struct shape *shape) {
    bool intersects = area->relation == RELATION_INTERSECTS;
    enum filter_verdict verdict = intersects || area->relation == RELATION_WITHIN
                                      ? judge_inside(area, region)
                                      : verdict_of(false, !is_in_reach(area, region));
    if (verdict == FILTER_SOME && shape && intersects && area->method == METHOD_BOXES)
        verdict = judge_contact(area, shape);
    return area->wants_inside ? verdict : FILTER_ALL - verdict;
}

static bool selects_slowly(const struct area *area, struct scope *scope, size_t row) {
    struct datum truth = scope_evaluate(scope, area->node, row);
    return datum_is(&truth, area->wanted);
}

/* For a row that is a point and no more. The method is a constant wherever this is inlined. */
__attribute__((always_inline)) static inline bool selects_point(const struct area *area,
                                                                enum method method,
                                                                struct scope *scope, size_t row,
                                                                struct point point) {
    const struct box *boxes = method == METHOD_BOXES ? area->boxes : area->reach;
    bool holds = box_holds(boxes[0], point) + box_holds(boxes[1], point);
    if (method != METHOD_BOXES && holds) {
        struct position position = position_of_point(point);
        if (method == METHOD_POLYGON)
            holds = polygon_index_locate(area->index, position) & area->locations;
        else if (method == METHOD_CIRCLE)
            holds = circle_contains(&area->circle, position);
        else if (method == METHOD_OUTLINE)
            holds = is_near_outline(area, position, area->distance_m);
        else
            return selects_slowly(area, scope, row);
    }
    return (holds == area->wants_inside) & point_is_set(point);
}

__attribute__((always_inline)) static inline size_t select_points(const struct area *shared,
                                                                  enum method method,
                                                                  struct scope *scope,
                                                                  uint32_t *rows, size_t count) {
    /* A copy, which the compiler knows that writing rows cannot change. */
    const struct area copy = *shared, *area = method == METHOD_BOXES ? &copy : shared;
    const struct point *points = scope->batch->points;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[kept] = rows[i];
        kept += selects_point(area, method, scope, row, points[row]);
    }
    return kept;
}

static bool selects_feature(const struct area *area, struct scope *scope, size_t row) {
    struct point point = scope->batch->points[row];
    if (scope->geometries->tags[row] <= VALUE_NULL)
        return selects_point(area, area->method, scope, row, point);
    /* Away from the edge, a point's geometry need not be read. */
    enum filter_verdict verdict =
        point_is_set(point)
            ? area_judge(area, (struct box){point.lon_e7, point.lat_e7, point.lon_e7, point.lat_e7})
            : FILTER_SOME;
    return verdict == FILTER_SOME ? selects_slowly(area, scope, row) : verdict == FILTER_ALL;
}

size_t area_select(const struct area *area, struct scope *scope, uint32_t *rows, size_t count) {
    if (scope->geometries) {
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            rows[kept] = rows[i];
            kept += selects_feature(area, scope, rows[i]);
        }
        return kept;
    }
    if (area->method == METHOD_BOXES)
        return select_points(area, METHOD_BOXES, scope, rows, count);
    if (area->method == METHOD_CIRCLE)
        return select_points(area, METHOD_CIRCLE, scope, rows, count);
    return select_points(area, area->method, scope, rows, count);
}
