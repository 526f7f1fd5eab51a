#include "replica/copy.h"

#include "core/arithmetic.h"
#include "core/hash.h"
#include "core/time.h"
#include "io/file.h"
#include "io/output.h"
#include "io/source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "UPDCOPY"
/* What a rewrite that is killed leaves starts so, and no file of the user's is likely to. */
#define UNFINISHED_NAME ".unfinished-" REPLICA_FILE_NAME

enum {
    FORMAT = '1',
    LENGTH_BITS = 40,
    LEAST_REWRITTEN_BYTES = 256 << 10,
};

struct header {
    char magic[7], format;
    uint64_t name;
    /* The length up to the last commit, under a check. As one word, it is never seen half written.
     */
    uint64_t seal;
};

static uint64_t seal_of(const struct header *header, uint64_t bytes) {
    return hash_word(hash_word(hash_word(load_word(header)) + header->name) + bytes)
               << LENGTH_BITS |
           bytes;
}

static struct header header_of(const struct copy *copy) {
    struct header header = {MAGIC, FORMAT, copy->name};
    header.seal = seal_of(&header, copy->bytes);
    return header;
}

static uint64_t sealed_bytes(const struct header *header) {
    return header->seal % (UINT64_C(1) << LENGTH_BITS);
}

static bool header_is_whole(const struct header *header) {
    return header->seal == seal_of(header, sealed_bytes(header)) &&
           sealed_bytes(header) > sizeof *header;
}

bool copy_has_magic(struct text bytes) {
    return text_starts_with(bytes, MAGIC);
}

/* Goes on past damage, and reports the first. `bytes` follow those that the copy has. */
static bool read_messages(struct copy *copy, struct text bytes, struct error *damage) {
    g_autoptr(owned_draft) draft = draft_new(copy->ledger);
    struct message message = {0};
    struct error later;
    bool is_whole = true;
    for (const char *start = bytes.bytes; bytes.length > 0; start = bytes.bytes) {
        struct error *error = is_whole ? damage : &later;
        bool is_read = message_read(&message, &bytes, error) &&
                       (message.kind != MESSAGE_CHANGES ||
                        message_apply(&message, draft, &(uint64_t){0}, error));
        if (!is_read)
            is_whole = error_prefix(error, "at byte %" G_GUINT64_FORMAT, copy->bytes);
        copy->bytes += (uint64_t)(bytes.bytes - start);
        if (is_read && message.kind == MESSAGE_ABOUT)
            copy->about = message.about;
        if (is_read && message.kind == MESSAGE_COMMIT && !copy->base_bytes)
            copy->base_bytes = copy->bytes;
    }
    ledger_release(copy->ledger);
    copy->ledger = ledger_share(draft_ledger(draft));
    bool matches = message.kind == MESSAGE_COMMIT && *copy->about.name &&
                   root_equal(message.commit.root, ledger_root(copy->ledger));
    message_destroy(&message);
    return is_whole &&
           (matches || error_set(damage, ERROR_INPUT, "its features do not match its hash"));
}

/* The header was read before the file's length, so that the writer cannot have overtaken it. */
static bool read_file(struct copy *copy, const struct header *header, struct text file,
                      struct error *error) {
    bool is_sealed = header_is_whole(header) && sealed_bytes(header) <= file.length;
    if (header_is_whole(header) && header->format != FORMAT)
        return error_set(error, ERROR_IO, "the copy is of format %c, which needs a later release",
                         header->format);
    if (!is_sealed || copy->name != header->name || copy->bytes > sealed_bytes(header)) {
        ledger_release(copy->ledger);
        *copy = (struct copy){.name = header->name};
    }
    if (is_sealed && copy->bytes == sealed_bytes(header))
        return true;
    file.length = is_sealed ? sealed_bytes(header) : file.length;
    copy->bytes = MAX(copy->bytes, MIN(sizeof *header, file.length));
    bool is_whole = read_messages(copy, text_after(file, copy->bytes), error);
    if (!is_sealed)
        is_whole = error_set(error, ERROR_INPUT, "it is cut short, or its header is wrong");
    copy->name = is_whole ? copy->name : ~copy->name; /* So that nothing builds on it. */
    return is_whole || error_prefix(error, "the copy is damaged (updraft sync mends it)");
}

