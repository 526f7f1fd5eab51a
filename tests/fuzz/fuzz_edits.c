/* An entry in the journal of edits to zones. Each zone that it yields must be fit for a task's map
 * and for the server's list. */
#include "bolts/fence/zone_map.h"
#include "store/snapshot.h"
#include "store/zone_edits.h"
#include "tests/fuzz/support.h"

#include <xxhash.h>

static void write_segment(const char *folder, struct text entry) {
    uint64_t header[] = {XXH3_64bits_withSeed(entry.bytes, entry.length, ARRIVAL_MS), entry.length,
                         ARRIVAL_MS};
    g_autofree char *path = g_build_filename(folder, "1", NULL);
    g_autoptr(GString) segment = g_string_new(NULL);
    buffer_append(segment, BYTES_OF(header));
    buffer_append(segment, entry);
    g_mkdir_with_parents(folder, 0700);
    write_scratch_file(path, buffer_text(segment));
}

/* So often that the map splits its cells. */
static void search(struct zone_map *map) {
    enum {
        SEARCHES = 200
    };
    const atlas_hit *hits;
    for (int step = 0; step < SEARCHES; step++)
        for (size_t i = 0, count = atlas_find_point(map->atlas, (struct point){step, 0}, &hits);
             i < count; i++) {
            const struct fence *fence = atlas_figure(map->atlas, hit_number(hits[i]))->owner;
            g_assert(fence->zone);
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *folder = g_build_filename(scratch_folder(), ZONES_FOLDER, NULL);
    g_autoptr(GPtrArray) edits = g_ptr_array_new_with_free_func(zone_edit_free);
    g_autoptr(GString) listing = g_string_new(NULL);
    struct zone_map map;
    struct error error;
    if (length == 0)
        return 0;
    write_segment(folder, input_text(bytes, length));
    if (!zone_edits_read(folder, &(struct journal_place){0}, 0, edits, &error))
        return 0;
    zone_map_init(&map, 0, 0);
    for (guint i = 0; i < edits->len; i++) {
        const struct zone_edit *edit = edits->pdata[i];
        zone_map_set(&map, zone_map_fence(&map, text_of(edit->name)), edit->zone);
        search(&map);
        g_assert(!edit->zone || zone_write(listing, edit->zone, 0) > 0);
    }
    zone_map_destroy(&map);
    return 0;
}
