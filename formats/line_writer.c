#include "formats/line_writer.h"

#include "core/value.h"
#include "geo/hop.h"

void line_writer_init(struct line_writer *writer) {
    *writer = (struct line_writer){g_string_new(NULL)};
}

void line_writer_destroy(struct line_writer *writer) {
    g_string_free(writer->text, TRUE);
}

static void draw_to(struct line_writer *writer, const char *separator, struct point point) {
    char *out = stpcpy(buffer_reserve(writer->text, 2 * DECIMAL_TEXT_BYTES + 8), separator);
    out = decimal_write_trimmed(stpcpy(out, "["), point.lon_e7, DEGREE_PLACES);
    out = decimal_write_trimmed(stpcpy(out, ","), point.lat_e7, DEGREE_PLACES);
    buffer_commit(writer->text, stpcpy(out, "]"));
    writer->pen = point;
}

static void start_at(struct line_writer *writer, struct point point) {
    g_string_truncate(writer->text, 0);
    writer->is_cut = false;
    draw_to(writer, "", point);
}

static void cross_antimeridian(struct line_writer *writer, struct point crossing) {
    struct point beyond = {-crossing.lon_e7, crossing.lat_e7};
    if (writer->pen.lon_e7 != crossing.lon_e7) {
        draw_to(writer, ",", crossing);
    } else if (writer->point_count == 1) { /* One position would be no line. */
        start_at(writer, beyond);
        return;
    }
    draw_to(writer, "],[", beyond);
    writer->is_cut = true;
}

void line_writer_add(struct line_writer *writer, struct point point) {
    struct hop hop = hop_between(writer->pen, point);
    if (writer->point_count == 0) {
        start_at(writer, point);
    } else {
        if (hop_crosses_antimeridian(hop))
            cross_antimeridian(writer, hop_crossing(hop));
        else /* A point on the antimeridian stays on this side of it. */
            point.lon_e7 = (int32_t)hop_end_lon_e7(hop);
        draw_to(writer, ",", point);
    }
    writer->point_count++;
}

struct text line_writer_finish(struct line_writer *writer) {
    static const char *const starts[] = {
        "{\"type\":\"Point\",\"coordinates\":", "{\"type\":\"LineString\",\"coordinates\":[",
        "{\"type\":\"MultiLineString\",\"coordinates\":[["};
    static const char *const ends[] = {"}", "]}", "]]}"};
    int depth = writer->is_cut ? 2 : writer->point_count > 1;
    writer->point_count = 0;
    return buffer_text(g_string_append(g_string_prepend(writer->text, starts[depth]), ends[depth]));
}
