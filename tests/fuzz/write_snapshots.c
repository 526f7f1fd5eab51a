/* Writes the seeds of fuzz_snapshot.c into a folder: what each stand-in saves after a fresh start,
 * and after taking over from two tasks. Then writes those of fuzz_recall.c and fuzz_edits.c into a
 * file each. */
#include "store/zone_edits.h"
#include "tests/fuzz/stand_ins.h"
#include "tests/fuzz/support.h"

static void write_seeds(const struct stand_in *stand_in, const char *folder, const char *name) {
    g_autoptr(GBytes) saved = NULL;
    struct text snapshot = text_of("");
    for (unsigned old_count = 0; old_count <= 2; old_count += 2) {
        GBytes *next = stand_in_resume(stand_in, snapshot, old_count, 1);
        g_assert(next);
        g_bytes_unref(saved);
        saved = next;
        snapshot = (struct text){g_bytes_get_data(saved, NULL), g_bytes_get_size(saved)};
        g_autofree char *path = g_strdup_printf("%s/%s-%u", folder, name, old_count);
        write_scratch_file(path, snapshot);
    }
}

/* Without the memories that hold nothing, which would make it too long. */
static void write_recall_seed(const char *path) {
    g_autoptr(GBytes) saved = stand_in_recall(0, text_of(""));
    g_autoptr(GString) seed = g_string_new(NULL);
    const struct memory *memories = g_bytes_get_data(saved, NULL);
    for (size_t i = 0; i < g_bytes_get_size(saved) / sizeof *memories; i++) {
        struct text contents = {memories[i].other, sizeof memories[i].other};
        if (memories[i].heard_ms != 0 || text_count(contents, '\0') < contents.length)
            buffer_append(seed, (struct text){(const char *)&memories[i], sizeof *memories});
    }
    write_scratch_file(path, buffer_text(seed));
}

/* Each zone is put, and the first is then removed. */
static void write_edits_seed(const char *path) {
    const GPtrArray *zones = stand_in_zones();
    g_autoptr(GString) seed = g_string_new(NULL);
    for (guint i = 0; i <= zones->len; i++) {
        struct zone *zone = zones->pdata[i % zones->len];
        zone_edit_write(seed, &(struct zone_edit){{i + 1, ARRIVAL_MS, ARRIVAL_MS},
                                                  zone->name,
                                                  i < zones->len ? zone : NULL});
    }
    write_scratch_file(path, buffer_text(seed));
}

int main(int argument_count, char **arguments) {
    g_assert(argument_count == 4);
    write_seeds(&fence_stand_in, arguments[1], "fence");
    write_seeds(&grid_stand_in, arguments[1], "grid");
    write_seeds(&queue_stand_in, arguments[1], "queue");
    write_recall_seed(arguments[2]);
    write_edits_seed(arguments[3]);
    return 0;
}
