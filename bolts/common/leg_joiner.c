#include "bolts/common/leg_joiner.h"

#include "bolts/common/distance.h"
#include "bolts/common/legs.h"
#include "bolts/common/table.h"
#include "formats/line_writer.h"
#include "geo/geodesy.h"
#include "geo/shape.h"

enum {
    /* However often it crosses 180, a piece is then within the limit on a record. */
    PIECE_REPORTS = 10000,
    REPEAT_BITS = 15, /* A time takes the rest of a position. */
};

const char *const leg_fields[] = {"end_time", "leg", "reports", "length_m", GEOMETRY_FIELD, NULL};

/* The part of a piece that is drawn. */
struct drawing {
    int64_t start_ms, end_ms;
    size_t reports, point_count;
    struct point points[PIECE_REPORTS + 1];
};

struct last_report {
    GString *id;
    bool has_id;
    int64_t time_ms;
    uint8_t flags;
    struct point point;
};

struct leg_joiner {
    struct leg_rules rules;
    struct builder *table;
    struct last_report last;
    uint64_t leg; /* Of its target, from 1. */
    struct leg_name name;
    size_t piece_reports;
    struct drawing *drawing;
    struct line_writer line;
    struct evaluator *evaluator;
    struct position *positions; /* Of the drawing, for a filter. */
};

static uint64_t position_of(struct leg_name name) {
    uint64_t time = name.start_ms == TIME_NONE ? 0 : (uint64_t)(name.start_ms - TIME_MIN_MS + 1);
    return time << REPEAT_BITS | name.repeat % (1u << REPEAT_BITS);
}

struct leg_name leg_name_of(uint64_t position) {
    int64_t time = (int64_t)(position >> REPEAT_BITS);
    return (struct leg_name){time ? time - 1 + TIME_MIN_MS : TIME_NONE,
                             position % (1u << REPEAT_BITS)};
}

struct leg_joiner *leg_joiner_new(struct leg_rules rules, struct builder *table) {
    struct leg_joiner *self = g_new(struct leg_joiner, 1);
    *self = (struct leg_joiner){rules, table, {g_string_sized_new(SHORT_TEXT_BYTES)}};
    self->drawing = g_new(struct drawing, 1);
    self->drawing->point_count = 0;
    if (rules.filter) {
        self->evaluator = evaluator_new(rules.filter);
        self->positions = g_new(struct position, PIECE_REPORTS + 1);
    }
    line_writer_init(&self->line);
    table_init(table, PART_ALL, leg_fields);
    return self;
}

void leg_joiner_free(struct leg_joiner *self) {
    g_string_free(self->last.id, TRUE);
    line_writer_destroy(&self->line);
    evaluator_free(self->evaluator);
    g_free(self->positions);
    g_free(self->drawing);
    g_free(self);
}

/* So that most lines need be neither written nor parsed to be judged. */
static enum filter_verdict judge_drawing(struct leg_joiner *self) {
    const struct drawing *drawing = self->drawing;
    struct extent extent = EXTENT_EMPTY;
    if (!self->rules.filter)
        return FILTER_ALL;
    extent_add_points(&extent, drawing->points, drawing->point_count);
    struct box box = {extent.west_e7, extent.south_e7, extent.east_e7, extent.north_e7};
    enum filter_verdict verdict =
        filter_judge_shapes(self->rules.filter, bounds_of_lines(box), NULL);
    if (verdict != FILTER_SOME || box_width_e7(box) > LON_MAX_E7)
        return verdict;
    for (size_t i = 0; i < drawing->point_count; i++)
        self->positions[i] = position_of_point(drawing->points[i]);
    struct shape line = {SHAPE_LINE, envelope_of_box(box), drawing->point_count,
                         .positions = self->positions};
    return filter_judge_shapes(self->rules.filter, box, &line);
}

