#include "bolts/grid/recent.h"

#include "bolts/common/table.h"
#include "bolts/grid/saved_cells.h"
#include "core/arithmetic.h"
#include "core/array.h"
#include "core/id_table.h"
#include "core/value_order.h"

enum {
    PANES = 60,
    FEWEST_WORTH_TIDYING = 4096,
    STRETCH = 512,
    REMEMBERED_PANES = 64,
};

struct pane {
    int64_t end_ms;
    /* Pairs of a level 0 cell and a weight, or for distinct targets a visitor's number. */
    GArray *entries[MEASURE_COUNT];
    guint totalled[MEASURE_COUNT]; /* How many there were when they were last added up. */
};

struct visitor {
    int64_t time_ms;     /* Of its newest report. */
    int64_t patience_ms; /* The most that this report can still add to `cell`. */
    grid_cell cell;
    int64_t needed_ms; /* It has no part in panes that start after this. */
};

/* Changes of weight are made together, so that their cache misses overlap. */
struct changes {
    size_t count;
    struct tally_entry each[STRETCH];
};

struct recent {
    struct recent_rules rules;
    int64_t pane_ms;
    GTree *panes;
    struct pane *last_pane, *remembered[REMEMBERED_PANES];
    struct tally weights[MEASURE_COUNT];
    struct changes unmade[MEASURE_COUNT];
    struct tally visits; /* By cell and visitor: the stamp of the last pane with such a visit. */
    struct id_table *ids;
    GArray *visitors, *numbers;
    size_t tidy_size;
};

static int by_end(const void *a, const void *b, void *unused) {
    (void)unused;
    return THREE_WAY(((const struct pane *)a)->end_ms, ((const struct pane *)b)->end_ms);
}

static void free_pane(void *pane) {
    for (int measure = MEASURE_REPORTS; measure < MEASURE_COUNT; measure++)
        g_array_unref(((struct pane *)pane)->entries[measure]);
    g_free(pane);
}

struct recent *recent_new(struct recent_rules rules) {
    struct recent *recent = g_new(struct recent, 1);
    *recent = (struct recent){rules,
                              MAX(1, rules.window_ms / PANES),
                              g_tree_new_full(by_end, NULL, free_pane, NULL),
                              .ids = id_table_new(),
                              .visitors = ARRAY_NEW(struct visitor),
                              .numbers = ARRAY_NEW(uint32_t)};
    return recent;
}

void recent_free(struct recent *recent) {
    if (!recent)
        return;
    g_tree_unref(recent->panes);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        tally_destroy(&recent->weights[measure]);
    tally_destroy(&recent->visits);
    id_table_free(recent->ids);
    g_array_unref(recent->visitors);
    g_array_unref(recent->numbers);
    g_free(recent);
}

const struct tally *recent_weights(const struct recent *recent, enum measure measure) {
    return &recent->weights[measure];
}

static bool keeps(const struct recent *recent, enum measure measure) {
    return recent->rules.measures & 1u << measure;
}

#define EACH_PANE(node, recent)                                                                    \
    for (GTreeNode *node = g_tree_node_first((recent)->panes); node;                               \
         (node) = g_tree_node_next(node))

static struct pane **place_of(struct recent *recent, const struct pane *pane) {
    return &recent->remembered[(uint64_t)(pane->end_ms / recent->pane_ms) % REMEMBERED_PANES];
}

static struct pane *pane_at(struct recent *recent, int64_t time_ms) {
    struct pane *pane = recent->last_pane;
    if (pane && time_ms < pane->end_ms && time_ms >= pane->end_ms - recent->pane_ms)
        return pane;
    struct pane wanted = {floor_to_multiple(time_ms, recent->pane_ms) + recent->pane_ms};
    struct pane **place = place_of(recent, &wanted);
    if (*place && (*place)->end_ms == wanted.end_ms)
        return recent->last_pane = *place;
    if (!(pane = g_tree_lookup(recent->panes, &wanted))) {
        for (int measure = MEASURE_REPORTS; measure < MEASURE_COUNT; measure++)
            wanted.entries[measure] = ARRAY_NEW(struct pair);
        pane = g_memdup2(&wanted, sizeof wanted);
        g_tree_insert(recent->panes, pane, pane);
    }
    return recent->last_pane = *place = pane;
}

/* Never zero, which stands for no visit. */
static int64_t stamp_of(const struct pane *pane) {
    return pane->end_ms - TIME_MIN_MS;
}

static struct visitor *visitor_at(const struct recent *recent, size_t number) {
    return &g_array_index(recent->visitors, struct visitor, number);
}

