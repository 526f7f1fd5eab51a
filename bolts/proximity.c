/* Proximity alerts. Reports go through the waiting room of fences, unless they are in time order.
 */
#include "bolts/proximity.h"

#include "bolts/common/named_fields.h"
#include "bolts/fence/waiting_room.h"
#include "bolts/grid.h"
#include "bolts/proximity/saved.h"
#include "core/named_column.h"
#include "core/row_order.h"

#define SHORTEST_DISTANCE_M 0.01
#define GREATEST_HEIGHT 1e12

enum {
    HEIGHT_PLACES = 3,
    LONGEST_DISTANCE_M = 1000 * 1000,
    USUAL_MAX_NEAR = 500,
    SWEEP_INTERVAL_MS = SECOND_MS, /* Of stream time. */
};

/* Stored. */
struct progress {
    struct traffic_clock clock;
    uint64_t late, untracked;
};

struct proximity_task {
    const struct proximity_bolt_config *config;
    struct task *task;
    struct traffic traffic;
    struct waiting_room *room;
    const char *named_fields[2]; /* Any vertical field, and NULL. */
    struct field_watch *watch;
    struct builder trackable;
    size_t most_targets;
    struct clocks clocks, swept;
    uint64_t late, untracked;
    unsigned seen_verdicts; /* A bit for each. */
};

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct proximity_bolt_config *config = pointer;
    *traits = (struct traits){.needs = PART_POINT | PART_TRACK | PART_ORDER,
                              .gives = PART_ALL,
                              .picks_rows = true,
                              .is_single = true,
                              .needs_order = true,
                              .identity = g_intern_static_string("near pairs"),
                              .fields = proximity_event_fields};
    if (!inflow->is_endless && !inflow->is_in_time_order && !config->is_live)
        return error_set(error, ERROR_CONFIG,
                         "input that ends must be in time order; lead it through one replay bolt "
                         "with a speed of max");
    if (!config->vertical_field != (config->vertical_limit == 0) ||
        (!config->vertical_field && config->vertical_margin > 0))
        return error_set(error, ERROR_CONFIG,
                         "a vertical limit needs both its field and its size, as in "
                         "--vertical-field alt --vertical-limit 1000");
    return named_values_describe((const char *[]){config->vertical_field, NULL}, inflow, traits,
                                 error);
}

/* A live run must go on. An answer is whole or fails, unless a limit was asked for. */
static bool bears_crowds(const struct proximity_task *self) {
    return self->config->max_near || self->config->is_live ||
           task_facts(self->task)->inflow.is_endless;
}

static void count_verdict(struct proximity_task *self, enum verdict verdict) {
    static const char *const notices[] = {
        [VERDICT_LATE] = "passes over late reports, which come after a newer one of their target "
                         "has been judged, or too far behind the stream; see --lateness, --lag and "
                         "--max-reports",
        [VERDICT_UNTRACKED] =
            "passes over shapes, reports with no id, no time or a date far ahead, and "
            "targets beyond --max-targets",
        [VERDICT_CROWDED] = "may miss pairs in a crowd, where a target already has --max-near"};
    if (verdict == VERDICT_TAKEN)
        return;
    if (!(self->seen_verdicts >> verdict & 1) && (verdict != VERDICT_CROWDED || bears_crowds(self)))
        log_line("proximity %s", notices[verdict]);
    self->seen_verdicts |= 1u << verdict;
    ++*(verdict == VERDICT_LATE ? &self->late : &self->untracked);
    if (self->config->counts_drops && verdict != VERDICT_CROWDED)
        task_pass_over(self->task, verdict == VERDICT_LATE ? LOSS_LATE : LOSS_UNTRACKED);
}

static double in_thousandths(double height) {
    return round(height * (double)powers_of_ten[HEIGHT_PLACES]);
}

static double height_of(struct proximity_task *self, const struct waiting_report *report) {
    if (!self->config->vertical_field)
        return NAN;
    struct value value = named_value(report->batch, self->config->vertical_field, report->row);
    int64_t height;
    return value_rescale(&value, HEIGHT_PLACES, &height) &&
                   fabs((double)height) <= in_thousandths(GREATEST_HEIGHT)
               ? (double)height
               : NAN;
}

static void take_report(void *state, const struct waiting_report *report) {
    struct proximity_task *self = state;
    count_verdict(self, traffic_take(&self->traffic, report, height_of(self, report)));
}

