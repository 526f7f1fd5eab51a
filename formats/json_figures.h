/* The ways in which JSON spells boxes and circles, which GeoJSON itself lacks. */
#pragma once

#include "core/error.h"
#include "core/value.h"

/* Appends the GeoJSON geometry of a `bbox` of four numbers, or of six with heights. */
bool json_box_write(GString *out, struct text array, struct error *error);

/* Appends the GeoJSON point of [lon, lat], or of Leaflet's {"lat", "lng"}. */
bool json_centre_write(GString *out, struct text centre, struct error *error);

/* Puts a radius, which may be text that ends in its unit, in metres. `unit` may be missing. */
bool json_radius_to_metres(struct value *radius, const struct value *unit, struct error *error);
