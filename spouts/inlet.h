/* What all spouts of reports have in common: readers hand their records to the task, and what the
 * readers recall goes into checkpoints. */
#pragma once

#include "formats/intake.h"
#include "topology/component.h"

/* The first member of a spout's state, which is also the context of its reading's output. */
struct inlet {
    struct task *task;
    struct reading reading;
    bool has_emitted;
};

/* For describe(), once the other traits are set: adds what follows from the options of reading. */
bool inlet_describe(const struct read_options *options, struct traits *traits, struct error *error);

/* The spout's own, which knows where the record came from, and calls inlet_lose(). */
typedef void rejection_hook(void *state, enum loss loss, const char *place, const char *cause,
                            struct text record);

void inlet_init(struct inlet *inlet, struct task *task, const struct read_options *options,
                rejection_hook *reject);
void inlet_destroy(struct inlet *inlet);

/* As task_lose(), at `origin` and then any `place` within it. */
void inlet_lose(struct inlet *inlet, enum loss loss, const char *origin, const char *place,
                const char *cause, struct text record);

/* The least position for a record that arrived at this time: its millisecond, then room to count.
 */
static inline uint64_t position_at(uint64_t time_ms) {
    return time_ms << 22;
}

#define LATEST_POSITION_MS ((UINT64_MAX >> 22) - DAY_MS)

enum {
    PIECE_RECALL = 100 /* And 101. A spout's own pieces are below. */
};

/* These two are hooks for a spout that saves nothing else. */
void inlet_save(void *inlet, struct snapshot *snapshot);
bool inlet_restore(void *inlet, struct piece piece, struct error *error);

#define SOURCE_EXPIRE_OPTION(offset)                                                               \
    {                                                                                              \
        "expire", OPTION_CUSTOM, offset,                                                           \
            .parse = duration_parse, .placeholder = "SECONDS|never",                               \
            .help = "How long a silent target of this source stays, whatever the bolts say."       \
    }
