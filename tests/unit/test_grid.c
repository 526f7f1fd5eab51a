#include "geo/tiles.h"
#include "support.h"

#define DEGREES(west, south, east, north)                                                          \
    { (west) * DEGREE_E7, (south)*DEGREE_E7, (east)*DEGREE_E7, (north)*DEGREE_E7 }

/* From 1 to `most`, with every order of magnitude as likely. */
static int64_t random_magnitude(GRand *random, int64_t most) {
    int64_t bound = most >> g_rand_int_range(random, 0, (int)g_bit_storage(most));
    return g_rand_int_range(random, 0, 8) == 0 ? bound : random_between(random, 1, bound);
}

static int32_t wrapped(int64_t lon_e7) {
    return (int32_t)(lon_e7 > LON_MAX_E7 ? lon_e7 - FULL_CIRCLE_E7 : lon_e7);
}

static struct box random_box(GRand *random) {
    int64_t width = random_magnitude(random, FULL_CIRCLE_E7);
    int64_t height = random_magnitude(random, 2 * (int64_t)LAT_MAX_E7);
    int64_t west =
        width == FULL_CIRCLE_E7 ? -LON_MAX_E7 : random_between(random, -LON_MAX_E7, LON_MAX_E7 - 1);
    int64_t south = random_between(random, -LAT_MAX_E7, LAT_MAX_E7 - height);
    return (struct box){(int32_t)west, (int32_t)south, wrapped(west + width),
                        (int32_t)(south + height)};
}

static struct grid_size random_size(GRand *random, int64_t most) {
    uint32_t columns = (uint32_t)random_magnitude(random, most);
    return (struct grid_size){columns, (uint32_t)random_magnitude(random, most)};
}

/* On or just before the edge of a cell, where rounding would show. */
static int64_t offset_near_edge(GRand *random, int64_t span, uint32_t cells) {
    int64_t edge = (span * random_between(random, 0, cells) + cells - 1) / cells;
    return MAX(0, edge - 1) + (edge > 0 && g_rand_boolean(random));
}

static uint32_t divided(int64_t offset, int64_t span, uint32_t cells) {
    return offset == span ? cells - 1 : (uint32_t)((__int128)offset * cells / span);
}

static struct point point_in(struct box box, int64_t east, int64_t north) {
    return (struct point){wrapped(box.west_e7 + east), (int32_t)(box.south_e7 + north)};
}

static void test_cells_equal_exact_division(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        struct box area = random_box(random);
        struct grid_size size = random_size(random, LIMIT_GRID_SIDE);
        struct grid grid = grid_make(area, size);
        int64_t width = box_width_e7(area), height = box_height_e7(area);
        for (int i = 0; i < 50; i++) {
            int64_t east = offset_near_edge(random, width, size.columns);
            int64_t north = offset_near_edge(random, height, size.rows);
            grid_cell cell = grid_locate(&grid, point_in(area, east, north));
            assert_int_equal(cell_column(cell), divided(east, width, size.columns));
            assert_int_equal(cell_row(cell), divided(north, height, size.rows));
        }
        assert_int_equal(grid_locate(&grid, point_in(area, 0, -1)), CELL_NONE);
        assert_int_equal(grid_locate(&grid, point_in(area, 0, height + 1)), CELL_NONE);
        if (width < FULL_CIRCLE_E7 - 1)
            assert_int_equal(grid_locate(&grid, point_in(area, width + 1, 0)), CELL_NONE);
    }
}

static void test_tiles_of_the_live_grid(void **state) {
    (void)state;
    static const struct {
        const char *name;
        struct box view;
        struct grid_size most;
        struct tile_range range;
    } cases[] = {
        {"the world", DEGREES(-180, -90, 180, 90), {256, 128}, {12, 0, 0, 4, 2, 4}},
        {"one cell too narrow", DEGREES(-180, -90, 180, 90), {255, 128}, {13, 0, 0, 2, 1, 2}},
        {"one cell too low", DEGREES(-180, -90, 180, 90), {256, 127}, {13, 0, 0, 2, 1, 2}},
        {"a single cell", DEGREES(-180, -90, 180, 90), {1, 1}, {20, 0, 0, 1, 1, 1}},
        {"short of 180", DEGREES(100, 10, 179, 80), {64, 64}, {12, 3, 1, 1, 1, 4}},
        {"across 180", DEGREES(170, -10, -170, 10), {256, 256}, {8, 62, 14, 4, 4, 64}},
        {"nearly right round", DEGREES(10, -90, 9, 90), {256, 128}, {12, 0, 0, 4, 2, 4}},
    };
    struct grid grid = grid_make(BOX_WORLD, (struct grid_size){1 << 20, 1 << 19});
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct tile_range got = tiles_covering(&grid, cases[i].view, cases[i].most);
        if (memcmp(&got, &cases[i].range, sizeof got) != 0)
            fail_msg("%s: level %u, %u x %u from %u, %u", cases[i].name, got.level, got.columns,
                     got.rows, got.first_column, got.first_row);
    }
}

static size_t times_listed(const struct tile_range *range, grid_cell cell) {
    size_t count = 0;
    for (size_t i = 0; i < (size_t)range->columns * range->rows; i++)
        count += tile_range_at(range, i) == tile_of(cell_ancestor(cell, range->level));
    return count;
}

static void test_a_few_tiles_cover_every_point_in_view_once(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    size_t points_in_grid = 0;
    for (int round = 0; round < 100000; round++) {
        struct grid grid = grid_make(round % 3 ? random_box(random) : BOX_WORLD,
                                     random_size(random, LIMIT_GRID_SIDE));
        struct box view = round % 5 ? random_box(random) : grid.area;
        struct grid_size most = random_size(random, 1024);
        struct tile_range range = tiles_covering(&grid, view, most);
        assert_in_range(range.columns, 0, most.columns / TILE_SIDE + 3);
        assert_in_range(range.rows, 0, most.rows / TILE_SIDE + 3);
        for (int i = 0; i < 8; i++) {
            int64_t east = offset_near_edge(random, box_width_e7(view), 3);
            int64_t north = offset_near_edge(random, box_height_e7(view), 3);
            grid_cell cell = grid_locate(&grid, point_in(view, east, north));
            points_in_grid += cell != CELL_NONE;
            if (cell != CELL_NONE && times_listed(&range, cell) != 1)
                fail_msg("round %d: listed %zu times", round, times_listed(&range, cell));
        }
    }
    assert_true(points_in_grid > 100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cells_equal_exact_division),
        cmocka_unit_test(test_tiles_of_the_live_grid),
        cmocka_unit_test(test_a_few_tiles_cover_every_point_in_view_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
