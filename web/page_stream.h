/* Sends a page of features as a response, a slice at a time, as fast as the client takes it. */
#pragma once

#include "layers/page.h"
#include "web/http.h"

struct page_progress {
    const struct page *page;
    struct page_facts facts;
    uint64_t written; /* Features so far. */
};

/* The hooks run in the pool, one at a time, and append to the same body. Any may be NULL. */
struct page_format {
    /* Once the facts are known. */
    bool (*start)(void *state, GString *body, const struct page_progress *progress,
                  struct error *error);
    /* Never with an empty batch. Without this hook, no features are read. */
    bool (*write)(void *state, GString *body, const struct features *features, struct error *error);
    /* Here page_has_next() may be asked, if the features were read. */
    bool (*end)(void *state, GString *body, const struct page_progress *progress,
                struct error *error);
    void (*free)(void *state);
};

/* Opens the page and makes it the response's stream, which counts among the server's answers. It
 * takes over the state and the query's filter, also on failure. That is an ERROR_UNAVAILABLE if too
 * many answers are under way. The caller sets the content type. */
bool page_stream_start(const struct request *request, struct response *response,
                       const struct page_request *wanted, const struct page_format *format,
                       void *state, struct error *error);
