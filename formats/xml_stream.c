#include "formats/xml_stream.h"

#include "formats/format.h"
#include "formats/xml_limits.h"

enum {
    PIECE_BYTES = 64 << 10,
    FEW_HELD_BYTES = 1 << 10,
};

struct text xml_attribute(const xmlChar **attributes, int count, const char *name) {
    /* Each has a name, a prefix, a namespace, and the start and end of its value. */
    for (const xmlChar **attribute = attributes; count-- > 0; attribute += 5)
        if (is_named(attribute[0], name))
            return text_between((const char *)attribute[3], (const char *)attribute[4]);
    return text_of("");
}

void xml_stream_expect_root(struct xml_stream *stream, const xmlChar *name, const char *wanted,
                            const char *format) {
    if (is_named(name, wanted) || stream->has_faulted)
        return;
    stream->has_faulted = true;
    intake_reject(stream->intake, LOSS_MALFORMED, stream->line, "it is <%.40s>, not %s", name,
                  format);
}

/* One fault brings on others, so only a document's first counts. An undeclared
 * prefix does no harm. */
static void hear_error(void *context, xmlError *error) {
    struct xml_stream *stream = context;
    if (error->level != XML_ERR_FATAL || stream->has_faulted)
        return;
    stream->has_faulted = true;
    struct text message = text_of(error->message ? error->message : "");
    message = text_take_until(&message, '\n');
    intake_reject(stream->intake, LOSS_MALFORMED, stream->line, "invalid XML: %.*s",
                  (int)message.length, message.bytes);
}

static void give_up(struct xml_stream *stream, const char *cause) {
    stream->has_faulted = stream->has_stopped = true;
    intake_reject(stream->intake, LOSS_MALFORMED, stream->line,
                  "the rest of the XML document is not read: %s", cause);
    xmlStopParser(stream->parser);
}

static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int defaulted_count, const xmlChar **attributes) {
    struct xml_stream *stream = context;
    struct error excess;
    if (xml_check_element(stream->parser, attribute_count, &excess))
        stream->start_element(stream, name, prefix, uri, namespace_count, namespaces,
                              attribute_count, defaulted_count, attributes);
    else
        give_up(stream, excess.message);
}

/* With them, an element of four bytes could cost as much as one with every attribute. */
static void refuse_defaults(void *stream, const xmlChar *element, const xmlChar *name, int type,
                            int presence, const xmlChar *default_value, xmlEnumeration *choices) {
    (void)element, (void)name, (void)type, (void)presence;
    xmlFreeEnumeration(choices);
    if (default_value)
        give_up(stream, "its DOCTYPE gives an attribute a default");
}

static void start_document(struct xml_stream *stream) {
    /* With no handler for their declarations, entities are never expanded or loaded. */
    xmlSAXHandler handler = {.initialized = XML_SAX2_MAGIC,
                             .attributeDecl = refuse_defaults,
                             .startElementNs = start_element,
                             .endElementNs = stream->end_element,
                             .characters = stream->add_characters,
                             .cdataBlock = stream->add_characters,
                             .serror = hear_error};
    xmlInitParser();
    if (!(stream->parser = xmlCreatePushParserCtxt(&handler, stream, NULL, 0, NULL)))
        g_error("out of memory");
    xmlCtxtUseOptions(stream->parser,
                      XML_PARSE_NONET | XML_PARSE_RECOVER |
                          (stream->intake->reading.options->encoding ? XML_PARSE_IGNORE_ENC : 0));
    if (stream->start_document)
        stream->start_document(stream);
    stream->depth = 0;
    stream->has_faulted = stream->has_stopped = false;
}

size_t xml_stream_frame(void *stream, struct text bytes, bool is_last) {
    const char *tag_end = memrchr(bytes.bytes, '>', bytes.length);
    (void)stream;
    if (tag_end && !is_last)
        return (size_t)(tag_end + 1 - bytes.bytes);
    return is_last || bytes.length >= PIECE_BYTES ? bytes.length : 0;
}

/* The parser makes a document of its own for any entities that are declared. */
static void free_parser(xmlParserCtxt *parser) {
    xmlFreeDoc(parser->myDoc);
    xmlFreeParserCtxt(parser);
}

static void parse(struct xml_stream *stream, struct text piece, bool ends) {
    stream->line = piece;
    /* Errors of conversion go to no parser's handler. */
    xmlSetStructuredErrorFunc(stream, hear_error);
    xmlParseChunk(stream->parser, piece.bytes, (int)piece.length, ends);
    xmlSetStructuredErrorFunc(NULL, NULL);
    if (ends)
        g_clear_pointer(&stream->parser, free_parser);
}

/* A line. But all that the parser holds back is searched again for each piece, so once that is
 * much, it is all the lines in which no tag starts. */
static struct text next_piece(const struct xml_stream *stream, struct text block) {
    const char *line_end = NULL;
    block.length = MIN(block.length, PIECE_BYTES);
    if (stream->parser && xml_held_back(stream->parser).length > FEW_HELD_BYTES) {
        struct text rest = block;
        line_end = memrchr(block.bytes, '\n', text_take_until(&rest, '<').length);
    }
    line_end = line_end ? line_end : memchr(block.bytes, '\n', block.length);
    return line_end ? text_between(block.bytes, line_end + 1) : block;
}

void xml_stream_read(void *state, struct text block) {
    struct xml_stream *stream = state;
    for (struct text piece; block.length > 0; block = text_after(block, piece.length)) {
        piece = next_piece(stream, block);
        struct text content = text_trim(text_after(piece, byte_order_mark_bytes(piece)));
        /* Files may have been joined. */
        if (stream->parser && text_starts_with(content, "<?xml "))
            parse(stream, (struct text){piece.bytes, 0}, true);
        if (!stream->parser && content.length == 0)
            continue;
        const char *start = stream->parser ? piece.bytes : content.bytes;
        if (!stream->parser)
            start_document(stream);
        parse(stream, text_between(start, text_end(piece)), false);
        struct error excess;
        if (stream->parser->instate != XML_PARSER_EOF &&
            !xml_check_held_back(stream->parser, &excess))
            give_up(stream, excess.message);
        if (stream->parser->instate == XML_PARSER_EOF && !stream->has_stopped && stream->depth > 0)
            intake_reject(stream->intake, LOSS_MALFORMED, piece,
                          "the rest of the XML document cannot be read");
        stream->has_stopped = stream->parser->instate == XML_PARSER_EOF;
    }
}

void xml_stream_finish(void *stream, struct text end) {
    if (((struct xml_stream *)stream)->parser)
        parse(stream, end, true);
}

void xml_stream_destroy(struct xml_stream *stream) {
    g_clear_pointer(&stream->parser, free_parser);
}
