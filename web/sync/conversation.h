/* The client's side of one connection to /sync: a comparison, and then perhaps pushes. */
#pragma once

#include "include/updraft_sync.h"
#include "io/websocket.h"
#include "replica/parcel.h"

struct conversation;

/* What it learns goes into the draft, so the next conversation goes on from where this one broke.
 * If `*parcel` is not NULL, the draft must be empty, and leaves go there instead. That is unpacked
 * at a commit if it is not orderly. NULL on failure. */
struct conversation *conversation_open(const struct updraft_sync_options *options,
                                       struct draft *draft, struct parcel **parcel,
                                       struct error *error);
void conversation_close(struct conversation *conversation); /* NULL is allowed. */

/* Waits a fraction of a second at most. `*is_verified` says whether the parcel, or without one the
 * draft, has just been found equal to the server's ledger. A failure is an ERROR_UNAVAILABLE if the
 * link broke or lost something, and otherwise the server's refusal. */
bool conversation_step(struct conversation *conversation, bool *is_verified, struct error *error);

struct conversation_facts {
    struct layer_about about; /* Its name is empty until the server has answered. */
    uint64_t changes, commits;
    bool has_broken; /* The connection has ended, and nothing that came was wrong. */
};

const struct conversation_facts *conversation_facts(const struct conversation *conversation);

/* Adds to a report the bytes and round trips since the last call. */
void conversation_account(struct conversation *conversation, struct updraft_sync_report *report);
