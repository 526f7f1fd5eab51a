#include "topology/task.h"

#include "topology/mail.h"
#include "topology/task_inside.h"

enum {
    ANSWERING_TURN_US = 1000,
    WRITING_POLL_MS = 2,
};

static void send_batch(struct task *task, const struct batch *batch, bool is_aside) {
    outbox_send(task->outbox, batch, is_aside, &task->counts.mark, task->origin);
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
    status->now_ms = counts->mark.time.now_ms;
    status->extent = counts->mark.extent;
    board_post(task->run->board, task->slot, status);
}

static bool try_to_answer(struct task *task, struct mail *request) {
    g_string_truncate(task->reply, 0);
    if (!task->node->component->answer(task->state, message_text(&request->body), task->reply))
        return false;
    mail_reply(request, task->control, buffer_text(task->reply));
    return true;
}

/* Lets go of those that it can answer, or that `newer`, which may be NULL, replaces. */
static void review_waiting(struct task *task, struct mail *newer) {
    for (GList *link = task->waiting, *next; link; link = next) {
        next = link->next;
        if (newer ? !mail_has_same_origin(link->data, newer) : !try_to_answer(task, link->data))
            continue;
        mail_free(link->data);
        task->waiting = g_list_delete_link(task->waiting, link);
    }
}

/* However many requests come, input that is waiting gets at least half of the time. */
static void answer_requests(struct task *task, bool is_busy) {
    int64_t started_us = task->control ? g_get_monotonic_time() : 0;
    if (!task->control || (is_busy && started_us < task->answers_due_us))
        return;
    struct mail request;
    mail_init(&request);
    while (g_get_monotonic_time() < started_us + ANSWERING_TURN_US &&
           mail_receive(&request, task->control)) {
        if (try_to_answer(task, &request))
            continue;
        review_waiting(task, &request);
        task->waiting = g_list_prepend(task->waiting, mail_keep(&request));
    }
    mail_destroy(&request);
    review_waiting(task, NULL);
    task->answers_due_us = 2 * g_get_monotonic_time() - started_us;
}

static void save_checkpoint(struct task *task, uint64_t checkpoint) {
    task->save_started_ms = clock_steady_ms();
    task->is_writing_checkpoint = true;
    task->status.save_errno = 0;
    if (task->dead_letters)
        dead_letters_flush(task->dead_letters);
    task_state_save(task->run, task->slot, checkpoint, &task->counts, task->state, task->snapshot);
    task->taken = task->counts.mark.checkpoint = checkpoint;
    outbox_announce(task->outbox, &task->counts.mark);
}

/* Acts on a commit, and saves a checkpoint that is due; in that order, since a new checkpoint is
 * only requested once the one before it is settled. */
static bool keep_checkpoints(struct task *task, struct error *error) {
    const struct component *component = task->node->component;
    struct task_status *status = &task->status;
    uint64_t due = task_checkpoint_due(task);
    if (status->committed != status->saved &&
        board_orders(task->run->board).committed == status->saved) {
        if (component->commit && !component->commit(task->state, error))
            return false;
        status->committed = status->saved;
    }
    if (due)
        save_checkpoint(task, due);
    int error_number;
    if (task->is_writing_checkpoint && snapshot_is_written(task->snapshot, &error_number)) {
        task->is_writing_checkpoint = false;
        status->save_ms = clock_steady_ms() - task->save_started_ms;
        task_settle_checkpoint(task, error_number);
    }
    return true;
}

static enum step finish_message(struct task *task, struct error *error) {
    enum step step =
        task->is_behind ? task_catch_up(task, inbox_mark(task->inbox), error) : STEP_FINISHED;
    if (step != STEP_FINISHED)
        return step;
    post_status(task);
    inbox_acknowledge(task->inbox);
    return STEP_WORKED;
}

static enum step consume_message(struct task *task, struct error *error) {
    const struct batch *batch;
    enum step step = inbox_receive(task->inbox, &batch, &task->origin, error);
    if (step != STEP_WORKED)
        return step;
    task->side = inbox_side(task->inbox);
    task->input_is_combined = inbox_is_combined(task->inbox);
    task->open_sides = inbox_open_sides(task->inbox);
    if (!task_consume(task, batch, inbox_mark(task->inbox), error))
        return STEP_FAILED;
    if (batch) {
        task->status.latency_us += (uint64_t)MAX(0, g_get_real_time() - task->origin.read_us);
        task->status.latency_samples++;
    }
    return finish_message(task, error);
}

/* If another node has taken over, it has trimmed input that this one would skip. */
static bool may_have_lost_lease(const struct task *task) {
    return task->run->sure_until_ms && clock_steady_ms() >= *task->run->sure_until_ms;
}

static enum step produce(struct task *task, const struct orders *orders, struct error *error) {
    const struct component *component = task->node->component;
    struct mark *mark = &task->counts.mark;
    bool is_drained = node_is_source(task->node) && task_must_end(task, orders);
    if (mark->has_ended || (node_is_source(task->node) && orders->is_paused && !is_drained))
        return STEP_WAITING;
    if (may_have_lost_lease(task)) {
        task_set_caught_up(task, false);
        task_wait(task, -1, SILENCE_STEP_MS);
        return STEP_WAITING;
    }
    task->origin.read_us = g_get_real_time();
    task->is_producing = true;
    enum step step =
        component->produce && !is_drained ? component->produce(task->state, error) : STEP_FINISHED;
    uint64_t *most_received = board_most_received(task->run->board, task->slot);
    *most_received = MAX(*most_received, task->counts.account.received);
    if (step == STEP_FINISHED)
        mark->has_ended = mark->is_idle = true;
    return step;
}

