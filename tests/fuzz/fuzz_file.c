/* A file of unknown format, which is unpacked, recognised, decoded and cut into blocks. */
#include "core/time.h"
#include "formats/file_reader.h"
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct text input = input_text(bytes, length);
    struct reading reading = checked_reading(&input);
    struct arrival arrival = {.time_ms = TIME_NONE};
    struct file_cursor cursor = {0};
    struct error error;
    struct source *source = source_open(input_as_file(input), reading.options->encoding, &error);
    struct file_reader *reader = source ? file_reader_new(source, false, &reading) : NULL;
    /* A few compressed bytes can stand for more than there is time to read. */
    for (enum file_outcome outcome = FILE_WAITING;
         reader && outcome != FILE_ENDED && outcome != FILE_FAILED && cursor.offset < 1 << 20;)
        if ((outcome = file_reader_take(reader, &cursor, &error)) == FILE_BLOCK)
            file_reader_parse(reader, &arrival);
    file_reader_free(reader);
    recall_free(reading.recall);
    return 0;
}
