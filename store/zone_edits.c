#include "store/zone_edits.h"

#include "core/time.h"
#include "core/value_order.h"

/* Stored. The name follows, padded to 8 bytes, and then the zone's rows. */
struct header {
    struct edit_stamp stamp;
    uint32_t name_bytes, row_bytes;
};

void zone_edit_free(void *pointer) {
    struct zone_edit *edit = pointer;
    if (!edit)
        return;
    zone_release(edit->zone);
    g_free(edit->name);
    g_free(edit);
}

void zone_edit_write(GString *entry, const struct zone_edit *edit) {
    struct text name = text_of(edit->name), rows = edit->zone ? edit->zone->rows : text_of("");
    struct header header = {edit->stamp, (uint32_t)name.length, (uint32_t)rows.length};
    buffer_append(entry, BYTES_OF(header));
    buffer_append(entry, name);
    buffer_append(entry, (struct text){"\0\0\0\0\0\0\0", whole_words(name.length) - name.length});
    buffer_append(entry, rows);
}

static bool take_edit(struct text *entry, uint64_t after, GPtrArray *edits, struct error *error) {
    struct header header = {0};
    memcpy(&header, entry->bytes, MIN(sizeof header, entry->length));
    size_t rows_offset = sizeof header + whole_words(header.name_bytes);
    if (rows_offset + header.row_bytes > entry->length || header.row_bytes % 8 != 0 ||
        (header.stamp.now_ms != TIME_NONE && !time_is_valid(header.stamp.now_ms)))
        return error_set(error, ERROR_INPUT, "not an edit");
    struct text name = {entry->bytes + sizeof header, header.name_bytes},
                rows = {entry->bytes + rows_offset, header.row_bytes};
    *entry = text_after(*entry, rows_offset + rows.length);
    if (header.stamp.number <= after)
        return true;
    struct zone_edit edit = {header.stamp,
                             .zone = rows.length > 0 ? zone_from_rows(rows, error) : NULL};
    if (rows.length > 0 && !edit.zone)
        return false;
    edit.name = g_strndup(name.bytes, name.length);
    g_ptr_array_add(edits, g_memdup2(&edit, sizeof edit));
    return true;
}

static int compare_numbers(const void *a, const void *b) {
    return THREE_WAY((*(struct zone_edit *const *)a)->stamp.number,
                     (*(struct zone_edit *const *)b)->stamp.number);
}

/* Compaction writes edits again before it deletes them, so they may come twice and out of order. */
static void put_in_order(GPtrArray *edits) {
    guint kept = 0;
    g_ptr_array_sort(edits, compare_numbers);
    for (guint i = 0; i < edits->len; i++) {
        void *edit = g_steal_pointer(&edits->pdata[i]);
        if (kept > 0 && compare_numbers(&edit, &edits->pdata[kept - 1]) == 0)
            zone_edit_free(edit);
        else
            edits->pdata[kept++] = edit;
    }
    g_ptr_array_set_size(edits, (int)kept);
}

bool zone_edits_read(const char *folder, struct journal_place *place, uint64_t after,
                     GPtrArray *edits, struct error *error) {
    g_autoptr(GString) buffer = g_string_new(NULL);
    for (struct journal_entry entry; journal_read(folder, place, buffer, &entry, error);) {
        if (!entry.bytes.bytes) {
            put_in_order(edits);
            return true;
        }
        if (entry.is_damaged)
            log_line(
                "%s/%" G_GUINT64_FORMAT
                ": an edit of zones is damaged, or a crash cut it short before it was answered",
                folder, entry.place.segment);
        while (!entry.is_damaged && entry.bytes.length > 0)
            if (!take_edit(&entry.bytes, after, edits, error))
                return error_prefix(error, "%s/%" G_GUINT64_FORMAT, folder, entry.place.segment);
    }
    return false;
}
