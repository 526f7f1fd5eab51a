/* A condition between `geom` and a literal geometry, made fast for rows that are points. */
#pragma once

#include "filter/filter.h"
#include "filter/scope.h"

struct area;

/* It is for the rows where `node` has the `wanted` truth, and is the pool's. NULL if the node is no
 * such condition. */
const struct area *area_new(const struct node *node, bool wanted, struct pool *pool);

/* Whether it takes only a few comparisons a row. */
bool area_is_boxes(const struct area *area);
/* Calls `add` with boxes that hold every point that it selects. */
void area_cover(const struct area *area, void (*add)(void *context, struct box box), void *context);

/* Keeps the rows of the scope's batch that it selects, and returns how many. */
size_t area_select(const struct area *area, struct scope *scope, uint32_t *rows, size_t count);
enum filter_verdict area_judge(const struct area *area, struct box region);
/* As filter_judge_shapes(). */
enum filter_verdict area_judge_shapes(const struct area *area, struct box region,
                                      const struct shape *shape);
