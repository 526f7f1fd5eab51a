/* CQL2 JSON. It goes through our own scanner, because cJSON would round numbers and forget where
 * values were. */
#include "filter/calls.h"
#include "filter/parse.h"
#include "formats/json_scan.h"

enum {
    PADDING_BYTES = 32
};

struct reader {
    struct tree *tree;
    struct json_scan scan;
    const char *line; /* The source as the scanner wants it. Valid JSON, once it is being read. */
    char *unescaped;
};

static const char *source_at(const struct reader *reader, const char *at) {
    return reader->tree->source + (at - reader->line);
}

/* The value's text lasts until the next call. */
static const char *scan_value(struct reader *reader, const char *at, struct value *value) {
    reader->scan.unescaped = reader->unescaped;
    return json_scan_any(&reader->scan, at, value);
}

/* From the value of an element or a member to the next, or to the closing bracket. */
static const char *skip_value(struct reader *reader, const char *at) {
    struct value value;
    at = json_skip_space(scan_value(reader, at, &value));
    return json_skip_space(at + (*at == ','));
}

static struct node *read_value(struct reader *reader, const char *at);

static struct node *read_array(struct reader *reader, const char *at) {
    if (*at != '[')
        return tree_fail(reader->tree, source_at(reader, at), "expected an array");
    struct node *list = tree_node(reader->tree, source_at(reader, at), NODE_LIST);
    for (at = json_skip_space(at + 1); list && *at != ']'; at = skip_value(reader, at))
        list = tree_append(reader->tree, list, read_value(reader, at));
    return list;
}

static struct node *read_string(struct reader *reader, const char *at) {
    return *at == '"' ? read_value(reader, at)
                      : tree_fail(reader->tree, source_at(reader, at), "expected a string");
}

enum key {
    KEY_OP,
    KEY_ARGS,
    KEY_PROPERTY,
    KEY_DATE,
    KEY_TIMESTAMP,
    KEY_INTERVAL,
    KEY_BBOX,
    KEY_TYPE,
    KEY_OTHER,
};

static const char *const key_names[] = {"op",        "args",     "property", "date",
                                        "timestamp", "interval", "bbox",     "type"};

/* Sets where each key's value starts, and returns the number of members. */
static size_t find_members(struct reader *reader, const char *at, const char **values) {
    size_t count = 0;
    for (at = json_skip_space(at + 1); *at != '}'; at = skip_value(reader, at), count++) {
        struct text name;
        enum key key = 0;
        reader->scan.unescaped = reader->unescaped;
        at = json_scan_key(&reader->scan, at, &name);
        while (key < KEY_OTHER && !text_equal(name, text_of(key_names[key])))
            key++;
        values[key] = at;
    }
    return count;
}

static struct node *read_object(struct reader *reader, struct text object) {
    struct tree *tree = reader->tree;
    const char *at = source_at(reader, object.bytes), *values[KEY_OTHER + 1] = {0};
    size_t count = find_members(reader, object.bytes, values);
    if (values[KEY_TYPE])
        return tree_geometry(tree, at, shape_parse_geojson(object, tree->error));
    if (count == 2 && values[KEY_OP] && values[KEY_ARGS]) {
        const struct node *name = read_string(reader, values[KEY_OP]);
        return name ? tree_call(tree, at, name->literal.text, read_array(reader, values[KEY_ARGS]))
                    : NULL;
    }
    if (count == 1 && values[KEY_PROPERTY]) {
        const struct node *name = read_string(reader, values[KEY_PROPERTY]);
        return name ? tree_property(tree, at, name->literal.text) : NULL;
    }
    for (enum key key = KEY_DATE; count == 1 && key <= KEY_BBOX; key++)
        if (values[key])
            return key <= KEY_TIMESTAMP
                       ? tree_unary(tree, at, key_names[key], read_string(reader, values[key]))
                       : tree_call(tree, at, text_of(key_names[key]),
                                   read_array(reader, values[key]));
    return tree_fail(tree, at,
                     "expected a GeoJSON geometry, an object of op and args, or one of only "
                     "property, date, timestamp, interval or bbox");
}

static struct node *read_value(struct reader *reader, const char *at) {
    struct tree *tree = reader->tree;
    const char *place = source_at(reader, at);
    if (*at == '[')
        return read_array(reader, at);
    struct value value;
    const char *end = scan_value(reader, at, &value);
    switch (value.tag) {
    case VALUE_JSON:
        return read_object(reader, text_between(at, end));
    case VALUE_NULL:
        return tree_fail(tree, place, "null is no value; test for it with isNull");
    case VALUE_BOOLEAN:
        return tree_literal(tree, place, datum_boolean(value.number));
    case VALUE_TEXT:
        if (text_count(value.text, '\0') > 0)
            return tree_fail(tree, place, "a string cannot hold a NUL");
        return tree_literal(tree, place, datum_text(value.text, TEXT_QUOTED));
    default:
        return tree_number(tree, place, text_between(at, end));
    }
}

struct node *parse_cql_json(struct tree *tree) {
    size_t length = strlen(tree->source), room = length + PADDING_BYTES;
    g_autofree char *line = g_malloc0(2 * room);
    g_strdelimit(memcpy(line, tree->source, length), "\n", '\r');
    line[length] = '\n';
    struct reader reader = {.tree = tree, .line = line, .unescaped = line + room};
    struct value value;
    const char *start = json_skip_space(line), *end = scan_value(&reader, start, &value);
    if (!end)
        return tree_fail(tree, source_at(&reader, MIN(reader.scan.problem_at, line + length)),
                         "invalid JSON: %s", reader.scan.problem);
    end = json_skip_space(end);
    if (*end != '\n')
        return tree_fail(tree, source_at(&reader, end), "more follows the JSON value");
    return read_value(&reader, start);
}
