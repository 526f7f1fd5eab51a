#include "geo/figure.h"

#include "core/array.h"
#include "core/value_order.h"

#include <float.h>

#define SHORT_WAY_DEGREES 0.1
#define SHORT_WAY_RADIANS (1 / EARTH_RADIUS_M)
#define SEAM_DEGREES 1e-11
#define ROUNDING_M 0.01

struct figure figure_make(const struct shape *shape, double radius_m) {
    if (shape->type != SHAPE_POINT || radius_m <= 0)
        return (struct figure){box_of_envelope(shape->envelope),
                               shape_is_polygonal(shape) ? FIGURE_POLYGON
                               : shape->type == SHAPE_LINE || shape->type == SHAPE_MULTI_LINE
                                   ? FIGURE_LINE
                                   : FIGURE_OTHER,
                               .index = NULL, .shape = shape};
    struct envelope reach = envelope_reach(shape->envelope, radius_m);
    reach.west += reach.west < -180 ? 360 : 0;
    reach.east -= reach.east > 180 ? 360 : 0;
    return (struct figure){box_of_envelope(reach), FIGURE_CIRCLE,
                           .circle = circle_make(*shape->positions, radius_m), .shape = shape,
                           .radius_m = radius_m};
}

void figure_destroy(struct figure *figure) {
    if (figure->kind != FIGURE_CIRCLE)
        g_clear_pointer(&figure->index, polygon_index_free);
}

static const struct polygon_index *index_of(struct figure *figure) {
    if (G_UNLIKELY(!figure->index))
        figure->index = polygon_index_new(figure->shape);
    return figure->index;
}

enum location figure_locate(struct figure *figure, struct position position) {
    if (figure->kind == FIGURE_CIRCLE)
        return circle_contains(&figure->circle, position) ? LOCATION_INSIDE : LOCATION_OUTSIDE;
    return polygon_index_locate(index_of(figure), position);
}

enum location figure_locate_envelope(struct figure *figure, struct envelope envelope) {
    if (figure->kind == FIGURE_OTHER)
        return LOCATION_ANY;
    if (figure->kind == FIGURE_CIRCLE)
        return envelope_nearest_m(envelope, figure->circle.centre) > figure->radius_m + ROUNDING_M
                   ? LOCATION_OUTSIDE
               : envelope_farthest_m(envelope, figure->circle.centre) <
                       figure->radius_m - ROUNDING_M
                   ? LOCATION_INSIDE
                   : LOCATION_ANY;
    enum location location = polygon_index_locate_envelope(index_of(figure), envelope);
    return figure->kind == FIGURE_LINE && location != LOCATION_ANY ? LOCATION_OUTSIDE : location;
}

bool figure_is_near(const struct figure *figure, struct position position, double distance_m) {
    struct shape point = shape_of_position(&position);
    if (figure->kind != FIGURE_CIRCLE)
        return outlines_are_near(&point, figure->shape, distance_m);
    struct circle wider = circle_make(figure->circle.centre, figure->radius_m + distance_m);
    return circle_contains(&wider, position);
}

/* These two take a share of the way, from 0 to 1. */
static struct position position_along(struct way way, double share) {
    return (struct position){way.from.lon + (way.to.lon - way.from.lon) * share,
                             way.from.lat + (way.to.lat - way.from.lat) * share};
}

static double fraction_along(struct way way, double share) {
    return share >= 1 ? way.last : way.first + (way.last - way.first) * MAX(share, 0);
}

static int compare_meetings(const void *a, const void *b) {
    return THREE_WAY(((const struct meeting *)a)->fraction, ((const struct meeting *)b)->fraction);
}

/* Returns them in order, with shares of the way for their fractions. */
static struct meeting *meet(struct figure *figure, struct way way, GArray *meetings,
                            size_t *count) {
    guint first = meetings->len;
    polygon_index_meet(index_of(figure), way.from, way.to, meetings);
    if ((*count = meetings->len - first) == 0)
        return NULL;
    struct meeting *found = &g_array_index(meetings, struct meeting, first);
    qsort(found, *count, sizeof *found, compare_meetings);
    return found;
}

void figure_find_crossings(struct figure *figure, struct way way, GArray *crossings) {
    size_t count, kept = 0;
    /* On an edge counts as east of it, so a line along -180 could never be crossed. */
    way.from.lon -= way.from.lon == -180 ? SEAM_DEGREES : 0;
    way.to.lon -= way.to.lon == -180 ? SEAM_DEGREES : 0;
    struct meeting *found = meet(figure, way, crossings, &count);
    for (size_t i = 0; i < count; i++) {
        struct meeting crossing = {fraction_along(way, found[i].fraction), found[i].turn};
        /* To touch a corner is to cross twice at one place. */
        if (kept > 0 && found[kept - 1].fraction == crossing.fraction &&
            found[kept - 1].turn == -crossing.turn)
            kept--;
        else if (crossing.turn)
            found[kept++] = crossing;
    }
    g_array_set_size(crossings, crossings->len - (guint)(count - kept));
}

