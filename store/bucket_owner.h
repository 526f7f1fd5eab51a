/* Lets only one data directory change a history's objects in its bucket. */
#pragma once

#include "store/bucket.h"
#include "store/history.h"

#define PUBLISHED_NAME "published"

/* Every writer calls it first, and it refuses a manifest that is older than the bucket. It
 * remembers the options that are given. Naming the bucket also makes this folder its owner, and so
 * does the `epoch` of a partition's lease, which is zero outside a cluster. */
bool history_set_bucket(struct history *history, const struct bucket_options *options,
                        uint64_t epoch, struct error *error);

/* A copy of the owner's folder is not. */
bool bucket_is_owned_by(const struct bucket_settings *bucket, const char *folder);

/* NULL on failure, with an ERROR_INPUT if there is none. The caller frees `*tag`. */
struct listing *bucket_get_manifest(struct object_store *store, const char *name, char **tag,
                                    struct error *error);

/* The versions that the bucket's manifest can have if only this history has written it: they differ
 * while a new one is on its way. Zero stands for none. Stored. */
struct published {
    uint64_t before, after;
    uint64_t last_order; /* Of the manifest on the disk, at the time. The file may lack it. */
};

struct published published_read(const char *folder); /* Zeros if there is no file. */
bool published_write(const char *folder, struct published published, struct error *error);

/* One spell of changes to the bucket. */
struct bucket_round {
    struct history *history;
    const char *folder;
    const struct bucket_settings *bucket;
    const atomic_bool *stops;
    struct published published;
    struct object_store *store; /* Once it is needed. */
    bool is_claimed;
    char *manifest_tag; /* As it was last seen; NULL if there was none. */
};

bool round_connect(struct bucket_round *round, struct error *error);
/* Comes before every change to the bucket. A new owner signs the manifest before it uploads, which
 * shuts the old one out. */
bool round_claim(struct bucket_round *round, struct error *error);
/* The bucket's manifest gives no orders, and has the owner's tenure in the place of the last. */
GString *round_encode_manifest(const struct bucket_round *round, struct listing listing);
/* After a claim. Fails if another has replaced the manifest since. */
bool round_put_manifest(struct bucket_round *round, const GString *file, struct error *error);
