/* Sets the records of two sides aside on disk, and gives them back a bucket at a time. All records
 * with one key, of both sides, are in one bucket. */
#pragma once

#include "bolts/join/keys.h"

struct buckets;

/* The keys must outlive it. */
struct buckets *buckets_new(const struct join_keys *keys, unsigned left_parts,
                            unsigned right_parts);
void buckets_free(struct buckets *buckets); /* NULL is allowed. */

bool buckets_add(struct buckets *buckets, unsigned side, const struct batch *batch,
                 struct error *error);
/* The same for far more rows than a batch should have. */
bool buckets_add_many(struct buckets *buckets, unsigned side, const struct builder *rows,
                      struct error *error);

/* After the last buckets_add(): moves on to the next bucket. False if there is none. */
bool buckets_next(struct buckets *buckets);

/* The bucket's next batch of a side, valid until the next call, or NULL at its end. */
bool buckets_read(struct buckets *buckets, unsigned side, const struct batch **batch,
                  struct error *error);
void buckets_rewind(struct buckets *buckets, unsigned side);

/* How much of a task's budget the records in memory may take. The rest is for arrays to grow into,
 * for the buckets' buffers, and for the batches that are on their way. */
size_t buckets_room_bytes(size_t budget_bytes);

/* Whether splitting may help a bucket that has filled memory with so many keys. NULL stands
 * for records that are not yet in buckets. */
bool buckets_can_split(const struct buckets *buckets, size_t key_count);
/* Replaces the bucket by smaller ones, which buckets_next() gives next. */
bool buckets_split(struct buckets *buckets, struct task *task, struct error *error);
