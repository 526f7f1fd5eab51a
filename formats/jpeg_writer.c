#include "formats/jpeg_writer.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum {
    QUALITY = 90
};

struct jpeg_writer {
    struct picture picture;
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors; /* Only a lack of memory is one, and that ends the process. */
    unsigned char *file;
    unsigned long file_bytes;
};

struct jpeg_writer *jpeg_writer_new(const struct picture *picture) {
    struct jpeg_writer *writer = g_new0(struct jpeg_writer, 1);
    struct jpeg_compress_struct *jpeg = &writer->jpeg;
    writer->picture = *picture;
    jpeg->err = jpeg_std_error(&writer->errors);
    jpeg_create_compress(jpeg);
    jpeg_mem_dest(jpeg, &writer->file, &writer->file_bytes);
    jpeg->image_width = picture->width;
    jpeg->image_height = picture->height;
    jpeg->input_components = sizeof(struct colour);
    jpeg->in_color_space = JCS_EXT_RGBX;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, QUALITY, TRUE);
    /* Thin lines would lose their colour to subsampling. */
    jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(jpeg, TRUE);
    return writer;
}

void jpeg_writer_free(struct jpeg_writer *writer) {
    if (!writer)
        return;
    writer->jpeg.dest->term_destination(&writer->jpeg); /* Until then, `file` may be stale. */
    jpeg_destroy_compress(&writer->jpeg);
    free(writer->file);
    g_free(writer);
}

bool jpeg_writer_write(struct jpeg_writer *writer, size_t pixels, GString *out) {
    const struct picture *picture = &writer->picture;
    struct jpeg_compress_struct *jpeg = &writer->jpeg;
    size_t end = MIN(picture->height, jpeg->next_scanline + pixels / picture->width + 1);
    while (jpeg->next_scanline < end) {
        JSAMPROW row = (JSAMPROW)picture->pixels + jpeg->next_scanline * picture->stride_bytes;
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    if (end < picture->height)
        return false;
    jpeg_finish_compress(jpeg);
    buffer_append(out, (struct text){(const char *)writer->file, writer->file_bytes});
    return true;
}
