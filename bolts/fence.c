/* Geofences. Reports go through a waiting room, or input that ends through a sort, to a tracker. */
#include "bolts/fence.h"

#include "bolts/common/field_watch.h"
#include "bolts/common/legs.h"
#include "bolts/fence/edit_line.h"
#include "bolts/fence/waiting_room.h"
#include "bolts/grid.h"
#include "core/array.h"
#include "core/names.h"
#include "store/sort.h"

enum {
    SWEEP_INTERVAL_MS = 20,
    SWEEP_REST_FACTOR = 20,
    EDITS_INTERVAL_MS = 1000, /* The server also asks, but may die first. */
    EDITS_PATIENCE_MS = 5000, /* For the stream to get back to where they were made. */
};

/* Stored. */
struct progress {
    uint64_t last_edit;
    struct stream_time time;
};

struct losses {
    uint64_t late, untracked;
};

struct fence_task {
    const struct fence_bolt_config *config;
    struct task *task;
    struct tracker tracker;
    struct waiting_room *room;
    struct sort *held;
    struct edit_line edits;
    struct field_watch *watch;
    GArray *numbers;
    size_t most_targets;
    struct stream_time time;
    struct losses losses;
    uint64_t saved_edit;
    int64_t opened_ms, sweep_due_ms, edits_due_ms;
    bool has_started, has_caught_up;
};

static bool prepare(void *pointer, struct error *error) {
    struct fence_bolt_config *config = pointer;
    struct source *source = config->path ? source_open(config->path, NULL, error) : NULL;
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    config->filter_fields = names_new();
    config->zones = source                ? zones_read(source, &config->reading, error)
                    : config->path        ? NULL
                    : config->given_zones ? g_ptr_array_ref(config->given_zones)
                                          : g_ptr_array_new();
    for (guint i = 0; config->zones && i < config->zones->len; i++)
        for (GSList *filter = ((struct zone *)config->zones->pdata[i])->filters; filter;
             filter = filter->next)
            for (const char *const *name = filter_fields(filter->data); *name; name++)
                if (g_hash_table_add(listed, (void *)*name))
                    g_ptr_array_add(config->filter_fields, (void *)*name);
    if (config->path && config->zones && config->zones->len == 0)
        log_line("%s gives no zones", config->path);
    return config->zones != NULL;
}

static void release(void *pointer) {
    struct fence_bolt_config *config = pointer;
    g_clear_pointer(&config->zones, g_ptr_array_unref);
    g_ptr_array_unref(config->filter_fields);
}

static bool check_filters(const struct fence_bolt_config *config, const char *const *known,
                          struct error *error) {
    for (guint i = 0; known && i < config->zones->len; i++) {
        const struct zone *zone = config->zones->pdata[i];
        for (GSList *filter = zone->filters; filter; filter = filter->next)
            if (!filter_check_fields(filter->data, known, error))
                return error_prefix(error, "zone \"%.60s\": its filter", zone->name);
    }
    return true;
}

static bool must_sort(const struct fence_bolt_config *config, const struct inflow *inflow) {
    return !inflow->is_endless && !inflow->is_in_time_order && !config->is_live;
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct fence_bolt_config *config = pointer;
    /* A zone that is added later may have a filter. */
    bool reads_fields =
        config->filter_fields->len > 0 || (!config->counts_drops && !must_sort(config, inflow));
    *traits = (struct traits){
        .needs = PART_POINT | PART_TRACK | PART_ORDER | (reads_fields ? PART_FIELDS : 0),
        .gives = PART_ALL,
        .picks_rows = true,
        .is_keyed_by_id = true,
        /* A server has this bolt even if it never gets a zone. */
        .needs_order = config->path || !config->is_live,
        .holds_input = must_sort(config, inflow),
        .identity = g_intern_static_string("visits to zones"),
        .shared_bytes = field_watch_bytes((void *)config->filter_fields->pdata),
        .fields = fence_event_fields,
        .zones = must_sort(config, inflow) ? NULL : config->zones};
    return check_filters(config, inflow->fields, error);
}

