#include "formats/features.h"

#include "core/time.h"
#include "formats/file_reader.h"
#include "formats/geometry.h"
#include "geo/geodesy.h"
#include "geo/mend.h"

#include <poll.h>

enum {
    MOST_WARNINGS = 20,
};

static struct shape *read_shape(const struct batch *batch, const struct column *geometries,
                                size_t row, bool *was_open, struct error *error) {
    if (geometries && geometries->tags[row] == VALUE_JSON)
        return geometry_parse(heap_text(batch, geometries->cells[row]), was_open, error);
    if ((batch->parts & PART_POINT) && point_is_set(batch->points[row]))
        return shape_from_point(batch->points[row]);
    error_set(error, ERROR_INPUT, "it has no geometry");
    return NULL;
}

struct shape *shape_of_row(const struct batch *batch, const struct column *geometries, size_t row,
                           struct error *error) {
    return read_shape(batch, geometries, row, &(bool){false}, error);
}

struct feature_reader {
    struct feature_visitor visitor;
    const char *source_name;
    struct mender *mender;
    struct recall *recall;
    struct file_reader *file;
    struct file_cursor cursor;
    struct arrival arrival;
    struct builder kept;
    size_t rows_seen, rows_kept, warnings;
    struct error failure, first_rejection;
};

static void say(const struct feature_reader *reader, const char *message) {
    if (reader->visitor.warnings)
        g_ptr_array_add(reader->visitor.warnings,
                        g_strdup_printf("%s: %s", reader->source_name, message));
    else
        log_line("%s: %s", reader->source_name, message);
}

/* What is said of the whole file has no place, and is never held back. */
static void warn(void *context, const char *place, const char *cause) {
    struct feature_reader *reader = context;
    if (*place && reader->warnings++ >= MOST_WARNINGS)
        return;
    g_autofree char *message = g_strconcat(place, *place ? ": " : "", cause, NULL);
    g_autofree char *valid = g_utf8_make_valid(message, -1);
    say(reader, valid);
}

static void reject(void *context, enum loss loss, const char *place, const char *cause,
                   struct text record) {
    struct feature_reader *reader = context;
    (void)loss, (void)record;
    if (!reader->first_rejection.kind)
        error_set(&reader->first_rejection, ERROR_INPUT, "%s: %s: %s", reader->source_name, place,
                  cause);
    if (reader->visitor.is_strict && !reader->failure.kind)
        reader->failure = reader->first_rejection;
    g_autofree char *outcome = g_strconcat(cause, "; it is left out", NULL);
    if (!reader->visitor.is_strict)
        warn(reader, place, outcome);
}

/* Such as `feature 3 ("depot")`. The caller frees it. */
static char *name_row(const struct feature_reader *reader, const struct batch *batch, size_t row) {
    static const char *const naming_fields[] = {"name", "source_id", "NAME", "Name"};
    struct value name = column_value(batch, &batch->ids, row);
    for (size_t i = 0; i < G_N_ELEMENTS(naming_fields) && value_is_missing(&name); i++) {
        const struct column *column = batch_field(batch, naming_fields[i]);
        name = column ? column_value(batch, column, row) : name;
    }
    char number[DECIMAL_TEXT_BYTES];
    if (value_is_decimal(&name))
        name.text = value_spell_decimal(&name, number);
    return name.text.length == 0 ? g_strdup_printf("feature %zu", reader->rows_seen + row)
                                 : g_strdup_printf("feature %zu (\"%.*s\")",
                                                   reader->rows_seen + row, TEXT_QUOTE(name.text));
}

/* NULL if the row is rejected. */
static struct shape *mend_row(struct feature_reader *reader, const struct batch *batch,
                              const struct column *geometries, size_t row, bool *has_changed) {
    struct error problem;
    struct mending mending = {0};
    bool was_open = false;
    struct shape *shape = read_shape(batch, geometries, row, &was_open, &problem);
    if (shape && !mender_mend(reader->mender, &shape, &mending, &problem))
        g_clear_pointer(&shape, shape_free);
    *has_changed = was_open || mending.has_changed;
    if (shape && !was_open && !*mending.invalidity && !mending.has_long_edge)
        return shape;
    g_autofree char *place = name_row(reader, batch, row);
    g_autofree char *repair = g_strconcat("repaired: ", mending.invalidity, NULL);
    if (!shape)
        reject(reader, LOSS_BAD_POSITION, place, problem.message, text_of(""));
    if (shape && was_open)
        warn(reader, place, OPEN_RING_WARNING);
    if (shape && *mending.invalidity)
        warn(reader, place, repair);
    if (shape && mending.has_long_edge)
        warn(
            reader, place,
            "an edge is longer than 180 degrees, and is read as going the long way round; to cross "
            "the antimeridian, split it there");
    return shape;
}

