#include "filter/parse.h"

struct node *parse_expression(struct text text, struct pool *pool, struct error *error) {
    if (text.length == 0 || text.length > FILTER_MOST_BYTES) {
        error_set(error, ERROR_CONFIG, "the filter has %zu bytes, and must have from 1 to %d",
                  text.length, FILTER_MOST_BYTES);
        return NULL;
    }
    const char *stop;
    bool is_valid = g_utf8_validate_len(text.bytes, text.length, &stop);
    struct text source = pool_copy(pool, text_between(text.bytes, stop));
    struct tree tree = {pool, source.bytes, error};
    if (!is_valid)
        return tree_fail(&tree, text_end(source), "what follows is not UTF-8 text");
    return text_starts_with(text_trim(source), "{") ? parse_cql_json(&tree) : parse_cql_text(&tree);
}
