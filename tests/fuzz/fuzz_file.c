/* A file of unknown format, which is recognised, decoded and cut into blocks. */
#include "core/time.h"
#include "formats/file_reader.h"
#include "tests/fuzz/support.h"

static void check_rejection(void *context, enum loss loss, const char *place, const char *cause,
                            struct text record) {
    g_assert(*place);
    checked_output.reject(context, loss, record, cause);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct text input = input_text(bytes, length);
    const struct read_options *options = take_read_options(&input);
    struct file_reader_output output = {NULL, check_batch, check_rejection};
    struct file_cursor cursor = {0};
    struct error error;
    struct file_reader *reader =
        file_reader_open(input_as_file(input), false, options, PART_ALL, 0, output, &error);
    for (enum file_outcome outcome = FILE_WAITING;
         reader && outcome != FILE_ENDED && outcome != FILE_FAILED;)
        if ((outcome = file_reader_take(reader, &cursor, &error)) == FILE_BLOCK)
            file_reader_parse(reader, 0, TIME_NONE);
    file_reader_close(reader);
    return 0;
}
