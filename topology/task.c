#include "topology/task.h"

#include "store/dead_letters.h"
#include "topology/inbox.h"
#include "topology/outbox.h"
#include "topology/task_state.h"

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

    struct task_counts counts;
    struct origin origin; /* Of what it is working on. */
    struct task_status status;
    struct account flagged_account;
    struct dead_letters *dead_letters;
    uint64_t losses_seen;
    int64_t loss_logged_ms;

    int wait_descriptor;
    int64_t wait_timeout_ms;
    GArray *poll_items;
};

static bool is_spout(const struct task *task) {
    return component_is_spout(task->node->component);
}

void task_set_time(struct task *task, int64_t time_ms) {
    if (time_ms <= task->counts.mark.time.reported_ms)
        return;
    task->counts.mark.time = (struct stream_time){time_ms, time_ms};
    task->counts.silence_ms = 0;
}

void task_show_life(struct task *task) {
    board_beat(task->run->board, task->slot);
}

void task_emit(struct task *task, const struct batch *batch) {
    struct task_counts *counts = &task->counts;
    if (batch->count == 0)
        return;
    task_show_life(task);
    if ((is_spout(task) || task->node->traits.picks_rows) && (batch->parts & PART_POINT))
        extent_add_points(&counts->mark.extent, batch->points, batch->count);
    if (is_spout(task)) {
        counts->account.received += batch->count;
        if (batch->parts & PART_TRACK)
            task_set_time(task, source_clock_read(&counts->clock, batch, counts->mark.time,
                                                  task->node->traits.is_live));
    }
    counts->emitted += batch->count;
    outbox_send(task->outbox, batch, &counts->mark, task->origin);
}

void task_pass_over(struct task *task, enum loss loss) {
    task->counts.account.received += is_spout(task);
    task->counts.account.losses[loss]++;
}

void task_lose(struct task *task, enum loss loss, const char *place, const char *cause,
               struct text record) {
    task_pass_over(task, loss);
    task_show_life(task);
    if (task->dead_letters &&
        !dead_letters_add(task->dead_letters, &(struct dead_letter){loss, place, cause, record}))
        return;
    if (++task->losses_seen == LOSSES_LOGGED_IN_FULL + 1)
        log_line("%s: further bad records are all counted, but at most one a second is shown",
                 task->node->id);
    if (task->losses_seen > LOSSES_LOGGED_IN_FULL &&
        clock_steady_ms() < task->loss_logged_ms + SECOND_MS)
        return;
    task->loss_logged_ms = clock_steady_ms();
    log_line("%s: %s", place, cause);
}

void task_wait(struct task *task, int descriptor, int64_t timeout_ms) {
    task->wait_descriptor = descriptor;
    task->wait_timeout_ms = timeout_ms;
}

/* Silence before a crash counts again, so that the crash undoes no expiry. */
static void let_time_run_on(struct task *task) {
    struct stream_time *time = &task->counts.mark.time;
    struct stream_time before = board_time(task->run->board, task->slot);
    if (task->counts.silence_ms >= SILENCE_STEP_MS) {
        time->now_ms += task->counts.silence_ms;
        task->counts.silence_ms = 0;
    }
    if (before.reported_ms == time->reported_ms)
        time->now_ms = MAX(time->now_ms, before.now_ms);
    board_post_time(task->run->board, task->slot, *time);
}

void task_set_caught_up(struct task *task, bool is_caught_up) {
    struct mark *mark = &task->counts.mark;
    if (is_caught_up && !mark->is_idle && task->node->traits.is_live &&
        mark->time.now_ms != TIME_NONE)
        let_time_run_on(task);
    mark->is_idle = is_caught_up;
}

void task_will_write(struct task *task) {
    if (task->status.has_written)
        return;
    task->status.has_written = true;
    board_post(task->run->board, task->slot, &task->status);
}

bool task_is_taking_in(const struct task *task) {
    struct orders orders = board_orders(task->run->board);
    return orders.order == ORDER_WORK && !orders.is_paused && !task->counts.mark.has_ended;
}

void task_set_queued_time(struct task *task, int64_t queued_ms) {
    task->origin.queued_ms = queued_ms;
}

struct task_gauges *task_gauges(struct task *task) {
    return &task->status.gauges;
}

void *task_lock_shared(struct task *task) {
    return board_lock_shared(task->run->board, task->node);
}

void task_unlock_shared(struct task *task) {
    board_unlock_shared(task->run->board, task->node);
}

void *task_lasting(struct task *task) {
    return board_lasting(task->run->board, task->node);
}

/* The checkpoint that the task should save now, or 0. */
static uint64_t checkpoint_due(const struct task *task) {
    if (!task->node->is_restored || !task->run->checkpoints)
        return 0;
    uint64_t due = node_is_source(task->node) ? board_orders(task->run->board).requested
                                              : inbox_mark(task->inbox)->checkpoint;
    return due > task->status.saved ? due : 0;
}

