#include "topology/task.h"

#include "topology/inbox.h"
#include "topology/outbox.h"

#include <unistd.h>

enum {
    SILENCE_STEP_MS = 200, /* How often a silent spout moves time on. */
    LOSSES_LOGGED_IN_FULL = 100,
};

struct task {
    const struct run *run;
    const struct node *node;
    unsigned slot;
    struct task_facts facts;
    void *state;

    struct inbox *inbox;
    struct outbox *outbox;
    void *control;
    struct envelope request;
    bool request_is_waiting;
    GString *reply;

    struct mark mark; /* Of its output. */
    struct task_status status;
    struct account account, flagged_account;
    int64_t loss_logged_ms;
    int64_t silence_ms; /* Not yet added to the mark. */

    int wait_descriptor;
    int64_t wait_timeout_ms;
    GArray *poll_items;
};

static bool is_spout(const struct task *task) {
    return component_is_spout(task->node->component);
}

WIDE_LOOP static int64_t newest_trusted_time(const int64_t *times_ms, const uint8_t *flags,
                                             size_t count) {
    int64_t newest_ms = TIME_NONE;
    for (size_t row = 0; row < count; row++) {
        int64_t time_ms = times_ms[row];
        time_ms = flags[row] & REPORT_MISDATED ? TIME_NONE : time_ms;
        newest_ms = MAX(newest_ms, time_ms);
    }
    return newest_ms;
}

void task_set_time(struct task *task, int64_t time_ms) {
    if (time_ms <= task->mark.time.reported_ms)
        return;
    task->mark.time = (struct stream_time){time_ms, time_ms};
    task->silence_ms = 0;
}

void task_emit(struct task *task, const struct batch *batch) {
    if (batch->count == 0)
        return;
    if (is_spout(task)) {
        task->account.received += batch->count;
        if (batch->parts & PART_POINT)
            extent_add_points(&task->mark.extent, batch->points, batch->count);
        if (batch->parts & PART_TRACK) {
            int64_t newest_ms = newest_trusted_time(batch->times_ms, batch->flags, batch->count);
            /* One device whose clock is fast must not expire all the others. */
            task_set_time(task,
                          task->node->traits.is_live ? MIN(newest_ms, clock_wall_ms()) : newest_ms);
        }
    }
    task->status.emitted += batch->count;
    outbox_send(task->outbox, batch, &task->mark);
}

bool task_lose(struct task *task, enum loss loss) {
    task->account.received += is_spout(task);
    task->account.losses[loss]++;
    uint64_t lost = account_rejected(&task->account) + account_dropped(&task->account);
    if (lost == LOSSES_LOGGED_IN_FULL + 1)
        log_line("%s: further bad records are all counted, but at most one a second is shown",
                 task->node->id);
    if (lost > LOSSES_LOGGED_IN_FULL && clock_steady_ms() < task->loss_logged_ms + SECOND_MS)
        return false;
    task->loss_logged_ms = clock_steady_ms();
    return true;
}

void task_wait(struct task *task, int descriptor, int64_t timeout_ms) {
    task->wait_descriptor = descriptor;
    task->wait_timeout_ms = timeout_ms;
}

void task_set_caught_up(struct task *task, bool is_caught_up) {
    task->mark.is_idle = is_caught_up;
}

void task_set_targets(struct task *task, uint64_t targets) {
    task->status.targets = targets;
}

void task_set_fraction_done(struct task *task, double fraction) {
    task->status.fraction_done = fraction;
}

void *task_lock_shared(struct task *task) {
    return board_lock_shared(task->run->board, task->node);
}

void task_unlock_shared(struct task *task) {
    board_unlock_shared(task->run->board, task->node);
}

const struct task_facts *task_facts(const struct task *task) {
    return &task->facts;
}

const struct extent *task_extent(const struct task *task) {
    return &task->mark.extent;
}

static void post_status(struct task *task) {
    /* Whoever reads a count may then ask the next task for the effect of those records. */
    for (int round = 0; round < 2 && outbox_flag_is_reached(task->outbox); round++) {
        task->status.account = task->flagged_account;
        task->flagged_account = task->account;
        outbox_flag(task->outbox);
    }
    bool has_finished = task->mark.has_ended && outbox_is_empty(task->outbox);
    task->status.state = has_finished ? TASK_FINISHED : TASK_RUNNING;
    task->status.time_ms = task->mark.time.reported_ms;
    task->status.extent = task->mark.extent;
    board_post(task->run->board, task->slot, &task->status);
}

static void try_to_answer(struct task *task, struct envelope *request, bool *is_waiting) {
    g_string_truncate(task->reply, 0);
    *is_waiting =
        !task->node->component->answer(task->state, message_text(&request->body), task->reply);
    if (!*is_waiting)
        envelope_reply(request, task->control, buffer_text(task->reply));
}

static void answer_requests(struct task *task) {
    if (!task->control)
        return;
    struct envelope request;
    envelope_init(&request);
    while (envelope_receive(&request, task->control)) {
        bool is_waiting;
        try_to_answer(task, &request, &is_waiting);
        if (is_waiting) {
            zmq_msg_move(&task->request.sender, &request.sender);
            zmq_msg_move(&task->request.body, &request.body);
            task->request_is_waiting = true;
        }
    }
    envelope_destroy(&request);
    if (task->request_is_waiting)
        try_to_answer(task, &task->request, &task->request_is_waiting);
}

