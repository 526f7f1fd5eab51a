#include "bolts/grid/density.h"

#include "bolts/common/table.h"
#include "bolts/grid/recent.h"
#include "bolts/grid/saved_cells.h"
#include "core/pages.h"

enum {
    STRETCH = 512,
    SLICE_TARGETS = 1 << 17,
    MOST_ARRAY_CELLS = 17 << 20,
    ARRAY_CELLS_PER_ENTRY = 128, /* The array takes over once the tally has filled that far. */
};

/* Occupancy is kept as the targets' positions, so it is exact in any grid. The other measures are
 * weights by level 0 cell; distinct targets do not add up, so theirs are kept for every level. */
struct density {
    unsigned measures;
    struct grid grid;
    struct watch *watch;
    struct targets *targets;
    struct tally weights[MEASURE_COUNT];
    /* For a small, busy grid, by row and column. Its counts are narrow so that it stays in the
     * cache, and what overflows goes to the tally. */
    uint16_t *report_array;
    bool has_levels;
    struct tally visits; /* By cell and target number. */
    unsigned visited_levels;
    struct recent *recent; /* With a window, this is what is shown in place of the weights. */
};

static bool keeps(const struct density *density, enum measure measure) {
    return density->measures & 1u << measure;
}

unsigned density_needs(unsigned measures) {
    return measures == 1u << MEASURE_REPORTS ? PART_POINT : PART_POINT | PART_TRACK | PART_ORDER;
}

struct density *density_new(unsigned measures, const struct expiry *expiry, size_t most_targets,
                            bool has_levels, struct watch *watch) {
    struct density *density = g_new(struct density, 1);
    *density = (struct density){.measures = measures,
                                .watch = watch,
                                .has_levels = has_levels,
                                .visited_levels = has_levels ? GRID_LEVELS : 1};
    if (density_needs(measures) & PART_TRACK)
        density->targets = targets_new(expiry, most_targets);
    return density;
}

void density_set_window(struct density *density, int64_t window_ms, const struct expiry *expiry) {
    density->recent =
        recent_new((struct recent_rules){window_ms, density->measures, &density->grid,
                                         &density->visited_levels, expiry, density->watch});
    density->measures &= 1u << MEASURE_OCCUPANCY;
}

/* Rows that were a power of two apart would compete for the same places in the cache. */
static uint32_t array_width(const struct density *density) {
    return density->grid.size.columns + density->grid.size.columns / 128;
}

/* The last is for what lies outside. */
static size_t cell_count(const struct density *density) {
    return (size_t)array_width(density) * density->grid.size.rows + 1;
}

void density_free(struct density *density) {
    if (density->report_array)
        pages_resize(density->report_array, cell_count(density) * sizeof(uint16_t), 0);
    targets_free(density->targets);
    recent_free(density->recent);
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        tally_destroy(&density->weights[measure]);
    tally_destroy(&density->visits);
    g_free(density);
}

void density_set_grid(struct density *density, struct box area, struct grid_size size) {
    density->grid = grid_make(area, size);
    density->visited_levels = MIN(density->visited_levels, grid_top_level(&density->grid) + 1);
}

struct targets *density_target_table(const struct density *density) {
    return density->targets;
}

static struct row_store *rows_of(const struct density *density) {
    return density->targets ? targets_rows(density->targets) : NULL;
}

size_t density_targets(const struct density *density) {
    return density->targets ? targets_present(density->targets) : 0;
}

static void add_weights(struct density *density, enum measure measure,
                        const struct tally_entry *cells, size_t count) {
    tally_add_all(&density->weights[measure], cells, count);
    for (size_t i = 0; !density->recent && density->watch->levels[measure] && i < count; i++)
        watch_move(density->watch, measure, CELL_NONE, cells[i].key, cells[i].sum);
}

static inline size_t array_index(const struct density *density, grid_cell cell) {
    return (size_t)cell_row(cell) * array_width(density) + cell_column(cell);
}

