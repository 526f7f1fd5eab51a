#include "store/dead_letters.h"

#include "core/hash.h"
#include "core/names.h"
#include "core/tally.h"
#include "core/time.h"
#include "core/value_order.h"
#include "filter/selection.h"
#include "formats/document.h"
#include "io/output.h"
#include "store/vault.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define FOLDER "rejected"
#define TIME_KEY ",\"time\":"

enum {
    FILE_BYTES = 1 << 20,
    RECORD_BYTES = 4096,
};

struct dead_letters {
    char *data_folder, *path, *older_path;
    GString *pending;
    bool knows_earlier;
    struct tally earlier; /* Hashes of the letters that were there at the start. */
};

struct dead_letters *dead_letters_new(const char *data_folder, const char *task_name) {
    struct dead_letters *letters = g_new(struct dead_letters, 1);
    *letters = (struct dead_letters){
        .data_folder = g_strdup(data_folder),
        .path = g_strdup_printf("%s/" FOLDER "/%s.jsonl", data_folder, task_name),
        .older_path = g_strdup_printf("%s/" FOLDER "/%s.earlier.jsonl", data_folder, task_name),
        .pending = g_string_new(NULL),
    };
    return letters;
}

void dead_letters_free(struct dead_letters *letters) {
    if (!letters)
        return;
    dead_letters_flush(letters);
    tally_destroy(&letters->earlier);
    g_string_free(letters->pending, TRUE);
    g_free(letters->data_folder);
    g_free(letters->path);
    g_free(letters->older_path);
    g_free(letters);
}

static void dead_letters_read(const char *data_folder, GString *out) {
    g_autofree char *folder = g_build_filename(data_folder, FOLDER, NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, names_compare);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *contents = NULL;
        gsize length;
        const char *last;
        /* The last line may be on its way. */
        if (g_file_get_contents(paths->pdata[i], &contents, &length, NULL) &&
            (last = memrchr(contents, '\n', length)))
            buffer_append(out, text_between(contents, last + 1));
    }
}

struct dated_line {
    int64_t time_ms;
    struct text line;
};

static int compare_dates(const void *a, const void *b) {
    const struct dated_line *first = a, *second = b;
    return THREE_WAY(first->time_ms, second->time_ms);
}

void dead_letters_pick(const char *data_folder, const char *reason, size_t limit, GString *out) {
    g_autoptr(GString) all = g_string_new(NULL);
    g_autoptr(GArray) picked = g_array_new(FALSE, FALSE, sizeof(struct dated_line));
    dead_letters_read(data_folder, all);
    for (struct text rest = buffer_text(all); rest.length > 0;) {
        struct dated_line dated = {.line = text_take_until(&rest, '\n')};
        g_autoptr(cJSON) letter = cJSON_ParseWithLength(dated.line.bytes, dated.line.length);
        const char *time = cJSON_GetStringValue(document_member(letter, "time")),
                   *own_reason = cJSON_GetStringValue(document_member(letter, "reason"));
        if (time && (!reason || g_strcmp0(reason, own_reason) == 0) &&
            instant_parse(time, &dated.time_ms, &(struct error){0}))
            g_array_append_val(picked, dated);
    }
    g_array_sort(picked, compare_dates);
    for (size_t i = picked->len - MIN(picked->len, limit); i < picked->len; i++) {
        buffer_append(out, g_array_index(picked, struct dated_line, i).line);
        g_string_append_c(out, '\n');
    }
}

/* Of all but the time, which comes last. */
static uint64_t hash_letter(struct text line) {
    const char *time = g_strrstr_len(line.bytes, (gssize)line.length, TIME_KEY);
    return hash_text(time ? text_between(line.bytes, time) : line) | 1;
}

static void learn_earlier(struct dead_letters *letters) {
    g_autoptr(GString) all = g_string_new(NULL);
    dead_letters_read(letters->data_folder, all);
    for (const char *line = all->str, *end; (end = strchr(line, '\n')); line = end + 1)
        tally_add(&letters->earlier, hash_letter(text_between(line, end)), 0, 1);
    letters->knows_earlier = true;
}

static void add_text(cJSON *object, const char *key, struct text text) {
    g_autofree char *valid = g_utf8_make_valid(text.bytes, (gssize)MIN(text.length, RECORD_BYTES));
    cJSON_AddStringToObject(object, key, valid);
}

bool dead_letters_add(struct dead_letters *letters, const struct dead_letter *letter) {
    g_autoptr(cJSON) object = cJSON_CreateObject();
    add_text(object, "place", text_of(letter->place));
    cJSON_AddStringToObject(object, "reason", loss_names[letter->loss]);
    add_text(object, "cause", text_of(letter->cause));
    add_text(object, "record", letter->record);
    if (letter->record.length > RECORD_BYTES)
        cJSON_AddTrueToObject(object, "truncated");
    cJSON_AddStringToObject(object, "time", TIME_STRING(clock_wall_ms()));

    if (!letters->knows_earlier)
        learn_earlier(letters);
    size_t start = letters->pending->len;
    document_print(letters->pending, object);
    uint64_t hash = hash_letter(text_after(buffer_text(letters->pending), start));
    if (tally_get(&letters->earlier, hash, 0) > 0) {
        tally_add(&letters->earlier, hash, 0, -1);
        g_string_truncate(letters->pending, start);
        return false;
    }
    g_string_append_c(letters->pending, '\n');
    if (letters->pending->len > FILE_BYTES / 8)
        dead_letters_flush(letters);
    return true;
}

void dead_letters_flush(struct dead_letters *letters) {
    if (letters->pending->len == 0)
        return;
    g_autofree char *folder = g_path_get_dirname(letters->path);
    g_mkdir_with_parents(folder, 0700);
    int descriptor = open(letters->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor >= 0) {
        off_t before = lseek(descriptor, 0, SEEK_END);
        /* A write that fails must leave no half line. */
        bool is_whole = write_fully(descriptor, buffer_text(letters->pending)) ||
                        ftruncate(descriptor, before) == 0;
        if (!is_whole || lseek(descriptor, 0, SEEK_END) >= FILE_BYTES)
            (void)rename(letters->path, letters->older_path);
        close(descriptor);
    }
    g_string_truncate(letters->pending, 0);
}

bool dead_letters_gather(const struct redis_address *queue, const char *data_folder,
                         struct error *error) {
    for (unsigned partition = 0; partition < (unsigned)queue->partition_count; partition++) {
        struct vault *vault = vault_new(locker_of_partition(queue, partition), NULL);
        bool is_copied = vault_copy_out(vault, data_folder, FOLDER "/", false, error);
        vault_free(vault);
        if (!is_copied)
            return error_prefix(error, "the answer would lack partition %u", partition);
    }
    return true;
}
