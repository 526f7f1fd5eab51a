/* Which of OpenStreetMap's closed ways are areas. */
#pragma once

#include <stdbool.h>

/* Whether this tag makes one an area, unless it also has area=no. */
bool osm_tag_means_area(const char *key, const char *value);