static void make_changes(struct recent *recent) {
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        struct changes *changes = &recent->unmade[measure];
        tally_add_all(&recent->weights[measure], changes->each, changes->count);
        changes->count = 0;
    }
}

static void change_weight(struct recent *recent, enum measure measure, grid_cell cell,
                          int64_t amount) {
    struct changes *changes = &recent->unmade[measure];
    changes->each[changes->count++] = (struct tally_entry){cell, 0, amount};
    if (changes->count == STRETCH)
        make_changes(recent);
    if (measure == MEASURE_TARGETS)
        watch_add(recent->rules.watch, measure, cell, amount);
    else
        watch_move(recent->rules.watch, measure, CELL_NONE, cell, amount);
}

static void book(struct recent *recent, enum measure measure, struct pane *pane, grid_cell cell,
                 int64_t weight) {
    GArray *entries = pane->entries[measure];
    change_weight(recent, measure, cell, weight);
    ARRAY_ADD(entries, struct pair) = (struct pair){cell, weight};
    if (entries->len < 2 * pane->totalled[measure] + FEWEST_WORTH_TIDYING)
        return;
    pairs_total(entries);
    pane->totalled[measure] = entries->len;
}

/* A target was last in a cell's ancestors no earlier than in the cell. */
static void book_visit(struct recent *recent, int64_t time_ms, grid_cell cell, uint32_t number) {
    struct pane *pane = pane_at(recent, time_ms);
    visitor_at(recent, number)->needed_ms = MAX(visitor_at(recent, number)->needed_ms, time_ms);
    for (unsigned level = 0; level < *recent->rules.levels; level++) {
        grid_cell ancestor = cell_ancestor(cell, level);
        int64_t stamp = tally_get(&recent->visits, ancestor, number);
        if (stamp >= stamp_of(pane))
            return;
        tally_add(&recent->visits, ancestor, number, stamp_of(pane) - stamp);
        if (stamp == 0)
            change_weight(recent, MEASURE_TARGETS, ancestor, 1);
        if (level == 0)
            ARRAY_ADD(pane->entries[MEASURE_TARGETS], struct pair) = (struct pair){cell, number};
    }
}

static void drain_visit(struct recent *recent, const struct pane *pane, struct pair visit) {
    for (unsigned level = 0; level < *recent->rules.levels; level++) {
        grid_cell ancestor = cell_ancestor(visit.key, level);
        if (tally_get(&recent->visits, ancestor, (uint64_t)visit.value) != stamp_of(pane))
            return;
        tally_add(&recent->visits, ancestor, (uint64_t)visit.value, -stamp_of(pane));
        change_weight(recent, MEASURE_TARGETS, ancestor, -1);
    }
}

/* The stay that a new report ends is spread over the panes in which it was spent. */
static void move_visitor(struct recent *recent, uint32_t number, struct visitor report) {
    struct visitor *visitor = visitor_at(recent, number);
    if (report.time_ms < visitor->time_ms)
        return;
    int64_t from_ms =
        MAX(visitor->time_ms, report.time_ms - recent->rules.window_ms - recent->pane_ms);
    int64_t until_ms = MIN(report.time_ms, visitor->time_ms + visitor->patience_ms);
    for (struct pane *pane; visitor->cell && from_ms < until_ms; from_ms = pane->end_ms) {
        pane = pane_at(recent, from_ms);
        book(recent, MEASURE_SECONDS, pane, visitor->cell, MIN(until_ms, pane->end_ms) - from_ms);
    }
    report.needed_ms = MAX(visitor->needed_ms, report.time_ms + report.patience_ms);
    *visitor = report;
}

static const uint32_t *number_visitors(struct recent *recent, const struct batch *batch) {
    uint32_t *numbers = array_resize(recent->numbers, batch->count);
    id_table_number(recent->ids, batch, ID_REFUSED, numbers);
    while (recent->visitors->len < id_table_count(recent->ids))
        ARRAY_ADD(recent->visitors, struct visitor) =
            (struct visitor){TIME_NONE, .needed_ms = TIME_NONE};
    return numbers;
}

