/* PNG images through libpng, some rows at a time. It prefers speed to size. */
#pragma once

#include "core/error.h"
#include "core/text.h"

#define PNG_MEDIA_TYPE "image/png"

/* sRGB, not multiplied by its alpha. */
struct colour {
    uint8_t red, green, blue, alpha;
};

struct picture {
    uint32_t width, height;
    size_t stride_bytes;
    const uint8_t *pixels;        /* From the top. Each is an index, or a struct colour. */
    const struct colour *palette; /* NULL if the pixels are colours. */
    unsigned colour_count;
    bool repeats_rows; /* Most are the same as the one above. */
};

struct png_writer;

/* What the picture points to must outlive it. */
struct png_writer *png_writer_new(const struct picture *picture);
void png_writer_free(struct png_writer *writer); /* NULL is allowed. */

/* Appends about so many more pixels, and after the last of them the end of the file. */
bool png_writer_write(struct png_writer *writer, size_t pixels, GString *out, struct error *error);
bool png_writer_is_finished(const struct png_writer *writer);

/* All at once. */
bool picture_write_png(const struct picture *picture, GString *out, struct error *error);
