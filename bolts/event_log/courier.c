#include "bolts/event_log/courier.h"

#include "core/builder.h"
#include "core/time.h"

#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    FIRST_PAUSE_MS = 100,
    UNWATCHED_LOOK_MS = 200,
    ENDING_STEP_MS = 10,
    MOST_GATHERED_FRAMES = 1024,
    FULL_DELIVERY_BYTES = 512 << 10, /* Servers refuse bodies that are too large. */
};

struct courier {
    struct task *task;
    const char *data_folder;
    struct consumer consumer;
    GThread *thread;
    int stop, news; /* The task tells the thread, and the thread tells the task. */
    _Atomic uint64_t delivered, missed, failures;
    atomic_bool is_failing, is_ending;

    uint64_t awaited; /* What had been delivered when the task's patience began. */
    int64_t deadline_ms;
};

/* Returns false if it is time to stop. */
static bool rest(const struct courier *self, int descriptor, int64_t timeout_ms) {
    struct pollfd events[] = {{self->stop, POLLIN}, {descriptor, POLLIN}};
    poll(events, G_N_ELEMENTS(events), (int)timeout_ms);
    return !events[0].revents;
}

/* Events that trickled in lie in many small frames, and should still go in few deliveries. `run` is
 * left with what follows them and must go alone, such as a gap, or else with no batch. */
static enum step gather(const struct courier *self, struct event_reader *reader,
                        struct builder *gathered, struct event_place *at, struct event_run *run,
                        struct error *error) {
    size_t most_rows = self->consumer.most_rows, frames = 0;
    for (; frames < MOST_GATHERED_FRAMES && gathered->batch.count < most_rows &&
           builder_bytes(gathered) < FULL_DELIVERY_BYTES;
         frames++) {
        if (!event_reader_next(reader, most_rows - gathered->batch.count, run, error))
            return STEP_FAILED;
        if (!run->batch || run->missing ||
            (gathered->batch.count > 0 && run->batch->parts != gathered->batch.parts))
            break;
        if (gathered->batch.count == 0) {
            builder_destroy(gathered);
            builder_init(gathered, run->batch->parts, MAX(run->batch->count, 1));
            builder_field(gathered, EVENT_NUMBER_FIELD);
        }
        builder_append(gathered, run->batch, NULL, 0, run->batch->count);
        at->number = event_reader_place(reader);
        run->batch = NULL;
    }
    return frames > 0 ? STEP_WORKED : STEP_WAITING;
}

static bool hand_over(struct courier *self, const struct batch *batch, struct event_place place,
                      int64_t *pause_ms, struct error *error) {
    if (!self->consumer.deliver(self->consumer.state, batch, place, self->stop, pause_ms, error))
        return false;
    self->delivered = place.number;
    return true;
}

/* A log has no name before its first event, and then there is nothing to resume. */
static enum step carry(struct courier *self, struct event_reader **reader, struct event_place *at,
                       int64_t *pause_ms, struct error *error) {
    const struct consumer *consumer = &self->consumer;
    struct event_run run = {0};
    if (!*reader) {
        if (!event_log_head(self->data_folder, at, error))
            return STEP_FAILED;
        if (!at->log)
            return STEP_WAITING;
        if (!consumer->resume(consumer->state, at->log, &at->number, error))
            return STEP_FAILED;
        *reader = event_reader_new(self->data_folder, at->number, consumer->filter);
        self->delivered = at->number;
    }
    struct builder gathered;
    builder_init(&gathered, PART_FIELDS, 1);
    enum step step = gather(self, *reader, &gathered, at, &run, error);
    if (step == STEP_WORKED && !hand_over(self, &gathered.batch, *at, pause_ms, error))
        step = STEP_FAILED;
    builder_destroy(&gathered);
    if (step == STEP_FAILED || !run.batch)
        return step;
    at->number = event_reader_place(*reader);
    if (!hand_over(self, run.batch, *at, pause_ms, error))
        return STEP_FAILED;
    if (run.missing)
        log_line("%s has missed %" PRIu64 " events that are gone from the log, and has been told",
                 consumer->label, run.missing);
    self->missed += run.missing;
    return STEP_WORKED;
}

