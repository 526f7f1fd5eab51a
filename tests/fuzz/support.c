#include "tests/fuzz/support.h"

#include "formats/packed.h"
#include "formats/writers.h"
#include "io/folder.h"
#include "io/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

const struct read_options *take_read_options(struct text *input) {
    /* Eight, so that seeds can choose with a digit. */
    static const struct read_options choices[8] = {
        {.timezone = "UTC"},
        {.timezone = "UTC", .columns = "id,t,lon,lat,note"},
        {.timezone = "Europe/Zurich", .date_order = DATE_ORDER_DMY},
        {.timezone = "America/Chicago", .date_order = DATE_ORDER_MDY, .time_unit = TIME_UNIT_NS},
        {.timezone = "UTC", .time_unit = TIME_UNIT_DAYS, .encoding = "windows-1252"},
        {.timezone = "UTC", .time_unit = TIME_UNIT_S, .encoding = "utf-16"},
        {.timezone = "UTC", .role_names = {"a", "b", "c", "d"}},
        {.timezone = "UTC", .format = &csv_format},
    };
    if (input->length == 0)
        return choices;
    size_t choice = (uint8_t)input->bytes[0] % G_N_ELEMENTS(choices);
    *input = text_after(*input, 1);
    return &choices[choice];
}

static void check_text_writers(const struct batch *batch) {
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < batch->field_count; i++)
        g_ptr_array_add(names, (void *)batch->fields[i].name);
    jsonl_write(out, batch);
    g_assert(text_count(buffer_text(out), '\n') == batch->count);
    geojson_write(out, batch, 0);
    csv_write_header(out, batch->parts, names);
    csv_write(out, batch, names);
    g_assert(text_is_utf8(buffer_text(out)));
}

void check_batch(void *context, const struct batch *batch) {
    (void)context;
    size_t length = packed_size(batch, PART_ALL);
    g_autofree char *packed = g_malloc(length);
    struct packed_view view = {0};
    struct error error;
    packed_write(batch, PART_ALL, packed);
    if (!packed_open(&view, (struct text){packed, length}, &error) ||
        !packed_check_values(&view.batch, &error))
        g_error("a reader made a batch that is not valid: %s", error.message);
    g_assert(view.batch.count == batch->count);
    check_text_writers(&view.batch);
    packed_view_destroy(&view);
}

static void check_rejection(void *context, enum loss loss, struct text record, const char *cause) {
    (void)context;
    g_assert(loss < LOSS_COUNT && *cause);
    g_free(g_memdup2(record.bytes, record.length));
}

const struct intake_output checked_output = {NULL, check_batch, check_rejection};

void read_in_format(const struct format *format, struct text input) {
    const struct read_options *options = take_read_options(&input);
    bool lacks_line_feed = format->is_text && (input.length == 0 || text_end(input)[-1] != '\n');
    g_autofree char *copy = g_malloc0(input.length + lacks_line_feed + READER_PADDING);
    memcpy(copy, input.bytes, input.length);
    copy[input.length] = lacks_line_feed ? '\n' : '\0';
    struct text bytes = {copy, input.length + lacks_line_feed};

    struct intake intake;
    struct error error;
    size_t header_bytes = 0;
    intake_init(&intake, options, PART_ALL, 0, checked_output);
    void *reader = format->open(&intake, bytes, &header_bytes, &error);
    if (reader) {
        g_assert(header_bytes <= bytes.length);
        struct text records = text_after(bytes, header_bytes);
        g_assert(format->frame(reader, records, false) <= records.length);
        format->read(reader, records);
        intake_flush(&intake);
        format->close(reader);
    }
    intake_destroy(&intake);
}

static struct folder scratch;

static void remove_scratch(void) {
    folder_close(&scratch);
}

const char *scratch_folder(void) {
    struct error error;
    if (!scratch.path && (!folder_open_temporary(&scratch, &error) || atexit(remove_scratch) != 0))
        g_error("cannot make a scratch folder");
    return scratch.path;
}

/* Not truncated on opening, after which some file systems would flush it on closing. */
void write_scratch_file(const char *path, struct text contents) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0 || !write_fully(descriptor, contents) ||
        ftruncate(descriptor, (off_t)contents.length) != 0 || close(descriptor) != 0)
        g_error("cannot write %s", path);
}

const char *input_as_file(struct text input) {
    static char *path;
    if (!path)
        path = g_build_filename(scratch_folder(), "input", NULL);
    write_scratch_file(path, input);
    return path;
}
