#include "spouts/redis.h"

#include "formats/entry_reader.h"
#include "io/queue_partitions.h"
#include "spouts/inlet.h"
#include "spouts/partition_clock.h"
#include "spouts/redis_audit.h"
#include "spouts/redis_cursors.h"

#include <inttypes.h>

enum {

    RETRY_MS = 100,
    RELEASE_RETRY_MS = 1000,
    PARTITIONS_CHECK_MS = 1000,
    PIECE_LEDGER = 3,
    PIECE_SEEN = 4,
    PIECE_FIRST = 5,
};

/* Among the tasks that read one stream. */
struct shared {
    struct audit audit;
    struct error audit_failure;
    int64_t audit_retry_ms;
    struct entry_id committed[LIMIT_PARALLELISM];
    /* The last entry that each task has seen: now, and at its last commit. */
    struct queue_place seen[LIMIT_PARALLELISM][2];
    unsigned started_count;
    /* So that the tasks say each of these once between them. */
    uint64_t tasks_waiting;
    bool cannot_audit, has_logged_release, has_logged_holder, has_logged_ids;
};

struct redis_task {
    struct inlet inlet;
    const struct redis_spout_config *config;
    const char *label;
    char *group; /* Or NULL. */
    struct shared
        *unshared; /* Or NULL. A partition has but one task, which must wait for no other. */
    struct queue *queue;
    struct entry_reader *reader;
    struct redis_cursors cursors;
    struct auditor auditor;
    struct partition_clock clock;
    bool is_started, has_connected;
    struct entry_id entry; /* Being read. */
    struct entry_id saved;
    struct queue_place saved_first, saved_seen;
    int64_t retry_ms, release_due_ms; /* The latter is zero if nothing is left to release. */
    int64_t partitions_check_ms;      /* Zero once their number is known to be right. */
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct redis_spout_config *config = pointer;
    const struct redis_address *queue = &config->queue;
    (void)inflow;
    unsigned partitions = redis_names_every_partition(queue) ? (unsigned)queue->partition_count : 0;
    *traits = (struct traits){.is_single = config->peeks && queue->is_list && !partitions,
                              .partition_count = partitions,
                              .is_live = !config->drains,
                              .is_endless = !config->drains,
                              .identity = redis_identity(queue, config->peeks),
                              .shared_bytes =
                                  partitions ? sizeof(struct furthest_time) : sizeof(struct shared),
                              .queue = queue,
                              .expire_ms = config->expire_ms};
    return inlet_describe(&config->read, traits, error);
}

static struct shared *lock_shared(const struct redis_task *self) {
    return self->unshared ? self->unshared : task_lock_shared(self->inlet.task);
}

static void unlock_shared(const struct redis_task *self) {
    if (!self->unshared)
        task_unlock_shared(self->inlet.task);
}

/* The other partitions are read by the spout's other tasks, or by a cluster's other runs. */
static bool is_among_partitions(const struct redis_spout_config *config, const struct task *task) {
    return redis_names_every_partition(&config->queue) || task_facts(task)->epoch;
}

static bool peeks_at_list(const struct redis_task *self) {
    return self->config->peeks && self->config->queue.is_list;
}

static void reject(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record) {
    struct redis_task *self = context;
    const char *label = self->label;
    g_autofree char *entry = peeks_at_list(self)
                                 ? g_strdup_printf("%s: item %" PRIu64, label, self->entry.sequence)
                                 : g_strdup_printf("%s: entry %" PRIu64 "-%" PRIu64, label,
                                                   self->entry.ms, self->entry.sequence);
    inlet_lose(&self->inlet, loss, entry, place, cause, record);
}

