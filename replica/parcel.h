/* The leaves of a first copy, kept in the messages that brought them. Those can be verified and
 * stored as they are, which spares building a ledger and packing it again. */
#pragma once

#include "replica/messages.h"

struct parcel {
    GString *messages;
    /* Without a ledger, only rising places show that no key comes twice. If they do, and there is
     * no tombstone, the root is that of the ledger which the messages would make. */
    bool is_orderly;
    struct root root;
    uint64_t last_place;
};

struct parcel *parcel_new(void);
void parcel_free(struct parcel *parcel); /* NULL is allowed. */

/* As message_apply(). It keeps nothing of a message that fails. */
bool parcel_add(struct parcel *parcel, const struct message *message, uint64_t *count,
                struct error *error);

/* Applies all its messages to the draft, frees it, and clears the pointer. NULL is allowed. */
void parcel_unpack(struct parcel **parcel, struct draft *draft);
