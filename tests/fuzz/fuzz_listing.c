/* The manifest of a history, with its checksum put right, since no mutation would get past it. */
#include "store/manifest.h"
#include "tests/fuzz/support.h"

#include <xxhash.h>

static void assert_can_be_changed(const struct listing *listing) {
    const struct segment_facts *all = (void *)listing->segments->data;
    g_autoptr(shared_listing) changed = listing_change(
        listing, (struct manifest_change){all, all, listing->segments->len, listing->segments->len,
                                          (void *)listing->fields->pdata});
    g_assert(changed->segments->len == listing->segments->len);
    g_assert(changed->fields->len <= listing->fields->len);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    uint64_t checksum;
    if (length < sizeof checksum)
        return 0;
    g_autofree char *copy = g_memdup2(bytes, length),
                    *path = g_build_filename(scratch_folder(), MANIFEST_NAME, NULL);
    g_autoptr(shared_listing) listing = NULL;
    struct error error;
    checksum = XXH3_64bits(copy + sizeof checksum, length - sizeof checksum);
    write_scratch_file(path, (struct text){memcpy(copy, &checksum, sizeof checksum), length});
    if (manifest_read(scratch_folder(), &listing, &error))
        assert_can_be_changed(listing);
    else
        g_assert(error.kind == ERROR_INPUT && strstr(error.message, path));
    return 0;
}
