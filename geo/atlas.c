#include "geo/atlas.h"

#include "geo/quadtree.h"

enum {
    SMALLEST_BITS = 4,
    MARGIN_E7 = 2,
    FEW_HITS = 2,
    MANY_HITS = 64, /* These are mostly small figures, which are quick to share out. */
    FEW_TO_PASS_OVER = 6,
    FEWEST_WORTH_EXPECTING = 4096, /* Fewer figures stay in the cache. */
    FIRST_PATIENCE = 24,
    MANY_REMOVALS =
        64, /* In a row. Each costs a scan of the root, so it is better to start again. */
    SPARE_BYTES = 64 << 20,
    BYTES_PER_FIGURE = 512,
};

/* A cell that has split keeps its hits, for searches that are as large as itself. */
struct cell {
    int32_t children; /* The index of the first; or, negated, how often it has been searched. */
    uint32_t count;
    union {
        atlas_hit few[FEW_HITS];
        atlas_hit *many; /* With room for a power of two. */
    };
};

struct entry {
    struct figure figure;
    uint64_t search; /* The last that listed it. */
};

struct atlas {
    GArray *cells, *entries, *free_numbers;
    struct box *boxes; /* The figures', packed, since most are only ever passed over. */
    size_t bytes;      /* That splitting has taken. */
    int32_t patience;
    size_t removals; /* Since the last search. Beyond many, the cells are out of date. */
    uint64_t search;
    atlas_hit *found;
    size_t found_count;
};

#define ROOT ((struct square){0, ROOT_BITS, INT32_MIN, INT32_MIN})

static inline struct cell *cell_at(const struct atlas *atlas, uint32_t index) {
    return &g_array_index(atlas->cells, struct cell, index);
}

static inline struct entry *entry_at(const struct atlas *atlas, uint32_t number) {
    return &g_array_index(atlas->entries, struct entry, number);
}

static inline atlas_hit *hits_of(struct cell *cell) {
    return cell->count <= FEW_HITS ? cell->few : cell->many;
}

struct atlas *atlas_new(void) {
    struct atlas *atlas = g_new(struct atlas, 1);
    *atlas =
        (struct atlas){g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct cell)), 1),
                       g_array_new(FALSE, FALSE, sizeof(struct entry)),
                       g_array_new(FALSE, FALSE, sizeof(uint32_t)), .patience = FIRST_PATIENCE};
    return atlas;
}

static void keep_first_cells(struct atlas *atlas, guint count) {
    for (guint i = count; i < atlas->cells->len; i++)
        if (cell_at(atlas, i)->count > FEW_HITS)
            g_free(cell_at(atlas, i)->many);
    g_array_set_size(atlas->cells, count);
}

void atlas_free(struct atlas *atlas) {
    if (!atlas)
        return;
    for (guint number = 0; number < atlas->entries->len; number++)
        figure_destroy(atlas_figure(atlas, number));
    keep_first_cells(atlas, 0);
    g_array_unref(atlas->cells);
    g_array_unref(atlas->entries);
    g_array_unref(atlas->free_numbers);
    g_free(atlas->found);
    g_free(atlas->boxes);
    g_free(atlas);
}

struct figure *atlas_figure(struct atlas *atlas, uint32_t number) {
    return &entry_at(atlas, number)->figure;
}

static void add_hit(struct cell *cell, atlas_hit hit) {
    if (cell->count == FEW_HITS)
        cell->many = memcpy(g_new(atlas_hit, 2 * FEW_HITS), cell->few, sizeof cell->few);
    else if (cell->count > FEW_HITS && (cell->count & (cell->count - 1)) == 0)
        cell->many = g_renew(atlas_hit, cell->many, 2 * (size_t)cell->count);
    cell->count++;
    hits_of(cell)[cell->count - 1] = hit;
}

static bool remove_hit(struct cell *cell, uint32_t number) {
    atlas_hit *hits = hits_of(cell);
    size_t at = 0;
    while (at < cell->count && hit_number(hits[at]) != number)
        at++;
    if (at == cell->count)
        return false;
    hits[at] = hits[--cell->count];
    if (cell->count == FEW_HITS) {
        memcpy(cell->few, hits, sizeof cell->few);
        g_free(hits);
    }
    return true;
}

/* The children that a box meets. */
struct range {
    int first_column, last_column, first_row, last_row;
};

