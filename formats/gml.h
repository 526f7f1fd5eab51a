/* Geometries in GML. */
#pragma once

#include "formats/xml.h"
#include "geo/crs.h"

bool gml_is_geometry(const xmlNode *element);

/* From GML 2, 3.1 or 3.2, with straight edges only. `crs` holds unless the element names another. A
 * box is cut to the globe. NULL on failure. */
struct shape *gml_read(xmlNode *element, enum crs crs, struct error *error);

/* Writes what is both GML 3.1 and 3.2, with the prefix gml. */
struct gml_writer {
    enum crs crs;
    bool needs_ids; /* As GML 3.2.1 does. They are _1, _2 and so on. */
    int64_t last_id;
};

void gml_write_point(struct gml_writer *writer, GString *out, struct point point);
/* With `as_multiple`, a lone line or polygon becomes a collection of one. */
void gml_write_shape(struct gml_writer *writer, GString *out, const struct shape *shape,
                     bool as_multiple);
