#include "filter/parse.h"

bool parse_begin(struct tree *tree, struct text text) {
    if (text.length == 0 || text.length > FILTER_MOST_BYTES)
        return error_set(tree->error, ERROR_CONFIG,
                         "the filter has %zu bytes, and must have from 1 to %d", text.length,
                         FILTER_MOST_BYTES);
    const char *stop;
    bool is_valid = g_utf8_validate_len(text.bytes, text.length, &stop);
    struct text source = pool_copy(tree->pool, text_between(text.bytes, stop));
    tree->source = source.bytes;
    if (!is_valid)
        tree_fail(tree, text_end(source), "what follows is not UTF-8 text");
    return is_valid;
}

struct node *parse_expression(struct text text, struct pool *pool, struct error *error) {
    struct tree tree = {pool, NULL, error};
    if (!parse_begin(&tree, text))
        return NULL;
    return text_starts_with(text_trim(text), "{") ? parse_cql_json(&tree) : parse_cql_text(&tree);
}
