/* Gives each id a small number, so that state per target can live in plain arrays. Two ids never
 * share a number, whatever their hashes. One thread at a time. */
#pragma once

#include "core/batch.h"

struct id_table;

struct id_table *id_table_new(void);
void id_table_free(struct id_table *table);

/* Writes the number of each row's id. A new id takes the next number, and so does every row that
 * has no id. */
void id_table_number(struct id_table *table, const struct batch *batch, uint32_t *numbers);

/* Numbers run from 0 up to this. */
size_t id_table_count(const struct id_table *table);

/* Forgets each id whose `kept[number]` is false. The others are renumbered from 0, in order. */
void id_table_retain(struct id_table *table, const bool *kept);
