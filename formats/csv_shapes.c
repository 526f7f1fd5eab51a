#include "formats/csv_shapes.h"

#include "formats/number_scan.h"
#include "formats/wkt.h"

enum {
    SIDES = 4
};

/* A record's members are the columns other than that of the WKT, then those of its place. */
struct csv_shapes {
    struct intake *intake;
    struct wkt_parser *parser;
    size_t count, wkt_column, side_columns[SIDES]; /* `count` for one that is not there. */
    size_t radius_member;
    struct layout point_layout, shape_layout;
    struct value values[LAYOUT_MEMBERS + 1];
};

static bool names_side(const char *name, int side) {
    static const char *const usual[SIDES][8] = {
        {"west", "xmin", "minx", "min_x", "minlon", "min_lon", "lon_min"},
        {"south", "ymin", "miny", "min_y", "minlat", "min_lat", "lat_min"},
        {"east", "xmax", "maxx", "max_x", "maxlon", "max_lon", "lon_max"},
        {"north", "ymax", "maxy", "max_y", "maxlat", "max_lat", "lat_max"},
    };
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_strv_contains(usual[side], lower);
}

static bool find_columns(struct csv_shapes *shapes, struct field_name *const *names) {
    size_t count = shapes->count, *wkt = &shapes->wkt_column;
    while (*wkt < count && !wkt_is_column_name(text_of(names[*wkt]->text)))
        ++*wkt;
    bool has_box = true;
    for (int side = 0; side < SIDES; side++) {
        size_t *column = &shapes->side_columns[side];
        while (*column < count && !names_side(names[*column]->text, side))
            ++*column;
        has_box &= *column < count;
    }
    return *wkt < count || has_box;
}

static bool lay_out(struct csv_shapes *shapes, struct field_name *const *columns,
                    struct error *problem) {
    struct intake *intake = shapes->intake;
    struct field_name *names[LAYOUT_MEMBERS];
    size_t count = 0;
    for (size_t i = 0; i < shapes->count; i++)
        if (i != shapes->wkt_column)
            names[count++] = columns[i];
    wkt_name_members(intake, names + count);
    while (names[shapes->radius_member] != names[count + PLACE_RADIUS])
        shapes->radius_member++;
    count += shapes->radius_member < count ? PLACE_RADIUS : PLACE_MEMBERS;
    if (!intake_layout(intake, names, count,
                       intake->reading.wants_features ? LAYOUT_TABLE : LAYOUT_SHAPE,
                       &shapes->shape_layout)) {
        *problem = shapes->shape_layout.problem;
        return false;
    }
    shapes->shape_layout.is_shape = shapes->shape_layout.is_untyped = true;
    /* Two names for the time should not keep a table of polygons from being read. */
    if (!intake_layout(intake, names, count, LAYOUT_TABLE, &shapes->point_layout))
        shapes->point_layout = shapes->shape_layout;
    return true;
}

struct csv_shapes *csv_shapes_new(struct intake *intake, struct field_name *const *names,
                                  size_t count, struct error *problem) {
    struct csv_shapes *shapes = g_new0(struct csv_shapes, 1);
    shapes->intake = intake;
    shapes->count = count;
    if (find_columns(shapes, names) && lay_out(shapes, names, problem))
        shapes->parser = wkt_parser_new(intake);
    else
        g_clear_pointer(&shapes, g_free);
    return shapes;
}

void csv_shapes_free(struct csv_shapes *shapes) {
    if (shapes)
        wkt_parser_free(shapes->parser);
    g_free(shapes);
}

void csv_shapes_take(struct csv_shapes *shapes, const struct text *cells, char delimiter,
                     struct text record) {
    struct value *place = shapes->values, sides[SIDES];
    for (size_t i = 0; i < shapes->count; i++) {
        if (i == shapes->wkt_column)
            continue;
        /* Spreadsheets write semicolons where the comma is the decimal point. */
        bool has_comma = delimiter == ';' && text_count(cells[i], ',') > 0;
        value_from_untyped(cells[i], has_comma ? ',' : '.', place++);
    }
    bool is_box = shapes->wkt_column == shapes->count;
    for (int side = 0; side < SIDES && is_box; side++)
        sides[side] = shapes->values[shapes->side_columns[side]];
    if (is_box ? !wkt_read_box(shapes->parser, sides, place, record)
               : !wkt_read(shapes->parser, cells[shapes->wkt_column], place, record))
        return;
    if (!value_is_missing(&place[PLACE_RADIUS]))
        shapes->values[shapes->radius_member] = place[PLACE_RADIUS];
    intake_record(shapes->intake,
                  value_is_missing(&place[PLACE_LON]) ? &shapes->shape_layout
                                                      : &shapes->point_layout,
                  shapes->values, record);
}
