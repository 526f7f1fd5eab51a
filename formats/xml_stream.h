/* XML as it comes, through libxml2's push parser, which is given a line at a time so that each
 * error has one. No entity is ever expanded or loaded. */
#pragma once

#include "formats/intake.h"

#include <libxml/parser.h>

/* The first member of a reader, which is the handlers' context. */
struct xml_stream {
    struct intake *intake;
    startElementNsSAX2Func start_element;
    endElementNsSAX2Func end_element;
    charactersSAXFunc add_characters;     /* Optional. */
    void (*start_document)(void *reader); /* Optional. Files may have been joined. */

    xmlParserCtxt *parser;
    struct text line; /* Being parsed. */
    int depth;        /* The handlers keep it. */
    bool has_faulted, has_stopped;
};

static inline bool is_named(const xmlChar *name, const char *wanted) {
    return strcmp((const char *)name, wanted) == 0;
}

/* The value of the attribute of that name, or an empty text. An ampersand is still "&#38;". */
struct text xml_attribute(const xmlChar **attributes, int count, const char *name);

/* Rejects the document unless its root has this name. `format` is what users call it. */
void xml_stream_expect_root(struct xml_stream *stream, const xmlChar *name, const char *wanted,
                            const char *format);

/* A format's frame(), read() and finish(). */
size_t xml_stream_frame(void *stream, struct text bytes, bool is_last);
void xml_stream_read(void *stream, struct text block);
void xml_stream_finish(void *stream, struct text end);

void xml_stream_destroy(struct xml_stream *stream);
