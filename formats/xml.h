/* Whole XML documents in and out, through libxml2. */
#pragma once

#include "core/error.h"
#include "core/text.h"

#include <libxml/tree.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

/* NULL, with an ERROR_CONFIG that gives the line, unless it is well formed and within
 * xml_limits.h. It may have no document type, so nothing is ever expanded or fetched. */
xmlDoc *xml_read(struct text text, struct error *error);

/* Elements and attributes go by their local names, since clients are careless with namespaces. */
bool xml_is(const xmlNode *element, const char *name);

#define EACH_ELEMENT(child, parent)                                                                \
    for (xmlNode *child = xmlFirstElementChild(parent); child; child = xmlNextElementSibling(child))

xmlNode *xml_child(xmlNode *parent, const char *name);                  /* The first, or NULL. */
const char *xml_attribute_of(const xmlNode *element, const char *name); /* Or NULL. */
char *xml_text_of(const xmlNode *element); /* Untrimmed. The caller frees it. */

/* The element as a document, with the prefixes that are in force. The caller frees it. */
char *xml_print(xmlNode *element);
/* A name in an element's text, without its prefix if that is declared there. */
const char *xml_unprefixed(xmlNode *element, const char *name);

enum {
    XML_ESCAPE_BYTES = 5 /* The most that one byte of text can become. */
};

/* As xml_add_text(), for UTF-8 on a path that must be fast. Returns the end. */
char *xml_write_text(char *out, struct text text);

/* Any text as a name with no prefix, and back. A character that cannot stand there becomes the
 * likes of _x0020_, as in SQL/XML. The caller frees the result. */
char *xml_name(const char *text);
char *xml_name_text(const char *name);
/* As xml_name(), but the first `count` characters are escaped whatever they are. */
char *xml_name_escaping(const char *text, size_t count);

/* Appends a document to a string. Text is escaped, and a character that XML cannot hold becomes
 * U+FFFD. */
struct xml;

struct xml *xml_start(GString *out);
/* Closes what is open, and frees it. NULL is allowed. */
void xml_finish(struct xml *xml);
/* Until this or xml_finish(), some of the output may be held back. */
void xml_flush(struct xml *xml);
typedef struct xml owned_xml; /* For g_autoptr(). */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_xml, xml_finish)

/* `element` is its name, then each attribute's name and value, then NULL. An attribute whose value
 * is NULL is left out. */
void xml_open(struct xml *xml, const char *const *element);
/* More names and values, straight after xml_open(). */
void xml_add_attributes(struct xml *xml, const char *const *attributes);
void xml_close(struct xml *xml);
void xml_comment(struct xml *xml, const char *text);
void xml_add_text(struct xml *xml, struct text text);
/* An element that holds only text, or with NULL nothing. */
void xml_leaf(struct xml *xml, const char *const *element, const char *text);

#define ELEMENT(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Runs the statement that follows inside an element. It must not be left by a jump. */
#define WITHIN(xml, ...)                                                                           \
    for (int G_PASTE(once, __LINE__) = (xml_open(xml, ELEMENT(__VA_ARGS__)), 1);                   \
         G_PASTE(once, __LINE__); G_PASTE(once, __LINE__) = (xml_close(xml), 0))
