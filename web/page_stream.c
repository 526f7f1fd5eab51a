#include "web/page_stream.h"

#include "layers/picks.h"
#include "web/slices.h"

enum {
    MOST_STEP_CELLS = 256 << 10 /* Formats spell out nulls, so a wide layer's batch is huge. */
};

struct page_stream {
    const struct page_format *format;
    void *state;
    struct page *page;
    struct page_progress progress;
    bool has_started;
    struct features held; /* Of which the last `held_count` are yet to be written. */
    size_t held_count;
    struct picks picks;
};

static enum step prepare(struct page_stream *stream, GString *body, struct error *error) {
    enum step step = page_prepare(stream->page, &stream->progress.facts, error);
    if (step != STEP_FINISHED)
        return step;
    stream->has_started = true;
    return !stream->format->start ||
                   stream->format->start(stream->state, body, &stream->progress, error)
               ? STEP_WORKED
               : STEP_FAILED;
}

static enum step write_held(struct page_stream *stream, GString *body, struct error *error) {
    struct features features = stream->held;
    size_t most = 1 + MOST_STEP_CELLS / (1 + stream->progress.facts.outline->field_count);
    size_t first = features.batch->count - stream->held_count,
           count = batch_count_portion(features.batch, NULL, first, MIN(stream->held_count, most));
    if (count < features.batch->count) {
        features = picks_take(&stream->picks, features, PART_ALL, NULL, first, count);
        features.ids = stream->held.ids ? stream->held.ids + first : NULL;
    }
    stream->held_count -= count;
    stream->progress.written += count;
    return stream->format->write(stream->state, body, &features, error) ? STEP_WORKED : STEP_FAILED;
}

static enum step take_step(void *pointer, GString *body, struct error *error) {
    struct page_stream *stream = pointer;
    const struct page_format *format = stream->format;
    if (!stream->has_started)
        return prepare(stream, body, error);
    if (stream->held_count > 0)
        return write_held(stream, body, error);
    enum step step = format->write ? page_next(stream->page, &stream->held, error) : STEP_FINISHED;
    if (step == STEP_FINISHED && format->end &&
        !format->end(stream->state, body, &stream->progress, error))
        return STEP_FAILED;
    stream->held_count = step == STEP_WORKED ? stream->held.batch->count : 0;
    return step;
}

static void free_stream(void *pointer) {
    struct page_stream *stream = pointer;
    if (stream->format->free)
        stream->format->free(stream->state);
    picks_destroy(&stream->picks);
    page_close(stream->page);
    g_free(stream);
}

bool page_stream_start(const struct request *request, struct response *response,
                       const struct page_request *wanted, const struct page_format *format,
                       void *state, struct error *error) {
    struct page_stream *stream = g_new(struct page_stream, 1);
    *stream = (struct page_stream){.format = format, .state = state};
    if (slices_admit(request->server, response, (struct steps){stream, take_step, free_stream},
                     error))
        stream->progress.page = stream->page =
            page_open(request->server->shelf, wanted, request->asker, error);
    else
        filter_free((struct filter *)wanted->query.filter);
    return stream->page != NULL;
}
