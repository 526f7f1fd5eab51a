/* JSON lines. */
#include "formats/format.h"
#include "formats/json_records.h"

#define RECORD_SEPARATOR '\x1e' /* Starts each line of a GeoJSON text sequence. */

/* No table has a row that starts like this. */
static bool starts_object(struct text line) {
    text_take(&line, RECORD_SEPARATOR);
    return text_starts_with(line, "{\"") && !text_starts_with(line, "{\"\"");
}

static bool recognise_jsonl(struct text head) {
    struct text start = text_trim(text_after(head, byte_order_mark_bytes(head)));
    text_take(&start, RECORD_SEPARATOR);
    return text_starts_with(start, "{") || format_find_line(head, starts_object);
}

static void *open_jsonl(struct intake *intake, struct text head, size_t *header_bytes,
                        struct error *error) {
    (void)head, (void)error;
    struct json_records *records = g_new0(struct json_records, 1);
    json_records_init(records, intake);
    *header_bytes = 0;
    return records;
}

/* Deals with a line that is no JSON object, and returns where to go on. */
static const char *skip_line(struct json_records *records, const char *line) {
    struct text record = text_between(line, rawmemchr(line, '\n'));
    /* Files that were joined have a mark at the start of each. */
    size_t marked = *line == RECORD_SEPARATOR ? 1 : byte_order_mark_bytes(record);
    if (marked)
        return line + marked;
    if (text_trim(record).length > 0)
        intake_reject(records->intake, records->scan.loss, record, "invalid JSON at column %td: %s",
                      records->scan.problem_at - line + 1, records->scan.problem);
    json_records_tidy(records);
    return text_end(record) + 1;
}

WIDE_LOOP static void read_jsonl(void *state, struct text block) {
    struct json_records *records = state;
    struct json_members *members = &records->object.members;
    json_records_make_room(records, block.length);
    for (const char *line = block.bytes; line < text_end(block);) {
        records->scan.unescaped = records->unescaped->str;
        const char *at = json_members_read(members, line);
        if (at && G_UNLIKELY(*at != '\n') && *(at = json_skip_space(at)) != '\n')
            at = json_fail(&records->scan, at, "more follows the object");
        if (G_UNLIKELY(!at)) {
            line = skip_line(records, line);
            continue;
        }
        if (G_LIKELY(records->is_plain && !members->has_changed))
            intake_record(records->intake, &records->layout, members->values,
                          text_between(line, at));
        else
            json_records_take_object(records, text_between(line, at));
        line = at + 1;
    }
}

static void close_jsonl(void *records) {
    json_records_destroy(records);
    g_free(records);
}

const struct format jsonl_format = {
    .name = "jsonl",
    .extensions = (const char *[]){"jsonl", "ndjson", "json", "geojsonl", "geojsons", NULL},
    .record_limit_bytes = LIMIT_RECORD_BYTES,
    .recognise = recognise_jsonl,
    .open = open_jsonl,
    .frame = frame_lines,
    .read = read_jsonl,
    .close = close_jsonl,
};
