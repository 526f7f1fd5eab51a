#include "sim/outlet.h"

#include "core/builder.h"
#include "formats/packed.h"
#include "formats/writers.h"
#include "io/output.h"
#include "io/queue_writer.h"
#include "sim/stop.h"

#include <unistd.h>

enum {
    WRITE_BYTES = 128 << 10,
    SPEED_PLACES = 1,
    HEADING_PLACES = 1,
    FULL_TURN_TENTHS = 3600,
};

enum field {
    FIELD_ALTITUDE,
    FIELD_SPEED,
    FIELD_HEADING,
    FIELD_END,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {"alt", "speed", "heading", "end"};

struct outlet {
    struct output *output; /* One of these two. */
    struct queue_writer *queue;
    bool is_packed;
    struct builder builder;
    GString *encoded;
};

bool destination_parse(const char *text, void *value, struct error *error) {
    struct destination *destination = value;
    *destination = (struct destination){0};
    if (redis_is_url(text))
        return queue_writer_parse(text, &destination->queue, error);
    destination->path = g_intern_string(text);
    return (*text && !strstr(text, "://")) ||
           error_set(error, ERROR_CONFIG, "must be a file, - or a redis:// URL");
}

static bool gives_up(void *context) {
    (void)context;
    return stop_is_requested();
}

static void encode_packed(GString *out, const struct batch *batch) {
    packed_append(out, batch, PART_REPORT);
}

/* With no line feed at its end, an entry of one report is a plain JSON document. */
static void encode_lines(GString *out, const struct batch *batch) {
    jsonl_write(out, batch);
    g_string_truncate(out, out->len - 1);
}

struct outlet *outlet_open(const struct outlet_options *options, bool is_live,
                           struct error *error) {
    const char *path = options->to.path;
    struct outlet *outlet = g_new0(struct outlet, 1);
    outlet->is_packed = options->format == OUTLET_AUTO ? path && g_str_has_suffix(path, ".packed")
                                                       : options->format == OUTLET_PACKED;
    outlet->encoded = g_string_new(NULL);
    builder_init(&outlet->builder, PART_REPORT, (size_t)options->batch_rows);
    for (int field = 0; field < FIELD_COUNT; field++)
        builder_field(&outlet->builder, field_names[field]);

    if (!path)
        outlet->queue =
            queue_writer_open(&options->to.queue, outlet->is_packed ? encode_packed : encode_lines,
                              (struct queue_patience){.gives_up = gives_up}, error);
    else if (outlet->is_packed && strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        error_set(error, ERROR_CONFIG, "packed batches are binary: give --to, or redirect them");
    else
        outlet->output =
            is_live ? output_open_growing(path, false, error) : output_open(path, error);
    if (outlet->queue || outlet->output)
        return outlet;
    outlet_free(outlet);
    return NULL;
}

void outlet_free(struct outlet *outlet) {
    if (!outlet)
        return;
    output_free(outlet->output);
    queue_writer_close(outlet->queue);
    builder_destroy(&outlet->builder);
    g_string_free(outlet->encoded, TRUE);
    g_free(outlet);
}

static bool write_batch(struct outlet *outlet, const struct batch *batch, struct error *error) {
    GString *encoded = outlet->encoded;
    (outlet->is_packed ? encode_packed : jsonl_write)(encoded, batch);
    return encoded->len < WRITE_BYTES || output_drain(outlet->output, encoded, error);
}

static bool send_batch(struct outlet *outlet, struct error *error) {
    const struct batch *batch = &outlet->builder.batch;
    bool sent = outlet->queue ? queue_writer_add(outlet->queue, batch, error)
                              : write_batch(outlet, batch, error);
    builder_clear(&outlet->builder);
    return sent;
}

/* Of a number that is not negative. llround() would be a call per field. */
static int64_t rounded_digits(double number, unsigned places) {
    return (int64_t)(number * (double)powers_of_ten[places] + 0.5);
}

static inline void set_field(struct builder *builder, enum field field, struct value value) {
    builder_set(builder, &builder->batch.fields[field], &value);
}

bool outlet_add(struct outlet *outlet, const struct report *report, struct error *error) {
    struct builder *builder = &outlet->builder;
    struct batch *batch = &builder->batch;
    const struct flight_state *state = &report->state;
    struct value id = value_text(report->id);
    int64_t speed = rounded_digits(state->speed_mps, SPEED_PLACES);
    int64_t heading = rounded_digits(state->heading_degrees, HEADING_PLACES) % FULL_TURN_TENTHS;

    builder_set(builder, &batch->ids, &id);
    batch->times_ms[batch->count] = report->time_ms;
    batch->points[batch->count] = state->point;
    batch->flags[batch->count] = report->is_end ? REPORT_END : 0;
    set_field(builder, FIELD_ALTITUDE, value_decimal(rounded_digits(state->altitude_m, 0), 0));
    set_field(builder, FIELD_SPEED, value_decimal(speed, SPEED_PLACES));
    set_field(builder, FIELD_HEADING, value_decimal(heading, HEADING_PLACES));
    if (report->is_end)
        set_field(builder, FIELD_END, (struct value){.tag = VALUE_BOOLEAN, .number = true});
    return ++batch->count < builder->capacity || send_batch(outlet, error);
}

bool outlet_flush(struct outlet *outlet, struct error *error) {
    if (outlet->builder.batch.count > 0 && !send_batch(outlet, error))
        return false;
    return outlet->queue ? queue_writer_flush(outlet->queue, error)
                         : output_drain(outlet->output, outlet->encoded, error);
}

bool outlet_finish(struct outlet *outlet, struct error *error) {
    if (!outlet_flush(outlet, error))
        return false;
    if (outlet->queue)
        queue_writer_retire(outlet->queue);
    return outlet->queue || output_finish(outlet->output, error);
}
