#include "extensions/emitter.h"

#include "bolts/map/promoter.h"
#include "core/names.h"
#include "core/time.h"
#include "topology/task_place.h"

enum {
    FULL_HEAP_BYTES = 4 << 20
};

/* Where the members of one stream's tuples go. */
struct tuple_layout {
    size_t count, *columns;
    GString *name;
};

struct emitter {
    const struct declaration *declaration;
    struct task *task;
    struct builder builder;    /* In it, id, t, lon and lat are ordinary fields, unless kept. */
    struct promoter *promoter; /* NULL if there are none of those. */
    struct tuple_layout *layouts;
    size_t stream_column;
    unsigned aim;
    const struct batch *kept;
    uint32_t kept_rows[BATCH_ROWS];
};

static void lay_out(struct emitter *self) {
    const GArray *streams = self->declaration->streams;
    for (guint i = 0; i < streams->len; i++)
        for (size_t member = 0; member < self->layouts[i].count; member++)
            self->layouts[i].columns[member] = builder_field(
                &self->builder, g_array_index(streams, struct declared_stream, i).fields[member]);
    if (streams->len > 1)
        self->stream_column = builder_field(&self->builder, STREAM_FIELD);
}

struct emitter *emitter_new(const struct declaration *declaration, struct task *task) {
    const GArray *streams = declaration->streams;
    unsigned promoted = declaration->parts & (PART_POINT | PART_TRACK);
    struct emitter *self = g_new(struct emitter, 1);
    *self = (struct emitter){declaration, task,
                             .promoter =
                                 promoted ? promoter_new(task, declaration->parts, promoted) : NULL,
                             .layouts = g_new(struct tuple_layout, streams->len), .aim = ANY_TASK};
    builder_init(&self->builder,
                 PART_FIELDS |
                     (declaration->keeps_input ? task_facts(task)->output_parts : PART_ORDER),
                 BATCH_ROWS);
    for (guint i = 0; i < streams->len; i++) {
        const struct declared_stream *stream = &g_array_index(streams, struct declared_stream, i);
        size_t count = g_strv_length(stream->fields);
        self->layouts[i] = (struct tuple_layout){
            count, g_new(size_t, count),
            g_string_append(g_string_sized_new(SHORT_TEXT_BYTES), stream->name)};
    }
    lay_out(self);
    return self;
}

void emitter_free(struct emitter *self) {
    for (guint i = 0; i < self->declaration->streams->len; i++) {
        g_free(self->layouts[i].columns);
        g_string_free(self->layouts[i].name, TRUE);
    }
    g_free(self->layouts);
    promoter_free(self->promoter);
    builder_destroy(&self->builder);
    g_free(self);
}

void emitter_keep(struct emitter *self, const struct batch *input) {
    self->kept = input;
}

void emitter_aim(struct emitter *self, unsigned task) {
    if (task != self->aim)
        emitter_flush(self);
    self->aim = task;
}

/* Fills in the rows that were added, but leaves the declared fields as they were emitted. */
static void add_kept_fields(struct emitter *self) {
    struct batch input = *self->kept;
    g_autofree struct column *fields = g_new(struct column, input.field_count);
    size_t count = self->builder.batch.count, field_count = 0;
    for (size_t i = 0; i < input.field_count; i++)
        if (!names_have(self->declaration->other_fields, input.fields[i].name))
            fields[field_count++] = input.fields[i];
    input.fields = fields;
    input.field_count = field_count;
    self->builder.batch.count = 0;
    builder_append(&self->builder, &input, self->kept_rows, 0, count);
}

/* As with any live report that has no time. */
static void stamp_arrival(const struct batch *batch) {
    int64_t now_ms = clock_wall_ms();
    for (size_t row = 0; row < batch->count; row++)
        if (batch->times_ms[row] == TIME_NONE)
            batch->times_ms[row] = now_ms;
}

void emitter_flush(struct emitter *self) {
    if (self->builder.batch.count == 0)
        return;
    if (self->declaration->keeps_input)
        add_kept_fields(self);
    struct batch view = self->builder.batch;
    /* The promoter changes the list. */
    g_autofree struct column *fields = g_memdup2(view.fields, view.field_count * sizeof *fields);
    view.fields = fields;
    const struct batch *batch =
        self->promoter ? promoter_apply(self->promoter, &view, NULL) : &view;
    if (task_place(self->task).node->traits.is_live && (batch->parts & PART_POINT))
        stamp_arrival(batch);
    if (self->aim == ANY_TASK)
        task_emit(self->task, batch);
    else
        task_emit_to(self->task, batch, self->aim);
    builder_recycle(&self->builder);
    lay_out(self);
}

void builder_set_spelled(struct builder *builder, size_t field, const struct value *value) {
    char text[TIME_TEXT_BYTES];
    if (G_LIKELY(value->tag != VALUE_INSTANT)) {
        builder_set(builder, &builder->batch.fields[field], value);
        return;
    }
    struct value spelled = value_text(text_between(text, time_write(text, value->number)));
    builder_set(builder, &builder->batch.fields[field], &spelled);
}

void emitter_add(struct emitter *self, unsigned stream, const struct value *values,
                 struct provenance provenance) {
    const struct tuple_layout *layout = &self->layouts[stream];
    struct batch *batch = &self->builder.batch;
    if (self->declaration->keeps_input) {
        self->kept_rows[batch->count] = provenance.row;
    } else {
        batch->positions[batch->count] = provenance.position;
        batch->sources[batch->count] = provenance.source;
    }
    for (size_t member = 0; member < layout->count; member++)
        builder_set_spelled(&self->builder, layout->columns[member], &values[member]);
    if (self->declaration->streams->len > 1)
        builder_set_spelled(&self->builder, self->stream_column,
                            &(struct value){VALUE_TEXT, .text = buffer_text(layout->name)});
    if (++batch->count == BATCH_ROWS || batch->heap.length >= FULL_HEAP_BYTES)
        emitter_flush(self);
}
