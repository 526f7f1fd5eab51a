#include "web/maps/canvas.h"

#include "geo/proximity.h"

/* Two pictures of one place differ in the last digits of their arithmetic. No threshold here is a
 * round number, so that round coordinates fall on the same side of it in both. */
#define NUDGE_PIXELS 0.000137
#define POINT_RADIUS_PIXELS 4.187
#define LINE_RADIUS_PIXELS 2.037
#define OUTLINE_RADIUS_PIXELS 1.737
#define LEAST_STEP_PIXELS 0.737 /* Corners closer than this count as one. */
#define SPECK_PIXELS 1.137      /* A smaller polygon has no form to show. */
#define MOST_BEND_PIXELS 0.237
#define FLAT_PIXEL_DEGREES                                                                         \
    2.137 /* Height times height. Below it Mercator bends under 0.06 pixel. */
#define LEAST_STEEP_SLOPE 1.00137

enum {
    MARGIN = 16, /* Round the picture, so that marks at its edge need no clipping. */
    PHASES = 4,  /* Places within a pixel, each way, that a joint can have. */
    JOINT_REACH = 2,
    JOINT_ROWS = 2 * JOINT_REACH + 1,
    DOT_REACH = MARK_REACH_PIXELS - 1,
    DOT_ROWS = 2 * DOT_REACH + 1,
    STAMP_COLUMNS = 16,
    SLOPES = 4, /* From level to diagonal. */
    SLICE_PHASES = 8,
    SLICE_PIXELS = JOINT_ROWS + 1,
    BANDS_PER_ROW = 4,
    CIRCLE_MOST_STEPS = 512, /* Down each side. */
};

typedef uint8_t stamp_row[STAMP_COLUMNS];

struct pen {
    double radius_pixels;
    stamp_row joints[PHASES][PHASES][JOINT_ROWS];
    uint8_t slices[SLOPES][SLICE_PHASES][SLICE_PIXELS]; /* Across a line. */
};

static struct pen line_pen = {LINE_RADIUS_PIXELS}, outline_pen = {OUTLINE_RADIUS_PIXELS};
static stamp_row dot[DOT_ROWS];

struct canvas {
    struct frame frame;
    struct envelope view;
    ptrdiff_t stride;
    uint8_t *memory, *ink; /* The ink starts at the picture's corner. */

    /* A bit for each pixel. Outlines flip `crossings`, from which `inside` follows. */
    size_t row_words;
    uint64_t *crossings, *inside;

    /* Points are only noted at first, since many share a pixel. Laid out like `memory`. */
    uint8_t *centres;
    /* For finding a latitude's row with no logarithm: each row's least latitude from the top, and
     * the first row of each of some equal bands. */
    int64_t *row_souths_e7, north_e7;
    uint16_t *band_rows;
    unsigned band_shift;
};

static int ink_at(double depth_pixels) {
    int ink = (int)lround(depth_pixels * INK_PER_PIXEL);
    return CLAMP(ink, 0, INK_FULL);
}

static void make_stamp(stamp_row *rows, int reach, double radius_pixels, double right,
                       double down) {
    for (int row = 0; row <= 2 * reach; row++)
        for (int column = 0; column <= 2 * reach; column++)
            rows[row][column] =
                (uint8_t)ink_at(radius_pixels - hypot(column - reach - right, row - reach - down));
}

static void make_pen(struct pen *pen) {
    for (int down = 0; down < PHASES; down++)
        for (int right = 0; right < PHASES; right++)
            make_stamp(pen->joints[down][right], JOINT_REACH, pen->radius_pixels,
                       (right + 0.5) / PHASES - 0.5, (down + 0.5) / PHASES - 0.5);
    for (int slope = 0; slope < SLOPES; slope++)
        for (int phase = 0; phase < SLICE_PHASES; phase++)
            for (int i = 0; i < SLICE_PIXELS; i++)
                pen->slices[slope][phase][i] = (uint8_t)ink_at(
                    pen->radius_pixels - fabs(i - JOINT_REACH - (phase + 0.5) / SLICE_PHASES) /
                                             hypot(1, (slope + 0.5) / SLOPES));
}

