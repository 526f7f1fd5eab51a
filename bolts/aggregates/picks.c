/* min, max, first and last, which each keep one of a group's values. */
#include "bolts/aggregates/function.h"
#include "bolts/aggregates/kept.h"
#include "bolts/common/ranking.h"
#include "bolts/common/table.h"
#include "core/time.h"
#include "core/value_order.h"

enum direction {
    LEAST = -1,
    GREATEST = 1,
};

/* Of a partial record. A time cannot go in a column, and a position does not fit one decimal. */
enum {
    PARTIAL_VALUE,
    PARTIAL_INSTANT,
    PARTIAL_TIME,
    PARTIAL_ORIGIN_HIGH,
    PARTIAL_ORIGIN_LOW,
};

/* As value_strict_order(), which is slow for decimals. */
static inline int strict_order(const struct value *a, const struct value *b) {
    if (!value_is_decimal(a) || !value_is_decimal(b))
        return value_strict_order(a, b);
    int order = THREE_WAY((__int128)a->number * powers_of_ten[b->tag - VALUE_DECIMAL],
                          (__int128)b->number * powers_of_ten[a->tag - VALUE_DECIMAL]);
    return order ? order : THREE_WAY(a->tag, b->tag);
}

static inline void offer(struct kept *kept, struct value value, enum direction direction,
                         size_t *held_bytes) {
    struct value held = kept_value(kept);
    if (!value_is_missing(&value) && (!kept->tag || strict_order(&value, &held) * direction > 0))
        kept_set(kept, kept_view(&value), held_bytes);
}

static inline struct value read_value(const struct feeding *feeding, size_t row, bool is_partial) {
    if (is_partial && feeding->columns[PARTIAL_INSTANT]->tags[row] == VALUE_DECIMAL &&
        time_is_valid((int64_t)feeding->columns[PARTIAL_INSTANT]->cells[row]))
        return value_instant((int64_t)feeding->columns[PARTIAL_INSTANT]->cells[row]);
    return feeding_value(feeding, PARTIAL_VALUE, row);
}

static inline void add_extremes(const struct feeding *feeding, enum direction direction,
                                bool is_partial) {
    const struct column column = *feeding->columns[PARTIAL_VALUE];
    for (size_t row = 0, count = feeding->batch->count; row < count; row++) {
        struct kept *kept = feeding_state(feeding, row);
        unsigned tag = column.tags[row];
        if (!kept)
            continue;
        if (tag == kept->tag && (tag >= VALUE_DECIMAL || tag == VALUE_INSTANT)) {
            int64_t held = (int64_t)kept->cell, offered = (int64_t)column.cells[row];
            kept->cell = (uint64_t)(direction == LEAST ? MIN(held, offered) : MAX(held, offered));
        } else {
            offer(kept, read_value(feeding, row, is_partial), direction, feeding->held_bytes);
        }
    }
}

static inline void merge_extremes(void *to, const void *from, enum direction direction,
                                  size_t *held_bytes) {
    offer(to, kept_value(from), direction, held_bytes);
}

static void write_value(const void *state, struct builder *builder, size_t field) {
    struct value value = kept_value(state);
    table_set(builder, field, value.tag ? value : (struct value){VALUE_NULL});
}

static void write_partial_extremes(const void *state, struct builder *builder, size_t field) {
    struct value value = kept_value(state);
    if (value.tag == VALUE_INSTANT)
        table_set(builder, field + PARTIAL_INSTANT, value_decimal(value.number, 0));
    else
        table_set(builder, field + PARTIAL_VALUE, value);
}

static void release(void *state, size_t *held_bytes) {
    kept_release(state, held_bytes);
}

struct moment {
    int64_t time_ms;
    uint64_t source, position;
};

struct end {
    struct kept kept;
    struct moment moment;
};

