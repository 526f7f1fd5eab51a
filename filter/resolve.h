/* Makes a parsed tree fit to be evaluated. */
#pragma once

#include "filter/tree.h"

/* Refuses unknown functions and operands of the wrong kind. Works out what is constant, gives
 * literals the kind of the core property that they are compared with, and puts a literal geometry
 * second. The tree is changed in place. */
bool resolve_condition(struct node *node, struct pool *pool, struct error *error);
/* The same for an expression whose value a field can hold, and for a geometry. */
bool resolve_value(struct node *node, struct pool *pool, struct error *error);
bool resolve_geometry(struct node *node, struct pool *pool, struct error *error);
