#include "geo/approach.h"

/* Far above the rounding of a unit vector, and far below that of a position. */
#define ROUNDING_RADII 1e-13
/* So that two which climb exactly the limit apart do not flap. */
#define HEIGHT_TOLERANCE (1 + 1e-9)

static double fraction_at(struct stride stride, int64_t time_ms) {
    return time_ms == stride.to->time_ms ? 1
                                         : (double)(time_ms - stride.from->time_ms) /
                                               (double)(stride.to->time_ms - stride.from->time_ms);
}

static struct vector place_on_chord(struct stride stride, int64_t time_ms) {
    return vector_add(stride.from->place,
                      vector_scale(vector_subtract(stride.to->place, stride.from->place),
                                   fraction_at(stride, time_ms)));
}

struct vector stride_place(struct stride stride, int64_t time_ms) {
    struct vector inside = place_on_chord(stride, time_ms);
    double length = vector_length(inside);
    /* The way between antipodes goes through the centre. */
    return length > 0 && time_ms != stride.to->time_ms ? vector_scale(inside, 1 / length)
                                                       : stride.to->place;
}

static double stride_height(struct stride stride, int64_t time_ms) {
    return stride.from->height +
           (stride.to->height - stride.from->height) * fraction_at(stride, time_ms);
}

double stride_bulge(struct stride stride) {
    struct vector chord = vector_subtract(stride.to->place, stride.from->place);
    return vector_dot(chord, chord) / 4 + ROUNDING_RADII;
}

struct separation separation_make(double distance_m, double height) {
    return (struct separation){2 * sin(distance_m / EARTH_RADIUS_M / 2), height * HEIGHT_TOLERANCE};
}

double stride_share(struct stride stride, struct separation separation) {
    const struct sighting *from = stride.from, *to = stride.to;
    if (isnan(from->height) != isnan(to->height))
        return 1;
    double across = vector_length(vector_subtract(to->place, from->place)) / separation.chord;
    double up = fabs(to->height - from->height) / separation.height;
    double share = up > across ? up : across;
    return share < 1 ? share : 1;
}

/* How far they are apart. The height is NaN if it is not known. */
static struct separation separation_at(const struct approach *approach, int64_t time_ms) {
    return (struct separation){
        vector_length(vector_subtract(stride_place(approach->a, time_ms),
                                      stride_place(approach->b, time_ms))),
        fabs(stride_height(approach->a, time_ms) - stride_height(approach->b, time_ms))};
}

double approach_last_share(const struct approach *approach, struct separation separation) {
    struct separation last = separation_at(approach, approach->last_ms);
    return fmax(last.chord / separation.chord, last.height / separation.height);
}

/* Positive while they are beyond the separation. Over an approach it falls and then rises, so they
 * are within for one stretch of time at most, which bisection finds. */
static double excess(const struct approach *approach, struct separation separation,
                     int64_t time_ms) {
    struct separation now = separation_at(approach, time_ms);
    return fmax(now.chord - separation.chord, now.height - separation.height);
}

static struct vector offset_of_chords(const struct approach *approach, int64_t time_ms) {
    return vector_subtract(place_on_chord(approach->a, time_ms),
                           place_on_chord(approach->b, time_ms));
}

/* Settles most approaches without a search. */
static bool stays_far(const struct approach *approach, struct separation separation) {
    struct vector start = offset_of_chords(approach, approach->first_ms),
                  drift = vector_subtract(offset_of_chords(approach, approach->last_ms), start);
    double closing = -vector_dot(start, drift), whole = vector_dot(drift, drift);
    double nearest = closing <= 0 ? 0 : closing >= whole ? 1 : closing / whole;
    return vector_length(vector_add(start, vector_scale(drift, nearest))) >
           separation.chord + stride_bulge(approach->a) + stride_bulge(approach->b);
}

/* The first time on the side of the separation that they are on at `after_ms`, given that they
 * start on the other. */
static int64_t find_change(const struct approach *approach, struct separation separation,
                           int64_t after_ms) {
    bool is_beyond = excess(approach, separation, after_ms) > 0;
    for (int64_t before_ms = approach->first_ms; after_ms - before_ms > 1;) {
        int64_t middle_ms = before_ms + (after_ms - before_ms) / 2;
        *((excess(approach, separation, middle_ms) > 0) == is_beyond ? &after_ms : &before_ms) =
            middle_ms;
    }
    return after_ms;
}

int64_t approach_first_within(const struct approach *approach, struct separation separation) {
    if (stays_far(approach, separation))
        return approach->last_ms + 1;
    if (excess(approach, separation, approach->first_ms) <= 0)
        return approach->first_ms;
    for (int64_t low_ms = approach->first_ms + 1, high_ms = approach->last_ms; low_ms <= high_ms;) {
        int64_t middle_ms = low_ms + (high_ms - low_ms) / 2;
        double here = excess(approach, separation, middle_ms);
        if (here <= 0)
            return find_change(approach, separation, middle_ms);
        if (here < excess(approach, separation, middle_ms - 1))
            low_ms = middle_ms + 1;
        else
            high_ms = middle_ms - 1;
    }
    return approach->last_ms + 1;
}

int64_t approach_first_beyond(const struct approach *approach, struct separation separation) {
    if (excess(approach, separation, approach->first_ms) > 0)
        return approach->first_ms;
    return excess(approach, separation, approach->last_ms) > 0
               ? find_change(approach, separation, approach->last_ms)
               : approach->last_ms + 1;
}
