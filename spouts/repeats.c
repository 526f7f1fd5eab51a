#include "spouts/repeats.h"

#include "core/time.h"

/* A receiver's time is one figure less another, each rounded to a tenth of a second. */
enum {
    JITTER_MS = 200
};

void repeats_destroy(struct repeats *repeats) {
    tally_destroy(&repeats->earlier);
    tally_destroy(&repeats->current);
}

void repeats_start_answer(struct repeats *repeats, size_t most) {
    repeats->most = most;
    /* An answer that could not be read says nothing about what is new. */
    if (repeats->current.count == 0)
        return;
    struct tally spent = repeats->earlier;
    repeats->earlier = repeats->current;
    tally_clear(&spent);
    repeats->current = spent;
}

/* Returns whether it is new. `age_ms` is positive. */
static bool note(struct repeats *repeats, uint64_t key, int64_t age_ms) {
    bool is_new = true;
    for (int64_t stretch = age_ms / JITTER_MS - 1, last = stretch + 2; is_new && stretch <= last;
         stretch++) {
        int64_t earlier_ms = tally_get(&repeats->earlier, key, (uint64_t)stretch);
        is_new = !earlier_ms || ABS(earlier_ms - age_ms) > JITTER_MS;
        age_ms = is_new ? age_ms : earlier_ms;
    }
    if (repeats->current.count < repeats->most &&
        !tally_get(&repeats->current, key, (uint64_t)(age_ms / JITTER_MS)))
        tally_add(&repeats->current, key, (uint64_t)(age_ms / JITTER_MS), age_ms);
    return is_new;
}

size_t repeats_find_new(struct repeats *repeats, const struct batch *batch, uint32_t *rows) {
    g_autofree uint64_t *hashes = g_new0(uint64_t, batch->count);
    size_t count = 0;
    hash_column(batch, &batch->ids, hashes);
    for (size_t row = 0; row < batch->count; row++) {
        uint64_t key = hash_word(hashes[row] + hash_word(load_word(&batch->points[row]) +
                                                         (batch->flags[row] & REPORT_END))) |
                       1;
        rows[count] = (uint32_t)row;
        /* Being listed again keeps an untimed target alive, but with no id it would be one more. */
        if (batch->flags[row] & REPORT_UNTIMED)
            count += batch->ids.tags[row] != VALUE_ABSENT || note(repeats, key, 1);
        else
            count += note(repeats, key, batch->times_ms[row] - TIME_MIN_MS + 1);
    }
    return count;
}
