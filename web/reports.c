/* The body goes to the post spout's journal as it came. It is read here too, only so that the
 * answer can say what will become of it. A node of a cluster adds what it has read to the queue. */
#include "web/reports.h"

#include "formats/document.h"
#include "formats/entry_reader.h"
#include "formats/format.h"
#include "formats/packed.h"
#include "io/queue_writer.h"
#include "spouts/redis.h"
#include "web/status.h"

enum {
    MOST_ERRORS = 10,
    STATUS_UNPROCESSABLE = 422,
    QUEUE_PATIENCE_MS = 5000,
};

struct verdict {
    struct account account;
    cJSON *errors;
    struct queue_writer *queue; /* Or NULL. */
    struct queue_stamp stamp;
    struct error failure;
};

static void count_reports(void *context, const struct batch *batch) {
    struct verdict *verdict = context;
    struct error error;
    verdict->account.received += batch->count;
    verdict->stamp.serial++;
    if (verdict->queue && !verdict->failure.kind &&
        !queue_writer_send_once(verdict->queue, batch, verdict->stamp, &error))
        verdict->failure = error;
}

static void count_loss(void *context, enum loss loss) {
    struct verdict *verdict = context;
    verdict->account.received++;
    verdict->account.losses[loss]++;
}

static bool only_counts(void *context, enum loss loss) {
    struct verdict *verdict = context;
    if (cJSON_GetArraySize(verdict->errors) < MOST_ERRORS)
        return false;
    count_loss(verdict, loss);
    return true;
}

static void note_rejection(void *context, enum loss loss, const char *place, const char *cause,
                           struct text record) {
    struct verdict *verdict = context;
    (void)record;
    if (only_counts(verdict, loss))
        return;
    count_loss(verdict, loss);
    g_autofree char *message = g_strconcat(place, *place ? ": " : "", cause, NULL);
    cJSON_AddItemToArray(verdict->errors, document_message(message));
}

static void judge(const struct read_options *options, struct text body, int64_t time_ms,
                  struct verdict *verdict) {
    struct reading reading = {
        options, .recall = recall_new(),
        .output = {verdict, count_reports, note_rejection, count_loss, .only_counts = only_counts}};
    struct entry_reader *reader = entry_reader_new(&reading);
    entry_reader_start(reader, (struct arrival){.time_ms = time_ms});
    entry_reader_payload(reader, body);
    entry_reader_flush(reader);
    entry_reader_free(reader);
    recall_free(reading.recall);
}

static bool is_overdue(void *deadline_ms) {
    return clock_steady_ms() >= *(const int64_t *)deadline_ms;
}

static bool add_to_queue(const struct node *spout, struct text body, struct verdict *verdict,
                         struct error *error) {
    const struct redis_spout_config *config = spout->config;
    int64_t deadline_ms = clock_steady_ms() + QUEUE_PATIENCE_MS;
    verdict->queue =
        queue_writer_open(&config->queue, packed_export_reports,
                          (struct queue_patience){false, is_overdue, &deadline_ms}, error);
    if (!verdict->queue)
        return false;
    verdict->stamp = queue_stamp_new();
    judge(&config->read, body, clock_wall_ms(), verdict);
    *error = verdict->failure;
    queue_writer_retire(verdict->queue);
    queue_writer_close(verdict->queue);
    return !error->kind;
}

static bool add_to_journal(const struct server *server, struct text body, struct verdict *verdict,
                           struct error *error) {
    int64_t time_ms = clock_wall_ms();
    if (!journal_append(server->posted, body, time_ms, error))
        return false;
    bell_ring(board_bell(server->run->board, server->post->first_task));
    judge(server->post->traits.posted, body, time_ms, verdict);
    return true;
}

/* curl -d takes the line breaks out of a file. A real header has no cell that starts like a number.
 */
static bool is_flattened_table(struct text body) {
    body = text_trim(text_after(body, byte_order_mark_bytes(body)));
    return body.length > 0 && !strchr("{[<", *body.bytes) && text_is_utf8(body) &&
           text_count(body, '\n') + text_count(body, '\r') == 0 &&
           g_regex_match_simple("[,;|\\t][ \"]*-?[0-9]", body.bytes, G_REGEX_RAW, 0);
}

void reports_handle(const struct request *request, struct response *response) {
    const struct server *server = request->server;
    struct text body = buffer_text(request->body);
    struct error error;
    if (!server->post && !server->cluster_spout) {
        response_fail(
            response, HTTP_STATUS_CONFLICT,
            "this server has only input that ends, or no post spout, so it takes no reports");
        return;
    }
    struct verdict verdict = {.errors = cJSON_CreateArray()};
    if (!(server->post ? add_to_journal(server, body, &verdict, &error)
                       : add_to_queue(server->cluster_spout, body, &verdict, &error))) {
        cJSON_Delete(verdict.errors);
        response_fail(response, HTTP_STATUS_SERVICE_UNAVAILABLE, error.message);
        return;
    }
    if (verdict.account.received == 0 && is_flattened_table(body)) {
        cJSON_Delete(verdict.errors);
        response_fail(response, STATUS_UNPROCESSABLE,
                      "the body has no line breaks, so all of it is a header; with curl, use "
                      "--data-binary in place of -d");
        return;
    }
    g_autoptr(cJSON) answer = cJSON_CreateObject();
    status_add_account(answer, &verdict.account);
    cJSON_AddItemToObject(answer, "errors", verdict.errors);
    cJSON_AddBoolToObject(answer, "durable", server->run->is_durable);
    if (account_accepted(&verdict.account) == 0 && account_rejected(&verdict.account) > 0)
        response->status = STATUS_UNPROCESSABLE;
    document_print(response->body, answer);
}
