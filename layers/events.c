#include "layers/events.h"

#include "core/builder.h"
#include "core/lock.h"
#include "core/time.h"
#include "layers/kind.h"
#include "layers/survey.h"
#include "store/event_reader.h"

struct events_source {
    const char *data_folder;
    unsigned parts;
    GMutex lock;
    struct survey *survey; /* Of the events between these two numbers. */
    uint64_t after, last;
};

struct events_snapshot {
    struct events_source *source;
    uint64_t after, last;
};

static void *open_log(const struct layer *layer, struct error *error) {
    struct events_source *source = layer->source;
    struct event_place head;
    if (!event_log_head(source->data_folder, &head, error))
        return NULL;
    g_autoptr(GArray) firsts = event_segments_list(source->data_folder);
    if (!firsts && head.number > 0) {
        error_from_errno(error, "cannot read the event log in %s", source->data_folder);
        return NULL;
    }
    uint64_t after = firsts && firsts->len ? g_array_index(firsts, uint64_t, 0) - 1 : head.number;
    struct events_snapshot snapshot = {source, MIN(after, head.number), head.number};
    return g_memdup2(&snapshot, sizeof snapshot);
}

struct events_scan {
    struct event_reader *reader;
    uint64_t last;
    struct builder padded;
};

static struct events_scan *start_reading(struct events_snapshot stretch) {
    struct events_scan *self = g_new(struct events_scan, 1);
    *self = (struct events_scan){event_reader_new(stretch.source->data_folder, stretch.after, NULL),
                                 stretch.last};
    builder_init(&self->padded, stretch.source->parts, 1);
    return self;
}

static void *open_scan(void *snapshot, const struct layer_query *query, struct error *error) {
    struct events_snapshot stretch = *(struct events_snapshot *)snapshot;
    (void)error;
    if (!query->feature_ids)
        return start_reading(stretch);
    uint64_t least = UINT64_MAX, most = 0, number;
    for (const char *const *key = query->feature_ids; *key; key++)
        if (g_ascii_string_to_unsigned(*key, 10, stretch.after + 1, UINT64_MAX, &number, NULL)) {
            least = MIN(least, number);
            most = MAX(most, number);
        }
    return start_reading(
        (struct events_snapshot){stretch.source, least - 1, MIN(most, stretch.last)});
}

/* The record of a gap, or one from another topology, may have other parts than the layer. */
static const struct batch *pad(struct builder *padded, const struct batch *batch) {
    builder_reset(padded);
    builder_append(padded, batch, NULL, 0, batch->count);
    for (size_t row = 0; padded->batch.parts == PART_REPORT && row < batch->count; row++) {
        padded->batch.points[row] = POINT_NONE;
        padded->batch.ids.tags[row] = VALUE_ABSENT;
        padded->batch.times_ms[row] = TIME_NONE;
        padded->batch.flags[row] = REPORT_UNTIMED;
    }
    return &padded->batch;
}

static enum step next_events(void *pointer, struct features *features, struct error *error) {
    struct events_scan *self = pointer;
    uint64_t place = event_reader_place(self->reader);
    struct event_run run;
    if (place >= self->last)
        return STEP_FINISHED;
    if (!event_reader_next(self->reader, MIN(self->last - place, BATCH_ROWS), &run, error))
        return STEP_FAILED;
    if (!run.batch || (run.missing && !run.is_damage)) {
        error_set(error, ERROR_UNAVAILABLE, "old events were deleted meanwhile; ask again");
        return STEP_FAILED;
    }
    features->batch =
        run.batch->parts == self->padded.batch.parts ? run.batch : pad(&self->padded, run.batch);
    return STEP_WORKED;
}

static void close_scan(void *pointer) {
    struct events_scan *self = pointer;
    event_reader_free(self->reader);
    builder_destroy(&self->padded);
    g_free(self);
}

/* Moves `after` on past all that it has surveyed, also on failure. */
static bool survey_stretch(struct events_source *source, uint64_t *after, uint64_t last,
                           struct survey *survey, struct error *error) {
    struct events_scan *scan = start_reading((struct events_snapshot){source, *after, last});
    struct features features = {0};
    enum step step;
    while ((step = next_events(scan, &features, error)) == STEP_WORKED) {
        survey_add_features(survey, features);
        *after = event_reader_place(scan->reader);
    }
    close_scan(scan);
    return step == STEP_FINISHED;
}

/* Only the events between the last outline's end and this one's are read. A snapshot that another
 * has overtaken gets that one's types and bounds, which hold for it too, and its own count. */
static bool survey_log(void *pointer, struct survey *survey, struct error *error) {
    const struct events_snapshot *snapshot = pointer;
    struct events_source *source = snapshot->source;
    HOLD_LOCK(&source->lock);
    if (source->after != snapshot->after) {
        survey_free(source->survey);
        source->survey = survey_new();
        source->after = source->last = snapshot->after;
    }
    struct survey *later = survey_new();
    uint64_t last = snapshot->last;
    bool is_read = survey_stretch(source, &source->last, last, source->survey, error) &&
                   survey_stretch(source, &last, source->last, later, error);
    survey_add_field(survey, EVENT_NUMBER_FIELD, TAG_BIT(VALUE_DECIMAL));
    survey_add_survey(survey, source->survey);
    survey->count -= later->count;
    survey_free(later);
    return is_read;
}

/* The cursor is the stretch that has been told. */
static bool follow_log(const struct layer *layer, void **cursor, struct change_sink sink,
                       struct error *error) {
    g_autofree struct events_snapshot *now = open_log(layer, error);
    if (!now)
        return false;
    if (!*cursor)
        *cursor = g_new0(struct events_snapshot, 1);
    struct events_snapshot *told = *cursor;
    if (told->after != now->after || told->last > now->last) {
        sink.restart(sink.context);
        told->after = told->last = now->after;
    }
    struct events_scan *scan =
        start_reading((struct events_snapshot){now->source, told->last, now->last});
    struct features features;
    enum step step;
    while ((step = next_events(scan, &features, error)) == STEP_WORKED &&
           sink.take(sink.context, features.batch, NULL, error))
        told->last = event_reader_place(scan->reader);
    close_scan(scan);
    return step == STEP_FINISHED;
}

static void write_key(GString *out, const struct batch *batch, size_t row) {
    key_append_number(out, (int64_t)batch_field(batch, EVENT_NUMBER_FIELD)->cells[row]);
}

static const struct layer_kind events_kind = {
    .open = open_log,
    .close = g_free,
    .survey = survey_log,
    .follow = follow_log,
    .free_cursor = g_free,
    .scan_open = open_scan,
    .scan_next = next_events,
    .scan_close = close_scan,
    .write_key = write_key,
    .key_parts = PART_FIELDS,
};

static void free_source(void *pointer) {
    struct events_source *source = pointer;
    survey_free(source->survey);
    g_mutex_clear(&source->lock);
    g_free(source);
}

void events_layer_offer(struct shelf *shelf, const struct node *node) {
    bool has_reports = (node->facts.inflow.parts & PART_REPORT) == PART_REPORT;
    struct events_source *source = g_new(struct events_source, 1);
    *source =
        (struct events_source){shelf_run(shelf)->data_folder,
                               has_reports ? PART_REPORT : PART_FIELDS, .survey = survey_new()};
    g_mutex_init(&source->lock);
    shelf_add(shelf,
              (struct layer){"events", "What has happened at fences and between targets.",
                             .is_timed = has_reports, .kind = &events_kind, .source = source,
                             .parts = source->parts},
              free_source);
}