static void add_to_array(struct density *density, grid_cell cell, int64_t weight) {
    uint16_t *count = &density->report_array[array_index(density, cell)];
    int64_t sum = *count + weight;
    *count = (uint16_t)sum;
    if (sum != *count)
        tally_add(&density->weights[MEASURE_REPORTS], cell, 0, sum - *count);
}

static void move_reports_to_array_if_due(struct density *density) {
    struct tally tally = density->weights[MEASURE_REPORTS];
    if (density->report_array || density->has_levels || density->recent ||
        cell_count(density) > MOST_ARRAY_CELLS ||
        tally.count * ARRAY_CELLS_PER_ENTRY < cell_count(density))
        return;
    density->report_array = pages_resize(NULL, 0, cell_count(density) * sizeof(uint16_t));
    density->weights[MEASURE_REPORTS] = (struct tally){0};
    TALLY_EACH (entry, &tally)
        add_to_array(density, entry->key, entry->sum);
    tally_destroy(&tally);
}

static void add_reports(struct density *density, const struct tally_entry *cells, size_t count) {
    move_reports_to_array_if_due(density);
    if (!density->report_array)
        add_weights(density, MEASURE_REPORTS, cells, count);
    for (size_t i = 0; density->report_array && i < count; i++)
        add_to_array(density, cells[i].key, cells[i].sum);
}

static void hear_moves(void *context, const struct move *moves, size_t count) {
    struct density *density = context;
    const struct grid *grid = &density->grid;
    for (size_t i = 0; density->watch->levels[MEASURE_OCCUPANCY] && i < count; i++)
        watch_move(density->watch, MEASURE_OCCUPANCY,
                   moves[i].was_present ? grid_locate(grid, moves[i].from) : CELL_NONE,
                   moves[i].is_present ? grid_locate(grid, moves[i].to) : CELL_NONE, 1);
    for (size_t first = 0; keeps(density, MEASURE_SECONDS) && first < count; first += STRETCH) {
        struct tally_entry stays[STRETCH];
        size_t stay_count = 0;
        for (const struct move *move = moves + first; move < moves + MIN(count, first + STRETCH);
             move++) {
            stays[stay_count] =
                (struct tally_entry){grid_locate(grid, move->from), 0, move->stayed_ms};
            stay_count += stays[stay_count].key && move->stayed_ms > 0;
        }
        add_weights(density, MEASURE_SECONDS, stays, stay_count);
    }
}

static struct move_listener listener_of(struct density *density) {
    bool listens = density->watch->levels[MEASURE_OCCUPANCY] || keeps(density, MEASURE_SECONDS);
    return (struct move_listener){listens ? hear_moves : NULL, density};
}

/* A target that has been in a cell before has also been in all its ancestors. */
static void count_visit(struct density *density, grid_cell cell, uint32_t number) {
    for (unsigned level = 0; level < density->visited_levels; level++) {
        grid_cell ancestor = cell_ancestor(cell, level);
        if (tally_add(&density->visits, ancestor, number, 1) > 1)
            return;
        tally_add(&density->weights[MEASURE_TARGETS], ancestor, 0, 1);
        if (!density->recent)
            watch_add(density->watch, MEASURE_TARGETS, ancestor, 1);
    }
}

static void carry(struct density *density, uint32_t index) {
    uint32_t width = array_width(density);
    if (index < cell_count(density) - 1)
        tally_add(&density->weights[MEASURE_REPORTS], cell_make(0, index % width, index / width), 0,
                  UINT16_MAX + 1);
}

/* A track stays in a cell for a while, and each addition there must wait for the last. So they are
 * made in turn from several places in the batch. */
