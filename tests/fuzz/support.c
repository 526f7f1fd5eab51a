#include "tests/fuzz/support.h"

#include "core/time.h"
#include "formats/packed.h"
#include "formats/writers.h"
#include "io/folder.h"
#include "io/output.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static const struct read_options *take_read_options(struct text *input) {
    /* Eight, so that seeds can choose with a digit. */
    static const struct read_options choices[8] = {
        {0},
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

/* The output's context, if it has one. */
struct transcript {
    GString *reports;
    bool has_rejections;
};

static void check_batch(void *context, const struct batch *batch) {
    struct transcript *transcript = context;
    if (transcript)
        jsonl_write(transcript->reports, batch);
    size_t length = packed_size(batch, PART_ALL);
    g_autofree char *packed = g_malloc(length);
    struct packed_view view = {0};
    struct error error;
    packed_write(batch, PART_ALL, packed);
    if (!packed_open(&view, (struct text){packed, length}, &error) ||
        !packed_check_values(&view.batch, &error))
        /* Not g_error(), whose SIGTRAP would end libFuzzer before it had saved the input. */
        g_assertion_message(NULL, __FILE__, __LINE__, __func__, error.message);
    g_assert(view.batch.count == batch->count);
    check_text_writers(&view.batch);
    packed_view_destroy(&view);
}

static void check_loss(void *context, enum loss loss) {
    (void)context;
    g_assert(loss < LOSS_COUNT);
}

static void check_rejection(void *context, enum loss loss, const char *place, const char *cause,
                            struct text record) {
    struct transcript *transcript = context;
    if (transcript)
        transcript->has_rejections = true;
    check_loss(context, loss);
    g_assert(text_is_utf8(text_of(place)) && *cause);
    g_free(g_memdup2(record.bytes, record.length));
}

struct reading checked_reading(struct text *input) {
    const struct read_options *options = take_read_options(input);
    return (struct reading){options, PART_ALL, .recall = recall_new(),
                            .output = {NULL, check_batch, check_rejection, check_loss}};
}

/* In memory that ends where its padding does. */
static struct text padded_copy(struct text bytes) {
    char *copy = g_malloc0(bytes.length + READER_PADDING);
    return (struct text){memcpy(copy, bytes.bytes, bytes.length), bytes.length};
}

static void check_place(void *context, struct text record, char *place, size_t room) {
    const struct text *block = context;
    g_assert(record.bytes >= block->bytes && text_end(record) <= text_end(*block));
    g_strlcpy(place, "here", room);
}

/* The bytes arrive in pieces, as from a pipe, and no block outlives its turn. */
static void read_blocks(const struct format *format, void *reader, struct text rest, size_t pieces,
                        struct text *block) {
    size_t step = rest.length / pieces + 1;
    for (size_t arrived = step, taken; rest.length > 0; arrived += step - taken) {
        bool is_last = arrived >= rest.length;
        *block = padded_copy((struct text){rest.bytes, MIN(arrived, rest.length)});
        taken = format->frame(reader, *block, is_last && format->framing == FRAMING_DOCUMENT);
        g_assert(taken <= block->length);
        if (is_last || taken > 0)
            format->read(reader,
                         (struct text){block->bytes, taken = is_last ? rest.length : taken});
        if (is_last && format->finish)
            format->finish(reader, text_after(*block, taken));
        g_free((void *)block->bytes);
        rest = text_after(rest, taken);
    }
}

static void read_in_pieces(const struct reading *reading, const struct format *format,
                           struct text input, size_t pieces) {
    g_autoptr(GString) whole = g_string_new_len(input.bytes, (gssize)input.length);
    if (format->framing != FRAMING_BINARY && (input.length == 0 || text_end(input)[-1] != '\n'))
        g_string_append_c(whole, '\n');

    struct intake intake;
    struct error error;
    size_t header_bytes = 0;
    struct text block = padded_copy(buffer_text(whole));
    intake_init(&intake, reading, (struct locator){&block, check_place});
    /* Half of all inputs are live. */
    intake.arrival = (struct arrival){.time_ms = input.length % 2 ? ARRIVAL_MS : TIME_NONE};
    void *reader = format->open(&intake, block, &header_bytes, &error);
    g_free((void *)block.bytes);
    if (reader) {
        g_assert(header_bytes <= whole->len);
        read_blocks(format, reader, text_after(buffer_text(whole), header_bytes), pieces, &block);
        intake_flush(&intake);
        format->close(reader);
    }
    intake_destroy(&intake);
}

void read_with(const struct reading *reading, const struct format *format, struct text input) {
    read_in_pieces(reading, format, input, 1);
}

/* Where a pipe happens to cut a sound document must not change its reports. */
static void read_document(struct reading reading, const struct format *format, struct text input) {
    g_autoptr(GString) whole_reports = g_string_new(NULL);
    g_autoptr(GString) cut_reports = g_string_new(NULL);
    struct transcript whole = {whole_reports}, cut = {cut_reports};
    reading.output.context = &whole;
    read_in_pieces(&reading, format, input, 1);
    reading.output.context = &cut;
    read_in_pieces(&reading, format, input, 5);
    if (whole.has_rejections)
        return;
    g_assert_cmpstr(cut_reports->str, ==, whole_reports->str);
    g_assert(!cut.has_rejections);
}

/* Whatever a reader remembers, a task must be able to resume from. */
static void check_recall(const struct recall *recall) {
    struct recall *restored = recall_new();
    g_assert(recall_restore(restored, 0, recall_bytes(recall, 0)));
    recall_free(restored);
}

void read_in_format(const struct format *format, struct text input) {
    struct reading reading = checked_reading(&input);
    if (format->framing == FRAMING_DOCUMENT)
        read_document(reading, format, input);
    else
        read_with(&reading, format, input);
    check_recall(reading.recall);
    recall_free(reading.recall);
}

/* Takes the place of GLib's, which leaks its old table on purpose after every 2,048 strings. */
const char *g_intern_string(const char *string) {
    static GStringChunk *strings;
    if (!strings)
        strings = g_string_chunk_new(4096);
    return string ? g_string_chunk_insert_const(strings, string) : NULL;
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
