#include "formats/intake.h"

#include "formats/geometry.h"
#include "geo/mend.h"

#include <stdarg.h>

enum {
    FLUSH_HEAP_BYTES = 1 << 20,
    /* A live report from the wrong zone is an hour ahead or more. A file is judged more leniently,
     * as it has no arrival times to go by. */
    LIVE_MISDATED_AFTER_MS = 50 * MINUTE_MS,
    FILE_MISDATED_AFTER_MS = DAY_MS,
};

void reader_ignore_loss(void *context, enum loss loss) {
    (void)context, (void)loss;
}

void reader_ignore_warning(void *context, const char *place, const char *cause) {
    (void)context, (void)place, (void)cause;
}

void intake_init(struct intake *intake, const struct reading *reading, struct locator locator) {
    *intake = (struct intake){
        .arrival = {.time_ms = TIME_NONE},
        .reading = *reading,
        .locator = locator,
        .column_round = 1,
        .names = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
        .geometry_name = {.claim = {ROLE_COUNT}, .text = GEOMETRY_FIELD},
    };
    for (enum role role = 0; role < ROLE_END; role++)
        intake->core_names[role] =
            (struct field_name){role_claim_of_reader(role), .text = role_own_names[role]};
    builder_init(&intake->builder,
                 (read_options_parts(reading->options) & ~PART_FIELDS) | reading->parts,
                 BATCH_ROWS);
    time_reader_init(&intake->times, reading->options);
    intake->times.local.arrival_ms = &intake->arrival.time_ms;
}

void intake_destroy(struct intake *intake) {
    builder_destroy(&intake->builder);
    time_reader_destroy(&intake->times);
    g_hash_table_unref(intake->names);
}

WIDE_LOOP static void mark_misdated(const int64_t *restrict times_ms, uint8_t *restrict flags,
                                    size_t count, int64_t after_ms) {
    for (size_t row = 0; row < count; row++)
        flags[row] = (flags[row] & (REPORT_END | REPORT_UNTIMED | REPORT_AIRCRAFT)) |
                     (times_ms[row] > after_ms ? REPORT_MISDATED : 0);
}

void intake_flush(struct intake *intake) {
    struct batch *batch = &intake->builder.batch;
    if (batch->count == 0)
        return;
    mark_misdated(batch->times_ms, batch->flags, batch->count,
                  clock_wall_ms() + (intake->arrival.time_ms == TIME_NONE
                                         ? FILE_MISDATED_AFTER_MS
                                         : LIVE_MISDATED_AFTER_MS));
    memset(batch->sources, intake->reading.source, batch->count);
    intake->reading.output.emit(intake->reading.output.context, batch);
    builder_clear(&intake->builder);
    intake->has_emitted = true;
}

void intake_reject(struct intake *intake, enum loss loss, struct text record, const char *format,
                   ...) {
    const struct reader_output *output = &intake->reading.output;
    intake->arrival.position++;
    if (intake->rejections++ > 0 && output->only_counts &&
        output->only_counts(output->context, loss))
        return;
    char cause[512], place[32];
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    intake->locator.locate(intake->locator.context, record, place, sizeof place);
    output->reject(output->context, loss, place, cause, record);
}

void intake_warn(struct intake *intake, const struct text *record, const char *cause) {
    const struct reader_output *output = &intake->reading.output;
    char place[32] = "";
    if (record)
        intake->locator.locate(intake->locator.context, *record, place, sizeof place);
    if (output->warn)
        output->warn(output->context, place, cause);
    else
        log_line("%s%s%s", place, *place ? ": " : "", cause);
}

static bool is_blank(const struct value *value) {
    return value_is_missing(value) ||
           (value->tag == VALUE_TEXT && text_trim(value->text).length == 0);
}

/* A number that a reader has worked out has no spelling yet. */
static struct text spelling_of(const struct value *value, char room[DECIMAL_TEXT_BYTES]) {
    return value->text.length == 0 && (value_is_decimal(value) || value->tag == VALUE_INSTANT)
               ? text_between(room, decimal_write_trimmed(
                                        room, value->number,
                                        value_is_decimal(value) ? value->tag - VALUE_DECIMAL : 3))
               : value->text;
}

static void reject_position(struct intake *intake, const struct value *lon, const struct value *lat,
                            struct text record) {
    char room[DECIMAL_TEXT_BYTES];
    int64_t lon_e7, lat_e7;
    bool lon_is_number = value_rescale(lon, DEGREE_PLACES, &lon_e7);
    if (is_blank(lon) || is_blank(lat))
        intake_reject(intake, LOSS_NO_POSITION, record, "the %s is empty",
                      is_blank(lon) ? "longitude" : "latitude");
    else if (!lon_is_number || !coordinates_are_valid(lon_e7, 0))
        intake_reject(intake, LOSS_BAD_POSITION, record,
                      "longitude \"%.*s\" is not a number from -180 to 180",
                      TEXT_QUOTE(spelling_of(lon, room)));
    else if (!value_rescale(lat, DEGREE_PLACES, &lat_e7) || !coordinates_are_valid(0, lat_e7))
        intake_reject(intake, LOSS_BAD_POSITION, record,
                      "latitude \"%.*s\" is not a number from -90 to 90",
                      TEXT_QUOTE(spelling_of(lat, room)));
}

