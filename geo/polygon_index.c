/* Edges are listed by bands of latitude, and a ray eastwards counts those of its band. */
#include "geo/polygon_index.h"

#include <float.h>

enum {
    LEAST_BANDS = 32,
    MOST_BANDS_PER_EDGE = 3, /* On average. It bounds the memory that long edges take. */
};

struct rising_edge {
    struct position south, north;
    uint32_t polygon;
    bool runs_south;
};

/* The edges that one polygon has in one band. A place beyond them is outside it. */
struct run {
    double west, east;
    size_t first_edge; /* The next run's is its end. */
};

struct polygon_index {
    struct envelope envelope;
    double bands_per_degree;
    size_t band_count;
    size_t *band_starts; /* Of their runs. Like these, they have one more at the end. */
    struct run *runs;
    struct rising_edge *edges;
};

/* The sum is kept as doubles that do not overlap, the largest last, so its sign is exact. */
static double exact_side(struct position a, struct position b, struct position c) {
    const double factors[6][2] = {{a.lon, b.lat},  {-a.lon, c.lat}, {b.lon, c.lat},
                                  {-b.lon, a.lat}, {c.lon, a.lat},  {-c.lon, b.lat}};
    double sum[12], sign = 0;
    for (size_t count = 0; count < G_N_ELEMENTS(sum); count++) {
        const double *pair = factors[count / 2];
        double product = pair[0] * pair[1];
        double carry = count % 2 ? product : fma(pair[0], pair[1], -product);
        for (size_t i = 0; i < count; i++) {
            double total = carry + sum[i], taken = total - carry;
            sum[i] = (carry - (total - taken)) + (sum[i] - taken);
            carry = total;
        }
        sum[count] = carry;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(sum); i++)
        sign = sum[i] != 0 ? sum[i] : sign;
    return sign;
}

/* Positive to the left of the edge, which runs north; zero on its line. */
static inline double side_of(const struct rising_edge *edge, struct position position) {
    struct position a = edge->south, b = edge->north;
    double left = (b.lon - a.lon) * (position.lat - a.lat);
    double right = (b.lat - a.lat) * (position.lon - a.lon);
    if (G_LIKELY(fabs(left - right) > 4 * DBL_EPSILON * (fabs(left) + fabs(right))))
        return left - right;
    return exact_side(a, b, position);
}

static inline size_t band_of(const struct polygon_index *index, double lat) {
    double band = (lat - index->envelope.south) * index->bands_per_degree;
    return band > 0 ? (size_t)MIN(band, (double)(index->band_count - 1)) : 0;
}

static void list_edges(GArray *edges, const struct shape *shape, size_t polygon) {
    for (size_t i = 0; i < shape->part_count; i++)
        list_edges(edges, &shape->parts[i], shape->type == SHAPE_POLYGON ? polygon : i);
    for (size_t i = 1; i < shape->position_count; i++) {
        struct position a = shape->positions[i - 1], b = shape->positions[i];
        struct rising_edge edge = {a.lat <= b.lat ? a : b, a.lat <= b.lat ? b : a,
                                   (uint32_t)polygon, a.lat > b.lat};
        g_array_append_val(edges, edge);
    }
}

/* The bands' starts count edges at first. */
static void find_runs(struct polygon_index *index) {
    GArray *runs =
        g_array_sized_new(false, false, sizeof(struct run), (guint)index->band_count + 1);
    for (size_t band = 0; band <= index->band_count; band++) {
        size_t first = index->band_starts[band];
        index->band_starts[band] = runs->len;
        if (band == index->band_count) {
            g_array_append_vals(runs, &(struct run){.first_edge = first}, 1);
            break;
        }
        for (size_t i = first; i < index->band_starts[band + 1]; i++) {
            const struct rising_edge *edge = &index->edges[i];
            if (i == first || edge->polygon != edge[-1].polygon)
                g_array_append_vals(runs, &(struct run){INFINITY, -INFINITY, i}, 1);
            struct run *run = &g_array_index(runs, struct run, runs->len - 1);
            run->west = MIN(run->west, MIN(edge->south.lon, edge->north.lon));
            run->east = MAX(run->east, MAX(edge->south.lon, edge->north.lon));
        }
    }
    index->runs = (void *)g_array_free(runs, false);
}

static inline const struct run *first_run(const struct polygon_index *index, size_t band) {
    return index->runs + index->band_starts[band];
}

