/* The few GeoTIFF tags are set here, since libgeotiff would load PROJ at every start. */
#include "formats/geotiff.h"

#include "core/value.h"

#include <stdio.h>
#include <tiffio.h>

enum {
    STRIP_BYTES = 256 << 10,
    TAG_PIXEL_SCALE = 33550,
    TAG_TIE_POINT = 33922,
    TAG_GEO_KEYS = 34735,
    TAG_NO_DATA = 42113,
};

/* The end of a string, as a file that is only written. */
struct memory_file {
    GString *out;
    size_t start, offset;
};

static toff_t file_size(thandle_t handle) {
    const struct memory_file *file = handle;
    return file->out->len - file->start;
}

static tmsize_t file_write(thandle_t handle, void *bytes, tmsize_t count) {
    struct memory_file *file = handle;
    while (file_size(file) < file->offset)
        g_string_append_c(file->out, 0);
    g_string_overwrite_len(file->out, file->start + file->offset, bytes, count);
    file->offset += (size_t)count;
    return count;
}

static tmsize_t file_read(thandle_t handle, void *bytes, tmsize_t count) {
    (void)handle, (void)bytes, (void)count;
    return -1;
}

static toff_t file_seek(thandle_t handle, toff_t offset, int whence) {
    struct memory_file *file = handle;
    return file->offset = offset + (whence == SEEK_END   ? file_size(file)
                                    : whence == SEEK_CUR ? file->offset
                                                         : 0);
}

static int file_close(thandle_t handle) {
    (void)handle;
    return 0;
}

static bool add_tags(TIFF *tiff) {
    static const TIFFFieldInfo tags[] = {
        {TAG_PIXEL_SCALE, TIFF_VARIABLE, TIFF_VARIABLE, TIFF_DOUBLE, FIELD_CUSTOM, 1, 1, "Scale"},
        {TAG_TIE_POINT, TIFF_VARIABLE, TIFF_VARIABLE, TIFF_DOUBLE, FIELD_CUSTOM, 1, 1, "Tie"},
        {TAG_GEO_KEYS, TIFF_VARIABLE, TIFF_VARIABLE, TIFF_SHORT, FIELD_CUSTOM, 1, 1, "Keys"},
        {TAG_NO_DATA, TIFF_VARIABLE, TIFF_VARIABLE, TIFF_ASCII, FIELD_CUSTOM, 1, 0, "NoData"},
    };
    return TIFFMergeFieldInfo(tiff, tags, G_N_ELEMENTS(tags)) == 0;
}

static bool set_place(TIFF *tiff, struct box area, struct grid_size size) {
    static const uint16_t keys[][4] = {
        {1, 1, 0, 3},       /* The version, and how many follow. */
        {1024, 0, 1, 2},    /* The model is geographic. */
        {1025, 0, 1, 1},    /* A pixel is an area. */
        {2048, 0, 1, 4326}, /* WGS 84. */
    };
    double scale[3] = {(double)box_width_e7(area) / ((double)size.columns * DEGREE_E7),
                       (double)box_height_e7(area) / ((double)size.rows * DEGREE_E7)};
    double corner[6] = {
        [3] = (double)area.west_e7 / DEGREE_E7, [4] = (double)area.north_e7 / DEGREE_E7};
    return TIFFSetField(tiff, TAG_PIXEL_SCALE, (int)G_N_ELEMENTS(scale), scale) &&
           TIFFSetField(tiff, TAG_TIE_POINT, (int)G_N_ELEMENTS(corner), corner) &&
           TIFFSetField(tiff, TAG_GEO_KEYS, (int)(sizeof keys / sizeof **keys), keys);
}

struct layout {
    struct grid_size size;
    bool is_real;
    double unit; /* The weight of 1. */
    size_t sample_bytes;
    uint32_t strip_lines;
};

static struct layout choose_layout(const GArray *cells, enum measure measure,
                                   struct grid_size size) {
    bool is_real = measure_places(measure) > 0;
    for (guint i = 0; i < cells->len; i++)
        is_real |= g_array_index(cells, struct pair, i).value > UINT32_MAX;
    size_t sample_bytes = is_real ? sizeof(double) : sizeof(uint32_t);
    return (struct layout){
        size, is_real, (double)powers_of_ten[measure_places(measure)], sample_bytes,
        (uint32_t)CLAMP(STRIP_BYTES / (size.columns * sample_bytes), 1, size.rows)};
}

static bool set_layout(TIFF *tiff, const struct layout *layout) {
    return TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, layout->size.columns) &&
           TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, layout->size.rows) &&
           TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, layout->strip_lines) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, 1) &&
           TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, (int)layout->sample_bytes * CHAR_BIT) &&
           TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT,
                        layout->is_real ? SAMPLEFORMAT_IEEEFP : SAMPLEFORMAT_UINT) &&
           TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK) &&
           TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) &&
           TIFFSetField(tiff, TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE) &&
           TIFFSetField(tiff, TIFFTAG_ZIPQUALITY, 1);
}

/* The cells are in order from the south, so they are taken from the end. */
static bool write_strips(TIFF *tiff, const GArray *cells, const struct layout *layout) {
    struct grid_size size = layout->size;
    g_autofree void *samples = g_malloc_n(layout->strip_lines, size.columns * layout->sample_bytes);
    guint left = cells->len;
    for (uint32_t top = 0; top < size.rows; top += layout->strip_lines) {
        uint32_t lines = MIN(layout->strip_lines, size.rows - top);
        size_t bytes = layout->sample_bytes * size.columns * lines;
        memset(samples, 0, bytes);
        for (; left > 0; left--) {
            struct pair cell = g_array_index(cells, struct pair, left - 1);
            size_t line = size.rows - 1 - cell_row(cell.key) - top,
                   at = line * size.columns + cell_column(cell.key);
            if (line >= lines)
                break;
            if (layout->is_real)
                ((double *)samples)[at] = (double)cell.value / layout->unit;
            else
                ((uint32_t *)samples)[at] = (uint32_t)cell.value;
        }
        if (TIFFWriteEncodedStrip(tiff, top / layout->strip_lines, samples, (tmsize_t)bytes) < 0)
            return false;
    }
    return true;
}

bool geotiff_write(GString *out, const struct geotiff *image, struct error *error) {
    struct memory_file file = {out, out->len};
    struct layout layout = choose_layout(image->cells, image->measure, image->size);
    TIFF *tiff = TIFFClientOpen("GeoTIFF", "w", &file, file_read, file_write, file_seek, file_close,
                                file_size, NULL, NULL);
    bool is_written = tiff && add_tags(tiff) && set_layout(tiff, &layout) &&
                      set_place(tiff, image->area, image->size) &&
                      (!image->hides_zero || TIFFSetField(tiff, TAG_NO_DATA, "0")) &&
                      TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, measure_names[image->measure]) &&
                      write_strips(tiff, image->cells, &layout) && TIFFFlush(tiff);
    if (tiff)
        TIFFClose(tiff);
    return is_written || error_set(error, ERROR_IO, "cannot make a GeoTIFF");
}