bool copy_parse(struct copy *copy, struct text bytes, struct error *error) {
    struct header header = {0};
    memcpy(&header, bytes.bytes, MIN(bytes.length, sizeof header));
    return read_file(copy, &header, bytes, error);
}

static char *path_in(const char *folder) {
    return g_build_filename(folder, REPLICA_FILE_NAME, NULL);
}

bool copy_read(struct copy *copy, const char *folder, struct error *error) {
    g_autofree char *path = path_in(folder);
    struct header header = {0};
    struct stat status;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_from_errno(error, "cannot read %s", path);
    bool is_read = read(descriptor, &header, sizeof header) >= 0 && fstat(descriptor, &status) == 0;
    size_t length = is_read ? (size_t)status.st_size : 0;
    bool goes_on = header_is_whole(&header) && header.name == copy->name &&
                   copy->bytes <= sealed_bytes(&header) && sealed_bytes(&header) <= length;
    /* Pages that are never touched take no memory. */
    g_autofree char *bytes = g_malloc(length + 1);
    size_t end = goes_on ? copy->bytes : 0;
    for (ssize_t got = 1; is_read && got > 0 && end < length; end += (size_t)MAX(got, 0))
        is_read = (got = pread(descriptor, bytes + end, length - end, (off_t)end)) >= 0;
    if (!is_read)
        error_from_errno(error, "cannot read %s", path);
    close(descriptor);
    return is_read && (read_file(copy, &header, (struct text){bytes, end}, error) ||
                       error_prefix(error, "%s", folder));
}

static void remove_leftovers(const char *folder) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_prefix(name, UNFINISHED_NAME)) {
            g_autofree char *path = g_build_filename(folder, name, NULL);
            unlink(path);
        }
}

bool copy_writer_open(struct copy_writer *writer, const char *folder, struct error *error) {
    *writer = (struct copy_writer){{.ledger = ledger_new()}};
    if (!folder_open(&writer->folder, folder, error))
        return false;
    remove_leftovers(folder);
    if (!source_is_replica(folder) || copy_read(&writer->copy, folder, error))
        return true;
    writer->damage = *error;
    return error->kind == ERROR_INPUT;
}

void copy_writer_close(struct copy_writer *writer) {
    ledger_release(writer->copy.ledger);
    folder_close(&writer->folder);
}

void copy_writer_check(struct copy_writer *writer) {
    struct copy found = {0};
    if (copy_read(&found, writer->folder.path, &writer->damage) &&
        !root_equal(ledger_root(found.ledger), ledger_root(writer->copy.ledger)))
        error_set(&writer->damage, ERROR_INPUT, "%s: the copy has been replaced by another",
                  writer->folder.path);
    ledger_release(found.ledger);
}

static bool drain(int descriptor, GString *bytes) {
    bool is_written = write_fully(descriptor, buffer_text(bytes));
    g_string_truncate(bytes, 0);
    return is_written;
}

/* All but the header. The leaves are the parcel's, or without one the ledger's. */
static bool write_messages(int descriptor, const struct copy *copy, const struct parcel *parcel) {
    g_autoptr(GString) out = g_string_new(NULL);
    struct root root = parcel ? parcel->root : ledger_root(copy->ledger);
    struct ledger_reader reader = {copy->ledger};
    struct message_writer writer;
    message_writer_init(&writer, out);
    message_write_about(&writer, &copy->about);
    bool is_written = drain(descriptor, out);
    if (parcel) {
        is_written = is_written && write_fully(descriptor, buffer_text(parcel->messages));
        writer.last_number = root.count;
    }
    while (is_written && writer.last_number < root.count) {
        message_write_change(&writer,
                             (struct change){.after = ledger_leaf(&reader, writer.last_number)});
        is_written = out->len == 0 || drain(descriptor, out);
    }
    message_write_commit(&writer, root);
    message_writer_destroy(&writer);
    return is_written && drain(descriptor, out);
}

