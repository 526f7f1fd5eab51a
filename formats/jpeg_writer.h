/* JPEG images through libjpeg, some rows at a time. */
#pragma once

#include "formats/png_writer.h"

#define JPEG_MEDIA_TYPE "image/jpeg"

struct jpeg_writer;

/* The picture must have no palette and at most 65,500 pixels a side, and its pixels must outlive
 * the writer. Alpha is left out. */
struct jpeg_writer *jpeg_writer_new(const struct picture *picture);
void jpeg_writer_free(struct jpeg_writer *writer); /* NULL is allowed. */

/* Takes about so many more pixels. After the last it appends the whole file, and returns true. */
bool jpeg_writer_write(struct jpeg_writer *writer, size_t pixels, GString *out);
