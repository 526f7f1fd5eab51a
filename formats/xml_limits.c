#include "formats/xml_limits.h"

enum {
    MOST_DEPTH = 256,
    MOST_ATTRIBUTES = 1024,
    MOST_NAMES = 65536,
    MOST_HELD_BYTES = 8 << 20, /* At 10 MB libxml2 gives up, with an "internal error". */
};

static bool check_counts(const xmlParserCtxt *parser, int attribute_count, struct error *error) {
    /* The stack of namespaces has a prefix and a name for each. */
    if (MAX(attribute_count, parser->nsNr / 2) > MOST_ATTRIBUTES)
        return error_set(error, ERROR_CONFIG, "an element has over %d attributes or namespaces",
                         MOST_ATTRIBUTES);
    return xmlDictSize(parser->dict) <= MOST_NAMES ||
           error_set(error, ERROR_CONFIG, "it has over %d different names", MOST_NAMES);
}

bool xml_check_element(const xmlParserCtxt *parser, int attribute_count, struct error *error) {
    return parser->nameNr < MOST_DEPTH
               ? check_counts(parser, attribute_count, error)
               : error_set(error, ERROR_CONFIG, "it is nested more than %d deep", MOST_DEPTH);
}

bool xml_check_progress(const xmlParserCtxt *parser, struct error *error) {
    /* An attribute takes five slots, and their number doubles when they run out. */
    return check_counts(parser, parser->maxatts / 16, error);
}

struct text xml_held_back(const xmlParserCtxt *parser) {
    return text_between((const char *)parser->input->cur, (const char *)parser->input->end);
}

static int count_quoted_values(struct text tag) {
    int count = 0;
    while (tag.length > 0) {
        char byte = *tag.bytes;
        tag = text_after(tag, 1);
        if (byte == '"' || byte == '\'') {
            text_take_until(&tag, byte);
            count++;
        }
    }
    return count;
}

bool xml_check_held_back(const xmlParserCtxt *parser, struct error *error) {
    struct text held = xml_held_back(parser);
    if (held.length > MOST_HELD_BYTES)
        return error_set(error, ERROR_CONFIG, "a tag, comment or CDATA is longer than %d MiB",
                         MOST_HELD_BYTES >> 20);
    return check_counts(
        parser, parser->instate == XML_PARSER_START_TAG ? count_quoted_values(held) : 0, error);
}