static enum step consume_message(struct task *task, struct error *error) {
    const struct component *component = task->node->component;
    const struct batch *batch;
    enum step step = inbox_receive(task->inbox, &batch, error);
    if (step != STEP_WORKED)
        return step;
    if (batch && !component->consume(task->state, batch, error))
        return STEP_FAILED;
    const struct mark *input = inbox_mark(task->inbox);
    if (component->advance)
        component->advance(task->state, input->time);
    task->status.consumed += batch ? batch->count : 0;
    task->mark.extent = input->extent;
    if (!task->node->traits.sorts_by_time) {
        task->mark.time = input->time;
        task->mark.is_idle = input->is_idle;
    }
    post_status(task);
    inbox_acknowledge(task->inbox);
    return STEP_WORKED;
}

static bool takes_input(const struct task *task) {
    return task->inbox && !inbox_mark(task->inbox)->has_ended;
}

static enum step work(struct task *task, struct error *error) {
    const struct component *component = task->node->component;
    if (takes_input(task))
        return consume_message(task, error);
    bool is_draining = is_spout(task) && board_order(task->run->board) == ORDER_DRAIN;
    enum step step =
        component->produce && !is_draining ? component->produce(task->state, error) : STEP_FINISHED;
    if (step == STEP_FINISHED)
        task->mark.has_ended = task->mark.is_idle = true;
    return step;
}

static void add_poll_item(struct task *task, void *socket, int descriptor) {
    zmq_pollitem_t item = {.socket = socket, .fd = descriptor, .events = ZMQ_POLLIN};
    if (socket || descriptor >= 0)
        g_array_append_val(task->poll_items, item);
}

static void wait_for_work(struct task *task, bool may_work) {
    int bell = board_bell(task->run->board, task->slot);
    g_array_set_size(task->poll_items, 0);
    add_poll_item(task, NULL, bell);
    add_poll_item(task, task->control, -1);
    add_poll_item(task, NULL, task->wait_descriptor);
    add_poll_item(task, may_work && takes_input(task) ? inbox_socket(task->inbox) : NULL, -1);
    outbox_add_poll_items(task->outbox, task->poll_items);

    bool is_silent = may_work && task->node->traits.is_live && task->mark.is_idle &&
                     task->mark.time.now_ms != TIME_NONE;
    int64_t timeout_ms = task->wait_timeout_ms, before_ms = clock_steady_ms();
    if (is_silent && (timeout_ms < 0 || timeout_ms > SILENCE_STEP_MS))
        timeout_ms = SILENCE_STEP_MS;
    zmq_pollitem_t *items = (void *)task->poll_items->data;
    zmq_poll(items, (int)task->poll_items->len, timeout_ms);
    if (items[0].revents)
        bell_silence(bell);
    /* A wait that overran means that the task was stopped, and cannot vouch for the silence. */
    if (is_silent)
        task->silence_ms += MIN(clock_steady_ms() - before_ms, SILENCE_STEP_MS + SECOND_MS);
    if (task->silence_ms >= SILENCE_STEP_MS) {
        task->mark.time.now_ms += task->silence_ms;
        task->silence_ms = 0;
    }
}

static bool run_loop(struct task *task, struct error *error) {
    while (board_order(task->run->board) != ORDER_STOP) {
        outbox_collect_credit(task->outbox);
        bool may_work = !task->mark.has_ended && outbox_has_credit(task->outbox);
        task_wait(task, -1, -1);
        enum step step = may_work ? work(task, error) : STEP_WAITING;
        if (step == STEP_FAILED)
            return false;
        if (may_work)
            outbox_announce(task->outbox, &task->mark);
        answer_requests(task);
        post_status(task);
        if (step == STEP_WAITING)
            wait_for_work(task, may_work);
    }
    return true;
}

static bool open_task(struct task *task, struct error *error) {
    const struct component *component = task->node->component;
    return (is_spout(task) || (task->inbox = inbox_new(task->run, task->slot, error))) &&
           (!component->answer ||
            (task->control = transport_listen(task->run, task->slot, CHANNEL_CONTROL, error))) &&
           (task->outbox = outbox_new(task->run, task->slot, error)) &&
           (task->state = component->open(task->node->config, task, error));
}

void task_run(const struct run *run, unsigned slot) {
    const struct node *node = topology_node_of_task(run->topology, slot);
    struct task task = {
        .run = run,
        .node = node,
        .slot = slot,
        .facts = node->facts,
        .reply = g_string_new(NULL),
        .mark = MARK_START,
        .status = board_read(run->board, slot),
        .poll_items = g_array_new(FALSE, FALSE, sizeof(zmq_pollitem_t)),
    };
    task.facts.index = slot - node->first_task;
    envelope_init(&task.request);

    struct error error;
    if (!open_task(&task, &error) || !run_loop(&task, &error)) {
        task.status.account = task.account;
        board_post(run->board, slot, &task.status);
        board_post_failure(run->board, slot, &error);
    }
    if (task.state)
        node->component->close(task.state);
    envelope_destroy(&task.request);
    if (task.control)
        zmq_close(task.control);
    inbox_free(task.inbox);
    outbox_free(task.outbox);
    g_string_free(task.reply, TRUE);
    g_array_unref(task.poll_items);
}
