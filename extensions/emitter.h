/* Turns the tuples that users' code emits into batches. The fields id, t, lon and lat take their
 * core roles, and a tuple in which they are unusable is rejected. */
#pragma once

#include "core/builder.h"
#include "extensions/declaration.h"

#define ANY_TASK UINT_MAX

/* Where a record stands in the order of the input. */
struct provenance {
    uint64_t position;
    uint8_t source;
    uint32_t row; /* In the batch that is being kept. */
};

static inline struct provenance provenance_of(const struct batch *batch, size_t row) {
    bool is_ordered = batch->parts & PART_ORDER;
    return (struct provenance){is_ordered ? batch->positions[row] : 0,
                               is_ordered ? batch->sources[row] : 0, (uint32_t)row};
}

struct emitter;

/* The declaration must outlive it. */
struct emitter *emitter_new(const struct declaration *declaration, struct task *task);
void emitter_free(struct emitter *emitter);

/* If the declaration keeps its input: the batch whose rows the next tuples extend. It must last
 * until they are flushed. */
void emitter_keep(struct emitter *emitter, const struct batch *input);

/* The next tuples go to the task of this number alone, or with ANY_TASK by the groupings. */
void emitter_aim(struct emitter *emitter, unsigned task);

/* Adds one valid value for each field of the stream of that index. Eight bytes must be readable at
 * the start of each text. Full batches are sent on at once. */
void emitter_add(struct emitter *emitter, unsigned stream, const struct value *values,
                 struct provenance provenance);
void emitter_flush(struct emitter *emitter);

/* As builder_set() for the field of that index, but a time becomes its text. */
void builder_set_spelled(struct builder *builder, size_t field, const struct value *value);
