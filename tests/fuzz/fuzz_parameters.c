/* A request's query, and each of its values as a box and as a span of time. */
#include "tests/fuzz/support.h"
#include "web/ogc/place_and_time.h"
#include "web/query_string.h"

static void read_value(const char *value) {
    struct error error;
    struct time_span span;
    struct filter *filter = NULL;
    double sides[4];
    const char *rest;
    if (time_span_parse(value, &span, &error))
        g_assert(span.first_ms <= span.last_ms);
    if (numbers_parse(value, sides, G_N_ELEMENTS(sides), &rest) == G_N_ELEMENTS(sides))
        g_assert(filter_add_box(&filter, sides, &error) == (sides[1] <= sides[3]));
    filter_free(filter);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autoptr(GPtrArray) query = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *token = NULL;
    struct error error;
    query_string_parse(input_text(bytes, length), query, &token, &error);
    for (guint i = 0; i < query->len; i++) {
        struct text value = text_of(query->pdata[i]);
        text_take_until(&value, '=');
        read_value(value.bytes);
    }
    return 0;
}
