#include "filter/functions.h"

#include "core/arithmetic.h"
#include "core/limits.h"
#include "filter/unicode.h"
#include "formats/json_scan.h"

/* An argument as text, with the room that its spelling may need. */
struct spelled {
    struct text text;
    char room[MAX((int)NUMBER_TEXT_BYTES, (int)TIME_TEXT_BYTES)];
};

static bool spell(const struct call *call, size_t index, struct spelled *spelled) {
    const struct datum *datum = &call->arguments[index];
    if (datum->kind == DATUM_TIME) {
        spelled->text = text_between(spelled->room, time_write(spelled->room, datum->time_ms));
        spelled->text = datum->is_date ? text_take_until(&spelled->text, 'T') : spelled->text;
    } else if (datum->kind == DATUM_TEXT || datum->kind == DATUM_JSON) {
        spelled->text = datum->text;
    } else {
        return datum_as_text(datum, spelled->room, &spelled->text);
    }
    return true;
}

/* Nested calls could otherwise double it again and again. */
static bool has_outgrown(const struct call *call) {
    return call->room->len > LIMIT_RECORD_BYTES;
}

static struct datum text_in_room(const struct call *call) {
    return has_outgrown(call) ? DATUM_UNKNOWN : datum_text(buffer_text(call->room), TEXT_OF_FIELD);
}

static struct datum convert(const struct call *call, void (*append)(GString *, struct text)) {
    struct spelled given;
    if (!spell(call, 0, &given))
        return DATUM_UNKNOWN;
    append(call->room, given.text);
    return text_in_room(call);
}

static struct datum to_text(const struct call *call) {
    return convert(call, buffer_append);
}

static struct datum lower(const struct call *call) {
    return convert(call, text_lower_case);
}

static struct datum upper(const struct call *call) {
    return convert(call, text_upper_case);
}

static void append_trimmed(GString *out, struct text text) {
    buffer_append(out, text_trim_spaces(text));
}

static struct datum trim(const struct call *call) {
    return convert(call, append_trimmed);
}

static void append_alphanumeric(GString *out, struct text text) {
    char *kept = buffer_reserve(out, text.length + WORDS_PADDING);
    text_blank_between_words(out, text);
    for (const char *at = kept, *end = kept + text.length; at < end; at++) {
        *kept = *at;
        kept += *at != ' ';
    }
    buffer_commit(out, kept);
}

static struct datum alphanumeric(const struct call *call) {
    return convert(call, append_alphanumeric);
}

static struct datum concat(const struct call *call) {
    struct spelled given;
    for (size_t i = 0; i < call->count && !has_outgrown(call); i++)
        if (spell(call, i, &given))
            buffer_append(call->room, given.text);
    return text_in_room(call);
}

/* Any that is beyond all lengths of text counts as just beyond them. */
static bool read_whole(const struct datum *datum, int64_t *whole) {
    struct number number;
    if (!datum_as_number(datum, &number))
        return false;
    double real = number_real(&number);
    *whole = (int64_t)CLAMP(real, -0x1p40, 0x1p40);
    return real == trunc(real);
}

static const char *check_whole(size_t index, const struct datum *literal) {
    return index == 0 || read_whole(literal, &(int64_t){0}) ? NULL : "a whole number";
}

static struct datum substring(const struct call *call) {
    struct spelled given;
    int64_t start, count = INT64_C(1) << 41;
    if (!spell(call, 0, &given) || !read_whole(&call->arguments[1], &start) ||
        (call->count > 2 && !read_whole(&call->arguments[2], &count)) || count < 0)
        return DATUM_UNKNOWN;
    int64_t first = start < 0 ? (int64_t)text_count_characters(given.text) + start : start - 1;
    struct text rest = text_skip_characters(given.text, (size_t)MAX(first, 0));
    struct text after = text_skip_characters(rest, (size_t)MAX(count + MIN(first, 0), 0));
    buffer_append(call->room, text_between(rest.bytes, after.bytes));
    return text_in_room(call);
}

