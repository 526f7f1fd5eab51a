#include "bolts/grid/targets.h"

#include "bolts/common/table.h"
#include "core/array.h"
#include "core/pages.h"
#include "core/tally.h"

enum {
    STRETCH = 512,
    PREFETCH_AHEAD = 48,
    FEWEST_WORTH_FORGETTING = 1024,
};

/* Stored in checkpoints, with the report's own flags. A target with no flags has had no report. */
enum {
    TARGET_KNOWN = 4,
    TARGET_PRESENT = 8,
    TARGET_STAMPED = 16,
};

/* A target that has left is kept as long as an older report could still bring it back. */
struct target {
    int64_t time_ms;
    uint64_t position;
    struct point point;
    uint8_t source, flags;
    bool is_nameless; /* Set only if records are kept. */
    /* A misdated report ages from when it was met by its clock, once that is stamped. */
    uint32_t stamp_s;
};
_Static_assert(sizeof(struct target) == 32, "two targets fill a cache line");

struct targets {
    struct expiry expiry;
    bool forgets;
    struct id_table *ids;
    struct target *all;
    size_t room, most, present;
    GArray *numbers;
    struct clocks swept;
    int64_t next_expiry_ms[CLOCK_COUNT]; /* No present target is due before this. */
    size_t absent_when_swept;            /* Those that could not be forgotten yet. */
    uint64_t renumberings;

    /* If it keeps records: */
    struct row_store *rows;
    GArray *row_owners;    /* Of the batch in hand, for row_store_put(). */
    struct tally nameless; /* The keys of the points with no id. */
};

static void expect_expiry(struct targets *targets, int64_t expiry_ms) {
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        targets->next_expiry_ms[clock] = expiry_ms;
}

struct targets *targets_new(const struct expiry *expiry, size_t most) {
    struct targets *targets = g_new(struct targets, 1);
    *targets = (struct targets){.expiry = *expiry,
                                .forgets = expiry->is_ever_due,
                                .most = most,
                                .ids = id_table_new(),
                                .numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                .swept = CLOCKS_START};
    expect_expiry(targets, INT64_MAX);
    return targets;
}

void targets_keep_all(struct targets *targets) {
    targets->forgets = false;
}

