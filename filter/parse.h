/* From text to a tree. What the tree means is not checked here: see resolve.h. */
#pragma once

#include "filter/tree.h"

/* CQL2 JSON if it starts with a brace, else CQL2 text with ECQL's spellings. The nodes, and a copy
 * of the text, are the pool's. NULL on failure. */
struct node *parse_expression(struct text text, struct pool *pool, struct error *error);

/* Makes a copy of the text the tree's source. Fails unless it is UTF-8, and of a fit length. */
bool parse_begin(struct tree *tree, struct text text);

/* Each reads the tree's source, which is UTF-8. */
struct node *parse_cql_text(struct tree *tree);
struct node *parse_cql_json(struct tree *tree);
