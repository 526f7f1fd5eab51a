#include "web/zone_desk.h"

#include "core/time.h"

struct zone_desk *zone_desk_new(const struct run *run, const struct redis_address *cluster_queue) {
    EACH_NODE (node, run->topology)
        if (node->facts.takes_edits)
            return g_memdup2(
                &(struct zone_desk){run, node,
                                    .shared = cluster_queue ? shared_zones_new(run, cluster_queue)
                                                            : NULL},
                sizeof(struct zone_desk));
    return NULL;
}

void zone_desk_free(struct zone_desk *desk) {
    if (!desk)
        return;
    zone_book_close(desk->book);
    shared_zones_free(desk->shared);
    g_free(desk);
}

void zone_desk_unlock(struct zone_desk *desk) {
    g_mutex_unlock(&desk->lock);
}

bool zone_desk_unlock_edited(struct zone_desk *desk, bool is_stored, struct error *error) {
    if (desk->shared) {
        g_clear_pointer(&desk->book, zone_book_close);
        is_stored = shared_zones_finish(desk->shared, is_stored, error);
    }
    zone_desk_unlock(desk);
    return is_stored;
}

bool zone_desk_lock(struct zone_desk *desk, bool edits, struct error *error) {
    const char *data_folder = desk->run->data_folder;
    g_mutex_lock(&desk->lock);
    if (desk->shared) {
        uint64_t stamp = edits ? 0 : shared_zones_stamp(desk->shared);
        if (stamp != desk->stamp)
            g_clear_pointer(&desk->book, zone_book_close);
        desk->stamp = stamp;
        data_folder = edits ? shared_zones_begin(desk->shared, error) : data_folder;
    }
    g_autofree char *folder =
        data_folder ? g_build_filename(data_folder, ZONES_FOLDER, NULL) : NULL;
    if (desk->book || (folder && (desk->book = zone_book_open(folder, desk->run->is_durable,
                                                              desk->node->traits.zones, error))))
        return true;
    if (edits && folder)
        return zone_desk_unlock_edited(desk, false, error);
    zone_desk_unlock(desk);
    return false;
}

GPtrArray *zone_desk_list(void *pointer, struct error *error) {
    struct zone_desk *desk = pointer;
    if (!zone_desk_lock(desk, false, error))
        return NULL;
    GPtrArray *zones = zone_book_list(desk->book);
    zone_desk_unlock(desk);
    return zones;
}

bool zone_desk_edition(struct zone_desk *desk, struct zone_edition *edition, struct error *error) {
    if (!zone_desk_lock(desk, false, error))
        return false;
    *edition = zone_book_edition(desk->book);
    zone_desk_unlock(desk);
    return true;
}

struct edit_stamp zone_desk_begin_edit(struct zone_desk *desk) {
    struct edit_stamp stamp = {0, INT64_MAX, INT64_MAX};
    uint64_t settled = UINT64_MAX;
    struct error error;
    for (unsigned i = 0; i < desk->node->parallelism; i++) {
        struct task_status status = board_read(desk->run->board, desk->node->first_task + i);
        bool has_time = status.state != TASK_STARTING;
        stamp.reported_ms = MIN(stamp.reported_ms, has_time ? status.time_ms : TIME_NONE);
        stamp.now_ms = MIN(stamp.now_ms, has_time ? status.now_ms : TIME_NONE);
        settled = MIN(settled, status.gauges.settled_edit);
    }
    if (!zone_book_compact(desk->book, settled, &error))
        log_line("the edits of zones cannot be compacted: %s", error.message);
    return stamp;
}

bool zone_desk_is_spreading(const struct zone_desk *desk, struct edit_stamp stamp) {
    for (unsigned i = 0; desk->shared && i < desk->node->parallelism; i++)
        if (board_read(desk->run->board, desk->node->first_task + i).gauges.read_edit <
            stamp.number)
            return true;
    return false;
}
