#include "layers/keys.h"

#include "core/array.h"
#include "core/hash.h"
#include "core/names.h"
#include "core/row_order.h"
#include "core/time.h"

static const char hex_digits[] = "0123456789abcdef";

/* An underscore is doubled, and any other awkward byte is one and two hexadecimal digits. */
static void key_append_text(GString *out, struct text text) {
    char *at = buffer_reserve(out, 3 * text.length);
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.bytes[i];
        if (g_ascii_isalnum(byte) || byte == '-')
            *at++ = (char)byte;
        else if (byte == '_')
            at = mempcpy(at, "__", 2);
        else
            at = mempcpy(at, (char[]){'_', hex_digits[byte >> 4], hex_digits[byte & 15]}, 3);
    }
    buffer_commit(out, at);
}

bool key_read_text(struct text key, GString *out) {
    while (key.length > 0) {
        if (!text_take(&key, '_') || text_starts_with(key, "_")) {
            g_string_append_c(out, *key.bytes);
            key = text_after(key, 1);
        } else if (key.length >= 2 && g_ascii_isxdigit(key.bytes[0]) &&
                   g_ascii_isxdigit(key.bytes[1])) {
            g_string_append_c(out, (char)(16 * g_ascii_xdigit_value(key.bytes[0]) +
                                          g_ascii_xdigit_value(key.bytes[1])));
            key = text_after(key, 2);
        } else {
            return false;
        }
    }
    return true;
}

void key_append_number(GString *out, int64_t number) {
    buffer_commit(out, decimal_write(buffer_reserve(out, DECIMAL_TEXT_BYTES), number, 0));
}

void key_of_id(GString *out, const struct batch *batch, size_t row) {
    if (row_has_id(batch, row))
        key_append_text(out, row_id(batch, row));
}

void key_of_position(GString *out, const struct batch *batch, size_t row) {
    g_string_append_printf(out, "%u.%" G_GUINT64_FORMAT, batch->sources[row],
                           batch->positions[row]);
}

void key_append_target_and_time(GString *out, const struct batch *batch, size_t row,
                                int64_t time_ms) {
    key_of_id(out, batch, row);
    g_string_append_c(out, '.');
    if (time_ms == TIME_NONE)
        g_string_append(out, "untimed");
    else
        key_append_number(out, time_ms);
}

static bool read_target_and_time(const char *key, GString *id, int64_t *time_ms) {
    g_auto(GStrv) pieces = g_strsplit(key, ".", 3);
    *time_ms = TIME_NONE;
    return pieces[0] && pieces[1] && key_read_text(text_of(pieces[0]), g_string_truncate(id, 0)) &&
           (strcmp(pieces[1], "untimed") == 0 ||
            g_ascii_string_to_signed(pieces[1], 10, TIME_MIN_MS, TIME_MAX_MS, time_ms, NULL));
}

struct key_limits key_limits_of(const char *const *keys) {
    struct key_limits limits = {names_new_owning(), TIME_MAX_MS, TIME_MIN_MS};
    g_autoptr(GString) id = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t time_ms; *keys; keys++) {
        if (!read_target_and_time(*keys, id, &time_ms))
            continue;
        limits.has_nameless |= id->len == 0 || strlen(id->str) < id->len;
        limits.has_untimed |= time_ms == TIME_NONE;
        limits.first_ms = MIN(limits.first_ms, time_ms == TIME_NONE ? TIME_MAX_MS : time_ms);
        limits.last_ms = MAX(limits.last_ms, time_ms);
        if (!g_hash_table_contains(seen, id->str)) {
            g_ptr_array_add(limits.ids, g_strdup(id->str));
            g_hash_table_add(seen, limits.ids->pdata[limits.ids->len - 1]);
        }
    }
    return limits;
}

struct id_writer {
    const struct layer *layer;
    GString *text;
    GArray *ids, *hashes;
};

struct id_writer *id_writer_new(const struct layer *layer) {
    struct id_writer *writer = g_new(struct id_writer, 1);
    *writer = (struct id_writer){layer, g_string_new(NULL),
                                 g_array_sized_new(FALSE, FALSE, sizeof(struct text), 1),
                                 g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    return writer;
}

void id_writer_free(struct id_writer *writer) {
    if (!writer)
        return;
    g_string_free(writer->text, TRUE);
    g_array_unref(writer->ids);
    g_array_unref(writer->hashes);
    g_free(writer);
}

/* Clients keep these, so they must never change. The order of the fields does not count. */
static void hash_values(const struct batch *batch, uint64_t *hashes) {
    for (size_t row = 0; row < batch->count; row++)
        hashes[row] =
            hash_word(hash_word(load_word(&batch->points[row])) + (batch->flags[row] & REPORT_END));
    for (const struct column *field = batch->fields; field < batch->fields + batch->field_count;
         field++) {
        uint64_t name_hash = hash_text(text_of(field->name));
        for (size_t row = 0; row < batch->count; row++) {
            unsigned tag = field->tags[row];
            uint64_t cell = field->cells[row];
            if (tag > VALUE_NULL)
                hashes[row] +=
                    hash_word(name_hash * (2 * tag + 1) +
                              (tag_is_in_heap(tag) ? hash_text(heap_text(batch, cell)) : cell));
        }
    }
}

static void append_hash(GString *out, uint64_t hash) {
    char *at = buffer_reserve(out, 1 + 2 * sizeof hash);
    *at++ = '.';
    for (int shift = 60; shift >= 0; shift -= 4)
        *at++ = hex_digits[hash >> shift & 15];
    buffer_commit(out, at);
}

const struct text *id_writer_write(struct id_writer *writer, const struct batch *batch) {
    const struct layer_kind *kind = writer->layer->kind;
    struct text name = text_of(writer->layer->name);
    GString *text = g_string_truncate(writer->text, 0);
    struct text *ids = array_resize(writer->ids, batch->count);
    uint64_t *hashes = array_resize(writer->hashes, batch->count);
    if (kind->hashes_values && batch->count > 0)
        hash_values(batch, hashes);
    for (size_t row = 0; row < batch->count; row++) {
        size_t start = text->len;
        buffer_append(text, name);
        g_string_append_c(text, '.');
        kind->write_key(text, batch, row);
        if (kind->hashes_values)
            append_hash(text, hashes[row]);
        ids[row].length = text->len - start;
        g_string_append_c(text, '\0');
    }
    for (size_t row = 0, start = 0; row < batch->count; start += ids[row++].length + 1)
        ids[row].bytes = text->str + start;
    return ids;
}
