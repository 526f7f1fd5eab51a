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
};

static uint64_t sum_losses(const struct account *account, int from, int to) {
    uint64_t sum = 0;
    for (int loss = from; loss < to; loss++)
        sum += account->losses[loss];
    return sum;
}

uint64_t account_rejected(const struct account *account) {
    return sum_losses(account, 0, LOSS_FIRST_DROPPED);
}

uint64_t account_dropped(const struct account *account) {
    return sum_losses(account, LOSS_FIRST_DROPPED, LOSS_COUNT);
}

uint64_t account_accepted(const struct account *account) {
    uint64_t lost = sum_losses(account, 0, LOSS_COUNT);
    /* A bolt may count a drop before the spout has counted the record. */
    return account->received > lost ? account->received - lost : 0;
}

void account_add(struct account *total, const struct account *part) {
    total->received += part->received;
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        total->losses[loss] += part->losses[loss];
}
