/* libcurl 7.88 signs a path and a query just as they are given, adds no hash of the payload, and
 * signs even a header that it is told to leave out. So paths and queries are spelled in their
 * canonical form, the hash is always given, and no header is suppressed. */
#include "io/object_store.h"

#include "core/lock.h"
#include "core/time.h"
#include "io/http_request.h"
#include "io/object_answer.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <unistd.h>

#define SCHEME "s3://"

enum {
    USUAL_ATTEMPTS = 6,
    MOST_ATTEMPTS = 100,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 10 * SECOND_MS,
    POLL_MS = 20,
    UPLOAD_PATIENCE = 3, /* A store is silent while it makes an object durable. */
    MOST_CONNECTIONS = 10,
    MOST_IDLE_POOLS = 8,
    RECEIVE_BYTES = 256 << 10,
    PIECE_BYTES = 8 << 20,
    MOST_ANSWER_BYTES = 1 << 30,
};

/* Connections outlast a store, so that a server need not shake hands for each query. */
struct pool {
    CURLM *multi;
    pid_t process; /* Those from before a fork are left alone. */
};

static GMutex idle_lock;
static struct pool idle_pools[MOST_IDLE_POOLS];

struct object_store {
    char *address, *bucket_url, *prefix, *signing;
    const char *key_id, *secret, *token; /* In the environment. */
    int64_t timeout_ms, turn_ms;
    guint64 most_attempts;
    const atomic_bool *stops;
    CURLM *multi;
    GList *calls; /* Those that have not ended. */
    struct object_traffic traffic;
};

struct object_call {
    struct object_store *store;
    char *name;
    CURL *transfer;
    struct curl_slist *headers;
    int64_t timeout_ms;
    char *into; /* For a range. */
    size_t length, filled;
    GString *answer; /* All else. */

    unsigned attempts;
    bool is_running, has_ended;
    int64_t due_ms, silent_ms;
    curl_off_t moved_bytes;
    struct error error;
};

bool object_address_parse(const char *text, void *address, struct error *error) {
    /* A query may be a signature, which must not be stored. */
    static const char pattern[] =
        "^" SCHEME "[a-z0-9][a-z0-9._-]+(/(?!\\.\\.?(/|$))[^/?\\x01-\\x1f]+)*/?$";
    if (!g_utf8_validate(text, -1, NULL) ||
        !g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0))
        return error_set(error, ERROR_CONFIG,
                         "must be s3://BUCKET or s3://BUCKET/PREFIX, with no ? and no part that is "
                         "empty, . or ..");
    g_autofree char *trimmed = g_strndup(text, strlen(text) - g_str_has_suffix(text, "/"));
    *(const char **)address = g_intern_string(trimmed);
    return true;
}

/* The first that is set and not empty. The second name may be NULL. */
static const char *variable(const char *name, const char *other_name) {
    const char *value = g_getenv(name);
    return value && *value ? value : other_name ? variable(other_name, NULL) : NULL;
}

static bool locate(struct object_store *store, const char *bucket, struct error *error) {
    const char *endpoint = variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
               *region = variable("AWS_REGION", "AWS_DEFAULT_REGION");
    if (!endpoint && !region)
        return error_set(error, ERROR_CONFIG,
                         "set AWS_ENDPOINT_URL, or for Amazon's own S3 AWS_REGION");
    if (region && !g_regex_match_simple("^[A-Za-z0-9_-]+$", region, G_REGEX_DOLLAR_ENDONLY, 0))
        return error_set(error, ERROR_CONFIG, "AWS_REGION must be the likes of eu-west-1");
    if (endpoint && !g_regex_match_simple("^https?://[][A-Za-z0-9.:_-]+/?$", endpoint,
                                          G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0))
        return error_set(error, ERROR_CONFIG,
                         "AWS_ENDPOINT_URL must be http:// or https://, a host and maybe a port");
    store->signing = g_strdup_printf("aws:amz:%s:s3", region ? region : "us-east-1");
    /* Amazon's certificates do not cover a host name with more dots. */
    store->bucket_url = endpoint ? g_build_path("/", endpoint, bucket, NULL)
                        : strchr(bucket, '.')
                            ? g_strdup_printf("https://s3.%s.amazonaws.com/%s", region, bucket)
                            : g_strdup_printf("https://%s.s3.%s.amazonaws.com/", bucket, region);
    return true;
}