void recent_consume(struct recent *recent, const struct batch *batch, const uint32_t *admitted) {
    const uint32_t *numbers = keeps(recent, MEASURE_TARGETS) || keeps(recent, MEASURE_SECONDS)
                                  ? number_visitors(recent, batch)
                                  : NULL;
    for (size_t row = 0; row < batch->count; row++) {
        int64_t time_ms = batch->times_ms[row];
        uint8_t flags = batch->flags[row];
        if (numbers)
            __builtin_prefetch(
                visitor_at(recent, numbers[MIN(row + TALLY_PREFETCH_AHEAD, batch->count - 1)]));
        if (time_ms == TIME_NONE || (flags & REPORT_MISDATED) ||
            (admitted && admitted[row] == ID_REFUSED))
            continue;
        grid_cell cell = grid_locate(recent->rules.grid, batch->points[row]);
        if (cell && keeps(recent, MEASURE_REPORTS))
            book(recent, MEASURE_REPORTS, pane_at(recent, time_ms), cell, 1);
        if (cell && numbers && keeps(recent, MEASURE_TARGETS))
            book_visit(recent, time_ms, cell, numbers[row]);
        if (!numbers || !keeps(recent, MEASURE_SECONDS))
            continue;
        int64_t patience_ms =
            flags & REPORT_END ? 0
                               : expiry_after_ms(recent->rules.expiry, batch->sources[row], flags);
        move_visitor(recent, numbers[row], (struct visitor){time_ms, patience_ms, cell});
    }
    make_changes(recent);
}

static size_t size_of(const struct recent *recent) {
    size_t size = recent->visits.count + recent->visitors->len;
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        size += recent->weights[measure].count;
    return size;
}

/* With `numbers`, subkeys are looked up in it. */
static void drop_zeros(struct tally *tally, const uint32_t *numbers) {
    struct tally old = *tally;
    *tally = (struct tally){0};
    TALLY_EACH (entry, &old)
        if (entry->sum != 0)
            tally_add(tally, entry->key, numbers ? numbers[entry->subkey] : 0, entry->sum);
    tally_destroy(&old);
}

/* Forgets the cells and visitors that have no part in any pane from `first_ms` on. */
static void tidy(struct recent *recent, int64_t first_ms) {
    guint count = recent->visitors->len, kept_count = 0;
    g_autofree bool *kept = g_new(bool, count + 1);
    g_autofree uint32_t *numbers = g_new(uint32_t, count + 1);
    for (guint old = 0; old < count; kept_count += kept[old++]) {
        kept[old] = visitor_at(recent, old)->needed_ms >= first_ms;
        *visitor_at(recent, numbers[old] = kept_count) = *visitor_at(recent, old);
    }
    g_array_set_size(recent->visitors, kept_count);
    id_table_retain(recent->ids, kept);
    EACH_PANE(node, recent) {
        GArray *visits = ((struct pane *)g_tree_node_key(node))->entries[MEASURE_TARGETS];
        for (struct pair *visit = (void *)visits->data, *end = visit + visits->len; visit < end;
             visit++)
            visit->value = numbers[visit->value];
    }
    drop_zeros(&recent->visits, numbers);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        drop_zeros(&recent->weights[measure], NULL);
    recent->tidy_size = size_of(recent);
}

static void drain_pane(struct recent *recent, const struct pane *pane) {
    for (enum measure measure = MEASURE_REPORTS; measure < MEASURE_COUNT; measure++)
        for (guint i = 0; i < pane->entries[measure]->len; i++) {
            struct pair entry = g_array_index(pane->entries[measure], struct pair, i);
            if (measure == MEASURE_TARGETS)
                drain_visit(recent, pane, entry);
            else
                change_weight(recent, measure, entry.key, -entry.value);
        }
}

bool recent_drain(struct recent *recent, int64_t now_ms) {
    if (now_ms == TIME_NONE)
        return false;
    int64_t first_ms = floor_to_multiple(now_ms - recent->rules.window_ms, recent->pane_ms);
    bool has_drained = false;
    for (GTreeNode *node; (node = g_tree_node_first(recent->panes)); has_drained = true) {
        const struct pane *pane = g_tree_node_key(node);
        if (pane->end_ms > first_ms)
            break;
        drain_pane(recent, pane);
        recent->last_pane = *place_of(recent, pane) = NULL;
        g_tree_remove(recent->panes, pane);
    }
    make_changes(recent);
    if (size_of(recent) >= 2 * recent->tidy_size + FEWEST_WORTH_TIDYING)
        tidy(recent, first_ms);
    return has_drained;
}

/* Stored. A pane's weights are its last millisecond, and then pairs of a cell and a weight. Visits
 * and stays are rows with an id, a time and the fields below. */
enum {
    PIECE_REPORTS = PIECE_RECENT,
    PIECE_SECONDS,
    PIECE_VISITS,
    PIECE_STAYS,
};

static const char *const saved_fields[] = {"cell", "patience_ms", NULL};

static void save_weights(const struct pane *pane, enum measure measure, unsigned kind,
                         struct snapshot *snapshot) {
    const GArray *entries = pane->entries[measure];
    int64_t time_ms = MIN(pane->end_ms - 1, TIME_MAX_MS);
    g_autoptr(GString) bytes = g_string_new_len((const char *)&time_ms, sizeof time_ms);
    buffer_append(bytes, (struct text){entries->data, entries->len * sizeof(struct pair)});
    if (entries->len > 0)
        snapshot_add_bytes(snapshot, kind, REACH_ONE_TASK, buffer_text(bytes));
}

