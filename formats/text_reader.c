/* Text, of which each line is a plain record with the field "line". */
#include "formats/format.h"

struct text_reader {
    struct intake *intake;
    struct layout layout;
};

static void *open_text(struct intake *intake, struct text head, size_t *header_bytes,
                       struct error *error) {
    struct text_reader *reader = g_new(struct text_reader, 1);
    struct field_name *line = intake_name(intake, text_of("line"));
    reader->intake = intake;
    *header_bytes = byte_order_mark_bytes(head);
    if (intake_layout(intake, &line, 1, LAYOUT_TYPED, &reader->layout))
        return reader;
    *error = reader->layout.problem;
    g_free(reader);
    return NULL;
}

static void read_text(void *state, struct text block) {
    struct text_reader *reader = state;
    bool is_utf8 = text_is_utf8(block);
    while (block.length > 0) {
        struct text line = text_take_until(&block, '\n');
        line.length -= line.length > 0 && text_end(line)[-1] == '\r';
        if (is_utf8 || text_is_utf8(line))
            intake_record(reader->intake, &reader->layout, (struct value[2]){value_text(line)},
                          line);
        else
            intake_reject(reader->intake, LOSS_NOT_UTF8, line,
                          "the line is not UTF-8; name its encoding with --encoding");
    }
}

const struct format text_format = {
    .name = "text",
    .extensions = (const char *[]){NULL},
    .hides_cuts = true,
    .record_limit_bytes = LIMIT_RECORD_BYTES,
    .open = open_text,
    .frame = frame_lines,
    .read = read_text,
    .close = g_free,
};