WIDE_LOOP static void count_in_array(struct density *density, const struct point *points,
                                     size_t count) {
    enum {
        STRANDS = 8
    };
    const struct grid grid = density->grid;
    uint32_t width = array_width(density), spare = (uint32_t)cell_count(density) - 1;
    uint16_t *array = density->report_array;
    for (size_t first = 0; first < count; first += STRETCH) {
        uint32_t indexes[STRETCH], column, line;
        size_t length = MIN(count - first, STRETCH);
        for (size_t i = 0; i < length; i++)
            indexes[i] =
                grid_find(&grid, points[first + i], &column, &line) ? line * width + column : spare;
        for (size_t i = length; i < STRETCH; i++)
            indexes[i] = spare;
        for (size_t i = 0; i < STRETCH / STRANDS; i++)
            for (size_t strand = 0; strand < STRANDS; strand++) {
                uint32_t index = indexes[strand * (STRETCH / STRANDS) + i];
                if (G_UNLIKELY(++array[index] == 0))
                    carry(density, index);
            }
    }
}

const uint32_t *density_consume(struct density *density, const struct batch *batch) {
    if (density->report_array && !density->targets && !batch->weights) {
        count_in_array(density, batch->points, batch->count);
        return NULL;
    }
    const uint32_t *numbers =
        density->targets ? targets_apply(density->targets, batch, listener_of(density)) : NULL;
    if (density->recent)
        recent_consume(density->recent, batch, numbers);
    if (!keeps(density, MEASURE_REPORTS) && !keeps(density, MEASURE_TARGETS))
        return numbers;
    for (size_t first = 0; first < batch->count; first += STRETCH) {
        struct tally_entry cells[STRETCH];
        uint32_t visitors[STRETCH];
        size_t count = 0;
        for (size_t row = first; row < MIN(batch->count, first + STRETCH); row++) {
            cells[count] = (struct tally_entry){grid_locate(&density->grid, batch->points[row]), 0,
                                                batch->weights ? (int64_t)batch->weights[row] : 1};
            visitors[count] = numbers ? numbers[row] : 0;
            count += cells[count].key != CELL_NONE && visitors[count] != ID_REFUSED;
        }
        if (keeps(density, MEASURE_REPORTS))
            add_reports(density, cells, count);
        for (size_t i = 0; keeps(density, MEASURE_TARGETS) && i < count; i++) {
            size_t ahead = MIN(i + TALLY_PREFETCH_AHEAD, count - 1);
            tally_prefetch(&density->visits, cells[ahead].key, visitors[ahead]);
            tally_prefetch(&density->weights[MEASURE_TARGETS], cells[ahead].key, 0);
            count_visit(density, cells[i].key, visitors[i]);
        }
    }
    return numbers;
}

bool density_expire(struct density *density, const struct clocks *clocks) {
    if (keeps(density, MEASURE_TARGETS) || keeps(density, MEASURE_SECONDS))
        targets_keep_all(density->targets);
    bool is_due = density->targets && targets_need_expiry(density->targets, clocks);
    if (is_due)
        targets_expire(density->targets, clocks, listener_of(density));
    return is_due;
}

bool density_drain(struct density *density, struct stream_time time) {
    return density->recent && recent_drain(density->recent, time.now_ms);
}

/* Returns how many are in the grid. */
WIDE_LOOP static size_t locate_all(struct grid grid, unsigned level, const struct point *points,
                                   size_t count, struct pair *cells) {
    uint32_t columns[STRETCH], rows[STRETCH], is_inside[STRETCH];
    for (size_t i = 0; i < count; i++)
        is_inside[i] = grid_find(&grid, points[i], &columns[i], &rows[i]);
    size_t inside = 0;
    for (size_t i = 0; i < count; i++) {
        cells[inside] = (struct pair){cell_make(level, columns[i] >> level, rows[i] >> level), 1};
        inside += is_inside[i];
    }
    return inside;
}

static bool scan_targets(const struct density *density, struct density_cursor *cursor,
                         cell_visitor *visit, void *context) {
    const struct grid *grid = cursor->grid ? cursor->grid : &density->grid;
    struct point points[STRETCH];
    struct pair cells[STRETCH];
    size_t count = density->targets ? targets_count(density->targets) : 0;
    for (size_t end = MIN(count, cursor->next + SLICE_TARGETS); cursor->next < end;) {
        size_t listed = targets_list(density->targets, &cursor->next, points, STRETCH);
        visit(context, cells, locate_all(*grid, cursor->level, points, listed, cells));
    }
    return cursor->next < count;
}