/* Rows that were made from one record share its moment, and then the values decide. */
static inline void offer_end(struct end *end, struct value value, struct moment moment,
                             enum direction direction, size_t *held_bytes) {
    struct moment held = end->moment;
    int order = moment.time_ms != held.time_ms ? THREE_WAY(moment.time_ms, held.time_ms)
                : moment.source != held.source ? THREE_WAY(moment.source, held.source)
                                               : THREE_WAY(moment.position, held.position);
    if (value_is_missing(&value) || (end->kept.tag && order == -direction))
        return;
    end->moment = moment;
    if (order == 0)
        offer(&end->kept, value, direction, held_bytes);
    else
        kept_set(&end->kept, kept_view(&value), held_bytes);
}

static inline struct moment read_moment(const struct feeding *feeding, size_t row,
                                        bool is_partial) {
    const struct batch *batch = feeding->batch;
    if (!is_partial)
        return (struct moment){batch->parts & PART_TRACK ? batch->times_ms[row] : TIME_NONE,
                               batch->sources[row], batch->positions[row]};
    struct value time = feeding_value(feeding, PARTIAL_TIME, row);
    uint64_t high = feeding->columns[PARTIAL_ORIGIN_HIGH]->cells[row];
    return (struct moment){value_is_decimal(&time) ? time.number : TIME_NONE, (uint8_t)(high >> 32),
                           high << 32 | feeding->columns[PARTIAL_ORIGIN_LOW]->cells[row]};
}

static inline void add_ends(const struct feeding *feeding, enum direction direction,
                            bool is_partial) {
    for (size_t row = 0, count = feeding->batch->count; row < count; row++) {
        struct end *end = feeding_state(feeding, row);
        if (end)
            offer_end(end, read_value(feeding, row, is_partial),
                      read_moment(feeding, row, is_partial), direction, feeding->held_bytes);
    }
}

static inline void merge_ends(void *to, const struct end *from, enum direction direction,
                              size_t *held_bytes) {
    offer_end(to, kept_value(&from->kept), from->moment, direction, held_bytes);
}

static void write_partial_ends(const void *state, struct builder *builder, size_t field) {
    struct moment moment = ((const struct end *)state)->moment;
    write_partial_extremes(state, builder, field);
    if (moment.time_ms != TIME_NONE)
        table_set(builder, field + PARTIAL_TIME, value_decimal(moment.time_ms, 0));
    table_set_count(builder, field + PARTIAL_ORIGIN_HIGH,
                    moment.source << 32 | moment.position >> 32);
    table_set_count(builder, field + PARTIAL_ORIGIN_LOW, (uint32_t)moment.position);
}

/* Each gets loops of its own, in which the direction is a constant. */
#define PICK_FUNCTION(function, kind, direction, ...)                                              \
    static void add_##function(struct feeding feeding) {                                           \
        add_##kind(&feeding, direction, false);                                                    \
    }                                                                                              \
    static void add_partial_##function(struct feeding feeding) {                                   \
        add_##kind(&feeding, direction, true);                                                     \
    }                                                                                              \
    static void merge_##function(void *to, const void *from, size_t *held_bytes) {                 \
        merge_##kind(to, from, direction, held_bytes);                                             \
    }                                                                                              \
    const struct aggregate_function function##_function = {.name = #function,                      \
                                                           .add = add_##function,                  \
                                                           .add_partial = add_partial_##function,  \
                                                           .merge = merge_##function,              \
                                                           .write = write_value,                   \
                                                           .write_partial = write_partial_##kind,  \
                                                           .release = release,                     \
                                                           __VA_ARGS__}

#define EXTREME .state_bytes = sizeof(struct kept), .partial_fields = PARTIAL_INSTANT + 1
#define END                                                                                        \
    .state_bytes = sizeof(struct end), .partial_fields = PARTIAL_ORIGIN_LOW + 1,                   \
    .needs = PART_ORDER, .welcomes = PART_TRACK

PICK_FUNCTION(min, extremes, LEAST, EXTREME);
PICK_FUNCTION(max, extremes, GREATEST, EXTREME);
PICK_FUNCTION(first, ends, LEAST, END);
PICK_FUNCTION(last, ends, GREATEST, END);
