/* Holds records of one side in memory, finds them by key, and emits what they give a piece at a
 * time. */
#pragma once

#include "bolts/join/coupler.h"

struct row_table;

/* It emits through the coupler, which must outlive it. */
struct row_table *row_table_new(const struct join_config *config, unsigned side, unsigned parts,
                                struct coupler *coupler);
void row_table_free(struct row_table *table);

/* `matched` is NULL, or says which of the rows have had a match already. */
void row_table_add(struct row_table *table, const struct batch *batch, const bool *matched);
void row_table_clear(struct row_table *table);
void row_table_drop_before(struct row_table *table, int64_t time_ms);

const struct builder *row_table_rows(const struct row_table *table);
const bool *row_table_matched(const struct row_table *table);
size_t row_table_key_count(const struct row_table *table);
size_t row_table_bytes(const struct row_table *table);
/* With what it takes for a moment when it next grows. */
size_t row_table_peak_bytes(const struct row_table *table);

/* Each of these two starts a job, during which the table must not change. */

/* Pairs a batch of the other side with the table's rows, in the order of both. It sets `matched`
 * for each of the batch's rows that has a match. If it `keeps_unmatched`, a left row for which that
 * is still false comes out alone. */
void row_table_start_pairs(struct row_table *table, const struct batch *batch, bool *matched,
                           bool keeps_unmatched);
/* In an outer join, gives the table's rows that have had no match: all for INT64_MAX, or else those
 * from before that time. */
void row_table_start_unmatched(struct row_table *table, int64_t before_ms);

/* Emits at most one batch of the job, if there is one. True if there may be more. */
bool row_table_emit(struct row_table *table);
