/* usage: join_features points|shapes LEFT RIGHT THREADS REPEATS
 *
 * Times the join bolt's matcher with both sides in memory, and prints its best repeat as JSON.
 * Points are CSV of lon,lat under a header. Each repeat starts with new matchers. An index grows as
 * it is searched, so for points it is first grown on other, random ones, which is timed apart. */
#include "bench/clients/helper.h"
#include "bolts/join/matcher.h"
#include "geo/geodesy.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    GROWING_POINTS = 1 << 20,
    SHAPES_PER_TURN = 256,
};

struct job {
    const GArray *points; /* Or else there are shapes. */
    const struct right_side *shapes, *right;
    int next_turn;
};

struct worker {
    struct job *job;
    struct matcher *matcher;
    uint64_t matches, index_sum;
    GThread *thread;
};

static struct right_side *load(const char *path) {
    struct error error;
    struct right_side *side =
        right_side_load(&(struct right_options){path, .prefix = ""}, false, &error);
    if (!side)
        errx(1, "%s", error.message);
    return side;
}

static GArray *read_points(const char *path) {
    g_autofree char *text = NULL;
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct point));
    if (!g_file_get_contents(path, &text, NULL, NULL))
        errx(1, "cannot read %s", path);
    for (char *at = strchr(text, '\n'); at && at[1];) {
        double lon = g_ascii_strtod(at + 1, &at);
        struct point point = point_from_degrees(lon, g_ascii_strtod(at + 1, &at));
        g_array_append_val(points, point);
    }
    return points;
}

static GArray *random_points(void) {
    GArray *points = g_array_new(FALSE, FALSE, sizeof(struct point));
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    while (points->len < GROWING_POINTS) {
        struct point point = {g_rand_int_range(random, -LON_MAX_E7, LON_MAX_E7),
                              g_rand_int_range(random, -LAT_MAX_E7, LAT_MAX_E7)};
        g_array_append_val(points, point);
    }
    return points;
}

/* Returns the next row. */
static size_t match(struct worker *worker, size_t row, size_t end, struct matches *matches) {
    const struct job *job = worker->job;
    struct error error;
    if (job->points)
        return matcher_match_points(worker->matcher, (void *)job->points->data, row, end, matches);
    if (!matcher_match_shape(worker->matcher, right_feature(job->shapes, row)->shape, row, matches,
                             &error))
        errx(1, "shape %zu: %s", row, error.message);
    return row + 1;
}

static void *work(void *pointer) {
    struct worker *worker = pointer;
    struct job *job = worker->job;
    size_t count = job->points ? job->points->len : right_count(job->shapes);
    size_t turn_rows = job->points ? BATCH_ROWS : SHAPES_PER_TURN;
    struct matches matches = {0};
    uint64_t match_count = 0, index_sum = 0;
    if (!worker->matcher)
        worker->matcher = matcher_new(job->right, (struct match_rule){PREDICATE_INTERSECTS});
    for (size_t row; (row = turn_rows * (size_t)g_atomic_int_add(&job->next_turn, 1)) < count;)
        for (size_t end = MIN(row + turn_rows, count); row < end; matches.count = 0) {
            row = match(worker, row, end, &matches);
            match_count += matches.count;
            for (size_t i = 0; i < matches.count; i++)
                index_sum += matches.features[i];
        }
    worker->matches = match_count;
    worker->index_sum = index_sum;
    matches_destroy(&matches);
    return NULL;
}

static double time_job_s(struct job job, struct worker *workers, int threads) {
    double start_s = steady_s();
    for (int i = 0; i < threads; i++) {
        workers[i].job = &job;
        workers[i].thread = g_thread_new("join", work, &workers[i]);
    }
    for (int i = 0; i < threads; i++)
        g_thread_join(workers[i].thread);
    return steady_s() - start_s;
}

int main(int count, char **arguments) {
    if (count != 6)
        errx(2, "usage: join_features points|shapes LEFT RIGHT THREADS REPEATS");
    bool has_points = strcmp(arguments[1], "points") == 0;
    int threads = integer_argument(arguments[4], 1, 1024);
    g_autoptr(GArray) points = has_points ? read_points(arguments[2]) : NULL;
    g_autoptr(GArray) others = random_points();
    struct right_side *shapes = has_points ? NULL : load(arguments[2]), *right = load(arguments[3]);
    double best_s = INFINITY, index_s = INFINITY;
    uint64_t matches = 0, index_sum = 0;
    for (int repeat = integer_argument(arguments[5], 1, 100); repeat > 0; repeat--) {
        g_autofree struct worker *workers = g_new0(struct worker, threads);
        index_s =
            fmin(index_s,
                 has_points ? time_job_s((struct job){others, NULL, right}, workers, threads) : 0);
        best_s = fmin(best_s, time_job_s((struct job){points, shapes, right}, workers, threads));
        matches = index_sum = 0;
        for (int i = 0; i < threads; i++) {
            matches += workers[i].matches;
            index_sum += workers[i].index_sum;
            matcher_free(workers[i].matcher);
        }
    }
    printf("{\"seconds\":%.6f,\"index_seconds\":%.6f,\"matches\":%" PRIu64 ",\"index_sum\":%" PRIu64
           "}\n",
           best_s, index_s, matches, index_sum);
    right_side_free(shapes);
    right_side_free(right);
    return 0;
}