static struct datum replace(const struct call *call) {
    struct spelled given, old, new;
    if (!spell(call, 0, &given) || !spell(call, 1, &old) || !spell(call, 2, &new))
        return DATUM_UNKNOWN;
    struct text rest = given.text;
    for (const char *found;
         old.text.length > 0 && !has_outgrown(call) &&
         (found = memmem(rest.bytes, rest.length, old.text.bytes, old.text.length));) {
        buffer_append(call->room, text_between(rest.bytes, found));
        buffer_append(call->room, new.text);
        rest = text_between(found + old.text.length, text_end(rest));
    }
    buffer_append(call->room, rest);
    return text_in_room(call);
}

static struct datum char_length(const struct call *call) {
    struct spelled given;
    return spell(call, 0, &given) ? datum_number(number_exact(text_count_characters(given.text), 0))
                                  : DATUM_UNKNOWN;
}

static struct datum to_number(const struct call *call) {
    const struct datum *given = call->arguments;
    struct number number;
    if (datum_has_truth(given))
        return datum_number(number_exact(datum_is(given, true), 0));
    if (given->kind == DATUM_TIME)
        return datum_number(number_exact(given->time_ms, 3));
    if (given->kind == DATUM_TEXT && number_parse(text_trim(given->text), true, &number))
        return number.places == NUMBER_INEXACT ? datum_real(number.real) : datum_number(number);
    return given->kind == DATUM_NUMBER ? *given : DATUM_UNKNOWN;
}

static struct datum round_by(const struct call *call, enum rounding rounding) {
    struct number number;
    int64_t places = 0;
    if (!datum_as_number(call->arguments, &number) ||
        (call->count > 1 && !read_whole(&call->arguments[1], &places)))
        return DATUM_UNKNOWN;
    number = number_round(number, (int)CLAMP(places, -DECIMAL_DIGITS, DECIMAL_DIGITS), rounding);
    return number.places == NUMBER_INEXACT ? datum_real(number.real) : datum_number(number);
}

static struct datum round_nearest(const struct call *call) {
    return round_by(call, ROUNDING_NEAREST);
}

static struct datum round_down(const struct call *call) {
    return round_by(call, ROUNDING_DOWN);
}

static struct datum round_up(const struct call *call) {
    return round_by(call, ROUNDING_UP);
}

static struct datum absolute(const struct call *call) {
    struct number number;
    if (!datum_as_number(call->arguments, &number))
        return DATUM_UNKNOWN;
    return number.places == NUMBER_INEXACT
               ? datum_real(fabs(number.real))
               : datum_number(number_exact(ABS(number.digits), number.places));
}

static struct datum coalesce(const struct call *call) {
    size_t i = 0;
    while (i + 1 < call->count && call->arguments[i].kind == DATUM_NULL)
        i++;
    return call->arguments[i];
}

static struct datum null_if(const struct call *call) {
    const struct datum *given = call->arguments;
    return datum_compare(given, given + 1) == ORDER_EQUAL ? DATUM_UNKNOWN : *given;
}

static struct datum choose(const struct call *call) {
    size_t i = 0;
    for (; i + 1 < call->count; i += 2)
        if (datum_is(&call->arguments[i], true))
            return call->arguments[i + 1];
    return i < call->count ? call->arguments[i] : DATUM_UNKNOWN;
}

static const char *check_condition(size_t index, const struct datum *literal) {
    return index > 0 || literal->kind == DATUM_BOOLEAN || literal->kind == DATUM_NULL
               ? NULL
               : "a condition";
}

static struct datum json_get(const struct call *call) {
    struct spelled json, name;
    struct value member;
    size_t count;
    int64_t index;
    if (!spell(call, 0, &json) || !spell(call, 1, &name))
        return DATUM_UNKNOWN;
    if (json_read_member(json.text, name.text, call->room, &member))
        return datum_of_value(&member);
    const struct value *elements = json_read_array(json.text, call->room, &count);
    if (!elements || !read_whole(&call->arguments[1], &index))
        return DATUM_UNKNOWN;
    index += index < 0 ? (int64_t)count : 0;
    return (uint64_t)index < count ? datum_of_value(&elements[index]) : DATUM_UNKNOWN;
}

static struct datum to_time(const struct call *call) {
    struct datum time;
    return datum_as_time(call->arguments, &time) ? time : DATUM_UNKNOWN;
}

