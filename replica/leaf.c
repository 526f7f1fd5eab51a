#include "replica/leaf.h"

#include "core/limits.h"
#include "core/time.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    HAS_POINT = 1,
    HAS_ID = 2,
    HAS_TIME = 4,
    ENDS = 8,
    IS_TOMBSTONE = 16,

    HEAD_SEED = 1,
    MOST_BATCH_FIELDS = 256,
    MOST_BATCH_BYTES = 4 << 20,
};

static void write_head(GString *out, struct text key, const struct batch *batch, size_t row) {
    bool has_track = batch->parts & PART_TRACK;
    struct value id = has_track ? column_value(batch, &batch->ids, row) : (struct value){0};
    unsigned flags =
        ((batch->parts & PART_POINT) && point_is_set(batch->points[row]) ? HAS_POINT : 0) |
        (id.tag == VALUE_TEXT ? HAS_ID : 0) |
        (has_track && batch->times_ms[row] != TIME_NONE ? HAS_TIME : 0) |
        (has_track && (batch->flags[row] & REPORT_END) ? ENDS : 0);
    varint_write_text(out, key);
    char *at = buffer_reserve(out, 1 + sizeof(struct point) + sizeof(int64_t));
    *at++ = (char)flags;
    if (flags & HAS_POINT)
        at = mempcpy(at, &batch->points[row], sizeof(struct point));
    if (flags & HAS_TIME)
        at = mempcpy(at, &batch->times_ms[row], sizeof(int64_t));
    buffer_commit(out, at);
    if (flags & HAS_ID)
        varint_write_text(out, id.text);
}

void leaf_write(GString *out, struct text key, const struct batch *batch, size_t row) {
    write_head(out, key, batch, row);
    for (size_t i = 0; i < batch->field_count; i++) {
        if (batch->fields[i].tags[row] == VALUE_ABSENT)
            continue;
        struct value value = column_value(batch, &batch->fields[i], row);
        varint_write_text(out, text_of(batch->fields[i].name));
        varint_write(out, value.tag);
        if (tag_is_in_heap(value.tag))
            varint_write_text(out, value.text);
        else if (value.tag != VALUE_NULL)
            varint_write(out, zigzag((uint64_t)value.number));
    }
}

void leaf_write_tombstone(GString *out, struct text key) {
    varint_write_text(out, key);
    g_string_append_c(out, IS_TOMBSTONE);
}

struct head {
    struct text key;
    uint8_t flags;
    struct point point;
    int64_t time_ms;
    struct value id;
};

static inline bool read_head(struct text *bytes, struct head *head) {
    *head = (struct head){.point = POINT_NONE, .time_ms = TIME_NONE};
    if (!varint_read_text(bytes, &head->key) || !text_take_bytes(bytes, &head->flags, 1))
        return false;
    head->id.tag = head->flags & HAS_ID ? VALUE_TEXT : VALUE_ABSENT;
    return head->flags <= IS_TOMBSTONE &&
           (!(head->flags & HAS_POINT) ||
            (text_take_bytes(bytes, &head->point, sizeof head->point) &&
             coordinates_are_valid(head->point.lon_e7, head->point.lat_e7))) &&
           (!(head->flags & HAS_TIME) ||
            (text_take_bytes(bytes, &head->time_ms, sizeof head->time_ms) &&
             time_is_valid(head->time_ms))) &&
           (!(head->flags & HAS_ID) || varint_read_text(bytes, &head->id.text));
}

static inline bool read_field(struct text *bytes, struct text *name, struct value *value) {
    uint8_t tag;
    uint64_t number = 0;
    if (!varint_read_text(bytes, name) || name->length > LIMIT_FIELD_NAME_BYTES ||
        !text_take_bytes(bytes, &tag, 1))
        return false;
    *value = (struct value){.tag = tag};
    if (tag_is_in_heap(tag))
        return varint_read_text(bytes, &value->text);
    bool has_number =
        tag == VALUE_BOOLEAN || (tag >= VALUE_DECIMAL && tag <= VALUE_DECIMAL + DECIMAL_DIGITS);
    if (has_number ? !varint_read(bytes, &number) : tag != VALUE_NULL)
        return false;
    value->number = (int64_t)unzigzag(number);
    return true;
}

