/* A question as a process: its inputs are the command's options, and it runs on layers or on
 * GeoJSON that comes with the request. It never opens a file or an address. */
#pragma once

#include "questions/question.h"
#include "web/http.h"

#define GEOJSON_TYPE "application/geo+json"

/* Counts from zero. NULL after the last. */
const struct question *process_at(size_t index);
const struct question *process_find(const char *name); /* Or NULL. */

/* An array of struct option_spec that ends with a zeroed one. The caller frees it. */
GArray *process_inputs(const struct question *process);

/* What is a file on a command line is GeoJSON here. */
static inline bool input_is_geojson(const struct option_spec *input) {
    return g_strcmp0(input->placeholder, "FILE") == 0;
}

static inline bool input_is_layer(const struct option_spec *input) {
    return g_strcmp0(input->placeholder, "LAYER") == 0;
}

/* The media types of its result, the default first, ending with NULL. */
const char *const *process_types(const struct question *process);

struct execution;

/* It shares `inputs`, which are each "name=value". `type` is an index into process_types(). The
 * result will be appended to `out`. NULL on failure. */
struct execution *execution_start(const struct request *request, const struct question *process,
                                  GPtrArray *inputs, int type, GString *out, struct error *error);
void execution_free(void *execution); /* NULL is allowed. */

/* Does a bounded piece of work. */
enum step execution_step(struct execution *execution, struct error *error);
