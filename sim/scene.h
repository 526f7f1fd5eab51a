/* Makes up flights inside a box: between its airports if it has enough, else between any points. */
#pragma once

#include "sim/flight.h"

struct scene;

struct scene *scene_new(struct box area);
void scene_free(struct scene *scene); /* NULL is allowed. */

/* A flight near the great circle, which lasts as long as an airliner's would. */
struct flight scene_draw(const struct scene *scene, GRand *random);