static void scan_report_array(const struct density *density, cell_visitor *visit, void *context) {
    struct pair cells[STRETCH];
    size_t count = 0;
    for (uint32_t row = 0; row < density->grid.size.rows; row++)
        for (uint32_t column = 0; column < density->grid.size.columns; column++) {
            int64_t weight = density->report_array[(size_t)row * array_width(density) + column];
            cells[count] = (struct pair){cell_make(0, column, row), weight};
            if ((count += weight != 0) == STRETCH) {
                visit(context, cells, count);
                count = 0;
            }
        }
    visit(context, cells, count);
}

static void scan_weights(const struct density *density, const struct tally *weights,
                         enum measure measure, unsigned level, cell_visitor *visit, void *context) {
    if (measure == MEASURE_REPORTS && density->report_array)
        scan_report_array(density, visit, context);
    unsigned kept_level = measure == MEASURE_TARGETS ? level : 0;
    struct pair cells[STRETCH];
    size_t count = 0;
    TALLY_EACH (entry, weights) {
        if (cell_level(entry->key) != kept_level || entry->sum == 0)
            continue;
        cells[count++] = (struct pair){cell_ancestor(entry->key, level - kept_level), entry->sum};
        if (count == STRETCH) {
            visit(context, cells, count);
            count = 0;
        }
    }
    visit(context, cells, count);
}

bool density_scan_slice(const struct density *density, struct density_cursor *cursor,
                        cell_visitor *visit, void *context) {
    enum measure measure = cursor->measure;
    if (measure == MEASURE_OCCUPANCY)
        return scan_targets(density, cursor, visit, context);
    scan_weights(density,
                 density->recent ? recent_weights(density->recent, measure)
                                 : &density->weights[measure],
                 measure, cursor->level, visit, context);
    return false;
}

void density_scan(const struct density *density, enum measure measure, unsigned level,
                  cell_visitor *visit, void *context) {
    struct density_cursor cursor = {measure, level};
    while (density_scan_slice(density, &cursor, visit, context))
        continue;
}

/* Stored. Weights are pairs of a cell and a weight. Visits are rows with an id and a "cell". */
enum {
    PIECE_TARGETS = 1,
    PIECE_VISITS = 2,
    PIECE_REPORTS = 3,
    PIECE_SECONDS = 4,
    PIECE_FIELDS = 5, /* Of the targets. */
    PIECE_KEPT = 6,   /* A byte, a measure. Even a task that inherits no weights must count it. */
};

struct weight_saver {
    struct snapshot *snapshot;
    unsigned kind;
};

static void save_weights(void *context, const struct pair *cells, size_t count) {
    const struct weight_saver *saver = context;
    snapshot_add_bytes(saver->snapshot, saver->kind, REACH_ONE_TASK,
                       (struct text){(const char *)cells, count * sizeof *cells});
}

static void save_visits(const struct density *density, struct snapshot *snapshot) {
    struct builder builder;
    struct batch *batch = &builder.batch;
    table_init(&builder, PART_TRACK | PART_FIELDS, (const char *[]){"cell", NULL});
    TALLY_EACH (visit, &density->visits) {
        if (cell_level(visit->key) > 0)
            continue;
        batch->times_ms[batch->count] = TIME_NONE;
        batch->flags[batch->count] = 0;
        targets_copy_id(density->targets, (uint32_t)visit->subkey, &builder);
        builder_set(&builder, &batch->fields[0],
                    &(struct value){VALUE_DECIMAL, (int64_t)visit->key});
        if (++batch->count == BATCH_ROWS)
            table_save(&builder, snapshot, PIECE_VISITS, REACH_BY_ID);
    }
    table_save(&builder, snapshot, PIECE_VISITS, REACH_BY_ID);
    builder_destroy(&builder);
}

