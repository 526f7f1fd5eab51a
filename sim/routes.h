/* Chooses pairs of airports about as often as airlines do: mostly near ones, and big ones more. */
#pragma once

#include "geo/box.h"

#include <glib.h>

struct routes;

/* The routes among the airports in a box, or NULL if it has too few to make a scene. */
struct routes *routes_new(struct box area);
void routes_free(struct routes *routes); /* NULL is allowed. */

void routes_draw(const struct routes *routes, GRand *random, struct point *start,
                 struct point *end);
