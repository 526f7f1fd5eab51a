/* SBS-1 BaseStation messages. Each says a little about an aircraft, and one with a position is a
 * report of all that is known. */
#include "formats/csv_scan.h"
#include "formats/format.h"
#include "formats/logger_time.h"
#include "formats/number_scan.h"

enum cell {
    CELL_KIND,
    CELL_TYPE,
    CELL_HEX = 4,
    CELL_DATE = 6,
    CELL_LOGGED_DATE = 8,
    CELL_CALLSIGN = 10,
    CELL_ALTITUDE,
    CELL_SPEED,
    CELL_TRACK,
    CELL_LAT,
    CELL_LON,
    CELL_VERTICAL_RATE,
    CELL_SQUAWK,
    CELL_FIRST_FLAG,
    CELL_COUNT = CELL_FIRST_FLAG + 4,
};

/* Their order is stored, in memories. */
static const char *const fields[MEMORY_REMARKS + 1] = {
    "callsign", "altitude", "ground_speed", "track", "vertical_rate",
    "squawk",   "alert",    "emergency",    "spi",   "on_ground"};
static const uint8_t field_cells[MEMORY_REMARKS] = {
    CELL_CALLSIGN, CELL_ALTITUDE,   CELL_SPEED,          CELL_TRACK,          CELL_VERTICAL_RATE,
    CELL_SQUAWK,   CELL_FIRST_FLAG, CELL_FIRST_FLAG + 1, CELL_FIRST_FLAG + 2, CELL_FIRST_FLAG + 3};

enum {
    FORGET_AFTER_MS = 10 * MINUTE_MS,
    ZONE_STEP_MS = 15 * MINUTE_MS,
    ZONE_TOLERANCE_MS = 2 * MINUTE_MS,
    FURTHEST_ZONE_MS = 14 * HOUR_MS,
    CELL_ROOM = 128,
};

struct sbs_reader {
    struct intake *intake;
    struct layout layout;
    int64_t zone_ms; /* As last shown by another clock. */
    struct text cells[CELL_ROOM];
};

static bool is_kind(struct text text) {
    static const char *const kinds[] = {"MSG,", "MLAT,", "SEL,", "ID,", "AIR,", "STA,", "CLK,"};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (text_starts_with(text, kinds[i]))
            return true;
    return false;
}

/* Where the message starts, after whatever a logger put in front; or NULL. */
static const char *find_message(struct text line) {
    for (size_t at = 0; at < MIN(line.length, 80); at++)
        if (g_ascii_isupper(line.bytes[at]) && (at == 0 || !g_ascii_isalnum(line.bytes[at - 1])) &&
            is_kind(text_after(line, at)))
            return logger_prefix_fits((struct text){line.bytes, at}) ? line.bytes + at : NULL;
    return NULL;
}

/* Never zero, unless it is no address. A ~ in front marks one that is not ICAO's. */
static uint64_t address_of(struct text hex) {
    uint64_t address = text_take(&hex, '~') ? 3 : 1;
    for (size_t i = 0; i < hex.length; i++) {
        if (!g_ascii_isxdigit(hex.bytes[i]))
            return 0;
        address = address << 4 | (uint64_t)((hex.bytes[i] & 15) + 9 * (hex.bytes[i] > '9'));
    }
    return hex.length > 0 && hex.length <= 8 ? address : 0;
}

/* What a spreadsheet has saved counts too, so that its error is about SBS. */
static bool is_message(struct text line) {
    static const char *const resaved[] = {"MSG;", "MSG\t", "MSG, ", "\"MSG\""};
    for (size_t i = 0; i < G_N_ELEMENTS(resaved); i++)
        if (text_starts_with(line, resaved[i]) && line.length > 8 &&
            g_ascii_isdigit(line.bytes[strlen(resaved[i]) +
                                       (*line.bytes == '"') * (1 + (line.bytes[6] == '"'))]))
            return true;
    const char *start = find_message(line);
    struct text rest = start ? text_between(start, text_end(line)) : text_of(""), hex = rest;
    bool is_transmission = text_starts_with(rest, "M");
    for (int cell = 0; cell <= CELL_HEX; cell++)
        hex = text_take_until(&rest, ',');
    return address_of(hex) && hex.length >= 6 &&
           text_count(rest, ',') >= (is_transmission ? CELL_LAT - CELL_HEX : 4) &&
           (*rest.bytes == ',' || g_ascii_isdigit(*rest.bytes));
}

