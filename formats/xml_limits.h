/* What we ask of any XML. libxml2's time grows with the square of an element's attributes and of a
 * document's different names, so it is stopped on the way. */
#pragma once

#include "core/error.h"
#include "core/text.h"

#include <libxml/parser.h>

/* Each is false, with an ERROR_CONFIG, if the document is past a limit. */

/* For a handler of start tags. */
bool xml_check_element(const xmlParserCtxt *parser, int attribute_count, struct error *error);
/* For a parser that asks for more input. It only keeps a tag that is far too large from ending. */
bool xml_check_progress(const xmlParserCtxt *parser, struct error *error);
/* The same for a push parser between two pieces. */
bool xml_check_held_back(const xmlParserCtxt *parser, struct error *error);

/* What a push parser has been given, but holds back until it has seen its end. */
struct text xml_held_back(const xmlParserCtxt *parser);
