/* The keys of a target's blocks show where it has been silent for longer than a leg allows. Between
 * two such silences is a run of blocks, which is read whole or not at all. So no line depends on
 * what was asked for. */
#include "layers/tracks.h"

#include "bolts/common/leg_joiner.h"
#include "bolts/common/legs.h"
#include "layers/history.h"
#include "layers/survey.h"

static bool survey_tracks(void *snapshot, struct survey *survey, struct error *error) {
    const struct listing *listing = ((struct history_snapshot *)snapshot)->view.listing;
    (void)error;
    survey->is_counted = false;
    survey->shape_types = 1u << SHAPE_LINE;
    survey_add_field(survey, leg_fields[LEG_END_TIME], TAG_BIT(VALUE_TEXT));
    survey_add_field(survey, leg_fields[LEG_REPORTS], TAG_BIT(VALUE_DECIMAL));
    survey_add_field(survey, leg_fields[LEG_LENGTH], TAG_BIT(VALUE_NUMERAL));
    survey_add_field(survey, leg_fields[LEG_GEOMETRY], TAG_BIT(VALUE_JSON));
    EACH_FACTS (facts, listing) {
        survey_add_box(survey, facts->box);
        survey_add_times(survey, facts->first_ms, facts->last_ms);
    }
    if (listing->segments->len > 0)
        survey_add_box(survey, bounds_of_lines(extent_bounds(&survey->extent)));
    return true;
}

struct tracks_scan {
    const struct layer_query *query;
    struct filter_bounds limits; /* On the times at which wanted runs have reports. */
    struct scan_plan plan;       /* It owns nothing. */
    GPtrArray *feature_targets;  /* The ids in the query's feature ids. */
    struct scan *scan;
    const struct batch *reports;
    size_t next_report;
    struct leg_joiner *joiner;
    struct builder lines;
    struct batch shown;
    struct column shown_fields[LEG_FIELD_COUNT - 1];
};

static bool times_may_match(const struct tracks_scan *self, int64_t first_ms, int64_t last_ms) {
    return first_ms == TIME_NONE
               ? self->limits.allows_untimed
               : MAX(first_ms, self->limits.first_ms) <= MIN(last_ms, self->limits.last_ms);
}

static bool run_may_match(const struct tracks_scan *self, struct block_bounds run) {
    return times_may_match(self, run.first_ms, run.last_ms) &&
           filter_judge_shapes(self->query->filter, bounds_of_lines(run.box), NULL) != FILTER_NONE;
}

static struct box box_of_block(const struct tracks_scan *self, struct target_block listed) {
    return ((struct segment *)self->plan.view.segments->pdata[listed.rank])->keys[listed.block].box;
}

static void keep_wanted_runs(void *context, GArray *blocks) {
    const struct tracks_scan *self = context;
    struct target_block *listed = (void *)blocks->data;
    guint kept = 0;
    for (guint first = 0, end; first < blocks->len; first = end) {
        struct block_bounds run = {box_of_block(self, listed[first]), listed[first].first_ms,
                                   listed[first].last_ms};
        for (end = first + 1;
             end < blocks->len && leg_goes_on(run.last_ms, 0, listed[end].first_ms, LEG_GAP_MS);
             end++) {
            run.box = box_around_both(run.box, box_of_block(self, listed[end]));
            run.last_ms = MAX(run.last_ms, listed[end].last_ms);
        }
        if (run_may_match(self, run)) {
            memmove(listed + kept, listed + first, (end - first) * sizeof *listed);
            kept += end - first;
        }
    }
    g_array_set_size(blocks, kept);
}

static bool is_timely(const void *self, const struct segment_facts *facts) {
    return times_may_match(self, facts->first_ms, facts->last_ms);
}

