#include "core/account.h"

const char *const loss_names[LOSS_COUNT] = {
    [LOSS_MALFORMED] = "malformed",
    [LOSS_NOT_UTF8] = "not_utf8",
    [LOSS_TOO_LONG] = "too_long",
    [LOSS_TOO_DEEP] = "too_deep",
    [LOSS_TOO_MANY_FIELDS] = "too_many_fields",
    [LOSS_AMBIGUOUS_FIELD] = "ambiguous_field",
    [LOSS_NO_POSITION] = "no_position",
    [LOSS_BAD_POSITION] = "bad_position",
    [LOSS_BAD_TIME] = "bad_time",
    [LOSS_BAD_ID] = "bad_id",
    [LOSS_TOO_MANY_TARGETS] = "too_many_targets",
    [LOSS_NOT_A_REPORT] = "not_a_report",
    [LOSS_NOT_A_VESSEL] = "not_a_vessel",
    [LOSS_REPEATED] = "repeated",
    [LOSS_NOT_A_POINT] = "not_a_point",
    [LOSS_TOO_FAST] = "too_fast",
    [LOSS_DUPLICATE] = "duplicate",
    [LOSS_FILTERED] = "filtered",
    [LOSS_LATE] = "late",
    [LOSS_UNTRACKED] = "untracked",
    [LOSS_FAILED] = "failed",
    [LOSS_UNUSABLE_VALUE] = "unusable_value",
};

static uint64_t sum_losses(const struct account *account, bool of_drops) {
    uint64_t sum = 0;
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        sum += loss_is_drop(loss) == of_drops ? account->losses[loss] : 0;
    return sum;
}

uint64_t account_rejected(const struct account *account) {
    return sum_losses(account, false);
}

uint64_t account_dropped(const struct account *account) {
    return sum_losses(account, true);
}

uint64_t account_accepted(const struct account *account) {
    uint64_t lost = account_rejected(account) + account_dropped(account);
    /* A bolt may count a drop before the spout has counted the record. */
    return account->received > lost ? account->received - lost : 0;
}

void account_add(struct account *total, const struct account *part) {
    total->received += part->received;
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        total->losses[loss] += part->losses[loss];
}