static void *open_redis(const void *pointer, struct task *task, struct error *error) {
    const struct redis_spout_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct redis_task *self = g_new(struct redis_task, 1);
    (void)error;
    bool has_own_stream = redis_names_every_partition(&config->queue);
    struct redis_address address = redis_partition(
        &config->queue, has_own_stream ? (int)facts->index : config->queue.partition);
    unsigned reader = has_own_stream ? 0 : facts->index;
    unsigned reader_count = has_own_stream ? 1 : facts->count;
    char *group =
        facts->store_id && !config->peeks ? g_strconcat("updraft-", facts->store_id, NULL) : NULL;
    struct queue_options options = {
        .peeks = config->peeks,
        .follows = !config->drains,
        .reader = reader,
        .reader_count = reader_count,
        .wait_ms = is_among_partitions(config, task) ? PARTITION_LOOK_MS : SECOND_MS,
        .group = group,
        .watches = !group && !address.is_list && (!config->drains || facts->store_id)};
    *self = (struct redis_task){
        .config = config,
        .label = address.label,
        .unshared = has_own_stream ? g_new0(struct shared, 1) : NULL,
        .group = group,
        .queue = queue_new(&address, options),
        .auditor = {reader, reader_count},
        .partitions_check_ms = config->queue.partition_count > 0 && facts->index == 0,
    };
    inlet_init(&self->inlet, task, &config->read, reject);
    self->reader = entry_reader_new(&self->inlet.reading);
    return self;
}

/* Everything before the restored cursor is behind a checkpoint. */
static void start_if_needed(struct redis_task *self) {
    unsigned reader = self->auditor.task;
    if (self->is_started)
        return;
    struct read_cursor cursor =
        redis_cursors_start(&self->cursors, reader, self->auditor.task_count);
    queue_seek(self->queue, cursor.entry, self->saved_first, self->saved_seen);
    entry_reader_start(self->reader, (struct arrival){cursor.position, TIME_NONE});
    struct shared *shared = lock_shared(self);
    shared->committed[reader] = cursor.entry;
    shared->seen[reader][0] = shared->seen[reader][1] = self->saved_seen;
    shared->started_count++;
    shared->audit.has_base |= self->auditor.ledger.has_base != 0;
    shared->audit.accounted[reader] = self->auditor.ledger.accounted;
    unlock_shared(self);
    self->release_due_ms = clock_steady_ms();
    self->is_started = true;
}

static void note_first_page(struct redis_task *self) {
    const struct task_facts *facts = task_facts(self->inlet.task);
    const struct redis_spout_config *config = self->config;
    if (config->queue.is_list && !config->peeks && !facts->store_id && self->auditor.task == 0)
        log_line("%s: with no --data, items stay in the stream %s once they are read", self->label,
                 queue_stream(self->queue));
    self->has_connected = true;
}

/* It is the first writer that declares their number, and that may start later. */
static bool check_partitions_if_due(struct redis_task *self, struct error *error) {
    bool is_declared;
    if (!self->partitions_check_ms || clock_steady_ms() < self->partitions_check_ms)
        return true;
    if (!queue_partitions_check(&self->config->queue, &is_declared, error))
        return false;
    self->partitions_check_ms = is_declared ? 0 : clock_steady_ms() + PARTITIONS_CHECK_MS;
    return true;
}

/* Once the stream has gone back, unread entries may lie before the cursors of checkpoints. */
static void follow_setback(struct redis_task *self) {
    struct entry_id cursor;
    if (!queue_take_setback(self->queue, &cursor))
        return;
    struct entry_id *committed = &lock_shared(self)->committed[self->auditor.task];
    if (entry_id_before(cursor, *committed))
        *committed = cursor;
    unlock_shared(self);
    if (entry_id_before(cursor, self->saved))
        self->saved = cursor;
    redis_cursors_forget(&self->cursors);
}

/* An older copy that has been added to can hold unread entries before a cursor. */
static bool check_ids(const struct redis_task *self, struct stream_facts facts,
                      struct entry_id cursor) {
    /* Between its turns, a reader's cursor waits ahead of the last entry that it has seen. */
    uint64_t lead_ms = (uint64_t)LIMIT_PARALLELISM * QUEUE_TURN_MS;
    struct entry_id seen = cursor.sequence == UINT64_MAX
                               ? (struct entry_id){cursor.ms - MIN(cursor.ms, lead_ms)}
                               : cursor;
    bool have_gone_back = facts.length > 0 && entry_id_before(facts.last, seen);
    struct shared *shared = lock_shared(self);
    if (have_gone_back && !shared->has_logged_ids)
        log_line("%s: its ids have gone back to %" PRIu64 "-%" PRIu64 ", and only entries after "
                 "%" PRIu64 "-%" PRIu64 " are read; to read the others, start afresh",
                 self->label, facts.last.ms, facts.last.sequence, cursor.ms, cursor.sequence);
    shared->has_logged_ids |= have_gone_back;
    unlock_shared(self);
    return !have_gone_back;
}

