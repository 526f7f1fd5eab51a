#include "cluster/gateway.h"

#include "cluster/bulletin.h"
#include "cluster/keeper.h"
#include "cluster/plan.h"
#include "core/hash.h"
#include "core/time.h"
#include "topology/mail.h"
#include "topology/transport.h"

enum {
    ASKING_INTERVAL_MS = 100,
    SILENCE_MS = 1500, /* A share is missing once its node has not answered for so long. */
};

#define FOR_BULLETIN UINT32_MAX

/* As a ROUTER names the sender of a message. */
struct origin_name {
    uint8_t length, bytes[7];
};

/* Goes with a request, and comes back with its reply. */
struct route {
    uint32_t task; /* Of the picture, or FOR_BULLETIN. */
    struct origin_name asker, node;
};

/* A node that has shares, which may be this one. */
struct peer {
    char *name;
    void *socket; /* NULL if its address is of no use. */
    GString *bulletin;
    int64_t heard_ms;
    bool is_asked;
};

struct gateway {
    const struct house *house;
    const struct run *run;
    struct keeper *keeper;
    void *door;
    void **fronts, **tasks; /* For each task of the picture that answers requests. */
    GHashTable *peers;      /* By name. */
    struct peer *holders[MOST_CLUSTER_SHARES];
    struct mail mail;
    GArray *items;
};

static void free_peer(void *pointer) {
    struct peer *peer = pointer;
    if (peer->socket)
        zmq_close(peer->socket);
    g_string_free(peer->bulletin, TRUE);
    g_free(peer->name);
    g_free(peer);
}

static struct peer *find_peer(struct gateway *self, const char *name) {
    struct peer *peer = g_hash_table_lookup(self->peers, name);
    if (peer || !*name)
        return peer;
    const struct run *run = self->run;
    g_autofree char *address = g_strndup(name, strcspn(name, " "));
    struct host host = {.public_key = run->topology->hosts[0].public_key};
    struct error error;
    peer = g_new(struct peer, 1);
    *peer = (struct peer){g_strdup(name), .bulletin = g_string_new(NULL)};
    if (strcmp(name, self->house->name) == 0)
        peer->socket = transport_connect_at(run, NULL, link_slot(run->topology), &error);
    else if (host_parse_address(address, &host, &error))
        peer->socket = transport_reach_node(run, &host, &error);
    if (!peer->socket)
        log_line("node %s: %s", address, error.message);
    g_hash_table_insert(self->peers, peer->name, peer);
    return peer;
}

static struct origin_name name_of(zmq_msg_t *sender) {
    struct origin_name name = {(uint8_t)MIN(zmq_msg_size(sender), sizeof name.bytes)};
    memcpy(name.bytes, zmq_msg_data(sender), name.length);
    return name;
}

/* Through a DEALER, or through a ROUTER to `to`. It is dropped if the other end is away. */
static bool send_on(void *socket, const struct origin_name *to, const struct route *route,
                    zmq_msg_t *body) {
    int flags = ZMQ_SNDMORE | ZMQ_DONTWAIT;
    return socket &&
           (!to || zmq_send(socket, to->bytes, MIN(to->length, sizeof to->bytes), flags) >= 0) &&
           (!route || zmq_send(socket, route, sizeof *route, flags) >= 0) &&
           zmq_msg_send(body, socket, ZMQ_DONTWAIT) >= 0;
}

static bool read_route(const struct gateway *self, zmq_msg_t *frame, struct route *route) {
    struct text bytes = message_text(frame);
    return text_take_bytes(&bytes, route, sizeof *route) &&
           (route->task == FOR_BULLETIN ||
            (route->task < self->run->topology->task_count && self->fronts[route->task]));
}

/* From a DEALER. */
static bool receive_reply(struct gateway *self, void *socket, struct route *route) {
    struct mail *mail = &self->mail;
    while (socket && zmq_msg_recv(&mail->route, socket, ZMQ_DONTWAIT) >= 0)
        if (zmq_msg_more(&mail->route) && zmq_msg_recv(&mail->body, socket, 0) >= 0 &&
            read_route(self, &mail->route, route))
            return true;
    return false;
}

