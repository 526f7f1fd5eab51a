/* Each row has when its target was last heard for its position, and one integer field. A fix is a
 * report with its height. A pair is a row for each target, with the time at which they came near,
 * the last place and the last distance. */
#include "bolts/proximity/saved.h"

#include "core/row_order.h"

static const char *const fields[] = {"amount", NULL};

static void add_row(struct builder *table, const struct trail *trail, const struct fix *fix,
                    double amount) {
    struct batch *batch = &table->batch;
    struct value id = value_text(trail->id);
    builder_set(table, &batch->ids, &id);
    if (!isnan(amount))
        table_set(table, 0, value_decimal((int64_t)amount, 0));
    batch->times_ms[batch->count] = fix->sighting.time_ms;
    batch->points[batch->count] = fix->point;
    batch->positions[batch->count] = (uint64_t)trail->heard_ms;
    batch->sources[batch->count] = fix->source;
    batch->flags[batch->count++] = fix->flags;
}

static void flush(struct builder *table, unsigned kind, struct snapshot *snapshot) {
    if (table->batch.count > 0)
        snapshot_add_batch(snapshot, kind, REACH_ONE_TASK, &table->batch);
    builder_clear(table);
}

static void save_fixes(const struct trail *trail, struct builder *table,
                       struct snapshot *snapshot) {
    for (const struct fix *fix = trail->fixes; fix <= trail_last(trail); fix++) {
        add_row(table, trail, fix, fix->sighting.height);
        if (table_is_full(table))
            flush(table, PIECE_FIXES, snapshot);
    }
}

static void save_pairs(const struct trail *trail, struct builder *table,
                       struct snapshot *snapshot) {
    for (size_t i = 0; i < trail->pair_count; i++) {
        struct near_pair *pair = trail->pairs[i];
        if (pair->trails[0] != trail)
            continue;
        pair_catch_up(pair);
        struct fix fix = {{pair->since_ms}, vector_to_point(pair->place)};
        for (int side = 0; side < 2; side++)
            add_row(table, pair->trails[side], &fix, (double)pair->distance_cm);
        if (table_is_full(table))
            flush(table, PIECE_PAIRS, snapshot);
    }
}

void traffic_save(const struct traffic *traffic, struct snapshot *snapshot) {
    struct builder table;
    table_init(&table, PART_ALL, fields);
    for (unsigned kind = PIECE_FIXES; kind <= PIECE_PAIRS; kind++) {
        for (guint number = 0; number < traffic->trails->len; number++)
            if (traffic->trails->pdata[number])
                (kind == PIECE_FIXES ? save_fixes : save_pairs)(traffic->trails->pdata[number],
                                                                &table, snapshot);
        flush(&table, kind, snapshot);
    }
    builder_destroy(&table);
}

static double amount_of(const struct batch *batch, size_t row) {
    const struct column *column = batch_field(batch, fields[0]);
    return column && column->tags[row] == VALUE_DECIMAL ? (double)(int64_t)column->cells[row] : NAN;
}

static bool restore_fix(struct traffic *traffic, const struct batch *batch, size_t row,
                        uint32_t number) {
    struct trail *trail = traffic_trail(traffic, number, batch, row);
    struct fix fix = fix_of_row(batch, row, amount_of(batch, row));
    if (trail->count > 0 && fix.sighting.time_ms <= trail_last_ms(trail))
        return false;
    fix.flags = batch->flags[row];
    trail_add(trail, fix);
    trail->heard_ms = (int64_t)batch->positions[row];
    traffic->roster.targets[number].newest_ms = fix.sighting.time_ms;
    neighbours_remember(&traffic->lookout.neighbours, trail);
    return true;
}

static bool restore_pair(struct traffic *traffic, const struct batch *batch, size_t row,
                         const uint32_t numbers[2]) {
    const GPtrArray *trails = traffic->trails;
    if (row + 1 == batch->count || numbers[0] == numbers[1] ||
        MAX(numbers[0], numbers[1]) >= trails->len || !trails->pdata[numbers[0]] ||
        !trails->pdata[numbers[1]] || isnan(amount_of(batch, row)))
        return false;
    struct near_pair *pair =
        pair_new(trails->pdata[numbers[0]], trails->pdata[numbers[1]], batch->times_ms[row]);
    pair->distance_cm = (int64_t)amount_of(batch, row);
    pair->place = vector_from_point(batch->points[row]);
    return true;
}

bool traffic_restore(struct traffic *traffic, struct piece piece, struct error *error) {
    g_autofree uint32_t *numbers = roster_number_piece(&traffic->roster, piece, error);
    if (!numbers)
        return false;
    const struct batch *batch = piece.batch;
    bool has_pairs = piece.kind == PIECE_PAIRS;
    for (size_t row = 0; row < batch->count; row += has_pairs ? 2 : 1)
        if (!row_has_id(batch, row) || batch->times_ms[row] == TIME_NONE ||
            !(has_pairs ? restore_pair(traffic, batch, row, numbers + row)
                        : restore_fix(traffic, batch, row, numbers[row])))
            return piece_refuse(piece, error);
    return true;
}
