/* What a multilang program writes. However it is cut up, it must give the same messages. */
#include "formats/json_scan.h"
#include "formats/multilang.h"
#include "formats/writers.h"
#include "tests/fuzz/support.h"

static void write_down(GString *account, const struct multilang_message *message) {
    const struct value members[] = {value_decimal(message->command, 0),
                                    value_decimal(message->needs_task_ids, 0),
                                    message->id,
                                    message->first_anchor,
                                    message->stream,
                                    message->task,
                                    message->text};
    json_append_array(account, members, G_N_ELEMENTS(members));
    size_t start = account->len;
    json_append_array(account, message->values, MIN(message->count, LIMIT_FIELDS));
    g_assert(json_tag_of(text_after(buffer_text(account), start)) == VALUE_JSON);
}

static GString *read_in_pieces(struct text input, size_t piece_bytes) {
    GString *account = g_string_new(NULL);
    struct multilang_reader *reader = multilang_reader_new();
    struct error error = {0};
    while (input.length > 0 && !error.kind) {
        struct text piece = {input.bytes, MIN(input.length, piece_bytes)};
        input = text_after(input, piece.length);
        multilang_reader_add(reader, piece);
        for (struct multilang_message message;
             multilang_reader_next(reader, &message, &error) && message.command;)
            write_down(account, &message);
    }
    multilang_reader_free(reader);
    return g_string_append(account, error.kind ? "refused" : "");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autoptr(GString) whole = read_in_pieces(input_text(bytes, length), length);
    g_autoptr(GString) cut = read_in_pieces(input_text(bytes, length), 1 + length % 7);
    g_assert(g_string_equal(whole, cut));
    return 0;
}
