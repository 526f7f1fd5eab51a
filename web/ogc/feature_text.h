/* Batches of a layer's features as GeoJSON or CSV, with the same properties for all. */
#pragma once

#include "layers/layer.h"

struct feature_text;

/* `properties` is NULL for all; else fields, and "geom", ending with NULL. The outline must outlive
 * it. NULL, with an ERROR_CONFIG, if the layer lacks one of them. */
struct feature_text *feature_text_new(const struct layer_outline *outline,
                                      const char *const *properties, struct error *error);
void feature_text_free(struct feature_text *text); /* NULL is allowed. */

/* Each feature has its id, and goes on a new line. Commas go between all that it ever writes. */
void feature_text_write_geojson(struct feature_text *text, GString *out,
                                const struct features *features);

/* Call this once, before the rows. */
void feature_text_start_csv(struct feature_text *text, GString *out);
void feature_text_write_csv(struct feature_text *text, GString *out,
                            const struct features *features);
