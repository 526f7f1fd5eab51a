#include "geo/z_curve.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

static uint64_t z_of_cells(unsigned dimensions, const uint32_t cells[3]) {
    return dimensions == 2 ? z2_from_cells(cells[0], cells[1])
                           : z3_from_cells(cells[0], cells[1], cells[2]);
}

static void test_the_values_in_geomesas_tests(void **state) {
    (void)state;
    static const struct {
        uint32_t x, y;
        uint64_t z;
    } flat[] = {{1, 0, 1},  {2, 0, 4},    {3, 0, 5},  {0, 1, 2},  {0, 2, 8},  {0, 3, 10},
                {5, 3, 27}, {10, 5, 102}, {4, 7, 58}, {2, 2, 12}, {3, 6, 45}, {5, 1, 19}};
    for (size_t i = 0; i < G_N_ELEMENTS(flat); i++)
        assert_int_equal(z2_from_cells(flat[i].x, flat[i].y), flat[i].z);
    assert_int_equal(z3_from_cells(1, 0, 0), 1);
    assert_int_equal(z3_from_cells(0, 1, 0), 2);
    assert_int_equal(z3_from_cells(0, 0, 1), 4);
    assert_int_equal(z3_from_cells(1, 1, 1), 7);
    assert_int_equal(z3_from_cells(INT32_MAX, 0, 0), z3_from_cells(2097151, 0, 0));
}

static void test_each_bit_has_its_place_or_none(void **state) {
    (void)state;
    for (unsigned dimensions = 2; dimensions <= 3; dimensions++)
        for (unsigned dimension = 0; dimension < dimensions; dimension++)
            for (unsigned bit = 0; bit < 32; bit++) {
                uint32_t cells[3] = {0};
                cells[dimension] = UINT32_C(1) << bit;
                assert_int_equal(z_of_cells(dimensions, cells),
                                 bit < (dimensions == 2 ? Z2_BITS : Z3_BITS)
                                     ? UINT64_C(1) << (dimensions * bit + dimension)
                                     : 0);
            }
}

static uint32_t cell_of(double value, double least, double most, unsigned bits) {
    uint32_t cell;
    assert_true(z_cell(value, least, most, bits, &cell));
    return cell;
}

/* Worked out from GeoMesa's rules. */
static void test_keys_of_places_and_times(void **state) {
    (void)state;
    static const struct {
        double lon, lat;
        int64_t time_s, week, offset_s;
        uint32_t cells[3];
        uint64_t z3, z2;
    } cases[] = {
        {-180, -90, 0, 0, 0, {0, 0, 0}, 0, 0},
        {0,
         0,
         302400,
         0,
         302400,
         {1048576, 1048576, 1048576},
         8070450532247928832,
         3458764513820540928},
        {180,
         90,
         604799,
         0,
         604799,
         {2097151, 2097151, 2097148},
         9223372036854775771,
         4611686018427387903},
        {0, 0, 604800, 1, 0, {1048576, 1048576, 0}, 3458764513820540928, 3458764513820540928},
        {9.2295455933,
         45.8189849854,
         1533101250,
         2534,
         538050,
         {1102342, 1582405, 1865695},
         9007260078702086638,
         4036793590669257258},
        {-74.07157,
         40.64409,
         1593475200,
         2634,
         432000,
         {617077, 1522113, 1497965},
         7184250680798779719,
         2788269589987834118},
        {138.58261,
         -34.91354,
         1518933651,
         2511,
         280851,
         {1855878, 641803, 973854},
         2261612255204363642,
         2101800812638000091},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        double lon = cases[i].lon, lat = cases[i].lat;
        struct point point = {(int32_t)lround(lon * 1e7), (int32_t)lround(lat * 1e7)};
        int32_t week = week_of(cases[i].time_s * SECOND_MS);
        int64_t of_week_ms = cases[i].time_s * SECOND_MS - week_start_ms(week);
        assert_int_equal(week, cases[i].week);
        assert_int_equal(of_week_ms, cases[i].offset_s * SECOND_MS);
        assert_int_equal(cell_of(lon, -180, 180, Z3_BITS), cases[i].cells[0]);
        assert_int_equal(cell_of(lat, -90, 90, Z3_BITS), cases[i].cells[1]);
        assert_int_equal(cell_of((double)cases[i].offset_s, 0, 604800, Z3_BITS), cases[i].cells[2]);
        assert_int_equal(z_of_cells(3, cases[i].cells), cases[i].z3);
        assert_int_equal(z3_of(point, of_week_ms), cases[i].z3);
        assert_int_equal(z3_of(point, of_week_ms + 999), cases[i].z3);
        assert_int_equal(
            z2_from_cells(cell_of(lon, -180, 180, Z2_BITS), cell_of(lat, -90, 90, Z2_BITS)),
            cases[i].z2);
        /* A Z2 cell is so small that rounding a position may leave it. */
        if (point.lon_e7 / 1e7 == lon)
            assert_int_equal(z2_of(point), cases[i].z2);
    }
}

