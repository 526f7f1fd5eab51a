#include "store/spool.h"

#include "io/file.h"
#include "io/output.h"

#include <unistd.h>

enum {
    MEMORY_BYTES = 4 << 20,
    WRITE_BYTES = 64 << 10, /* Gathered for one write, once there is a file. */
};

struct spool {
    int descriptor;
    size_t memory_bytes;
    uint64_t file_bytes;
    GString *newest; /* What follows the file's bytes. */
};

struct spool *spool_new(void) {
    return spool_new_within(MEMORY_BYTES);
}

struct spool *spool_new_within(size_t memory_bytes) {
    struct spool *spool = g_new(struct spool, 1);
    *spool = (struct spool){
        .descriptor = -1, .memory_bytes = memory_bytes, .newest = g_string_new(NULL)};
    return spool;
}

void spool_free(struct spool *spool) {
    if (!spool)
        return;
    if (spool->descriptor >= 0)
        close(spool->descriptor);
    g_string_free(spool->newest, TRUE);
    g_free(spool);
}

uint64_t spool_size(const struct spool *spool) {
    return spool->file_bytes + spool->newest->len;
}

bool spool_append(struct spool *spool, const struct batch *batch, unsigned parts,
                  struct error *error) {
    packed_append(spool->newest, batch, parts);
    if (spool->newest->len <
        MIN(spool->memory_bytes, spool->descriptor < 0 ? SIZE_MAX : WRITE_BYTES))
        return true;
    if (spool->descriptor < 0)
        spool->descriptor = file_open_nameless();
    if (spool->descriptor < 0 || !write_fully(spool->descriptor, buffer_text(spool->newest)))
        return temporary_file_fail(error);
    spool->file_bytes += spool->newest->len;
    g_string_truncate(spool->newest, 0);
    return true;
}

static bool load(const struct spool *spool, struct spool_reader *reader, size_t bytes,
                 struct error *error) {
    if (!reader->bytes)
        reader->bytes = g_string_new(NULL);
    g_string_set_size(reader->bytes, bytes);
    if (reader->offset >= spool->file_bytes)
        memcpy(reader->bytes->str, spool->newest->str + (reader->offset - spool->file_bytes),
               bytes);
    else if (pread(spool->descriptor, reader->bytes->str, bytes, (off_t)reader->offset) !=
             (ssize_t)bytes)
        return error_from_errno(error, "cannot read a temporary file");
    return true;
}

bool spool_read(const struct spool *spool, struct spool_reader *reader, struct error *error) {
    return load(spool, reader, PACKED_HEADER_BYTES, error) &&
           spool_read_sized(spool, reader, packed_claimed_size(buffer_text(reader->bytes)), error);
}

bool spool_read_sized(const struct spool *spool, struct spool_reader *reader, size_t bytes,
                      struct error *error) {
    if (!load(spool, reader, bytes, error))
        return false;
    reader->offset += reader->bytes->len;
    return packed_open(&reader->view, buffer_text(reader->bytes), error);
}

void spool_reader_destroy(struct spool_reader *reader) {
    if (reader->bytes)
        g_string_free(reader->bytes, TRUE);
    packed_view_destroy(&reader->view);
}
