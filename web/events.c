#include "web/events.h"

#include "core/time.h"
#include "filter/selection.h"
#include "formats/writers.h"
#include "store/event_reader.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_READERS = 1024,
    LONGEST_WAIT_S = 300,
    SLICE_BYTES = 64 << 10,
    SLICE_ROWS = 512,
    SLICE_MS = 20,
};

#define AFTER_LAST INT64_C(-1)

struct parameters {
    int64_t after, limit;
    struct selection selection;
    double wait_s;
};

struct reading {
    struct server *server;
    struct filter *filter;
    struct event_reader *reader;
    uint64_t rows_left;
    uint64_t last; /* An answer ends here, or a busy log would keep it going for ever. */
    bool follows, has_given;
    struct event_wish wish;
};

static bool parse_after(const char *text, void *after, struct error *error) {
    *(int64_t *)after = AFTER_LAST;
    return strcmp(text, "last") == 0 ||
           g_ascii_string_to_signed(text, 10, 0, INT64_MAX, after, NULL) ||
           error_set(error, ERROR_CONFIG, "must be the number of an event, 0, or last");
}

#define AT(member) offsetof(struct parameters, member)

/* One who follows has no use for the first. */
static const struct option_spec table[] = {
    {"wait", OPTION_REAL, AT(wait_s), .max = LONGEST_WAIT_S},
    {"after", OPTION_CUSTOM, AT(after), .parse = parse_after},
    {"limit", OPTION_INTEGER, AT(limit), .min = 1, .max = INT64_MAX},
    {"selection", OPTION_GROUP, AT(selection), .group = selection_option_table},
    {0},
};

static enum step write_more(void *state, GString *body, struct error *error) {
    struct reading *self = state;
    int64_t until_ms = clock_steady_ms() + SLICE_MS;
    do {
        struct event_run run;
        if (!event_reader_next(self->reader, MIN(self->rows_left, SLICE_ROWS), &run, error))
            return STEP_FAILED;
        self->wish.after = event_reader_place(self->reader);
        if (run.batch) {
            jsonl_write(body, run.batch);
            self->rows_left -= run.batch->count;
            self->has_given |= run.batch->count > 0;
        } else if (self->follows) {
            return STEP_WAITING;
        }
        bool may_wait = !self->has_given && clock_steady_ms() < self->wish.until_ms;
        if (!run.batch)
            return may_wait ? STEP_WAITING : STEP_FINISHED;
        if (self->rows_left == 0 || (self->wish.after >= self->last && !may_wait))
            return STEP_FINISHED;
    } while (body->len < SLICE_BYTES && clock_steady_ms() < until_ms);
    return STEP_WORKED;
}

/* After a wait, the answer takes in all that has come. */
static enum step answer_more(void *state, GString *body, struct error *error) {
    struct reading *self = state;
    struct event_place head;
    if (!self->has_given && clock_steady_ms() < self->wish.until_ms) {
        if (!event_log_head(self->server->run->data_folder, &head, error))
            return STEP_FAILED;
        self->last = head.number;
    }
    return write_more(state, body, error);
}

static void free_reading(void *state) {
    struct reading *self = state;
    event_reader_free(self->reader);
    filter_free(self->filter);
    self->server->event_readers--;
    g_free(self);
}

static void start(const struct request *request, bool follows, struct response *response) {
    struct server *server = request->server;
    struct parameters asked = {0};
    struct event_place head;
    struct error error;
    struct reading *self = g_new(struct reading, 1);
    *self = (struct reading){server, .follows = follows};
    if (server->event_readers++ >= MOST_READERS) {
        response_fail(response, HTTP_STATUS_SERVICE_UNAVAILABLE,
                      "too many are reading events; try again later");
    } else if (!server->events) {
        response_fail(response, HTTP_STATUS_NOT_FOUND, "this topology has no events bolt");
    } else if (!request_parse(request, table + follows, &asked, &error) ||
               !selection_compile(&asked.selection, &self->filter, &error) ||
               !event_log_head(server->run->data_folder, &head, &error)) {
        response_fail_by(response, &error);
    } else if (asked.after > (int64_t)head.number) {
        error_set(&error, ERROR_CONFIG,
                  "the log ends at %" PRIu64 ", so %" PRId64 " is a number from another log",
                  head.number, asked.after);
        response_fail(response, HTTP_STATUS_CONFLICT, error.message);
    } else {
        self->reader = event_reader_new(
            server->run->data_folder,
            asked.after == AFTER_LAST ? head.number : (uint64_t)asked.after, self->filter);
        self->rows_left = asked.limit ? (uint64_t)asked.limit : UINT64_MAX;
        self->last = follows ? UINT64_MAX : head.number;
        self->wish.until_ms = follows ? 0 : clock_steady_ms() + llround(asked.wait_s * SECOND_MS);
        response->content_type = "application/x-ndjson";
        response->stream = (struct response_stream){self, follows ? write_more : answer_more,
                                                    free_reading, &self->wish};
        return;
    }
    free_reading(self);
}

void events_handle(const struct request *request, struct response *response) {
    start(request, false, response);
}

void events_follow(const struct request *request, struct response *response) {
    start(request, true, response);
}
