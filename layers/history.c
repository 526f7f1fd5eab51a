#include "layers/history.h"

#include "core/lock.h"
#include "layers/survey.h"
#include "layers/tracks.h"
#include "layers/view.h"
#include "store/fetcher.h"

struct history_source {
    const char *data_folder;
    GMutex lock;
    GHashTable *surveys; /* Of the segments of the last outline, by name. */
};

struct segment_survey {
    uint64_t name;
    struct survey *survey;
};

static void free_segment_survey(void *pointer) {
    survey_free(((struct segment_survey *)pointer)->survey);
    g_free(pointer);
}

static GHashTable *surveys_new(void) {
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_segment_survey);
}

void *history_snapshot_open(const struct layer *layer, struct error *error) {
    struct history_snapshot snapshot = {layer->source};
    g_autoptr(shared_history) history = history_open(snapshot.source->data_folder, false, error);
    return history && history_view_open(&snapshot.view, history, (struct segment_test){0}, error)
               ? g_memdup2(&snapshot, sizeof snapshot)
               : NULL;
}

void history_snapshot_close(void *snapshot) {
    history_view_close(&((struct history_snapshot *)snapshot)->view);
    g_free(snapshot);
}

size_t history_snapshot_bytes(const void *snapshot) {
    return ((const struct history_snapshot *)snapshot)->view.segments->len *
           (sizeof(struct segment_facts) + sizeof(void *));
}

bool history_snapshots_are_alike(const void *snapshot, const void *other) {
    return ((const struct history_snapshot *)snapshot)->view.listing->version ==
           ((const struct history_snapshot *)other)->view.listing->version;
}

/* Tags are enough, but for the bounds of shapes and the sizes of numerals. */
static bool tags_are_enough(bool has_shapes, uint64_t all_tags) {
    return !has_shapes && !(all_tags & TAG_BIT(VALUE_NUMERAL));
}

static void survey_points(struct survey *survey, struct box box) {
    survey_add_box(survey, box);
    survey->shape_types |= 1u << SHAPE_POINT;
}

static bool survey_block(const struct segment *segment, uint32_t block, struct block_reader *reader,
                         uint64_t *tags, struct survey *survey, struct error *error) {
    struct block_bounds bounds = key_bounds(segment->facts.week, &segment->keys[block]);
    uint64_t all_tags = 0;
    if (!segment_open_block(segment, block, reader, error))
        return false;
    if (!block_add_tags(reader, tags, &all_tags))
        return segment_blame(segment, "a block cannot be decoded", error);
    if (tags_are_enough(bounds.has_shapes, all_tags)) {
        survey_points(survey, bounds.box);
        return true;
    }
    struct block_sink sink;
    block_sink_init(&sink, PART_POINT | PART_FIELDS, NULL);
    bool is_read = segment_append(segment, 0, block, reader,
                                  (struct row_choice){NULL, reader->count}, 0, &sink, error);
    if (is_read)
        survey_add_features(survey, (struct features){&sink.builder.batch});
    block_sink_destroy(&sink);
    return is_read;
}

/* A sealed segment has kept its tags, which nearly always spares fetching it. */
static bool survey_blocks(struct segment *segment, uint64_t *tags, struct survey *survey,
                          struct error *error) {
    size_t field_count = segment->names.field_count;
    if (segment->tags && tags_are_enough(segment->facts.has_shapes, segment->tags[field_count])) {
        memcpy(tags, segment->tags, field_count * sizeof *tags);
        for (uint32_t block = 0; block < segment->counts.key_count; block++)
            survey_points(survey, segment->keys[block].box);
        return true;
    }
    g_autoptr(shared_segment) whole = segment_fetch_whole(segment, NULL, error);
    struct block_reader *reader = block_reader_new();
    bool is_read = whole != NULL;
    for (uint32_t block = 0; is_read && block < segment->counts.key_count; block++)
        is_read = survey_block(whole, block, reader, tags, survey, error);
    block_reader_free(reader);
    return is_read;
}

static struct segment_survey *survey_segment(struct segment *segment, struct error *error) {
    struct segment_survey *own = g_new(struct segment_survey, 1);
    *own = (struct segment_survey){segment->facts.name, survey_new()};
    g_autofree uint64_t *tags = g_new0(uint64_t, segment->names.field_count + 1);
    bool is_read = survey_blocks(segment, tags, own->survey, error);
    for (size_t i = 0; i < segment->names.field_count; i++)
        survey_add_field(own->survey, segment->names.fields[i], tags[i] & ~TAG_BIT(VALUE_NUMERAL));
    survey_add_times(own->survey, segment->facts.first_ms, segment->facts.last_ms);
    own->survey->count = segment->facts.rows;
    if (!is_read)
        g_clear_pointer(&own, free_segment_survey);
    return own;
}

static bool survey_history(void *pointer, struct survey *survey, struct error *error) {
    const struct history_snapshot *snapshot = pointer;
    const struct history_view *view = &snapshot->view;
    struct history_source *source = snapshot->source;
    HOLD_LOCK(&source->lock);
    g_autoptr(GHashTable) old = source->surveys;
    source->surveys = surveys_new();
    for (guint i = 0; i < view->listing->fields->len; i++)
        survey_add_field(survey, view->listing->fields->pdata[i], 0);
    for (guint i = 0; i < view->segments->len; i++) {
        struct segment *segment = view->segments->pdata[i];
        struct segment_survey *own;
        if (!g_hash_table_steal_extended(old, &segment->facts.name, NULL, (void **)&own) &&
            !(own = survey_segment(segment, error)))
            return false;
        g_hash_table_insert(source->surveys, &own->name, own);
        survey_add_survey(survey, own->survey);
    }
    return true;
}

