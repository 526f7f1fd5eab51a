/* Works out a layer's outline from what it holds. One thread at a time. */
#pragma once

#include "layers/layer.h"

struct survey {
    unsigned parts;
    bool is_counted, has_ids, has_geometry_field;
    uint64_t count;
    unsigned shape_types; /* A bit for each enum shape_type. */
    struct extent extent;
    int64_t first_ms, last_ms; /* The first is greater if there are no times. */
    GPtrArray *names;          /* Of fields, as they first came. */
    GHashTable *types;         /* By name: a bit for each enum field_type. */
};

struct survey *survey_new(void); /* Of nothing, counted. */
void survey_free(void *survey);

void survey_add_features(struct survey *survey, struct features features);
void survey_add_survey(struct survey *survey, const struct survey *other);

/* `tags` has a bit for each tag of the field's values. A numeral counts as a real number. */
void survey_add_field(struct survey *survey, const char *name, uint64_t tags);
void survey_add_box(struct survey *survey, struct box box);
void survey_add_times(struct survey *survey, int64_t first_ms, int64_t last_ms); /* Or TIME_NONE. */

#define TAG_BIT(tag) (UINT64_C(1) << (tag))

/* Its names are the survey's. The caller frees its `fields`. */
struct layer_outline survey_outline(const struct survey *survey, const struct layer *layer);
