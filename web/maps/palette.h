/* The colours of maps. */
#pragma once

#include "formats/png_writer.h"
#include "formats/ramp.h"

#define COLOUR_WHITE ((struct colour){255, 255, 255, 255})

struct colour colour_over(struct colour top, struct colour bottom);

/* For a canvas's pixels: marks of that colour in a dark casing, and a tint inside polygons. */
void palette_of_ink(struct colour colour, struct colour *palette);
/* The ramp, but that its first entry is for empty cells. */
void palette_of_heat(struct colour palette[RAMP_COLOURS]);

/* Lays the rows `first` to `end` of a picture that has a palette over as many of `colours`. */
void picture_lay_over(const struct picture *picture, size_t first, size_t end,
                      struct colour *colours);
