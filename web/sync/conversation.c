#include "web/sync/conversation.h"

#include "core/time.h"
#include "formats/document.h"
#include "replica/comparison.h"

enum {
    SILENCE_LIMIT_MS = 4 * SYNC_HEARTBEAT_MS,
    FIRST_ANSWER_LIMIT_MS = 10 * MINUTE_MS, /* The server may have a large tree to build. */
    FIRST_SERVER_FAULT = 4500,              /* Of the statuses with which it closes. */
};

struct conversation {
    struct websocket *socket;
    struct draft *draft;
    struct parcel **parcel;
    struct comparison *comparison;
    struct message message;
    struct text unread;
    struct conversation_facts facts;
    struct error refusal;
    struct traffic accounted;
    uint64_t round_trips, moved_bytes;
    int64_t moved_ms;
};

struct conversation *conversation_open(const struct updraft_sync_options *options,
                                       struct draft *draft, struct parcel **parcel,
                                       struct error *error) {
    struct ledger *ledger = draft_ledger(draft);
    uint32_t salt = g_random_int();
    g_autofree char *root = root_spell(ledger_root(ledger));
    g_autoptr(GString) query = g_string_new(NULL);
    g_string_printf(query, "protocol=%d&root=%s&salt=%u&push=%s&layer=", SYNC_PROTOCOL, root, salt,
                    options->follows && !options->declines_push ? "true" : "false");
    g_string_append_uri_escaped(query, options->layer, NULL, FALSE);
    if (options->filter)
        g_string_append_uri_escaped(g_string_append(query, "&filter="), options->filter, NULL,
                                    FALSE);
    struct websocket *socket = websocket_open(options->url, SYNC_SOCKET_PATH, query->str,
                                              options->token, SYNC_MOST_MESSAGE_BYTES, error);
    if (!socket)
        return NULL;
    struct conversation *self = g_new(struct conversation, 1);
    *self = (struct conversation){socket,           draft,
                                  parcel,           comparison_new(ledger, salt),
                                  .round_trips = 1, .moved_ms = clock_steady_ms()};
    return self;
}

void conversation_close(struct conversation *self) {
    if (!self)
        return;
    websocket_close(self->socket);
    comparison_free(self->comparison);
    message_destroy(&self->message);
    g_free(self);
}

const struct conversation_facts *conversation_facts(const struct conversation *self) {
    return &self->facts;
}

void conversation_account(struct conversation *self, struct updraft_sync_report *report) {
    struct traffic traffic = websocket_traffic(self->socket);
    report->sent_bytes += traffic.sent_bytes - self->accounted.sent_bytes;
    report->received_bytes += traffic.received_bytes - self->accounted.received_bytes;
    report->round_trips += self->round_trips;
    self->accounted = traffic;
    self->round_trips = 0;
}

static bool take_turn(struct conversation *self, struct error *error) {
    g_autoptr(GString) turn = g_string_new(NULL);
    if (!self->comparison)
        return error_set(error, ERROR_INPUT, "a turn came after the comparison");
    if (!comparison_answer(self->comparison, self->message.rest, turn, error))
        return false;
    for (struct text leaf; comparison_next_unmatched(self->comparison, &leaf);)
        draft_remove(self->draft, leaf_key(leaf));
    if (!comparison_was_asked(self->comparison))
        return true;
    g_autoptr(GString) packed = g_string_new(NULL);
    struct message_writer writer;
    message_writer_init(&writer, packed);
    message_write_turn(&writer, buffer_text(turn));
    message_writer_destroy(&writer);
    websocket_send(self->socket, buffer_text(packed));
    self->round_trips++;
    return true;
}

static bool check_number(const struct conversation *self, uint64_t last_before,
                         struct error *error) {
    return last_before == self->facts.changes ||
           error_set(error, ERROR_INPUT, "there is a gap after change %" G_GUINT64_FORMAT,
                     self->facts.changes);
}

static bool take_changes(struct conversation *self, struct error *error) {
    if (!check_number(self, self->message.first_number - 1, error))
        return false;
    return *self->parcel ? parcel_add(*self->parcel, &self->message, &self->facts.changes, error)
                         : message_apply(&self->message, self->draft, &self->facts.changes, error);
}

static bool take_commit(struct conversation *self, bool *is_verified, struct error *error) {
    if (!check_number(self, self->message.commit.last_number, error))
        return false;
    g_clear_pointer(&self->comparison, comparison_free);
    if (*self->parcel && !(*self->parcel)->is_orderly)
        parcel_unpack(self->parcel, self->draft);
    struct root root =
        *self->parcel ? (*self->parcel)->root : ledger_root(draft_ledger(self->draft));
    if (!*self->facts.about.name || !root_equal(root, self->message.commit.root))
        return error_set(error, ERROR_INPUT, "what came does not match the server's hash");
    self->facts.commits++;
    *is_verified = true;
    return true;
}

static bool take_message(struct conversation *self, bool *is_verified, struct error *error) {
    if (!message_read(&self->message, &self->unread, error))
        return false;
    switch (self->message.kind) {
    case MESSAGE_ABOUT:
        self->facts.about = self->message.about;
        return true;
    case MESSAGE_TURN:
        return take_turn(self, error);
    case MESSAGE_CHANGES:
        return take_changes(self, error);
    default:
        return take_commit(self, is_verified, error);
    }
}

static bool check_silence(struct conversation *self, struct error *error) {
    struct traffic traffic = websocket_traffic(self->socket);
    int64_t limit_ms = *self->facts.about.name ? SILENCE_LIMIT_MS : FIRST_ANSWER_LIMIT_MS;
    if (traffic.sent_bytes + traffic.received_bytes > self->moved_bytes)
        self->moved_ms = clock_steady_ms();
    self->moved_bytes = traffic.sent_bytes + traffic.received_bytes;
    return clock_steady_ms() - self->moved_ms < limit_ms ||
           error_set(error, ERROR_UNAVAILABLE, "the server has been silent for %d s",
                     (int)(limit_ms / SECOND_MS));
}

/* The server says why in a text message, and whose fault it is as it closes. */
static void note_refusal(struct conversation *self, struct text json) {
    g_autoptr(cJSON) document = document_parse(json, &self->refusal);
    const char *cause = cJSON_GetStringValue(document_member(document, "error"));
    error_set(&self->refusal, ERROR_IO, "%s", cause ? cause : "the server does not speak sync");
}

static bool receive(struct conversation *self, struct error *error) {
    struct websocket_message message;
    if (websocket_receive(self->socket, &message, error)) {
        if (message.is_text)
            note_refusal(self, message.bytes);
        else
            self->unread = message.bytes;
        return check_silence(self, error);
    }
    unsigned status = websocket_close_status(self->socket);
    self->facts.has_broken = !self->refusal.kind;
    if (self->refusal.kind)
        *error = self->refusal;
    /* Once it has answered, a complaint is about what the link did to a turn. */
    if (self->refusal.kind && status > 0 && status < FIRST_SERVER_FAULT)
        error->kind = *self->facts.about.name ? ERROR_UNAVAILABLE : ERROR_CONFIG;
    return false;
}

bool conversation_step(struct conversation *self, bool *is_verified, struct error *error) {
    *is_verified = false;
    if (self->unread.length == 0)
        return receive(self, error);
    if (take_message(self, is_verified, error))
        return true;
    error->kind = ERROR_UNAVAILABLE;
    return false;
}
