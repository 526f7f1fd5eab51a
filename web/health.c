#include "web/health.h"

#include "core/names.h"
#include "topology/shares.h"

GPtrArray *health_problems(const struct run *run) {
    GPtrArray *problems = names_new_owning();
    struct orders orders = board_orders(run->board);
    bool is_starting = false, queue_is_down = false, feed_is_down = false, host_is_away = false,
         cannot_tidy = false, lacks_reports = false, lacks_events = false;
    for (unsigned task = 0; task < run->topology->task_count; task++) {
        struct task_status status = board_read(run->board, task);
        cannot_tidy |= status.gauges.cannot_tidy != 0;
        lacks_reports |= status.gauges.unstored > 0;
        bool is_missing = shares_lack_task(run, task);
        lacks_events |= is_missing && topology_node_of_task(run->topology, task)->is_gathering;
        is_starting |=
            !is_missing && (status.state == TASK_STARTING || status.state == TASK_FAILED);
        *(topology_node_of_task(run->topology, task)->traits.queue ? &queue_is_down
                                                                   : &feed_is_down) |=
            status.gauges.source_is_down != 0;
    }
    for (unsigned host = 1; host < run->topology->host_count; host++)
        host_is_away |= !board_can_reach(run->board, host);
    if (host_is_away)
        g_ptr_array_add(problems, g_strdup("a host is out of reach"));
    g_autofree char *missing = shares_list_missing(run, NULL);
    if (missing)
        g_ptr_array_add(problems, g_strconcat("the map lacks these partitions: ", missing, NULL));
    if (lacks_events)
        g_ptr_array_add(problems, g_strdup("new events wait for a node to take the event log"));
    if (is_starting || (orders.is_recovering && run->topology->partition_count == 0))
        g_ptr_array_add(problems, g_strdup(orders.is_recovering ? "tasks are recovering"
                                                                : "tasks are starting"));
    if (queue_is_down)
        g_ptr_array_add(problems, g_strdup("Redis is unavailable"));
    if (feed_is_down)
        g_ptr_array_add(problems, g_strdup("a feed is unavailable"));
    if (cannot_tidy)
        g_ptr_array_add(problems, g_strdup("history cannot be compacted; see the log"));
    if (lacks_reports)
        g_ptr_array_add(problems, g_strdup("history lacks some reports; see the log"));
    if (orders.is_paused)
        g_ptr_array_add(problems, g_strdup("checkpoints cannot be written, so intake has stopped"));
    return problems;
}
