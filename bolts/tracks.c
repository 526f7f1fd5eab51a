/* Joins each target's reports into lines, one for each leg. */
#include "bolts/tracks.h"

#include "bolts/distance.h"
#include "bolts/legs.h"
#include "bolts/table.h"
#include "formats/line_writer.h"
#include "geo/geodesy.h"
#include "store/sort.h"

enum {
    /* However often it crosses 180, a piece is then within the limit on a record. */
    PIECE_REPORTS = 10000,
    SORTED_PARTS = PART_POINT | PART_TRACK | PART_ORDER,
};

enum {
    COLUMN_END_TIME,
    COLUMN_LEG,
    COLUMN_REPORTS,
    COLUMN_LENGTH,
    COLUMN_GEOMETRY,
};

static const char *const column_names[] = {"end_time", "leg",          "reports",
                                           "length_m", GEOMETRY_FIELD, NULL};

/* All of a leg, unless that is very long. */
struct leg_piece {
    int64_t start_ms;
    size_t reports;
    double length_radians;
};

struct last_report {
    GString *id;
    bool has_id;
    int64_t time_ms;
    uint8_t flags;
    struct point point;
    struct vector place;
};

struct tracks_task {
    const struct tracks_bolt_config *config;
    struct task *task;
    struct sort *sort;
    struct last_report last;
    uint64_t leg; /* Of its target, from 1. */
    struct leg_piece piece;
    struct line_writer line;
    uint64_t emitted;
    struct builder table;
};

static bool describe(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    (void)config, (void)inflow, (void)error;
    *traits = (struct traits){.needs = SORTED_PARTS,
                              .gives = PART_ALL,
                              .fields = column_names,
                              .is_keyed_by_id = true,
                              .holds_input = true,
                              .identity = g_intern_static_string("legs")};
    return true;
}

static void *open_tracks(const void *config, struct task *task, struct error *error) {
    struct tracks_task *self = g_new(struct tracks_task, 1);
    (void)error;
    *self = (struct tracks_task){config, task, sort_new(SORT_BY_ID, SORTED_PARTS),
                                 .last.id = g_string_sized_new(SHORT_TEXT_BYTES)};
    line_writer_init(&self->line);
    table_init(&self->table, PART_ALL, column_names);
    return self;
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    return sort_add(((struct tracks_task *)state)->sort, batch, error);
}

static void end_piece(struct tracks_task *self) {
    struct builder *table = &self->table;
    struct batch *batch = &table->batch;
    struct value id =
        self->last.has_id ? value_text(buffer_text(self->last.id)) : (struct value){0};
    if (self->piece.reports == 0)
        return;
    builder_set(table, &batch->ids, &id);
    batch->times_ms[batch->count] = self->piece.start_ms;
    batch->points[batch->count] = POINT_NONE;
    batch->flags[batch->count] = batch->sources[batch->count] = 0;
    batch->positions[batch->count] = self->emitted++;
    table_set(table, COLUMN_END_TIME, value_instant(self->last.time_ms));
    table_set_count(table, COLUMN_LEG, self->leg);
    table_set_count(table, COLUMN_REPORTS, self->piece.reports);
    table_set(table, COLUMN_LENGTH,
              distance_value(distance_rounded_mm(self->piece.length_radians * EARTH_RADIUS_M)));
    table_set(table, COLUMN_GEOMETRY,
              (struct value){.tag = VALUE_JSON, .text = line_writer_finish(&self->line)});
    batch->count++;
    self->piece.reports = 0;
    if (table_is_full(table))
        table_emit(table, self->task);
}

static void add_report(struct tracks_task *self, const struct batch *batch, size_t row) {
    struct last_report *last = &self->last;
    struct value id = column_value(batch, &batch->ids, row);
    struct vector place = vector_from_point(batch->points[row]);
    bool has_id = id.tag == VALUE_TEXT,
         is_same_target = has_id && last->has_id && text_equal(id.text, buffer_text(last->id));
    if (is_same_target &&
        leg_goes_on(last->time_ms, last->flags, batch->times_ms[row], self->config->gap_ms)) {
        if (self->piece.reports == PIECE_REPORTS) {
            end_piece(self);
            self->piece = (struct leg_piece){last->time_ms};
            line_writer_add(&self->line, last->point);
        }
        self->piece.length_radians += vector_angle_radians(last->place, place);
    } else {
        end_piece(self);
        self->piece = (struct leg_piece){batch->times_ms[row]};
        self->leg = is_same_target ? self->leg + 1 : 1;
        if (has_id)
            buffer_append(g_string_truncate(last->id, 0), id.text);
    }
    *last = (struct last_report){
        last->id, has_id, batch->times_ms[row], batch->flags[row], batch->points[row], place};
    line_writer_add(&self->line, last->point);
    self->piece.reports++;
}

static enum step produce(void *state, struct error *error) {
    struct tracks_task *self = state;
    const struct batch *batch;
    if (!sort_next(self->sort, &batch, error))
        return STEP_FAILED;
    if (!batch) {
        end_piece(self);
        table_emit(&self->table, self->task);
        return STEP_FINISHED;
    }
    for (size_t row = 0; row < batch->count; row++)
        if (point_is_set(batch->points[row]))
            add_report(self, batch, row);
        else
            task_pass_over(self->task, LOSS_NOT_A_POINT);
    return STEP_WORKED;
}

static void close_tracks(void *state) {
    struct tracks_task *self = state;
    sort_free(self->sort);
    g_string_free(self->last.id, TRUE);
    line_writer_destroy(&self->line);
    builder_destroy(&self->table);
    g_free(self);
}

const struct option_spec tracks_bolt_options[] = {
    {"gap", OPTION_CUSTOM, offsetof(struct tracks_bolt_config, gap_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never", .default_text = G_STRINGIFY(LEG_GAP_S),
     .help = "A longer silence starts a new leg."},
    {0},
};

const struct component tracks_bolt = {
    .name = "tracks",
    .summary = "Waits for its input to end, then emits each target's legs as lines.",
    .options = tracks_bolt_options,
    .config_size = sizeof(struct tracks_bolt_config),
    .describe = describe,
    .open = open_tracks,
    .close = close_tracks,
    .consume = consume,
    .produce = produce,
};
