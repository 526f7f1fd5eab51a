#include "formats/xml.h"

#include "formats/xml_limits.h"

#include <libxml/SAX2.h>

/* A parser's private data. */
struct feeding {
    xmlParserCtxt *parser;
    struct text rest;
    struct error refusal;
};

static void refuse_document_type(void *context, const xmlChar *name, const xmlChar *public_id,
                                 const xmlChar *system_id) {
    xmlParserCtxt *parser = context;
    struct feeding *feeding = parser->_private;
    (void)name, (void)public_id, (void)system_id;
    error_set(&feeding->refusal, ERROR_CONFIG, "it may not have a DOCTYPE");
    xmlStopParser(parser);
}

static void start_element(void *context, const xmlChar *name, const xmlChar *prefix,
                          const xmlChar *uri, int namespace_count, const xmlChar **namespaces,
                          int attribute_count, int defaulted_count, const xmlChar **attributes) {
    xmlParserCtxt *parser = context;
    struct feeding *feeding = parser->_private;
    if (xml_check_element(parser, attribute_count, &feeding->refusal))
        xmlSAX2StartElementNs(parser, name, prefix, uri, namespace_count, namespaces,
                              attribute_count, defaulted_count, attributes);
    else
        xmlStopParser(parser);
}

/* The parser cannot be stopped from here, so its input ends instead. */
static int feed(void *context, char *buffer, int room) {
    struct feeding *feeding = context;
    size_t length = MIN(feeding->rest.length, (size_t)room);
    if (length == 0 || !xml_check_progress(feeding->parser, &feeding->refusal))
        return 0;
    memcpy(buffer, feeding->rest.bytes, length);
    feeding->rest = text_after(feeding->rest, length);
    return (int)length;
}

xmlDoc *xml_read(struct text text, struct error *error) {
    xmlInitParser();
    xmlParserCtxt *parser = xmlNewParserCtxt();
    struct feeding feeding = {parser, text};
    parser->_private = &feeding;
    parser->sax->internalSubset = refuse_document_type;
    parser->sax->startElementNs = start_element;
    xmlDoc *document = xmlCtxtReadIO(parser, feed, NULL, &feeding, NULL, NULL,
                                     XML_PARSE_NONET | XML_PARSE_NOCDATA | XML_PARSE_NOERROR |
                                         XML_PARSE_NOWARNING);
    const xmlError *fault = xmlCtxtGetLastError(parser);
    if (feeding.refusal.kind != ERROR_NONE) {
        g_clear_pointer(&document, xmlFreeDoc);
        error_set(error, ERROR_CONFIG, "invalid XML: line %d: %s", xmlSAX2GetLineNumber(parser),
                  feeding.refusal.message);
    } else if (!document) {
        const char *cause = fault && fault->message ? fault->message : "it is empty";
        error_set(error, ERROR_CONFIG, "invalid XML: line %d: %.*s", fault ? fault->line : 1,
                  (int)strcspn(cause, "\n"), cause);
    }
    xmlFreeParserCtxt(parser);
    return document;
}

/* An undeclared prefix stays in the name. */
static bool has_local_name(const xmlChar *whole, const char *name) {
    const char *colon = strchr((const char *)whole, ':');
    return strcmp(colon ? colon + 1 : (const char *)whole, name) == 0;
}

bool xml_is(const xmlNode *element, const char *name) {
    return has_local_name(element->name, name);
}

xmlNode *xml_child(xmlNode *parent, const char *name) {
    EACH_ELEMENT (child, parent)
        if (xml_is(child, name))
            return child;
    return NULL;
}

const char *xml_attribute_of(const xmlNode *element, const char *name) {
    for (const xmlAttr *attribute = element->properties; attribute; attribute = attribute->next)
        if (has_local_name(attribute->name, name))
            return attribute->children && attribute->children->content
                       ? (const char *)attribute->children->content
                       : "";
    return NULL;
}

char *xml_text_of(const xmlNode *element) {
    xmlChar *content = xmlNodeGetContent(element);
    char *text = g_strdup(content ? (const char *)content : "");
    xmlFree(content);
    return text;
}

char *xml_print(xmlNode *element) {
    xmlNs **spaces = xmlGetNsList(element->doc, element);
    for (xmlNs **space = spaces; space && *space; space++)
        xmlNewNs(element, (*space)->href, (*space)->prefix); /* It skips those it has. */
    xmlFree(spaces);
    xmlBuffer *buffer = xmlBufferCreate();
    xmlNodeDump(buffer, element->doc, element, 0, 0);
    char *text = g_strdup((const char *)xmlBufferContent(buffer));
    xmlBufferFree(buffer);
    return text;
}

const char *xml_unprefixed(xmlNode *element, const char *name) {
    size_t length = strcspn(name, ":");
    g_autofree char *prefix = g_strndup(name, length);
    return name[length] && xmlSearchNs(element->doc, element, (const xmlChar *)prefix)
               ? name + length + 1
               : name;
}