static bool keep_group(struct redis_task *self, bool *has_group, struct error *error) {
    struct queue_place places[2 * LIMIT_PARALLELISM];
    const struct shared *shared = lock_shared(self);
    bool have_all_started = shared->started_count == self->auditor.task_count;
    memcpy(places, shared->seen, sizeof places);
    unlock_shared(self);
    *has_group = !self->group;
    return !self->group || !have_all_started ||
           queue_keep_group(self->queue, places, (size_t)2 * self->auditor.task_count, has_group,
                            error);
}

/* Only ERROR_UNAVAILABLE fails: Redis may well refuse this, and reading still works. */
static bool release(struct redis_task *self, struct error *error) {
    self->release_due_ms = 0;
    if (self->config->peeks || !(self->group || self->config->owns_queue))
        return true;
    g_autoptr(GString) holder = g_string_new(NULL);
    struct stream_facts stream;
    bool has_group = false;
    bool is_described =
        keep_group(self, &has_group, error) && queue_describe(self->queue, &stream, error);
    follow_setback(self);

    struct shared *shared = lock_shared(self);
    struct entry_id least = shared->committed[0];
    for (unsigned i = 1; i < self->auditor.task_count; i++)
        if (entry_id_before(shared->committed[i], least))
            least = shared->committed[i];
    /* Redis may take seconds to fail, and the other tasks must not wait that long in turn. */
    unlock_shared(self);
    bool released =
        is_described &&
        (!has_group || !check_ids(self, stream, least) ||
         queue_release(self->queue, least, task_is_taking_in(self->inlet.task), holder, error));
    shared = lock_shared(self);
    /* Outside a cluster, a replica may be just what the address means. */
    bool is_refused =
        !released && (error->kind != ERROR_UNAVAILABLE ||
                      (!queue_is_clustered(self->queue) && redis_has_said(error, "READONLY")));
    if (is_refused && !shared->has_logged_release)
        log_line("%s; the queue cannot be trimmed, and will grow", error->message);
    if (holder->len > 0 && !shared->has_logged_holder)
        log_line("%s: entries stay until the consumer group \"%s\" has read them too", self->label,
                 holder->str);
    shared->has_logged_release |= is_refused;
    shared->has_logged_holder |= holder->len > 0;
    unlock_shared(self);
    if (!released || !has_group || holder->len > 0 || queue_owes_trim(self->queue))
        self->release_due_ms = clock_steady_ms() + RELEASE_RETRY_MS;
    return released || is_refused;
}

/* This asks Redis under the lock, so after one task has failed the others take its word for a
 * while. */
static bool start_audit_if_due(struct redis_task *self, struct error *error) {
    struct shared *shared = lock_shared(self);
    struct stream_facts facts;
    bool is_due = !peeks_at_list(self) && !shared->cannot_audit && audit_is_due(&shared->audit) &&
                  (!shared->audit.has_base || shared->tasks_waiting == 0);
    bool failed = is_due && clock_steady_ms() < shared->audit_retry_ms;
    if (failed) {
        *error = shared->audit_failure;
    } else if (is_due && (failed = !queue_describe(self->queue, &facts, error))) {
        shared->audit_failure = *error;
        shared->audit_retry_ms = clock_steady_ms() + RETRY_MS;
    } else if (is_due) {
        audit_start(&shared->audit, &self->auditor, facts);
    }
    shared->cannot_audit |= failed && error->kind != ERROR_UNAVAILABLE;
    unlock_shared(self);
    if (is_due && !failed && queue_lacks_last_seen(self->queue))
        check_ids(self, facts, queue_cursor(self->queue));
    return !failed || error->kind != ERROR_UNAVAILABLE;
}

static void audit_page(struct redis_task *self, const struct queue_page *page) {
    struct shared *shared = lock_shared(self);
    shared->seen[self->auditor.task][0] = queue_last_seen(self->queue);
    int64_t missing = audit_count(&shared->audit, &self->auditor, page, queue_cursor(self->queue));
    uint64_t backlog = audit_backlog(&shared->audit, &self->auditor);
    unlock_shared(self);
    task_gauges(self->inlet.task)->backlog_entries = self->auditor.task == 0 ? backlog : 0;
    task_gauges(self->inlet.task)->trimmed_entries = (uint64_t)self->auditor.ledger.missing;
    if (missing > 0)
        log_line("%s: %" PRId64
                 " entries were trimmed or deleted by someone else before they were read, "
                 "and are lost",
                 self->label, missing);
    else if (missing < 0 && queue_is_clustered(self->queue))
        log_line("%s: entries that Redis lost before they were read are lost, unless their writer "
                 "sends them again",
                 self->label);
    else if (missing < 0)
        log_line(
            "%s: the stream was deleted, or Redis lost it; entries that had not been read are lost",
            self->label);
}

