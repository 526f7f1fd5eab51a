/* Bytes go from the descriptor through `packed` if they are compressed, and through `encoded` if
 * they have an encoding, to `buffer`. */
#include "io/source.h"

#include "io/folder.h"
#include "io/output.h"
#include "io/pipe_copy.h"
#include "io/unpacker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 64 << 10,
    UTF8_GROWTH = 4, /* The most bytes that one encoded byte can become. */
    PIPE_BYTES = 1 << 20,
    MOST_IDLE_BYTES = 4 << 20, /* Of a buffer, once a large record has passed. */
};

struct source {
    char *name;
    int descriptor;
    struct pipe_copy *copy; /* If set, it owns the descriptor. */
    bool is_file, is_recognised;
    uint64_t stored_offset;
    bool is_exhausted; /* The descriptor has no more. */
    bool is_starved, has_ended, is_cut;
    const char *damage;

    GString *packed;
    struct unpacker *unpacker;

    GIConv converter;
    GString *encoded;  /* NULL without an encoding. */
    size_t unit_bytes; /* Of the encoding. */

    GString *buffer;
    uint64_t buffer_offset;
};

static char *file_of(const char *path) {
    g_autofree char *inner = g_build_filename(path, REPLICA_FILE_NAME, NULL);
    return *path && access(inner, F_OK) == 0 && !folder_holds_data(path) ? g_steal_pointer(&inner)
                                                                         : g_strdup(path);
}

bool source_is_replica(const char *path) {
    g_autofree char *file = file_of(path);
    return strcmp(file, path) != 0;
}

bool source_is_file(const char *path, uint64_t *size_bytes) {
    g_autofree char *file = file_of(path);
    struct stat status;
    *size_bytes = 0;
    if (strcmp(path, "-") == 0)
        return false;
    /* One that is missing will fail when it is opened. */
    if (stat(file, &status) != 0)
        return true;
    *size_bytes = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode);
}

static size_t encoded_bytes(const char *text, const char *encoding) {
    gsize bytes = strlen(text);
    g_free(g_convert(text, -1, encoding, "UTF-8", NULL, &bytes, NULL));
    return bytes;
}

struct source *source_adopt(int descriptor, const char *name, const char *encoding) {
    struct stat status;
    struct source *source = g_new(struct source, 1);
    *source = (struct source){
        .name = g_strdup(name),
        .descriptor = descriptor,
        .is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode),
        .packed = g_string_new(NULL),
        .converter = encoding ? g_iconv_open("UTF-8", encoding) : NULL,
        .encoded = encoding ? g_string_new(NULL) : NULL,
        .unit_bytes = encoding ? encoded_bytes("aa", encoding) - encoded_bytes("a", encoding) : 0,
        .buffer = g_string_new(NULL),
    };
    return source;
}