static inline struct range range_of(struct square square, struct box box, int spare_e7) {
    unsigned bits = square.bits - FAN_BITS;
    bool goes_round = box.west_e7 > box.east_e7;
    return (struct range){
        goes_round ? 0 : (int)CLAMP((box.west_e7 - spare_e7 - square.west_e7) >> bits, 0, FAN),
        goes_round ? FAN - 1
                   : (int)CLAMP((box.east_e7 + spare_e7 - square.west_e7) >> bits, -1, FAN - 1),
        (int)CLAMP((box.south_e7 - spare_e7 - square.south_e7) >> bits, 0, FAN),
        (int)CLAMP((box.north_e7 + spare_e7 - square.south_e7) >> bits, -1, FAN - 1)};
}

static inline struct square child_of(const struct atlas *atlas, struct square square, int column,
                                     int row) {
    unsigned bits = square.bits - FAN_BITS;
    return (struct square){(uint32_t)(cell_at(atlas, square.index)->children + row * FAN + column),
                           bits, square.west_e7 + ((int64_t)column << bits),
                           square.south_e7 + ((int64_t)row << bits)};
}

static enum location locate_square(struct figure *figure, struct square square) {
    struct envelope envelope = square_envelope(square, MARGIN_E7);
    return envelope.west > envelope.east || envelope.south > envelope.north
               ? LOCATION_OUTSIDE
               : figure_locate_envelope(figure, envelope);
}

/* Hands a hit of a cell that has split down to all that are below it. */
static void hand_down(struct atlas *atlas, struct square square, atlas_hit hit) {
    struct figure *figure = atlas_figure(atlas, hit_number(hit));
    struct box box = atlas->boxes[hit_number(hit)];
    struct range range = range_of(square, box, 1);
    int64_t child_e7 = (int64_t)1 << (square.bits - FAN_BITS);
    bool is_large = box_width_e7(box) > 2 * child_e7 || box_height_e7(box) > 2 * child_e7 ||
                    box.west_e7 > box.east_e7;
    for (int row = range.first_row; row <= range.last_row; row++)
        for (int column = range.first_column; column <= range.last_column; column++) {
            struct square child = child_of(atlas, square, column, row);
            enum location location = hit_covers(hit) ? LOCATION_INSIDE
                                     : is_large      ? locate_square(figure, child)
                                                     : LOCATION_ANY;
            if (location == LOCATION_OUTSIDE)
                continue;
            add_hit(cell_at(atlas, child.index), hit | (location == LOCATION_INSIDE));
            if (cell_at(atlas, child.index)->children > 0)
                hand_down(atlas, child, hit | (location == LOCATION_INSIDE));
        }
}

static void list_figure(struct atlas *atlas, uint32_t number) {
    const struct shape *shape = atlas_figure(atlas, number)->shape;
    if (!shape || shape->envelope.west > shape->envelope.east)
        return;
    add_hit(cell_at(atlas, 0), number << 1);
    if (cell_at(atlas, 0)->children > 0)
        hand_down(atlas, ROOT, number << 1);
}

uint32_t atlas_add(struct atlas *atlas, const struct shape *shape, double radius_m) {
    GArray *free_numbers = atlas->free_numbers;
    uint32_t number = free_numbers->len
                          ? g_array_index(free_numbers, uint32_t, free_numbers->len - 1)
                          : atlas->entries->len;
    if (free_numbers->len)
        g_array_set_size(free_numbers, free_numbers->len - 1);
    else if ((g_array_set_size(atlas->entries, number + 1)->len & number) == 0) {
        atlas->found = g_renew(atlas_hit, atlas->found, 2 * (size_t)atlas->entries->len);
        atlas->boxes = g_renew(struct box, atlas->boxes, 2 * (size_t)atlas->entries->len);
    }
    *entry_at(atlas, number) = (struct entry){figure_make(shape, radius_m)};
    atlas->boxes[number] = atlas_figure(atlas, number)->box;
    if (atlas->removals <= MANY_REMOVALS)
        list_figure(atlas, number);
    return number;
}

static void remove_below(struct atlas *atlas, struct cell *cell, uint32_t number) {
    if (!remove_hit(cell, number) || cell->children <= 0)
        return;
    for (int i = 0; i < FAN * FAN; i++)
        remove_below(atlas, cell_at(atlas, (uint32_t)(cell->children + i)), number);
}