bool task_owes_checkpoint(const struct task *task) {
    return checkpoint_due(task) != 0;
}

const struct task_facts *task_facts(const struct task *task) {
    return &task->facts;
}

const struct extent *task_extent(const struct task *task) {
    return &task->counts.mark.extent;
}

static void post_status(struct task *task) {
    const struct task_counts *counts = &task->counts;
    struct task_status *status = &task->status;
    if (task->dead_letters)
        dead_letters_flush(task->dead_letters);
    /* Whoever reads a count may then ask the next task for the effect of those records. */
    for (int round = 0; round < 2 && outbox_flag_is_reached(task->outbox); round++) {
        status->account = task->flagged_account;
        task->flagged_account = counts->account;
        outbox_flag(task->outbox);
    }
    bool is_settled = outbox_is_empty(task->outbox);
    /* Once finished, it stays so while the marks of later checkpoints are on their way. */
    if (status->state != TASK_FINISHED)
        status->state = counts->mark.has_ended && is_settled ? TASK_FINISHED : TASK_RUNNING;
    status->is_idle = counts->mark.is_idle && (is_settled || status->is_idle);
    status->consumed = counts->consumed;
    status->emitted = counts->emitted;
    status->lag_ms = counts->mark.is_idle || !task->origin.queued_ms
                         ? 0
                         : MAX(0, clock_wall_ms() - task->origin.queued_ms);
    status->time_ms = counts->mark.time.reported_ms;
    status->extent = counts->mark.extent;
    board_post(task->run->board, task->slot, status);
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
            envelope_move(&task->request, &request);
            task->request_is_waiting = true;
        }
    }
    envelope_destroy(&request);
    if (task->request_is_waiting)
        try_to_answer(task, &task->request, &task->request_is_waiting);
}

/* Acts on a commit, and saves a checkpoint that is due; in that order, since a new checkpoint is
 * only requested once the one before it is settled. */
static bool keep_checkpoints(struct task *task, struct error *error) {
    const struct component *component = task->node->component;
    struct task_status *status = &task->status;
    uint64_t due = checkpoint_due(task);
    if (status->committed != status->saved &&
        board_orders(task->run->board).committed == status->saved) {
        if (component->commit && !component->commit(task->state, error))
            return false;
        status->committed = status->saved;
    }
    if (!due)
        return true;
    int64_t started_ms = clock_steady_ms();
    if (task->dead_letters)
        dead_letters_flush(task->dead_letters);
    status->save_errno = task_state_save(task->run, task->slot, due, &task->counts, task->state);
    status->save_ms = clock_steady_ms() - started_ms;
    status->saved = task->counts.mark.checkpoint = due;
    outbox_announce(task->outbox, &task->counts.mark);
    return true;
}

static enum step consume_message(struct task *task, struct error *error) {
    const struct component *component = task->node->component;
    struct mark *mark = &task->counts.mark;
    const struct batch *batch;
    enum step step = inbox_receive(task->inbox, &batch, &task->origin, error);
    if (step != STEP_WORKED)
        return step;
    if (batch && !component->consume(task->state, batch, error))
        return STEP_FAILED;
    const struct mark *input = inbox_mark(task->inbox);
    if (component->advance)
        component->advance(task->state, input->time);
    if (batch) {

        task->counts.consumed += batch->count;
        task->status.latency_us += (uint64_t)MAX(0, g_get_real_time() - task->origin.read_us);
        task->status.latency_samples++;
    }
    if (!task->node->traits.picks_rows)
        extent_merge(&mark->extent, &input->extent);
    if (!task->node->traits.sorts_by_time && !mark->has_ended) {
        mark->time = input->time;
        mark->is_idle = input->is_idle;
    }
    post_status(task);
    inbox_acknowledge(task->inbox);
    return STEP_WORKED;
}

static enum step produce(struct task *task, const struct orders *orders, struct error *error) {
    const struct component *component = task->node->component;
    struct mark *mark = &task->counts.mark;
    bool is_drained = node_is_source(task->node) && orders->order == ORDER_DRAIN;
    if (mark->has_ended || (node_is_source(task->node) && orders->is_paused && !is_drained))
        return STEP_WAITING;
    task->origin.read_us = g_get_real_time();
    enum step step =
        component->produce && !is_drained ? component->produce(task->state, error) : STEP_FINISHED;
    if (step == STEP_FINISHED)
        mark->has_ended = mark->is_idle = true;
    return step;
}

static enum step work(struct task *task, const struct orders *orders, struct error *error) {
    /* Checkpoints still come in after the input has ended. */
    enum step step = task->inbox ? consume_message(task, error) : STEP_WAITING;
    if (step != STEP_WAITING || (task->inbox && !inbox_mark(task->inbox)->has_ended))
        return step;
    return produce(task, orders, error);
}

