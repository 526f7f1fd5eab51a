#include "geo/z_curve.h"

#include <glib.h>

enum {
    FEWEST_WORTH_SPLITTING = 8
};

/* The bits of the first dimension. */
static const uint64_t first_bits[] = {
    [2] = UINT64_C(0x1555555555555555), [3] = UINT64_C(0x1249249249249249)};

bool z_cell(double value, double least, double most, unsigned bits, uint32_t *cell) {
    uint32_t cells = UINT32_C(1) << bits;
    *cell = value >= most   ? cells - 1
            : value > least ? MIN((uint32_t)((value - least) * (cells / (most - least))), cells - 1)
                            : 0;
    return value >= least && value <= most;
}

static uint64_t spread_by_2(uint64_t bits) {
    bits = (bits | bits << 16) & UINT64_C(0x00007fff0000ffff);
    bits = (bits | bits << 8) & UINT64_C(0x00ff00ff00ff00ff);
    bits = (bits | bits << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    bits = (bits | bits << 2) & UINT64_C(0x3333333333333333);
    return (bits | bits << 1) & first_bits[2];
}

static uint64_t spread_by_3(uint64_t bits) {
    bits &= (1 << Z3_BITS) - 1;
    bits = (bits | bits << 32) & UINT64_C(0x001f00000000ffff);
    bits = (bits | bits << 16) & UINT64_C(0x001f0000ff0000ff);
    bits = (bits | bits << 8) & UINT64_C(0x100f00f00f00f00f);
    bits = (bits | bits << 4) & UINT64_C(0x10c30c30c30c30c3);
    return (bits | bits << 2) & first_bits[3];
}

uint64_t z2_from_cells(uint32_t x, uint32_t y) {
    return spread_by_2(x) | spread_by_2(y) << 1;
}

uint64_t z3_from_cells(uint32_t x, uint32_t y, uint32_t t) {
    return spread_by_3(x) | spread_by_3(y) << 1 | spread_by_3(t) << 2;
}

static void locate(struct point point, unsigned bits, uint32_t *x, uint32_t *y) {
    z_cell(point.lon_e7, -LON_MAX_E7, LON_MAX_E7, bits, x);
    z_cell(point.lat_e7, -LAT_MAX_E7, LAT_MAX_E7, bits, y);
}

uint64_t z2_of(struct point point) {
    uint32_t x, y;
    locate(point, Z2_BITS, &x, &y);
    return z2_from_cells(x, y);
}

uint64_t z3_of(struct point point, int64_t of_week_ms) {
    uint32_t x, y, t;
    int64_t whole_s = of_week_ms / SECOND_MS;
    locate(point, Z3_BITS, &x, &y);
    z_cell((double)whole_s, 0, (double)WEEK_MS / SECOND_MS, Z3_BITS, &t);
    return z3_from_cells(x, y, t);
}

bool z_box_holds(struct z_box box, uint64_t z) {
    bool holds = true;
    for (unsigned dimension = 0; dimension < box.dimensions; dimension++) {
        uint64_t bits = first_bits[box.dimensions] << dimension;
        holds &= ((z & bits) >= (box.least & bits)) & ((z & bits) <= (box.most & bits));
    }
    return holds;
}

/* Halves the box at each bit in which its corners differ, and keeps the half that z is on. */
void z_box_split(struct z_box box, uint64_t z, uint64_t *litmax, uint64_t *bigmin) {
    *litmax = *bigmin = 0;
    for (uint64_t differing; (differing = (box.least ^ box.most) | (box.least ^ z));) {
        unsigned place = 63 - (unsigned)__builtin_clzll(differing);
        uint64_t bit = UINT64_C(1) << place,
                 lower = first_bits[box.dimensions] << place % box.dimensions & (bit - 1);
        if ((box.least & bit) == (box.most & bit)) {
            *(z & bit ? litmax : bigmin) = z & bit ? box.most : box.least;
            return;
        }
        uint64_t low_half_most = (box.most & ~bit) | lower,
                 high_half_least = (box.least | bit) & ~lower;
        if (z & bit) {
            *litmax = low_half_most;
            box.least = high_half_least;
        } else {
            *bigmin = high_half_least;
            box.most = low_half_most;
        }
    }
}

/* Only values from `least` to `most` can be in the box. */
static void search(struct z_box box, const struct z_list *list, size_t first, size_t end,
                   uint64_t least, uint64_t most) {
    while (end - first >= FEWEST_WORTH_SPLITTING) {
        size_t middle = first + (end - first) / 2;
        uint64_t z = list->value_at(list->context, middle), litmax = z, bigmin = z;
        if (z > most) {
            end = middle;
            continue;
        }
        first = z < least ? middle + 1 : first;
        if (z < least)
            continue;
        bool holds = z_box_holds(box, z);
        if (!holds)
            z_box_split(box, z, &litmax, &bigmin);
        if (litmax >= least)
            search(box, list, first, middle, least, litmax);
        if (holds)
            list->visit(list->context, middle);
        if (bigmin > most)
            return;
        first = middle + 1;
        least = bigmin;
    }
    for (; first < end; first++)
        if (z_box_holds(box, list->value_at(list->context, first)))
            list->visit(list->context, first);
}

void z_search(struct z_box box, const struct z_list *list) {
    search(box, list, 0, list->count, box.least, box.most);
}
