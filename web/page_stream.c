#include "web/page_stream.h"

#include "web/answers.h"

struct page_stream {
    struct server *server;
    const struct page_format *format;
    void *state;
    struct page *page;
    struct page_progress progress;
    bool has_started;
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

static enum step take_step(void *pointer, GString *body, struct error *error) {
    struct page_stream *stream = pointer;
    const struct page_format *format = stream->format;
    struct features features;
    if (!stream->has_started)
        return prepare(stream, body, error);
    enum step step = format->write ? page_next(stream->page, &features, error) : STEP_FINISHED;
    if (step == STEP_FINISHED && format->end &&
        !format->end(stream->state, body, &stream->progress, error))
        return STEP_FAILED;
    if (step != STEP_WORKED || features.batch->count == 0)
        return step;
    if (!format->write(stream->state, body, &features, error))
        return STEP_FAILED;
    stream->progress.written += features.batch->count;
    return STEP_WORKED;
}

static enum step write_more(void *stream, GString *body, struct error *error) {
    return answers_write_slice(take_step, stream, body, error);
}

static void free_stream(void *pointer) {
    struct page_stream *stream = pointer;
    if (stream->format->free)
        stream->format->free(stream->state);
    page_close(stream->page);
    if (stream->server)
        stream->server->answers--;
    g_free(stream);
}

bool page_stream_start(const struct request *request, struct response *response,
                       const struct page_request *wanted, const struct page_format *format,
                       void *state, struct error *error) {
    struct page_stream *stream = g_new(struct page_stream, 1);
    *stream = (struct page_stream){.format = format, .state = state};
    if (answers_enter(request->server, error)) {
        stream->server = request->server;
        stream->progress.page = stream->page = page_open(stream->server->shelf, wanted, error);
    } else {
        filter_free((struct filter *)wanted->query.filter);
    }
    if (!stream->page) {
        free_stream(stream);
        return false;
    }
    response->stream = (struct response_stream){stream, write_more, free_stream};
    return true;
}