static void pass_requests_out(struct gateway *self, unsigned task) {
    const struct peer *holder = self->holders[share_of_task(self->run->topology, task)];
    while (mail_receive(&self->mail, self->fronts[task]))
        if (holder && !shares_lack_task(self->run, task))
            send_on(holder->socket, NULL, &(struct route){task, name_of(&self->mail.sender)},
                    &self->mail.body);
}

/* The request has the hash of the bulletin that its sender has. If that is current, the reply is
 * empty. A bulletin starts with the node's name, in case another now has its address. */
static void give_bulletin(struct gateway *self) {
    g_autoptr(GString) bulletin = g_string_new(self->house->name);
    g_string_append_c(bulletin, '\n');
    bulletin_write(self->house, bulletin);
    if (text_equal(message_text(&self->mail.body),
                   BYTES_OF((uint64_t){hash_text(buffer_text(bulletin))})))
        g_string_truncate(bulletin, 0);
    mail_reply(&self->mail, self->door, buffer_text(bulletin));
}

static void pass_requests_in(struct gateway *self) {
    for (struct route route; mail_receive(&self->mail, self->door);) {
        if (!read_route(self, &self->mail.route, &route))
            continue;
        route.node = name_of(&self->mail.sender);
        if (route.task == FOR_BULLETIN)
            give_bulletin(self);
        else if (self->house->seats->of[share_of_task(self->run->topology, route.task)].epoch)
            send_on(self->tasks[route.task], NULL, &route, &self->mail.body);
    }
}

static void post_picture(struct gateway *self) {
    const struct house *house = self->house;
    bool is_heard[MOST_CLUSTER_SHARES] = {0};
    GHashTableIter each;
    const struct peer *peer;
    for (g_hash_table_iter_init(&each, self->peers);
         g_hash_table_iter_next(&each, NULL, (void **)&peer);) {
        bool is_wanted[MOST_CLUSTER_SHARES], was_heard[MOST_CLUSTER_SHARES] = {0};
        struct text bulletin = buffer_text(peer->bulletin);
        for (unsigned share = 0; share < house->share_count; share++)
            is_wanted[share] = self->holders[share] == peer;
        if (clock_steady_ms() - peer->heard_ms < SILENCE_MS &&
            text_equal(text_take_until(&bulletin, '\n'), text_of(peer->name)))
            bulletin_read(house, bulletin, is_wanted, was_heard);
        for (unsigned share = 0; share < house->share_count; share++)
            is_heard[share] |= was_heard[share];
    }
    for (unsigned share = 0; share < house->share_count; share++)
        if (!is_heard[share])
            bulletin_post_missing(house, share,
                                  self->holders[share] ? self->holders[share]->name : "");
    bulletin_sum_up(house);
}

/* Returns whether a bulletin has changed. */
static bool pass_replies_in(struct gateway *self, struct peer *peer) {
    bool has_news = false;
    for (struct route route; receive_reply(self, peer->socket, &route);) {
        peer->heard_ms = clock_steady_ms();
        if (route.task != FOR_BULLETIN) {
            send_on(self->fronts[route.task], &route.asker, NULL, &self->mail.body);
            continue;
        }
        peer->is_asked = false;
        if (zmq_msg_size(&self->mail.body) > 0) {
            buffer_append(g_string_truncate(peer->bulletin, 0), message_text(&self->mail.body));
            has_news = true;
        }
    }
    return has_news;
}

static void ask_for_bulletin(struct peer *peer) {
    zmq_msg_t hash;
    if (peer->is_asked && clock_steady_ms() - peer->heard_ms < SILENCE_MS / 2)
        return;
    zmq_msg_init_size(&hash, sizeof(uint64_t));
    memcpy(zmq_msg_data(&hash), &(uint64_t){hash_text(buffer_text(peer->bulletin))},
           sizeof(uint64_t));
    peer->is_asked = send_on(peer->socket, NULL, &(struct route){FOR_BULLETIN}, &hash);
    zmq_msg_close(&hash);
}

