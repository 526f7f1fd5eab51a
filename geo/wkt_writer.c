#include "geo/wkt_writer.h"

#include "geo/geos.h"

struct wkt_writer {
    GEOSContextHandle_t context;
    GEOSWKTWriter *geos;
};

struct wkt_writer *wkt_writer_new(void) {
    struct wkt_writer *writer = g_new(struct wkt_writer, 1);
    writer->context = GEOS_init_r();
    writer->geos = GEOSWKTWriter_create_r(writer->context);
    GEOSWKTWriter_setTrim_r(writer->context, writer->geos, true);
    return writer;
}

void wkt_writer_free(struct wkt_writer *writer) {
    if (!writer)
        return;
    GEOSWKTWriter_destroy_r(writer->context, writer->geos);
    GEOS_finish_r(writer->context);
    g_free(writer);
}

void wkt_write(struct wkt_writer *writer, GString *out, const struct shape *shape) {
    GEOSGeometry *geometry = geos_from_shape(writer->context, shape);
    char *text = GEOSWKTWriter_write_r(writer->context, writer->geos, geometry);
    g_string_append(out, text);
    GEOSFree_r(writer->context, text);
    GEOSGeom_destroy_r(writer->context, geometry);
}
