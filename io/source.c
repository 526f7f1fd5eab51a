#include "io/source.h"

#include <errno.h>
#include <fcntl.h>

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ENCODED_BYTES = 64 << 10,
    UTF8_GROWTH = 4, /* The most bytes that one encoded byte can become. */
    PIPE_BYTES = 1 << 20,
};

struct source {
    char *name;
    int descriptor;
    bool can_seek, has_ended;
    size_t padding;
    GString *buffer;
    uint64_t buffer_offset;
    GIConv converter;
    GString *encoded;  /* Not yet converted: part of a character. NULL without an encoding. */
    size_t unit_bytes; /* Of the encoding. */
};

bool source_is_seekable(const char *path, const char *encoding, uint64_t *size_bytes) {
    struct stat status;
    *size_bytes = 0;
    if (encoding || strcmp(path, "-") == 0)
        return false;
    /* One that is missing will fail when it is opened. */
    if (stat(path, &status) != 0)
        return true;
    *size_bytes = (uint64_t)status.st_size;
    return S_ISREG(status.st_mode);
}

static size_t encoded_bytes(const char *text, const char *encoding) {
    gsize bytes = strlen(text);
    g_free(g_convert(text, -1, encoding, "UTF-8", NULL, &bytes, NULL));
    return bytes;
}

struct source *source_open(const char *path, const char *encoding, size_t padding,
                           struct error *error) {
    bool is_standard = strcmp(path, "-") == 0;
    int descriptor =
        is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) {
        error_from_errno(error, "cannot read %s", path);
        return NULL;
    }
    uint64_t size_bytes;
    struct source *source = g_new(struct source, 1);
    *source = (struct source){
        .name = g_strdup(is_standard ? "standard input" : path),
        .descriptor = descriptor,
        .can_seek = source_is_seekable(path, encoding, &size_bytes),
        .padding = padding,
        .buffer = g_string_new(NULL),
        .converter = encoding ? g_iconv_open("UTF-8", encoding) : NULL,
        .encoded = encoding ? g_string_new(NULL) : NULL,
        .unit_bytes = encoding ? encoded_bytes("aa", encoding) - encoded_bytes("a", encoding) : 0,
    };
    fcntl(descriptor, F_SETPIPE_SZ, PIPE_BYTES);
    return source;
}

void source_close(struct source *source) {
    if (!source)
        return;
    if (source->encoded) {
        g_iconv_close(source->converter);
        g_string_free(source->encoded, TRUE);
    }
    close(source->descriptor);
    g_string_free(source->buffer, TRUE);
    g_free(source->name);
    g_free(source);
}

const char *source_name(const struct source *source) {
    return source->name;
}

bool source_can_seek(const struct source *source) {
    return source->can_seek;
}

int source_descriptor(const struct source *source) {
    return source->descriptor;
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

static bool read_more(struct source *source, size_t wanted, struct error *error) {
    GString *into = source->encoded ? source->encoded : source->buffer;
    size_t room = source->encoded ? ENCODED_BYTES : wanted - into->len;
    char *at = buffer_reserve(into, room);
    ssize_t got = source->can_seek ? pread(source->descriptor, at, room,
                                           (off_t)(source->buffer_offset + into->len))
                                   : read(source->descriptor, at, room);
    if (got < 0)
        return errno == EINTR || errno == EAGAIN ||
               error_from_errno(error, "cannot read %s", source->name);
    buffer_commit(into, at + got);
    source->has_ended = got == 0;
    if (source->encoded)
        convert(source);
    return true;
}

/* A file with an encoding has no other way to an offset than to convert all that comes before. */
static bool skip_to(struct source *source, uint64_t offset, struct error *error) {
    GString *buffer = source->buffer;
    while (offset > source->buffer_offset + buffer->len && source->encoded && !source->has_ended) {
        source->buffer_offset += buffer->len;
        g_string_truncate(buffer, 0);
        if (!read_more(source, ENCODED_BYTES, error))
            return false;
    }
    g_string_erase(buffer, 0, (gssize)MIN(offset - source->buffer_offset, buffer->len));
    return true;
}

bool source_view(struct source *source, uint64_t offset, size_t wanted, struct source_view *view,
                 struct error *error) {
    GString *buffer = source->buffer;
    if (source->can_seek) {
        g_string_truncate(buffer, 0);
        source->has_ended = false;
    } else if (!skip_to(source, offset, error)) {
        return false;
    }
    source->buffer_offset = offset;
    struct pollfd readable = {source->descriptor, POLLIN};
    while (buffer->len < wanted && !source->has_ended &&
           (source->can_seek || poll(&readable, 1, 0) > 0))
        if (!read_more(source, wanted, error))
            return false;
    memset(buffer_reserve(buffer, source->padding), 0, source->padding);
    *view = (struct source_view){buffer->str, MIN(buffer->len, wanted),
                                 source->has_ended && buffer->len <= wanted};
    return true;
}