void density_save(const struct density *density, struct snapshot *snapshot) {
    for (enum measure measure = MEASURE_REPORTS; measure < MEASURE_COUNT; measure++) {
        uint8_t stored = (uint8_t)measure;
        if (keeps(density, measure))
            snapshot_add_bytes(snapshot, PIECE_KEPT, REACH_EVERY_TASK, BYTES_OF(stored));
    }
    if (rows_of(density))
        row_store_save(rows_of(density), snapshot, PIECE_FIELDS);
    if (density->targets)
        targets_save(density->targets, snapshot, PIECE_TARGETS);
    if (rows_of(density))
        row_store_end_save(snapshot, PIECE_FIELDS);
    if (keeps(density, MEASURE_TARGETS))
        save_visits(density, snapshot);
    if (keeps(density, MEASURE_REPORTS))
        scan_weights(density, &density->weights[MEASURE_REPORTS], MEASURE_REPORTS, 0, save_weights,
                     &(struct weight_saver){snapshot, PIECE_REPORTS});
    if (keeps(density, MEASURE_SECONDS))
        scan_weights(density, &density->weights[MEASURE_SECONDS], MEASURE_SECONDS, 0, save_weights,
                     &(struct weight_saver){snapshot, PIECE_SECONDS});
    if (density->recent)
        recent_save(density->recent, snapshot);
}

static bool restore_weights(struct density *density, enum measure measure, struct piece piece,
                            struct error *error) {
    const struct pair *cells;
    size_t count = pairs_after(piece.bytes, 0, &cells);
    for (size_t i = 0; i < count; i++) {
        if (!weight_can_be_restored(&density->grid, &density->weights[measure], cells[i]))
            return piece_refuse(piece, error);
        tally_add(&density->weights[measure], cells[i].key, 0, cells[i].value);
    }
    return true;
}

static bool restore_visits(struct density *density, struct piece piece, struct error *error) {
    const struct column *cells =
        piece.reach == REACH_BY_ID ? batch_field(piece.batch, "cell") : NULL;
    if (!cells)
        return piece_refuse(piece, error);
    const uint32_t *numbers = targets_number(density->targets, piece.batch);
    for (size_t row = 0; row < piece.batch->count; row++) {
        if (!is_finest_cell(&density->grid, cells->cells[row]))
            return piece_refuse(piece, error);
        count_visit(density, cells->cells[row], numbers[row]);
    }
    return true;
}

/* Its input has been trimmed, so a measure that was let go could never be counted again. */
static bool keep_on(struct density *density, enum measure measure, struct error *error) {
    if (measure != MEASURE_REPORTS && !density->targets)
        return error_set(error, ERROR_CONFIG,
                         "it holds targets, so the grid cannot keep only reports");
    density->measures |= 1u << measure;
    return true;
}

bool density_restore(struct density *density, struct piece piece, struct error *error) {
    if (piece.kind >= PIECE_RECENT)
        return !density->recent || recent_restore(density->recent, piece, error);
    uint8_t kept;
    switch (piece.kind) {
    case PIECE_KEPT:
        return piece_copy(piece, &kept, sizeof kept, error) &&
               (kept < MEASURE_COUNT ? keep_on(density, kept, error) : piece_refuse(piece, error));
    case PIECE_TARGETS:
        return keep_on(density, MEASURE_OCCUPANCY, error) &&
               targets_restore(density->targets, piece, error);
    case PIECE_FIELDS:
        return !rows_of(density) || row_store_restore(rows_of(density), piece) ||
               piece_refuse(piece, error);
    case PIECE_VISITS:
        return keep_on(density, MEASURE_TARGETS, error) && restore_visits(density, piece, error);
    case PIECE_REPORTS:
        return keep_on(density, MEASURE_REPORTS, error) &&
               restore_weights(density, MEASURE_REPORTS, piece, error);
    case PIECE_SECONDS:
        return keep_on(density, MEASURE_SECONDS, error) &&
               restore_weights(density, MEASURE_SECONDS, piece, error);
    default:
        return piece_refuse(piece, error);
    }
}
