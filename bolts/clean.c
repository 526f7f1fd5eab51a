/* Drops impossible jumps. Each target has a last good report, and a run of suspects that agree with
 * one another; a long enough run shows that it was the good report that was wrong. */
#include "bolts/clean.h"

#include "bolts/common/dropping.h"
#include "core/array.h"
#include "core/id_table.h"
#include "core/time.h"
#include "geo/geodesy.h"

enum {
    SLACK_M = 100,
    FORGET_AFTER_MS = DAY_MS,
    MOST_TARGETS = 50 * 1000 * 1000, /* Others pass unchecked. */
    FEWEST_WORTH_FORGETTING = 1 << 16,
    PIECE_TRACKS = 1,
};

struct fix {
    int64_t time_ms;
    struct point point;
};

struct track {
    struct fix good, suspect;
    uint8_t support;  /* How many reports agree with `good`, itself too, up to 2. */
    uint8_t suspects; /* In a row. */
};

struct clean_task {
    const struct clean_bolt_config *config;
    struct task *task;
    struct id_table *ids;
    GArray *tracks, *numbers;
    size_t kept_when_swept;
    struct builder passed;
};

bool speed_parse(const char *text, void *value, struct error *error) {
    static const struct {
        const char *name;
        double m_s;
    } units[] = {
        {"", 1}, {"m/s", 1}, {"kn", 1852.0 / 3600}, {"kt", 1852.0 / 3600}, {"km/h", 1 / 3.6}};
    char *unit;
    double number = g_ascii_strtod(text, &unit);
    for (size_t i = 0; i < G_N_ELEMENTS(units) && number > 0 && isfinite(number); i++)
        if (strcmp(unit + (*unit == ' '), units[i].name) == 0) {
            *(double *)value = number * units[i].m_s;
            return true;
        }
    return error_set(error, ERROR_CONFIG, "must be a speed such as 350, 60kn or 200km/h");
}

static bool describe(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    (void)config, (void)error;
    *traits = (struct traits){.needs = PART_POINT | PART_TRACK,
                              .gives = inflow->parts,
                              .passes_rows_on = true,
                              .picks_rows = true,
                              .fields = inflow->fields,
                              .is_keyed_by_id = true,
                              .needs_order = true,
                              .identity = g_intern_static_string("tracks")};
    return true;
}