static void *open_proximity(const void *pointer, struct task *task, struct error *error) {
    const struct proximity_bolt_config *config = pointer;
    const struct task_facts *facts = task_facts(task);
    struct proximity_task *self = g_new(struct proximity_task, 1);
    struct traffic *traffic = &self->traffic;
    bool waits = !facts->inflow.is_in_time_order;
    (void)error;
    *self = (struct proximity_task){
        config,
        task,
        {.lateness_ms = waits ? llround(config->lateness_s * SECOND_MS) : 0,
         .lag_ms = waits ? llround(config->lag_s * SECOND_MS) : 0,
         .most_fixes = (size_t)config->max_reports,
         .lookout = {separation_make(config->distance_m, in_thousandths(config->vertical_limit)),
                     separation_make(
                         config->distance_m + config->margin_m,
                         in_thousandths(config->vertical_limit + config->vertical_margin)),
                     (size_t)(config->max_near ? config->max_near : USUAL_MAX_NEAR),
                     llround(config->gap_s * SECOND_MS)}},
        .named_fields = {config->vertical_field},
        .most_targets = most_targets_of_task(config->max_targets, facts),
        .clocks = CLOCKS_START,
        .swept = CLOCKS_START};
    expiry_init(&traffic->lookout.expiry, config->expire_ms, facts);
    traffic_start(traffic, task);
    self->room =
        room_new(&traffic->roster, traffic->lateness_ms, (struct room_door){self, take_report});
    self->watch = field_watch_new(task, self->named_fields);
    builder_init(&self->trackable, facts->input_parts, BATCH_ROWS);
    return self;
}

static void close_proximity(void *state) {
    struct proximity_task *self = state;
    room_free(self->room);
    traffic_destroy(&self->traffic);
    field_watch_free(self->watch);
    builder_destroy(&self->trackable);
    g_free(self);
}

static const struct batch *pick_trackable(struct proximity_task *self, const struct batch *batch) {
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    size_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++)
        if (row_has_id(batch, row) && point_is_set(batch->points[row]) &&
            batch->times_ms[row] != TIME_NONE && !(batch->flags[row] & REPORT_MISDATED))
            rows[count++] = row;
        else
            count_verdict(self, VERDICT_UNTRACKED);
    if (count == batch->count)
        return batch;
    return builder_refill(&self->trackable, batch, rows, 0, count);
}

static bool consume(void *state, const struct batch *whole, struct error *error) {
    struct proximity_task *self = state;
    const struct batch *batch = pick_trackable(self, whole);
    bool waits = !task_facts(self->task)->inflow.is_in_time_order;
    if (batch->count == 0)
        return true;
    named_fields_see(self->named_fields, self->watch, batch, "proximity");
    g_autofree uint32_t *numbers = g_new(uint32_t, batch->count);
    roster_number(&self->traffic.roster, batch, self->most_targets, numbers);
    for (size_t row = 0; row < batch->count; row++)
        if (numbers[row] == ID_REFUSED) {
            count_verdict(self, VERDICT_UNTRACKED);
        } else if (!waits) {
            traffic_expect(&self->traffic, numbers + row, batch->count - row);
            take_report(self,
                        &(struct waiting_report){batch, row, numbers[row], batch->times_ms[row]});
        }
    if (waits)
        room_add(self->room, batch,
                 self->config->vertical_field ? PART_ALL : PART_ALL & ~PART_FIELDS, numbers);
    return !(self->seen_verdicts >> VERDICT_CROWDED & 1) || bears_crowds(self) ||
           error_set(error, ERROR_INPUT,
                     "a target is near %d others at once; shorten the distance, or give "
                     "--max-near to leave out the pairs beyond so many",
                     USUAL_MAX_NEAR);
}

static void sweep(struct proximity_task *self) {
    self->swept = self->clocks;
    g_autofree bool *kept = traffic_sweep(&self->traffic, &self->clocks);
    if (!kept)
        return;
    room_renumber(self->room, kept);
    roster_retain(&self->traffic.roster, kept);
}

/* A report after a silence takes the time back. */
static bool needs_sweep(const struct proximity_task *self) {
    bool is_due = false;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        is_due |= ABS(MAX(self->clocks.of[clock].now_ms, TIME_MIN_MS) -
                      MAX(self->swept.of[clock].now_ms, TIME_MIN_MS)) >= SWEEP_INTERVAL_MS;
    return is_due;
}

static void settle(struct proximity_task *self) {
    if (needs_sweep(self))
        sweep(self);
    event_rows_flush(&self->traffic.lookout.rows);
    task_gauges(self->task)->late = self->late;
    task_gauges(self->task)->untracked = self->untracked;
}

static void advance(void *state, struct stream_time time) {
    struct proximity_task *self = state;
    (void)time;
    self->clocks = *task_clocks(self->task);
    room_advance(self->room, &self->clocks);
    settle(self);
}

static bool attend(void *state, int64_t *timeout_ms, struct error *error) {
    struct proximity_task *self = state;
    int64_t room_ms = room_attend(self->room);
    (void)error;
    *timeout_ms = MIN(*timeout_ms, room_ms);
    settle(self);
    return true;
}

static enum step produce(void *state, struct error *error) {
    struct proximity_task *self = state;
    room_empty(self->room);
    sweep(self);
    settle(self);
    return named_values_end(self->named_fields, self->watch, self->config->is_filtered, error)
               ? STEP_FINISHED
               : STEP_FAILED;
}