void atlas_remove(struct atlas *atlas, uint32_t number) {
    if (++atlas->removals <= MANY_REMOVALS)
        remove_below(atlas, cell_at(atlas, 0), number);
    figure_destroy(atlas_figure(atlas, number));
    atlas_figure(atlas, number)->shape = NULL;
    g_array_append_val(atlas->free_numbers, number);
}

static void split(struct atlas *atlas, struct square square) {
    guint first = atlas->cells->len;
    struct cell *cell = &g_array_index(g_array_set_size(atlas->cells, first + FAN * FAN),
                                       struct cell, square.index);
    cell->children = (int32_t)first;
    for (size_t i = 0; i < cell->count; i++)
        hand_down(atlas, square, hits_of(cell)[i]);
    for (guint i = first; i < atlas->cells->len; i++)
        atlas->bytes += sizeof *cell + (cell_at(atlas, i)->count > FEW_HITS
                                            ? 2 * sizeof(atlas_hit) * cell_at(atlas, i)->count
                                            : 0);
}

/* Notes a search of a cell that has not split. True if it has split now. */
static inline bool warm_up(struct atlas *atlas, struct square square) {
    struct cell *cell = cell_at(atlas, square.index);
    const atlas_hit *hits = hits_of(cell);
    size_t doubts = 0;
    for (size_t i = 0; i < cell->count; i++)
        doubts += !hit_covers(hits[i]);
    if (doubts == 0 || square.bits <= SMALLEST_BITS ||
        -(cell->children -= doubts > MANY_HITS ? FIRST_PATIENCE / 4 : 1) < atlas->patience)
        return false;
    split(atlas, square);
    return true;
}

static void start_again(struct atlas *atlas) {
    keep_first_cells(atlas, 0);
    g_array_set_size(atlas->cells, 1);
    atlas->bytes = 0;
    for (guint number = 0; number < atlas->entries->len; number++)
        list_figure(atlas, number);
}

/* If memory is used up, what was searched long ago may be of no use now. It starts again, and
 * splits less readily. */
static inline void begin_search(struct atlas *atlas) {
    bool is_full = atlas->bytes >= SPARE_BYTES + (size_t)BYTES_PER_FIGURE * atlas->entries->len;
    if (G_UNLIKELY(is_full))
        atlas->patience = MIN(2 * atlas->patience, 1 << 16);
    if (G_UNLIKELY(is_full || atlas->removals > MANY_REMOVALS))
        start_again(atlas);
    atlas->removals = 0;
}

/* The last cell below the square that holds a point and has at least so many bits. */
static inline struct square descend(const struct atlas *atlas, struct square square,
                                    struct point point, unsigned fewest_bits) {
    uint32_t index = square.index;
    unsigned bits = square.bits;
    for (int32_t children;
         (children = cell_at(atlas, index)->children) > 0 && bits >= fewest_bits + FAN_BITS;) {
        bits -= FAN_BITS;
        index = (uint32_t)children + quadtree_child(point, bits);
    }
    return square_around(point, index, bits);
}

size_t atlas_find_point(struct atlas *atlas, struct point point, const atlas_hit **hits) {
    struct square square = ROOT;
    begin_search(atlas);
    do
        square = descend(atlas, square, point, 0);
    while (warm_up(atlas, square));
    *hits = hits_of(cell_at(atlas, square.index));
    return cell_at(atlas, square.index)->count;
}

/* All points go down a level at a time, with no branch that depends on one of them. */
static inline void descend_together(const struct atlas *atlas, const struct point *points,
                                    size_t count, uint32_t *numbers) {
    const struct cell *cells = cell_at(atlas, 0);
    memset(numbers, 0, count * sizeof *numbers);
    uint16_t sinking[ATLAS_MOST_POINTS];
    size_t left = cells->children > 0 ? count : 0;
    for (size_t i = 0; i < left; i++)
        sinking[i] = (uint16_t)i;
    for (unsigned bits = ROOT_BITS - FAN_BITS; left > 0; bits -= FAN_BITS) {
        size_t kept = 0;
        for (size_t at = 0; at < left; at++) {
            size_t i = sinking[kept] = sinking[at];
            numbers[i] = (uint32_t)cells[numbers[i]].children + quadtree_child(points[i], bits);
            kept += cells[numbers[i]].children > 0;
        }
        left = kept;
    }
}