static void set_fields(struct leg_joiner *self) {
    const struct drawing *drawing = self->drawing;
    struct builder *table = self->table;
    double length_radians = 0;
    struct vector before = {0};
    for (size_t i = 0; i < drawing->point_count; i++) {
        struct vector place = vector_from_point(drawing->points[i]);
        length_radians += i > 0 ? vector_angle_radians(before, place) : 0;
        before = place;
        line_writer_add(&self->line, drawing->points[i]);
    }
    table_set(table, LEG_END_TIME, value_instant(drawing->end_ms));
    table_set_count(table, LEG_NUMBER, self->leg);
    table_set_count(table, LEG_REPORTS, drawing->reports);
    table_set(table, LEG_LENGTH,
              distance_value(distance_rounded_mm(length_radians * EARTH_RADIUS_M)));
    table_set(table, LEG_GEOMETRY,
              (struct value){.tag = VALUE_JSON, .text = line_writer_finish(&self->line)});
}

static void add_row(struct leg_joiner *self, enum filter_verdict verdict) {
    struct batch *batch = &self->table->batch;
    size_t row = batch->count;
    struct value id =
        self->last.has_id ? value_text(buffer_text(self->last.id)) : (struct value){0};
    builder_set(self->table, &batch->ids, &id);
    batch->times_ms[row] = self->drawing->start_ms;
    batch->points[row] = POINT_NONE;
    batch->flags[row] = batch->sources[row] = 0;
    batch->positions[row] = position_of(self->name);
    if (verdict == FILTER_SOME || !self->rules.needs_no_fields)
        set_fields(self);
    batch->count++;
    if (verdict == FILTER_SOME && !evaluator_test(self->evaluator, batch, row))
        builder_truncate(self->table, row);
}

void leg_joiner_end(struct leg_joiner *self) {
    enum filter_verdict verdict = self->drawing->point_count > self->rules.wants_only_lines
                                      ? judge_drawing(self)
                                      : FILTER_NONE;
    if (verdict != FILTER_NONE)
        add_row(self, verdict);
    self->drawing->point_count = 0;
}

/* The report that joins two pieces is drawn in both, and counts in the first. */
static void draw_last(struct leg_joiner *self, bool counts) {
    const struct last_report *last = &self->last;
    struct drawing *drawing = self->drawing;
    if (last->time_ms < self->rules.first_ms || last->time_ms > self->rules.last_ms)
        return;
    if (drawing->point_count == 0) {
        drawing->start_ms = last->time_ms;
        drawing->reports = 0;
    }
    drawing->end_ms = last->time_ms;
    drawing->reports += counts;
    drawing->points[drawing->point_count++] = last->point;
}

static void start_piece(struct leg_joiner *self, int64_t start_ms, bool is_same_target) {
    leg_joiner_end(self);
    bool repeats = is_same_target && start_ms == self->name.start_ms;
    self->name = (struct leg_name){start_ms, repeats ? self->name.repeat + 1 : 0};
    self->piece_reports = 0;
}

static void add_report(struct leg_joiner *self, const struct batch *batch, size_t row) {
    struct last_report *last = &self->last;
    struct value id = column_value(batch, &batch->ids, row);
    bool has_id = id.tag == VALUE_TEXT,
         is_same_target = has_id && last->has_id && text_equal(id.text, buffer_text(last->id));
    if (!is_same_target ||
        !leg_goes_on(last->time_ms, last->flags, batch->times_ms[row], self->rules.gap_ms)) {
        start_piece(self, batch->times_ms[row], is_same_target);
        self->leg = is_same_target ? self->leg + 1 : 1;
        if (has_id)
            buffer_append(g_string_truncate(last->id, 0), id.text);
    } else if (self->piece_reports == PIECE_REPORTS) {
        start_piece(self, last->time_ms, true);
        draw_last(self, false);
    }
    *last = (struct last_report){last->id, has_id, batch->times_ms[row], batch->flags[row],
                                 batch->points[row]};
    draw_last(self, true);
    self->piece_reports++;
}

size_t leg_joiner_add(struct leg_joiner *self, const struct batch *batch, size_t first) {
    size_t row = first;
    for (; row < batch->count && !table_is_full(self->table); row++)
        if (point_is_set(batch->points[row]))
            add_report(self, batch, row);
    return row;
}
