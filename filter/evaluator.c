/* Runs a plan. Each step narrows a list of rows in place: a row is always written, and counted
 * only if it passes, so that no branch depends on the data. */
#include "filter/compiled.h"

enum {
    ANY_CHUNK_ROWS = 512,
    MEMO_BITS = 12,
};

/* The answer for a value that fits in its cell. Such values repeat, as callsigns and codes do. */
struct memo {
    uint64_t cell;
    uint32_t column_number; /* The column's index plus one. */
    uint8_t tag;
    bool passes;
};

/* For each number of places, once a decimal has come with that many. */
struct decimal_ranges {
    struct ranges by_places[DECIMAL_DIGITS + 1];
};

struct evaluator {
    const struct filter *filter;
    struct scope scope;
    struct pool pool;
    const struct column **fields;
    struct decimal_ranges *decimals; /* By column index. */
    struct memo *memos;              /* NULL until one is needed. */
};

struct evaluator *evaluator_new(const struct filter *filter) {
    struct evaluator *evaluator = g_new0(struct evaluator, 1);
    evaluator->filter = filter;
    evaluator->scope.fields = evaluator->fields =
        g_new0(const struct column *, filter->field_count);
    evaluator->decimals = g_new0(struct decimal_ranges, filter->plan.column_count);
    return evaluator;
}

void evaluator_free(struct evaluator *evaluator) {
    if (!evaluator)
        return;
    scope_destroy(&evaluator->scope);
    pool_destroy(&evaluator->pool);
    g_free(evaluator->fields);
    g_free(evaluator->decimals);
    g_free(evaluator->memos);
    g_free(evaluator);
}

static bool row_passes(struct evaluator *evaluator, const struct step *step, size_t row) {
    struct datum truth = scope_evaluate(&evaluator->scope, step->node, row);
    return datum_is(&truth, step->wanted);
}

static size_t select_rows(struct evaluator *evaluator, const struct step *step, uint32_t *rows,
                          size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[kept] = rows[i];
        kept += row_passes(evaluator, step, row);
    }
    return kept;
}

/* The property is a constant wherever this is inlined. */
__attribute__((always_inline)) static inline size_t select_ranges(const struct batch *batch,
                                                                  const struct step *step,
                                                                  enum property property,
                                                                  uint32_t *rows, size_t count) {
    const struct ranges ranges = step->ranges;
    const int64_t *times_ms = batch->times_ms,
                  null = property == PROPERTY_T ? TIME_NONE : INT32_MIN;
    const struct point *points = batch->points;
    const bool passes_null = step->passes_null, is_simple = ranges.count == 1 && !passes_null;
    const struct range only = is_simple ? *ranges.items : (struct range){0};
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[kept] = rows[i];
        int64_t value = property == PROPERTY_T     ? times_ms[row]
                        : property == PROPERTY_LON ? points[row].lon_e7
                                                   : points[row].lat_e7;
        kept += is_simple ? range_holds(only, value)
                          : ranges_hold(ranges, value) | (passes_null & (value == null));
    }
    return kept;
}

static struct ranges find_decimal_ranges(struct evaluator *evaluator, const struct step *step,
                                         unsigned places) {
    int64_t limit = powers_of_ten[DECIMAL_DIGITS];
    struct axis axis = {.places = (int)places, .whole = {-limit, limit}};
    return ranges_of(step->node, step->wanted, axis, &evaluator->scope, &evaluator->pool);
}

static inline bool cell_passes(struct evaluator *evaluator, const struct step *step, size_t row,
                               uint8_t tag, uint64_t cell) {
    if (G_UNLIKELY(!evaluator->memos))
        evaluator->memos = g_new0(struct memo, 1 << MEMO_BITS);
    uint32_t number = (uint32_t)step->column_index + 1;
    struct memo *memo =
        &evaluator
             ->memos[hash_word(cell ^ (uint64_t)(number << 8 | tag) << 32) >> (64 - MEMO_BITS)];
    if (memo->cell != cell || memo->column_number != number || memo->tag != tag)
        *memo = (struct memo){cell, number, tag, row_passes(evaluator, step, row)};
    return memo->passes;
}

