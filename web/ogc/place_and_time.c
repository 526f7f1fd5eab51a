#include "web/ogc/place_and_time.h"

#include "core/time.h"
#include "filter/selection.h"
#include "filter/temporal.h"

bool filter_add_box(struct filter **filter, const double degrees[4], struct error *error) {
    double west = degrees[0], south = degrees[1], east = degrees[2], north = degrees[3];
    if (south > north)
        return error_set(error, ERROR_CONFIG, "the box's south, %g, is north of its north, %g",
                         south, north);
    g_autoptr(GString) text = g_string_new(NULL);
    if (south > 90 || north < -90 || (west > 180 && (west <= east || east < -180)) ||
        (east < -180 && west <= east)) {
        g_string_assign(text, "FALSE");
    } else {
        const double sides[] = {west > 180 ? -180 : MAX(west, -180), MAX(south, -90),
                                east < -180 ? 180 : MIN(east, 180), MIN(north, 90)};
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_assign(text, "BBOX(geom");
        for (size_t i = 0; i < G_N_ELEMENTS(sides); i++)
            g_string_append(g_string_append_c(text, ','),
                            g_ascii_dtostr(number, sizeof number, sides[i]));
        g_string_append_c(text, ')');
    }
    return filter_add(filter, text->str, error);
}

size_t numbers_parse(const char *text, double *numbers, size_t room, const char **rest) {
    size_t count = 0;
    for (char *end; count < room; text = end + (*end == ',')) {
        double number = g_ascii_strtod(text, &end);
        if (end == text || !isfinite(number))
            break;
        end += strspn(end, " ");
        if (*end && *end != ',')
            break;
        numbers[count++] = number;
    }
    *rest = text;
    return count;
}

static bool is_duration(const char *text) {
    return g_ascii_toupper(*text) == 'P';
}

/* Leaves an open end, or a duration, as it is. */
static bool parse_end(char *text, bool is_last, int64_t *time_ms) {
    struct error ignored;
    if (!*text || strcmp(text, "..") == 0 || is_duration(text))
        return true;
    /* A zone's plus sign becomes a space if the client does not escape it. */
    char *space = strrchr(text, ' ');
    if (space && memchr(text, ':', (size_t)(space - text)) && g_ascii_isdigit(space[1]))
        *space = '+';
    if (strlen(text) < strlen("2021-09-07") || text[4] != '-' ||
        !instant_parse(text, time_ms, &ignored))
        return false;
    *time_ms += is_last && strlen(text) == strlen("2021-09-07") ? DAY_MS - 1 : 0;
    return true;
}

static bool parse_ends(char *first, char *last, struct time_span *span) {
    if (!parse_end(first, false, &span->first_ms) || !parse_end(last, true, &span->last_ms))
        return false;
    if (is_duration(first))
        return g_ascii_isdigit(*last) &&
               (span->first_ms = span->last_ms, time_shift(&span->first_ms, text_of(first), -1));
    if (is_duration(last))
        return g_ascii_isdigit(*first) &&
               (span->last_ms = span->first_ms, time_shift(&span->last_ms, text_of(last), 1));
    return first != last || g_ascii_isdigit(*first);
}

bool time_span_parse(const char *text, struct time_span *span, struct error *error) {
    g_auto(GStrv) ends = g_strsplit(text, "/", 3);
    guint count = g_strv_length(ends);
    *span = (struct time_span){TIME_MIN_MS, TIME_MAX_MS};
    if (count < 1 || count > 2 ||
        !parse_ends(g_strstrip(ends[0]), g_strstrip(ends[count - 1]), span))
        return error_set(error, ERROR_CONFIG,
                         "\"%.80s\" must be a time such as 2021-09-07T12:00:00Z, or START/END "
                         "with .. for an open end",
                         text);
    return span->first_ms <= span->last_ms ||
           error_set(error, ERROR_CONFIG, "\"%.80s\" ends before it starts", text);
}
