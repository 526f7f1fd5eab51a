#include "geo/shape.h"

#include "core/value.h"

enum {
    USUAL_PLACES = 12
};

/* Most have few places, and printf is slow. Returns the end, or NULL for any other. */
static char *write_if_short(char *out, double number) {
    double scale = (double)powers_of_ten[USUAL_PLACES], digits = rint(number * scale);
    return fabs(digits) < 1e15 && digits / scale == number
               ? decimal_write_trimmed(out, (int64_t)digits, USUAL_PLACES)
               : NULL;
}

char *coordinate_write(char *out, double number) {
    static const char *const formats[] = {"%.15g", "%.16g", "%.17g"};
    char *end = write_if_short(out, number);
    if (end)
        return end;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strtod(g_ascii_formatd(out, COORDINATE_BYTES, formats[i], number), NULL) ==
            number)
            break;
    return out + strlen(out);
}

static void write_wkt_contents(GString *out, const struct shape *shape) {
    g_string_append_c(out, '(');
    for (size_t i = 0; i < shape->position_count + shape->part_count; i++) {
        const struct shape *part = shape->part_count > 0 ? &shape->parts[i] : NULL;
        g_string_append(out, i > 0 ? ", " : "");
        if (shape->type == SHAPE_COLLECTION) {
            shape_write_wkt(out, part);
        } else if (part && shape->type != SHAPE_MULTI_POINT) {
            write_wkt_contents(out, part);
        } else {
            struct position position = part ? *part->positions : shape->positions[i];
            char *at = coordinate_write(buffer_reserve(out, 2 * COORDINATE_BYTES), position.lon);
            buffer_commit(out, coordinate_write(stpcpy(at, " "), position.lat));
        }
    }
    g_string_append_c(out, ')');
}

/* The writer of GEOS 3.11 drops digits of small numbers, and overruns its stack with large ones. */
void shape_write_wkt(GString *out, const struct shape *shape) {
    for (const char *letter = shape_type_names[shape->type]; *letter; letter++)
        g_string_append_c(out, g_ascii_toupper(*letter));
    g_string_append(out, shape_is_empty(shape) ? " EMPTY" : " ");
    if (!shape_is_empty(shape))
        write_wkt_contents(out, shape);
}

/* This spelling is stored, and history tells repeats by it. Below 1e-4 it has an exponent. */
static void write_geojson_coordinate(GString *out, double degrees) {
    char text[COORDINATE_BYTES],
        *end = fabs(degrees) >= 1e-4 ? write_if_short(text, degrees) : NULL;
    if (end)
        *end = '\0';
    else if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", degrees), NULL) != degrees)
        g_ascii_dtostr(text, sizeof text, degrees);
    g_string_append(out, text);
}

static void write_geojson_contents(GString *out, const struct shape *shape) {
    g_string_append(out, shape->type == SHAPE_POINT ? "" : "[");
    for (size_t i = 0; i < shape->position_count; i++) {
        write_geojson_coordinate(g_string_append(out, i > 0 ? ",[" : "["), shape->positions[i].lon);
        write_geojson_coordinate(g_string_append_c(out, ','), shape->positions[i].lat);
        g_string_append_c(out, ']');
    }
    for (size_t i = 0; i < shape->part_count; i++)
        (shape->type == SHAPE_COLLECTION ? shape_write_geojson : write_geojson_contents)(
            g_string_append(out, i > 0 ? "," : ""), &shape->parts[i]);
    g_string_append(out, shape->type == SHAPE_POINT ? "" : "]");
}

void shape_write_geojson(GString *out, const struct shape *shape) {
    g_string_append_printf(out, "{\"type\":\"%s\",\"%s\":", shape_type_names[shape->type],
                           shape->type == SHAPE_COLLECTION ? "geometries" : "coordinates");
    write_geojson_contents(out, shape);
    g_string_append_c(out, '}');
}
