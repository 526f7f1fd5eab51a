/* What travels on a data channel: this header, then a packed batch unless there are no rows. The
 * receiver answers each message with an empty one once it has consumed it, which returns credit. */
#pragma once

#include "core/time.h"
#include "topology/component.h"

/* How far a task's output has got. It travels in band, so it never overtakes the rows. */
struct mark {
    struct stream_time time;
    struct extent extent;
    uint32_t is_idle; /* Nothing older is waiting to be read, so it must not hold time back. */
    uint32_t has_ended;
};

#define MARK_START ((struct mark){.time = {TIME_NONE, TIME_NONE}, .extent = EXTENT_EMPTY})

struct message_header {
    uint32_t from_task;
    uint32_t zero;
    struct mark mark;
};

_Static_assert(sizeof(struct message_header) % 8 == 0, "a packed batch must be aligned");