static void add_poll_item(struct task *task, void *socket, int descriptor) {
    zmq_pollitem_t item = {.socket = socket, .fd = descriptor, .events = ZMQ_POLLIN};
    if (socket || descriptor >= 0)
        g_array_append_val(task->poll_items, item);
}

static void wait_for_work(struct task *task, bool may_work, bool is_silent) {
    struct task_counts *counts = &task->counts;
    int bell = board_bell(task->run->board, task->slot);
    g_array_set_size(task->poll_items, 0);
    add_poll_item(task, NULL, bell);
    add_poll_item(task, task->control, -1);
    add_poll_item(task, NULL, task->wait_descriptor);
    add_poll_item(task, may_work && task->inbox ? inbox_socket(task->inbox) : NULL, -1);
    outbox_add_poll_items(task->outbox, task->poll_items);

    int64_t timeout_ms = task->wait_timeout_ms, before_ms = clock_steady_ms();
    if (is_silent && (timeout_ms < 0 || timeout_ms > SILENCE_STEP_MS))
        timeout_ms = SILENCE_STEP_MS;
    zmq_pollitem_t *items = (void *)task->poll_items->data;
    zmq_poll(items, (int)task->poll_items->len, timeout_ms);
    if (items[0].revents)
        bell_silence(bell);
    if (!is_silent)
        return;
    /* A wait that overran means that the task was stopped, and cannot vouch for the silence. */
    int64_t waited_ms = clock_steady_ms() - before_ms;
    counts->silence_ms += MIN(waited_ms, SILENCE_STEP_MS + SECOND_MS);
    let_time_run_on(task);
}

static bool run_loop(struct task *task, struct error *error) {
    const struct mark *mark = &task->counts.mark;
    while (!board_is_stopping(task->run->board)) {
        struct orders orders = board_orders(task->run->board);
        if (!outbox_collect_credit(task->outbox, error) || !keep_checkpoints(task, error))
            return false;
        bool may_work = outbox_has_credit(task->outbox);
        task_wait(task, -1, -1);
        enum step step = may_work ? work(task, &orders, error) : STEP_WAITING;
        if (step == STEP_FAILED)
            return false;
        if (may_work)
            outbox_announce(task->outbox, mark);
        answer_requests(task);
        post_status(task);
        if (step == STEP_WAITING)
            wait_for_work(task, may_work,
                          may_work && task->node->traits.is_live && mark->is_idle &&
                              !mark->has_ended && !orders.is_paused &&
                              mark->time.now_ms != TIME_NONE);
    }
    return true;
}

static bool open_task(struct task *task, struct error *error) {
    const struct run *run = task->run;
    const struct component *component = task->node->component;
    bool opened = (is_spout(task) || (task->inbox = inbox_new(run, task->slot, error))) &&
                  (!component->answer ||
                   (task->control = transport_listen(run, task->slot, CHANNEL_CONTROL, error))) &&
                  (task->outbox = outbox_new(run, task->slot, error)) &&
                  (task->state = component->open(task->node->config, task, error)) &&
                  (!task->facts.is_resuming ||
                   task_state_restore(run, task->slot, &task->counts, task->state, error));
    if (task->node->traits.sorts_by_time)
        task->counts.consumed = 0; /* It reads all its input again. */
    return opened;
}

void task_run(const struct run *run, unsigned slot) {
    const struct node *node = topology_node_of_task(run->topology, slot);
    g_autofree char *name = topology_task_name(run->topology, slot);
    struct task task = {
        .run = run,
        .node = node,
        .slot = slot,
        .facts = node->facts,
        .reply = g_string_new(NULL),
        .counts = {.mark = MARK_START},
        .status = {.generation = run->generation,
                   .saved = run->restore_from,
                   .committed = run->restore_from,
                   .time_ms = TIME_NONE,
                   .extent = EXTENT_EMPTY},
        .dead_letters = run->data_folder ? dead_letters_new(run->data_folder, name) : NULL,
        .poll_items = g_array_new(FALSE, FALSE, sizeof(zmq_pollitem_t)),
    };
    task.facts.index = slot - node->first_task;
    task.facts.is_resuming = run->heritages[node->first_task].task_count > 0;
    task.facts.store_id = run->is_durable && node->is_restored ? run->checkpoints->store_id : NULL;
    task.facts.data_folder = run->data_folder;
    envelope_init(&task.request);

    struct error error;
    if (!open_task(&task, &error) || !run_loop(&task, &error)) {
        task.status.account = task.counts.account;
        task.status.state = TASK_FAILED;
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
    dead_letters_free(task.dead_letters);
    g_string_free(task.reply, TRUE);
    g_array_unref(task.poll_items);
}
