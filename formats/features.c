#include "formats/features.h"

#include "core/time.h"
#include "formats/file_reader.h"
#include "formats/writers.h"

#include <poll.h>

struct shape *shape_of_row(const struct batch *batch, const struct column *geometries, size_t row,
                           struct error *error) {
    if (geometries && geometries->tags[row] == VALUE_JSON)
        return shape_parse_geojson(heap_text(batch, geometries->cells[row]), error);
    if ((batch->parts & PART_POINT) && point_is_set(batch->points[row]))
        return shape_from_point(batch->points[row]);
    error_set(error, ERROR_INPUT, "it has no geometry");
    return NULL;
}

struct reader {
    struct feature_visitor visitor;
    struct error failure;
};

static void take_batch(void *context, const struct batch *batch) {
    struct reader *reader = context;
    g_autofree struct shape **shapes = g_new0(struct shape *, batch->count);
    for (size_t row = 0; row < batch->count && !reader->failure.kind; row++)
        shapes[row] =
            shape_of_row(batch, batch_field(batch, GEOMETRY_FIELD), row, &reader->failure);
    if (!reader->failure.kind)
        reader->visitor.visit(reader->visitor.context, batch, shapes, &reader->failure);
}

static void reject(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record) {
    (void)loss, (void)record;
    error_set(&((struct reader *)context)->failure, ERROR_INPUT, "%s: %s", place, cause);
}

static void pass_over(void *context, enum loss loss) {
    (void)context, (void)loss;
}

bool features_read(struct source *source, const struct read_options *options,
                   struct feature_visitor visitor, struct error *error) {
    struct reader reader = {visitor};
    struct reading reading = {options, PART_REPORT, .recall = recall_new(),
                              .output = {&reader, take_batch, reject, pass_over}};
    struct file_reader *file = file_reader_new(source, FILE_STORED, &reading);
    struct file_cursor cursor = {0};
    struct arrival arrival = {.time_ms = TIME_NONE};
    for (enum file_outcome outcome;
         !reader.failure.kind && (outcome = file_reader_take(file, &cursor, error)) != FILE_ENDED;)
        if (outcome == FILE_BLOCK)
            file_reader_parse(file, &arrival);
        else if (outcome == FILE_WAITING)
            poll(&(struct pollfd){source_descriptor(source), POLLIN}, 1,
                 (int)file_reader_timeout_ms(file));
        else
            reader.failure = *error;
    file_reader_free(file);
    recall_free(reading.recall);
    *error = reader.failure;
    return !reader.failure.kind;
}

void features_write(GString *out, const struct batch *batch, size_t written) {
    geojson_write(out, batch, written);
}
