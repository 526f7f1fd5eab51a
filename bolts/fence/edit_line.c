#include "bolts/fence/edit_line.h"

#define NO_TICKET UINT64_MAX

struct waiting_edit {
    struct zone_edit *edit;
    uint64_t ticket;
};

void edit_line_init(struct edit_line *line, struct tracker *tracker, const char *data_folder) {
    *line = (struct edit_line){
        tracker, data_folder ? g_build_filename(data_folder, ZONES_FOLDER, NULL) : NULL};
}

static void free_waiting(void *waiting) {
    zone_edit_free(((struct waiting_edit *)waiting)->edit);
    g_free(waiting);
}

void edit_line_destroy(struct edit_line *line) {
    g_queue_clear_full(&line->waiting, free_waiting);
    g_free(line->folder);
}

bool edit_line_read(struct edit_line *line, struct error *error) {
    g_autoptr(GPtrArray) edits = g_ptr_array_new_with_free_func(zone_edit_free);
    struct journal_place place = line->place;
    if (line->folder && !zone_edits_read(line->folder, &place, line->last_read, edits, error))
        return false;
    line->place = place;
    for (guint i = 0; i < edits->len; i++) {
        struct waiting_edit waiting = {g_steal_pointer(&edits->pdata[i]), NO_TICKET};
        line->last_read = waiting.edit->stamp.number;
        line->has_filters |= waiting.edit->zone && waiting.edit->zone->filters;
        g_queue_push_tail(&line->waiting, g_memdup2(&waiting, sizeof waiting));
    }
    return true;
}

static struct fence *apply_first(struct edit_line *line) {
    struct waiting_edit *first = g_queue_pop_head(&line->waiting);
    struct fence *fence = zone_map_fence(&line->tracker->map, text_of(first->edit->name));
    zone_map_set(&line->tracker->map, fence, first->edit->zone);
    line->last_applied = first->edit->stamp.number;
    task_show_life(line->tracker->rows.task);
    free_waiting(first);
    return fence;
}

void edit_line_catch_up(struct edit_line *line, uint64_t last, int64_t now_ms) {
    for (const struct waiting_edit *first;
         (first = g_queue_peek_head(&line->waiting)) && first->edit->stamp.number <= last;)
        apply_first(line);
    g_autoptr(GList) fences = g_hash_table_get_values(line->tracker->map.fences);
    g_autoptr(GSList) gone = NULL;
    for (GList *link = fences; link; link = link->next)
        gone = ((struct fence *)link->data)->zone ? gone : g_slist_prepend(gone, link->data);
    if (gone)
        tracker_close_fences(line->tracker, gone, now_ms);
}

void edit_line_place(struct edit_line *line, int64_t reported_ms, uint64_t ticket) {
    GList *first = NULL;
    for (GList *link = line->waiting.tail;
         link && ((struct waiting_edit *)link->data)->ticket == NO_TICKET; link = link->prev)
        first = link;
    for (; first && ((struct waiting_edit *)first->data)->edit->stamp.reported_ms < reported_ms;
         first = first->next)
        ((struct waiting_edit *)first->data)->ticket = ticket;
}

void edit_line_apply(struct edit_line *line, uint64_t ticket, int64_t heard_ms) {
    for (const struct waiting_edit *first;
         (first = g_queue_peek_head(&line->waiting)) &&
         (first->ticket <= ticket || first->edit->stamp.reported_ms < heard_ms);) {
        int64_t now_ms = first->edit->stamp.now_ms;
        struct fence *fence = apply_first(line);
        if (!fence->zone)
            tracker_close_fences(line->tracker, &(GSList){fence}, now_ms);
    }
}