static bool recognise_sbs(struct text head) {
    return format_find_line(head, is_message);
}

static void *open_sbs(struct intake *intake, struct text head, size_t *header_bytes,
                      struct error *error) {
    struct sbs_reader *reader = g_new0(struct sbs_reader, 1);
    reader->intake = intake;
    (void)head;
    *header_bytes = 0;
    if (!intake_fixed_layout(intake, fields, LAYOUT_AIRCRAFT, &reader->layout, error))
        g_clear_pointer(&reader, g_free);
    return reader;
}

static int64_t from_local_time(struct sbs_reader *reader, int64_t local_ms,
                               int64_t other_clock_ms) {
    if (reader->intake->reading.options->timezone || other_clock_ms == TIME_NONE)
        return local_ms;
    int64_t ahead_ms = local_ms - other_clock_ms;
    int64_t zone_ms = (ahead_ms + (ahead_ms < 0 ? -ZONE_STEP_MS : ZONE_STEP_MS) / 2) /
                      ZONE_STEP_MS * ZONE_STEP_MS;
    if (ABS(zone_ms) <= FURTHEST_ZONE_MS && ABS(ahead_ms - zone_ms) <= ZONE_TOLERANCE_MS)
        reader->zone_ms = zone_ms;
    return local_ms - reader->zone_ms;
}

static bool read_time(struct sbs_reader *reader, struct text prefix, struct text record,
                      int64_t *time_ms) {
    struct intake *intake = reader->intake;
    const struct text *pair =
        &reader->cells[reader->cells[CELL_DATE].length > 0 ? CELL_DATE : CELL_LOGGED_DATE];
    struct text date = pair[0], clock = pair[1];
    struct value whole = value_text(text_between(date.bytes, text_end(clock)));
    int64_t local_ms;
    *time_ms = TIME_NONE;
    if (prefix.length > 0 && !logger_time_read(intake, prefix, record, time_ms))
        return false;
    if (date.length == 0 || clock.length == 0)
        return true;
    if (!time_read(&intake->times, &whole, &local_ms)) {
        intake_reject_time(intake, &whole, record);
        return false;
    }
    *time_ms = from_local_time(reader, local_ms,
                               *time_ms != TIME_NONE ? *time_ms : intake->arrival.time_ms);
    return true;
}

static struct value read_field(enum cell cell, struct text text) {
    struct value value;
    if (cell >= CELL_FIRST_FLAG)
        return (struct value){VALUE_BOOLEAN, *text.bytes != '0'};
    if (cell != CELL_CALLSIGN && cell != CELL_SQUAWK) {
        text.length -= text_end(text)[-1] == 'H'; /* A height by satellite. */
        value_from_untyped(text, '.', &value);
        return value;
    }
    /* Some decoders pad with the character that stands for none. */
    while (text.length > 0 && (text_end(text)[-1] == ' ' || text_end(text)[-1] == '@'))
        text.length--;
    return text.length > 0 ? value_text(text) : (struct value){VALUE_NULL};
}

/* Notes what the message says, and with `values` gives all that is known. */
static void merge_fields(struct sbs_reader *reader, uint64_t address, size_t cell_count,
                         int64_t time_ms, struct value *values) {
    struct memory *memory =
        recall_find(reader->intake->reading.recall, memory_key(MEMORY_AIRCRAFT, address), true);
    time_ms = time_ms != TIME_NONE ? time_ms : reader->intake->arrival.time_ms;
    if (time_ms != TIME_NONE && time_ms > memory->heard_ms + FORGET_AFTER_MS &&
        memory->heard_ms != 0)
        memset(memory->remarks, 0, sizeof memory->remarks);
    memory->heard_ms = MAX(memory->heard_ms, time_ms);
    for (size_t i = 0; i < MEMORY_REMARKS; i++) {
        struct text text = reader->cells[field_cells[i]];
        struct value value = {VALUE_NULL};
        if (field_cells[i] < cell_count && text.length > 0) {
            value = read_field(field_cells[i], text);
            remark_note(&memory->remarks[i], &value, time_ms);
        }
        if (values)
            values[i] =
                value_is_missing(&value) ? remark_value(&memory->remarks[i], time_ms) : value;
    }
}

/* False if the intake will reject it, and so nothing else in the message can be trusted. */
static bool read_position(const struct text *cells, struct value *values) {
    value_from_untyped(cells[CELL_LON], '.', &values[ROLE_LON]);
    value_from_untyped(cells[CELL_LAT], '.', &values[ROLE_LAT]);
    return point_read(&values[ROLE_LON], &values[ROLE_LAT], &(struct point){0});
}