static void *make_stamps(void *unused) {
    make_stamp(dot, DOT_REACH, POINT_RADIUS_PIXELS, 0, 0);
    make_pen(&line_pen);
    make_pen(&outline_pen);
    return unused;
}

static size_t canvas_bytes(const struct canvas *canvas) {
    return (size_t)canvas->stride * (size_t)(canvas->frame.height + 2 * MARGIN);
}

struct canvas *canvas_new(const struct frame *frame) {
    static GOnce once = G_ONCE_INIT;
    g_once(&once, make_stamps, NULL);
    struct canvas *canvas = g_new(struct canvas, 1);
    *canvas = (struct canvas){
        .frame = *frame,
        .view = frame_envelope(frame, -MARK_REACH_PIXELS, -MARK_REACH_PIXELS,
                               frame->width + MARK_REACH_PIXELS, frame->height + MARK_REACH_PIXELS),
        .stride = (ptrdiff_t)whole_words((size_t)frame->width) + 2 * MARGIN,
        .row_words = (size_t)frame->width / 64 + 1,
    };
    canvas->memory = g_malloc0(canvas_bytes(canvas));
    canvas->ink = canvas->memory + MARGIN * canvas->stride + MARGIN;
    return canvas;
}

void canvas_free(struct canvas *canvas) {
    if (!canvas)
        return;
    g_free(canvas->memory);
    g_free(canvas->crossings);
    g_free(canvas->inside);
    g_free(canvas->centres);
    g_free(canvas->row_souths_e7);
    g_free(canvas->band_rows);
    g_free(canvas);
}

struct envelope canvas_view(const struct canvas *canvas) {
    return canvas->view;
}

static inline void stamp(uint8_t *restrict centre, ptrdiff_t stride, const uint8_t *restrict marks,
                         int reach) {
    uint8_t *ink = centre - reach * stride - reach;
    for (int row = 0; row <= 2 * reach; row++, ink += stride, marks += STAMP_COLUMNS)
#pragma GCC unroll 1 /* Unrolled first, it would not become one instruction. */
        for (int i = 0; i < STAMP_COLUMNS; i++)
            ink[i] = MAX(ink[i], marks[i]);
}

/* Rows count from DOT_REACH above the picture here. */
static void prepare_points(struct canvas *canvas) {
    int rows = canvas->frame.height + 2 * DOT_REACH;
    int64_t *souths_e7 = canvas->row_souths_e7 = g_new0(int64_t, rows);
    for (int row = -1; row < rows; row++) {
        double lat = frame_lat(&canvas->frame, row + 1 - DOT_REACH - NUDGE_PIXELS);
        *(row < 0 ? &canvas->north_e7 : &souths_e7[row]) =
            (int64_t)floor(CLAMP(lat, -91, 91) * DEGREE_E7) + (row >= 0);
    }
    int64_t height_e7 = canvas->north_e7 - souths_e7[rows - 1];
    while (height_e7 >> canvas->band_shift >= BANDS_PER_ROW * rows)
        canvas->band_shift++;
    canvas->band_rows = g_new(uint16_t, BANDS_PER_ROW * rows);
    for (int64_t band = 0, row = 0; band << canvas->band_shift <= height_e7; band++) {
        while (canvas->north_e7 - (band << canvas->band_shift) < souths_e7[row])
            row++;
        canvas->band_rows[band] = (uint16_t)row;
    }
    canvas->centres = g_malloc0(canvas_bytes(canvas));
}

void canvas_add_points(struct canvas *canvas, const struct point *points, size_t count) {
    if (count == 0)
        return;
    if (!canvas->centres)
        prepare_points(canvas);
    const struct canvas fixed = *canvas; /* Which storing a byte cannot change. */
    const struct frame *frame = &fixed.frame;
    const struct envelope world = {-180, -90, 180, 90};
    uint8_t *corner = fixed.centres + (MARGIN - DOT_REACH) * (fixed.stride + 1);
    int64_t south_e7 = fixed.row_souths_e7[frame->height + 2 * DOT_REACH - 1];
    double scale = frame->pixels_per_degree_x / DEGREE_E7, columns = frame->width + 2 * DOT_REACH;
    EACH_SHIFT (shift, world, fixed.view) {
        double meridian = frame_x(frame, shift) + DOT_REACH + NUDGE_PIXELS;
        for (size_t i = 0; i < count; i++) {
            double x = meridian + points[i].lon_e7 * scale;
            int64_t lat_e7 = points[i].lat_e7;
            if (x < 0 || x >= columns || lat_e7 > fixed.north_e7 || lat_e7 < south_e7)
                continue;
            ptrdiff_t row = fixed.band_rows[(fixed.north_e7 - lat_e7) >> fixed.band_shift];
            row += lat_e7 < fixed.row_souths_e7[row];
            while (lat_e7 < fixed.row_souths_e7[row])
                row++;
            corner[row * fixed.stride + (ptrdiff_t)x] = 1;
        }
    }
}

