/* Filters in XML: FES 2.0, and Filter 1.1 and 1.0. Names of properties may have a prefix and the
 * escapes of xml_name(). */
#pragma once

#include "filter/filter.h"
#include "formats/xml.h"
#include "geo/crs.h"

/* From a Filter element. `crs` is that of geometries which name none. NULL on failure, with an
 * ERROR_CONFIG that points at its place in the element.
 *
 * Features' ids are no part of records. If the filter lists some, they become `*feature_ids`, which
 * the caller frees, and a feature must both have one of them and meet the result. With a NULL
 * `feature_ids` such a filter is refused. */
struct filter *fes_read(xmlNode *element, enum crs crs, char ***feature_ids, struct error *error);

/* The same from text, which may stand in parentheses, as in a parameter FILTER. */
struct filter *fes_parse(struct text text, enum crs crs, char ***feature_ids, struct error *error);