static void *open_clean(const void *config, struct task *task, struct error *error) {
    struct clean_task *self = g_new(struct clean_task, 1);
    (void)error;
    *self = (struct clean_task){config, task, id_table_new(),
                                g_array_new(FALSE, TRUE, sizeof(struct track)),
                                g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    builder_init(&self->passed, task_facts(task)->input_parts, BATCH_ROWS);
    return self;
}

static bool can_reach(const struct clean_task *self, struct fix from, struct fix to) {
    bool are_coarse = from.time_ms % MINUTE_MS == 0 && to.time_ms % MINUTE_MS == 0;
    int64_t span_ms = ABS(to.time_ms - from.time_ms) + (are_coarse ? MINUTE_MS : SECOND_MS);
    double reach_m = self->config->max_speed_m_s * (double)span_ms / SECOND_MS + SLACK_M;
    /* Along the meridian and then the equator is never shorter, and needs no trigonometry. */
    int64_t detour_e7 = ABS((int64_t)to.point.lon_e7 - from.point.lon_e7) +
                        ABS((int64_t)to.point.lat_e7 - from.point.lat_e7);
    return span_ms > FORGET_AFTER_MS || (double)detour_e7 * E7_M <= reach_m ||
           great_circle_distance_m(from.point, to.point) <= reach_m;
}

/* A report that is delivered twice is no second witness. */
static bool accepts(const struct clean_task *self, struct track *track, struct fix fix) {
    if (track->support == 0 || can_reach(self, track->good, fix)) {
        if (track->support == 0 || fix.time_ms > track->good.time_ms)
            *track = (struct track){fix, .support = track->support ? 2 : 1};
        return true;
    }
    bool agrees = track->suspects > 0 && can_reach(self, track->suspect, fix);
    track->suspects =
        (uint8_t)(agrees ? track->suspects + (fix.time_ms != track->suspect.time_ms) : 1);
    track->suspect = fix;
    if (track->suspects <= track->support)
        return false;
    *track = (struct track){fix, .support = 2};
    return true;
}

static uint32_t *number_rows(struct clean_task *self, const struct batch *batch) {
    uint32_t *numbers = array_resize(self->numbers, batch->count);
    id_table_number(self->ids, batch, MOST_TARGETS, numbers);
    g_array_set_size(self->tracks, (guint)id_table_count(self->ids));
    return numbers;
}

static void drop_jump(struct clean_task *self, const struct track *track, const struct batch *batch,
                      size_t row) {
    struct text id = column_value(batch, &batch->ids, row).text;
    g_autofree char *place =
        g_strdup_printf("%.*s at %s", (int)id.length, id.bytes, TIME_STRING(batch->times_ms[row]));
    g_autofree char *cause =
        g_strdup_printf("a jump of %.0f m in %g s is too fast",
                        great_circle_distance_m(track->good.point, batch->points[row]),
                        (double)ABS(batch->times_ms[row] - track->good.time_ms) / SECOND_MS);
    drop_report(self->task, LOSS_TOO_FAST, place, cause, batch, row);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct clean_task *self = state;
    uint32_t *numbers = number_rows(self, batch), *rows = numbers;
    size_t count = 0;
    (void)error;
    for (size_t row = 0; row < batch->count; row++) {
        struct fix fix = {batch->times_ms[row], batch->points[row]};
        struct track *track = numbers[row] == ID_REFUSED || batch->ids.tags[row] == VALUE_ABSENT
                                  ? NULL
                                  : &g_array_index(self->tracks, struct track, numbers[row]);
        if (track && (batch->flags[row] & REPORT_END))
            track->support = 0;
        if (!track || (batch->flags[row] & (REPORT_END | REPORT_MISDATED)) ||
            fix.time_ms == TIME_NONE || !point_is_set(fix.point) || accepts(self, track, fix))
            rows[count++] = (uint32_t)row;
        else if (!task_lose_in_flood(self->task, LOSS_TOO_FAST))
            drop_jump(self, track, batch, row);
    }
    builder_recycle(&self->passed);
    if (count < batch->count)
        builder_append(&self->passed, batch, rows, 0, count);
    task_emit(self->task, count < batch->count ? &self->passed.batch : batch);
    return true;
}

static void forget_silent_targets(void *state, struct stream_time time) {
    struct clean_task *self = state;
    struct track *tracks = (void *)self->tracks->data;
    if (self->tracks->len < 2 * self->kept_when_swept + FEWEST_WORTH_FORGETTING)
        return;
    for (const struct stream_time *own = task_clocks(self->task)->of, *end = own + CLOCK_COUNT;
         own < end; own++)
        if (own->reported_ms != TIME_NONE)
            time.reported_ms = MIN(time.reported_ms, own->reported_ms);
    g_autofree bool *kept = g_new(bool, self->tracks->len);
    self->kept_when_swept = 0;
    for (size_t number = 0; number < self->tracks->len; number++)
        if ((kept[number] = tracks[number].support > 0 &&
                            tracks[number].good.time_ms + FORGET_AFTER_MS >= time.reported_ms))
            tracks[self->kept_when_swept++] = tracks[number];
    g_array_set_size(self->tracks, (guint)self->kept_when_swept);
    id_table_retain(self->ids, kept);
}

/* Stored: a row for each good report, whose flags hold the support, and the suspects in these
 * fields. */
static const char *const suspect_fields[] = {"suspects", "suspect_ms", "suspect_lon_e7",
                                             "suspect_lat_e7"};

static void save(void *state, struct snapshot *snapshot) {
    struct clean_task *self = state;
    struct builder builder;
    struct batch *batch = &builder.batch;
    builder_init(&builder, PART_REPORT, BATCH_ROWS);
    for (size_t i = 0; i < G_N_ELEMENTS(suspect_fields); i++)
        builder_field(&builder, suspect_fields[i]);
    for (guint number = 0; number < self->tracks->len; number++) {
        const struct track *track = &g_array_index(self->tracks, struct track, number);
        int64_t suspect[] = {track->suspects, track->suspect.time_ms, track->suspect.point.lon_e7,
                             track->suspect.point.lat_e7};
        batch->times_ms[batch->count] = track->good.time_ms;
        batch->points[batch->count] = track->good.point;
        batch->flags[batch->count] = track->support;
        id_table_copy_id(self->ids, number, &builder);
        for (size_t i = 0; track->support && track->suspects && i < G_N_ELEMENTS(suspect); i++)
            builder_set(&builder, &batch->fields[i], &(struct value){VALUE_DECIMAL, suspect[i]});
        batch->count += track->support > 0;
        if (batch->count == BATCH_ROWS || number + 1 == self->tracks->len) {
            snapshot_add_batch(snapshot, PIECE_TRACKS, REACH_BY_ID, batch);
            builder_clear(&builder);
        }
    }
    builder_destroy(&builder);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct clean_task *self = state;
    const struct batch *batch = piece.batch;
    if (!batch || batch->parts != PART_REPORT)
        return piece_refuse(piece, error);
    const uint32_t *numbers = number_rows(self, batch);
    const struct column *columns[G_N_ELEMENTS(suspect_fields)];
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
        columns[i] = batch_field(batch, suspect_fields[i]);
    for (size_t row = 0; row < batch->count; row++) {
        int64_t suspect[G_N_ELEMENTS(columns)];
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++)
            suspect[i] = columns[i] ? (int64_t)columns[i]->cells[row] : 0;
        if (!time_is_valid(batch->times_ms[row]) || !time_is_valid(suspect[1]))
            return piece_refuse(piece, error);
        if (numbers[row] != ID_REFUSED)
            g_array_index(self->tracks, struct track, numbers[row]) =
                (struct track){{batch->times_ms[row], batch->points[row]},
                               {suspect[1], {(int32_t)suspect[2], (int32_t)suspect[3]}},
                               batch->flags[row],
                               (uint8_t)suspect[0]};
    }
    return true;
}

static void close_clean(void *state) {
    struct clean_task *self = state;
    id_table_free(self->ids);
    g_array_unref(self->tracks);
    g_array_unref(self->numbers);
    builder_destroy(&self->passed);
    g_free(self);
}

static const struct option_spec options[] = {
    MAX_SPEED_OPTION(offsetof(struct clean_bolt_config, max_speed_m_s), true),
    {0},
};

const struct component clean_bolt = {
    .name = "clean",
    .summary = "Passes reports on, but drops impossible jumps. Put a replay bolt at speed max "
               "before it if its input is not in time order.",
    .options = options,
    .config_size = sizeof(struct clean_bolt_config),
    .describe = describe,
    .open = open_clean,
    .close = close_clean,
    .consume = consume,
    .advance = forget_silent_targets,
    .snapshot = save,
    .restore = restore,
};
