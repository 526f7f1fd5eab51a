/* Gets from a history's bucket what the disk has lost, or never had. */
#pragma once

#include "store/bucket.h"
#include "store/history.h"

/* Gets a sealed segment's keys from the bucket again. */
bool history_mend_keys(struct history *history, const struct segment_facts *facts,
                       struct error *error);

/* Whether the store that the environment names has this history's manifest. */
bool history_finds_bucket(struct history *history, struct error *error);

/* Fills an empty history with the keys of all that a writer has sealed. With a writer of zero,
 * there must be only one. The history does not become the owner. */
bool history_adopt(struct history *history, struct bucket_settings bucket, struct error *error);