static void stamp_points(struct canvas *canvas) {
    for (size_t at = 0, end = canvas_bytes(canvas); at < end; at += sizeof(uint64_t))
        for (uint64_t word = load_word(canvas->centres + at); word; word &= word - 1)
            stamp(canvas->memory + at + first_marked_byte(word), canvas->stride, *dot, DOT_REACH);
}

/* A corner of a line, both on the world and in the picture, where pixels' centres are whole. */
struct corner {
    struct position position;
    double x, y;
};

/* One copy of a shape on its way to the canvas. */
struct stroke {
    struct canvas *canvas;
    const struct pen *pen;
    bool is_outline;
    int shift;
    double middle_lon; /* The world is cut opposite it. */
    bool is_filled;
    /* If it is too small for Mercator to bend, rows follow from its top. Else these are zero. */
    double top_lat, top_y, pixels_per_degree_y;
};

static inline struct corner corner_at(const struct stroke *stroke, struct position position) {
    const struct frame *frame = &stroke->canvas->frame;
    return (struct corner){
        position, frame_x(frame, position.lon + stroke->shift) - 0.5 + NUDGE_PIXELS,
        stroke->pixels_per_degree_y > 0
            ? stroke->top_y + (stroke->top_lat - position.lat) * stroke->pixels_per_degree_y
            : frame_y(frame, position.lat) - 0.5 + NUDGE_PIXELS};
}

/* The first whole number that is not less, within limits. */
static int next_pixel(double place, int least, int most) {
    place = CLAMP(place, least, most);
    return (int)place + ((int)place < place);
}

static inline void draw_joint(const struct stroke *stroke, const struct corner *corner) {
    const struct canvas *canvas = stroke->canvas;
    double x = corner->x + 0.5 + JOINT_REACH, y = corner->y + 0.5 + JOINT_REACH;
    if (x < 0 || y < 0 || x >= canvas->frame.width + 2 * JOINT_REACH ||
        y >= canvas->frame.height + 2 * JOINT_REACH)
        return;
    unsigned right = (unsigned)(x * PHASES), down = (unsigned)(y * PHASES);
    stamp(canvas->ink + ((ptrdiff_t)(down / PHASES) - JOINT_REACH) * canvas->stride +
              right / PHASES - JOINT_REACH,
          canvas->stride, *stroke->pen->joints[down % PHASES][right % PHASES], JOINT_REACH);
}

struct axis {
    double from, to;
    int size;
    ptrdiff_t step;
};

/* Goes a pixel at a time along the axis in which the line is longer. */
static inline void draw_band(const struct stroke *stroke, struct axis along, struct axis across) {
    int first = next_pixel(MIN(along.from, along.to), 0, along.size);
    int end = next_pixel(MAX(along.from, along.to), 0, along.size);
    if (first == end)
        return;
    double slope = (across.to - across.from) / (along.to - along.from);
    int steepness = MIN((int)(fabs(slope) * (SLOPES / LEAST_STEEP_SLOPE)), SLOPES - 1);
    for (int i = first; i < end; i++) {
        double middle = across.from + (i - along.from) * slope;
        if (middle < -MARK_REACH_PIXELS || middle > across.size + MARK_REACH_PIXELS)
            continue;
        size_t place = (unsigned)((middle + MARGIN) * SLICE_PHASES);
        const uint8_t *slice = stroke->pen->slices[steepness][place % SLICE_PHASES];
        uint8_t *ink = stroke->canvas->ink + i * along.step +
                       ((ptrdiff_t)(place / SLICE_PHASES) - MARGIN - JOINT_REACH) * across.step;
        for (int j = 0; j < SLICE_PIXELS; j++, ink += across.step)
            *ink = MAX(*ink, slice[j]);
    }
}

