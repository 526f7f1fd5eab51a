/* Well-known text, with the usual spellings of boxes and circles, as the values of a record. */
#pragma once

#include "formats/intake.h"

/* What a geometry adds to a record. */
enum place_member {
    PLACE_LON,
    PLACE_LAT,
    PLACE_GEOMETRY,
    PLACE_RADIUS,
    PLACE_MEMBERS
};

void wkt_name_members(struct intake *intake, struct field_name *names[PLACE_MEMBERS]);

struct shape;
struct wkt_parser;

/* With no intake, it serves only wkt_parse(). */
struct wkt_parser *wkt_parser_new(struct intake *intake);
void wkt_parser_free(struct wkt_parser *parser); /* NULL is allowed. */

/* Whether a geometry starts here. */
bool wkt_starts(struct text text);
/* Whether a table's column of this name holds geometries. */
bool wkt_is_column_name(struct text name);

/* NULL, with an ERROR_INPUT, unless it is a geometry. A circle is none. */
struct shape *wkt_parse(struct wkt_parser *parser, struct text wkt, struct error *error);

/* These fill the members, which last until the next call, or else reject the record. Only a point
 * has a longitude and a latitude. */
bool wkt_read(struct wkt_parser *parser, struct text wkt, struct value members[PLACE_MEMBERS],
              struct text record);
/* From west, south, east and north. */
bool wkt_read_box(struct wkt_parser *parser, const struct value sides[4],
                  struct value members[PLACE_MEMBERS], struct text record);
