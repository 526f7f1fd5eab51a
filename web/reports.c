/* The body goes to the post spout's journal as it came. It is read here too, only so that the
 * answer can say what will become of it. */
#include "web/reports.h"

#include "formats/document.h"
#include "formats/entry_reader.h"
#include "web/status.h"

enum {
    MOST_ERRORS = 10,
    STATUS_UNPROCESSABLE = 422,
};

struct verdict {
    struct account account;
    cJSON *errors;
};

static void count_reports(void *verdict, const struct batch *batch) {
    ((struct verdict *)verdict)->account.received += batch->count;
}

static void count_loss(void *context, enum loss loss) {
    struct verdict *verdict = context;
    verdict->account.received++;
    verdict->account.losses[loss]++;
}

static void note_rejection(void *context, enum loss loss, const char *place, const char *cause,
                           struct text record) {
    struct verdict *verdict = context;
    (void)record;
    count_loss(verdict, loss);
    if (cJSON_GetArraySize(verdict->errors) == MOST_ERRORS)
        return;
    g_autofree char *message = g_strconcat(place, *place ? ": " : "", cause, NULL);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    cJSON_AddItemToArray(verdict->errors, cJSON_CreateString(valid));
}

static void judge(const struct read_options *options, struct text body, int64_t time_ms,
                  struct verdict *verdict) {
    struct reading reading = {options, .recall = recall_new(),
                              .output = {verdict, count_reports, note_rejection, count_loss}};
    struct entry_reader *reader = entry_reader_new(&reading);
    entry_reader_start(reader, (struct arrival){.time_ms = time_ms});
    entry_reader_payload(reader, body);
    entry_reader_flush(reader);
    entry_reader_free(reader);
    recall_free(reading.recall);
}

void reports_handle(const struct request *request, struct response *response) {
    const struct server *server = request->server;
    int64_t time_ms = clock_wall_ms();
    struct error error;
    if (!server->post) {
        response_fail(
            response, HTTP_STATUS_CONFLICT,
            "this server has only input that ends, or no post spout, so it takes no reports");
        return;
    }
    if (!journal_append(server->posted, buffer_text(request->body), time_ms, &error)) {
        response_fail(response, HTTP_STATUS_SERVICE_UNAVAILABLE, error.message);
        return;
    }
    bell_ring(board_bell(server->run->board, server->post->first_task));
    g_autoptr(cJSON) answer = cJSON_CreateObject();
    struct verdict verdict = {.errors = cJSON_CreateArray()};
    judge(server->post->traits.posted, buffer_text(request->body), time_ms, &verdict);
    status_add_account(answer, &verdict.account);
    cJSON_AddItemToObject(answer, "errors", verdict.errors);
    cJSON_AddBoolToObject(answer, "durable", server->run->is_durable);
    if (account_accepted(&verdict.account) == 0 && account_rejected(&verdict.account) > 0)
        response->status = STATUS_UNPROCESSABLE;
    document_print(response->body, answer);
}