static void count_loss(struct fence_task *self, enum loss loss, uint64_t *count) {
    if (++*count == 1)
        log_line("fences count and pass over %s",
                 loss == LOSS_LATE ? "late reports, which come after a newer one of their target "
                                     "has been judged; see --lateness"
                                   : "shapes, reports with no id or a date far ahead, and targets "
                                     "beyond --max-targets");
    if (self->config->counts_drops)
        task_pass_over(self->task, loss);
}

static bool has_zones(const struct fence_task *self) {
    return self->tracker.map.fence_count > 0 || self->edits.waiting.length > 0;
}

static void take_report(void *state, const struct waiting_report *report) {
    struct fence_task *self = state;
    if (G_UNLIKELY(self->edits.waiting.length > 0))
        edit_line_apply(&self->edits, report->ticket, report->heard_ms);
    if (report->row % ATLAS_EXPECTED == 0)
        atlas_expect(self->tracker.map.atlas, report->batch->points + report->row,
                     MIN(report->batch->count - report->row, ATLAS_EXPECTED));
    if (self->tracker.map.fence_count > 0 &&
        !tracker_take(&self->tracker, report->batch, report->row, report->number, report->heard_ms))
        count_loss(self, LOSS_LATE, &self->losses.late);
}

static void close_fence(void *state) {
    struct fence_task *self = state;
    room_free(self->room);
    sort_free(self->held);
    edit_line_destroy(&self->edits);
    tracker_destroy(&self->tracker);
    field_watch_free(self->watch);
    g_array_unref(self->numbers);
    g_free(self);
}

static void *open_fence(const void *pointer, struct task *task, struct error *error) {
    const struct fence_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct fence_task *self = g_new(struct fence_task, 1);
    struct tracker *tracker = &self->tracker;
    bool waits = !facts->inflow.is_in_time_order && !must_sort(config, &facts->inflow);
    *self = (struct fence_task){
        config,
        task,
        {.gap_ms = llround(config->gap_s * SECOND_MS),
         .lateness_ms = waits ? llround(config->lateness_s * SECOND_MS) : 0},
        .held =
            must_sort(config, &facts->inflow) ? sort_new(SORT_BY_TIME, facts->input_parts) : NULL,
        .watch = field_watch_new(task, (void *)config->filter_fields->pdata),
        .numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .most_targets = most_targets_of_task(config->max_targets, facts),
        .time = {TIME_NONE, TIME_NONE},
        .opened_ms = clock_steady_ms()};
    expiry_init(&tracker->expiry, config->expire_ms, facts);
    zone_map_init(&tracker->map, config->margin_m, llround(config->dwell_s * SECOND_MS));
    tracker_start(tracker, task);
    self->room =
        room_new(&tracker->roster, tracker->lateness_ms, (struct room_door){self, take_report});
    edit_line_init(&self->edits, tracker, facts->takes_edits ? facts->data_folder : NULL);
    for (guint i = 0; i < config->zones->len; i++) {
        struct zone *zone = config->zones->pdata[i];
        zone_map_set(&tracker->map, zone_map_fence(&tracker->map, text_of(zone->name)), zone);
    }
    if (!edit_line_read(&self->edits, error) ||
        (facts->inflow.is_out_of_order && has_zones(self) &&
         !error_set(error, ERROR_CONFIG, OUT_OF_ORDER_ADVICE)))
        g_clear_pointer(&self, close_fence);
    return self;
}

static bool is_own_clock(const struct fence_task *self, unsigned clock) {
    return task_facts(self->task)->own_clocks >> clock & 1;
}

/* After a restart, its input may at first know less of the time than its checkpoint did. */
static void move_on(struct stream_time *time, struct stream_time to) {
    *time = to.reported_ms >= time->reported_ms ? to : *time;
}

static void set_clocks(struct fence_task *self) {
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        move_on(&self->tracker.clocks.of[clock],
                is_own_clock(self, clock) ? task_clocks(self->task)->of[clock] : self->time);
}