/* On failure errno tells why. */
static bool write_file(int descriptor, struct copy *copy, const struct parcel *parcel) {
    struct header header;
    if (lseek(descriptor, sizeof header, SEEK_SET) < 0 || !write_messages(descriptor, copy, parcel))
        return false;
    copy->name = random_word();
    copy->bytes = copy->base_bytes = (uint64_t)lseek(descriptor, 0, SEEK_CUR);
    header = header_of(copy);
    return pwrite(descriptor, &header, sizeof header, 0) == sizeof header && fsync(descriptor) == 0;
}

static bool rewrite(const struct copy_writer *writer, struct copy *copy,
                    const struct parcel *parcel, struct error *error) {
    g_autofree char *path = path_in(writer->folder.path);
    g_autofree char *unfinished = g_build_filename(writer->folder.path, UNFINISHED_NAME, NULL);
    int descriptor = open(unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_from_errno(error, "cannot write %s", path);
    bool is_stored = (write_file(descriptor, copy, parcel) && rename(unfinished, path) == 0 &&
                      path_sync(writer->folder.path)) ||
                     error_from_errno(error, "cannot write %s", path);
    close(descriptor);
    if (!is_stored)
        unlink(unfinished);
    return is_stored;
}

/* Gives up, and returns false, once `out` has more than `most_bytes`. */
static bool write_difference(GString *out, struct ledger *older, struct ledger *newer,
                             size_t most_bytes) {
    struct message_writer writer;
    struct ledger_difference difference = {{older}, {newer}};
    struct change change;
    message_writer_init(&writer, out);
    while (out->len <= most_bytes && ledger_difference_next(&difference, &change))
        message_write_change(&writer, change);
    message_write_commit(&writer, ledger_root(newer));
    message_writer_destroy(&writer);
    return out->len <= most_bytes;
}

/* False if the file is not as it was left, or had better be written anew. */
static bool append(struct copy_writer *writer, struct copy *copy) {
    g_autofree char *path = path_in(writer->folder.path);
    g_autoptr(GString) changes = g_string_new(NULL);
    struct header header;
    struct stat status;
    uint64_t most_bytes = MAX(copy->base_bytes + copy->base_bytes / 2, LEAST_REWRITTEN_BYTES);
    if (copy->bytes > most_bytes ||
        !write_difference(changes, writer->copy.ledger, copy->ledger, most_bytes - copy->bytes))
        return false;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct header left = header_of(copy);
    uint64_t seal = seal_of(&left, copy->bytes + changes->len);
    bool is_stored =
        read(descriptor, &header, sizeof header) == sizeof header &&
        memcmp(&header, &left, sizeof header) == 0 && fstat(descriptor, &status) == 0 &&
        (uint64_t)status.st_size >= copy->bytes &&
        lseek(descriptor, (off_t)copy->bytes, SEEK_SET) >= 0 &&
        write_fully(descriptor, buffer_text(changes)) && fdatasync(descriptor) == 0 &&
        pwrite(descriptor, &seal, sizeof seal, offsetof(struct header, seal)) == sizeof seal &&
        fdatasync(descriptor) == 0;
    close(descriptor);
    copy->bytes += changes->len;
    return is_stored;
}

bool copy_writer_store(struct copy_writer *writer, const struct layer_about *about,
                       struct ledger *ledger, struct error *error) {
    struct copy copy = writer->copy;
    bool goes_on = !writer->damage.kind && memcmp(&copy.about, about, sizeof *about) == 0;
    if (goes_on && root_equal(ledger_root(ledger), ledger_root(copy.ledger)))
        return true;
    copy.about = *about;
    copy.ledger = ledger;
    if (!(goes_on && append(writer, &copy)) && !rewrite(writer, &copy, NULL, error))
        return false;
    ledger_share(ledger);
    ledger_release(writer->copy.ledger);
    writer->copy = copy;
    writer->damage.kind = ERROR_NONE;
    return true;
}

bool copy_writer_store_parcel(const struct copy_writer *writer, const struct layer_about *about,
                              const struct parcel *parcel, struct error *error) {
    return rewrite(writer, &(struct copy){*about}, parcel, error);
}
