/* Moves the weeks that no longer get reports to a history's bucket, and keeps that tidy.
 * docs/s3.md has the rules, and docs/storage.md the order of the steps. */
#pragma once

#include "store/bucket.h"
#include "store/history.h"

/* Whether the segments of one week, from `first` up to `end`, have some that are due to move. */
bool week_is_due(const struct bucket_settings *bucket, const struct segment_facts *first,
                 const struct segment_facts *end, bool is_final);

/* Uploads what is due, brings the bucket's manifest up to date, and deletes the objects that nobody
 * needs. With nothing to do it makes no request, unless it `is_final`. The caller holds
 * LOCK_REMOVING. */
bool history_seal(struct history *history, const struct bucket_settings *bucket, bool is_final,
                  const atomic_bool *stops, struct error *error);
