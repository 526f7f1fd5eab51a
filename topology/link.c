#include "topology/link.h"

#include "core/hash.h"
#include "core/limits.h"
#include "core/time.h"
#include "topology/mail.h"
#include "topology/transport.h"

enum {
    INTERVAL_MS = 100,
    FAREWELL_MS = 1000, /* For the other hosts to confirm the last orders. */
    FIRST_REDIAL_MS = 2000,
    LONGEST_REDIAL_MS = 8000, /* Longer than any handshake. */
};

/* From the first host it is followed by the orders; from another, by its report and then an entry
 * for each of its tasks. */
struct greeting {
    uint64_t fingerprint;
    uint64_t host;
    uint64_t has_stopped;
};

struct link {
    const struct run *run;
    void *socket;
    uint64_t fingerprint;
    int64_t unheard_since_ms, redial_after_ms;
    bool has_stopped[LIMIT_HOSTS];
    struct mail received, latest[LIMIT_HOSTS]; /* The way back to each host. */
};

uint64_t link_fingerprint(const struct run *run) {
    g_autoptr(GString) text = g_string_new(UPDRAFT_VERSION);
    struct topology graph = *run->topology;
    for (unsigned host = 0; host < graph.host_count; host++)
        graph.hosts[host] = (struct host){.name = graph.hosts[host].name, .address = ""};
    topology_print(&graph, text);
    g_string_append_printf(text, "%d %d %zu", run->is_durable, run->checkpoints != NULL,
                           sizeof(struct task_entry));
    EACH_NODE (node, run->topology)
        g_string_append_printf(text, " %u %u %d", node->facts.input_parts,
                               node->traits.grid.measures, node->is_restored);
    return hash_text(buffer_text(text));
}

static GString *start_message(const struct link *link) {
    struct greeting greeting = {link->fingerprint, link->run->host,
                                board_orders(link->run->board).order == ORDER_STOP};
    return g_string_new_len((const char *)&greeting, sizeof greeting);
}

static void send_orders(struct link *link, struct mail *mail) {
    g_autoptr(GString) message = start_message(link);
    struct orders orders = board_orders(link->run->board);
    buffer_append(message, BYTES_OF(orders));
    if (zmq_msg_size(&mail->sender) > 0)
        mail_reply(mail, link->socket, buffer_text(message));
}

static void send_report(struct link *link) {
    const struct run *run = link->run;
    g_autoptr(GString) message = start_message(link);
    struct host_report report = board_report(run->board, run->host);
    buffer_append(message, BYTES_OF(report));
    for (unsigned task = 0; task < run->topology->task_count; task++) {
        struct task_entry entry = {board_read(run->board, task), board_process(run->board, task)};
        if (host_of_slot(run, task) == run->host)
            buffer_append(message, BYTES_OF(entry));
    }
    zmq_send(link->socket, message->str, message->len, ZMQ_DONTWAIT);
}

static void receive_reports(struct link *link) {
    const struct run *run = link->run;
    while (mail_receive(&link->received, link->socket)) {
        struct text rest = message_text(&link->received.body);
        struct greeting greeting;
        struct host_report report;
        struct task_entry entry;
        if (!text_take_bytes(&rest, &greeting, sizeof greeting) ||
            greeting.fingerprint != link->fingerprint || greeting.host == 0 ||
            greeting.host >= run->topology->host_count ||
            !text_take_bytes(&rest, &report, sizeof report)) {
            send_orders(link, &link->received); /* From which it learns of the mismatch. */
            continue;
        }
        for (unsigned task = 0; task < run->topology->task_count; task++)
            if (host_of_slot(run, task) == greeting.host &&
                text_take_bytes(&rest, &entry, sizeof entry)) {
                board_post(run->board, task, &entry.status);
                board_post_process(run->board, task, entry.process);
            }
        board_post_report(run->board, (unsigned)greeting.host, &report);
        board_note_heard(run->board, (unsigned)greeting.host);
        link->has_stopped[greeting.host] = greeting.has_stopped;
        zmq_msg_move(&link->latest[greeting.host].sender, &link->received.sender);
        send_orders(link, &link->latest[greeting.host]);
    }
}

