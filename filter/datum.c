#include "filter/datum.h"

#include "core/value_order.h"
#include "formats/time_reader.h"

enum {
    DATE_BYTES = sizeof "2021-09-07" - 1
};

struct datum datum_of_value(const struct value *value) {
    if (value_is_decimal(value))
        return datum_number(number_exact(value->number, (int)(value->tag - VALUE_DECIMAL)));
    struct datum datum = {.kind = DATUM_NUMBER, .text = value->text};
    switch (value->tag) {
    case VALUE_BOOLEAN:
        return datum_boolean(value->number);
    case VALUE_TEXT:
        return datum_text(value->text, TEXT_OF_FIELD);
    case VALUE_NUMERAL:
        return number_parse(value->text, true, &datum.number)
                   ? datum
                   : datum_text(value->text, TEXT_OF_FIELD);
    case VALUE_JSON:
        return (struct datum){.kind = DATUM_JSON, .text = value->text};
    case VALUE_INSTANT:
        return datum_time(value->number);
    default:
        return DATUM_UNKNOWN;
    }
}

bool datum_spells(const struct datum *datum, bool truth) {
    struct text word = text_of(truth ? "true" : "false");
    return datum->kind == DATUM_TEXT && datum->origin != TEXT_OF_ID &&
           datum->text.length == word.length &&
           g_ascii_strncasecmp(datum->text.bytes, word.bytes, word.length) == 0;
}

bool datum_as_number(const struct datum *datum, struct number *number) {
    if (datum->kind == DATUM_TEXT)
        return number_of_text(datum->text, number);
    if (datum->kind == DATUM_NUMBER)
        *number = datum->number;
    return datum->kind == DATUM_NUMBER;
}

bool datum_as_text(const struct datum *datum, char room[NUMBER_TEXT_BYTES], struct text *text) {
    if (datum->kind == DATUM_BOOLEAN)
        *text = text_of(datum->boolean ? "true" : "false");
    else if (datum->kind != DATUM_NUMBER && datum->kind != DATUM_TEXT)
        return false;
    else
        *text = datum->text.bytes ? datum->text : number_spell(&datum->number, room);
    return true;
}

bool datum_starts_like_date(const struct datum *datum) {
    return datum->kind == DATUM_TEXT && datum->origin == TEXT_OF_FIELD &&
           datum->text.length >= DATE_BYTES && datum->text.bytes[4] == '-';
}

bool datum_as_time(const struct datum *datum, struct datum *time) {
    if (datum->kind == DATUM_TIME) {
        *time = *datum;
        return true;
    }
    char room[NUMBER_TEXT_BYTES];
    struct value value = {.tag = VALUE_TEXT};
    struct time_reader reader;
    int64_t time_ms;
    time_reader_init(&reader, &(struct read_options){0});
    bool is_time = datum_as_text(datum, room, &value.text) &&
                   (datum->origin == TEXT_QUOTED ? time_read_typed(value.text, &time_ms)
                                                 : time_read(&reader, &value, &time_ms));
    time_reader_destroy(&reader);
    if (!is_time)
        return false;
    bool is_date = datum_starts_like_date(datum) && value.text.length == DATE_BYTES;
    *time = datum_time(time_ms);
    time->is_date = is_date;
    return true;
}

bool datum_text_is_numeric(const struct datum *text, struct number *number) {
    if (text->origin == TEXT_OF_ID || !datum_as_number(text, number))
        return false;
    char room[NUMBER_TEXT_BYTES];
    return text->origin == TEXT_OF_FIELD || text_equal(text->text, number_spell(number, room));
}

static enum order order_of(int64_t difference) {
    return difference < 0 ? ORDER_LESS : difference > 0 ? ORDER_GREATER : ORDER_EQUAL;
}

static enum order compare_as_times(const struct datum *a, const struct datum *b) {
    struct datum x, y;
    if (!datum_as_time(a, &x) || !datum_as_time(b, &y))
        return ORDER_UNKNOWN;
    if (x.is_date == y.is_date)
        return order_of(x.time_ms - y.time_ms);
    /* Counted from a midnight before any time, so that division rounds down. */
    const int64_t origin_ms = 16 * TIME_MIN_MS;
    return order_of((x.time_ms - origin_ms) / DAY_MS - (y.time_ms - origin_ms) / DAY_MS);
}

static enum order compare_as_texts(const struct datum *a, const struct datum *b) {
    char rooms[2][NUMBER_TEXT_BYTES];
    struct text x, y;
    if (!datum_as_text(a, rooms[0], &x) || !datum_as_text(b, rooms[1], &y))
        return ORDER_UNKNOWN;
    return order_of(text_order(x, y));
}

enum order datum_compare(const struct datum *a, const struct datum *b) {
    if (a->kind == DATUM_NUMBER && b->kind == DATUM_NUMBER)
        return order_of(number_compare(&a->number, &b->number));
    if (a->kind == DATUM_TIME || b->kind == DATUM_TIME)
        return compare_as_times(a, b);
    if ((a->kind == DATUM_BOOLEAN || b->kind == DATUM_BOOLEAN) && datum_has_truth(a) &&
        datum_has_truth(b))
        return order_of(datum_is(a, true) - datum_is(b, true));
    if (a->kind != DATUM_NUMBER && b->kind != DATUM_NUMBER) {
        /* Two fields may write their times with different zones or fractions. */
        bool are_dated = datum_starts_like_date(a) && datum_starts_like_date(b);
        enum order order = are_dated ? compare_as_times(a, b) : ORDER_UNKNOWN;
        return order != ORDER_UNKNOWN ? order : compare_as_texts(a, b);
    }
    const struct datum *text = a->kind == DATUM_NUMBER ? b : a;
    struct number number;
    if (text->kind != DATUM_TEXT)
        return ORDER_UNKNOWN;
    if (datum_text_is_numeric(text, &number))
        return order_of(text == a ? number_compare(&number, &b->number)
                                  : number_compare(&a->number, &number));
    return text->origin == TEXT_OF_FIELD ? ORDER_UNKNOWN : compare_as_texts(a, b);
}

bool datum_same(const struct datum *a, const struct datum *b) {
    if (a->kind != b->kind)
        return datum_compare(a, b) == ORDER_EQUAL;
    switch (a->kind) {
    case DATUM_NULL:
        return true;
    case DATUM_JSON:
        return text_equal(a->text, b->text);
    case DATUM_GEOMETRY:
        return shape_equal(a->shape, b->shape);
    case DATUM_ARRAY:
    case DATUM_INTERVAL:
        for (size_t i = 0; a->count == b->count && i < a->count; i++)
            if (!datum_same(&a->elements[i], &b->elements[i]))
                return false;
        return a->count == b->count;
    default:
        return datum_compare(a, b) == ORDER_EQUAL;
    }
}
