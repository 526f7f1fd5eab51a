#include "formats/time_reader.h"

#include <math.h>
#include <stdlib.h>

#define COMPACT_DATES_UNTIL INT64_C(21000101000000)

void time_reader_init(struct time_reader *reader, const struct read_options *options) {
    *reader = (struct time_reader){
        .unit = options->time_unit, .order = options->date_order, .last_date_ms = TIME_NONE};
    local_time_init(&reader->local, options->timezone);
}

void time_reader_destroy(struct time_reader *reader) {
    local_time_destroy(&reader->local);
}

static void apply_own_zone(struct time_reader *reader, int64_t *time_ms) {
    if (reader->local.zone)
        *time_ms = local_time_to_utc(&reader->local, *time_ms);
}

static bool time_of_day(int hour, int minute, int second, int fraction_ms, int64_t *of_day_ms) {
    *of_day_ms = ((hour * INT64_C(60) + minute) * 60 + second) * SECOND_MS + fraction_ms;
    return (hour < 24 || *of_day_ms == DAY_MS) && minute < 60 && second <= 60;
}

bool time_from_digits(int64_t digits, int64_t *time_ms) {
    for (int parts = 0; parts < 3 && digits > 0 && digits < COMPACT_DATES_FROM; parts++)
        digits *= 100;
    int date = (int)(digits / 1000000), clock = (int)(digits % 1000000);
    int64_t of_day_ms;
    if (digits < COMPACT_DATES_FROM || digits >= COMPACT_DATES_UNTIL ||
        !time_from_date(date / 10000, date / 100 % 100, date % 100, time_ms) ||
        !time_of_day(clock / 10000, clock / 100 % 100, clock % 100, 0, &of_day_ms))
        return false;
    *time_ms += of_day_ms;
    return true;
}

static bool read_digits(struct time_reader *reader, const struct value *value, int64_t *time_ms) {
    int64_t tenths;
    if (!value_rescale(value, 1, &tenths) || tenths % 10 != 0 ||
        !time_from_digits(tenths / 10, time_ms))
        return false;
    apply_own_zone(reader, time_ms);
    return true;
}

static bool read_spreadsheet_days(struct time_reader *reader, const struct value *value,
                                  int64_t *time_ms) {
    enum {
        EPOCH_DAY = 25569,
        PLACES = 11
    };
    int64_t scaled;
    if (!value_rescale(value, PLACES, &scaled))
        return false;
    *time_ms = llround(((double)scaled / (double)powers_of_ten[PLACES] - EPOCH_DAY) * DAY_MS);
    apply_own_zone(reader, time_ms);
    return true;
}

static bool read_epoch(struct time_reader *reader, const struct value *value, int64_t *time_ms) {
    int64_t whole;
    const char *exponent = value->tag == VALUE_NUMERAL || value->tag == VALUE_TEXT
                               ? memmem(value->text.bytes, value->text.length, "E+", 2)
                               : NULL;
    if (exponent && exponent - value->text.bytes <= (ptrdiff_t)strlen("1.70000")) {
        reader->problem = "has been rounded by a spreadsheet; save the column with all its digits";
        return false;
    }
    if (reader->unit == TIME_UNIT_DAYS)
        return read_spreadsheet_days(reader, value, time_ms);
    if (reader->unit == TIME_UNIT_DATE)
        return read_digits(reader, value, time_ms);
    if (!value_rescale(value, 0, &whole))
        return false;
    int64_t per_ms = reader->unit == TIME_UNIT_NS   ? 1000000
                     : reader->unit == TIME_UNIT_US ? 1000
                                                    : 1;
    *time_ms = whole / per_ms - (whole % per_ms < 0);
    reader->problem = "is outside the years 0 to 9999; name its unit with --time-unit";
    if (reader->unit == TIME_UNIT_S ||
        (reader->unit == TIME_UNIT_AUTO && llabs(whole) < EPOCH_MS_FROM))
        return value_rescale(value, 3, time_ms);
    return true;
}

/* Functions that take a `struct text *rest` consume what they read from its front. */
static bool take_word(struct text *rest, const char *word) {
    size_t length = strlen(word);
    if (rest->length < length || (*rest->bytes | 0x20) != *word ||
        g_ascii_strncasecmp(rest->bytes, word, length) != 0)
        return false;
    *rest = text_after(*rest, length);
    return true;
}

