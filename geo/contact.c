#include "geo/contact.h"

/* Far more than the errors of the arithmetic. */
#define SLACK_DEGREES 1e-9

static struct envelope widened(struct envelope envelope, double degrees) {
    return (struct envelope){envelope.west - degrees, envelope.south - degrees,
                             envelope.east + degrees, envelope.north + degrees};
}

/* Unless their envelopes are apart, only the edge's own line can separate them. */
static bool edge_meets(struct position from, struct position to, struct envelope rectangle) {
    if (!envelopes_meet(envelope_between(from, to), rectangle))
        return false;
    struct position middle = envelope_middle(rectangle);
    double east = to.lon - from.lon, north = to.lat - from.lat;
    return fabs(east * (middle.lat - from.lat) - north * (middle.lon - from.lon)) <=
           fabs(east) * (rectangle.north - middle.lat) +
               fabs(north) * (rectangle.east - middle.lon);
}

static enum contact outline_contact(const struct shape *line, struct envelope rectangle) {
    struct envelope outer = widened(rectangle, SLACK_DEGREES),
                    inner = widened(rectangle, -SLACK_DEGREES);
    bool has_inner = inner.west < inner.east && inner.south < inner.north;
    enum contact contact = CONTACT_NONE;
    for (size_t i = 0; i < line->position_count && contact != CONTACT_SURE; i++) {
        struct position from = line->positions[i - (i > 0)], to = line->positions[i];
        if (edge_meets(from, to, outer))
            contact = has_inner && edge_meets(from, to, inner) ? CONTACT_SURE : CONTACT_DOUBTFUL;
    }
    return contact;
}

/* How often a ring goes round a position that is clear of it. */
static int turns_round(const struct shape *ring, struct position at) {
    int turns = 0;
    for (size_t i = 1; i < ring->position_count; i++) {
        struct position a = ring->positions[i - 1], b = ring->positions[i];
        if ((a.lat > at.lat) != (b.lat > at.lat) &&
            at.lon < a.lon + (at.lat - a.lat) / (b.lat - a.lat) * (b.lon - a.lon))
            turns += b.lat > a.lat ? 1 : -1;
    }
    return abs(turns);
}

/* Where the rings go round in a way that valid ones cannot, a repair must decide. */
static enum contact inside_contact(const struct shape *polygon, struct position at) {
    int outer_turns = turns_round(polygon->parts, at), hole_turns = 0;
    for (size_t i = 1; i < polygon->part_count; i++)
        hole_turns += turns_round(&polygon->parts[i], at);
    return outer_turns > 1 || hole_turns > outer_turns ? CONTACT_DOUBTFUL
           : outer_turns > hole_turns                  ? CONTACT_SURE
                                                       : CONTACT_NONE;
}

enum contact shape_contact(const struct shape *shape, struct envelope rectangle) {
    if (!envelopes_meet(shape->envelope, rectangle))
        return CONTACT_NONE;
    enum contact contact = outline_contact(shape, rectangle);
    for (size_t i = 0; i < shape->part_count && contact != CONTACT_SURE; i++) {
        enum contact own = shape_contact(&shape->parts[i], rectangle);
        contact = MAX(contact, own);
    }
    return contact == CONTACT_NONE && shape->type == SHAPE_POLYGON
               ? inside_contact(shape, envelope_middle(rectangle))
               : contact;
}
