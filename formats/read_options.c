#include "formats/read_options.h"

#include "formats/format.h"
#include "formats/local_time.h"

static bool parse_timezone(const char *text, void *name, struct error *error) {
    return (*(const char **)name = zone_name_of(text)) ||
           error_set(error, ERROR_CONFIG,
                     "must be a time zone such as Europe/Zurich, UTC or +10:30");
}

static bool parse_encoding(const char *text, void *name, struct error *error) {
    g_autofree char *converted = g_convert("", 0, "UTF-8", text, NULL, NULL, NULL);
    *(const char **)name = g_intern_string(text);
    return converted ||
           error_set(error, ERROR_CONFIG, "must be an encoding such as windows-1252 or utf-16");
}

bool read_options_are_plain(const struct read_options *options) {
    return options->is_plain || options->format == &text_format;
}

unsigned read_options_parts(const struct read_options *options) {
    return read_options_are_plain(options) ? PART_ALL & ~PART_POINT : PART_ALL;
}

#define AT(member) .offset = offsetof(struct read_options, member)

const struct option_spec read_option_table[] = {
    {"input_format", OPTION_CUSTOM, AT(format), .parse = format_parse, .placeholder = "FORMAT",
     .list_values = format_names,
     .help = "By default it is recognised from the first record or the name. With text, each line "
             "is a plain record with the field line."},
    {"plain", OPTION_FLAG, AT(is_plain),
     .help = "The records have no position. Only fields that are called id and t, or that are "
             "named as the id and the time, are taken for those."},
    {"id", OPTION_TEXT, AT(role_names[ROLE_ID]), .placeholder = "NAME",
     .help = "The field that holds the target's id, where no usual name fits."},
    {"time", OPTION_TEXT, AT(role_names[ROLE_TIME]), .placeholder = "NAME",
     .help = "The field that holds the time."},
    {"lon", OPTION_TEXT, AT(role_names[ROLE_LON]), .placeholder = "NAME",
     .help = "The field that holds the longitude."},
    {"lat", OPTION_TEXT, AT(role_names[ROLE_LAT]), .placeholder = "NAME",
     .help = "The field that holds the latitude."},
    {"columns", OPTION_TEXT, AT(columns), .placeholder = "id,t,lon,lat,...",
     .help = "Column names for CSV that has no header."},
    {"date_order", OPTION_CHOICE, AT(date_order), .default_text = "auto",
     .choices = (const char *[]){"auto", "dmy", "mdy", NULL},
     .help = "How to read 07/09/2021. With auto, the file's own dates must settle it."},
    {"timezone", OPTION_CUSTOM, AT(timezone), .parse = parse_timezone, .placeholder = "ZONE",
     .help = "The zone of times that name none. By default UTC, or for SBS what other clocks show "
             "it to be."},
    {"time_unit", OPTION_CHOICE, AT(time_unit), .default_text = "auto",
     .choices = (const char *[]){"auto", "s", "ms", "us", "ns", "days", "date", NULL},
     .help = "The unit of epoch times. With auto, seconds below 1e11 and milliseconds from there. "
             "Days are a spreadsheet's, and a date is such as 202109071200."},
    {"encoding", OPTION_CUSTOM, AT(encoding), .parse = parse_encoding, .placeholder = "NAME",
     .help = "The encoding of a file that is not UTF-8, such as windows-1252 or utf-16."},
    {0},
};
