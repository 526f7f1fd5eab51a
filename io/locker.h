/* A place in Redis for state that one node at a time may change: a lease, the nodes that could take
 * it, an index, and the chunks that the index names. All are fields of one hash, so a fail-over
 * takes them back together or not at all. docs/nodes.md gives the layout.
 *
 * It connects when it needs to, also after a fork. One thread at a time. */
#pragma once

#include "io/redis_address.h"

enum {
    LEASE_MS = 3000,      /* A node that has not visited for so long has gone. */
    CHUNK_NAME_BYTES = 32 /* Hexadecimal digits. */
};

struct locker;

/* Its key is that of the queue or partition, with the suffix and in the same hash slot. */
struct locker *locker_new(const struct redis_address *beside, const char *suffix);
void locker_free(struct locker *locker); /* NULL is allowed. */

/* Whether the Redis of that key says that it keeps no append-only file. */
bool locker_is_volatile(const struct redis_address *beside);

/* Only the epoch's holder can store anything. */
struct lease {
    const char *node;
    uint64_t epoch; /* Zero if it is not held. */
};

enum wish {
    WISH_STAY,  /* Keeps the lease, if it has it. */
    WISH_TAKE,  /* Takes it, if no node that is there has it. */
    WISH_GIVE,  /* Gives it up. */
    WISH_LEAVE, /* Gives it up, and is no longer there. */
};

struct visit {
    bool is_refused;     /* Nodes with another fingerprint are there. Nothing was done. */
    bool is_first;       /* Redis had no record of this node. */
    char *holder;        /* Empty if no node that is there has it. */
    GStrv nodes;         /* That are there, in order. */
    uint64_t last_epoch; /* It only falls if Redis has lost data. */
};

/* Says that the node is there, and updates `lease->epoch`. On success, clear the visit. */
bool locker_visit(struct locker *locker, struct lease *lease, uint64_t fingerprint, enum wish wish,
                  struct visit *visit, struct error *error);
void visit_clear(struct visit *visit);

/* Replaces `index`, which is empty if there is none, unless it is current. */
bool locker_read_index(struct locker *locker, GString *index, bool *has_changed,
                       struct error *error);
/* Appends a chunk. The error is ERROR_INPUT if the index no longer names it. */
bool locker_read_chunk(struct locker *locker, const char *name, GString *out, struct error *error);

/* These two fail with ERROR_IO once another holds the lease. */
bool locker_add_chunk(struct locker *locker, struct lease lease, const char *name,
                      struct text bytes, struct error *error);
/* An index names a chunk by a space and its name. If all are there, it replaces the old index,
 * deletes the other chunks and waits for the replicas that the address asks for. If not, it only
 * adds their names to the set `missing`. */
bool locker_commit(struct locker *locker, struct lease lease, struct text index,
                   GHashTable *missing, struct error *error);