static bool read_credentials(struct object_store *store, struct error *error) {
    const char *attempts = variable("AWS_MAX_ATTEMPTS", NULL);
    store->key_id = variable("AWS_ACCESS_KEY_ID", NULL);
    store->secret = variable("AWS_SECRET_ACCESS_KEY", NULL);
    store->token = variable("AWS_SESSION_TOKEN", NULL);
    if (!store->key_id || !store->secret)
        return error_set(error, ERROR_CONFIG, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    if (strpbrk(store->key_id, "\r\n") || (store->token && strpbrk(store->token, "\r\n")))
        return error_set(error, ERROR_CONFIG,
                         "AWS_ACCESS_KEY_ID and AWS_SESSION_TOKEN must have no line break");
    return !attempts ||
           g_ascii_string_to_unsigned(attempts, 10, 1, MOST_ATTEMPTS, &store->most_attempts,
                                      NULL) ||
           error_set(error, ERROR_CONFIG, "AWS_MAX_ATTEMPTS must be from 1 to %d", MOST_ATTEMPTS);
}

static CURLM *take_connections(void) {
    HOLD_LOCK(&idle_lock);
    for (struct pool *pool = idle_pools; pool < idle_pools + MOST_IDLE_POOLS; pool++)
        if (pool->multi && pool->process == getpid())
            return g_steal_pointer(&pool->multi);
    curl_global_init(CURL_GLOBAL_DEFAULT);
    CURLM *multi = curl_multi_init();
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, (long)MOST_CONNECTIONS);
    return multi;
}

static void leave_connections(CURLM *multi) {
    HOLD_LOCK(&idle_lock);
    for (struct pool *pool = idle_pools; multi && pool < idle_pools + MOST_IDLE_POOLS; pool++)
        if (!pool->multi)
            *pool = (struct pool){g_steal_pointer(&multi), getpid()};
    if (multi)
        curl_multi_cleanup(multi);
}

struct object_store *object_store_new(const char *address, int64_t timeout_ms,
                                      const atomic_bool *stops, struct error *error) {
    g_auto(GStrv) parts = g_strsplit(address + strlen(SCHEME), "/", 2);
    struct object_store *store = g_new(struct object_store, 1);
    *store = (struct object_store){
        g_strdup(address),
        .prefix = g_strconcat(parts[1] ? parts[1] : "", parts[1] ? "/" : "", NULL),
        .timeout_ms = timeout_ms, .most_attempts = USUAL_ATTEMPTS, .stops = stops};
    if (read_credentials(store, error) && locate(store, parts[0], error) &&
        ((store->multi = take_connections()) || error_set(error, ERROR_IO, "cannot start libcurl")))
        return store;
    error_prefix(error, "cannot use %s", address);
    object_store_free(store);
    return NULL;
}

void object_store_free(struct object_store *store) {
    if (!store)
        return;
    leave_connections(store->multi);
    g_free(store->address);
    g_free(store->bucket_url);
    g_free(store->prefix);
    g_free(store->signing);
    g_free(store);
}

struct object_traffic object_store_traffic(const struct object_store *store) {
    return store->traffic;
}