/* Returns how many digits it took. */
static inline size_t take_digits(struct text *rest, size_t most, int *number) {
    size_t count = 0;
    int sum = 0;
    for (most = MIN(most, rest->length); count < most; count++) {
        unsigned digit = (unsigned)(rest->bytes[count] - '0');
        if (digit > 9)
            break;
        sum = sum * 10 + (int)digit;
    }
    *number = sum;
    *rest = text_after(*rest, count);
    return count;
}

static bool take_month_name(struct text *rest, int *month) {
    static const char *const names[] = {"jan", "feb", "mar", "apr", "may", "jun",
                                        "jul", "aug", "sep", "oct", "nov", "dec"};
    for (*month = 1; *month <= 12; ++*month)
        if (take_word(rest, names[*month - 1])) {
            while (rest->length > 0 && g_ascii_isalpha(*rest->bytes))
                *rest = text_after(*rest, 1);
            return true;
        }
    return false;
}

static inline char take_date_separator(struct text *rest) {
    if (rest->length == 0)
        return '\0';
    char separator = *rest->bytes;
    if (separator != '-' && separator != '/' && separator != '.' && separator != ' ' &&
        separator != ',')
        return '\0';
    *rest = text_after(*rest, 1);
    text_take(rest, ' ');
    return separator;
}

/* Swaps a pair that was read day first, if it is not. */
static bool settle_order(struct time_reader *reader, char separator, int *day, int *month) {
    enum date_order order = reader->order;
    if (order == DATE_ORDER_AUTO) {
        if (*day == *month) {
            reader->symmetric_dates++;
        } else if (*month > 12) {
            order = DATE_ORDER_MDY;
            reader->month_first_dates++;
        } else if (*day > 12 || separator == '.') {
            reader->day_first_dates++;
        } else {
            reader->ambiguous_dates++;
            reader->problem = "may be day first or month first; pass --date-order dmy or mdy";
            return false;
        }
    }
    if (order == DATE_ORDER_MDY) {
        int first = *day;
        *day = *month;
        *month = first;
    }
    return true;
}

static bool take_date(struct time_reader *reader, struct text *rest, int64_t *time_ms) {
    int year, month, day;
    size_t first_digits = take_digits(rest, 4, &day);
    if (first_digits == 4) {
        year = day;
        take_date_separator(rest);
        take_digits(rest, 2, &month);
        take_date_separator(rest);
        take_digits(rest, 2, &day);
        return time_from_date(year, month, day, time_ms);
    }
    char separator = take_date_separator(rest);
    bool named = take_month_name(rest, &month);
    if (named && first_digits == 0) {
        take_date_separator(rest);
        take_digits(rest, 2, &day);
    } else if (!named && (!separator || !take_digits(rest, 2, &month))) {
        return false;
    }
    take_date_separator(rest);
    size_t year_digits = take_digits(rest, 4, &year);
    if (year_digits == 2 && !named && reader->order == DATE_ORDER_AUTO && separator != '.') {
        reader->problem = "has a two-digit year; pass --date-order dmy or mdy";
        return false;
    }
    if (year_digits == 2)
        year += year < 69 ? 2000 : 1900; /* As POSIX has it. */
    return (year_digits == 2 || year_digits == 4) &&
           (named || settle_order(reader, separator, &day, &month)) &&
           time_from_date(year, month, day, time_ms);
}

static bool take_clock(struct text *rest, int64_t *of_day_ms) {
    int hour, minute, second = 0, fraction = 0, beyond;
    if (!take_digits(rest, 2, &hour))
        return false;
    bool colons = text_take(rest, ':');
    if (take_digits(rest, 2, &minute) != 2)
        return false;
    if (colons ? text_take(rest, ':') : rest->length > 0 && g_ascii_isdigit(*rest->bytes))
        if (take_digits(rest, 2, &second) != 2)
            return false;
    if (text_take(rest, '.') || text_take(rest, ',')) {
        size_t places = take_digits(rest, 3, &fraction);
        fraction *= (int)powers_of_ten[3 - places];
        take_digits(rest, 9, &beyond);
    }
    text_take(rest, ' ');
    bool afternoon = take_word(rest, "pm");
    if (afternoon || take_word(rest, "am")) {
        if (hour < 1 || hour > 12)
            return false;
        hour = hour % 12 + 12 * afternoon;
        text_take(rest, ' ');
    }
    return time_of_day(hour, minute, second, fraction, of_day_ms);
}

