#include "bolts/common/closing_time.h"

enum {
    SILENT_LATENESSES = 3
};

int64_t closing_time_ms(const struct task *task, int64_t stream_ms, int64_t lateness_ms) {
    for (uint64_t left = task_facts(task)->own_clocks; left; left &= left - 1) {
        struct stream_time own = task_clocks(task)->of[__builtin_ctzll(left)];
        if (own.reported_ms != TIME_NONE &&
            (own.now_ms - own.reported_ms) / SILENT_LATENESSES < lateness_ms)
            stream_ms = MIN(stream_ms, own.now_ms);
    }
    return stream_ms;
}
