/* The index of strides beside a plain list, on seeded boxes. */
#include "geo/stride_index.h"
#include "tests/unit/support.h"

enum {
    BOX_COUNT = 6000,
    KEPT_MS = 2000,
};

/* Most are small, on any side of the globe. A few are vast, long, or from a fast clock. */
static struct swept_box random_box(GRand *random, int64_t now_ms) {
    int64_t last_ms = now_ms + (random_between(random, 0, 2000) ? 0 : 3 * KEPT_MS);
    int64_t span_ms = random_between(random, 0, random_between(random, 0, 20) ? 300 : KEPT_MS);
    int64_t reach = SWEPT_RADIUS >> random_between(random, 0, 20);
    struct swept_box box = {last_ms - (now_ms / 1000 % 2 ? span_ms : 0), last_ms};
    for (int axis = 0; axis < 3; axis++) {
        int64_t middle = random_between(random, -SWEPT_RADIUS, SWEPT_RADIUS);
        box.low[axis] = (int32_t)(middle - reach);
        box.high[axis] = (int32_t)(middle + reach);
    }
    return box;
}

static bool count_visit(void *context, void *owner) {
    (void)context;
    ++*(int *)owner;
    return true;
}

static void test_a_search_visits_each_box_that_overlaps_once(void **state) {
    (void)state;
    static struct swept_box boxes[BOX_COUNT];
    static int visits[BOX_COUNT];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct stride_index *index = stride_index_new();
    size_t found = 0;
    for (int now_ms = 0; now_ms < BOX_COUNT; now_ms++) {
        boxes[now_ms] = random_box(random, now_ms);
        stride_index_search(index, &boxes[now_ms], count_visit, NULL);
        for (int i = 0; i < now_ms; i++) {
            if (visits[i] != swept_boxes_overlap(&boxes[i], &boxes[now_ms]))
                fail_msg("box %d visits box %d %d times", now_ms, i, visits[i]);
            found += (size_t)visits[i];
            visits[i] = 0;
        }
        stride_index_add(index, &boxes[now_ms], &visits[now_ms]);
        if (now_ms % 100 == 0)
            stride_index_drop(index, now_ms - KEPT_MS);
    }
    assert_true(found > BOX_COUNT);
    stride_index_free(index);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_search_visits_each_box_that_overlaps_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