static enum step work(struct task *task, const struct orders *orders, struct error *error) {
    if (task->is_behind)
        return finish_message(task, error);
    /* Checkpoints still come in after the input has ended. */
    enum step step = task->inbox ? consume_message(task, error) : STEP_WAITING;
    if (step != STEP_WAITING || task->is_behind ||
        (task->inbox && !inbox_mark(task->inbox)->has_ended))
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
    bool takes_input = may_work && task->inbox && !task->is_behind;
    add_poll_item(task, takes_input ? inbox_socket(task->inbox) : NULL, -1);
    outbox_add_poll_items(task->outbox, task->poll_items);

    int64_t timeout_ms = task->wait_timeout_ms, before_ms = clock_steady_ms();
    int64_t most_ms = task->is_writing_checkpoint ? WRITING_POLL_MS : SILENCE_STEP_MS;
    if ((is_silent || task->is_writing_checkpoint) && (timeout_ms < 0 || timeout_ms > most_ms))
        timeout_ms = most_ms;
    zmq_pollitem_t *items = (void *)task->poll_items->data;
    zmq_poll(items, (int)task->poll_items->len, timeout_ms);
    if (items[0].revents)
        bell_silence(bell);
    if (!is_silent)
        return;
    /* A wait that overran means that the task was stopped, and cannot vouch for the silence. */
    int64_t waited_ms = clock_steady_ms() - before_ms;
    counts->silence_ms += MIN(waited_ms, SILENCE_STEP_MS + SECOND_MS);
    task_let_time_run_on(task);
}

static bool attend(struct task *task, struct error *error) {
    int64_t timeout_ms = task->wait_timeout_ms < 0 ? INT64_MAX : task->wait_timeout_ms;
    bool is_well = !task->node->component->attend ||
                   task->node->component->attend(task->state, &timeout_ms, error);
    task->wait_timeout_ms = timeout_ms == INT64_MAX ? -1 : timeout_ms;
    return is_well;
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
        if (step == STEP_FAILED || !attend(task, error))
            return false;
        if (may_work)
            outbox_announce(task->outbox, mark);
        answer_requests(task, step == STEP_WORKED);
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
    bool opened = (task_is_spout(task) || (task->inbox = inbox_new(run, task->slot, error))) &&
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

/* Users' own code has its task's or its bolt's name in its messages already. */
static void name_bolt(const struct node *node, struct error *error) {
    const char *message = error->message;
    if (!g_str_has_prefix(message, "bolt \"") &&
        !(g_str_has_prefix(message, node->id) && strspn(message + strlen(node->id), ".:") > 0))
        error_prefix(error, "bolt \"%s\"", node->id);
}

void task_run(const struct run *run, unsigned slot) {
    const struct node *node = topology_node_of_task(run->topology, slot);
    g_autofree char *name = topology_task_name(run->topology, slot);
    struct task task = {
        .run = run,
        .node = node,
        .slot = slot,
        .facts = node->facts,
        .deliver = send_batch,
        .open_sides = UINT_MAX,
        .taken = run->restore_from,
        .reply = g_string_new(NULL),
        .snapshot = snapshot_new(),
        .counts = {.mark = MARK_START},
        .clocks = CLOCKS_START,
        .status = {.generation = run->generation,
                   .saved = run->restore_from,
                   .committed = run->restore_from,
                   .time_ms = TIME_NONE,
                   .now_ms = TIME_NONE,
                   .extent = EXTENT_EMPTY},
        .dead_letters = run->data_folder ? dead_letters_new(run->data_folder, name) : NULL,
        .poll_items = g_array_new(FALSE, FALSE, sizeof(zmq_pollitem_t)),
    };
    task.facts.index = slot - node->first_task;
    task.facts.is_resuming = run->heritages[node->first_task].task_count > 0;
    task.facts.store_id = run->is_durable && node->is_restored ? run->checkpoints->store_id : NULL;
    task.facts.data_folder = run->data_folder;
    task.facts.is_durable = run->is_durable;
    task.facts.epoch = run->epoch;

    struct error error;
    if (!open_task(&task, &error) || !run_loop(&task, &error)) {
        if (run->topology->is_from_file && !task_is_spout(&task))
            name_bolt(node, &error);
        task.status.account = task.counts.account;
        task.status.state = TASK_FAILED;
        board_post(run->board, slot, &task.status);
        board_post_failure(run->board, slot, &error);
    }
    if (task.state)
        node->component->close(task.state);
    g_list_free_full(task.waiting, mail_free);
    if (task.control)
        zmq_close(task.control);
    snapshot_free(task.snapshot);
    inbox_free(task.inbox);
    outbox_free(task.outbox);
    dead_letters_free(task.dead_letters);
    g_string_free(task.reply, TRUE);
    g_array_unref(task.poll_items);
}