static bool receive_orders(struct link *link, struct error *error) {
    struct {
        struct greeting greeting;
        struct orders orders;
    } message;
    for (int bytes;
         (bytes = zmq_recv(link->socket, &message, sizeof message, ZMQ_DONTWAIT)) >= 0;) {
        if (bytes != sizeof message || message.greeting.fingerprint != link->fingerprint)
            return error_set(
                error, ERROR_CONFIG,
                "host %s runs another topology or release, or only one of the two has --data",
                link->run->topology->hosts[0].name);
        board_post_orders(link->run->board, &message.orders);
        board_note_heard(link->run->board, 0);
    }
    return true;
}

/* Once a handshake has been refused, a socket of ZeroMQ's never connects again. */
static bool redial_if_unheard(struct link *link, struct error *error) {
    int64_t now_ms = clock_steady_ms();
    if (!link->redial_after_ms || board_can_reach(link->run->board, 0)) {
        link->unheard_since_ms = now_ms;
        link->redial_after_ms = FIRST_REDIAL_MS;
    }
    if (now_ms - link->unheard_since_ms < link->redial_after_ms)
        return true;
    void *socket = transport_open_link(link->run, error);
    if (!socket)
        return false;
    zmq_close(link->socket);
    link->socket = socket;
    link->unheard_since_ms = now_ms;
    link->redial_after_ms = MIN(2 * link->redial_after_ms, LONGEST_REDIAL_MS);
    return true;
}

static bool relay(struct link *link, struct error *error) {
    const struct run *run = link->run;
    unsigned slot = link_slot(run->topology);
    zmq_pollitem_t items[] = {{.events = ZMQ_POLLIN},
                              {.fd = board_bell(run->board, slot), .events = ZMQ_POLLIN}};
    for (int64_t due_ms = 0;;) {
        bool is_last = board_is_stopping(run->board);
        bool has_news = is_last || items[1].revents || clock_steady_ms() >= due_ms;
        bell_silence(items[1].fd);
        board_beat(run->board, slot);
        if (has_news)
            due_ms = clock_steady_ms() + INTERVAL_MS;
        if (run->host == 0) {
            receive_reports(link);
            for (unsigned host = 1;
                 (is_last || items[1].revents) && host < run->topology->host_count; host++)
                send_orders(link, &link->latest[host]);
        } else if (!receive_orders(link, error) || !redial_if_unheard(link, error)) {
            return false;
        } else if (has_news) {
            send_report(link);
        }
        if (is_last)
            return true;
        items[0].socket = link->socket;
        zmq_poll(items, G_N_ELEMENTS(items), MAX(0, due_ms - clock_steady_ms()));
    }
}

static bool all_have_stopped(const struct link *link) {
    for (unsigned host = 1; host < link->run->topology->host_count; host++)
        if (!link->has_stopped[host] && board_can_reach(link->run->board, host))
            return false;
    return true;
}

/* ZeroMQ may drop what it has received once the sender hangs up, so lingering is not enough. */
static void say_farewell(struct link *link) {
    int64_t deadline_ms = clock_steady_ms() + FAREWELL_MS;
    while (!all_have_stopped(link) && clock_steady_ms() < deadline_ms) {
        zmq_poll(&(zmq_pollitem_t){link->socket, .events = ZMQ_POLLIN}, 1, INTERVAL_MS);
        receive_reports(link);
    }
}

bool link_run(const struct run *run, struct error *error) {
    struct link link = {run, transport_open_link(run, error), link_fingerprint(run)};
    if (!link.socket)
        return false;
    mail_init(&link.received);
    for (unsigned host = 0; host < LIMIT_HOSTS; host++)
        mail_init(&link.latest[host]);
    bool relayed = relay(&link, error);
    if (run->host == 0)
        say_farewell(&link);
    mail_destroy(&link.received);
    for (unsigned host = 0; host < LIMIT_HOSTS; host++)
        mail_destroy(&link.latest[host]);
    zmq_setsockopt(link.socket, ZMQ_LINGER, &(int){run->host == 0 ? 0 : INTERVAL_MS}, sizeof(int));
    zmq_close(link.socket);
    return relayed;
}
