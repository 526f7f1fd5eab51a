#include "core/named_column.h"

#include "core/time.h"

void named_column_destroy(struct named_column *named) {
    g_free(named->made.tags);
    g_free(named->made.cells);
    *named = (struct named_column){0};
}

/* The part of which it is a core field, if any. */
static unsigned core_part(const char *name) {
    if (strcmp(name, "id") == 0 || strcmp(name, "t") == 0)
        return PART_TRACK;
    return strcmp(name, "lon") == 0 || strcmp(name, "lat") == 0 ? PART_POINT : 0;
}

static const struct column *find(const struct batch *batch, const char *name, unsigned part) {
    return !part ? batch_field(batch, name) : strcmp(name, "id") == 0 ? &batch->ids : NULL;
}

static void read_times(struct column *column, const struct batch *batch) {
    for (size_t row = 0; row < batch->count; row++) {
        bool is_timed = batch->times_ms[row] != TIME_NONE;
        column->tags[row] = is_timed ? VALUE_INSTANT : VALUE_ABSENT;
        column->cells[row] = is_timed ? (uint64_t)batch->times_ms[row] : 0;
    }
}

static void read_degrees(struct column *column, const struct batch *batch, bool is_lon) {
    for (size_t row = 0; row < batch->count; row++) {
        struct point point = batch->points[row];
        int64_t degrees_e7 = is_lon ? point.lon_e7 : point.lat_e7;
        column->tags[row] = point_is_set(point) ? VALUE_DECIMAL + DEGREE_PLACES : VALUE_ABSENT;
        column->cells[row] = point_is_set(point) ? (uint64_t)degrees_e7 : 0;
    }
}

const struct column *named_column_read(struct named_column *named, const struct batch *batch,
                                       const char *name) {
    unsigned part = core_part(name) & batch->parts;
    const struct column *found = find(batch, name, part);
    if (found)
        return found;
    if (batch->count >= named->room) {
        named_column_destroy(named);
        named->room = 2 * batch->count + 1;
        named->made.tags = g_new(uint8_t, named->room);
        named->made.cells = g_new(uint64_t, named->room);
    }
    named->made.name = name;
    if (part == PART_TRACK) {
        read_times(&named->made, batch);
    } else if (part == PART_POINT) {
        read_degrees(&named->made, batch, strcmp(name, "lon") == 0);
    } else {
        memset(named->made.tags, VALUE_ABSENT, batch->count);
        memset(named->made.cells, 0, batch->count * sizeof *named->made.cells);
    }
    return &named->made;
}

struct value named_value(const struct batch *batch, const char *name, size_t row) {
    unsigned part = core_part(name) & batch->parts;
    const struct column *found = find(batch, name, part);
    if (found)
        return column_value(batch, found, row);
    if (part == PART_TRACK)
        return value_instant(batch->times_ms[row]);
    if (!part || !point_is_set(batch->points[row]))
        return (struct value){VALUE_ABSENT};
    struct point point = batch->points[row];
    return value_decimal(strcmp(name, "lon") == 0 ? point.lon_e7 : point.lat_e7, DEGREE_PLACES);
}

unsigned named_columns_parts(const char *const *names, unsigned offered) {
    unsigned parts = 0;
    for (; *names; names++)
        parts |= core_part(*names) & offered ? core_part(*names) : PART_FIELDS;
    return parts;
}
