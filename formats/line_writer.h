/* Writes points as one GeoJSON line, which is cut wherever it crosses the antimeridian. */
#pragma once

#include "core/point.h"
#include "core/text.h"

struct line_writer {
    GString *text;
    struct point pen;
    size_t point_count;
    bool is_cut;
};

void line_writer_init(struct line_writer *writer);
void line_writer_destroy(struct line_writer *writer);

/* Each step takes the short way round. */
void line_writer_add(struct line_writer *writer, struct point point);

/* Gives a LineString or a MultiLineString, or a Point if only one was added. The text lasts until
 * the next point, which starts a new line. */
struct text line_writer_finish(struct line_writer *writer);