static void flip_crossings(struct canvas *canvas, const struct corner *a, const struct corner *b) {
    int first = next_pixel(MIN(a->y, b->y), 0, canvas->frame.height);
    int end = next_pixel(MAX(a->y, b->y), 0, canvas->frame.height);
    double slope = first < end ? (b->x - a->x) / (b->y - a->y) : 0;
    for (int row = first; row < end; row++) {
        size_t column = (size_t)next_pixel(a->x + (row - a->y) * slope, 0, canvas->frame.width);
        canvas->crossings[(size_t)row * canvas->row_words + column / 64] ^= UINT64_C(1)
                                                                            << column % 64;
    }
}

static bool is_at_cut(const struct stroke *stroke, double lon) {
    return fabs(lon - stroke->middle_lon) > 180 - 1e-9 &&
           fabs(lon - stroke->middle_lon) < 180 + 1e-9;
}

/* Where a polygon was cut at 180 or closed along a pole, it has no real edge. */
static bool is_cut(const struct stroke *stroke, struct position a, struct position b) {
    return (b.lon == a.lon && is_at_cut(stroke, a.lon)) || (fabs(a.lat) == 90 && b.lat == a.lat);
}

static void draw_edge(const struct stroke *stroke, const struct corner *a, const struct corner *b) {
    struct canvas *canvas = stroke->canvas;
    const struct frame *frame = &canvas->frame;
    if (MAX(a->y, b->y) < -MARK_REACH_PIXELS || MIN(a->y, b->y) > frame->height + MARK_REACH_PIXELS)
        return;
    bool is_beside =
        MAX(a->x, b->x) < -MARK_REACH_PIXELS || MIN(a->x, b->x) > frame->width + MARK_REACH_PIXELS;
    double wide = fabs(b->x - a->x), high = fabs(b->y - a->y);
    /* Mercator bends a long slanting edge. */
    if (frame->is_mercator && stroke->pixels_per_degree_y == 0 && !is_beside &&
        high > 32 * MOST_BEND_PIXELS && wide > MOST_BEND_PIXELS) {
        struct corner middle =
            corner_at(stroke, envelope_middle(envelope_between(a->position, b->position)));
        if (fabs(middle.y - (a->y + b->y) / 2) > MOST_BEND_PIXELS) {
            draw_edge(stroke, a, &middle);
            draw_edge(stroke, &middle, b);
            return;
        }
    }
    if (stroke->is_filled)
        flip_crossings(canvas, a, b);
    if (is_beside || (stroke->is_outline && is_cut(stroke, a->position, b->position)))
        return;
    struct axis x = {a->x, b->x, frame->width, 1}, y = {a->y, b->y, frame->height, canvas->stride};
    if (MAX(wide, high) > SPECK_PIXELS) { /* Else the joints at its ends cover it. */
        if (high > LEAST_STEEP_SLOPE * wide)
            draw_band(stroke, y, x);
        else
            draw_band(stroke, x, y);
    }
    draw_joint(stroke, b);
}

static void draw_line(const struct stroke *stroke, const struct shape *line) {
    const struct frame *frame = &stroke->canvas->frame;
    double farthest_lat = MAX(-line->envelope.south, line->envelope.north);
    double step_lon = LEAST_STEP_PIXELS / frame->pixels_per_degree_x;
    double step_lat =
        stroke->pixels_per_degree_y > 0
            ? LEAST_STEP_PIXELS / stroke->pixels_per_degree_y
            : LEAST_STEP_PIXELS / frame->pixels_per_degree_y *
                  (frame->is_mercator ? cos(MIN(farthest_lat, 85) * DEGREE_RADIANS) : 1);
    struct corner last = corner_at(stroke, line->positions[0]);
    if (!stroke->is_outline)
        draw_joint(stroke, &last);
    for (size_t i = 1; i < line->position_count; i++) {
        struct position next = line->positions[i];
        if (fabs(next.lon - last.position.lon) < step_lon &&
            fabs(next.lat - last.position.lat) < step_lat && !is_at_cut(stroke, next.lon) &&
            i + 1 < line->position_count)
            continue;
        struct corner corner = corner_at(stroke, next);
        draw_edge(stroke, &last, &corner);
        last = corner;
    }
}

