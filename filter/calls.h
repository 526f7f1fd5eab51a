/* The operators and functions of CQL2 and ECQL by name, for any parser. Failures are as in
 * tree.h. */
#pragma once

#include "filter/tree.h"

/* Applies an operator, such as "<=" or "isNull", or a function to the elements of a list, which it
 * uses up. Names are in any letter case. DATE, BBOX and their like give literals, ECQL's spellings
 * give what CQL2 has for them, and an unknown name gives a NODE_FUNCTION. */
struct node *tree_call(struct tree *tree, const char *at, struct text name, struct node *list);

/* For a NODE_FUNCTION: an error that lists the known functions. */
bool fail_unknown_function(const struct node *call, struct error *error);

/* As tree_call(), for one and for two arguments. */
struct node *tree_unary(struct tree *tree, const char *at, const char *name, struct node *a);
struct node *tree_binary(struct tree *tree, const char *at, const char *name, struct node *a,
                         struct node *b);

/* A date or a timestamp, whichever the text spells. */
struct node *tree_time(struct tree *tree, const char *at, struct text spelling);
/* ECQL's TIME/TIME, TIME/DURATION or DURATION/TIME. */
struct node *tree_period(struct tree *tree, const char *at, struct text spelling);
