#include "web/consumers.h"

GArray *consumers_list(const struct server *server, struct event_place *head) {
    const struct run *run = server->run;
    GArray *consumers = g_array_new(FALSE, FALSE, sizeof(struct consumer_status));
    struct error unused; /* Whoever reads the log reports it. */
    event_log_head(run->data_folder, head, &unused);
    EACH_NODE (node, run->topology) {
        if (!node->traits.delivers_events)
            continue;
        struct task_gauges gauges = board_read(run->board, node->first_task).gauges;
        struct consumer_status consumer = {.name = node->id,
                                           .delivered = gauges.delivered_event,
                                           .backlog = head->number -
                                                      MIN(head->number, gauges.delivered_event),
                                           .missed = gauges.missed_events,
                                           .failures = gauges.failed_deliveries,
                                           .is_failing = gauges.consumer_is_failing != 0};
        g_array_append_val(consumers, consumer);
    }
    return consumers;
}
