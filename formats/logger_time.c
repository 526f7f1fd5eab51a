#include "formats/logger_time.h"

#include "formats/number_scan.h"

enum {
    MOST_PREFIX_BYTES = 64,
    EARLIEST_EPOCH_S = 100000000,
};

bool logger_prefix_fits(struct text prefix) {
    return prefix.length <= MOST_PREFIX_BYTES &&
           text_count(prefix, ',') + text_count(prefix, ';') <= 2;
}

int64_t logger_epoch_ms(struct text text) {
    struct value number;
    int64_t thousandths;
    if (number_scan(text.bytes, '.', &number) != text_end(text) ||
        !value_rescale(&number, 3, &thousandths) ||
        thousandths < (int64_t)EARLIEST_EPOCH_S * SECOND_MS)
        return TIME_NONE;
    int64_t time_ms =
        thousandths < EPOCH_MS_FROM * SECOND_MS ? thousandths : thousandths / SECOND_MS;
    return time_is_valid(time_ms) ? time_ms : TIME_NONE;
}

bool logger_time_read(struct intake *intake, struct text prefix, struct text record,
                      int64_t *time_ms) {
    *time_ms = TIME_NONE;
    while (prefix.length > 0 && !g_ascii_isalnum(*prefix.bytes))
        prefix = text_after(prefix, 1);
    while (prefix.length > 0 && !g_ascii_isalnum(text_end(prefix)[-1]))
        prefix.length--;
    if (prefix.length == 0 || !g_ascii_isdigit(*prefix.bytes))
        return true;
    struct value value;
    value_from_untyped(prefix, '.', &value);
    if (value_is_decimal(&value) && value.number < EARLIEST_EPOCH_S)
        return true; /* A line's number. */
    if (time_read(&intake->times, &value, time_ms))
        return true;
    /* A station's name may follow the time. */
    struct value first = value;
    while (first.text.length > 0 && !strchr(" ,;\t", text_end(first.text)[-1]))
        first.text.length--;
    bool has_name = first.text.length > 1 &&
                    !memchr(text_end(first.text), ':', value.text.length - first.text.length);
    first.text.length -= has_name;
    first.tag = VALUE_TEXT;
    if (has_name && time_read(&intake->times, &first, time_ms))
        return true;
    intake_reject_time(intake, &value, record);
    return false;
}
