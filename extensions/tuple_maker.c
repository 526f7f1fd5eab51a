#include "extensions/tuple_maker.h"

#include "bolts/common/named_fields.h"
#include "core/named_column.h"
#include "extensions/handshake.h"
#include "extensions/subscription.h"
#include "formats/writers.h"

/* One subscription, and its fields in the batch. */
struct reading {
    const struct subscription *subscription;
    bool is_sender;
    GString *origin;
    size_t count;
    struct named_column *named;
    const struct column **columns;
};

struct tuple_maker {
    struct task *task;
    GArray *subscriptions;
    struct reading *readings;
    GStrv named_fields;
    struct field_watch *watch;
    const struct batch *batch;
    const struct column *stream_names;
    GString *text;
    struct value values[LIMIT_FIELDS];
};

bool tuple_maker_describe(const struct shell_config *config, const struct inflow *inflow,
                          struct traits *traits, struct error *error) {
    g_auto(GStrv) list = texts_to_list(config->fields);
    const char *const *names = (const char **)list;
    traits->needs =
        *names ? named_columns_parts(names, PART_ALL) | PART_FIELDS | PART_ORDER : PART_ALL;
    traits->shared_bytes = field_watch_bytes(names);
    if (config->fields->len > LIMIT_FIELDS)
        return error_set(error, ERROR_CONFIG, "fields: there may be at most %d", LIMIT_FIELDS);
    return named_fields_describe(names, inflow, error) || error_prefix(error, "fields");
}

struct tuple_maker *tuple_maker_new(const struct shell_config *config, struct task *task,
                                    struct error *error) {
    struct task_place place = task_place(task);
    GArray *subscriptions = subscriptions_find(place.topology, place.node, error);
    if (!subscriptions)
        return NULL;
    struct tuple_maker *self = g_new(struct tuple_maker, 1);
    *self = (struct tuple_maker){task, subscriptions, g_new(struct reading, subscriptions->len),
                                 texts_to_list(config->fields), .text = g_string_new(NULL)};
    self->watch = field_watch_new(task, (const char **)self->named_fields);
    for (guint i = 0; i < subscriptions->len; i++) {
        const struct subscription *each = &g_array_index(subscriptions, struct subscription, i);
        size_t count = g_strv_length(each->fields);
        self->readings[i] = (struct reading){each, .origin = g_string_new(NULL), count,
                                             g_new0(struct named_column, count),
                                             g_new(const struct column *, count)};
    }
    return self;
}

void tuple_maker_free(struct tuple_maker *self) {
    for (guint i = 0; i < self->subscriptions->len; i++) {
        struct reading *reading = &self->readings[i];
        for (size_t member = 0; member < reading->count; member++)
            named_column_destroy(&reading->named[member]);
        g_free(reading->named);
        g_free(reading->columns);
        g_string_free(reading->origin, TRUE);
    }
    field_watch_free(self->watch);
    g_strfreev(self->named_fields);
    g_string_free(self->text, TRUE);
    g_free(self->readings);
    g_array_unref(self->subscriptions);
    g_free(self);
}

static void write_origin(GString *out, const struct subscription *subscription, unsigned sender) {
    g_string_printf(out, "\"comp\":\"%s\",\"stream\":", subscription->stream->from->id);
    json_append_value(out, &(struct value){VALUE_TEXT, .text = text_of(subscription->name)});
    g_string_append_printf(out, ",\"task\":%u", storm_task_id(sender));
}

void tuple_maker_meet(struct tuple_maker *self, const struct batch *batch) {
    struct task_place place = task_place(self->task);
    unsigned sender = task_sender(self->task);
    named_fields_see((const char **)self->named_fields, self->watch, batch, place.node->id);
    self->batch = batch;
    self->stream_names = batch_field(batch, STREAM_FIELD);
    for (guint i = 0; i < self->subscriptions->len; i++) {
        struct reading *reading = &self->readings[i];
        const struct subscription *subscription = reading->subscription;
        reading->is_sender =
            subscription->stream->from == topology_node_of_task(place.topology, sender);
        if (!reading->is_sender)
            continue;
        write_origin(reading->origin, subscription, sender);
        for (size_t member = 0; member < reading->count; member++)
            reading->columns[member] =
                named_column_read(&reading->named[member], batch, subscription->fields[member]);
    }
}

static bool takes(const struct tuple_maker *self, const struct reading *reading, size_t row) {
    if (!reading->is_sender || !reading->subscription->is_picked)
        return reading->is_sender;
    struct value name = self->stream_names ? column_value(self->batch, self->stream_names, row)
                                           : (struct value){VALUE_ABSENT};
    return name.text.bytes && text_equal(name.text, text_of(reading->subscription->name));
}

bool tuple_maker_write(struct tuple_maker *self, size_t row, struct tuple *tuple) {
    for (guint i = 0; i < self->subscriptions->len; i++) {
        const struct reading *reading = &self->readings[i];
        if (!takes(self, reading, row))
            continue;
        for (size_t member = 0; member < reading->count; member++)
            self->values[member] = column_value(self->batch, reading->columns[member], row);
        self->text->len = 0;
        json_append_array(self->text, self->values, reading->count);
        *tuple = (struct tuple){buffer_text(reading->origin), buffer_text(self->text)};
        return true;
    }
    return false;
}

bool tuple_maker_end(struct tuple_maker *self, struct error *error) {
    return named_fields_check((const char **)self->named_fields, field_watch_end(self->watch),
                              field_watch_trusted_parts(self->watch), error) ||
           error_prefix(error, "bolt \"%s\": fields", task_place(self->task).node->id);
}
