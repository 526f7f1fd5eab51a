#include "io/unpacker.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

static const char *const magics[] = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\x50\x2a\x4d\x18"};

struct unpacker {
    ZSTD_DStream *zstd; /* NULL for gzip. */
    z_stream gzip;
    bool is_whole;
};

bool unpacker_fits(struct text start, bool so_far) {
    for (size_t i = 0; i < G_N_ELEMENTS(magics); i++)
        if (text_starts_with(start, magics[i]) ||
            (so_far && memcmp(start.bytes, magics[i], MIN(start.length, strlen(magics[i]))) == 0))
            return true;
    return false;
}

struct unpacker *unpacker_new(struct text start) {
    struct unpacker *unpacker = g_new0(struct unpacker, 1);
    if (text_starts_with(start, magics[0]) ? inflateInit2(&unpacker->gzip, 16 + MAX_WBITS) != Z_OK
                                           : !(unpacker->zstd = ZSTD_createDStream()))
        g_error("out of memory");
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker) {
    if (unpacker && unpacker->zstd)
        ZSTD_freeDStream(unpacker->zstd);
    else if (unpacker)
        inflateEnd(&unpacker->gzip);
    g_free(unpacker);
}

static const char *run_zstd(struct unpacker *unpacker, struct text *packed, GString *out,
                            size_t room) {
    ZSTD_inBuffer from = {packed->bytes, packed->length};
    ZSTD_outBuffer to = {buffer_reserve(out, room), room};
    size_t result = ZSTD_decompressStream(unpacker->zstd, &to, &from);
    *packed = text_after(*packed, from.pos);
    buffer_commit(out, (char *)to.dst + to.pos);
    unpacker->is_whole = result == 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static const char *run_gzip(struct unpacker *unpacker, struct text *packed, GString *out,
                            size_t room) {
    z_stream *gzip = &unpacker->gzip;
    if (unpacker->is_whole)
        inflateReset(gzip);
    gzip->next_in = (const Bytef *)packed->bytes;
    gzip->avail_in = (uInt)packed->length;
    gzip->next_out = (Bytef *)buffer_reserve(out, room);
    gzip->avail_out = (uInt)room;
    int result = inflate(gzip, Z_NO_FLUSH);
    *packed = text_after(*packed, packed->length - gzip->avail_in);
    buffer_commit(out, (char *)gzip->next_out);
    unpacker->is_whole = result == Z_STREAM_END;
    return result >= 0 || result == Z_BUF_ERROR ? NULL : gzip->msg ? gzip->msg : zError(result);
}

const char *unpacker_run(struct unpacker *unpacker, struct text *packed, GString *out,
                         size_t room) {
    /* Tapes and some loggers pad the end with zeros. */
    while (unpacker->is_whole && text_take(packed, '\0'))
        continue;
    if (unpacker->is_whole && packed->length == 0)
        return NULL;
    return (unpacker->zstd ? run_zstd : run_gzip)(unpacker, packed, out, room);
}

bool unpacker_is_whole(const struct unpacker *unpacker) {
    return unpacker->is_whole;
}
