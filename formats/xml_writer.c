/* The half of xml.h that writes. */
#include "formats/xml.h"

#include <libxml/chvalid.h>
#include <libxml/xmlwriter.h>

char *xml_write_text(char *out, struct text text) {
    static const char *const escapes[UINT8_MAX + 1] = {
        ['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;",
        ['\t'] = "\t",  ['\n'] = "\n",  ['\r'] = "&#13;",
    };
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.bytes[i];
        if (escapes[byte] || byte < ' ')
            out = stpcpy(out, escapes[byte] ? escapes[byte] : "\ufffd");
        else if (byte >= 0xbe && i >= 2 && memcmp(text.bytes + i - 2, "\xef\xbf", 2) == 0)
            *out++ = '\xbd'; /* U+FFFE and U+FFFF become U+FFFD. */
        else
            *out++ = (char)byte;
    }
    return out;
}

/* Of what is like _x0020_, or zero. */
static size_t read_escape(const char *at, gunichar *character) {
    size_t digits = at[0] == '_' && at[1] == 'x' ? strspn(at + 2, "0123456789ABCDEFabcdef") : 0;
    if ((digits != 4 && digits != 6) || at[2 + digits] != '_')
        return 0;
    *character = (gunichar)strtoul(at + 2, NULL, 16);
    return g_unichar_validate(*character) ? digits + 3 : 0;
}

/* By the editions of XML before the fifth, to which Expat and Xerces keep. */
static bool fits_name(gunichar character, bool is_first) {
    return xmlIsBaseChar(character) || xmlIsIdeographic(character) || character == '_' ||
           (!is_first && (xmlIsDigit(character) || xmlIsCombining(character) ||
                          xmlIsExtender(character) || character == '-' || character == '.'));
}

char *xml_name_escaping(const char *text, size_t count) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *name = g_string_new(*valid ? "" : "_x0000_");
    for (const char *at = valid; *at; at = g_utf8_next_char(at), count -= count > 0) {
        gunichar character = g_utf8_get_char(at);
        bool is_like_escape =
            g_str_has_prefix(at, "_x") && strspn(at + 2, "0123456789ABCDEFabcdef") >= 4;
        if (count == 0 && fits_name(character, at == valid) && !is_like_escape)
            g_string_append_unichar(name, character);
        else
            g_string_append_printf(name, "_x%0*X_", character > 0xffff ? 6 : 4, character);
    }
    return g_string_free(name, FALSE);
}

char *xml_name(const char *text) {
    return xml_name_escaping(text, 0);
}

char *xml_name_text(const char *name) {
    GString *text = g_string_new(NULL);
    while (*name) {
        gunichar character;
        size_t length = read_escape(name, &character);
        if (length)
            g_string_append_unichar(text, character);
        else
            g_string_append_c(text, *name);
        name += MAX(length, 1);
    }
    return g_string_free(text, FALSE);
}

struct xml {
    xmlTextWriter *writer;
    GString *fit;
};

static int append(void *out, const char *bytes, int length) {
    g_string_append_len(out, bytes, length);
    return length;
}

struct xml *xml_start(GString *out) {
    xmlInitParser();
    struct xml *xml = g_new(struct xml, 1);
    *xml = (struct xml){xmlNewTextWriter(xmlOutputBufferCreateIO(append, NULL, out, NULL)),
                        g_string_new(NULL)};
    xmlTextWriterStartDocument(xml->writer, NULL, "UTF-8", NULL);
    return xml;
}

void xml_finish(struct xml *xml) {
    if (!xml)
        return;
    xmlTextWriterEndDocument(xml->writer);
    xmlFreeTextWriter(xml->writer);
    g_string_free(xml->fit, TRUE);
    g_free(xml);
}

void xml_flush(struct xml *xml) {
    xmlTextWriterFlush(xml->writer);
}

static const xmlChar *fit(struct xml *xml, struct text text) {
    g_string_truncate(xml->fit, 0);
    for (const char *at = text.bytes, *end = at + text.length; at < end;) {
        gunichar character = g_utf8_get_char_validated(at, end - at);
        bool is_utf8 = g_unichar_validate(character);
        g_string_append_unichar(xml->fit, is_utf8 && xmlIsCharQ(character) ? character : 0xfffd);
        at = is_utf8 ? g_utf8_next_char(at) : at + 1;
    }
    return BAD_CAST xml->fit->str;
}

void xml_add_attributes(struct xml *xml, const char *const *attributes) {
    for (; *attributes; attributes += 2)
        if (attributes[1])
            xmlTextWriterWriteAttribute(xml->writer, (const xmlChar *)attributes[0],
                                        fit(xml, text_of(attributes[1])));
}

void xml_open(struct xml *xml, const char *const *element) {
    xmlTextWriterStartElement(xml->writer, (const xmlChar *)*element);
    xml_add_attributes(xml, element + 1);
}

void xml_comment(struct xml *xml, const char *text) {
    xmlTextWriterWriteComment(xml->writer, (const xmlChar *)text);
}

void xml_close(struct xml *xml) {
    xmlTextWriterEndElement(xml->writer);
}

void xml_add_text(struct xml *xml, struct text text) {
    xmlTextWriterWriteString(xml->writer, fit(xml, text));
}

void xml_leaf(struct xml *xml, const char *const *element, const char *text) {
    xml_open(xml, element);
    if (text)
        xml_add_text(xml, text_of(text));
    xml_close(xml);
}
