#include "topology/inbox.h"

#include "core/time.h"
#include "formats/packed.h"
#include "topology/mail.h"

struct sender {
    unsigned task;
    const struct stream *stream;
    struct mark mark;
    bool is_awaited;
    GQueue held; /* Mail. It has not been acknowledged, so credit bounds it. */
};

struct inbox {
    struct board *board;
    uint64_t own_clocks;
    bool aligns;
    size_t awaited_count;
    void *socket;
    struct mail mail;
    struct packed_view view;
    size_t sender_count;
    struct sender *senders;
    const struct sender *last_sender;
    bool last_is_combined;
    struct mark mark;
};

/* A spout that has not spoken holds stream time back. The one for posts says at once whether it has
 * any, so the others wait for that: then which of their reports are late does not depend on who
 * started first. */
static void await_posts(struct inbox *inbox, const struct topology *topology) {
    for (struct sender *sender = inbox->senders; sender < inbox->senders + inbox->sender_count;
         sender++) {
        sender->is_awaited = topology_node_of_task(topology, sender->task)->traits.posted != NULL;
        inbox->awaited_count += sender->is_awaited;
    }
}

struct inbox *inbox_new(const struct run *run, unsigned task, struct error *error) {
    const struct node *node = topology_node_of_task(run->topology, task);
    void *socket = transport_listen(run, task, CHANNEL_DATA, error);
    if (!socket)
        return NULL;
    struct inbox *inbox = g_new0(struct inbox, 1);
    inbox->socket = socket;
    inbox->board = run->board;
    inbox->own_clocks = node->facts.own_clocks;
    inbox->aligns = node->is_restored && !node_is_source(node);
    inbox->mark = MARK_START;
    inbox->senders = g_new0(struct sender, 2 * MOST_SIDES * run->topology->task_count);
    mail_init(&inbox->mail);
    EACH_STREAM (stream, run->topology)
        for (unsigned i = 0; stream->to == node && i < stream->from->parallelism; i++)
            inbox->senders[inbox->sender_count++] =
                (struct sender){stream->from->first_task + i, stream, MARK_START};
    await_posts(inbox, run->topology);
    return inbox;
}

void inbox_free(struct inbox *inbox) {
    if (!inbox)
        return;
    for (size_t i = 0; i < inbox->sender_count; i++)
        g_queue_clear_full(&inbox->senders[i].held, mail_free);
    mail_destroy(&inbox->mail);
    packed_view_destroy(&inbox->view);
    zmq_close(inbox->socket);
    g_free(inbox->senders);
    g_free(inbox);
}

struct headway {
    struct stream_time time;
    bool is_idle, has_ended;
};

static struct headway headway_of(const struct sender *sender, unsigned clock) {
    const struct mark *mark = &sender->mark;
    bool has_own = clock < OWN_CLOCKS && !node_is_source(sender->stream->from);
    return (struct headway){has_own ? mark->clocks.of[clock] : mark->time, mark->is_idle,
                            mark->has_ended};
}

/* How far the next source or bolt has got. A bolt's task that is idle says nothing of the rows that
 * are still with its siblings, so they count as one. So do the partitions of a live queue. */
static struct headway take_headway(const struct sender **next, unsigned clock) {
    const struct node *from = (*next)->stream->from;
    struct headway all = headway_of(*next, clock);
    bool are_one =
        !node_is_source(from) || (from->traits.partition_count && from->traits.is_endless);
    for (unsigned left = are_one ? from->parallelism : 1; left > 0; left--) {
        struct headway one = headway_of((*next)++, clock);
        all.time.reported_ms = MIN(all.time.reported_ms, one.time.reported_ms);
        all.time.now_ms = MIN(all.time.now_ms, one.time.now_ms);
        all.is_idle &= one.is_idle;
        all.has_ended &= one.has_ended;
    }
    return all;
}

/* Of the senders that bring one spout's rows, or for the last clock of them all. */
static struct headway merge_headway(const struct inbox *inbox, unsigned clock,
                                    struct stream_time before) {
    struct headway slowest = {.is_idle = true}, furthest = {{TIME_NONE, TIME_NONE}};
    int64_t latest_now_ms = TIME_NONE;
    bool have_all_ended = true;
    for (const struct sender *next = inbox->senders; next < inbox->senders + inbox->sender_count;) {
        bool counts = clock == OWN_CLOCKS || (next->stream->from->clocks >> clock & 1);
        struct headway one = take_headway(&next, clock);
        if (!counts)
            continue;
        have_all_ended &= one.has_ended;
        latest_now_ms = MAX(latest_now_ms, one.time.now_ms);
        if (!one.is_idle && (slowest.is_idle || one.time.reported_ms < slowest.time.reported_ms))
            slowest = one;
        if (stream_time_before(furthest.time, one.time))
            furthest = one;
    }
    struct stream_time time = slowest.is_idle ? furthest.time : slowest.time;
    /* A feed that has ended no longer runs on, so a silent one must be able to overtake it. */
    if (slowest.is_idle && furthest.has_ended)
        time.now_ms = latest_now_ms;
    time.reported_ms = MAX(before.reported_ms, time.reported_ms);
    time.now_ms = MAX(time.reported_ms, time.now_ms);
    return (struct headway){time, slowest.is_idle, have_all_ended};
}

