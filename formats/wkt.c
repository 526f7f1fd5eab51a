#include "formats/wkt.h"

#include "formats/geometry.h"
#include "geo/geodesy.h"
#include "geo/geos.h"
#include "geo/mend.h"

enum {
    MOST_DEPTH = 16, /* GEOS recurses without a limit. */
    MOST_NUMBERS = 6,
};

enum keyword {
    KEYWORD_BBOX,
    KEYWORD_BOX,
    KEYWORD_ENVELOPE,
    KEYWORD_CIRCLE,
    KEYWORD_NONE = -1, /* The others are for GEOS. */
};

static const char *const keywords[] = {"BBOX",
                                       "BOX",
                                       "ENVELOPE",
                                       "CIRCLE",
                                       "POINT",
                                       "LINESTRING",
                                       "POLYGON",
                                       "MULTIPOINT",
                                       "MULTILINESTRING",
                                       "MULTIPOLYGON",
                                       "GEOMETRYCOLLECTION"};

struct wkt_parser {
    struct intake *intake;
    GEOSContextHandle_t context;
    GEOSWKTReader *reader;
    GString *plain, *geojson;
    struct error problem;
};

void wkt_name_members(struct intake *intake, struct field_name *names[PLACE_MEMBERS]) {
    names[PLACE_LON] = &intake->core_names[ROLE_LON];
    names[PLACE_LAT] = &intake->core_names[ROLE_LAT];
    names[PLACE_GEOMETRY] = &intake->geometry_name;
    names[PLACE_RADIUS] = intake_name(intake, text_of("radius"));
}

static void hear_error(const char *message, void *parser) {
    const char *cause = strstr(message, "Exception: ");
    error_set(&((struct wkt_parser *)parser)->problem, ERROR_INPUT, "invalid WKT: %.100s",
              cause ? cause + strlen("Exception: ") : message);
}

struct wkt_parser *wkt_parser_new(struct intake *intake) {
    struct wkt_parser *parser = g_new(struct wkt_parser, 1);
    GEOSContextHandle_t context = GEOS_init_r();
    *parser = (struct wkt_parser){intake, context, GEOSWKTReader_create_r(context),
                                  g_string_new(NULL), g_string_new(NULL)};
    GEOSContext_setErrorMessageHandler_r(context, hear_error, parser);
    return parser;
}

void wkt_parser_free(struct wkt_parser *parser) {
    if (!parser)
        return;
    GEOSWKTReader_destroy_r(parser->context, parser->reader);
    GEOS_finish_r(parser->context);
    g_string_free(parser->plain, TRUE);
    g_string_free(parser->geojson, TRUE);
    g_free(parser);
}

/* In any letter case, and with the space before it. */
static bool take_word(struct text *text, const char *word) {
    struct text rest = *text;
    while (rest.length > 0 && g_ascii_isspace(*rest.bytes))
        rest = text_after(rest, 1);
    if (rest.length < strlen(word) || g_ascii_strncasecmp(rest.bytes, word, strlen(word)) != 0)
        return false;
    *text = text_after(rest, strlen(word));
    return true;
}

/* With any mark of its dimensions, which GEOS does not need and cannot always read. */
static enum keyword take_keyword(struct text *text) {
    for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++) {
        if (!take_word(text, keywords[i]))
            continue;
        if (!take_word(text, "2D") && !take_word(text, "3D"))
            take_word(text, "Z");
        take_word(text, "M");
        return (enum keyword)i;
    }
    return KEYWORD_NONE;
}

/* A table's header, such as "Box (kg)", must not pass. */
bool wkt_starts(struct text text) {
    if (take_word(&text, "SRID="))
        return true;
    enum keyword keyword = take_keyword(&text);
    if (keyword == KEYWORD_NONE || !take_word(&text, "("))
        return keyword > KEYWORD_CIRCLE && take_word(&text, "EMPTY");
    take_word(&text, "");
    return text.length == 0 || !g_ascii_isalpha(*text.bytes) || take_word(&text, "EMPTY") ||
           take_keyword(&text) != KEYWORD_NONE;
}