/* Once all has been restored. */
static void start(struct fence_task *self) {
    if (self->has_started)
        return;
    self->has_started = true;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        if (!is_own_clock(self, clock))
            self->tracker.clocks.of[clock] = self->time;
    edit_line_catch_up(&self->edits, self->saved_edit, self->time.now_ms);
    room_advance(self->room, &self->tracker.clocks);
}

static bool can_track(const struct batch *batch, size_t row) {
    return (batch->ids.tags[row] != VALUE_ABSENT) & point_is_set(batch->points[row]) &
           !(batch->flags[row] & REPORT_MISDATED);
}

static const uint32_t *number_rows(struct fence_task *self, const struct batch *batch) {
    uint32_t *numbers = array_resize(self->numbers, batch->count);
    for (size_t first = 0, end; first < batch->count; first = end + 1) {
        for (end = first; end < batch->count && can_track(batch, end); end++)
            continue;
        struct batch run = {end - first,
                            .ids = {NULL, batch->ids.tags + first, batch->ids.cells + first},
                            .heap = batch->heap};
        if (run.count > 0)
            roster_number(&self->tracker.roster, &run, self->most_targets, numbers + first);
        if (end < batch->count)
            numbers[end] = ID_REFUSED;
    }
    for (size_t row = 0; row < batch->count; row++)
        if (G_UNLIKELY(numbers[row] == ID_REFUSED))
            count_loss(self, LOSS_UNTRACKED, &self->losses.untracked);
    return numbers;
}

/* Returns the time of the last. */
static int64_t take_in_order(struct fence_task *self, const struct batch *batch) {
    enum {
        PREFETCH_AHEAD = 12
    };
    const uint32_t *numbers = number_rows(self, batch);
    const struct roster *roster = &self->tracker.roster;
    int64_t time_ms = TIME_NONE;
    for (size_t row = 0; row < batch->count; row++) {
        if (numbers[row] == ID_REFUSED)
            continue;
        __builtin_prefetch(&roster->targets[numbers[MIN(row + PREFETCH_AHEAD, batch->count - 1)] &
                                            (roster->room - 1)],
                           1);
        take_report(self, &(struct waiting_report){batch, row, numbers[row],
                                                   time_ms = batch->times_ms[row],
                                                   room_end_ticket(self->room)});
    }
    return time_ms;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct fence_task *self = state;
    start(self);
    if (!check_filters(self->config, field_watch_see(self->watch, batch), error))
        log_line("so far, %s", error->message);
    if (!has_zones(self))
        return true;
    if (self->held)
        return sort_add(self->held, batch, error);
    if (task_facts(self->task)->inflow.is_in_time_order)
        take_in_order(self, batch);
    else
        room_add(self->room, batch,
                 self->tracker.map.has_had_filters || self->edits.has_filters
                     ? PART_ALL
                     : PART_ALL & ~PART_FIELDS,
                 number_rows(self, batch));
    return true;
}

static void sweep(struct fence_task *self) {
    int64_t started_ms = clock_steady_ms();
    if (!tracker_needs_sweep(&self->tracker) || started_ms < self->sweep_due_ms)
        return;
    g_autofree bool *kept = tracker_sweep(&self->tracker);
    if (kept) {
        room_renumber(self->room, kept);
        roster_retain(&self->tracker.roster, kept);
    }
    self->sweep_due_ms =
        started_ms + MAX(SWEEP_INTERVAL_MS, SWEEP_REST_FACTOR * (clock_steady_ms() - started_ms));
}

static void settle(struct fence_task *self) {
    bool has_waited =
        self->has_caught_up || clock_steady_ms() >= self->opened_ms + EDITS_PATIENCE_MS;
    edit_line_place(&self->edits, has_waited ? INT64_MAX : self->time.reported_ms,
                    room_end_ticket(self->room));
    edit_line_apply(&self->edits, room_first_ticket(self->room), TIME_NONE);

    if (!self->held)
        sweep(self);
    event_rows_flush(&self->tracker.rows);
    struct task_gauges *gauges = task_gauges(self->task);
    gauges->read_edit = self->edits.last_read;
    gauges->applied_edit = self->edits.last_applied;
    gauges->late = self->losses.late;
    gauges->untracked = self->losses.untracked;
}