void intake_reject_time(struct intake *intake, const struct value *time, struct text record) {
    char room[DECIMAL_TEXT_BYTES];
    intake_reject(intake, LOSS_BAD_TIME, record, "time \"%.*s\" %s",
                  TEXT_QUOTE(spelling_of(time, room)), intake->times.problem);
}

static bool check_shape(struct intake *intake, const struct value *geometry, struct text record) {
    struct error problem;
    struct shape *shape = geometry_parse(geometry->text, &(bool){false}, &problem);
    bool is_sound = shape && shape_check_degrees(shape, &problem);
    shape_free(shape);
    if (!is_sound)
        intake_reject(intake, LOSS_BAD_POSITION, record, "%s", problem.message);
    return is_sound;
}

/* False if the record has been rejected. */
static inline bool read_position(struct intake *intake, const struct layout *layout,
                                 const struct value *values, struct text record,
                                 struct point *point) {
    const struct value *lon = &values[layout->role_members[ROLE_LON]];
    const struct value *lat = &values[layout->role_members[ROLE_LAT]];
    if (G_LIKELY(point_read(lon, lat, point)))
        return true;
    if (!layout->is_shape) {
        reject_position(intake, lon, lat, record);
        return false;
    }
    *point = POINT_NONE;
    return !intake->reading.options->checks_shapes ||
           check_shape(intake, &values[layout->geometry_member], record);
}

/* An id is text, always: a number counts as it was spelled. */
static inline bool read_id(const struct layout *layout, const struct value *given,
                           struct value *id) {
    id->tag = VALUE_ABSENT;
    if (value_is_missing(given))
        return true;
    id->text = layout->is_untyped ? text_trim(given->text) : given->text;
    if (id->text.length > 0)
        id->tag = VALUE_TEXT;
    return id->text.length <= LIMIT_ID_BYTES && given->tag != VALUE_JSON &&
           (given->tag != VALUE_BOOLEAN || layout->is_untyped);
}

static inline bool says_end(const struct layout *layout, const struct value *end) {
    if (end->tag == VALUE_BOOLEAN)
        return end->number;
    /* Spreadsheets write TRUE, and Python True. */
    return end->tag == VALUE_TEXT && layout->is_untyped && end->text.length == 4 &&
           g_ascii_strncasecmp(end->text.bytes, "true", 4) == 0;
}

static size_t count_leading_digits(struct text text) {
    size_t count = 0;
    while (count < text.length && g_ascii_isdigit(text.bytes[count]))
        count++;
    return count;
}

/* A time of day is at most "12:00:00.000 PM +02:00", and has no date in front. */
static bool is_time_of_day(struct text text) {
    const char *colon = memchr(text.bytes, ':', text.length);
    return text.length <= 32 &&
           (colon ? colon - text.bytes <= 2 : text.length == 6 || count_leading_digits(text) == 6);
}

static bool read_time_beside_date(struct intake *intake, const struct layout *layout,
                                  const struct value *time, struct text day, int64_t *time_ms) {
    struct text clock = text_trim(time->text);
    int64_t number;
    if (day.length <= 32 && is_time_of_day(clock)) {
        char joined[80];
        char *end =
            mempcpy(stpcpy(mempcpy(joined, day.bytes, day.length), " "), clock.bytes, clock.length);
        struct value whole = value_text(text_between(joined, end));
        return time_read(&intake->times, &whole, time_ms);
    }
    /* 930 may be 09:30, 00:09:30 or seconds since midnight, but it is no time of 1970. */
    if (layout->has_foreign_time && intake->times.unit == TIME_UNIT_AUTO && clock.length > 0 &&
        value_rescale(time, 0, &number) && number >= 0 && number < 240000) {
        intake->times.problem = "is beside a date, but is no time of day such as 09:30 or 093000; "
                                "if it is an epoch time, pass --time-unit s";
        return false;
    }
    return time_read(&intake->times, time, time_ms);
}

static inline bool read_time(struct intake *intake, const struct layout *layout,
                             const struct value *values, int64_t *time_ms) {
    const struct value *id = &values[layout->role_members[ROLE_ID]];
    const struct value *time = &values[layout->role_members[ROLE_TIME]];
    const struct value *date = &values[layout->role_members[ROLE_DATE]];
    struct local_time *local = &intake->times.local;
    if (G_UNLIKELY(local->zone) && !value_is_missing(id))
        local->id = id->text;
    bool is_read =
        G_LIKELY(value_is_missing(date))
            ? time_read(&intake->times, time, time_ms)
            : read_time_beside_date(intake, layout, time, text_trim(date->text), time_ms);
    local->id.length = 0;
    return is_read;
}

