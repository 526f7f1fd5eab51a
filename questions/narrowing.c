#include "questions/narrowing.h"

#include "bolts/common/distance.h"
#include "core/time.h"

#include <inttypes.h>

static void append_time(GString *cql, const char *comparison, int64_t time_ms) {
    g_string_append_printf(cql, "%s TIMESTAMP('%s')", comparison,
                           TIME_STRING(CLAMP(time_ms, TIME_MIN_MS, TIME_MAX_MS)));
}

static void append_degrees(GString *cql, const char *before, int32_t degrees_e7) {
    char *out = buffer_reserve(g_string_append(cql, before), DECIMAL_TEXT_BYTES);
    buffer_commit(cql, decimal_write_trimmed(out, degrees_e7, DEGREE_PLACES));
}

void narrow_to_times(GString *cql, int64_t first_ms, int64_t last_ms) {
    append_time(cql, "(t >=", first_ms);
    append_time(cql, " AND t <=", last_ms);
    g_string_append(cql, ")");
}

void narrow_to_box(GString *cql, struct box box) {
    append_degrees(cql, "BBOX(geom, ", box.west_e7);
    append_degrees(cql, ", ", box.south_e7);
    append_degrees(cql, ", ", box.east_e7);
    append_degrees(cql, ", ", box.north_e7);
    g_string_append(cql, ")");
}

void narrow_to_points_in(GString *cql, struct box box) {
    append_degrees(cql, "((lon >= ", box.west_e7);
    append_degrees(cql, box.west_e7 > box.east_e7 ? " OR lon <= " : " AND lon <= ", box.east_e7);
    append_degrees(cql, ") AND lat >= ", box.south_e7);
    append_degrees(cql, " AND lat <= ", box.north_e7);
    g_string_append(cql, ")");
}

void narrow_to_circle(GString *cql, struct point centre, double radius_m) {
    append_degrees(cql, "DWITHIN(geom, POINT(", centre.lon_e7);
    append_degrees(cql, " ", centre.lat_e7);
    g_string_append_printf(cql, "), %" PRId64 ", meters)", (int64_t)radius_m + CIRCLE_MARGIN_M);
}

static void append_quoted(GString *cql, const char *id) {
    g_string_append(cql, "'");
    for (; *id; id++) {
        if (*id == '\'' || *id == '\\')
            g_string_append_c(cql, *id);
        g_string_append_c(cql, *id);
    }
    g_string_append(cql, "'");
}

void narrow_to_targets(GString *cql, const char *const *ids) {
    for (size_t i = 0; ids[i]; i++)
        append_quoted(g_string_append(cql, i > 0 ? ", " : "id IN ("), ids[i]);
    g_string_append(cql, ")");
}
