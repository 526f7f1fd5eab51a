/* Polls an address through libcurl. Each new answer is a stream, from a file in memory. One that
 * has no stated length and goes on may never end, so it flows from that file through a socket. */
#include "core/time.h"
#include "io/feed.h"
#include "io/http_request.h"
#include "io/output.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_BODY_BYTES = 1 << 30,
    CONNECT_PATIENCE_S = 10,
    KEEP_ALIVE_S = 10,
    STALL_PATIENCE_MS = 30 * SECOND_MS,
    FLOW_PATIENCE_MS = 5 * MINUTE_MS, /* A feed may have nothing to say for a while. */
    MOST_REDIRECTS = 5,
    TRANSFER_STEP_MS = 20,
    FLOW_AFTER_MS = SECOND_MS,
    FLOW_AFTER_BYTES = MOST_BODY_BYTES / 4,
    LONGEST_BACKOFF_MS = MINUTE_MS,
};

struct poller {
    CURLM *multi;
    CURL *transfer;
    struct curl_slist *condition; /* What the last answer is known by. */
    int body;                     /* -1 between transfers. */
    size_t body_bytes;
    int64_t started_ms, heard_ms, wait_ms;
    int outlet;         /* -1 unless the answer flows. */
    off_t passed_bytes; /* Of the body, to the outlet. */
    bool has_ended;
    CURLcode result; /* Once it has ended. */
};

static size_t take_bytes(char *bytes, size_t size, size_t count, void *context) {
    struct poller *poller = context;
    poller->body_bytes += size * count;
    poller->heard_ms = clock_steady_ms();
    return poller->body_bytes <= MOST_BODY_BYTES &&
                   write_fully(poller->body, (struct text){bytes, size * count})
               ? size * count
               : 0;
}

static bool open_poller(struct feed *feed, struct error *error) {
    struct poller *poller = feed->state = g_new(struct poller, 1);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *poller = (struct poller){curl_multi_init(), http_request_new(feed->address.url), .body = -1,
                              .outlet = -1};
    CURL *transfer = poller->transfer;
    if (!poller->multi || !transfer)
        return error_set(error, ERROR_IO, "cannot start libcurl");
    curl_easy_setopt(transfer, CURLOPT_ACCEPT_ENCODING, "");
    curl_easy_setopt(transfer, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(transfer, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(transfer, CURLOPT_REDIR_PROTOCOLS_STR,
                     feed->address.is_secure ? "https" : "http,https");
    curl_easy_setopt(transfer, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)MOST_BODY_BYTES);
    curl_easy_setopt(transfer, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_PATIENCE_S);
    curl_easy_setopt(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(transfer, CURLOPT_TCP_KEEPIDLE, (long)KEEP_ALIVE_S);
    curl_easy_setopt(transfer, CURLOPT_TCP_KEEPINTVL, (long)KEEP_ALIVE_S);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, take_bytes);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, poller);
    return true;
}

static void close_poller(void *state) {
    struct poller *poller = state;
    if (poller->body >= 0) {
        curl_multi_remove_handle(poller->multi, poller->transfer);
        close(poller->body);
    }
    if (poller->outlet >= 0)
        close(poller->outlet);
    curl_easy_cleanup(poller->transfer);
    curl_multi_cleanup(poller->multi);
    curl_slist_free_all(poller->condition);
    g_free(poller);
}