static inline void flush_if_full(struct intake *intake) {
    const struct batch *batch = &intake->builder.batch;
    if (batch->count == BATCH_ROWS || batch->heap.length > FLUSH_HEAP_BYTES)
        intake_flush(intake);
}

void intake_record(struct intake *intake, const struct layout *layout, struct value *values,
                   struct text record) {
    struct builder *builder = &intake->builder;
    struct batch *batch = &builder->batch;
    values[layout->count].tag = VALUE_ABSENT;
    const struct value *time = &values[layout->role_members[ROLE_TIME]];
    int64_t time_ms;
    struct value id = {0};
    uint8_t flags = layout->flags |
                    (says_end(layout, &values[layout->role_members[ROLE_END]]) ? REPORT_END : 0);

    if (G_UNLIKELY(record.length > LIMIT_RECORD_BYTES) && !layout->is_shape) {
        intake_reject(intake, LOSS_TOO_LONG, record, "the record is longer than 1 MiB");
        return;
    }
    if (G_LIKELY(!intake_is_plain(intake)) &&
        !read_position(intake, layout, values, record, &batch->points[batch->count]))
        return;
    if (value_is_missing(time) || G_UNLIKELY(!read_time(intake, layout, values, &time_ms))) {
        if (!is_blank(time)) {
            intake_reject_time(intake, time, record);
            return;
        }
        time_ms = intake_is_plain(intake) ? TIME_NONE : intake->arrival.time_ms;
        flags |= REPORT_UNTIMED;
    }
    if (G_UNLIKELY(!read_id(layout, &values[layout->role_members[ROLE_ID]], &id))) {
        intake_reject(intake, LOSS_BAD_ID, record,
                      "id \"%.*s\" is not text or a number of at most %d bytes",
                      TEXT_QUOTE(id.text), LIMIT_ID_BYTES);
        return;
    }

    if (G_UNLIKELY(id.tag == VALUE_ABSENT) && intake->arrival.id.length > 0)
        id = value_text(intake->arrival.id);

    size_t row = batch->count;
    batch->times_ms[row] = time_ms;
    batch->positions[row] = intake->arrival.position++;
    batch->flags[row] = flags;
    builder_set(builder, &batch->ids, &id);
    for (size_t i = 0; i < layout->field_count; i++)
        builder_set(builder, &batch->fields[layout->fields[i].column],
                    &values[layout->fields[i].member]);
    batch->count = row + 1;
    flush_if_full(intake);
}

static bool is_shape(const struct batch *batch, size_t row) {
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    return !point_is_set(batch->points[row]) && geometries && geometries->tags[row] == VALUE_JSON;
}

static inline bool report_is_valid(const struct batch *batch, size_t row) {
    int64_t time_ms = batch->times_ms[row];
    return (G_LIKELY(coordinates_are_valid(batch->points[row].lon_e7, batch->points[row].lat_e7)) ||
            is_shape(batch, row)) &&
           (time_is_valid(time_ms) || time_ms == TIME_NONE);
}

WIDE_LOOP static void append_reports(struct intake *intake, const struct batch *from, size_t first,
                                     size_t count) {
    struct batch *batch = &intake->builder.batch;
    int64_t *times_ms = batch->times_ms + batch->count, default_ms = intake->arrival.time_ms;
    uint64_t *positions = batch->positions + batch->count, position = intake->arrival.position;
    uint8_t *flags = batch->flags + batch->count;
    builder_append(&intake->builder, from, NULL, first, count);
    for (size_t i = 0; i < count; i++) {
        positions[i] = position + i;
        flags[i] = (flags[i] & (REPORT_END | REPORT_AIRCRAFT)) |
                   (times_ms[i] == TIME_NONE ? REPORT_UNTIMED : 0);
        times_ms[i] = times_ms[i] == TIME_NONE ? default_ms : times_ms[i];
    }
    intake->arrival.position += count;
    flush_if_full(intake);
}

void intake_batch(struct intake *intake, const struct batch *batch, struct text record) {
    for (size_t row = 0; row < batch->count;) {
        size_t first = row;
        size_t last = MIN(batch->count, first + BATCH_ROWS - intake->builder.batch.count);
        while (row < last && report_is_valid(batch, row))
            row++;
        append_reports(intake, batch, first, row - first);
        if (row == last)
            continue;
        struct point point = batch->points[row++];
        bool placed = coordinates_are_valid(point.lon_e7, point.lat_e7);
        intake_reject(intake, placed ? LOSS_BAD_TIME : LOSS_BAD_POSITION, record,
                      "row %zu of the packed batch has a %s out of range", row,
                      placed ? "time" : "position");
    }
}
