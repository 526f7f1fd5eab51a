#include "geo/plain_geojson.h"

#include "core/value.h"

enum {
    EXACT_DIGITS = 15, /* A double holds these, so one division rounds as strtod() does. */
    MOST_DEPTH = 4,
    MEMBER_NODES = 3, /* The geometry, its type and its coordinates. */
};

struct scanner {
    struct text rest;
    cJSON *next_node;
};

static inline bool take(struct text *rest, char character) {
    while (text_take(rest, ' '))
        ;
    return text_take(rest, character);
}

static bool take_key(struct text *rest, const char *key) {
    if (!take(rest, '"') || !text_starts_with(*rest, key))
        return false;
    *rest = text_after(*rest, strlen(key));
    return text_take(rest, '"') && take(rest, ':');
}

static inline size_t take_digits(struct text *rest, uint64_t *digits) {
    size_t count = 0;
    for (; count < rest->length && (unsigned)(rest->bytes[count] - '0') <= 9; count++)
        *digits = *digits * 10 + (uint64_t)(rest->bytes[count] - '0');
    *rest = text_after(*rest, count);
    return count;
}

static bool take_number(struct text *rest, cJSON *node) {
    double sign = take(rest, '-') ? -1 : 1;
    uint64_t digits = 0;
    size_t whole = take_digits(rest, &digits);
    size_t places = text_take(rest, '.') ? take_digits(rest, &digits) : 0;
    if (whole == 0 || whole + places > EXACT_DIGITS)
        return false;
    node->type = cJSON_Number;
    node->valuedouble = sign * (double)digits / (double)powers_of_ten[places];
    return true;
}

static bool take_value(struct scanner *scanner, cJSON *node, int depth) {
    if (!take(&scanner->rest, '['))
        return take_number(&scanner->rest, node);
    node->type = cJSON_Array;
    cJSON **link = &node->child;
    do {
        cJSON *element = *link = scanner->next_node++;
        link = &element->next;
        if (depth == MOST_DEPTH || !take_value(scanner, element, depth + 1))
            return false;
    } while (take(&scanner->rest, ','));
    return take(&scanner->rest, ']');
}

cJSON *plain_geojson_parse(struct text text) {
    if (!take(&text, '{') || !take_key(&text, "type") || !take(&text, '"'))
        return NULL;
    struct text type = text_take_until(&text, '"');
    if (text_count(type, '\\') > 0 || !take(&text, ',') || !take_key(&text, "coordinates"))
        return NULL;
    /* Each element follows a bracket or a comma. The type's name comes after all the nodes. */
    size_t count = MEMBER_NODES + text_count(text, '[') + text_count(text, ',');
    cJSON *nodes = g_malloc0(count * sizeof *nodes + type.length + 1);
    nodes[0] = (cJSON){.type = cJSON_Object, .child = &nodes[1]};
    nodes[1] = (cJSON){.type = cJSON_String,
                       .string = "type",
                       .valuestring = memcpy(nodes + count, type.bytes, type.length),
                       .next = &nodes[2]};
    nodes[2].string = "coordinates";
    struct scanner scanner = {text, nodes + MEMBER_NODES};
    if (!take_value(&scanner, &nodes[2], 0) || !take(&scanner.rest, '}'))
        g_clear_pointer(&nodes, g_free);
    return nodes;
}
