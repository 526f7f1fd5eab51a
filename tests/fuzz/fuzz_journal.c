/* A segment of the journal, which must never hide the sound one after it. It is read as it is, and
 * again with its checksums put right, since no mutation would get past them. */
#include "core/time.h"
#include "store/journal.h"
#include "tests/fuzz/support.h"

#include <xxhash.h>

#define LAST_ENTRY "the last entry"

/* As docs/recovery.md has it. */
struct header {
    uint64_t checksum, length, time_ms;
};

/* Returns how many entries are then whole. */
static size_t mend_checksums(char *bytes, size_t length) {
    struct header header;
    size_t count = 0;
    for (size_t at = 0; at + sizeof header <= length;
         at += sizeof header + header.length, count++) {
        memcpy(&header, bytes + at, sizeof header);
        if (header.length == 0 || header.length > length - at - sizeof header)
            break;
        header.checksum =
            XXH3_64bits_withSeed(bytes + at + sizeof header, header.length, header.time_ms);
        memcpy(bytes + at, &header, sizeof header);
    }
    return count;
}

/* Its one segment is numbered by the clock, and so follows the fuzzed one. */
static const char *journal_folder(void) {
    static char *folder;
    if (folder)
        return folder;
    folder = g_build_filename(scratch_folder(), "journal", NULL);
    struct journal_writer *writer = journal_writer_new(folder, false);
    struct error error;
    if (!journal_append(writer, text_of(LAST_ENTRY), ARRIVAL_MS, &error))
        g_error("%s", error.message);
    journal_writer_free(writer);
    return folder;
}

static size_t count_sound_entries(struct text segment) {
    g_autofree char *path = g_build_filename(journal_folder(), "1", NULL);
    g_autoptr(GString) buffer = g_string_new(NULL);
    struct journal_place place = {0};
    struct journal_entry entry;
    struct error error;
    write_scratch_file(path, segment);
    for (size_t count = 0;; count += !entry.is_damaged) {
        if (!journal_read(journal_folder(), &place, buffer, &entry, &error))
            g_error("%s", error.message);
        g_assert(entry.bytes.bytes && time_is_valid(entry.time_ms));
        if (entry.place.segment > 1) {
            g_assert(!entry.is_damaged && text_equal(entry.bytes, text_of(LAST_ENTRY)));
            return count;
        }
        g_assert(place.offset > entry.place.offset && place.offset <= segment.length);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *copy = g_memdup2(bytes, length);
    struct text segment = {copy, length};
    if (length == 0)
        return 0;
    size_t unmended = count_sound_entries(segment), whole = mend_checksums(copy, length);
    g_assert(unmended <= whole && count_sound_entries(segment) == whole);
    return 0;
}