/* `ids` may be NULL for all. */
static void start_scan(struct tracks_scan *self, const char *const *ids) {
    self->plan.bounds.limits.ids = self->plan.bounds.shape_limits.ids = ids;
    self->scan =
        scan_new(&self->plan, (struct scan_request){LEG_PARTS, .id_segments = {self, is_timely},
                                                    .thin = keep_wanted_runs, .context = self});
}

static void *open_scan(void *snapshot, const struct layer_query *query, struct error *error) {
    struct tracks_scan *self = g_new(struct tracks_scan, 1);
    struct key_limits wanted =
        key_limits_of(query->feature_ids ? query->feature_ids : (const char *[]){NULL});
    (void)error;
    *self = (struct tracks_scan){
        query,
        filter_shape_bounds(query->filter),
        {NULL, search_bounds_of(NULL), ((struct history_snapshot *)snapshot)->view},
        wanted.ids};
    struct leg_rules rules = {LEG_GAP_MS,
                              TIME_NONE,
                              TIME_MAX_MS,
                              .wants_only_lines = true,
                              .needs_no_fields = !(query->parts & PART_FIELDS),
                              .filter = query->filter};
    if (query->during) {
        rules.first_ms = MAX(query->during->first_ms, TIME_MIN_MS);
        rules.last_ms = query->during->last_ms;
        self->limits.first_ms = MAX(self->limits.first_ms, rules.first_ms);
        self->limits.last_ms = MIN(self->limits.last_ms, rules.last_ms);
        self->limits.allows_untimed = false;
    } else if (query->feature_ids) {
        self->limits.first_ms = wanted.first_ms;
        self->limits.last_ms = wanted.last_ms;
    }
    start_scan(self, query->feature_ids && !wanted.has_nameless ? (void *)wanted.ids->pdata
                                                                : self->limits.ids);
    self->joiner = leg_joiner_new(rules, &self->lines);
    return self;
}

static enum step next_lines(void *pointer, struct features *features, struct error *error) {
    struct tracks_scan *self = pointer;
    builder_clear(&self->lines);
    if (!self->scan)
        return STEP_FINISHED;
    if (!self->reports || self->next_report == self->reports->count) {
        self->next_report = 0;
        if (!scan_next(self->scan, &self->reports, error))
            return STEP_FAILED;
    }
    if (self->reports) {
        self->next_report = leg_joiner_add(self->joiner, self->reports, self->next_report);
    } else {
        leg_joiner_end(self->joiner);
        g_clear_pointer(&self->scan, scan_free);
    }
    /* A leg's number would depend on which runs have been read. */
    self->shown = self->lines.batch;
    self->shown.fields = self->shown_fields;
    self->shown.field_count = 0;
    for (size_t i = 0; i < LEG_FIELD_COUNT; i++)
        if (i != LEG_NUMBER)
            self->shown_fields[self->shown.field_count++] = self->lines.batch.fields[i];
    features->batch = &self->shown;
    return STEP_WORKED;
}

static void close_scan(void *pointer) {
    struct tracks_scan *self = pointer;
    scan_free(self->scan);
    leg_joiner_free(self->joiner);
    builder_destroy(&self->lines);
    g_ptr_array_unref(self->feature_targets);
    g_free(self);
}

static void write_key(GString *out, const struct batch *batch, size_t row) {
    struct leg_name name = leg_name_of(batch->positions[row]);
    key_append_target_and_time(out, batch, row, name.start_ms);
    if (name.repeat > 0)
        key_append_number(g_string_append_c(out, '.'), name.repeat + 1);
}

const struct layer_kind tracks_kind = {
    .open = history_snapshot_open,
    .close = history_snapshot_close,
    .bytes = history_snapshot_bytes,
    .are_alike = history_snapshots_are_alike,
    .survey = survey_tracks,
    .scan_open = open_scan,
    .scan_next = next_lines,
    .scan_close = close_scan,
    .applies_filter = true,
    .applies_span = true,
    .write_key = write_key,
    .key_parts = PART_TRACK | PART_ORDER,
};
