/* Gives each id a small number, so that state per target can live in plain arrays. Two ids never
 * share a number, whatever their hashes. One thread at a time. */
#pragma once

#include "core/builder.h"

struct id_table;

struct id_table *id_table_new(void);
void id_table_free(struct id_table *table);

/* Writes the number of each row's id. A new id takes the next number, and so does every row that
 * has no id; or ID_REFUSED, once there are `most` numbers. */
void id_table_number(struct id_table *table, const struct batch *batch, size_t most,
                     uint32_t *numbers);

#define ID_REFUSED UINT32_MAX

/* Sets the id of the row that a builder is adding. */
void id_table_copy_id(const struct id_table *table, uint32_t number, struct builder *builder);

/* Numbers run from 0 up to this. */
size_t id_table_count(const struct id_table *table);

/* Forgets each id whose `kept[number]` is false. The others are renumbered from 0, in order. */
void id_table_retain(struct id_table *table, const bool *kept);