static inline struct digest digest_of(struct text bytes, uint64_t seed) {
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.bytes, bytes.length, seed);
    return (struct digest){hash.low64, hash.high64};
}

/* Hashing the sum again ties the fields to their feature. Inlined, each hash knows its seed. */
__attribute__((flatten)) bool leaf_examine(struct text leaf, struct leaf_facts *facts) {
    struct head head;
    struct text rest = leaf, name;
    struct value value;
    if (!read_head(&rest, &head))
        return false;
    struct digest sum = digest_of(text_between(leaf.bytes, rest.bytes), HEAD_SEED);
    for (size_t count = 0; rest.length > 0; count++) {
        const char *start = rest.bytes;
        if (count == LIMIT_PACKED_FIELDS || !read_field(&rest, &name, &value))
            return false;
        sum = digest_plus(sum, digest_of(text_between(start, rest.bytes), 0));
    }
    *facts = (struct leaf_facts){XXH3_64bits(head.key.bytes, head.key.length),
                                 digest_of(BYTES_OF(sum), 0), head.flags == IS_TOMBSTONE};
    return true;
}

int64_t leaf_time_ms(struct text leaf) {
    struct head head;
    read_head(&leaf, &head);
    return head.time_ms;
}

struct known_column {
    size_t index, name_bytes;
};

void leaf_rows_init(struct leaf_rows *rows, unsigned parts) {
    builder_init(&rows->builder, parts | PART_FIELDS, 1);
    rows->columns = g_array_new(FALSE, FALSE, sizeof(struct known_column));
}

void leaf_rows_destroy(struct leaf_rows *rows) {
    builder_destroy(&rows->builder);
    g_array_unref(rows->columns);
}

void leaf_rows_clear(struct leaf_rows *rows) {
    builder_recycle(&rows->builder);
    g_array_set_size(rows->columns, 0);
}

static struct column *column_for(struct leaf_rows *rows, guint member, struct text name) {
    struct batch *batch = &rows->builder.batch;
    bool is_new = member == rows->columns->len;
    if (is_new)
        g_array_set_size(rows->columns, member + 1);
    struct known_column *known = &g_array_index(rows->columns, struct known_column, member);
    if (is_new ||
        !text_equal(name, (struct text){batch->fields[known->index].name, known->name_bytes})) {
        g_autofree char *whole = g_strndup(name.bytes, name.length);
        *known = (struct known_column){builder_field(&rows->builder, whole), strlen(whole)};
    }
    return &batch->fields[known->index];
}

bool leaf_rows_add(struct leaf_rows *rows, struct text leaf) {
    struct builder *builder = &rows->builder;
    struct batch *batch = &builder->batch;
    struct head head;
    struct text name;
    struct value value;
    read_head(&leaf, &head);
    builder_make_room(builder, 1);
    if (batch->parts & PART_POINT)
        batch->points[batch->count] = head.point;
    if (batch->parts & PART_TRACK) {
        builder_set(builder, &batch->ids, &head.id);
        batch->times_ms[batch->count] = head.time_ms;
        batch->flags[batch->count] =
            (head.flags & ENDS ? REPORT_END : 0) | (head.flags & HAS_TIME ? 0 : REPORT_UNTIMED);
    }
    for (guint member = 0; read_field(&leaf, &name, &value); member++)
        builder_set(builder, column_for(rows, member, name), &value);
    return ++batch->count < BATCH_ROWS && batch->field_count < MOST_BATCH_FIELDS &&
           builder_bytes(builder) < MOST_BATCH_BYTES;
}
