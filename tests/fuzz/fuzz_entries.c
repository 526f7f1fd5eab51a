/* Queue entries, several to one reader. "~~" ends an entry, and "||" a name or a value. An entry
 * with only one text is a list's item. */
#include "formats/entry_reader.h"
#include "tests/fuzz/support.h"

static struct text take_until(struct text *rest, const char *separator) {
    const char *end = memmem(rest->bytes, rest->length, separator, strlen(separator));
    struct text taken = end ? text_between(rest->bytes, end) : *rest;
    *rest = text_after(*rest, taken.length + (end ? strlen(separator) : 0));
    return taken;
}

static void read_entry(struct entry_reader *reader, struct text entry) {
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(struct text));
    do {
        struct text text = take_until(&entry, "||");
        g_array_append_val(found, text);
    } while (entry.length > 0);
    const struct text *texts = (const void *)found->data;
    entry_reader_start(reader, (struct arrival){.time_ms = ARRIVAL_MS});
    if (found->len == 1)
        entry_reader_payload(reader, texts[0]);
    else
        entry_reader_fields(reader, texts, found->len / 2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct text input = input_text(bytes, length);
    struct reading reading = checked_reading(&input);
    struct entry_reader *reader = entry_reader_new(&reading);
    while (input.length > 0)
        read_entry(reader, take_until(&input, "~~"));
    entry_reader_flush(reader);
    entry_reader_free(reader);
    recall_free(reading.recall);
    return 0;
}