static void replace_geometry(struct builder *builder, size_t row, const struct shape *shape) {
    g_autoptr(GString) geojson = g_string_new(NULL);
    size_t column = builder_field(builder, GEOMETRY_FIELD);
    shape_write_geojson(geojson, shape);
    builder->batch.fields[column].cells[row] = builder_store(builder, buffer_text(geojson));
    if (shape->type == SHAPE_POINT)
        builder->batch.points[row] =
            point_from_degrees(shape->positions->lon, shape->positions->lat);
}

static void take_batch(void *context, const struct batch *batch) {
    struct feature_reader *reader = context;
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    g_autofree struct shape **shapes = g_new(struct shape *, batch->count);
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    g_autofree bool *have_changed = g_new(bool, batch->count);
    size_t count = 0;
    for (uint32_t row = 0; row < batch->count && !reader->failure.kind; row++)
        if ((shapes[count] = mend_row(reader, batch, geometries, row, &have_changed[count])))
            rows[count++] = row;
    reader->rows_seen += batch->count;
    reader->rows_kept += count;
    builder_refill(&reader->kept, batch, rows, 0, count);
    for (size_t i = 0; i < count; i++)
        if (reader->failure.kind)
            shape_free(shapes[i]);
        else if (have_changed[i])
            replace_geometry(&reader->kept, i, shapes[i]);
    struct error refusal = {0};
    if (count > 0 && !reader->failure.kind &&
        !reader->visitor.visit(reader->visitor.context, &reader->kept.batch, shapes, &refusal))
        reader->failure = refusal;
}

struct feature_reader *feature_reader_new(struct source *source, const struct read_options *options,
                                          struct feature_visitor visitor) {
    struct feature_reader *reader = g_new(struct feature_reader, 1);
    *reader = (struct feature_reader){visitor, source_name(source), mender_new(), recall_new(),
                                      .arrival = {.time_ms = TIME_NONE}};
    struct reading reading = {options, PART_REPORT, .recall = reader->recall,
                              .output = {reader, take_batch, reject, reader_ignore_loss, warn},
                              .wants_features = true};
    reader->file = file_reader_new(source, FILE_STORED, &reading);
    builder_init(&reader->kept, PART_REPORT, 1);
    return reader;
}

bool feature_reader_step(struct feature_reader *reader) {
    struct file_reader *file = reader->file;
    struct error error;
    enum file_outcome outcome = file_reader_take(file, &reader->cursor, &error);
    if (outcome == FILE_BLOCK) {
        file_reader_parse(file, &reader->arrival);
    } else if (outcome == FILE_WAITING) {
        poll(&(struct pollfd){source_descriptor(file_reader_source(file)), POLLIN}, 1,
             (int)file_reader_timeout_ms(file));
    } else if (outcome == FILE_FAILED) {
        if (error.kind != ERROR_IO)
            error_prefix(&error, "%s", reader->source_name);
        reader->failure = error;
    }
    return outcome != FILE_ENDED && !reader->failure.kind;
}

bool feature_reader_finish(struct feature_reader *reader, struct error *error) {
    if (!reader->failure.kind && reader->rows_kept == 0)
        reader->failure = reader->first_rejection;
    if (reader->warnings > MOST_WARNINGS) {
        g_autofree char *rest =
            g_strdup_printf("%zu more warnings are not shown", reader->warnings - MOST_WARNINGS);
        say(reader, rest);
    }
    file_reader_free(reader->file);
    builder_destroy(&reader->kept);
    mender_free(reader->mender);
    recall_free(reader->recall);
    bool has_failed = reader->failure.kind;
    if (has_failed)
        *error = reader->failure;
    g_free(reader);
    return !has_failed;
}

bool features_read(struct source *source, const struct read_options *options,
                   struct feature_visitor visitor, struct error *error) {
    struct feature_reader *reader = feature_reader_new(source, options, visitor);
    while (feature_reader_step(reader))
        continue;
    return feature_reader_finish(reader, error);
}
