#include "formats/osm_areas.h"

#include <glib.h>
#include <string.h>

static const char *const area_keys[] = {
    "amenity", "area",     "area:highway", "boundary", "building", "building:part",    "craft",
    "golf",    "historic", "indoor",       "landuse",  "leisure",  "military",         "office",
    "place",   "ruins",    "shop",         "tourism",  "water",    "public_transport", NULL};

static const struct {
    const char *key;
    bool is_area; /* With one of the values. With any other, it is the opposite. */
    const char *values[6];
} mixed_keys[] = {
    {"aeroway", false, {"taxiway"}},
    {"man_made", false, {"cutline", "embankment", "pipeline"}},
    {"natural", false, {"coastline", "cliff", "ridge", "arete", "tree_row"}},
    {"highway", true, {"services", "rest_area", "escape", "elevator", "platform"}},
    {"power", true, {"plant", "substation", "generator", "transformer"}},
    {"railway", true, {"station", "turntable", "roundhouse", "platform"}},
    {"waterway", true, {"riverbank", "dock", "boatyard", "dam"}},
};

bool osm_tag_means_area(const char *key, const char *value) {
    if (strcmp(value, "no") == 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(mixed_keys); i++)
        if (strcmp(key, mixed_keys[i].key) == 0)
            return g_strv_contains(mixed_keys[i].values, value) == mixed_keys[i].is_area;
    return g_strv_contains(area_keys, key);
}