/* Some feeders leave out the empty cells at the end. A position that nothing follows may be cut. */
static bool has_enough_cells(const struct text *cells, size_t count) {
    return count > CELL_VERTICAL_RATE || (count >= CELL_CALLSIGN && count <= CELL_LAT &&
                                          !text_equal(cells[CELL_TYPE], text_of("2")) &&
                                          !text_equal(cells[CELL_TYPE], text_of("3")));
}

static void read_message(struct sbs_reader *reader, const char *start, size_t count,
                         struct text record) {
    struct intake *intake = reader->intake;
    const struct text *cells = reader->cells;
    bool is_transmission = *start == 'M';
    uint64_t address = count > CELL_HEX ? address_of(cells[CELL_HEX]) : 0;
    if (!is_transmission && (!address || count <= CELL_CALLSIGN ||
                             !(text_starts_with(cells[CELL_KIND], "ID") ||
                               text_starts_with(cells[CELL_KIND], "SEL")))) {
        intake_pass_over(intake, LOSS_NOT_A_REPORT);
        return;
    }
    if (is_transmission &&
        (!has_enough_cells(cells, count) || count > CELL_COUNT + 8 || !address)) {
        intake_reject(intake, LOSS_MALFORMED, record,
                      address || count <= CELL_HEX
                          ? "%zu fields, but an SBS message has 22"
                          : "%zu fields, of which the fifth is no aircraft's address",
                      count);
        return;
    }
    bool is_report = is_transmission && count > CELL_LON &&
                     (cells[CELL_LAT].length > 0 || cells[CELL_LON].length > 0);
    if (is_report && count > CELL_COUNT &&
        !memchr(cells[CELL_LAT].bytes, '.', cells[CELL_LAT].length)) {
        intake_reject(intake, LOSS_MALFORMED, record,
                      "%zu fields, but an SBS message has 22; it must not have decimal commas",
                      count);
        return;
    }
    struct value values[ROLE_END + MEMORY_REMARKS + 1];
    int64_t time_ms;
    if (!read_time(reader, text_between(record.bytes, start), record, &time_ms))
        return;
    values[ROLE_ID] = value_text(cells[CELL_HEX]);
    values[ROLE_TIME] = value_instant(time_ms);
    bool is_sound = !is_report || read_position(cells, values);
    if (is_sound && (intake_wants_fields(intake) || intake->reading.options->role_names[ROLE_ID]))
        merge_fields(reader, address, count, time_ms, is_report ? values + ROLE_END : NULL);
    if (!is_report)
        intake_pass_over(intake, LOSS_NOT_A_REPORT);
    else if (is_sound && position_is_unknown(&values[ROLE_LON], &values[ROLE_LAT]))
        intake_pass_over(intake, LOSS_NO_POSITION);
    else
        intake_record(intake, &reader->layout, values, record);
}

static void read_sbs(void *state, struct text block) {
    struct sbs_reader *reader = state;
    struct csv_row row = {.cells = reader->cells, .room = CELL_ROOM};
    bool is_utf8 = text_is_utf8(block);
    for (struct text rest = block; rest.length > 0;) {
        struct text line = text_take_until(&rest, '\n');
        const char *start = text_starts_with(line, "MSG,") ? line.bytes : find_message(line);
        if (!is_utf8 && !text_is_utf8(line)) {
            intake_reject(reader->intake, LOSS_NOT_UTF8, line, "the text is not UTF-8");
        } else if (start) {
            csv_split_line(',', start, &row);
            if (row.count > 0)
                read_message(reader, start, row.count, line);
            else
                intake_reject(reader->intake, LOSS_MALFORMED, line,
                              "far more fields than the 22 of an SBS message; each needs a line");
        } else if (text_trim(text_after(line, byte_order_mark_bytes(line))).length > 0 &&
                   *line.bytes != '#') {
            intake_reject(reader->intake, LOSS_MALFORMED, line,
                          "not an SBS message, whose fields have plain commas between them");
        }
    }
}

const struct format sbs_format = {
    .name = "sbs",
    .extensions = (const char *[]){"sbs", NULL},
    .recalls = true,
    .record_limit_bytes = LIMIT_RECORD_BYTES,
    .recognise = recognise_sbs,
    .open = open_sbs,
    .frame = frame_lines,
    .read = read_sbs,
    .close = g_free,
};
