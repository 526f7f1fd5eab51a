/* Features that are held in memory, with their shapes parsed and indexed. Once it is sealed, a
 * table never changes, and threads may share it. */
#pragma once

#include "layers/kind.h"

struct feature_table;

struct feature_table *feature_table_new(void);
struct feature_table *feature_table_share(struct feature_table *table);
void feature_table_release(void *table);

/* Copies rows with the report's parts, and takes over their shapes, one for each. */
void feature_table_add(struct feature_table *table, const struct batch *batch,
                       struct shape **shapes);
void feature_table_seal(struct feature_table *table);

/* About how much memory a sealed one takes. */
size_t feature_table_bytes(const void *table);

/* The hooks of a kind whose open() shares a sealed table. A feature's key is its id, or else its
 * number from 1; one that repeats gets .2, .3 and so on. */
struct layer_kind feature_table_kind(void *(*open)(const struct layer *layer, struct error *error));
