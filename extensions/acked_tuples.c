/* The file holds emits in the protocol's own form. */
#include "extensions/acked_tuples.h"

#include "core/hash.h"
#include "formats/writers.h"
#include "io/file.h"
#include "io/output.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    READ_BYTES = 64 << 10,
    PIECE_HASHES = 1,
    PIECE_HASH_COUNT = 1 << 16,
};

/* Stored, before the hashes. */
struct piece_head {
    uint64_t run_id;
    uint64_t first_number; /* Among the run's acks. */
};

struct acked_tuples {
    int file;
    struct acked_past *past;
    uint64_t old_bytes, replayed_bytes;
    struct multilang_reader *reader;
    GHashTable *awaited; /* By hash, how many repeats may still come. */
    GString *added;
    GArray *hashes; /* With checkpoints: of those added, less the first `confirmed_before`. */
    uint64_t confirmed_before;
};

static void append_member(GString *out, const char *start, const struct value *value) {
    if (value_is_missing(value))
        return;
    g_string_append(out, start);
    json_append_value(out, value);
}

/* Returns the hash of what it appends. */
static void *append_emit(GString *out, const struct multilang_message *message) {
    size_t start = out->len;
    g_string_append(out, "{\"command\":\"emit\",\"need_task_ids\":false");
    append_member(out, ",\"id\":", &message->id);
    append_member(out, ",\"stream\":", &message->stream);
    append_member(out, ",\"task\":", &message->task);
    append_member(out, ",\"tuple\":", &message->tuple);
    g_string_append(out, "}" MULTILANG_END);
    return GSIZE_TO_POINTER(hash_text(text_after(buffer_text(out), start)));
}

static size_t count_awaited(const struct acked_tuples *acked, const void *hash) {
    return GPOINTER_TO_SIZE(g_hash_table_lookup(acked->awaited, hash));
}

static void await(struct acked_tuples *acked, void *hash) {
    g_hash_table_insert(acked->awaited, hash, GSIZE_TO_POINTER(count_awaited(acked, hash) + 1));
}

bool acked_tuples_replay(struct acked_tuples *acked, struct multilang_message *message,
                         struct error *error) {
    while (multilang_reader_next(acked->reader, message, error)) {
        if (message->command || acked->replayed_bytes == acked->old_bytes)
            return true;
        char bytes[READ_BYTES];
        ssize_t got =
            pread(acked->file, bytes, MIN(sizeof bytes, acked->old_bytes - acked->replayed_bytes),
                  (off_t)acked->replayed_bytes);
        if (got <= 0)
            return error_from_errno(error, "cannot read the tuples that were acked");
        acked->replayed_bytes += (uint64_t)got;
        multilang_reader_add(acked->reader, (struct text){bytes, (size_t)got});
    }
    return false;
}

/* All at once, since a program may emit as soon as it starts. */
static bool await_repeats(struct acked_tuples *acked, struct error *error) {
    for (struct multilang_message message; acked_tuples_replay(acked, &message, error);) {
        if (!message.command) {
            acked->replayed_bytes = 0;
            return true;
        }
        await(acked, append_emit(acked->added, &message));
        g_string_truncate(acked->added, 0);
    }
    return false;
}

struct acked_tuples *acked_tuples_open(const char *path, struct acked_past *past,
                                       struct error *error) {
    if (!past->run_id)
        past->run_id = (uint64_t)g_get_real_time();
    struct acked_tuples *acked = g_new(struct acked_tuples, 1);
    *acked = (struct acked_tuples){.file = -1,
                                   .past = past,
                                   .old_bytes = past->kept_bytes,
                                   .reader = multilang_reader_new(),
                                   .awaited = g_hash_table_new(NULL, NULL),
                                   .added = g_string_new(NULL),
                                   .hashes = g_array_new(FALSE, FALSE, sizeof(void *)),
                                   .confirmed_before = past->confirmed_count};
    if (!path)
        return acked;
    acked->file = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (acked->file >= 0 && ftruncate(acked->file, (off_t)past->kept_bytes) == 0
            ? await_repeats(acked, error)
            : error_from_errno(error, "cannot write %s", path))
        return acked;
    acked_tuples_free(acked);
    return NULL;
}

void acked_tuples_free(struct acked_tuples *acked) {
    if (acked->file >= 0)
        close(acked->file);
    multilang_reader_free(acked->reader);
    g_hash_table_unref(acked->awaited);
    g_string_free(acked->added, TRUE);
    g_array_unref(acked->hashes);
    g_free(acked);
}

bool acked_tuples_add(struct acked_tuples *acked, const struct multilang_message *message) {
    size_t start = acked->added->len;
    void *hash = append_emit(acked->added, message);
    size_t count = count_awaited(acked, hash);
    if (count > 0)
        g_hash_table_insert(acked->awaited, hash, GSIZE_TO_POINTER(count - 1));
    if (acked->file < 0)
        g_array_append_val(acked->hashes, hash);
    if (count > 0 || acked->file < 0)
        g_string_truncate(acked->added, start);
    return count == 0;
}

bool acked_tuples_keep(struct acked_tuples *acked, struct error *error) {
    if (!write_fully(acked->file, buffer_text(acked->added)))
        return temporary_file_fail(error);
    acked->past->kept_bytes += acked->added->len;
    g_string_truncate(acked->added, 0);
    return true;
}

void acked_tuples_confirm(struct acked_tuples *acked, size_t count) {
    acked->past->confirmed_count += count;
}

static void save_hashes(struct snapshot *snapshot, struct piece_head head, const GArray *hashes) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (guint first = 0; first < hashes->len; first += PIECE_HASH_COUNT) {
        size_t count = MIN(hashes->len - first, PIECE_HASH_COUNT);
        buffer_append(g_string_truncate(bytes, 0), BYTES_OF(head));
        buffer_append(bytes,
                      (struct text){hashes->data + first * sizeof(void *), count * sizeof(void *)});
        snapshot_add_bytes(snapshot, PIECE_HASHES, REACH_ONE_TASK, buffer_text(bytes));
        head.first_number += count;
    }
}

void acked_tuples_save(struct acked_tuples *acked, struct snapshot *snapshot) {
    const struct acked_past *past = acked->past;
    g_array_remove_range(acked->hashes, 0,
                         (guint)(past->confirmed_count - acked->confirmed_before));
    acked->confirmed_before = past->confirmed_count;
    /* Those that have yet to come again follow, where no ack reaches them. */
    g_autoptr(GArray) hashes = g_array_copy(acked->hashes);
    GHashTableIter each;
    g_hash_table_iter_init(&each, acked->awaited);
    for (void *hash, *count; g_hash_table_iter_next(&each, &hash, &count);)
        for (size_t i = 0; i < GPOINTER_TO_SIZE(count); i++)
            g_array_append_val(hashes, hash);
    save_hashes(snapshot, (struct piece_head){past->run_id, past->confirmed_count}, hashes);
}

bool acked_tuples_restore(struct acked_tuples *acked, struct piece piece, struct error *error) {
    struct piece_head head;
    if (piece.kind != PIECE_HASHES || piece.bytes.length < sizeof head)
        return piece_refuse(piece, error);
    memcpy(&head, piece.bytes.bytes, sizeof head);
    struct text hashes = text_after(piece.bytes, sizeof head);
    for (size_t i = 0; head.run_id == acked->past->run_id && i < hashes.length / 8; i++)
        if (head.first_number + i >= acked->past->confirmed_count)
            await(acked, GSIZE_TO_POINTER(load_word(hashes.bytes + 8 * i)));
    return true;
}