static void read_page(struct redis_task *self, struct queue_page *page) {

    int64_t now_ms = clock_wall_ms();
    size_t count = 0;
    if (page->count > 0)
        task_set_queued_time(self->inlet.task,
                             (int64_t)MIN(page->entries[0].id.ms, LATEST_POSITION_MS));
    for (size_t i = 0; i < page->count; i++) {
        struct queue_entry entry = page->entries[i];
        uint64_t entry_ms = MIN(entry.id.ms, LATEST_POSITION_MS), position = position_at(entry_ms);
        if (redis_cursors_have_read(&self->cursors, entry.id, &position))
            continue;
        page->entries[count++] = entry;
        self->entry = entry.id;
        entry_reader_start(self->reader,
                           (struct arrival){position, entry_ms > 0 ? (int64_t)entry_ms : now_ms});
        if (entry.text_count == 1)
            entry_reader_payload(self->reader, entry.texts[0]);
        else
            entry_reader_fields(self->reader, entry.texts, entry.text_count / 2);
    }
    page->count = count;
    entry_reader_flush(self->reader);
    audit_page(self, page);
}

static void set_waiting(struct redis_task *self, const struct error *cause) {
    struct task_gauges *gauges = task_gauges(self->inlet.task);
    if (gauges->source_is_down == (cause != NULL))
        return;
    gauges->source_is_down = cause != NULL;
    struct shared *shared = lock_shared(self);
    bool were_waiting = shared->tasks_waiting != 0;
    shared->tasks_waiting ^= UINT64_C(1) << self->auditor.task;
    if (cause && !were_waiting)
        log_line("%s; waiting for Redis", cause->message);
    else if (shared->tasks_waiting == 0)
        log_line("%s: Redis is back", self->label);
    unlock_shared(self);
}

static enum step produce(void *state, struct error *error) {
    struct redis_task *self = state;
    struct queue_page page;
    int64_t now_ms = clock_steady_ms();
    start_if_needed(self);
    if (now_ms < self->retry_ms) {
        task_wait(self->inlet.task, -1, self->retry_ms - now_ms);
        return STEP_WAITING;
    }
    if ((self->release_due_ms && now_ms >= self->release_due_ms &&
         !task_gauges(self->inlet.task)->source_is_down && !release(self, error)) ||
        !check_partitions_if_due(self, error) || !start_audit_if_due(self, error) ||
        !queue_read(self->queue, &page, error)) {
        if (error->kind != ERROR_UNAVAILABLE ||
            (self->config->fails_fast && !self->has_connected)) {
            queue_partitions_explain(&self->config->queue, error);
            error->kind = ERROR_IO;
            return STEP_FAILED;
        }
        /* Reports may be piling up elsewhere, so time must not run on. */
        task_set_caught_up(self->inlet.task, false);
        set_waiting(self, error);
        partition_clock_note_outage(&self->clock);
        self->retry_ms = clock_steady_ms() + RETRY_MS;
        return STEP_WORKED;
    }
    follow_setback(self);
    bool is_caught_up = queue_is_caught_up(self->queue);
    if (page.has_arrived) {
        if (!self->has_connected)
            note_first_page(self);
        set_waiting(self, NULL);
        read_page(self, &page);
        task_set_caught_up(self->inlet.task, is_caught_up);
        if (is_among_partitions(self->config, self->inlet.task) && !self->config->drains)
            partition_clock_note_page(&self->clock, self->inlet.task, is_caught_up, page.asked_us);
    }
    task_wait(self->inlet.task, queue_descriptor(self->queue), queue_timeout_ms(self->queue));
    return self->config->drains && is_caught_up ? STEP_FINISHED
           : page.has_arrived                   ? STEP_WORKED
                                                : STEP_WAITING;
}

