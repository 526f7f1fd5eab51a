/* Subscribes to an MQTT topic through libmosquitto. */
#include "core/time.h"
#include "io/feed.h"

#include <mosquitto.h>

enum {
    KEEP_ALIVE_S = 20,
    PACKETS_PER_STEP = 256,
    CONNECT_STEP_MS = 10,
    UPKEEP_MS = 1000,
    QUALITY_OF_SERVICE = 1,
    SUBSCRIPTION_REFUSED = 0x80,
};

struct subscriber {
    struct mosquitto *client; /* NULL between connections. */
    bool is_subscribed;
    const char *refusal;
    size_t messages;
};

static void hear_connection(struct mosquitto *client, void *context, int result) {
    struct feed *feed = context;
    if (result == 0)
        mosquitto_subscribe(client, NULL, feed->address.topic, QUALITY_OF_SERVICE);
    else
        ((struct subscriber *)feed->state)->refusal = mosquitto_connack_string(result);
}

static void hear_subscription(struct mosquitto *client, void *context, int id, int count,
                              const int *granted) {
    struct feed *feed = context;
    struct subscriber *subscriber = feed->state;
    (void)client, (void)id;
    if (count < 1 || *granted == SUBSCRIPTION_REFUSED) {
        subscriber->refusal = "the broker refuses the topic";
        return;
    }
    subscriber->is_subscribed = true;
    feed_note_connected(feed);
}

static void hear_message(struct mosquitto *client, void *context,
                         const struct mosquitto_message *message) {
    struct feed *feed = context;
    (void)client;
    ((struct subscriber *)feed->state)->messages++;
    /* An empty message only clears a retained one. */
    if (message->payloadlen > 0)
        feed->receiver.take_message(
            feed->receiver.context, (struct text){message->payload, (size_t)message->payloadlen},
            message->topic, strpbrk(feed->address.topic, "+#") ? message->topic : "");
}

static bool open_subscriber(struct feed *feed, struct error *error) {
    feed->state = g_new0(struct subscriber, 1);
    mosquitto_lib_init();
    return mosquitto_sub_topic_check(feed->address.topic) == MOSQ_ERR_SUCCESS ||
           error_set(error, ERROR_CONFIG,
                     "%s: + and # must each be a whole level of the topic, and # the last",
                     feed->address.label);
}

static void close_subscriber(void *state) {
    mosquitto_destroy(((struct subscriber *)state)->client);
    g_free(state);
}

static int start_connection(struct feed *feed) {
    const struct feed_address *address = &feed->address;
    struct mosquitto *client = mosquitto_new(NULL, true, feed);
    *(struct subscriber *)feed->state = (struct subscriber){client};
    if (!client)
        return MOSQ_ERR_ERRNO;
    mosquitto_connect_callback_set(client, hear_connection);
    mosquitto_subscribe_callback_set(client, hear_subscription);
    mosquitto_message_callback_set(client, hear_message);
    mosquitto_username_pw_set(client, address->user, address->password);
    mosquitto_int_option(client, MOSQ_OPT_TLS_USE_OS_CERTS, address->is_secure);
    int result = mosquitto_connect_async(client, address->host, address->port, KEEP_ALIVE_S);
    if (result == MOSQ_ERR_SUCCESS)
        feed_watch(feed, mosquitto_socket(client));
    return result;
}

static bool step_subscriber(struct feed *feed) {
    struct subscriber *subscriber = feed->state;
    if (!subscriber->client && clock_steady_ms() < feed->due_ms)
        return false;
    int result = subscriber->client ? MOSQ_ERR_SUCCESS : start_connection(feed);
    subscriber->messages = 0;
    for (size_t turn = 0;
         result == MOSQ_ERR_SUCCESS && turn <= subscriber->messages && turn < PACKETS_PER_STEP;
         turn++)
        result = mosquitto_loop(subscriber->client, 0, 1);
    feed->due_ms = clock_steady_ms() + (subscriber->is_subscribed ? UPKEEP_MS : CONNECT_STEP_MS);
    if (result != MOSQ_ERR_SUCCESS || subscriber->refusal) {
        feed_note_failure(feed,
                          subscriber->refusal ? subscriber->refusal : mosquitto_strerror(result));
        g_clear_pointer(&subscriber->client, mosquitto_destroy);
    }
    return subscriber->messages > 0;
}

const struct feed_driver mqtt_driver = {open_subscriber, step_subscriber, close_subscriber};