static void test_weeks_before_1970_are_negative(void **state) {
    (void)state;
    assert_int_equal(week_of(-1), -1);
    assert_int_equal(week_of(-WEEK_MS), -1);
    assert_int_equal(week_of(-WEEK_MS - 1), -2);
    assert_in_range(TIME_MIN_MS - week_start_ms(week_of(TIME_MIN_MS)), 0, WEEK_MS - 1);
    assert_in_range(TIME_MAX_MS - week_start_ms(week_of(TIME_MAX_MS)), 0, WEEK_MS - 1);
}

static void test_a_value_out_of_range_is_refused_and_gets_the_nearest_cell(void **state) {
    (void)state;
    static const struct {
        double value, least, most;
        uint32_t cell;
    } cases[] = {{-180.1, -180, 180, 0}, {180.1, -180, 180, 2097151},
                 {-90.1, -90, 90, 0},    {90.1, -90, 90, 2097151},
                 {-1, 0, 604800, 0},     {604801, 0, 604800, 2097151},
                 {NAN, -90, 90, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint32_t cell;
        assert_false(z_cell(cases[i].value, cases[i].least, cases[i].most, Z3_BITS, &cell));
        assert_int_equal(cell, cases[i].cell);
    }
}

static void assert_splits(struct z_box box, uint64_t z, uint64_t litmax, uint64_t bigmin) {
    uint64_t below, above;
    z_box_split(box, z, &below, &above);
    assert_int_equal(below, litmax);
    assert_int_equal(above, bigmin);
}

static void test_the_boxes_in_geomesas_tests(void **state) {
    (void)state;
    static const uint64_t ranges[][3][2] = {
        [2] = {{12, 15}, {36, 39}, {44, 45}}, [3] = {{24, 27}, {136, 139}, {152, 153}}};
    assert_splits((struct z_box){2, 27, 102}, 58, 55, 74);
    assert_splits((struct z_box){2, 12, 45}, 19, 15, 36);
    for (unsigned dimensions = 2; dimensions <= 3; dimensions++) {
#define Z(x, y) z_of_cells(dimensions, (uint32_t[3]){x, y})
        struct z_box box = {dimensions, Z(2, 2), Z(3, 6)};
        assert_splits(box, Z(5, 1), Z(3, 3), Z(2, 4));
        assert_splits(box, Z(1, 7), Z(3, 5), Z(2, 6));
#undef Z
        assert_int_equal(box.most - box.least + 1, dimensions == 3 ? 130 : 34);
        for (uint64_t z = 0; z < 512; z++) {
            bool is_in_range = false;
            for (size_t i = 0; i < 3; i++)
                is_in_range |= z >= ranges[dimensions][i][0] && z <= ranges[dimensions][i][1];
            assert_int_equal(z_box_holds(box, z), is_in_range);
        }
    }
}

enum {
    MOST_PLACES = 2000
};

struct place {
    uint64_t z;
    uint32_t cells[3];
};

struct places {
    struct place all[MOST_PLACES];
    size_t visited[MOST_PLACES], visit_count, look_count;
};

static int compare_places(const void *left, const void *right) {
    const struct place *a = left, *b = right;
    return (a->z > b->z) - (a->z < b->z);
}

static uint64_t value_at(void *context, size_t index) {
    struct places *places = context;
    places->look_count++;
    return places->all[index].z;
}

static void visit(void *context, size_t index) {
    struct places *places = context;
    assert_true(places->visit_count < MOST_PLACES);
    places->visited[places->visit_count++] = index;
}

/* Within `span` cells of `first` in each dimension. */
static struct place some_place(GRand *random, unsigned dimensions, int64_t first, int64_t span) {
    struct place place = {0};
    for (unsigned i = 0; i < dimensions; i++)
        place.cells[i] = (uint32_t)random_between(random, first, first + span - 1);
    place.z = z_of_cells(dimensions, place.cells);
    return place;
}

/* Returns how many values it looked at. */
static size_t assert_finds(struct places *places, size_t count, unsigned dimensions, struct place a,
                           struct place b) {
    uint32_t least[3], most[3];
    size_t found = 0;
    for (size_t i = 0; i < 3; i++) {
        least[i] = MIN(a.cells[i], b.cells[i]);
        most[i] = MAX(a.cells[i], b.cells[i]);
    }
    qsort(places->all, count, sizeof *places->all, compare_places);
    places->visit_count = places->look_count = 0;
    z_search(
        (struct z_box){dimensions, z_of_cells(dimensions, least), z_of_cells(dimensions, most)},
        &(struct z_list){places, count, value_at, visit});
    for (size_t index = 0; index < count; index++) {
        bool is_inside = true;
        for (size_t i = 0; i < 3; i++)
            is_inside &=
                places->all[index].cells[i] >= least[i] && places->all[index].cells[i] <= most[i];
        if (is_inside)
            assert_int_equal(places->visited[found++], index);
    }
    assert_int_equal(places->visit_count, found);
    return places->look_count;
}

/* Small spans give many equal values. They lie at both ends of the curve and across its middle. */
static void test_a_search_finds_what_a_scan_does(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree struct places *places = g_new0(struct places, 1);
    for (unsigned round = 0; round < 3000; round++) {
        unsigned dimensions = 2 + round % 2, bits = dimensions == 2 ? Z2_BITS : Z3_BITS;
        int64_t span = INT64_C(1) << random_between(random, 0, round % 5 ? 5 : bits);
        int64_t first = ((INT64_C(1) << bits) - span) * (round % 3) / 2;
        size_t count = (size_t)random_between(random, 0, round % 7 ? 100 : MOST_PLACES);
        for (size_t i = 0; i < count; i++)
            places->all[i] = some_place(random, dimensions, first, span);
        struct place corner = some_place(random, dimensions, first, span);
        assert_finds(places, count, dimensions, corner,
                     some_place(random, dimensions, first, span));
    }
}

static void test_a_small_box_across_the_middle_looks_at_few_values(void **state) {
    (void)state;
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autofree struct places *places = g_new0(struct places, 1);
    for (size_t i = 0; i < MOST_PLACES; i++)
        places->all[i] = some_place(random, 3, 0, 1024);
    assert_in_range(assert_finds(places, MOST_PLACES, 3, (struct place){.cells = {480, 480, 480}},
                                 (struct place){.cells = {540, 540, 540}}),
                    1, MOST_PLACES / 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_values_in_geomesas_tests),
        cmocka_unit_test(test_each_bit_has_its_place_or_none),
        cmocka_unit_test(test_keys_of_places_and_times),
        cmocka_unit_test(test_weeks_before_1970_are_negative),
        cmocka_unit_test(test_a_value_out_of_range_is_refused_and_gets_the_nearest_cell),
        cmocka_unit_test(test_the_boxes_in_geomesas_tests),
        cmocka_unit_test(test_a_search_finds_what_a_scan_does),
        cmocka_unit_test(test_a_small_box_across_the_middle_looks_at_few_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