static void *run_courier(void *state) {
    struct courier *self = state;
    struct event_reader *reader = NULL;
    struct event_place at;
    struct error error, logged = {0};
    int watch = event_log_watch(self->data_folder);
    int64_t backoff_ms = 0, worked_ms = clock_steady_ms();
    for (bool goes_on = true; goes_on;) {
        int64_t pause_ms = 0;
        event_log_silence(watch);
        enum step step = carry(self, &reader, &at, &pause_ms, &error);
        if (!rest(self, -1, 0))
            break;
        if (step == STEP_FAILED) {
            g_clear_pointer(&reader, event_reader_free);
            if (!self->is_failing || strcmp(error.message, logged.message) != 0)
                log_line("%s; its events wait in the log", (logged = error).message);
            self->failures++;
            backoff_ms = MIN(MAX(2 * backoff_ms, FIRST_PAUSE_MS), self->consumer.longest_pause_ms);
            /* Jitter keeps senders that failed together from coming back together. */
            pause_ms = MAX(pause_ms, backoff_ms - g_get_monotonic_time() % (backoff_ms / 4 + 1));
        } else if (self->is_failing) {
            log_line("%s takes events again", self->consumer.label);
            backoff_ms = 0;
        }
        self->is_failing = step == STEP_FAILED;
        eventfd_write(self->news, 1);
        int64_t recheck_ms = self->consumer.recheck_ms;
        worked_ms = step == STEP_WORKED || !reader ? clock_steady_ms() : worked_ms;
        if (step == STEP_WAITING)
            goes_on = rest(self, watch,
                           watch < 0    ? UNWATCHED_LOOK_MS
                           : recheck_ms ? recheck_ms
                                        : -1);
        if (recheck_ms && clock_steady_ms() - worked_ms >= recheck_ms) {
            g_clear_pointer(&reader, event_reader_free);
            worked_ms = clock_steady_ms();
        }
        /* A run that is ending cannot sit out a long pause. */
        for (; goes_on && pause_ms > 0; pause_ms = self->is_ending ? 0 : pause_ms - SECOND_MS)
            goes_on = rest(self, -1, MIN(pause_ms, SECOND_MS));
    }
    event_reader_free(reader);
    if (watch >= 0)
        close(watch);
    return NULL;
}

struct courier *courier_start(struct task *task, const char *data_folder, struct consumer consumer,
                              struct error *error) {
    struct courier *self = g_new(struct courier, 1);
    *self = (struct courier){task, data_folder, consumer,
                             .stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                             .news = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (self->stop >= 0 && self->news >= 0) {
        self->thread = g_thread_new("courier", run_courier, self);
        return self;
    }
    error_from_errno(error, "%s", consumer.label);
    courier_stop(self);
    return NULL;
}

static uint64_t backlog_of(const struct courier *self) {
    struct event_place head;
    struct error unused; /* The thread reports it. */
    uint64_t delivered = self->delivered;
    event_log_head(self->data_folder, &head, &unused);
    return head.number - MIN(head.number, delivered);
}

void courier_stop(struct courier *self) {
    if (!self)
        return;
    /* In a cluster, the next node goes on at once. */
    if (self->thread && !task_facts(self->task)->epoch && backlog_of(self) > 0)
        log_line("%s is %" PRIu64 " events behind; %s", self->consumer.label, backlog_of(self),
                 task_facts(self->task)->is_durable ? "the next run will deliver them"
                                                    : "without --data they are lost");
    eventfd_write(self->stop, 1);
    g_clear_pointer(&self->thread, g_thread_join);
    close(self->stop);
    close(self->news);
    g_free(self);
}

void courier_attend(struct courier *self) {
    struct task_gauges *gauges = task_gauges(self->task);
    eventfd_t count;
    eventfd_read(self->news, &count);
    gauges->delivered_event = self->delivered;
    gauges->missed_events = self->missed;
    gauges->failed_deliveries = self->failures;
    gauges->consumer_is_failing = self->is_failing;
    task_wait(self->task, self->news, -1);
}

/* A job waits for as long as there is progress. A run that was told to stop waits only once. */
enum step courier_produce(struct courier *self, struct error *error) {
    const struct task_facts *facts = task_facts(self->task);
    bool is_job = !facts->inflow.is_endless;
    if ((is_job && facts->is_served) || backlog_of(self) == 0)
        return STEP_FINISHED;
    if (!self->is_ending || (is_job && self->delivered > self->awaited)) {
        self->awaited = self->delivered;
        self->deadline_ms = clock_steady_ms() + self->consumer.patience_ms;
    }
    self->is_ending = true;
    task_wait(self->task, -1, ENDING_STEP_MS);
    if (clock_steady_ms() < self->deadline_ms)
        return STEP_WAITING;
    error_set(error, ERROR_IO, "%s has not taken all events; see its option patience",
              self->consumer.label);
    return is_job ? STEP_FAILED : STEP_FINISHED;
}
