#include "replica/messages.h"

#include "core/varint.h"

#include <inttypes.h>
#include <zstd.h>

#define FRAME_MAGIC "\x28\xb5\x2f\xfd"

enum {
    CHANGES_BYTES = 256 << 10,
    PACKING_LEVEL = 1,
    /* Leaves come in no order, so far matches are rare. A table that stays in the nearest cache
     * packs them about a fifth faster, into a few more bytes in a hundred. */
    PACKING_TABLE_BITS = 12,
    WORD_DIGITS = 16,
};

char *root_spell(struct root root) {
    return g_strdup_printf("%" PRIu64 ".%016" PRIx64 "%016" PRIx64, root.count, root.digest.high,
                           root.digest.low);
}

bool root_parse(const char *text, void *root, struct error *error) {
    if (!g_regex_match_simple("^\\d{1,18}\\.[0-9a-f]{32}$", text,
                              G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0))
        return error_set(error, ERROR_CONFIG, "must be a count, a dot and 32 hexadecimal digits");
    const char *digits = strchr(text, '.') + 1;
    g_autofree char *high = g_strndup(digits, WORD_DIGITS);
    *(struct root *)root = (struct root){
        g_ascii_strtoull(text, NULL, 10),
        {g_ascii_strtoull(digits + WORD_DIGITS, NULL, 16), g_ascii_strtoull(high, NULL, 16)}};
    return true;
}

void message_writer_init(struct message_writer *writer, GString *out) {
    *writer = (struct message_writer){out, .body = g_string_new(NULL)};
}

void message_writer_destroy(struct message_writer *writer) {
    g_string_free(writer->body, TRUE);
    ZSTD_freeCCtx(writer->packer);
}

static void flush(struct message_writer *writer) {
    if (writer->body->len == 0)
        return;
    if (!writer->packer) {
        writer->packer = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(writer->packer, ZSTD_c_compressionLevel, PACKING_LEVEL);
        ZSTD_CCtx_setParameter(writer->packer, ZSTD_c_hashLog, PACKING_TABLE_BITS);
        ZSTD_CCtx_setParameter(writer->packer, ZSTD_c_checksumFlag, 1);
    }
    size_t room = ZSTD_compressBound(writer->body->len);
    char *at = buffer_reserve(writer->out, room);
    size_t bytes = ZSTD_compress2(writer->packer, at, room, writer->body->str, writer->body->len);
    if (ZSTD_isError(bytes))
        g_error("%s", ZSTD_getErrorName(bytes));
    buffer_commit(writer->out, at + bytes);
    g_string_truncate(writer->body, 0);
}

static GString *start(struct message_writer *writer, enum message_kind kind) {
    flush(writer);
    return g_string_append_c(writer->body, (char)kind);
}

void message_write_about(struct message_writer *writer, const struct layer_about *about) {
    g_string_append_printf(start(writer, MESSAGE_ABOUT), "%c%c%s", about->parts, about->traits,
                           about->name);
    flush(writer);
}

void message_write_turn(struct message_writer *writer, struct text turn) {
    buffer_append(start(writer, MESSAGE_TURN), turn);
    flush(writer);
}

void message_write_change(struct message_writer *writer, struct change change) {
    writer->last_number++;
    if (writer->body->len == 0)
        varint_write(start(writer, MESSAGE_CHANGES), writer->last_number);
    if (change.after.bytes) {
        varint_write_text(writer->body, change.after);
    } else {
        g_autoptr(GString) tombstone = g_string_new(NULL);
        leaf_write_tombstone(tombstone, leaf_key(change.before));
        varint_write_text(writer->body, buffer_text(tombstone));
    }
    if (writer->body->len >= CHANGES_BYTES)
        flush(writer);
}

void message_write_commit(struct message_writer *writer, struct root root) {
    struct commit commit = {writer->last_number, root};
    g_string_append_len(start(writer, MESSAGE_COMMIT), (const char *)&commit, sizeof commit);
    flush(writer);
}

void message_destroy(struct message *message) {
    if (message->body)
        g_string_free(message->body, TRUE);
    ZSTD_freeDCtx(message->unpacker);
}

static bool unpack(struct message *message, struct text *bytes) {
    if (!message->body)
        *message = (struct message){.body = g_string_new(NULL), .unpacker = ZSTD_createDCtx()};
    size_t frame_bytes = ZSTD_findFrameCompressedSize(bytes->bytes, bytes->length);
    unsigned long long length = ZSTD_getFrameContentSize(bytes->bytes, bytes->length);
    if (ZSTD_isError(frame_bytes) || length == 0 || length > SYNC_MOST_MESSAGE_BYTES ||
        ZSTD_decompressDCtx(message->unpacker, g_string_set_size(message->body, length)->str,
                            length, bytes->bytes, frame_bytes) != length)
        return false;
    message->packed = (struct text){bytes->bytes, frame_bytes};
    *bytes = text_after(*bytes, frame_bytes);
    return true;
}

static bool read_about(struct layer_about *about, struct text body) {
    *about = (struct layer_about){0};
    return text_take_bytes(&body, &about->parts, 1) && about->parts <= PART_REPORT &&
           text_take_bytes(&body, &about->traits, 1) && body.length < sizeof about->name &&
           text_take_bytes(&body, about->name, body.length);
}

static bool read_body(struct message *message) {
    message->kind = (enum message_kind)(uint8_t)message->body->str[0];
    message->rest = text_after(buffer_text(message->body), 1);
    switch (message->kind) {
    case MESSAGE_ABOUT:
        return read_about(&message->about, message->rest);
    case MESSAGE_CHANGES:
        return varint_read(&message->rest, &message->first_number);
    case MESSAGE_COMMIT:
        return text_take_bytes(&message->rest, &message->commit, sizeof message->commit);
    default:
        return message->kind == MESSAGE_TURN;
    }
}

bool message_read(struct message *message, struct text *bytes, struct error *error) {
    if (unpack(message, bytes))
        return read_body(message) ||
               error_set(error, ERROR_INPUT, "a message is of no known kind, or is cut short");
    struct text rest = text_after(*bytes, MIN(bytes->length, 1));
    const char *next = memmem(rest.bytes, rest.length, FRAME_MAGIC, strlen(FRAME_MAGIC));
    *bytes = text_between(next ? next : text_end(rest), text_end(rest));
    return error_set(error, ERROR_INPUT, "a message is damaged");
}

bool message_visit(const struct message *message, bool (*visit)(void *context, struct text leaf),
                   void *context, uint64_t *count, struct error *error) {
    for (struct text rest = message->rest, leaf; rest.length > 0; ++*count)
        if (!varint_read_text(&rest, &leaf) || !visit(context, leaf))
            return error_set(error, ERROR_INPUT, "a feature is damaged");
    return true;
}

static bool add_to_draft(void *draft, struct text leaf) {
    return draft_add(draft, leaf);
}

bool message_apply(const struct message *message, struct draft *draft, uint64_t *count,
                   struct error *error) {
    return message_visit(message, add_to_draft, draft, count, error);
}