static size_t select_column(struct evaluator *evaluator, const struct step *step, uint32_t *rows,
                            size_t count) {
    const struct batch *batch = evaluator->scope.batch;
    const struct column *column = step->property->variant == PROPERTY_ID
                                      ? &batch->ids
                                      : evaluator->fields[step->property->field_index];
    if (!column)
        return row_passes(evaluator, step, 0) ? count : 0;
    const uint8_t *tags = column->tags;
    const uint64_t *cells = column->cells;
    const struct text_set texts = step->texts;
    const bool has_ranges = step->has_decimal_ranges, wants_member = step->wants_member;
    struct ranges *by_places = evaluator->decimals[step->column_index].by_places;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t row = rows[kept] = rows[i];
        uint8_t tag = tags[row];
        uint64_t cell = cells[row];
        if (tag >= VALUE_DECIMAL && has_ranges) {
            struct ranges *ranges = &by_places[tag - VALUE_DECIMAL];
            if (G_UNLIKELY(!ranges->items))
                *ranges = find_decimal_ranges(evaluator, step, tag - VALUE_DECIMAL);
            kept += ranges_hold(*ranges, (int64_t)cell);
        } else if (texts.slots && tag_is_short_text(tag)) {
            struct text text = {(const char *)&cells[row], tag - VALUE_SHORT_TEXT};
            kept += text_set_has(&texts, text, cell) == wants_member;
        } else if (texts.slots && tag == VALUE_TEXT) {
            struct text text = heap_text(batch, cell);
            kept += text_set_has(&texts, text, text_set_key(text)) == wants_member;
        } else {
            kept += tag_is_in_heap(tag) ? row_passes(evaluator, step, row)
                                        : cell_passes(evaluator, step, row, tag, cell);
        }
    }
    return kept;
}

static size_t select_step(struct evaluator *evaluator, const struct step *step, uint32_t *rows,
                          size_t count);

/* Writes the rows that are not among `some` of them to `out`, which may be `rows` or before it. */
static size_t subtract(const uint32_t *rows, size_t count, const uint32_t *some, size_t some_count,
                       uint32_t *out) {
    size_t kept = 0, i = 0;
    for (size_t found = 0; found < some_count; i++) {
        uint32_t row = out[kept] = rows[i];
        bool is_among = row == some[found];
        found += is_among;
        kept += !is_among;
    }
    memmove(out + kept, rows + i, (count - i) * sizeof *rows);
    return kept + count - i;
}

/* The quick ways read a core field's own array, which plain records and results may not have. */
static bool lacks_core_part(const struct batch *batch, const struct step *step) {
    if (step->kind == STEP_AREA)
        return !(batch->parts & PART_POINT);
    return (step->kind == STEP_RANGES || step->kind == STEP_COLUMN) &&
           (property_part(step->property->variant) & ~batch->parts & ~PART_FIELDS);
}

/* Each child sees only the rows that none before it has passed. */
__attribute__((noinline)) static size_t
select_any(struct evaluator *evaluator, const struct step *step, uint32_t *rows, size_t count) {
    uint32_t failed[ANY_CHUNK_ROWS], passed[ANY_CHUNK_ROWS];
    size_t kept = 0;
    for (size_t first = 0; first < count; first += ANY_CHUNK_ROWS) {
        size_t chunk = MIN(count - first, ANY_CHUNK_ROWS), left = chunk;
        memcpy(failed, rows + first, chunk * sizeof *rows);
        for (size_t i = 0; i < step->child_count && left > 0; i++) {
            memcpy(passed, failed, left * sizeof *rows);
            size_t passed_count = select_step(evaluator, &step->children[i], passed, left);
            left = subtract(failed, left, passed, passed_count, failed);
        }
        kept += subtract(rows + first, chunk, failed, left, rows + kept);
    }
    return kept;
}

