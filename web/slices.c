#include "web/slices.h"

enum {
    MOST_ANSWERS = 32,
    SLICE_BYTES = 512 << 10,
    SLICE_MS = 20,
};

struct slices {
    struct steps steps;
    struct server *server; /* NULL unless it counts there. */
};

/* Until there is enough to send, or others' turn has come. */
static enum step write_slice(void *state, GString *body, struct error *error) {
    const struct steps *steps = &((struct slices *)state)->steps;
    int64_t until_ms = clock_steady_ms() + SLICE_MS;
    enum step step;
    do
        step = steps->take(steps->state, body, error);
    while (step == STEP_WORKED && body->len < SLICE_BYTES && clock_steady_ms() < until_ms);
    return step;
}

static void free_slices(void *state) {
    struct slices *slices = state;
    slices->steps.free(slices->steps.state);
    if (slices->server)
        slices->server->answers--;
    g_free(slices);
}

void slices_start(struct response *response, struct steps steps) {
    struct slices *slices = g_new(struct slices, 1);
    *slices = (struct slices){steps};
    response->stream = (struct response_stream){slices, write_slice, free_slices};
}

bool slices_admit(struct server *server, struct response *response, struct steps steps,
                  struct error *error) {
    slices_start(response, steps);
    ((struct slices *)response->stream.state)->server = server;
    return server->answers++ < MOST_ANSWERS ||
           error_set(error, ERROR_UNAVAILABLE,
                     "too many questions are being answered; try again later");
}
