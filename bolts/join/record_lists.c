#include "bolts/join/record_lists.h"

#include "core/value_order.h"
#include "formats/writers.h"

struct entry {
    uint32_t group, source;
    uint64_t position;
    size_t offset, length;
};

struct record_lists {
    GArray *entries;
    GString *lines, *array;
    guint next;
};

struct record_lists *record_lists_new(void) {
    struct record_lists lists = {g_array_new(FALSE, FALSE, sizeof(struct entry)),
                                 g_string_new(NULL), g_string_new(NULL)};
    return g_memdup2(&lists, sizeof lists);
}

void record_lists_free(struct record_lists *lists) {
    g_array_unref(lists->entries);
    g_string_free(lists->lines, TRUE);
    g_string_free(lists->array, TRUE);
    g_free(lists);
}

void record_lists_clear(struct record_lists *lists) {
    g_array_set_size(lists->entries, 0);
    g_string_truncate(lists->lines, 0);
    lists->next = 0;
}

void record_lists_add(struct record_lists *lists, const struct batch *batch,
                      const uint32_t *groups) {
    size_t offset = lists->lines->len;
    guint first = lists->entries->len;
    bool has_order = batch->parts & PART_ORDER;
    g_array_set_size(lists->entries, first + (guint)batch->count);
    jsonl_write(lists->lines, batch);
    for (size_t row = 0; row < batch->count; row++) {
        size_t length = strcspn(lists->lines->str + offset, "\n");
        g_array_index(lists->entries, struct entry, first + row) =
            (struct entry){groups[row], has_order ? batch->sources[row] : 0,
                           has_order ? batch->positions[row] : 0, offset, length};
        offset += length + 1;
    }
}

size_t record_lists_bytes(const struct record_lists *lists) {
    return lists->lines->len + lists->entries->len * sizeof(struct entry);
}

static int compare_entries(const void *first, const void *second, void *lines) {
    const struct entry *a = first, *b = second;
    if (a->group != b->group)
        return THREE_WAY(a->group, b->group);
    if (a->source != b->source)
        return THREE_WAY(a->source, b->source);
    if (a->position != b->position)
        return THREE_WAY(a->position, b->position);
    return memcmp((char *)lines + a->offset, (char *)lines + b->offset, MIN(a->length, b->length));
}

struct text record_lists_next(struct record_lists *lists, uint32_t group) {
    if (group == 0)
        g_array_sort_with_data(lists->entries, compare_entries, lists->lines->str);
    g_string_assign(lists->array, "[");
    for (; lists->next < lists->entries->len; lists->next++) {
        const struct entry *entry = &g_array_index(lists->entries, struct entry, lists->next);
        if (entry->group != group)
            break;
        if (lists->array->len > 1)
            g_string_append_c(lists->array, ',');
        buffer_append(lists->array,
                      (struct text){lists->lines->str + entry->offset, entry->length});
    }
    return buffer_text(g_string_append_c(lists->array, ']'));
}