static void save(void *state, struct snapshot *snapshot) {
    struct proximity_task *self = state;
    struct progress progress = {self->traffic.clock, self->late, self->untracked};
    snapshot_add_bytes(snapshot, PIECE_PROGRESS, REACH_ONE_TASK, BYTES_OF(progress));
    traffic_save(&self->traffic, snapshot);
    room_save(self->room, snapshot);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct proximity_task *self = state;
    struct progress progress;
    if (piece.kind == PIECE_WAITING)
        return room_restore(self->room, piece, error);
    if (piece.kind != PIECE_PROGRESS)
        return traffic_restore(&self->traffic, piece, error);
    if (!piece_copy(piece, &progress, sizeof progress, error))
        return false;
    if (!time_is_valid(progress.clock.heard_ms) || !time_is_valid(progress.clock.horizon_ms) ||
        (uint64_t)progress.clock.longest_patience_ms > DAY_MS)
        return piece_refuse(piece, error);
    self->traffic.clock = progress.clock;
    self->late = progress.late;
    self->untracked = progress.untracked;
    return true;
}

static bool parse_distance(const char *text, void *value, struct error *error) {
    char *end;
    double distance_m = *(double *)value = g_ascii_strtod(text, &end);
    return (!*end && distance_m >= SHORTEST_DISTANCE_M && distance_m <= LONGEST_DISTANCE_M) ||
           error_set(error, ERROR_CONFIG, "must be a number of metres from %g to %d",
                     SHORTEST_DISTANCE_M, LONGEST_DISTANCE_M);
}

#define AT(member) offsetof(struct proximity_bolt_config, member)
#define DAY_S (DAY_MS / SECOND_MS)

#define MARGIN_OPTION(name)                                                                        \
    {                                                                                              \
        name, OPTION_REAL, AT(margin_m),                                                           \
            .max = LONGEST_DISTANCE_M, .placeholder = "METRES", .default_text = "0",               \
            .help = "A near pair is apart only once it is this much beyond the distance."          \
    }
#define GAP_OPTION(name)                                                                           \
    {                                                                                              \
        name, OPTION_REAL, AT(gap_s),                                                              \
            .max = DAY_S, .placeholder = "SECONDS", .default_text = "300",                         \
            .help = "A target is followed between reports that are at most this far apart. A "     \
                    "longer silence ends its near pairs."                                          \
    }

static const struct option_spec common_options[] = {
    {"vertical_field", OPTION_TEXT, AT(vertical_field), .placeholder = "NAME",
     .help = "The field that holds a target's height, such as alt."},
    {"vertical_limit", OPTION_REAL, AT(vertical_limit), .max = INT32_MAX, .placeholder = "NUMBER",
     .help = "Targets are near only if that field differs by at most this, in its own unit."},
    {"vertical_margin", OPTION_REAL, AT(vertical_margin), .max = INT32_MAX, .placeholder = "NUMBER",
     .default_text = "0", .help = "The margin of that limit."},
    {"lag", OPTION_REAL, AT(lag_s), .max = DAY_S, .placeholder = "SECONDS", .default_text = "60",
     .help = "How far a live target may be behind its feed and still be compared with others."},
    {"max_near", OPTION_INTEGER, AT(max_near), .min = 1, .max = UINT16_MAX, .placeholder = "N",
     .help = "The most near pairs that one target can be in. By default 500, and input that ends "
             "fails if that is too few."},
    {"max_reports", OPTION_INTEGER, AT(max_reports), .min = 1, .max = INT32_MAX, .placeholder = "N",
     .default_text = "8000000",
     .help = "About the most recent reports to keep for finding near pairs. Beyond that, the gap "
             "and the lag are in effect shorter."},
    {0},
};

const struct option_spec proximity_option_table[] = {
    {"proximity", OPTION_CUSTOM, AT(distance_m), .parse = parse_distance, .placeholder = "METRES",
     .help = "Log an event when two targets come within this distance, and when they part."},
    MARGIN_OPTION("proximity_margin"),
    GAP_OPTION("proximity_gap"),
    {"common", OPTION_GROUP, 0, .group = common_options},
    {0},
};

const struct option_spec proximity_bolt_options[] = {
    {"distance", OPTION_CUSTOM, AT(distance_m), .parse = parse_distance, .placeholder = "METRES",
     .required = true, .help = "Two targets are near within this distance."},
    MARGIN_OPTION("margin"),
    GAP_OPTION("gap"),
    {"common", OPTION_GROUP, 0, .group = common_options},
    {"lateness", OPTION_REAL, AT(lateness_s), .max = DAY_S, .placeholder = "SECONDS",
     .default_text = "2", .help = "How long a live report waits for earlier ones of its target."},
    {"expire", OPTION_CUSTOM, AT(expire_ms), .parse = expiry_parse,
     .placeholder = "SECONDS|never|auto",
     .help =
         "A silence of this length also ends a target's pairs. The defaults are as for fences."},
    MAX_TARGETS_OPTION(AT(max_targets)),
    {0},
};

const struct component proximity_bolt = {
    .summary = "Emits an event when two moving targets come near one another, and when they part.",
    .name = "proximity",
    .options = proximity_bolt_options,
    .config_size = sizeof(struct proximity_bolt_config),
    .describe = describe,
    .open = open_proximity,
    .consume = consume,
    .advance = advance,
    .attend = attend,
    .produce = produce,
    .snapshot = save,
    .restore = restore,
    .close = close_proximity,
};
