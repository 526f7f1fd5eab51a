#include "bolts/map/promoter.h"

#include "core/array.h"
#include "core/builder.h"
#include "core/limits.h"
#include "formats/roles.h"
#include "formats/time_reader.h"
#include "formats/writers.h"
#include "topology/task_place.h"

struct promoter {
    struct task *task;
    unsigned promoted;
    struct time_reader times;
    struct builder builder;
    GArray *rows;
    const struct batch *batch;
    const struct column *columns[ROLE_END], *geometries; /* Each may be NULL. */
};

struct promoter *promoter_new(struct task *task, unsigned parts, unsigned promoted) {
    struct promoter *self = g_new(struct promoter, 1);
    *self = (struct promoter){task, promoted, .rows = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    time_reader_init(&self->times, &(struct read_options){0});
    builder_init(&self->builder, parts, BATCH_ROWS);
    return self;
}

void promoter_free(struct promoter *self) {
    if (!self)
        return;
    time_reader_destroy(&self->times);
    builder_destroy(&self->builder);
    g_array_unref(self->rows);
    g_free(self);
}

static struct value value_of(const struct promoter *self, enum role role, size_t row) {
    return self->columns[role] ? column_value(self->batch, self->columns[role], row)
                               : (struct value){VALUE_ABSENT};
}

/* As readers leave it: a number has its spelling. */
static struct value spelled_value_of(const struct promoter *self, enum role role, size_t row,
                                     char room[DECIMAL_TEXT_BYTES]) {
    struct value value = value_of(self, role, row);
    if (value_is_decimal(&value))
        value.text = value_spell_decimal(&value, room);
    return value;
}

static bool reject(const struct promoter *self, size_t row, enum loss loss, const char *cause) {
    if (task_lose_in_flood(self->task, loss))
        return false;
    g_autoptr(GString) record = g_string_new(NULL);
    json_write_row(record, self->batch, row);
    struct text text = buffer_text(record);
    g_autofree char *place = g_strdup_printf("%s: %.*s", task_place(self->task).node->id,
                                             (int)MIN(text.length, 200), text.bytes);
    task_lose(self->task, loss, place, cause, text);
    return false;
}

static bool take_position(struct promoter *self, size_t row) {
    struct batch *to = &self->builder.batch;
    struct point *point = &to->points[to->count];
    struct value lon = value_of(self, ROLE_LON, row), lat = value_of(self, ROLE_LAT, row);
    if (value_is_missing(&lon) || value_is_missing(&lat)) {
        if (!self->geometries || self->geometries->tags[row] != VALUE_JSON)
            return reject(self, row, LOSS_NO_POSITION, "lon or lat is null");
        *point = POINT_NONE;
    } else if (!point_read(&lon, &lat, point)) {
        return reject(self, row, LOSS_BAD_POSITION,
                      "lon must be a number from -180 to 180, and lat from -90 to 90");
    }
    /* Results have no place in an input, and ties must not be left to threads. */
    if (self->promoted & PART_ORDER) {
        to->positions[to->count] = load_word(point);
        to->sources[to->count] = 0;
    }
    return true;
}

static bool take_id_and_time(struct promoter *self, size_t row, uint8_t flags, int64_t wall_ms) {
    struct batch *to = &self->builder.batch;
    char rooms[2][DECIMAL_TEXT_BYTES] = {""};
    struct value id = spelled_value_of(self, ROLE_ID, row, rooms[0]);
    struct value time = spelled_value_of(self, ROLE_TIME, row, rooms[1]);
    int64_t time_ms = TIME_NONE;
    if (id.tag == VALUE_BOOLEAN || id.tag == VALUE_JSON || id.text.length > LIMIT_ID_BYTES)
        return reject(self, row, LOSS_BAD_ID, "id must be text or a number of at most 256 bytes");
    if (time.tag == VALUE_BOOLEAN ||
        (time.text.length > 0 && !time_read(&self->times, &time, &time_ms)))
        return reject(self, row, LOSS_BAD_TIME, "t must be a date or an epoch time");
    id.tag = id.text.length > 0 ? VALUE_TEXT : VALUE_ABSENT;
    builder_set(&self->builder, &to->ids, &id);
    to->times_ms[to->count] = time_ms;
    to->flags[to->count] = (flags & (REPORT_END | REPORT_AIRCRAFT)) |
                           (time_ms == TIME_NONE ? REPORT_UNTIMED : 0) |
                           (time_ms > wall_ms + DAY_MS ? REPORT_MISDATED : 0);
    return true;
}

static void drop_promoted_fields(const struct promoter *self, struct batch *batch) {
    size_t kept = 0;
    for (size_t i = 0; i < batch->field_count; i++)
        if (&batch->fields[i] == self->geometries ||
            !name_is_core(batch->fields[i].name, self->promoted))
            batch->fields[kept++] = batch->fields[i];
    batch->field_count = kept;
}

/* A new point replaces the geometry. */
static void drop_stale_geometries(struct batch *batch) {
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    for (size_t row = 0; geometries && row < batch->count; row++)
        if (point_is_set(batch->points[row]))
            geometries->cells[row] = geometries->tags[row] = VALUE_ABSENT;
}

const struct batch *promoter_apply(struct promoter *self, struct batch *batch,
                                   const uint8_t *flags) {
    struct batch *to = &self->builder.batch;
    uint32_t *rows = array_resize(self->rows, batch->count);
    int64_t wall_ms = clock_wall_ms();
    self->batch = batch;
    self->geometries = batch_field(batch, GEOMETRY_FIELD);
    for (enum role role = 0; role < ROLE_END; role++)
        self->columns[role] = batch_field(batch, role_own_names[role]);
    builder_recycle(&self->builder);
    builder_make_room(&self->builder, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        if ((!(self->promoted & PART_POINT) || take_position(self, row)) &&
            (!(self->promoted & PART_TRACK) ||
             take_id_and_time(self, row, flags ? flags[row] : 0, wall_ms)))
            rows[to->count++] = (uint32_t)row;
    size_t count = to->count;
    to->count = 0;
    drop_promoted_fields(self, batch);
    builder_append(&self->builder, batch, rows, 0, count);
    if (self->promoted & PART_POINT)
        drop_stale_geometries(to);
    return to;
}