static void add_span(GArray *spans, struct way way, double first, double last, bool ends_inside) {
    struct span span = {fraction_along(way, first), fraction_along(way, last)};
    if (!ends_inside && span.last == way.last)
        span = (struct span){MIN(span.first, nextafter(way.last, 0)), nextafter(way.last, 0)};
    ARRAY_ADD(spans, struct span) = span;
}

static void find_polygon_spans(struct figure *figure, struct way way, GArray *spans,
                               GArray *scratch) {
    size_t count;
    const struct meeting *meetings = meet(figure, way, g_array_set_size(scratch, 0), &count);
    bool ends_inside = figure_locate(figure, way.to) != LOCATION_OUTSIDE;
    if (count > 0 && figure_locate(figure, way.from) != LOCATION_OUTSIDE)
        add_span(spans, way, 0, 0, true);
    for (size_t i = 0; count > 0 && i <= count; i++) {
        double first = i > 0 ? meetings[i - 1].fraction : 0,
               last = i < count ? meetings[i].fraction : 1;
        if (first < last &&
            figure_locate(figure, position_along(way, (first + last) / 2)) != LOCATION_OUTSIDE)
            add_span(spans, way, first, last, ends_inside);
    }
    if (ends_inside)
        add_span(spans, way, count > 0, 1, true);
}

/* Over a short way the haversine is a parabola, to within centimetres. */
static void add_short_circle_span(const struct circle *circle, struct way way,
                                  const double haversines[3], GArray *spans) {
    bool starts_inside = haversines[0] <= circle->haversine,
         ends_inside = haversines[2] <= circle->haversine;
    double a = 2 * (haversines[0] - 2 * haversines[1] + haversines[2]),
           b = haversines[2] - haversines[0] - a, c = haversines[0] - circle->haversine;
    double square = b * b - 4 * a * c, q = -(b + copysign(sqrt(MAX(square, 0)), b)) / 2;
    double one = q / a, other = c / q, in = fmin(one, other), out = fmax(one, other);
    if (starts_inside != ends_inside) {
        double root = fmax(fmin(fabs(one - 0.5) < fabs(other - 0.5) ? one : other, 1), FLT_EPSILON);
        add_span(spans, way, starts_inside ? 0 : root, starts_inside ? root : 1, ends_inside);
    } else if (starts_inside) {
        add_span(spans, way, 0, 1, true);
    } else if (a > 0 && square > 0 && in > 0 && out < 1) {
        add_span(spans, way, in, out, false);
    }
}

/* The root of a haversine is half a chord, so it changes by at most half the way's length. */
static void find_circle_spans(const struct circle *circle, struct way way, double at_start,
                              double at_end, GArray *spans) {
    double east = fabs(way.to.lon - way.from.lon), north = fabs(way.to.lat - way.from.lat);
    double widest = east * quarter_sine(90 - (way.from.lat * way.to.lat > 0
                                                  ? MIN(fabs(way.from.lat), fabs(way.to.lat))
                                                  : 0));
    double radians = sqrt(widest * widest + north * north) * DEGREE_RADIANS;
    double rim = 2 * sqrt(circle->haversine), ends = sqrt(at_start) + sqrt(at_end);
    if (ends - radians / 2 > rim && MIN(at_start, at_end) > circle->haversine)
        return;
    if (ends + radians / 2 <= rim && MAX(at_start, at_end) <= circle->haversine) {
        add_span(spans, way, 0, 1, true);
        return;
    }
    struct position middle = position_along(way, 0.5);
    double at_middle = circle_haversine(circle, middle), half = fraction_along(way, 0.5);
    if (MAX(east, north) <= SHORT_WAY_DEGREES && radians <= MAX(rim, SHORT_WAY_RADIANS)) {
        add_short_circle_span(circle, way, (double[]){at_start, at_middle, at_end}, spans);
        return;
    }
    find_circle_spans(circle, (struct way){way.from, middle, way.first, half}, at_start, at_middle,
                      spans);
    find_circle_spans(circle, (struct way){middle, way.to, half, way.last}, at_middle, at_end,
                      spans);
}

void figure_find_spans(struct figure *figure, struct way way, GArray *spans, GArray *scratch) {
    if (figure->kind == FIGURE_POLYGON)
        find_polygon_spans(figure, way, spans, scratch);
    else
        find_circle_spans(&figure->circle, way, circle_haversine(&figure->circle, way.from),
                          circle_haversine(&figure->circle, way.to), spans);
}