static void save(void *state, struct snapshot *snapshot) {
    struct redis_task *self = state;
    start_if_needed(self);
    follow_setback(self);
    self->saved = queue_cursor(self->queue);
    self->saved_seen = queue_last_seen(self->queue);
    self->saved_first = queue_first_seen(self->queue);
    snapshot_add_bytes(snapshot, PIECE_FIRST, REACH_EVERY_TASK, BYTES_OF(self->saved_first));
    snapshot_add_bytes(snapshot, PIECE_SEEN, REACH_EVERY_TASK, BYTES_OF(self->saved_seen));
    redis_cursors_save(&self->cursors,
                       (struct read_cursor){self->saved, entry_reader_position(self->reader)},
                       snapshot);
    snapshot_add_bytes(snapshot, PIECE_LEDGER, REACH_EVERY_TASK, BYTES_OF(self->auditor.ledger));
    inlet_save(self, snapshot);
}

/* With other tasks than before, it takes the furthest. */
static bool restore_place(const struct redis_task *self, struct piece piece,
                          struct queue_place *kept, struct error *error) {
    struct queue_place place;
    if (!piece_copy(piece, &place, sizeof place, error))
        return false;
    if (piece.task_count == self->auditor.task_count ? piece.task == self->auditor.task
                                                     : entry_id_before(kept->id, place.id))
        *kept = place;
    return true;
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct redis_task *self = state;
    struct audit_ledger old, *ledger = &self->auditor.ledger;
    if (self->unshared) {
        piece.task = 0;
        piece.task_count = 1;
    }
    if (piece.kind >= PIECE_RECALL)
        return inlet_restore(self, piece, error);
    if (piece.kind == PIECE_SEEN || piece.kind == PIECE_FIRST)
        return restore_place(
            self, piece, piece.kind == PIECE_SEEN ? &self->saved_seen : &self->saved_first, error);
    if (piece.kind != PIECE_LEDGER)
        return redis_cursors_restore(&self->cursors, piece, error);
    if (!piece_copy(piece, &old, sizeof old, error))
        return false;
    ledger->has_base |= old.has_base != 0;
    if (piece.task % self->auditor.task_count == self->auditor.task &&
        (__builtin_add_overflow(ledger->accounted, old.accounted, &ledger->accounted) ||
         __builtin_add_overflow(ledger->missing, old.missing, &ledger->missing)))
        return piece_refuse(piece, error);
    task_gauges(self->inlet.task)->trimmed_entries = (uint64_t)ledger->missing;
    return true;
}

/* A release that fails is tried again later. */
static bool commit(void *state, struct error *error) {
    struct redis_task *self = state;
    struct shared *shared = lock_shared(self);
    shared->committed[self->auditor.task] = self->saved;
    shared->seen[self->auditor.task][1] = self->saved_seen;
    unlock_shared(self);
    self->release_due_ms = clock_steady_ms();
    if (!task_gauges(self->inlet.task)->source_is_down)
        release(self, error);
    return true;
}

static void close_redis(void *state) {
    struct redis_task *self = state;
    entry_reader_free(self->reader);
    redis_cursors_forget(&self->cursors);
    queue_free(self->queue);
    inlet_destroy(&self->inlet);
    g_free(self->unshared);
    g_free(self->group);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct redis_spout_config, member)

static const struct option_spec options[] = {
    {"url", OPTION_CUSTOM, AT(queue), .parse = redis_address_parse, .placeholder = "URL",
     .is_local = true, .default_text = "redis://127.0.0.1:6379?stream=reports",
     .help = "The server, and the stream or list on it."},
    {"drain", OPTION_FLAG, AT(drains), .help = "End once the queue is empty."},
    {"peek", OPTION_FLAG, AT(peeks), .help = PEEK_HELP},
    SOURCE_EXPIRE_OPTION(offsetof(struct redis_spout_config, expire_ms)),
    {"read", OPTION_GROUP, AT(read), .group = read_option_table},
    {0},
};

const struct component redis_spout = {
    .name = "redis",
    .summary =
        "Reads reports from a Redis stream or list, from its start or from the last checkpoint. "
        "Several tasks share the entries, and lose their order, so bolts that need it refuse them. "
        "A partitioned queue has a task for each partition, which keeps each target's order.",
    .options = options,
    .config_size = sizeof(struct redis_spout_config),
    .describe = describe,
    .open = open_redis,
    .close = close_redis,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
    .commit = commit,
};