static void follow_holders(struct gateway *self) {
    for (unsigned share = 0; share < self->house->share_count; share++) {
        g_autofree char *name = keeper_holder(self->keeper, share);
        self->holders[share] = find_peer(self, name);
    }
    GHashTableIter each;
    struct peer *peer;
    for (g_hash_table_iter_init(&each, self->peers);
         g_hash_table_iter_next(&each, NULL, (void **)&peer);) {
        bool has_share = false;
        for (unsigned share = 0; share < self->house->share_count; share++)
            has_share |= self->holders[share] == peer;
        if (has_share)
            ask_for_bulletin(peer);
        else
            g_hash_table_iter_remove(&each);
    }
}

static void watch_socket(struct gateway *self, void *socket) {
    zmq_pollitem_t item = {socket, .events = ZMQ_POLLIN};
    g_array_append_vals(self->items, &item, socket != NULL);
}

/* Deals with all that has come, and then waits for more. */
static void take_turn(struct gateway *self, int64_t until_ms) {
    bool has_news = false;
    g_array_set_size(self->items, 0);
    for (unsigned task = 0; task < self->run->topology->task_count; task++) {
        if (!self->fronts[task])
            continue;
        pass_requests_out(self, task);
        for (struct route route; receive_reply(self, self->tasks[task], &route);)
            send_on(self->door, &route.node, &route, &self->mail.body);
        watch_socket(self, self->fronts[task]);
        watch_socket(self, self->tasks[task]);
    }
    pass_requests_in(self);
    watch_socket(self, self->door);
    GHashTableIter each;
    struct peer *peer;
    for (g_hash_table_iter_init(&each, self->peers);
         g_hash_table_iter_next(&each, NULL, (void **)&peer);) {
        has_news |= pass_replies_in(self, peer);
        watch_socket(self, peer->socket);
    }
    if (has_news)
        post_picture(self);
    zmq_poll((void *)self->items->data, (int)self->items->len,
             MAX(0, until_ms - clock_steady_ms()));
}

static bool open_sockets(struct gateway *self, struct error *error) {
    const struct run *run = self->run;
    if (!(self->door = transport_open_link(run, error)))
        return error_prefix(error, "--node");
    if (!transport_listen_within(self->door, link_slot(run->topology), error))
        return false;
    for (unsigned task = 0, own_task; task < run->topology->task_count; task++) {
        unsigned share = share_of_task(run->topology, task);
        g_autofree char *folder = house_socket_folder(self->house, share);
        plan_find_task(run->topology, task, self->house->topologies[share], share, &own_task);
        if (topology_node_of_task(run->topology, task)->component->answer &&
            !((self->fronts[task] = transport_listen(run, task, CHANNEL_CONTROL, error)) &&
              (self->tasks[task] = transport_connect_at(run, folder, own_task, error))))
            return false;
    }
    return true;
}

bool gateway_run(void *house, const struct run *run, struct error *error) {
    unsigned count = run->topology->task_count;
    g_autofree void **sockets = g_new0(void *, 2 * (size_t)count);
    struct gateway self = {house,
                           run,
                           .fronts = sockets,
                           .tasks = sockets + count,
                           .peers = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_peer),
                           .items = g_array_new(FALSE, FALSE, sizeof(zmq_pollitem_t))};
    mail_init(&self.mail);
    bool is_open = open_sockets(&self, error);
    self.keeper = is_open ? keeper_start(house) : NULL;
    for (int64_t due_ms = 0; is_open && !board_is_stopping(run->board); take_turn(&self, due_ms)) {
        if (clock_steady_ms() < due_ms)
            continue;
        due_ms = clock_steady_ms() + ASKING_INTERVAL_MS;
        board_beat(run->board, link_slot(run->topology));
        follow_holders(&self);
        post_picture(&self);
    }
    g_clear_pointer(&self.keeper, keeper_join);
    g_hash_table_unref(self.peers);
    for (unsigned i = 0; i < 2 * count; i++)
        g_clear_pointer(&sockets[i], zmq_close);
    g_clear_pointer(&self.door, zmq_close);
    mail_destroy(&self.mail);
    g_array_unref(self.items);
    return is_open;
}