bool wkt_is_column_name(struct text name) {
    static const char *const names[] = {"wkt",          "geom",      "geometry",
                                        "the_geom",     "geom_wkt",  "wkt_geom",
                                        "geometry_wkt", "st_astext", NULL};
    g_autofree char *lower = g_ascii_strdown(name.bytes, (gssize)name.length);
    return g_strv_contains(names, lower);
}

/* Copies it to `plain`, as GEOS needs it. */
static bool make_plain(struct wkt_parser *parser, struct text wkt) {
    g_string_truncate(parser->plain, 0);
    for (int depth = 0; wkt.length > 0;) {
        enum keyword keyword = g_ascii_isalpha(*wkt.bytes) ? take_keyword(&wkt) : KEYWORD_NONE;
        if (keyword != KEYWORD_NONE) {
            g_string_append_printf(parser->plain, "%s ", keywords[keyword]);
            continue;
        }
        char byte = *wkt.bytes;
        wkt = text_after(wkt, 1);
        g_string_append_c(parser->plain, byte == '\0' || (byte & 0x80) ? '?' : byte);
        if ((depth += (byte == '(') - (byte == ')')) > MOST_DEPTH)
            return error_set(&parser->problem, ERROR_INPUT,
                             "invalid WKT: it is nested more than %d deep", MOST_DEPTH);
        if (byte != ')' || depth > 0)
            continue;
        while (take_word(&wkt, ";") || take_word(&wkt, ","))
            ;
        return text_trim(wkt).length == 0 ||
               error_set(&parser->problem, ERROR_INPUT, "invalid WKT: more follows the geometry");
    }
    return true;
}

/* How many there are between the brackets, or zero if anything else is there. */
static size_t read_numbers(const char *figure, double numbers[MOST_NUMBERS]) {
    const char *at = strchr(figure, '(');
    for (size_t count = 0; at && count < MOST_NUMBERS;) {
        char *end;
        numbers[count] = g_ascii_strtod(at += strspn(at, "(,) \t\r\n"), &end);
        if (end == at || !isfinite(numbers[count++]))
            return 0;
        at = end + strspn(end, " \t\r\n");
        if (strcmp(at, ")") == 0)
            return count;
    }
    return 0;
}

static struct shape *read_figure(struct wkt_parser *parser, enum keyword keyword,
                                 struct value *radius) {
    static const char *const forms[] = {
        "BBOX(west, south, east, north)", "BOX(west south, east north)",
        "ENVELOPE(west, east, north, south)", "CIRCLE(lon lat, metres)"};
    double given[MOST_NUMBERS];
    size_t count = read_numbers(parser->plain->str, given);
    if (keyword == KEYWORD_CIRCLE && count == 3 && fabs(given[2]) < 1e12) {
        *radius = value_decimal(llround(given[2] * 1000), 3);
        if (radius->number % 1000 == 0)
            *radius = value_decimal(radius->number / 1000, 0);
        return shape_from_box(given[0], given[1], given[0], given[1]);
    }
    if (keyword == KEYWORD_ENVELOPE && count == 4)
        return geometry_of_box((double[]){given[0], given[3], given[1], given[2]},
                               &parser->problem);
    if (keyword <= KEYWORD_BOX && (count == 4 || count == 6))
        return geometry_of_box(
            (double[]){given[0], given[1], given[count / 2], given[count / 2 + 1]},
            &parser->problem);
    error_set(&parser->problem, ERROR_INPUT, "invalid WKT: expected %s", forms[keyword]);
    return NULL;
}

static struct shape *read_standard(struct wkt_parser *parser, struct text record) {
    GEOSGeometry *geometry = NULL;
    for (int closes_rings = 0; closes_rings < 2 && !geometry; closes_rings++) {
        GEOSWKTReader_setFixStructure_r(parser->context, parser->reader, (char)closes_rings);
        geometry = GEOSWKTReader_read_r(parser->context, parser->reader, parser->plain->str);
        if (geometry && closes_rings && parser->intake)
            intake_warn(parser->intake, &record, OPEN_RING_WARNING);
    }
    struct shape *shape = geos_to_shape(parser->context, geometry);
    GEOSGeom_destroy_r(parser->context, geometry);
    return shape;
}