void atlas_expect(struct atlas *atlas, const struct point *points, size_t count) {
    uint32_t cells[ATLAS_EXPECTED];
    if (atlas->entries->len < FEWEST_WORTH_EXPECTING)
        return;
    descend_together(atlas, points, count, cells);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(hits_of(cell_at(atlas, cells[i])));
    for (size_t i = 0; i < count; i++) {
        struct cell *cell = cell_at(atlas, cells[i]);
        for (const atlas_hit *hit = hits_of(cell),
                             *end = hit + MIN(cell->count, 2 * FEW_TO_PASS_OVER);
             hit < end; hit++) {
            __builtin_prefetch(&atlas->boxes[hit_number(*hit)]);
            __builtin_prefetch(&entry_at(atlas, hit_number(*hit))->figure.kind);
            __builtin_prefetch(&entry_at(atlas, hit_number(*hit))->search);
        }
    }
}

void atlas_settle_points(struct atlas *atlas, const struct point *points, size_t count,
                         uint32_t *numbers) {
    begin_search(atlas);
    descend_together(atlas, points, count, numbers);
    for (size_t i = 0; i < count; i++) {
        const struct cell *cell = cell_at(atlas, numbers[i]);
        uint32_t is_covered = (cell->count == 1) & hit_covers(cell->few[0]);
        numbers[i] = (hit_number(cell->few[0]) | (is_covered - 1)) - (cell->count > is_covered);
    }
}

static inline bool may_meet(struct box figure, struct box box) {
    bool from_west = figure.west_e7 <= box.east_e7 + 1, to_east = figure.east_e7 >= box.west_e7 - 1;
    return (figure.west_e7 > figure.east_e7 ? from_west | to_east : from_west & to_east) &
           (figure.south_e7 <= box.north_e7 + 1) & (figure.north_e7 >= box.south_e7 - 1);
}

static void take_hits(struct atlas *atlas, struct cell *cell, struct box box, bool is_whole) {
    for (const atlas_hit *hit = hits_of(cell), *end = hit + cell->count; hit < end; hit++) {
        if (is_whole) {
            atlas->found[atlas->found_count] = *hit;
            atlas->found_count +=
                (unsigned)hit_covers(*hit) | may_meet(atlas->boxes[hit_number(*hit)], box);
        } else if (may_meet(atlas->boxes[hit_number(*hit)], box) &&
                   entry_at(atlas, hit_number(*hit))->search != atlas->search) {
            atlas->found[atlas->found_count++] = *hit & ~1u;
            entry_at(atlas, hit_number(*hit))->search = atlas->search;
        }
    }
}

/* Going into several children costs more than passing over a few hits. */
static inline bool goes_below(struct atlas *atlas, struct square square, int64_t size_e7) {
    const struct cell *cell = cell_at(atlas, square.index);
    unsigned spare_bits = cell->count <= FEW_TO_PASS_OVER ? 2 * FAN_BITS + 1 : FAN_BITS;
    return cell->children > 0 ? size_e7 << (spare_bits - 1) >> square.bits == 0
                              : size_e7 << spare_bits >> square.bits == 0 && warm_up(atlas, square);
}

static void gather(struct atlas *atlas, struct square square, struct box box, int64_t size_e7,
                   bool is_whole) {
    if (!goes_below(atlas, square, size_e7)) {
        take_hits(atlas, cell_at(atlas, square.index), box, is_whole);
        return;
    }
    struct range range = range_of(square, box, 0);
    is_whole &= range.first_column == range.last_column && range.first_row == range.last_row;
    for (int row = range.first_row; row <= range.last_row; row++)
        for (int column = range.first_column; column <= range.last_column; column++)
            gather(atlas, child_of(atlas, square, column, row), box, size_e7, is_whole);
}

size_t atlas_find(struct atlas *atlas, struct box box, const atlas_hit **hits) {
    begin_search(atlas);
    atlas->search++;
    atlas->found_count = 0;
    uint32_t differing = (uint32_t)((box.west_e7 ^ box.east_e7) | (box.south_e7 ^ box.north_e7));
    gather(atlas,
           descend(atlas, ROOT, (struct point){box.west_e7, box.south_e7},
                   differing ? g_bit_storage(differing) : 0),
           box, MAX(box.east_e7 - (int64_t)box.west_e7, box.north_e7 - (int64_t)box.south_e7),
           true);
    *hits = atlas->found;
    return atlas->found_count;
}