static void advance(void *state, struct stream_time time) {
    struct fence_task *self = state;
    start(self);
    /* Only silence that goes on shows this. What a checkpoint saved of it does not. */
    self->has_caught_up |=
        time.reported_ms == self->time.reported_ms && time.now_ms > self->time.now_ms;
    move_on(&self->time, time);
    set_clocks(self);
    room_advance(self->room, &self->tracker.clocks);
    settle(self);
}

static bool attend(void *state, int64_t *timeout_ms, struct error *error) {
    struct fence_task *self = state;
    start(self);
    if (self->edits.folder && clock_steady_ms() >= self->edits_due_ms) {
        self->edits_due_ms = clock_steady_ms() + EDITS_INTERVAL_MS;
        if (!edit_line_read(&self->edits, error))
            return false;
    }
    int64_t room_ms = room_attend(self->room);
    settle(self);
    bool has_work =
        self->edits.waiting.length > 0 || (!self->held && tracker_needs_sweep(&self->tracker));
    *timeout_ms = MIN(*timeout_ms, MIN(room_ms, has_work ? SWEEP_INTERVAL_MS : INT64_MAX));
    return true;
}

static bool answer(void *state, struct text request, GString *reply) {
    struct fence_task *self = state;
    struct error error;
    start(self);
    if (request.length > 0 && *request.bytes == FENCE_READ_EDITS) {
        if (!edit_line_read(&self->edits, &error))
            g_string_append(reply, error.message);
        edit_line_place(&self->edits, INT64_MAX, room_end_ticket(self->room));
        settle(self);
        return true;
    }
    GHashTableIter each;
    const struct fence *fence;
    for (g_hash_table_iter_init(&each, self->tracker.map.fences);
         g_hash_table_iter_next(&each, NULL, (void **)&fence);)
        if (fence->targets > 0) {
            buffer_append(reply, BYTES_OF((uint64_t){fence->targets}));
            buffer_append(reply, (struct text){fence->name, strlen(fence->name) + 1});
        }
    return true;
}

static enum step produce(void *state, struct error *error) {
    struct fence_task *self = state;
    const struct batch *batch = NULL;
    start(self);
    if (!check_filters(self->config, field_watch_end(self->watch), error) ||
        (self->held && !sort_next(self->held, &batch, error)))
        return STEP_FAILED;
    if (batch) {
        int64_t time_ms = take_in_order(self, batch);
        self->tracker.clocks = clocks_all_at((struct stream_time){time_ms, time_ms});
        sweep(self);
    } else {
        if (self->held)
            self->tracker.clocks = clocks_all_at(self->time);
        g_clear_pointer(&self->held, sort_free);
        room_empty(self->room);
        self->sweep_due_ms = 0;
    }
    settle(self);
    return batch ? STEP_WORKED : STEP_FINISHED;
}

static void save(void *state, struct snapshot *snapshot) {
    struct fence_task *self = state;
    start(self);
    settle(self);
    struct progress progress = {self->saved_edit = self->edits.last_applied, self->time};
    snapshot_add_bytes(snapshot, PIECE_PROGRESS, REACH_EVERY_TASK, BYTES_OF(progress));
    snapshot_add_bytes(snapshot, PIECE_LOSSES, REACH_ONE_TASK, BYTES_OF(self->losses));
    struct clocks own = CLOCKS_START;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        own.of[clock] = is_own_clock(self, clock) ? self->tracker.clocks.of[clock] : own.of[clock];
    snapshot_add_bytes(snapshot, PIECE_CLOCKS, REACH_EVERY_TASK, BYTES_OF(own));
    roster_save(&self->tracker.roster, snapshot);
    room_save(self->room, snapshot);
}

static bool is_of_sibling(const struct fence_task *self, struct piece piece) {
    const struct task_facts *facts = task_facts(self->task);
    return piece.task_count == facts->count && piece.task != facts->index;
}

static void restore_time(struct stream_time *time, struct stream_time saved) {
    if (time_is_valid(saved.reported_ms) && time_is_valid(saved.now_ms) &&
        saved.reported_ms > time->reported_ms)
        *time = saved;
}

