#include "formats/json_figures.h"

#include "formats/document.h"
#include "formats/geometry.h"

bool json_box_write(GString *out, struct text array, struct error *error) {
    g_autoptr(cJSON) box = cJSON_ParseWithLength(array.bytes, array.length);
    double degrees[6];
    if (document_numbers(box, degrees, 6))
        memmove(degrees + 2, degrees + 3, 2 * sizeof *degrees);
    else if (!document_numbers(box, degrees, 4))
        return error_set(error, ERROR_INPUT, "a bbox must be [west, south, east, north]");
    struct shape *shape = geometry_of_box(degrees, error);
    if (!shape)
        return false;
    shape_write_geojson(out, shape);
    shape_free(shape);
    return true;
}

bool json_centre_write(GString *out, struct text centre, struct error *error) {
    g_autoptr(cJSON) parsed = cJSON_ParseWithLength(centre.bytes, centre.length);
    const cJSON *lon = document_member(parsed, "lng"), *lat = document_member(parsed, "lat");
    lon = lon ? lon : document_member(parsed, "lon");
    struct position position = {
        cJSON_GetNumberValue(cJSON_IsArray(parsed) ? cJSON_GetArrayItem(parsed, 0) : lon),
        cJSON_GetNumberValue(cJSON_IsArray(parsed) ? cJSON_GetArrayItem(parsed, 1) : lat)};
    if (!isfinite(position.lon) || !isfinite(position.lat))
        return error_set(error, ERROR_INPUT, "a circle's centre must be [longitude, latitude]");
    struct shape point = shape_of_position(&position);
    shape_write_geojson(out, &point);
    return true;
}

bool json_radius_to_metres(struct value *radius, const struct value *unit, struct error *error) {
    static const struct {
        const char *names[6];
        double metres;
    } units[] = {
        {{"", "m", "metres", "meters", "meter"}, 1},
        {{"km", "kilometres", "kilometers", "kilometer"}, 1000},
        {{"ft", "feet"}, 0.3048},
        {{"mi", "miles"}, 1609.344},
        {{"nm", "nmi", "nauticalmiles"}, 1852},
    };
    struct value amount = *radius;
    while (amount.tag == VALUE_TEXT && amount.text.length > 0 &&
           g_ascii_isalpha(text_end(amount.text)[-1]))
        amount.text.length--;
    struct text spelled = unit->tag == VALUE_TEXT ? unit->text : text_of("");
    if (amount.text.length < radius->text.length)
        spelled = text_after(radius->text, amount.text.length);
    amount.text = text_trim(amount.text);
    g_autofree char *name = g_ascii_strdown(spelled.bytes, (gssize)MIN(spelled.length, 20));
    int64_t millionths;
    /* One that is no number is for its user to refuse. */
    if (!*name || !value_rescale(&amount, 6, &millionths))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        double millimetres = (double)millionths * units[i].metres / 1000;
        if (!g_strv_contains(units[i].names, name) || fabs(millimetres) > 1e15)
            continue;
        int64_t rounded = llround(millimetres);
        *radius = rounded % 1000 ? value_decimal(rounded, 3) : value_decimal(rounded / 1000, 0);
        return true;
    }
    return error_set(error, ERROR_INPUT, "a radius must be in m, km, ft, mi or nmi, not \"%.*s\"",
                     TEXT_QUOTE(spelled));
}
