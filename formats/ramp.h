/* The one colour ramp of every heatmap. Its lightness rises evenly, so it also reads in grey and
 * with any colour blindness. */
#pragma once

#include <stdint.h>

enum {
    RAMP_COLOURS = 256
};

/* From cold to hot, as sRGB. */
void ramp_fill(uint8_t colours[RAMP_COLOURS][3]);

/* The least of 1, 2 and 5 times a power of ten that is at least `weight`. */
int64_t ramp_round_peak(int64_t weight);

/* The index of a weight's colour, on a logarithmic scale that ends at `peak`. */
unsigned ramp_index(double weight, double peak);