static size_t select_step(struct evaluator *evaluator, const struct step *step, uint32_t *rows,
                          size_t count) {
    const struct batch *batch = evaluator->scope.batch;
    if (lacks_core_part(batch, step))
        return select_rows(evaluator, step, rows, count);
    switch (step->kind) {
    case STEP_ALL:
        for (size_t i = 0; i < step->child_count && count > 0; i++)
            count = select_step(evaluator, &step->children[i], rows, count);
        return count;
    case STEP_ANY:
        return select_any(evaluator, step, rows, count);
    case STEP_RANGES:
        if (step->property->variant == PROPERTY_T)
            return select_ranges(batch, step, PROPERTY_T, rows, count);
        if (step->property->variant == PROPERTY_LON)
            return select_ranges(batch, step, PROPERTY_LON, rows, count);
        return select_ranges(batch, step, PROPERTY_LAT, rows, count);
    case STEP_COLUMN:
        return select_column(evaluator, step, rows, count);
    case STEP_AREA:
        return area_select(step->area, &evaluator->scope, rows, count);
    default:
        return select_rows(evaluator, step, rows, count);
    }
}

bool evaluator_test(struct evaluator *evaluator, const struct batch *batch, size_t row) {
    filter_bind(evaluator->filter, batch, &evaluator->scope, evaluator->fields);
    return select_step(evaluator, &evaluator->filter->plan.root, &(uint32_t){(uint32_t)row}, 1) ==
           1;
}

size_t evaluator_select(struct evaluator *evaluator, const struct batch *batch, uint32_t *rows) {
    const struct filter *filter = evaluator->filter;
    size_t count = batch->count;
    filter_bind(filter, batch, &evaluator->scope, evaluator->fields);
    for (size_t row = 0; row < count; row++)
        rows[row] = (uint32_t)row;
    return count ? select_step(evaluator, &filter->plan.root, rows, count) : 0;
}

static enum filter_verdict judge_ranges(const struct step *step,
                                        const struct filter_region *region) {
    enum property property = step->property->variant;
    struct range span = {region->first_ms, region->last_ms};
    if (property == PROPERTY_LON)
        span = (struct range){region->box.west_e7, region->box.east_e7};
    else if (property == PROPERTY_LAT)
        span = (struct range){region->box.south_e7, region->box.north_e7};
    else if (span.first == TIME_NONE)
        return step->passes_null ? FILTER_ALL : FILTER_NONE;
    if (step->ranges.count == 0)
        return FILTER_NONE;
    const struct range *range = ranges_find(step->ranges, span.first);
    if (range->last < span.first || range->first > span.last)
        return FILTER_NONE;
    return range->first <= span.first && span.last <= range->last ? FILTER_ALL : FILTER_SOME;
}

static bool id_passes(struct evaluator *evaluator, const struct step *step, struct text id) {
    if (step->texts.slots)
        return text_set_has(&step->texts, id, text_set_key(id)) == step->wants_member;
    struct datum datum = datum_text(id, TEXT_OF_ID);
    struct datum truth = scope_suppose(&evaluator->scope, step->node, &datum);
    return datum_is(&truth, step->wanted);
}

static enum filter_verdict judge_step(struct evaluator *evaluator, const struct step *step,
                                      const struct filter_region *region) {
    switch (step->kind) {
    case STEP_ALL:
    case STEP_ANY: {
        enum filter_verdict decisive = step->kind == STEP_ALL ? FILTER_NONE : FILTER_ALL;
        enum filter_verdict verdict = FILTER_ALL - decisive;
        for (size_t i = 0; i < step->child_count && verdict != decisive; i++) {
            enum filter_verdict child = judge_step(evaluator, &step->children[i], region);
            verdict = step->kind == STEP_ALL ? MIN(verdict, child) : MAX(verdict, child);
        }
        return verdict;
    }
    case STEP_RANGES:
        return judge_ranges(step, region);
    case STEP_AREA:
        return area_judge(step->area, region->box);
    case STEP_COLUMN:
        if (step->property->variant != PROPERTY_ID || !region->id.bytes)
            return FILTER_SOME;
        return id_passes(evaluator, step, region->id) ? FILTER_ALL : FILTER_NONE;
    default:
        return FILTER_SOME;
    }
}

enum filter_verdict evaluator_judge(struct evaluator *evaluator,
                                    const struct filter_region *region) {
    return judge_step(evaluator, &evaluator->filter->plan.root, region);
}