/* A pixel is inside if the number of crossings up to it is odd. This also clears them. */
static void fill_crossings(struct canvas *canvas, struct corner top_left,
                           struct corner bottom_right) {
    const struct frame *frame = &canvas->frame;
    size_t first_word = (size_t)next_pixel(top_left.x - 1, 0, frame->width) / 64;
    size_t last_word = (size_t)next_pixel(bottom_right.x + 1, 0, frame->width) / 64;
    size_t end = (size_t)next_pixel(bottom_right.y + 1, 0, frame->height);
    for (size_t row = (size_t)next_pixel(top_left.y - 1, 0, frame->height); row < end; row++) {
        uint64_t carried = 0;
        for (size_t word = first_word; word <= last_word; word++) {
            size_t at = row * canvas->row_words + word;
            uint64_t odd = canvas->crossings[at];
            for (unsigned span = 1; span < 64; span *= 2)
                odd ^= odd << span;
            canvas->inside[at] |= odd ^= carried;
            canvas->crossings[at] = 0;
            carried = -(odd >> 63);
        }
    }
}

static void draw_polygon(struct stroke *stroke, const struct shape *polygon) {
    struct canvas *canvas = stroke->canvas;
    struct envelope bounds = polygon->envelope;
    struct corner top_left = corner_at(stroke, (struct position){bounds.west, bounds.north});
    struct corner bottom_right = corner_at(stroke, (struct position){bounds.east, bounds.south});
    double wide = bottom_right.x - top_left.x, high = bottom_right.y - top_left.y;
    if (MAX(wide, high) < SPECK_PIXELS) {
        draw_joint(stroke, &(struct corner){.x = (top_left.x + bottom_right.x) / 2,
                                            .y = (top_left.y + bottom_right.y) / 2});
        return;
    }
    double high_degrees = bounds.north - bounds.south;
    if (high > NUDGE_PIXELS && high * high_degrees < FLAT_PIXEL_DEGREES &&
        MAX(bounds.north, -bounds.south) < 85) {
        stroke->top_lat = bounds.north;
        stroke->top_y = top_left.y;
        stroke->pixels_per_degree_y = high / high_degrees;
    }
    stroke->is_filled = MIN(wide, high) > OUTLINE_RADIUS_PIXELS; /* Else its outline hides it. */
    if (!canvas->inside) {
        canvas->inside = g_new0(uint64_t, canvas->row_words * (size_t)canvas->frame.height);
        canvas->crossings = g_new0(uint64_t, canvas->row_words * (size_t)canvas->frame.height);
    }
    for (size_t i = 0; i < polygon->part_count; i++)
        draw_line(stroke, &polygon->parts[i]);
    if (stroke->is_filled)
        fill_crossings(canvas, top_left, bottom_right);
}

/* Half its width at a latitude, in degrees. */
static double circle_reach(const struct circle *circle, double lat) {
    double nearest = circle_haversine(circle, (struct position){circle->centre.lon, lat});
    double share =
        (circle->haversine - nearest) / (circle->centre_cosine * cos(lat * DEGREE_RADIANS));
    return share >= 1 ? 180 : share > 0 ? 2 * asin(sqrt(share)) / DEGREE_RADIANS : 0;
}