struct row_saver {
    struct snapshot *snapshot;
    unsigned kind;
    struct builder rows;
};

static void flush_rows(struct row_saver *saver) {
    table_save(&saver->rows, saver->snapshot, saver->kind, REACH_BY_ID);
}

static void save_row(const struct recent *recent, struct row_saver *saver, uint32_t number,
                     struct visitor row) {
    struct batch *batch = &saver->rows.batch;
    batch->times_ms[batch->count] = MIN(row.time_ms, TIME_MAX_MS);
    batch->flags[batch->count] = 0;
    id_table_copy_id(recent->ids, number, &saver->rows);
    builder_set(&saver->rows, &batch->fields[0], &(struct value){VALUE_DECIMAL, (int64_t)row.cell});
    builder_set(&saver->rows, &batch->fields[1], &(struct value){VALUE_DECIMAL, row.patience_ms});
    if (++batch->count == BATCH_ROWS)
        flush_rows(saver);
}

void recent_save(const struct recent *recent, struct snapshot *snapshot) {
    EACH_PANE(node, recent) {
        save_weights(g_tree_node_key(node), MEASURE_REPORTS, PIECE_REPORTS, snapshot);
        save_weights(g_tree_node_key(node), MEASURE_SECONDS, PIECE_SECONDS, snapshot);
    }
    struct row_saver saver = {snapshot, PIECE_VISITS};
    table_init(&saver.rows, PART_TRACK | PART_FIELDS, saved_fields);
    TALLY_EACH (visit, &recent->visits)
        if (visit->sum != 0 && cell_level(visit->key) == 0)
            save_row(recent, &saver, (uint32_t)visit->subkey,
                     (struct visitor){visit->sum + TIME_MIN_MS - 1, 0, visit->key});
    flush_rows(&saver);
    saver.kind = PIECE_STAYS;
    for (uint32_t number = 0; number < recent->visitors->len; number++)
        if (visitor_at(recent, number)->time_ms != TIME_NONE)
            save_row(recent, &saver, number, *visitor_at(recent, number));
    flush_rows(&saver);
    builder_destroy(&saver.rows);
}

static bool restore_weights(struct recent *recent, enum measure measure, struct piece piece) {
    const struct pair *cells;
    size_t count = pairs_after(piece.bytes, sizeof(int64_t), &cells);
    int64_t time_ms = count > 0 ? (int64_t)load_word(piece.bytes.bytes) : TIME_NONE;
    if (!time_is_valid(time_ms))
        return false;
    for (size_t i = 0; keeps(recent, measure) && i < count; i++) {
        if (!weight_can_be_restored(recent->rules.grid, &recent->weights[measure], cells[i]))
            return false;
        book(recent, measure, pane_at(recent, time_ms), cells[i].key, cells[i].value);
        make_changes(recent);
    }
    return true;
}

static bool restore_rows(struct recent *recent, enum measure measure, const struct batch *batch) {
    const struct column *cells = batch_field(batch, saved_fields[0]),
                        *patience = batch_field(batch, saved_fields[1]);
    if (!cells || !patience)
        return false;
    const uint32_t *numbers = keeps(recent, measure) ? number_visitors(recent, batch) : NULL;
    for (size_t row = 0; numbers && row < batch->count; row++) {
        struct visitor saved = {batch->times_ms[row], (int64_t)patience->cells[row],
                                cells->cells[row]};
        if (!time_is_valid(saved.time_ms) || patience->cells[row] > DURATION_FOREVER_MS ||
            ((saved.cell || measure == MEASURE_TARGETS) &&
             !is_finest_cell(recent->rules.grid, saved.cell)))
            return false;
        if (measure == MEASURE_TARGETS)
            book_visit(recent, saved.time_ms, saved.cell, numbers[row]);
        else
            move_visitor(recent, numbers[row], saved);
    }
    make_changes(recent);
    return true;
}

bool recent_restore(struct recent *recent, struct piece piece, struct error *error) {
    enum measure measure = piece.kind == PIECE_REPORTS  ? MEASURE_REPORTS
                           : piece.kind == PIECE_VISITS ? MEASURE_TARGETS
                                                        : MEASURE_SECONDS;
    return (piece.kind <= PIECE_SECONDS ? restore_weights(recent, measure, piece)
                                        : piece.kind <= PIECE_STAYS && piece.reach == REACH_BY_ID &&
                                              restore_rows(recent, measure, piece.batch)) ||
           piece_refuse(piece, error);
}