static const char *header_of(CURL *transfer, const char *name) {
    struct curl_header *header;
    return curl_easy_header(transfer, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : NULL;
}

/* A date in whole seconds says nothing about a file that may change again within that second. */
static void remember_version(struct poller *poller) {
    const char *tag;
    g_autofree char *changed = g_strdup(header_of(poller->transfer, "Last-Modified"));
    g_autofree char *condition = NULL;
    if ((tag = header_of(poller->transfer, "ETag")))
        condition = g_strconcat("If-None-Match: ", tag, NULL);
    else if (changed && g_strcmp0(changed, header_of(poller->transfer, "Date")) != 0)
        condition = g_strconcat("If-Modified-Since: ", changed, NULL);
    curl_slist_free_all(poller->condition);
    poller->condition = condition ? curl_slist_append(NULL, condition) : NULL;
    curl_easy_setopt(poller->transfer, CURLOPT_HTTPHEADER, poller->condition);
}

static void back_off(struct feed *feed, const char *cause) {
    struct poller *poller = feed->state;
    int64_t asked_ms = http_request_retry_after_ms(poller->transfer, DAY_MS);
    poller->wait_ms = MAX(feed->poll_ms, MIN(2 * poller->wait_ms, LONGEST_BACKOFF_MS));
    feed_note_failure(feed, cause);
    feed->due_ms =
        clock_steady_ms() + (asked_ms > 0 ? MAX(asked_ms, feed->poll_ms) : poller->wait_ms);
}

static long status_of(const struct poller *poller) {
    long status = 0;
    curl_easy_getinfo(poller->transfer, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static const char *cause_of_failure(const struct poller *poller) {
    return poller->result == CURLE_FILESIZE_EXCEEDED || poller->body_bytes > MOST_BODY_BYTES
               ? "the answer is larger than 1 GiB"
               : curl_easy_strerror(poller->result);
}

/* Returns the body, which is now the caller's. */
static int stop_transfer(struct poller *poller) {
    int body = poller->body;
    poller->body = -1;
    curl_multi_remove_handle(poller->multi, poller->transfer);
    return body;
}

static void note_success(struct feed *feed) {
    struct poller *poller = feed->state;
    feed_note_connected(feed);
    feed->due_ms = poller->started_ms + (poller->wait_ms = feed->poll_ms);
}

static bool finish_whole(struct feed *feed) {
    struct poller *poller = feed->state;
    int body = stop_transfer(poller);
    long status = status_of(poller);
    g_autofree char *refusal = g_strdup_printf("the server answered with status %ld", status);
    if (poller->result != CURLE_OK || (status / 100 != 2 && status != 304)) {
        close(body);
        back_off(feed, poller->result != CURLE_OK ? cause_of_failure(poller) : refusal);
        return false;
    }
    note_success(feed);
    if (status == 304 || status == 204) {
        close(body);
        feed->streams_ended++;
        return false;
    }
    remember_version(poller);
    feed->is_flowing = false;
    feed_open_stream(feed, body, "");
    return true;
}

static bool should_flow(const struct poller *poller) {
    curl_off_t stated_bytes = -1;
    curl_easy_getinfo(poller->transfer, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &stated_bytes);
    return status_of(poller) / 100 == 2 && stated_bytes < 0 &&
           (poller->body_bytes >= FLOW_AFTER_BYTES ||
            clock_steady_ms() >= poller->started_ms + FLOW_AFTER_MS);
}

/* A socket that is closed with a byte unread resets its peer. That is how the reader learns that
 * the answer broke off, and so that its last line may not be whole. */
static void start_flow(struct feed *feed) {
    struct poller *poller = feed->state;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    send(ends[0], "", 1, 0);
    poller->outlet = ends[1];
    poller->passed_bytes = 0;
    feed_note_connected(feed);
    feed->is_flowing = true;
    feed_open_stream(feed, ends[0], "");
}

static void finish_flow(struct feed *feed) {
    struct poller *poller = feed->state;
    close(stop_transfer(poller));
    if (poller->result == CURLE_OK) {
        recv(poller->outlet, &(char){0}, 1, 0);
        note_success(feed);
        remember_version(poller);
    } else {
        feed_note_failure(feed, cause_of_failure(poller));
        feed->due_ms = MAX(feed->due_ms, poller->started_ms + feed->poll_ms);
    }
    close(poller->outlet);
    poller->outlet = -1;
}

/* Returns whether it had anything for the reader. */
static bool pass_on(struct feed *feed) {
    struct poller *poller = feed->state;
    size_t waiting_bytes = poller->body_bytes - (size_t)poller->passed_bytes;
    if (feed->stream_count == 0) { /* The reader has given up, and said why. */
        poller->result = CURLE_OK;
        finish_flow(feed);
        return false;
    }
    ssize_t sent = sendfile(poller->outlet, poller->body, &poller->passed_bytes, waiting_bytes);
    /* Nothing at all is left if the body could not be written. */
    if (sent > 0 ? (size_t)sent < waiting_bytes : sent < 0 && errno == EAGAIN)
        return true;
    if (poller->has_ended) {
        finish_flow(feed);
        return true;
    }
    if (waiting_bytes > 0 && ftruncate(poller->body, 0) == 0) {
        poller->passed_bytes = lseek(poller->body, 0, SEEK_SET);
        poller->body_bytes = 0;
    }
    return waiting_bytes > 0;
}

static bool start_transfer(struct feed *feed) {
    struct poller *poller = feed->state;
    if (feed->stream_count > 0 || clock_steady_ms() < feed->due_ms)
        return false;
    if ((poller->body = memfd_create("answer", MFD_CLOEXEC)) < 0) {
        back_off(feed, g_strerror(errno));
        return false;
    }
    poller->body_bytes = 0;
    poller->has_ended = false;
    poller->started_ms = poller->heard_ms = clock_steady_ms();
    curl_multi_add_handle(poller->multi, poller->transfer);
    return true;
}

static void receive(struct poller *poller) {
    int running, waiting;
    curl_multi_poll(poller->multi, NULL, 0, TRANSFER_STEP_MS, NULL);
    curl_multi_perform(poller->multi, &running);
    const CURLMsg *done = curl_multi_info_read(poller->multi, &waiting);
    int64_t patience_ms = poller->outlet >= 0 ? FLOW_PATIENCE_MS : STALL_PATIENCE_MS;
    poller->has_ended = done || clock_steady_ms() > poller->heard_ms + patience_ms;
    poller->result = done ? done->data.result : CURLE_OPERATION_TIMEDOUT;
}

static bool step_poller(struct feed *feed) {
    struct poller *poller = feed->state;
    if (poller->body < 0 && !start_transfer(feed))
        return false;
    /* A reader that is behind slows the server. */
    if (poller->outlet < 0 || (size_t)poller->passed_bytes == poller->body_bytes)
        receive(poller);
    if (poller->outlet < 0 && poller->has_ended)
        return finish_whole(feed);
    if (poller->outlet < 0 && should_flow(poller))
        start_flow(feed);
    return poller->outlet >= 0 && pass_on(feed);
}

const struct feed_driver http_driver = {open_poller, step_poller, close_poller};