/* Its outline goes north on the east side, and back on the west. */
static void draw_circle(struct canvas *canvas, struct position centre, double radius_m) {
    struct envelope bounds = envelope_reach(envelope_between(centre, centre), radius_m);
    if (bounds.west + first_shift(bounds, canvas->view) > canvas->view.east)
        return;
    struct circle circle = circle_make(centre, radius_m);
    double degrees = MIN(radius_m / DEGREE_M, 180);
    double south = centre.lat - degrees, north = centre.lat + degrees;
    /* The rim of one that holds a pole turns back on the far side of it. */
    double rim_south = MAX(south, -180 - south), rim_north = MIN(north, 180 - north);
    double radius_pixels = degrees * canvas->frame.pixels_per_degree_x / circle.centre_cosine;
    size_t steps = (size_t)MIN(8 + 4.137 * sqrt(radius_pixels), CIRCLE_MOST_STEPS), count = 0;
    struct position corners[2 * (CIRCLE_MOST_STEPS + 3) + 1];
    corners[count++] = (struct position){south < -90 ? 180 : 0, MAX(south, -90)};
    corners[count++] = (struct position){corners[0].lon, rim_south};
    for (size_t i = 1; i < steps; i++) {
        double lat =
            rim_south + (rim_north - rim_south) * (1 - cos(M_PI * (double)i / (double)steps)) / 2;
        corners[count++] = (struct position){circle_reach(&circle, lat), lat};
    }
    corners[count++] = (struct position){north > 90 ? 180 : 0, rim_north};
    corners[count++] = (struct position){north > 90 ? 180 : 0, MIN(north, 90)};
    double widest = 0;
    for (size_t i = 0; i < count; i++) {
        widest = MAX(widest, corners[i].lon);
        corners[2 * count - 1 - i] = (struct position){centre.lon - corners[i].lon, corners[i].lat};
        corners[i].lon += centre.lon;
    }
    corners[2 * count] = corners[0];
    bounds =
        (struct envelope){centre.lon - widest, corners[0].lat, centre.lon + widest, MIN(north, 90)};
    struct shape ring = {SHAPE_LINE, bounds, 2 * count + 1, .positions = corners};
    EACH_SHIFT (shift, bounds, canvas->view)
        draw_polygon(&(struct stroke){canvas, &outline_pen, true, shift, centre.lon},
                     &(struct shape){SHAPE_POLYGON, bounds, .part_count = 1, .parts = &ring});
}

void canvas_add_shape(struct canvas *canvas, const struct shape *shape, double radius_m) {
    struct envelope bounds = shape->envelope;
    double reach = radius_m / DEGREE_M;
    if (shape_is_empty(shape) || bounds.north + reach < canvas->view.south ||
        bounds.south - reach > canvas->view.north ||
        !(bounds.west >= -540 && bounds.east <= 540 && bounds.south >= -91 && bounds.north <= 91))
        return;
    if (shape->type == SHAPE_POINT && radius_m > 0) {
        draw_circle(canvas, shape->positions[0], radius_m);
    } else if (shape->type == SHAPE_POINT) {
        struct point point = point_from_degrees(remainder(bounds.west, 360), bounds.south);
        canvas_add_points(canvas, &point, 1);
    } else if (shape->type == SHAPE_LINE) {
        EACH_SHIFT (shift, bounds, canvas->view)
            draw_line(&(struct stroke){canvas, &line_pen, false, shift}, shape);
    } else if (shape->type == SHAPE_POLYGON) {
        EACH_SHIFT (shift, bounds, canvas->view)
            draw_polygon(&(struct stroke){canvas, &outline_pen, true, shift}, shape);
    } else {
        for (size_t i = 0; i < shape->part_count; i++)
            canvas_add_shape(canvas, &shape->parts[i], radius_m);
    }
}

static void mark_inside(struct canvas *canvas) {
    for (int row = 0; row < canvas->frame.height; row++) {
        const uint8_t *bits = (const uint8_t *)(canvas->inside + (size_t)row * canvas->row_words);
        uint8_t *ink = canvas->ink + row * canvas->stride;
        for (int column = 0; column < canvas->frame.width; column += 8) {
            uint64_t own_bits = EVERY_BYTE(bits[column / 8]) & UINT64_C(0x8040201008040201);
            uint64_t ones = (own_bits + EVERY_BYTE(0x7f)) >> 7 & EVERY_BYTE(1);
            uint64_t word = load_word(ink + column) | ones * INK_INSIDE;
            memcpy(ink + column, &word, sizeof word);
        }
    }
}

struct picture canvas_finish(struct canvas *canvas) {
    if (canvas->centres)
        stamp_points(canvas);
    if (canvas->inside)
        mark_inside(canvas);
    return (struct picture){(uint32_t)canvas->frame.width, (uint32_t)canvas->frame.height,
                            (size_t)canvas->stride, canvas->ink, .colour_count = INK_COLOURS};
}
