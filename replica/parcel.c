#include "replica/parcel.h"

struct parcel *parcel_new(void) {
    struct parcel *parcel = g_new(struct parcel, 1);
    *parcel = (struct parcel){g_string_new(NULL), .is_orderly = true};
    return parcel;
}

void parcel_free(struct parcel *parcel) {
    if (parcel)
        g_string_free(parcel->messages, TRUE);
    g_free(parcel);
}

static bool tally(void *pointer, struct text leaf) {
    struct parcel *parcel = pointer;
    struct leaf_facts facts;
    if (!leaf_examine(leaf, &facts))
        return false;
    parcel->is_orderly &= facts.place > parcel->last_place && !facts.is_tombstone;
    parcel->root =
        (struct root){parcel->root.count + 1, digest_plus(parcel->root.digest, facts.digest)};
    parcel->last_place = facts.place;
    return true;
}

bool parcel_add(struct parcel *parcel, const struct message *message, uint64_t *count,
                struct error *error) {
    struct parcel larger = *parcel;
    if (!message_visit(message, tally, &larger, count, error))
        return false;
    buffer_append(larger.messages, message->packed);
    *parcel = larger;
    return true;
}

void parcel_unpack(struct parcel **parcel, struct draft *draft) {
    if (!*parcel)
        return;
    struct message message = {0};
    struct error unused; /* They have been read once already. */
    for (struct text rest = buffer_text((*parcel)->messages);
         rest.length > 0 && message_read(&message, &rest, &unused);)
        message_apply(&message, draft, &(uint64_t){0}, &unused);
    message_destroy(&message);
    g_clear_pointer(parcel, parcel_free);
}
