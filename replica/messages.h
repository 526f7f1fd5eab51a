/* What a server and a client of sync say to each other. A copy on disk is made of the same
 * messages. docs/sync-protocol.md gives their layouts. */
#pragma once

#include "core/error.h"
#include "replica/ledger.h"

#define SYNC_SOCKET_PATH "/sync"

enum {
    SYNC_PROTOCOL = 1,
    SYNC_HEARTBEAT_MS = 15000,
    SYNC_MOST_MESSAGE_BYTES = 128 << 20,
    SYNC_MOST_TURN_BYTES = 32 << 20,
    LAYER_NAME_BYTES = 256,
};

enum message_kind {
    MESSAGE_ABOUT = 'A',
    MESSAGE_TURN = 'T', /* Of a comparison. */
    MESSAGE_CHANGES = 'C',
    MESSAGE_COMMIT = 'E',
};

enum layer_trait {
    LAYER_IS_TIMED = 1,
    LAYER_HAS_CIRCLES = 2,
};

/* What is known of a layer but its features. */
struct layer_about {
    char name[LAYER_NAME_BYTES];
    uint8_t parts, traits;
};

/* Changes are numbered from 1 on each connection. This says that those so far make a whole. */
struct commit {
    uint64_t last_number;
    struct root root;
};

/* For an address: the count, a dot, and the digest in hexadecimal. The caller frees it. */
char *root_spell(struct root root);
bool root_parse(const char *text, void *root, struct error *error); /* An option parser. */

/* Appends messages to its `out`. One thread at a time. */
struct message_writer {
    GString *out;
    uint64_t last_number;
    /* Private. */
    GString *body;
    void *packer;
};

void message_writer_init(struct message_writer *writer, GString *out);
void message_writer_destroy(struct message_writer *writer);

void message_write_about(struct message_writer *writer, const struct layer_about *about);
void message_write_turn(struct message_writer *writer, struct text turn);
/* Changes are gathered, and come out as a message once there are enough, or with the commit. */
void message_write_change(struct message_writer *writer, struct change change);
void message_write_commit(struct message_writer *writer, struct root root);

/* Zero it before its first use. */
struct message {
    enum message_kind kind;
    struct layer_about about;
    struct commit commit;
    uint64_t first_number; /* Of changes. */
    struct text packed;    /* The bytes that it was read from. */
    struct text rest;      /* A turn, or the changes. It is valid until the next read. */
    /* Private. */
    GString *body;
    void *unpacker;
};

void message_destroy(struct message *message);

/* Takes one off the front of `bytes`. If it is damaged, that fails with an ERROR_INPUT, and `bytes`
 * go on from where the next seems to start. */
bool message_read(struct message *message, struct text *bytes, struct error *error);

/* Hands out the changes of such a message, and counts them. `visit` says whether each is a leaf. */
bool message_visit(const struct message *message, bool (*visit)(void *context, struct text leaf),
                   void *context, uint64_t *count, struct error *error);
/* The same, to apply them to a draft. */
bool message_apply(const struct message *message, struct draft *draft, uint64_t *count,
                   struct error *error);
