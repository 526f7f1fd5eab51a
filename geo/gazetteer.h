/* Finds the nearest of many outlines. It remembers, for each cell of a quadtree that splits where
 * it is searched, the few branches of their tree that can be nearest there. One thread at a time.
 */
#pragma once

#include "geo/outline_tree.h"

struct gazetteer_rule {
    double most_m; /* Nothing farther is wanted. */
    double tie_m;  /* What is this much farther than the nearest may count as just as near. */
    bool wants_distances;
};

struct gazetteer;

/* The array need not outlive it. */
struct gazetteer *gazetteer_new(const struct outline *outlines, size_t count,
                                struct gazetteer_rule rule);
void gazetteer_free(struct gazetteer *gazetteer);

struct finalist {
    uint32_t outline;
    /* Round the distance of a part of it, as outlines_distance_m() has that. They are mostly less
     * than a micrometre apart. */
    double least_m, most_m;
};

/* Lists the parts of a group's outlines that may be the nearest to a point. The list is valid until
 * the next call. Without `wants_distances`, a lone finalist that is sure to be near enough may have
 * zero for both. */
size_t gazetteer_find(struct gazetteer *gazetteer, uint32_t group, struct point point,
                      const struct finalist **finalists);

struct gazetteer_seeker {
    double distance_m; /* Beyond which nothing matters to it. */
    void *context;
    /* Returns that distance anew. It must not search the gazetteer. */
    double (*offer)(void *context, uint32_t outline);
};

/* Offers, once each and roughly the nearest first, outlines that may be within the distance. */
void gazetteer_approach(struct gazetteer *gazetteer, uint32_t group, struct position from,
                        struct gazetteer_seeker seeker);