void targets_keep_records(struct targets *targets) {
    targets->rows = row_store_new();
    targets->row_owners = g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void targets_free(struct targets *targets) {
    if (!targets)
        return;
    row_store_free(targets->rows);
    g_clear_pointer(&targets->row_owners, g_array_unref);
    tally_destroy(&targets->nameless);
    pages_resize(targets->all, targets->room * sizeof *targets->all, 0);
    id_table_free(targets->ids);
    g_array_unref(targets->numbers);
    g_free(targets);
}

size_t targets_present(const struct targets *targets) {
    return targets->present;
}

static inline int64_t patience_ms(const struct targets *targets, const struct target *target) {
    return expiry_after_ms(&targets->expiry, target->source, target->flags);
}

static inline int64_t expiry_of(const struct targets *targets, const struct target *target) {
    if (G_UNLIKELY(target->flags & REPORT_MISDATED))
        return target->flags & TARGET_STAMPED
                   ? (int64_t)target->stamp_s * SECOND_MS + patience_ms(targets, target)
                   : INT64_MAX;
    return target->time_ms == TIME_NONE ? INT64_MAX
                                        : target->time_ms + patience_ms(targets, target);
}

static inline bool replaces(const struct target *report, const struct target *old) {
    if (G_UNLIKELY(!old->flags))
        return true;
    /* A trusted report beats a misdated one, so that 2099 does not freeze its target. */
    if (G_UNLIKELY((report->flags ^ old->flags) & REPORT_MISDATED))
        return (old->flags & REPORT_MISDATED) || !(old->flags & (TARGET_PRESENT | REPORT_END));
    if (G_LIKELY(report->time_ms != old->time_ms))
        return report->time_ms > old->time_ms;
    return report->source != old->source ? report->source > old->source
                                         : report->position >= old->position;
}

static inline int64_t stay_between(const struct targets *targets, const struct target *old,
                                   const struct target *report) {
    bool counts = old->flags && !(old->flags & REPORT_END) && old->time_ms != TIME_NONE &&
                  !((old->flags ^ report->flags) & REPORT_MISDATED) &&
                  report->time_ms > old->time_ms;
    return counts ? MIN(report->time_ms - old->time_ms, patience_ms(targets, old)) : 0;
}

/* Returns how many moves it wrote, if `moves` is not NULL. */
__attribute__((always_inline)) static inline size_t apply_rows(struct targets *restrict targets,
                                                               const struct batch *restrict batch,
                                                               size_t first, size_t end,
                                                               struct move *restrict moves) {
    const uint32_t *numbers = (const void *)targets->numbers->data;
    uint32_t *restrict owners = targets->rows ? (void *)targets->row_owners->data : NULL;
    struct target *restrict all = targets->all;
    size_t move_count = 0, present = targets->present;
    for (size_t row = first; row < end; row++) {
        __builtin_prefetch(
            &all[numbers[MIN(row + PREFETCH_AHEAD, batch->count - 1)] & (targets->room - 1)], 1);
        if (G_UNLIKELY(numbers[row] == ID_REFUSED))
            continue;
        struct target *target = &all[numbers[row]];
        struct target report = {
            batch->times_ms[row], batch->positions[row], batch->points[row], batch->sources[row],
            (batch->flags[row] & (REPORT_END | REPORT_MISDATED | REPORT_AIRCRAFT)) | TARGET_KNOWN};
        if (!replaces(&report, target))
            continue;
        bool was_present = target->flags & TARGET_PRESENT;
        bool repeats_expired =
            (target->flags & ~REPORT_AIRCRAFT) == TARGET_KNOWN && report.time_ms == target->time_ms;
        int64_t expiry_ms = expiry_of(targets, &report);
        unsigned clock = clock_of(report.source);
        bool is_present = !(report.flags & REPORT_END) &&
                          expiry_ms > targets->swept.of[clock].reported_ms && !repeats_expired;
        if (moves)
            moves[move_count++] = (struct move){target->point, report.point, was_present,
                                                is_present, stay_between(targets, target, &report)};
        if (G_UNLIKELY(report.flags & REPORT_MISDATED))
            expiry_ms =
                patience_ms(targets, &report) < DURATION_FOREVER_MS ? TIME_MIN_MS : INT64_MAX;
        if (G_UNLIKELY(expiry_ms < targets->next_expiry_ms[clock]))
            targets->next_expiry_ms[clock] = expiry_ms;
        present += (size_t)is_present - was_present;
        if (owners && (is_present || was_present))
            owners[row] = numbers[row] | (is_present ? 0 : ROW_DROPS);
        /* One by one: a copy of the whole would go through the stack, and stall there. */
        target->time_ms = report.time_ms;
        target->position = report.position;
        target->point = report.point;
        target->source = report.source;
        target->flags = report.flags | (is_present ? TARGET_PRESENT : 0);
    }
    targets->present = present;
    return move_count;
}

static const uint32_t *number_rows(struct targets *targets, const struct batch *batch,
                                   size_t most) {
    uint32_t *numbers = array_resize(targets->numbers, batch->count);
    id_table_number(targets->ids, batch, most, numbers);
    if (id_table_count(targets->ids) >= targets->room) {
        size_t room = (size_t)1 << g_bit_storage(MAX(id_table_count(targets->ids), STRETCH));
        targets->all = pages_resize(targets->all, targets->room * sizeof *targets->all,
                                    room * sizeof *targets->all);
        targets->room = room;
        if (targets->rows)
            row_store_set_room(targets->rows, room);
    }
    return numbers;
}

const uint32_t *targets_number(struct targets *targets, const struct batch *batch) {
    return number_rows(targets, batch, ID_REFUSED);
}

static uint64_t key_of_nameless(const struct target *target) {
    uint64_t key = hash_word(hash_word(target->position) + target->source);
    return hash_word(hash_word(key + (uint64_t)target->time_ms) + load_word(&target->point)) | 1;
}

/* No report ever replaces such a point, so its position is free to tell it from a twin. */
static void add_nameless(struct targets *targets, uint32_t number) {
    struct target *target = &targets->all[number];
    target->is_nameless = true;
    while (tally_get(&targets->nameless, key_of_nameless(target), 0))
        target->position += hash_word(number + 1);
    tally_add(&targets->nameless, key_of_nameless(target), 0, 1);
}

static void add_all_nameless(struct targets *targets, const struct batch *batch,
                             const uint32_t *numbers) {
    if (!targets->rows || batch->count == 0 || !memchr(batch->ids.tags, VALUE_ABSENT, batch->count))
        return;
    for (size_t row = 0; row < batch->count; row++)
        if (batch->ids.tags[row] == VALUE_ABSENT && numbers[row] != ID_REFUSED)
            add_nameless(targets, numbers[row]);
}

const uint32_t *targets_apply(struct targets *targets, const struct batch *batch,
                              struct move_listener listener) {
    const uint32_t *numbers = number_rows(targets, batch, targets->most);
    if (targets->rows && batch->count > 0)
        memset(array_resize(targets->row_owners, batch->count), (uint8_t)ID_REFUSED,
               batch->count * sizeof *numbers);
    if (!listener.hear)
        apply_rows(targets, batch, 0, batch->count, NULL);
    for (size_t first = 0; listener.hear && first < batch->count; first += STRETCH) {
        struct move moves[STRETCH];
        size_t count = apply_rows(targets, batch, first, MIN(first + STRETCH, batch->count), moves);
        listener.hear(listener.context, moves, count);
    }
    if (targets->rows)
        row_store_put(targets->rows, batch, (void *)targets->row_owners->data);
    add_all_nameless(targets, batch, numbers);
    return numbers;
}

static bool has_moved_on(const struct targets *targets, const struct clocks *clocks) {
    bool has_any = false;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        has_any |= targets->swept.of[clock].reported_ms < clocks->of[clock].reported_ms;
    return has_any;
}

static bool has_much_to_forget(const struct targets *targets, const struct clocks *clocks) {
    size_t absent = id_table_count(targets->ids) - targets->present;
    /* When it is full, any room is worth having. */
    if (targets->forgets && id_table_count(targets->ids) >= targets->most)
        return absent > 0 && has_moved_on(targets, clocks);
    return targets->forgets && absent >= targets->absent_when_swept + FEWEST_WORTH_FORGETTING +
                                             id_table_count(targets->ids) / 4;
}

bool targets_need_expiry(const struct targets *targets, const struct clocks *clocks) {
    bool is_due = false;
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        is_due |= clocks->of[clock].now_ms >= targets->next_expiry_ms[clock];
    return is_due || has_much_to_forget(targets, clocks);
}

static void forget_departed(struct targets *targets) {
    size_t count = id_table_count(targets->ids), kept_count = 0;
    g_autofree bool *kept = g_new(bool, count);
    tally_clear(&targets->nameless);
    for (size_t number = 0; number < count; number++) {
        const struct target *target = &targets->all[number];
        kept[number] =
            (target->flags & TARGET_PRESENT) ||
            expiry_of(targets, target) > targets->swept.of[clock_of(target->source)].reported_ms;
        if (!kept[number])
            continue;
        targets->all[kept_count] = *target;
        if (target->is_nameless)
            add_nameless(targets, (uint32_t)kept_count);
        kept_count++;
    }
    memset(targets->all + kept_count, 0, (count - kept_count) * sizeof *targets->all);
    if (kept_count < count)
        id_table_retain(targets->ids, kept);
    if (kept_count < count && targets->rows)
        row_store_retain(targets->rows, kept, count);
    targets->renumberings += kept_count < count;
    targets->absent_when_swept = kept_count - targets->present;
}

/* Until its first trusted report a feed's time counts from zero, so such stamps are made again. */
static bool needs_stamp(const struct targets *targets, const struct target *misdated,
                        struct stream_time time) {
    if (!(misdated->flags & TARGET_STAMPED))
        return time.now_ms != TIME_NONE;
    return targets->swept.of[clock_of(misdated->source)].reported_ms == 0 && time.reported_ms > 0;
}

void targets_expire(struct targets *targets, const struct clocks *clocks,
                    struct move_listener listener) {
    struct target *end = targets->all + id_table_count(targets->ids);
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        if (clocks->of[clock].now_ms != TIME_NONE)
            targets->next_expiry_ms[clock] = INT64_MAX;

    for (struct target *target = targets->all; target < end; target++) {
        struct stream_time time = clocks->of[clock_of(target->source)];
        int64_t *next_expiry_ms = &targets->next_expiry_ms[clock_of(target->source)];
        if ((target->flags & REPORT_MISDATED) && needs_stamp(targets, target, time)) {
            target->stamp_s = (uint32_t)CLAMP(time.now_ms / SECOND_MS + 1, 0, UINT32_MAX);
            target->flags |= TARGET_STAMPED;
        }
        if (!(target->flags & TARGET_PRESENT))
            continue;
        int64_t expiry_ms = expiry_of(targets, target);
        if (expiry_ms > time.now_ms) {
            if (expiry_ms < *next_expiry_ms)
                *next_expiry_ms = expiry_ms;
            continue;
        }
        target->flags &= (uint8_t)~TARGET_PRESENT;
        targets->present--;
        if (targets->rows)
            row_store_drop(targets->rows, (uint32_t)(target - targets->all));
        if (listener.hear)
            listener.hear(listener.context,
                          &(struct move){.from = target->point, .was_present = true}, 1);
    }
    bool forgets = has_much_to_forget(targets, clocks);
    targets->swept = *clocks;
    if (forgets)
        forget_departed(targets);
}

size_t targets_list(const struct targets *targets, size_t *next, struct point *points,
                    size_t room) {
    size_t count = 0, number = *next, end = id_table_count(targets->ids);
    for (; number < end && count < room; number++) {
        points[count] = targets->all[number].point;
        count += !!(targets->all[number].flags & TARGET_PRESENT);
    }
    *next = number;
    return count;
}

size_t targets_list_within(const struct targets *targets, struct box box, size_t first, size_t *end,
                           size_t stride, uint32_t *numbers, size_t room) {
    /* Offsets that wrap round also serve a box across the antimeridian. */
    uint32_t width_e7 = (uint32_t)box.east_e7 - (uint32_t)box.west_e7,
             height_e7 = (uint32_t)box_height_e7(box);
    size_t count = 0;
    ptrdiff_t number = (ptrdiff_t)*end - 1;
    for (; number >= (ptrdiff_t)first && count < room; number -= (ptrdiff_t)stride) {
        const struct target *target = &targets->all[number];
        __builtin_prefetch(&targets->all[MAX(number - 2 * PREFETCH_AHEAD, 0)]);
        if (((uint32_t)target->point.lon_e7 - (uint32_t)box.west_e7 <= width_e7) &
                ((uint32_t)target->point.lat_e7 - (uint32_t)box.south_e7 <= height_e7) &&
            (target->flags & TARGET_PRESENT))
            numbers[count++] = (uint32_t)number;
    }
    *end = (size_t)MAX(number + 1, 0);
    return count;
}

uint32_t targets_find(struct targets *targets, struct text id) {
    g_autofree char *padded = memcpy(g_malloc0(id.length + sizeof(uint64_t)), id.bytes, id.length);
    struct value value = value_text((struct text){padded, id.length});
    struct builder builder;
    uint32_t number;
    builder_init(&builder, PART_TRACK, 1);
    builder_set(&builder, &builder.batch.ids, &value);
    builder.batch.count++;
    id_table_number(targets->ids, &builder.batch, 0, &number);
    builder_destroy(&builder);
    return number;
}

void targets_copy_id(const struct targets *targets, uint32_t number, struct builder *builder) {
    id_table_copy_id(targets->ids, number, builder);
}

size_t targets_count(const struct targets *targets) {
    return id_table_count(targets->ids);
}

uint64_t targets_renumberings(const struct targets *targets) {
    return targets->renumberings;
}

bool targets_is_present(const struct targets *targets, uint32_t number) {
    return targets->all[number].flags & TARGET_PRESENT;
}

struct row_store *targets_rows(const struct targets *targets) {
    return targets->rows;
}

/* All but the fields of the row that is being added. */
static void copy_report(const struct targets *targets, uint32_t number, struct builder *builder) {
    const struct target *target = &targets->all[number];
    struct batch *batch = &builder->batch;
    batch->times_ms[batch->count] = target->time_ms;
    batch->positions[batch->count] = target->position;
    batch->points[batch->count] = target->point;
    batch->sources[batch->count] = target->source;
    batch->flags[batch->count] = target->flags;
    id_table_copy_id(targets->ids, number, builder);
}

void targets_export(const struct targets *targets, uint32_t *numbers, size_t count,
                    void (*take)(void *context, const struct batch *records), void *context) {
    struct builder builder;
    struct batch *batch = &builder.batch;
    builder_init(&builder, PART_ALL, MIN(count, BATCH_ROWS));
    row_store_arrange(targets->rows, numbers, count);
    for (const uint32_t *end = numbers + count; numbers < end; builder_reset(&builder)) {
        row_store_copy(targets->rows, numbers, (size_t)(end - numbers), &builder);
        size_t copied = batch->count;
        for (batch->count = 0; batch->count < copied; batch->count++, numbers++) {
            const struct target *target = &targets->all[*numbers];
            copy_report(targets, *numbers, &builder);
            batch->flags[batch->count] = target->flags & TARGET_PRESENT
                                             ? target->flags & (REPORT_MISDATED | REPORT_AIRCRAFT)
                                             : REPORT_END;
            if (target->is_nameless)
                batch->positions[batch->count] = key_of_nameless(target);
        }
        take(context, batch);
    }
    builder_destroy(&builder);
}

void targets_pick(const struct targets *targets, const uint32_t *numbers, size_t count,
                  const char *const *fields, struct builder *builder) {
    struct batch *batch = &builder->batch;
    builder_make_room(builder, count);
    for (; *fields; fields++)
        count = row_store_copy_field(targets->rows, numbers, count, *fields, builder);
    for (size_t row = 0; (batch->parts & PART_POINT) && row < count; row++)
        batch->points[row] = targets->all[numbers[row]].point;
    for (; (batch->parts & PART_TRACK) && batch->count < count; batch->count++) {
        batch->times_ms[batch->count] = targets->all[numbers[batch->count]].time_ms;
        batch->flags[batch->count] = 0;
        id_table_copy_id(targets->ids, numbers[batch->count], builder);
    }
    batch->count = count;
}

void targets_save(const struct targets *targets, struct snapshot *snapshot, unsigned kind) {
    struct builder builder;
    struct batch *batch = &builder.batch;
    table_init(&builder, PART_ALL, (const char *[]){"stamp_s", "place", NULL});
    struct column *stamps = &batch->fields[0], *places = &batch->fields[1];
    for (size_t number = 0, count = id_table_count(targets->ids); number < count; number++) {
        const struct target *target = &targets->all[number];
        copy_report(targets, (uint32_t)number, &builder);
        if (target->flags & TARGET_STAMPED)
            builder_set(&builder, stamps, &(struct value){VALUE_DECIMAL, target->stamp_s});
        uint64_t place = targets->rows ? row_store_place(targets->rows, (uint32_t)number) : 0;
        if (place)
            builder_set(&builder, places, &(struct value){VALUE_DECIMAL, (int64_t)place});
        batch->count += target->flags != 0;
        if (batch->count == BATCH_ROWS || number + 1 == count)
            table_save(&builder, snapshot, kind, REACH_BY_ID);
    }
    builder_destroy(&builder);
}

bool targets_restore(struct targets *targets, struct piece piece, struct error *error) {
    const struct batch *batch = piece.batch;
    if (!batch || batch->parts != PART_ALL)
        return piece_refuse(piece, error);
    const struct column *stamps = batch_field(batch, "stamp_s"),
                        *places = batch_field(batch, "place");
    const uint32_t *numbers = targets_number(targets, batch);
    for (size_t row = 0; row < batch->count; row++) {
        if (!time_is_valid(batch->times_ms[row]) && batch->times_ms[row] != TIME_NONE)
            return piece_refuse(piece, error);
        struct target *target = &targets->all[numbers[row]];
        targets->present +=
            (size_t) !!(batch->flags[row] & TARGET_PRESENT) - !!(target->flags & TARGET_PRESENT);
        *target = (struct target){
            batch->times_ms[row], batch->positions[row],
            batch->points[row],   batch->sources[row],
            batch->flags[row],    .stamp_s = stamps ? (uint32_t)stamps->cells[row] : 0};
        uint64_t place = places && (target->flags & TARGET_PRESENT) ? places->cells[row] : 0;
        if (targets->rows && !row_store_restore_place(targets->rows, numbers[row], place))
            return piece_refuse(piece, error);
    }
    add_all_nameless(targets, batch, numbers);
    expect_expiry(targets, TIME_MIN_MS);
    return true;
}
