#include "topology/inbox.h"

#include "core/time.h"
#include "formats/packed.h"

struct sender {
    unsigned task;
    struct mark mark;
};

struct inbox {
    void *socket;
    struct envelope envelope;
    struct packed_view view;
    size_t sender_count;
    struct sender *senders;
    struct mark mark;
};

struct inbox *inbox_new(const struct run *run, unsigned task, struct error *error) {
    const struct node *node = topology_node_of_task(run->topology, task);
    void *socket = transport_listen(run, task, CHANNEL_DATA, error);
    if (!socket)
        return NULL;
    struct inbox *inbox = g_new0(struct inbox, 1);
    inbox->socket = socket;
    inbox->mark = MARK_START;
    inbox->senders = g_new0(struct sender, run->topology->task_count);
    envelope_init(&inbox->envelope);
    EACH_STREAM (stream, run->topology)
        for (unsigned i = 0; stream->to == node && i < stream->from->parallelism; i++)
            inbox->senders[inbox->sender_count++] =
                (struct sender){stream->from->first_task + i, MARK_START};
    return inbox;
}

void inbox_free(struct inbox *inbox) {
    if (!inbox)
        return;
    envelope_destroy(&inbox->envelope);
    packed_view_destroy(&inbox->view);
    zmq_close(inbox->socket);
    g_free(inbox->senders);
    g_free(inbox);
}

static void merge_marks(struct inbox *inbox) {
    const struct mark *slowest = NULL, *furthest = &inbox->senders[0].mark;
    struct mark *merged = &inbox->mark;
    merged->has_ended = true;
    for (size_t i = 0; i < inbox->sender_count; i++) {
        const struct mark *mark = &inbox->senders[i].mark;
        merged->has_ended &= mark->has_ended;
        extent_merge(&merged->extent, &mark->extent);
        if (!mark->is_idle && (!slowest || mark->time.reported_ms < slowest->time.reported_ms))
            slowest = mark;
        if (mark->time.reported_ms > furthest->time.reported_ms ||
            (mark->time.reported_ms == furthest->time.reported_ms &&
             mark->time.now_ms > furthest->time.now_ms))
            furthest = mark;
    }
    struct stream_time time = (slowest ? slowest : furthest)->time;
    /* A feed that has ended no longer runs on, so a silent one must be able to overtake it. */
    for (size_t i = 0; !slowest && furthest->has_ended && i < inbox->sender_count; i++)
        time.now_ms = MAX(time.now_ms, inbox->senders[i].mark.time.now_ms);
    merged->is_idle = !slowest;
    merged->time.reported_ms = MAX(merged->time.reported_ms, time.reported_ms);
    merged->time.now_ms = MAX(merged->time.reported_ms, time.now_ms);
}

enum step inbox_receive(struct inbox *inbox, const struct batch **batch, struct error *error) {
    if (!envelope_receive(&inbox->envelope, inbox->socket))
        return STEP_WAITING;
    struct text bytes = message_text(&inbox->envelope.body);
    const struct message_header *header = (const void *)bytes.bytes;
    struct sender *sender = NULL;
    for (size_t i = 0; i < inbox->sender_count && bytes.length >= sizeof *header; i++)
        if (inbox->senders[i].task == header->from_task)
            sender = &inbox->senders[i];
    if (!sender) {
        error_set(error, ERROR_IO, "a message came from no task upstream");
        return STEP_FAILED;
    }
    sender->mark = header->mark;
    merge_marks(inbox);
    *batch = bytes.length > sizeof *header ? &inbox->view.batch : NULL;
    return !*batch || packed_open(&inbox->view, text_after(bytes, sizeof *header), error)
               ? STEP_WORKED
               : STEP_FAILED;
}

void inbox_acknowledge(struct inbox *inbox) {
    envelope_reply(&inbox->envelope, inbox->socket, text_of(""));
}

const struct mark *inbox_mark(const struct inbox *inbox) {
    return &inbox->mark;
}

void *inbox_socket(const struct inbox *inbox) {
    return inbox->socket;
}
