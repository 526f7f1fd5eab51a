/* Computed fields: each is a name and an expression in the language of filters. Formulas never
 * change, so threads may share them. */
#pragma once

#include "core/builder.h"
#include "core/error.h"

struct formulas;
struct shape;

/* From texts such as "metres=length(geom)". One may use the fields of those before it. NULL on
 * failure, with an ERROR_CONFIG. */
struct formulas *formulas_parse(const GPtrArray *texts, struct error *error);
/* The same, but the names may be id, t, lon and lat too, for batches in which those are ordinary
 * fields. */
struct formulas *formulas_parse_any(const GPtrArray *texts, struct error *error);
void formulas_free(struct formulas *formulas); /* NULL is allowed. */

/* The fields that they set, and those that they read, as in filter_fields(). Both end with NULL. */
const char *const *formulas_names(const struct formulas *formulas);
const char *const *formulas_fields(const struct formulas *formulas);
/* The parts of a report that they read. */
unsigned formulas_parts(const struct formulas *formulas);
/* As filter_check_fields_of(). */
bool formulas_check_fields(const struct formulas *formulas, unsigned parts,
                           const char *const *known, struct error *error);

/* One thread's means of applying formulas, which must outlive it. */
struct calculator;

struct calculator *calculator_new(const struct formulas *formulas);
void calculator_free(struct calculator *calculator); /* NULL is allowed. */

/* These give the first formula's values without storing them. Bind each batch first. The text lasts
 * until the next call. */
void calculator_bind(struct calculator *calculator, const struct batch *batch);
struct value calculator_value(struct calculator *calculator, size_t row);

/* Geometries that stand in for a field, so that they need not be written and read again. There is
 * one for each row, or NULL, and they outlive the calculator. */
struct shape_field {
    const char *name; /* NULL if there is no such field. */
    const struct shape *const *shapes;
};

/* Sets the fields in the rows of a builder. A geometry becomes GeoJSON;
 * as GEOMETRY_FIELD, it replaces the row's point, and may be given as WKT or GeoJSON text.
 * Values may be far larger than their rows. So once they fill a batch it drops the other rows,
 * which the caller must bring again. At least one stays. */
void calculator_fill(struct calculator *calculator, struct builder *builder,
                     struct shape_field given);
/* What was wrong with the first text that was no geometry, or NULL. */
const char *calculator_complaint(const struct calculator *calculator);