static bool restore_clocks(struct fence_task *self, struct piece piece, struct error *error) {
    struct clocks saved;
    if (!piece_copy(piece, &saved, sizeof saved, error))
        return false;
    for (unsigned clock = 0; clock < CLOCK_COUNT && !is_of_sibling(self, piece); clock++)
        restore_time(&self->tracker.clocks.of[clock], saved.of[clock]);
    return true;
}

/* With other tasks than before, it takes the furthest. A visit to a zone that is gone still ends.
 */
static bool restore_progress(struct fence_task *self, struct piece piece, struct error *error) {
    struct progress progress;
    if (!piece_copy(piece, &progress, sizeof progress, error))
        return false;
    if (is_of_sibling(self, piece))
        return true;
    self->saved_edit = MAX(self->saved_edit, progress.last_edit);
    restore_time(&self->time, progress.time);
    return true;
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct fence_task *self = state;
    struct losses losses;
    if (piece.kind == PIECE_PROGRESS)
        return restore_progress(self, piece, error);
    if (piece.kind == PIECE_CLOCKS)
        return restore_clocks(self, piece, error);
    if (piece.kind == PIECE_WAITING)
        return room_restore(self->room, piece, error);
    if (piece.kind != PIECE_LOSSES)
        return roster_restore(&self->tracker.roster, &self->tracker.map, piece, error);
    if (!piece_copy(piece, &losses, sizeof losses, error))
        return false;
    self->losses =
        (struct losses){self->losses.late + losses.late, self->losses.untracked + losses.untracked};
    return true;
}

static bool commit(void *state, struct error *error) {
    struct fence_task *self = state;
    (void)error;
    task_gauges(self->task)->settled_edit = self->saved_edit;
    return true;
}

#define AT(member) offsetof(struct fence_bolt_config, member)

const struct option_spec fence_option_table[] = {
    {"zones", OPTION_TEXT, AT(path), .placeholder = "FILE",
     .help = "The zones: GeoJSON, WKT, CSV or OpenStreetMap."},
    {"reading", OPTION_GROUP, AT(reading), .group = zone_option_table},
    {"margin", OPTION_REAL, AT(margin_m), .max = ZONE_MOST_METRES, .placeholder = "METRES",
     .default_text = "0", .help = "A target exits only once it is this far outside."},
    {"dwell", OPTION_REAL, AT(dwell_s), .max = ZONE_MOST_SECONDS, .placeholder = "SECONDS",
     .help = "A stay of this length gives a dwell event."},
    {"gap", OPTION_REAL, AT(gap_s), .max = ZONE_MOST_SECONDS, .placeholder = "SECONDS",
     .default_text = G_STRINGIFY(LEG_GAP_S),
     .help = "Crossings are interpolated between reports that are at most this far apart. With 0, "
             "events have the reports' own times."},
    {"lateness", OPTION_REAL, AT(lateness_s), .max = DAY_MS / SECOND_MS, .placeholder = "SECONDS",
     .default_text = "2", .help = "How long a live report waits for earlier ones of its target."},
    {0},
};

const struct option_spec fence_bolt_options[] = {
    {"fences", OPTION_GROUP, 0, .group = fence_option_table},
    {"expire", OPTION_CUSTOM, AT(expire_ms), .parse = expiry_parse,
     .placeholder = "SECONDS|never|auto",
     .help = "How long a silent target stays. Auto is 60 for aircraft formats and otherwise 600; "
             "that is the default for live input, and never for input that ends."},
    MAX_TARGETS_OPTION(AT(max_targets)),
    {0},
};

const struct component fence_bolt = {
    .name = "fence",
    .summary =
        "Emits an event when a target enters, leaves or dwells in a zone, or crosses a line.",
    .options = fence_bolt_options,
    .config_size = sizeof(struct fence_bolt_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_fence,
    .close = close_fence,
    .consume = consume,
    .advance = advance,
    .produce = produce,
    .attend = attend,
    .answer = answer,
    .snapshot = save,
    .restore = restore,
    .commit = commit,
};