static long status_of(const struct object_call *call) {
    long status = 0;
    curl_easy_getinfo(call->transfer, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(char *bytes, size_t size, size_t count, void *pointer) {
    struct object_call *call = pointer;
    size_t length = size * count;
    bool is_range = call->into && status_of(call) / 100 == 2;
    call->store->traffic.bytes += length;
    if (length > (is_range ? call->length - call->filled : MOST_ANSWER_BYTES - call->answer->len))
        return 0;
    if (is_range) {
        memcpy(call->into + call->filled, bytes, length);
        call->filled += length;
    } else {
        g_string_append_len(call->answer, bytes, (gssize)length);
    }
    return length;
}

static void add_header(struct object_call *call, const char *name, const char *value) {
    g_autofree char *line = g_strconcat(name, ": ", value, NULL);
    call->headers = curl_slist_append(call->headers, line);
    curl_easy_setopt(call->transfer, CURLOPT_HTTPHEADER, call->headers);
}

static void add_body(struct object_call *call, struct text body) {
    unsigned char digest[SHA256_DIGEST_LENGTH];
    char hex[2 * sizeof digest + 1];
    SHA256((const unsigned char *)body.bytes, body.length, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        g_snprintf(hex + 2 * i, 3, "%02x", digest[i]);
    add_header(call, "x-amz-content-sha256", hex);
    if (body.length == 0)
        return;
    add_header(call, "Content-Type", "application/octet-stream");
    curl_easy_setopt(call->transfer, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.length);
    curl_easy_setopt(call->transfer, CURLOPT_POSTFIELDS, body.bytes);
    call->timeout_ms *= UPLOAD_PATIENCE;
}

/* With a query it is about the bucket, and the name is empty. It starts at the next turn. */
static struct object_call *call_new(struct object_store *store, const char *method,
                                    const char *name, const char *query, struct text body) {
    g_autofree char *prefix = g_uri_escape_string(store->prefix, "/", FALSE);
    g_autofree char *url = query ? g_strconcat(store->bucket_url, "?", query, NULL)
                                 : g_build_path("/", store->bucket_url, prefix, name, NULL);
    const char *authorities = variable("AWS_CA_BUNDLE", NULL);
    struct object_call *call = g_new(struct object_call, 1);
    CURL *transfer = http_request_new(url);
    *call = (struct object_call){store, g_strdup(name), transfer, .timeout_ms = store->timeout_ms,
                                 .answer = g_string_new(NULL)};
    add_body(call, body);
    if (store->token)
        add_header(call, "x-amz-security-token", store->token);
    if (authorities)
        curl_easy_setopt(transfer, CURLOPT_CAINFO, authorities);
    curl_easy_setopt(transfer, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(transfer, CURLOPT_AWS_SIGV4, store->signing);
    curl_easy_setopt(transfer, CURLOPT_USERNAME, store->key_id);
    curl_easy_setopt(transfer, CURLOPT_PASSWORD, store->secret);
    curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(transfer, CURLOPT_BUFFERSIZE, (long)RECEIVE_BYTES);
    curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer, CURLOPT_WRITEDATA, call);
    curl_easy_setopt(transfer, CURLOPT_PRIVATE, call);
    store->calls = g_list_append(store->calls, call);
    return call;
}

static void halt(struct object_call *call) {
    if (call->is_running)
        curl_multi_remove_handle(call->store->multi, call->transfer);
    call->is_running = false;
}

static void end(struct object_call *call) {
    halt(call);
    call->has_ended = true;
    call->store->calls = g_list_remove(call->store->calls, call);
}

void object_call_free(struct object_call *call) {
    if (!call)
        return;
    end(call);
    curl_easy_cleanup(call->transfer);
    curl_slist_free_all(call->headers);
    if (call->answer)
        g_string_free(call->answer, TRUE);
    g_free(call->name);
    g_free(call);
}

typedef struct object_call owned_call;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_call, object_call_free)

/* Sets the call's error. ERROR_UNAVAILABLE means that another attempt may work. */
static void judge(struct object_call *call, CURLcode result) {
    long status = status_of(call);
    struct error *error = &call->error;
    error->kind = ERROR_NONE;
    if (result == CURLE_WRITE_ERROR) {
        error_set(error, ERROR_IO, "the store sent more than was asked for");
    } else if (result != CURLE_OK) {
        bool is_lasting =
            result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE;
        error_set(error, is_lasting ? ERROR_IO : ERROR_UNAVAILABLE, "%s",
                  curl_easy_strerror(result));
    } else if (status == 416 || (status == 206 && call->filled < call->length)) {
        error_set(error, ERROR_INPUT, "it is too short");
    } else if (status / 100 == 2 && call->filled < call->length) {
        error_set(error, ERROR_UNAVAILABLE, "the store sent less than was asked for");
    } else if (status / 100 != 2) {
        struct object_answer answer;
        object_answer_read(buffer_text(call->answer), &answer);
        const char *code = answer.code ? answer.code : "no reason given";
        bool may_pass = status >= 500 || status == 408 || status == 429 ||
                        g_str_equal(code, "RequestTimeout") ||
                        g_str_equal(code, "ConditionalRequestConflict");
        error_set(error,
                  may_pass                         ? ERROR_UNAVAILABLE
                  : g_str_equal(code, "NoSuchKey") ? ERROR_INPUT
                                                   : ERROR_IO,
                  "the store answered with status %ld (%.60s)", status, code);
        object_answer_clear(&answer);
    }
}

static void end_attempt(struct object_call *call, CURLcode result) {
    judge(call, result);
    halt(call);
    if (call->error.kind == ERROR_UNAVAILABLE && call->attempts < call->store->most_attempts) {
        int pause_ms = MIN(FIRST_PAUSE_MS << MIN(call->attempts - 1, 10), LONGEST_PAUSE_MS);
        /* At random, so that those who failed together do not come back together. */
        call->due_ms = clock_steady_ms() + g_random_int_range(pause_ms / 2, pause_ms);
        return;
    }
    if (call->error.kind == ERROR_UNAVAILABLE) {
        call->error.kind = ERROR_IO;
        error_prefix(&call->error, "gave up at attempt %u", call->attempts);
    }
    end(call);
}

static void start_attempt(struct object_call *call) {
    call->attempts++;
    call->store->traffic.requests++;
    call->filled = 0;
    call->silent_ms = call->moved_bytes = 0;
    g_string_truncate(call->answer, 0);
    call->is_running = curl_multi_add_handle(call->store->multi, call->transfer) == CURLM_OK;
    if (!call->is_running)
        end_attempt(call, CURLE_FAILED_INIT);
}

static void watch_attempt(struct object_call *call, int64_t passed_ms) {
    curl_off_t sent = 0, received = 0;
    curl_easy_getinfo(call->transfer, CURLINFO_SIZE_UPLOAD_T, &sent);
    curl_easy_getinfo(call->transfer, CURLINFO_SIZE_DOWNLOAD_T, &received);
    call->silent_ms = sent + received == call->moved_bytes ? call->silent_ms + passed_ms : 0;
    call->moved_bytes = sent + received;
    if (call->silent_ms > call->timeout_ms)
        end_attempt(call, CURLE_OPERATION_TIMEDOUT);
}

void object_store_go_on(struct object_store *store) {
    int64_t now_ms = clock_steady_ms();
    /* While the caller was away, it was not the store that was silent. */
    int64_t passed_ms = MIN(now_ms - store->turn_ms, 2 * POLL_MS);
    int count;
    store->turn_ms = now_ms;
    for (GList *each = store->calls, *next; each; each = next) {
        struct object_call *call = each->data;
        next = each->next;
        if (store->stops && *store->stops) {
            error_set(&call->error, ERROR_IO, "it was interrupted");
            end(call);
        } else if (call->is_running) {
            watch_attempt(call, passed_ms);
        } else if (call->due_ms <= now_ms) {
            start_attempt(call);
        }
    }
    curl_multi_perform(store->multi, &count);
    for (const CURLMsg *done; (done = curl_multi_info_read(store->multi, &count));) {
        char *call;
        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &call);
        end_attempt((void *)call, done->data.result);
    }
}

bool object_call_wait(struct object_call *call, int64_t wait_ms) {
    int64_t end_ms = clock_steady_ms() + wait_ms;
    for (object_store_go_on(call->store); !call->has_ended && clock_steady_ms() < end_ms;
         object_store_go_on(call->store))
        curl_multi_poll(call->store->multi, NULL, 0, POLL_MS, NULL);
    return call->has_ended;
}

bool object_call_succeeds(struct object_call *call, struct error *error) {
    object_call_wait(call, DURATION_FOREVER_MS);
    if (!call->error.kind)
        return true;
    *error = call->error;
    return error_prefix(error, "%s/%s", call->store->address, call->name);
}

struct object_call *object_read_start(struct object_store *store, const char *name, uint64_t offset,
                                      size_t length, char *into) {
    g_autofree char *range = g_strdup_printf("%" PRIu64 "-%" PRIu64, offset, offset + length - 1);
    struct object_call *call = call_new(store, "GET", name, NULL, text_of(""));
    curl_easy_setopt(call->transfer, CURLOPT_RANGE, range);
    call->into = into;
    call->length = length;
    return call;
}

GBytes *object_get(struct object_store *store, const char *name, struct error *error) {
    g_autoptr(owned_call) call = call_new(store, "GET", name, NULL, text_of(""));
    return object_call_succeeds(call, error)
               ? g_string_free_to_bytes(g_steal_pointer(&call->answer))
               : NULL;
}

GBytes *object_get_tagged(struct object_store *store, const char *name, char **tag,
                          struct error *error) {
    g_autoptr(owned_call) call = call_new(store, "GET", name, NULL, text_of(""));
    struct curl_header *header;
    if (!object_call_succeeds(call, error))
        return NULL;
    if (curl_easy_header(call->transfer, "ETag", 0, CURLH_HEADER, -1, &header) != CURLHE_OK) {
        error_set(error, ERROR_IO, "%s/%s: the store gives no ETag", store->address, name);
        return NULL;
    }
    g_free(*tag);
    *tag = g_strdup(header->value);
    return g_string_free_to_bytes(g_steal_pointer(&call->answer));
}

GBytes *object_get_start(struct object_store *store, const char *name, size_t length,
                         struct error *error) {
    g_autofree char *bytes = g_malloc(length);
    GQueue calls = G_QUEUE_INIT;
    bool is_well = true;
    for (size_t offset = 0; calls.length > 0 || (is_well && offset < length);) {
        for (; is_well && offset < length && calls.length < MOST_CONNECTIONS; offset += PIECE_BYTES)
            g_queue_push_tail(&calls,
                              object_read_start(store, name, offset,
                                                MIN(PIECE_BYTES, length - offset), bytes + offset));
        g_autoptr(owned_call) call = g_queue_pop_head(&calls);
        is_well = is_well && object_call_succeeds(call, error);
    }
    return is_well ? g_bytes_new_take(g_steal_pointer(&bytes), length) : NULL;
}

/* `stored` is what was read back, or NULL with the error of that. */
static bool is_stored(const struct object_call *put, struct text sent, GBytes *stored,
                      struct error *error) {
    if (stored && g_bytes_get_size(stored) == sent.length &&
        memcmp(g_bytes_get_data(stored, NULL), sent.bytes, sent.length) == 0)
        return true;
    if (!stored && error->kind != ERROR_INPUT)
        return false;
    if (put->error.kind)
        error_set(error, ERROR_UNAVAILABLE, "another writer has changed it");
    else
        error_set(error, ERROR_IO, "the store does not give back what it was sent");
    return error_prefix(error, "%s/%s", put->store->address, put->name);
}

bool object_put(struct object_store *store, const char *name, struct text bytes,
                struct error *error) {
    g_autoptr(owned_call) call = call_new(store, "PUT", name, NULL, bytes);
    if (!object_call_succeeds(call, error))
        return false;
    g_autoptr(GBytes) stored = object_get_start(store, name, bytes.length, error);
    return is_stored(call, bytes, stored, error);
}

bool object_replace(struct object_store *store, const char *name, struct text bytes, char **tag,
                    struct error *error) {
    g_autoptr(owned_call) call = call_new(store, "PUT", name, NULL, bytes);
    g_autofree char *new_tag = NULL;
    add_header(call, *tag ? "If-Match" : "If-None-Match", *tag ? *tag : "*");
    /* The condition also fails after an attempt that worked but got no answer. */
    if (!object_call_succeeds(call, error) && status_of(call) != 412 && error->kind != ERROR_INPUT)
        return false;
    g_autoptr(GBytes) stored = object_get_tagged(store, name, &new_tag, error);
    if (!is_stored(call, bytes, stored, error))
        return false;
    g_free(*tag);
    *tag = g_steal_pointer(&new_tag);
    return true;
}

bool object_delete(struct object_store *store, const char *name, struct error *error) {
    g_autoptr(owned_call) call = call_new(store, "DELETE", name, NULL, text_of(""));
    return object_call_succeeds(call, error) || error->kind == ERROR_INPUT;
}

/* Replaces the token with that of the next page, or with NULL after the last. */
static bool list_page(struct object_store *store, char **token, GPtrArray *names,
                      struct error *error) {
    g_autoptr(GString) query = g_string_new(NULL);
    if (*token) {
        g_string_append(query, "continuation-token=");
        g_string_append_uri_escaped(query, *token, NULL, FALSE);
        g_string_append_c(query, '&');
    }
    g_string_append(query, "list-type=2&prefix=");
    g_string_append_uri_escaped(query, store->prefix, NULL, FALSE);
    g_autoptr(owned_call) call = call_new(store, "GET", "", query->str, text_of(""));
    struct object_answer page;
    if (!object_call_succeeds(call, error))
        return false;
    bool is_sound =
        object_answer_read(buffer_text(call->answer), &page) && page.is_listing &&
        (!page.is_truncated || (page.next_token && g_strcmp0(page.next_token, *token) != 0));
    for (guint i = 0; i < page.keys->len; i++)
        if (g_str_has_prefix(page.keys->pdata[i], store->prefix))
            g_ptr_array_add(names, g_strdup((char *)page.keys->pdata[i] + strlen(store->prefix)));
    g_free(*token);
    *token = page.is_truncated ? g_steal_pointer(&page.next_token) : NULL;
    object_answer_clear(&page);
    return is_sound ||
           error_set(error, ERROR_IO, "%s: the store's listing is not whole", store->address);
}

GPtrArray *object_list(struct object_store *store, struct error *error) {
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *token = NULL;
    do {
        if (!list_page(store, &token, names, error))
            return NULL;
    } while (token);
    return g_steal_pointer(&names);
}
