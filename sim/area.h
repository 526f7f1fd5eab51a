/* Keeps flights inside a box, which may cross the antimeridian or reach a pole. */
#pragma once

#include "geo/box.h"
#include "sim/spline.h"

#include <glib.h>

bool area_contains(struct box area, struct point point);
/* The point itself if it is inside, else a near one on the edge. */
struct point area_clamp(struct box area, struct point point);

/* Tests some points along the spline. What strays between them stays within the margin that
 * area_inset() leaves. */
bool area_contains_spline(struct box area, const struct spline *spline);
/* The box less a thin margin at each edge that can be crossed. */
struct box area_inset(struct box area);

/* Every square metre is as likely. */
struct point area_random_point(struct box area, GRand *random);
/* Half way between two points of the box in degrees, without leaving it. */
struct point area_midpoint(struct box area, struct point a, struct point b);