/* The targets of a spout that has no time to give age by stream time: those that it has left
 * behind, and those that a checkpoint has from another input of its number. Stopping the run ends
 * every spout, and must expire nobody. */
static void set_clock(struct inbox *inbox, unsigned clock) {
    struct stream_time *time = &inbox->mark.clocks.of[clock];
    struct headway own = merge_headway(inbox, clock, *time);
    *time = own.time;
    if (own.has_ended ? board_orders(inbox->board).order == ORDER_WORK
                      : own.is_idle && own.time.reported_ms == TIME_NONE)
        time->now_ms = MAX(time->now_ms, inbox->mark.time.now_ms);
}

static void merge_marks(struct inbox *inbox) {
    struct mark *merged = &inbox->mark;
    merged->has_ended = true;
    merged->checkpoint = UINT64_MAX;
    for (size_t i = 0; i < inbox->sender_count; i++) {
        const struct mark *mark = &inbox->senders[i].mark;
        merged->has_ended &= mark->has_ended;
        merged->checkpoint = MIN(merged->checkpoint, mark->checkpoint);
        extent_merge(&merged->extent, &mark->extent);
    }
    struct headway all = merge_headway(inbox, OWN_CLOCKS, merged->time);
    merged->time = all.time;
    merged->is_idle = all.is_idle;
    for (uint64_t left = inbox->own_clocks; left; left &= left - 1)
        set_clock(inbox, (unsigned)__builtin_ctzll(left));
}

static bool is_ahead(const struct inbox *inbox, const struct sender *sender) {
    return (inbox->aligns && sender->mark.checkpoint > inbox->mark.checkpoint) ||
           (inbox->awaited_count > 0 && !sender->is_awaited);
}

static struct sender *sender_of(struct inbox *inbox, struct text message) {
    const struct message_header *header = (const void *)message.bytes;
    for (size_t i = 0; i < inbox->sender_count && message.length >= sizeof *header; i++)
        if (inbox->senders[i].task == header->from_task &&
            inbox->senders[i].stream->index == header->stream)
            return &inbox->senders[i];
    return NULL;
}

/* Puts the next message that may be consumed in `mail`. */
static bool take_message(struct inbox *inbox) {
    for (struct sender *sender = inbox->senders; sender < inbox->senders + inbox->sender_count;
         sender++)
        if (sender->held.length > 0 && !is_ahead(inbox, sender)) {
            struct mail *held = g_queue_pop_head(&sender->held);
            mail_move(&inbox->mail, held);
            mail_free(held);
            return true;
        }
    while (mail_receive(&inbox->mail, inbox->socket)) {
        struct sender *sender = sender_of(inbox, message_text(&inbox->mail.body));
        if (!sender || !is_ahead(inbox, sender))
            return true;
        struct mail *held = mail_keep(&inbox->mail);
        g_queue_push_tail(&sender->held, held);
    }
    return false;
}

enum step inbox_receive(struct inbox *inbox, const struct batch **batch, struct origin *origin,
                        struct error *error) {
    if (!take_message(inbox))
        return STEP_WAITING;
    struct text bytes = message_text(&inbox->mail.body);
    const struct message_header *header = (const void *)bytes.bytes;
    struct sender *sender = sender_of(inbox, bytes);
    if (!sender) {
        error_set(error, ERROR_IO, "a message came from no task upstream");
        return STEP_FAILED;
    }
    *origin = header->origin;
    inbox->last_sender = sender;
    inbox->last_is_combined = header->is_combined;
    sender->mark = header->mark;
    inbox->awaited_count -= sender->is_awaited;
    sender->is_awaited = false;
    merge_marks(inbox);
    *batch = bytes.length > sizeof *header ? &inbox->view.batch : NULL;
    return !*batch || packed_open(&inbox->view, text_after(bytes, sizeof *header), error)
               ? STEP_WORKED
               : STEP_FAILED;
}

void inbox_acknowledge(struct inbox *inbox) {
    mail_reply(&inbox->mail, inbox->socket, text_of(""));
}

const struct mark *inbox_mark(const struct inbox *inbox) {
    return &inbox->mark;
}

unsigned inbox_side(const struct inbox *inbox) {
    return inbox->last_sender->stream->side;
}

unsigned inbox_sender(const struct inbox *inbox) {
    return inbox->last_sender->task;
}

bool inbox_is_combined(const struct inbox *inbox) {
    return inbox->last_is_combined;
}

unsigned inbox_open_sides(const struct inbox *inbox) {
    unsigned sides = 0;
    for (size_t i = 0; i < inbox->sender_count; i++)
        sides |= (unsigned)!inbox->senders[i].mark.has_ended << inbox->senders[i].stream->side;
    return sides;
}

void *inbox_socket(const struct inbox *inbox) {
    return inbox->socket;
}
