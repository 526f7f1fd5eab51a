#include "formats/xml_stream.h"

#include "formats/format.h"

enum {
    PIECE_BYTES = 64 << 10,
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

static void start_document(struct xml_stream *stream) {
    /* With no handlers for declarations, no entity is ever expanded or loaded. */
    xmlSAXHandler handler = {.initialized = XML_SAX2_MAGIC,
                             .startElementNs = stream->start_element,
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
    return is_last ? bytes.length : tag_end ? (size_t)(tag_end + 1 - bytes.bytes) : 0;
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

void xml_stream_read(void *state, struct text block) {
    struct xml_stream *stream = state;
    for (struct text piece; block.length > 0; block = text_after(block, piece.length)) {
        const char *line_end = memchr(block.bytes, '\n', MIN(block.length, PIECE_BYTES));
        piece = line_end ? text_between(block.bytes, line_end + 1)
                         : (struct text){block.bytes, MIN(block.length, PIECE_BYTES)};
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