static struct shape *parse(struct wkt_parser *parser, struct text wkt, struct value *radius,
                           struct text record) {
    struct text rest = wkt;
    if (take_word(&rest, "SRID=") &&
        !geometry_check_system(text_take_until(&wkt, ';'), &parser->problem))
        return NULL;
    rest = wkt;
    enum keyword keyword = take_keyword(&rest);
    if (keyword == KEYWORD_NONE) {
        error_set(&parser->problem, ERROR_INPUT, "\"%.*s\" is not a geometry in WKT",
                  TEXT_QUOTE(text_trim(wkt)));
        return NULL;
    }
    return !make_plain(parser, wkt)    ? NULL
           : keyword <= KEYWORD_CIRCLE ? read_figure(parser, keyword, radius)
                                       : read_standard(parser, record);
}

struct shape *wkt_parse(struct wkt_parser *parser, struct text wkt, struct error *error) {
    struct value radius = {VALUE_ABSENT};
    struct shape *shape = parse(parser, wkt, &radius, wkt);
    if (radius.tag != VALUE_ABSENT) {
        g_clear_pointer(&shape, shape_free);
        error_set(&parser->problem, ERROR_INPUT, "a circle is no geometry; buffer a point");
    }
    if (!shape)
        *error = parser->problem;
    return shape;
}

/* Takes the shape over. If it is NULL, the parser's problem says why. */
static bool fill_members(struct wkt_parser *parser, struct shape *shape,
                         struct value members[PLACE_MEMBERS], struct text record) {
    if (!shape || !shape_check_degrees(shape, &parser->problem)) {
        intake_reject(parser->intake, LOSS_BAD_POSITION, record, "%s", parser->problem.message);
        shape_free(shape);
        return false;
    }
    bool needs_geometry = true;
    members[PLACE_LON] = members[PLACE_LAT] = members[PLACE_GEOMETRY] =
        (struct value){VALUE_ABSENT};
    if (shape->type == SHAPE_POINT) {
        struct position *at = shape->positions;
        at->lon = remainder(at->lon, 360);
        struct point point = point_from_degrees(at->lon, at->lat);
        members[PLACE_LON] = value_decimal(point.lon_e7, DEGREE_PLACES);
        members[PLACE_LAT] = value_decimal(point.lat_e7, DEGREE_PLACES);
        needs_geometry = !position_equal(*at, position_of_point(point));
    }
    if (needs_geometry) {
        shape_write_geojson(g_string_truncate(parser->geojson, 0), shape);
        members[PLACE_GEOMETRY] = (struct value){VALUE_JSON, .text = buffer_text(parser->geojson)};
    }
    shape_free(shape);
    return true;
}

bool wkt_read(struct wkt_parser *parser, struct text wkt, struct value members[PLACE_MEMBERS],
              struct text record) {
    members[PLACE_RADIUS] = (struct value){VALUE_ABSENT};
    return fill_members(parser, parse(parser, wkt, &members[PLACE_RADIUS], record), members,
                        record);
}

bool wkt_read_box(struct wkt_parser *parser, const struct value sides[4],
                  struct value members[PLACE_MEMBERS], struct text record) {
    double degrees[4];
    bool are_numbers = true;
    for (int i = 0; i < 4; i++) {
        int64_t picodegrees = 0;
        are_numbers &= value_rescale(&sides[i], 12, &picodegrees);
        degrees[i] = (double)picodegrees / 1e12;
    }
    if (!are_numbers)
        error_set(&parser->problem, ERROR_INPUT, "the sides of the box are not all degrees");
    members[PLACE_RADIUS] = (struct value){VALUE_ABSENT};
    return fill_members(parser, are_numbers ? geometry_of_box(degrees, &parser->problem) : NULL,
                        members, record);
}
