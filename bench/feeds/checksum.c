#include "bench/feeds/checksum.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    GRID_SIDE = 1024
};

static bool is_occupied[GRID_SIDE * GRID_SIDE];
static int64_t nonzero, sum, moment;

int checksum_cell(double lon, double lat) {
    return (int)((lat - 20) * 32) * GRID_SIDE + (int)((lon + 128) * 16);
}

void checksum_add(int cell) {
    nonzero += !is_occupied[cell];
    is_occupied[cell] = true;
    sum++;
    moment += cell;
}

void checksum_write(int64_t records, int64_t reports) {
    (void)fprintf(stderr,
                  "{\"records\":%" PRId64 ",\"events\":%" PRId64 ",\"nonzero\":%" PRId64
                  ",\"sum\":%" PRId64 ",\"moment\":%" PRId64 "}\n",
                  records, reports, nonzero, sum, moment);
}