struct polygon_index *polygon_index_new(const struct shape *shape) {
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(struct rising_edge));
    list_edges(list, shape, 0);
    const struct rising_edge *edges = (const void *)list->data;
    double height = shape->envelope.north - shape->envelope.south, climb = 0;
    for (size_t i = 0; i < list->len; i++)
        climb += edges[i].north.lat - edges[i].south.lat;

    struct polygon_index *index = g_new0(struct polygon_index, 1);
    index->envelope = shape->envelope;
    index->band_count = 1;
    if (isnormal(height) && isnormal(climb)) {
        double wanted = MAX(2. * list->len, LEAST_BANDS);
        double affordable = (double)list->len * MOST_BANDS_PER_EDGE * (height / climb);
        index->band_count += (size_t)MIN(wanted, affordable);
        index->bands_per_degree = (double)index->band_count / height;
    }
    /* Each start is first the band's end, and moves down as the band is filled. */
    size_t *starts = index->band_starts = g_new0(size_t, index->band_count + 1);
    for (size_t i = 0; i < list->len; i++)
        for (size_t band = band_of(index, edges[i].south.lat);
             band <= band_of(index, edges[i].north.lat); band++)
            starts[band]++;
    for (size_t band = 0; band < index->band_count; band++)
        starts[band + 1] += starts[band];
    index->edges = g_new0(struct rising_edge, starts[index->band_count]);
    for (size_t i = list->len; i-- > 0;)
        for (size_t band = band_of(index, edges[i].south.lat);
             band <= band_of(index, edges[i].north.lat); band++)
            index->edges[--starts[band]] = edges[i];
    find_runs(index);
    return index;
}

void polygon_index_free(struct polygon_index *index) {
    if (!index)
        return;
    g_free(index->band_starts);
    g_free(index->runs);
    g_free(index->edges);
    g_free(index);
}

enum location polygon_index_locate(const struct polygon_index *index, struct position position) {
    size_t band = band_of(index, position.lat);
    bool is_inside = false, is_on_boundary = false;
    for (const struct run *run = first_run(index, band), *end = first_run(index, band + 1);
         run < end && !is_inside; run++) {
        if ((position.lon < run->west) | (position.lon > run->east))
            continue;
        for (size_t i = run[0].first_edge; i < run[1].first_edge; i++) {
            const struct rising_edge *edge = &index->edges[i];
            double side = side_of(edge, position);
            is_inside ^=
                (side > 0) & (position.lat >= edge->south.lat) & (position.lat < edge->north.lat);
            if (G_UNLIKELY(side == 0))
                is_on_boundary |= envelopes_meet(envelope_between(edge->south, edge->north),
                                                 envelope_between(position, position));
        }
    }
    return is_on_boundary ? LOCATION_BOUNDARY : is_inside ? LOCATION_INSIDE : LOCATION_OUTSIDE;
}

static bool edge_meets(const struct rising_edge *edge, struct envelope envelope) {
    if (!envelopes_meet(envelope_between(edge->south, edge->north), envelope))
        return false;
    /* Only the two corners that lie farthest to its left and right matter. */
    bool leans_east = edge->north.lon >= edge->south.lon;
    struct position left = {envelope.west, leans_east ? envelope.north : envelope.south};
    struct position right = {envelope.east, leans_east ? envelope.south : envelope.north};
    return side_of(edge, left) >= 0 && side_of(edge, right) <= 0;
}

enum location polygon_index_locate_envelope(const struct polygon_index *index,
                                            struct envelope envelope) {
    if (!envelopes_meet(index->envelope, envelope))
        return LOCATION_OUTSIDE;
    const struct run *end = first_run(index, band_of(index, envelope.north) + 1);
    for (const struct run *run = first_run(index, band_of(index, envelope.south)); run < end;
         run++) {
        if ((envelope.east < run->west) | (envelope.west > run->east))
            continue;
        for (size_t i = run[0].first_edge; i < run[1].first_edge; i++)
            if (edge_meets(&index->edges[i], envelope))
                return LOCATION_ANY;
    }
    return polygon_index_locate(index, (struct position){envelope.west, envelope.south});
}

/* The side of a line that one of its own points gets to by going a little east, and less north. */
static double side_when_nudged(const struct rising_edge *line) {
    return line->north.lat != line->south.lat ? line->south.lat - line->north.lat
                                              : line->north.lon - line->south.lon;
}

static bool separates(double a, double b, double nudged) {
    return ((a != 0 ? a : nudged) > 0) != ((b != 0 ? b : nudged) > 0);
}

static bool are_on_one_side(double a, double b) {
    return (a > 0 && b > 0) || (a < 0 && b < 0) || (a == 0 && b == 0);
}

void polygon_index_meet(const struct polygon_index *index, struct position from, struct position to,
                        GArray *meetings) {
    struct envelope reach = envelope_between(from, to);
    struct rising_edge way = {from, to};
    size_t first = band_of(index, reach.south), last = band_of(index, reach.north);
    for (size_t band = first; band <= last; band++)
        for (const struct rising_edge *edge = index->edges + first_run(index, band)->first_edge;
             edge < index->edges + first_run(index, band + 1)->first_edge; edge++) {
            if (!envelopes_meet(envelope_between(edge->south, edge->north), reach) ||
                (band > first && band_of(index, edge->south.lat) < band))
                continue;
            double before = side_of(edge, from), after = side_of(edge, to);
            if (are_on_one_side(before, after))
                continue;
            double south = side_of(&way, edge->south), north = side_of(&way, edge->north);
            if (are_on_one_side(south, north))
                continue;
            bool crosses = separates(before, after, side_when_nudged(edge)) &&
                           separates(south, north, -side_when_nudged(&way));
            g_array_append_vals(meetings,
                                &(struct meeting){before / (before - after),
                                                  !crosses                               ? 0
                                                  : (after > before) != edge->runs_south ? 1
                                                                                         : -1},
                                1);
        }
}
