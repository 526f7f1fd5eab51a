/* Finds the targets that a new stride must be compared with: partners, which are in a pair with its
 * target, and strangers, whose strides come close. */
#pragma once

#include "bolts/proximity/trail.h"

struct neighbours {
    struct separation near;
    size_t most_pairs; /* Of one target. */

    /* A stride is in the second if its target was full. */
    struct stride_index *index, *crowd_index;
    int64_t opened_until_ms;  /* Later strides there are of targets that are still full. */
    int64_t crowded_until_ms; /* Up to then, a stride in a crowd and a berth may miss each other. */
    GArray *list;             /* Its length is their room. */
    size_t count;
    uint64_t gatherings;
};

void neighbours_init(struct neighbours *self, struct separation near, size_t most_pairs);
void neighbours_destroy(struct neighbours *self);

static inline bool trail_is_full(const struct neighbours *self, const struct trail *trail) {
    return trail->pair_count >= self->most_pairs;
}

/* Lets later strides find the trail's last one. The trail must live until no new stride starts as
 * early as that one ends, or any berth of it does. */
void neighbours_remember(struct neighbours *self, struct trail *trail);
/* Frees most of what is remembered from before this time. */
void neighbours_forget(struct neighbours *self, int64_t time_ms);

struct visitor {
    /* The other's gathered_pair is theirs, or NULL. */
    void (*visit)(void *context, struct trail *trail, struct trail *other);
    void *context;
};

/* Visits, in the order of their ids, the partners whose leash the trail has outrun. */
void neighbours_visit_partners(struct neighbours *self, struct trail *trail,
                               struct visitor visitor);
/* The same with the strangers to its last stride, which it then remembers. A berth ends at most
 * `patience_ms` later. False if a crowd may have hidden a stranger. */
bool neighbours_visit(struct neighbours *self, struct trail *trail, int64_t patience_ms,
                      struct visitor visitor);

/* Frees a pair. */
void neighbours_part(struct neighbours *self, struct near_pair *pair);
