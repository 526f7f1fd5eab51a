/* A filter in XML, with its GML; and the same bytes as a name and as text, which must come back. */
#include "filter/fes.h"
#include "tests/fuzz/support.h"

static void check_round_trip(const char *text) {
    g_autofree char *name = xml_name(text), *again = xml_name_text(name);
    g_assert(strcmp(again, text) == 0);
    g_autofree char *escaped = g_malloc0(XML_ESCAPE_BYTES * strlen(text) + 1);
    xml_write_text(escaped, text_of(text));
    g_autofree char *fast = g_strdup_printf("<%s>%s</%s>", name, escaped, name);
    g_autoptr(GString) slow = g_string_new(NULL);
    struct xml *xml = xml_start(slow);
    xml_leaf(xml, ELEMENT(name), text);
    xml_finish(xml);

    struct error error;
    g_autoptr(xmlDoc) ours = xml_read(text_of(fast), &error);
    g_autoptr(xmlDoc) theirs = xml_read(buffer_text(slow), &error);
    g_assert(ours && theirs);
    g_autofree char *our_text = xml_text_of(xmlDocGetRootElement(ours));
    g_autofree char *their_text = xml_text_of(xmlDocGetRootElement(theirs));
    g_assert(strcmp(our_text, their_text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct error error;
    struct text text = input_text(bytes, length);
    g_auto(GStrv) ids = NULL;
    struct filter *filter = fes_parse(text, CRS_LAT_LON, &ids, &error);
    g_assert(filter || (error.kind == ERROR_CONFIG && !ids));
    filter_free(filter);
    g_autofree char *start = g_strndup(text.bytes, MIN(text.length, 100));
    if (start && g_utf8_validate(start, -1, NULL))
        check_round_trip(start);
    return 0;
}