struct history_scan {
    struct scan_plan plan; /* It owns only its array of segments. */
    GPtrArray *ids;
    struct scan *scan;
};

/* A key tells its report's target and time, which the index goes by. */
static void narrow_to_keys(struct history_scan *self, const char *const *keys) {
    struct key_limits wanted = key_limits_of(keys);
    struct filter_bounds *both[] = {&self->plan.bounds.limits, &self->plan.bounds.shape_limits};
    self->ids = wanted.ids;
    for (size_t i = 0; i < G_N_ELEMENTS(both); i++) {
        both[i]->first_ms = MAX(both[i]->first_ms, wanted.first_ms);
        both[i]->last_ms = MIN(both[i]->last_ms, wanted.last_ms);
        both[i]->allows_untimed &= wanted.has_untimed;
        if (!wanted.has_nameless)
            both[i]->ids = (void *)wanted.ids->pdata;
    }
}

static void *open_scan(void *snapshot, const struct layer_query *query, struct error *error) {
    const struct history_view *all = &((struct history_snapshot *)snapshot)->view;
    struct history_scan *self = g_new(struct history_scan, 1);
    (void)error;
    *self = (struct history_scan){{(struct filter *)query->filter,
                                   search_bounds_of(query->filter),
                                   {all->listing, g_ptr_array_new()}}};
    if (query->feature_ids)
        narrow_to_keys(self, query->feature_ids);
    g_autoptr(GHashTable) known = g_hash_table_new(g_int64_hash, g_int64_equal);
    if (query->known)
        EACH_FACTS (facts, ((struct history_snapshot *)query->known->snapshot)->view.listing)
            g_hash_table_add(known, (void *)&facts->name);
    for (guint i = 0; i < all->segments->len; i++) {
        struct segment *segment = all->segments->pdata[i];
        if (segment_may_match(&self->plan.bounds, &segment->facts) &&
            !g_hash_table_contains(known, &segment->facts.name))
            g_ptr_array_add(self->plan.view.segments, segment);
    }
    self->scan =
        scan_new(&self->plan,
                 (struct scan_request){query->parts, .summary = query->summary,
                                       .share = query->share, .share_count = query->share_count});
    return self;
}

static enum step next_rows(void *self, struct features *features, struct error *error) {
    if (!scan_next(((struct history_scan *)self)->scan, &features->batch, error))
        return STEP_FAILED;
    return features->batch ? STEP_WORKED : STEP_FINISHED;
}

static enum step skip_rows(void *self, uint64_t most, uint64_t *skipped, struct error *error) {
    uint64_t left = most;
    bool can_go_on;
    if (!scan_skip(((struct history_scan *)self)->scan, &left, &can_go_on, error))
        return STEP_FAILED;
    *skipped = most - left;
    return can_go_on ? STEP_WORKED : STEP_FINISHED;
}

static void close_scan(void *pointer) {
    struct history_scan *self = pointer;
    scan_free(self->scan);
    g_ptr_array_unref(self->plan.view.segments);
    g_clear_pointer(&self->ids, g_ptr_array_unref);
    g_free(self);
}

/* No two stored reports are equal in every field, so the hash of the values does the rest. */
static void write_key(GString *out, const struct batch *batch, size_t row) {
    key_append_target_and_time(out, batch, row, batch->times_ms[row]);
}

static const struct layer_kind history_kind = {
    .open = history_snapshot_open,
    .close = history_snapshot_close,
    .bytes = history_snapshot_bytes,
    .are_alike = history_snapshots_are_alike,
    .has_lasting_rows = true,
    .survey = survey_history,
    .scan_open = open_scan,
    .scan_next = next_rows,
    .scan_close = close_scan,
    .scan_skip = skip_rows,
    .applies_filter = true,
    .write_key = write_key,
    .key_parts = PART_REPORT,
    .hashes_values = true,
};

static void free_source(void *pointer) {
    struct history_source *source = pointer;
    g_hash_table_unref(source->surveys);
    g_mutex_clear(&source->lock);
    g_free(source);
}

static struct layer history_layer_new(const char *data_folder) {
    struct history_source *source = g_new(struct history_source, 1);
    *source = (struct history_source){data_folder, .surveys = surveys_new()};
    g_mutex_init(&source->lock);
    return (struct layer){"history",        "Every stored report.",
                          .is_timed = true, .kind = &history_kind,
                          .source = source, .parts = PART_ALL};
}

bool history_print_types(const char *data_folder, GString *out, struct error *error) {
    struct layer history = history_layer_new(data_folder);
    bool is_printed = layer_print_types(&history, out, error);
    free_source(history.source);
    return is_printed;
}

void history_layers_offer(struct shelf *shelf, const char *data_folder) {
    struct layer history = history_layer_new(data_folder);
    shelf_add(shelf, history, free_source);
    shelf_add(shelf,
              (struct layer){"tracks", "Each target's stored reports, joined into lines.",
                             .is_timed = true, .kind = &tracks_kind, .source = history.source,
                             .parts = PART_ALL},
              NULL);
}
