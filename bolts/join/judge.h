/* Tests one left figure, which is no circle, against one right figure. GEOS is asked only where
 * neither is a point in an area. */
#pragma once

#include "geo/figure.h"
#include "geo/relations.h"

/* One thread's. The right shapes must outlive its relater. */
struct judge {
    struct relater *relater;
    bool has_failed; /* On some pair, which then counted as apart. */
};

/* For any relation but disjoint and equals. */
bool judge_relation(struct judge *judge, enum relation relation, struct figure *left,
                    struct figure *right);

/* Zero if they meet. If it is well over `most_m`, this gives only something that is over too. */
double judge_distance_m(struct judge *judge, struct figure *left, struct figure *right,
                        double most_m);