static const char *name_of(const char *path) {
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static int open_path(const char *path, struct error *error) {
    g_autofree char *file = file_of(path);
    int descriptor = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        error_from_errno(error, "cannot read %s", path);
    else
        fcntl(descriptor, F_SETPIPE_SZ, PIPE_BYTES);
    return descriptor;
}

struct source *source_open(const char *path, const char *encoding, struct error *error) {
    int descriptor = open_path(path, error);
    if (descriptor < 0)
        return NULL;
    struct source *source = source_adopt(descriptor, name_of(path), encoding);
    /* The shell may have read some of it already. */
    source->is_file &= strcmp(path, "-") != 0;
    return source;
}

struct pipe_copy *source_start_copy(const char *path, struct error *error) {
    int descriptor = open_path(path, error);
    return descriptor < 0 ? NULL : pipe_copy_new(descriptor, error);
}

struct source *source_of_copy(struct pipe_copy *copy, const char *path, const char *encoding) {
    struct source *source = source_adopt(pipe_copy_descriptor(copy), name_of(path), encoding);
    source->is_file = false;
    source->copy = copy;
    return source;
}

struct source *source_of_bytes(struct text bytes, const char *encoding, struct error *error) {
    int descriptor = memfd_create("message", MFD_CLOEXEC);
    if (descriptor >= 0 && write_fully(descriptor, bytes))
        return source_adopt(descriptor, "the message", encoding);
    error_from_errno(error, "cannot hold the message");
    close(descriptor);
    return NULL;
}

void source_close(struct source *source) {
    if (!source)
        return;
    if (source->encoded) {
        g_iconv_close(source->converter);
        g_string_free(source->encoded, TRUE);
    }
    if (!source->copy)
        close(source->descriptor);
    unpacker_free(source->unpacker);
    g_string_free(source->packed, TRUE);
    g_string_free(source->buffer, TRUE);
    g_free(source->name);
    g_free(source);
}

const char *source_name(const struct source *source) {
    return source->name;
}

void source_rename(struct source *source, const char *name) {
    g_free(source->name);
    source->name = g_strdup(name);
}

int source_descriptor(const struct source *source) {
    return source->descriptor;
}

bool source_can_rewind(const struct source *source) {
    return source->is_file;
}

static bool is_stored(const struct source *source) {
    return source->is_file || source->copy;
}

bool source_can_seek(const struct source *source) {
    return is_stored(source) && source->is_recognised && !source->unpacker && !source->encoded;
}

void source_forget(struct source *source, uint64_t from, uint64_t to) {
    if (source->copy)
        pipe_copy_forget(source->copy, from, to);
}

uint64_t source_stored_offset(const struct source *source, uint64_t offset) {
    return source_can_seek(source) ? offset : source->stored_offset;
}

size_t source_held_bytes(const struct source *source) {
    return source->buffer->len;
}

const char *source_damage(const struct source *source) {
    return source->damage;
}

static void take_stored(struct source *source, GString *into, char *at, ssize_t got) {
    buffer_commit(into, at + got);
    source->stored_offset += (uint64_t)got;
    source->is_exhausted = got == 0;
}

static bool read_copy(struct source *source, GString *into, size_t room, struct error *error) {
    char *at = buffer_reserve(into, room);
    ssize_t got = pipe_copy_read(source->copy, at, room, source->stored_offset, error);
    source->is_starved = got == PIPE_COPY_STARVED;
    if (got >= 0)
        take_stored(source, into, at, got);
    return got != PIPE_COPY_FAILED || error_prefix(error, "%s", source->name);
}

static bool read_stored(struct source *source, GString *into, size_t room, struct error *error) {
    if (source->copy)
        return source->is_exhausted || read_copy(source, into, room, error);
    struct pollfd readable = {source->descriptor, POLLIN};
    if (source->is_exhausted ||
        (source->is_starved = !source->is_file && poll(&readable, 1, 0) <= 0))
        return true;
    char *at = buffer_reserve(into, room);
    ssize_t got = source->is_file
                      ? pread(source->descriptor, at, room, (off_t)source->stored_offset)
                      : read(source->descriptor, at, room);
    if (got < 0 && (errno == ECONNRESET || errno == ETIMEDOUT || errno == EHOSTUNREACH))
        return source->is_exhausted = source->is_cut = true;
    if (got < 0)
        return errno == EINTR || errno == EAGAIN ||
               error_from_errno(error, "cannot read %s", source->name);
    take_stored(source, into, at, got);
    return true;
}

static bool read_start(struct source *source, GString *into, struct error *error) {
    if (!read_stored(source, source->packed, UNPACKER_MAGIC_BYTES, error))
        return false;
    struct text start = buffer_text(source->packed);
    if (unpacker_fits(start, false)) {
        source->unpacker = unpacker_new(start);
    } else if (source->is_exhausted || !unpacker_fits(start, true)) {
        buffer_append(into, start);
        g_string_truncate(source->packed, 0);
    } else {
        return true;
    }
    return source->is_recognised = true;
}

static bool read_packed(struct source *source, GString *into, size_t room, struct error *error) {
    struct text packed = buffer_text(source->packed);
    size_t before = into->len;
    source->damage = unpacker_run(source->unpacker, &packed, into, room);
    bool is_stuck = into->len == before && packed.length == source->packed->len;
    g_string_erase(source->packed, 0, packed.bytes - source->packed->str);
    source->has_ended = source->damage || (is_stuck && source->is_exhausted);
    if (source->has_ended && !source->damage && !unpacker_is_whole(source->unpacker))
        source->damage = "it ends too soon";
    source->is_cut |= source->damage != NULL;
    return !is_stuck || read_stored(source, source->packed, PIECE_BYTES, error);
}

/* What does not fit the encoding becomes a byte that is not UTF-8 either, so only its record is
 * lost. */
static void convert(struct source *source) {
    char *from = source->encoded->str;
    gsize from_left = source->encoded->len, to_left = UTF8_GROWTH * from_left;
    char *to = buffer_reserve(source->buffer, to_left);
    while (g_iconv(source->converter, &from, &from_left, &to, &to_left) == (gsize)-1 &&
           (errno != EINVAL || source->has_ended) && to_left > 0) {
        size_t skipped = CLAMP(source->unit_bytes, 1, from_left);
        from += skipped;
        from_left -= skipped;
        *to++ = (char)0xff;
        to_left--;
    }
    buffer_commit(source->buffer, to);
    g_string_erase(source->encoded, 0, (gssize)(source->encoded->len - from_left));
}

static bool read_more(struct source *source, size_t room, struct error *error) {
    GString *into = source->encoded ? source->encoded : source->buffer;
    room = source->encoded ? PIECE_BYTES : room;
    if (!(!source->is_recognised ? read_start(source, into, error)
          : source->unpacker     ? read_packed(source, into, room, error)
                                 : read_stored(source, into, room, error)))
        return false;
    source->has_ended |= source->is_exhausted && !source->unpacker;
    if (source->encoded)
        convert(source);
    return true;
}

static void restart_at(struct source *source, uint64_t offset) {
    source->is_recognised = source_can_seek(source);
    source->stored_offset = source->buffer_offset = offset;
    source->is_exhausted = source->has_ended = source->is_cut = false;
    source->damage = NULL;
    g_clear_pointer(&source->unpacker, unpacker_free);
    g_string_truncate(source->packed, 0);
    g_string_truncate(source->buffer, 0);
    if (source->encoded) {
        g_iconv(source->converter, NULL, NULL, NULL, NULL);
        g_string_truncate(source->encoded, 0);
    }
}

/* Unless a file can seek, the only way to an offset is through all that comes before. */
static bool move_to(struct source *source, uint64_t offset, struct error *error) {
    GString *buffer = source->buffer;
    if (source_can_seek(source) || offset < source->buffer_offset)
        restart_at(source, source_can_seek(source) ? offset : 0);
    while (offset > source->buffer_offset + buffer->len && is_stored(source) &&
           !source->has_ended) {
        source->buffer_offset += buffer->len;
        g_string_truncate(buffer, 0);
        if (!read_more(source, PIECE_BYTES, error))
            return false;
    }
    g_string_erase(buffer, 0, (gssize)MIN(offset - source->buffer_offset, buffer->len));
    source->buffer_offset = offset;
    return true;
}

static GString *shrink(GString *buffer) {
    if (buffer->allocated_len <= MOST_IDLE_BYTES || buffer->len > MOST_IDLE_BYTES / 8)
        return buffer;
    GString *small = g_string_new_len(buffer->str, (gssize)buffer->len);
    g_string_free(buffer, TRUE);
    return small;
}

bool source_view(struct source *source, uint64_t offset, size_t wanted, struct source_view *view,
                 struct error *error) {
    GString *buffer = source->buffer;
    if (!move_to(source, offset, error))
        return false;
    for (source->is_starved = false;
         buffer->len < wanted && !source->has_ended && !source->is_starved;)
        if (!read_more(source, wanted - buffer->len, error))
            return false;
    if (source->is_starved)
        buffer = source->buffer = shrink(buffer);
    memset(buffer_reserve(buffer, SOURCE_PADDING), 0, SOURCE_PADDING);
    bool is_last = source->has_ended && buffer->len <= wanted;
    *view = (struct source_view){buffer->str, MIN(buffer->len, wanted), is_last,
                                 is_last && source->is_cut};
    return true;
}
