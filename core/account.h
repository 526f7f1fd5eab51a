/* The account of records: received = accepted + rejected + dropped, each loss by named reason. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Checkpoints store these by number, so new ones go at the end. */
enum loss {
    LOSS_MALFORMED,
    LOSS_NOT_UTF8,
    LOSS_TOO_LONG,
    LOSS_TOO_DEEP,
    LOSS_TOO_MANY_FIELDS,
    LOSS_AMBIGUOUS_FIELD,
    LOSS_NO_POSITION,
    LOSS_BAD_POSITION,
    LOSS_BAD_TIME,
    LOSS_BAD_ID,
    LOSS_TOO_MANY_TARGETS,
    LOSS_NOT_A_REPORT,
    LOSS_NOT_A_VESSEL,
    LOSS_REPEATED,
    LOSS_NOT_A_POINT,
    LOSS_TOO_FAST,
    LOSS_DUPLICATE,
    LOSS_FILTERED,
    LOSS_LATE,
    LOSS_UNTRACKED,
    LOSS_FAILED,         /* By users' own code. */
    LOSS_UNUSABLE_VALUE, /* To an aggregate. The record's other values still count. */
    LOSS_COUNT,
};

extern const char *const loss_names[LOSS_COUNT];

/* A dropped record is valid, but is not wanted. The others are rejected. */
static inline bool loss_is_drop(enum loss loss) {
    return loss >= LOSS_TOO_MANY_TARGETS;
}

struct account {
    uint64_t received;
    uint64_t losses[LOSS_COUNT];
};

uint64_t account_rejected(const struct account *account);
uint64_t account_dropped(const struct account *account);
uint64_t account_accepted(const struct account *account);
void account_add(struct account *total, const struct account *part);
