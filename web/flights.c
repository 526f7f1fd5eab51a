#include "web/flights.h"

#include "core/lock.h"
#include "core/time.h"
#include "sim/request.h"

#include <poll.h>

enum {
    ANSWER_PATIENCE_MS = 2000
};

struct simulator_probe {
    struct job job;
    struct server *server;
    struct redis *redis;
    bool is_running;
};

/* Gives the number of simulators that heard it. */
static bool publish(const struct redis_address *queue, struct text json, long long *listeners,
                    struct error *error) {
    struct redis *redis = redis_connect(queue, error);
    g_autofree char *channel = flight_channel(queue);
    g_autoptr(redisReply) reply =
        redis ? redis_call(redis, error, "PUBLISH %s %b", channel, json.bytes, json.length) : NULL;
    redis_close(redis);
    *listeners = reply ? reply->integer : 0;
    return reply != NULL;
}

/* False only if every simulator refuses. One that is too busy to answer in time still has the
 * request. */
static bool await_answers(struct redis *answers, long long listeners, struct error *error) {
    int64_t deadline_ms = clock_steady_ms() + ANSWER_PATIENCE_MS;
    while (listeners > 0) {
        g_autoptr(redisReply) message = NULL; /* "message", the channel, the refusal. */
        int64_t left_ms = deadline_ms - clock_steady_ms();
        if (!redis_receive(answers, false, &message, error) || (!message && left_ms <= 0))
            return true;
        if (!message) {
            poll(&(struct pollfd){redis_descriptor(answers), POLLIN}, 1, (int)left_ms);
            continue;
        }
        if (message->elements != 3 || message->element[2]->len == 0)
            return true;
        error_set(error, ERROR_UNAVAILABLE, "%s", message->element[2]->str);
        listeners--;
    }
    return false;
}

/* One at a time, since equal requests share the channel of their answers. */
static bool ask_simulators(const struct redis_address *queue, struct text json,
                           long long *listeners, struct error *error) {
    static GMutex lock;
    HOLD_LOCK(&lock);
    g_autofree char *channel = flight_answer_channel(queue, json);
    struct redis *answers = redis_connect(queue, error);
    g_autoptr(redisReply) subscribed =
        answers ? redis_call(answers, error, "SUBSCRIBE %s", channel) : NULL;
    bool is_asked = answers && publish(queue, json, listeners, error) &&
                    (!subscribed || *listeners == 0 || await_answers(answers, *listeners, error));
    redis_close(answers);
    return is_asked;
}

void flights_handle(const struct request *request, struct response *response) {
    const struct redis_address *queue = request->server->queue;
    struct error error;
    long long listeners = 0;
    size_t count;
    if (!flight_request_check(buffer_text(request->body), &count, &error)) {
        response_fail(response, HTTP_STATUS_BAD_REQUEST, error.message);
    } else if (queue && !ask_simulators(queue, buffer_text(request->body), &listeners, &error)) {
        response_fail(response, HTTP_STATUS_SERVICE_UNAVAILABLE, error.message);
    } else if (listeners == 0) {
        response_fail(response, HTTP_STATUS_CONFLICT,
                      "no simulator is running; start one with: updraft sim --to REDIS_URL");
    } else {
        response->status = 202;
        g_string_printf(response->body, "{\"launched\":%zu}", count);
    }
}

static void look(struct job *job) {
    struct simulator_probe *probe = OWNER_OF(job, struct simulator_probe, job);
    g_autofree char *channel = flight_channel(probe->server->queue);
    struct error error; /* The spout reports trouble with Redis. */
    if (!probe->redis)
        probe->redis = redis_connect(probe->server->queue, &error);
    g_autoptr(redisReply) reply =
        probe->redis ? redis_call(probe->redis, &error, "PUBSUB NUMSUB %s", channel) : NULL;
    probe->server->simulator_listens =
        reply && reply->elements == 2 && reply->element[1]->integer > 0;
    if (!reply || redis_is_left_behind(probe->redis))
        g_clear_pointer(&probe->redis, redis_close);
}

static void finish_look(struct job *job) {
    OWNER_OF(job, struct simulator_probe, job)->is_running = false;
}

struct simulator_probe *simulator_probe_new(struct server *server) {
    struct simulator_probe *probe = g_new(struct simulator_probe, 1);
    *probe = (struct simulator_probe){{look, finish_look}, server};
    return probe;
}

void simulator_probe_free(struct simulator_probe *probe) {
    redis_close(probe->redis);
    g_free(probe);
}

void simulator_probe_start(struct simulator_probe *probe) {
    if (!probe->server->queue || probe->is_running)
        return;
    probe->is_running = true;
    server_start_job(probe->server, &probe->job);
}