/* A fixed length, or else how much of an ISO date stays. */
struct time_step {
    const char *name;
    int64_t length_ms, origin_ms;
    size_t date_bytes;
};

static bool read_time_step(const struct datum *given, struct time_step *step) {
    static const struct time_step steps[] = {
        {"second", SECOND_MS},
        {"minute", MINUTE_MS},
        {"hour", HOUR_MS},
        {"day", DAY_MS},
        {"week", 7 * (int64_t)DAY_MS, 4 * (int64_t)DAY_MS}, /* From a Monday. */
        {"month", .date_bytes = sizeof "2021-09" - 1},
        {"year", .date_bytes = sizeof "2021" - 1},
    };
    for (size_t i = 0; given->kind == DATUM_TEXT && i < G_N_ELEMENTS(steps); i++)
        if (given->text.length == strlen(steps[i].name) &&
            g_ascii_strncasecmp(given->text.bytes, steps[i].name, given->text.length) == 0) {
            *step = steps[i];
            return true;
        }
    struct number seconds;
    double length_ms = datum_as_number(given, &seconds) ? number_real(&seconds) * SECOND_MS : 0;
    *step = (struct time_step){.length_ms = llround(CLAMP(length_ms, 0, DURATION_FOREVER_MS))};
    return step->length_ms > 0;
}

static const char *check_time_step(size_t index, const struct datum *literal) {
    return index > 0 || read_time_step(literal, &(struct time_step){0})
               ? NULL
               : "seconds, or 'second', 'minute', 'hour', 'day', 'week', 'month' or 'year'";
}

static struct datum truncate_time(const struct call *call) {
    struct time_step step;
    struct datum time;
    if (!read_time_step(call->arguments, &step) || !datum_as_time(&call->arguments[1], &time))
        return DATUM_UNKNOWN;
    if (step.length_ms == 0) {
        char whole[TIME_TEXT_BYTES], first[] = "0000-01-01T00:00:00Z";
        time_write(whole, time.time_ms);
        struct datum start =
            datum_text(text_of(memcpy(first, whole, step.date_bytes)), TEXT_QUOTED);
        return datum_as_time(&start, &time) ? time : DATUM_UNKNOWN;
    }
    int64_t start_ms =
        step.origin_ms + floor_to_multiple(time.time_ms - step.origin_ms, step.length_ms);
    return time_is_valid(start_ms) ? datum_time(start_ms) : DATUM_UNKNOWN;
}

const struct scalar_function scalar_functions[] = {
    {"LOWER", 1, 1, DATUM_TEXT, lower},
    {"UPPER", 1, 1, DATUM_TEXT, upper},
    {"TRIM", 1, 1, DATUM_TEXT, trim},
    {"ALPHANUMERIC", 1, 1, DATUM_TEXT, alphanumeric},
    {"CONCAT", 1, SIZE_MAX, DATUM_TEXT, concat},
    {"SUBSTRING", 2, 3, DATUM_TEXT, substring, check_whole},
    {"REPLACE", 3, 3, DATUM_TEXT, replace},
    {"CHAR_LENGTH", 1, 1, DATUM_NUMBER, char_length},
    {"ROUND", 1, 2, DATUM_NUMBER, round_nearest, check_whole},
    {"FLOOR", 1, 2, DATUM_NUMBER, round_down, check_whole},
    {"CEIL", 1, 2, DATUM_NUMBER, round_up, check_whole},
    {"ABS", 1, 1, DATUM_NUMBER, absolute},
    {"COALESCE", 1, SIZE_MAX, DATUM_NULL, coalesce},
    {"NULLIF", 2, 2, DATUM_NULL, null_if},
    {"IF", 2, SIZE_MAX, DATUM_NULL, choose, check_condition},
    {"JSON_GET", 2, 2, DATUM_NULL, json_get},
    {"DATE_TRUNC", 2, 2, DATUM_TIME, truncate_time, check_time_step},
    {"TO_NUMBER", 1, 1, DATUM_NUMBER, to_number},
    {"TO_TEXT", 1, 1, DATUM_TEXT, to_text},
    {"TO_TIME", 1, 1, DATUM_TIME, to_time},
    {0},
};