static bool take_zone(struct time_reader *reader, struct text *rest, int64_t *time_ms) {
    if (rest->length == 0)
        apply_own_zone(reader, time_ms);
    if (!take_word(rest, "z") && !take_word(rest, "utc"))
        take_word(rest, "gmt");
    int sign = text_take(rest, '+') ? 1 : text_take(rest, '-') ? -1 : 0, hours, minutes;
    if (sign == 0)
        return true;
    if (!take_digits(rest, 2, &hours))
        return false;
    text_take(rest, ':');
    take_digits(rest, 2, &minutes);
    *time_ms -= sign * (hours * INT64_C(60) + minutes) * MINUTE_MS;
    return hours <= 18 && minutes < 60;
}

enum {
    DATE_BYTES = sizeof "2021-09-07" - 1
};

/* What follows a date. */
static bool add_clock(struct time_reader *reader, struct text rest, int64_t *time_ms) {
    int64_t of_day_ms = 0;
    bool has_comma = text_take(&rest, ',');
    if (text_take(&rest, 'T') || text_take(&rest, ' ') || text_take(&rest, 't') ||
        (has_comma && rest.length > 0 && g_ascii_isdigit(*rest.bytes))) {
        text_take(&rest, ' ');
        if (!take_clock(&rest, &of_day_ms))
            return false;
    }
    *time_ms += of_day_ms;
    return take_zone(reader, &rest, time_ms) && rest.length == 0;
}

static bool read_calendar(struct time_reader *reader, struct text text, int64_t *time_ms) {
    struct text rest = text;
    size_t votes = reader->day_first_dates + reader->month_first_dates + reader->symmetric_dates;
    if (!take_date(reader, &rest, time_ms))
        return false;
    reader->has_read_date = true;
    /* A date that says something about the order must be counted each time. */
    if (text.length - rest.length == DATE_BYTES && rest.length > 0 &&
        votes == reader->day_first_dates + reader->month_first_dates + reader->symmetric_dates) {
        reader->last_date[0] = load_word(text.bytes);
        reader->last_date[1] = load_word(text.bytes + DATE_BYTES - 7);
        reader->last_date_ms = *time_ms;
    }
    return add_clock(reader, rest, time_ms);
}

static bool has_last_date(const struct time_reader *reader, struct text text) {
    return text.length > DATE_BYTES && load_word(text.bytes) == reader->last_date[0] &&
           load_word(text.bytes + DATE_BYTES - 7) == reader->last_date[1] &&
           reader->last_date_ms != TIME_NONE;
}

/* Whether text has anything that no number has: a colon, a slash, a letter or an inner dash. */
static bool looks_like_date(struct text text) {
    size_t points = 0;
    for (size_t i = 1; i < text.length; i++) {
        char character = text.bytes[i];
        if ((character | 0x20) == 'e' && g_ascii_isdigit(text.bytes[i - 1]))
            return false;
        points += character == '.';
        if (points > 1 || !(g_ascii_isdigit(character) || character == '.' || character == ','))
            return true;
    }
    return false;
}

bool time_read_slowly(struct time_reader *reader, const struct value *value, int64_t *time_ms) {
    reader->problem = "is not a date or an epoch time";
    if (value->tag == VALUE_INSTANT)
        return time_is_valid(*time_ms = value->number);
    struct text text = text_trim(value->text);
    if (value->tag == VALUE_TEXT && has_last_date(reader, text)) {
        *time_ms = reader->last_date_ms;
        return add_clock(reader, text_after(text, DATE_BYTES), time_ms) && time_is_valid(*time_ms);
    }
    if (text.length == strlen("20210907120000") && reader->unit == TIME_UNIT_AUTO &&
        !memchr(text.bytes, '.', text.length) && read_digits(reader, value, time_ms))
        return true;
    bool read = value->tag == VALUE_TEXT && looks_like_date(text)
                    ? read_calendar(reader, text, time_ms)
                    : read_epoch(reader, value, time_ms);
    return read && time_is_valid(*time_ms);
}

bool time_read_typed(struct text text, int64_t *time_ms) {
    struct time_reader reader;
    struct value value = value_text(text);
    time_reader_init(&reader, &(struct read_options){0});
    bool is_time = (text.length == strlen("20210907") || text.length == strlen("202109071200")) &&
                   read_digits(&reader, &value, time_ms);
    is_time = is_time || time_read(&reader, &value, time_ms);
    time_reader_destroy(&reader);
    return is_time;
}
