/* Which segments make up a history, and which fields it has had. It is kept in LMDB, which makes
 * each change atomic and durable, and lets readers in any process see one state without a lock. */
#pragma once

#include "store/segment.h"

/* One state of the manifest. It never changes, and threads may share it. */
struct listing {
    uint64_t version;
    GArray *segments;  /* Their facts, by week and then order. */
    GPtrArray *fields; /* Names, as they first appeared. It ends with NULL. */
};

struct listing *listing_new(void);
struct listing *listing_share(struct listing *listing);
void listing_release(struct listing *listing); /* NULL is allowed. */
typedef struct listing shared_listing;         /* For g_autoptr(). */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(shared_listing, listing_release)

#define EACH_FACTS(facts, listing)                                                                 \
    for (const struct segment_facts *facts = (void *)(listing)->segments->data,                    \
                                    *facts##_end = facts ? facts + (listing)->segments->len        \
                                                         : facts;                                  \
         facts != facts##_end; facts++)

struct manifest;

/* A process must not have one folder's open twice, or across a fork. */
struct manifest *manifest_open(const char *folder, bool creates, struct error *error);
void manifest_close(struct manifest *manifest); /* NULL is allowed. */

/* Replaces `*listing`, which may be NULL, unless it is current. */
bool manifest_read(struct manifest *manifest, struct listing **listing, struct error *error);

struct manifest_change {
    const struct segment_facts *removed, *added; /* Added ones with no order get the next. */
    size_t removed_count, added_count;
    const char *const *fields; /* Those that are new are added. NULL, or it ends with NULL. */
};

bool manifest_change(struct manifest *manifest, struct manifest_change change, struct error *error);
