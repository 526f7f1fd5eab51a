#include "formats/osm.h"

#include "core/value_order.h"
#include "formats/number_scan.h"
#include "formats/osm_areas.h"
#include "geo/assembly.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PADDING_BYTES = 32,
    MOST_TAGS = LIMIT_FIELDS - 1, /* The geometry is a field too. */
};

const char *const osm_kind_names[] = {"node", "way", "relation"};

/* Both start with their id, by which they are sorted and found. */
struct node {
    int64_t id;
    struct point point;
};

struct object {
    int64_t id;
    size_t first_part, part_count;
    const char *tags; /* NULL if it is no feature. */
};

struct osm {
    struct intake *intake;
    GArray *nodes, *ways, *relations, *parts;
    GStringChunk *kept_tags;

    /* Of the object being read. Tags are keys and values, each ended by a NUL, up to an empty key.
     */
    GArray *new_parts;
    GString *new_tags;
    size_t tag_count;
    struct error problem;
    enum loss loss;

    GString *geojson;
    struct layout layout;
    struct field_name *names[LAYOUT_MEMBERS];
    struct value values[LAYOUT_MEMBERS + 1];
};

struct osm *osm_new(struct intake *intake) {
    struct osm *osm = g_new(struct osm, 1);
    *osm = (struct osm){
        .intake = intake,
        .nodes = g_array_new(FALSE, FALSE, sizeof(struct node)),
        .ways = g_array_new(FALSE, FALSE, sizeof(struct object)),
        .relations = g_array_new(FALSE, FALSE, sizeof(struct object)),
        .parts = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .kept_tags = g_string_chunk_new(1 << 16),
        .new_parts = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .new_tags = g_string_new(NULL),
        .geojson = g_string_new(NULL),
    };
    return osm;
}

void osm_free(struct osm *osm) {
    for (GArray **array =
             (GArray *[]){osm->nodes, osm->ways, osm->relations, osm->parts, osm->new_parts, NULL};
         *array; array++)
        g_array_unref(*array);
    g_string_chunk_free(osm->kept_tags);
    g_string_free(osm->new_tags, TRUE);
    g_string_free(osm->geojson, TRUE);
    g_free(osm);
}

static void note_problem(struct osm *osm, enum loss loss, const char *cause) {
    osm->loss = loss;
    error_set(&osm->problem, ERROR_INPUT, "%s", cause);
}

void osm_add_tag(struct osm *osm, struct text key, struct text value) {
    /* Old editors signed every node. */
    if (key.length == 0 || text_equal(key, text_of("created_by")) || osm->problem.kind)
        return;
    if (++osm->tag_count > MOST_TAGS)
        note_problem(osm, LOSS_TOO_MANY_FIELDS, "it has too many tags");
    else if (key.length > LIMIT_FIELD_NAME_BYTES ||
             osm->new_tags->len + value.length > LIMIT_RECORD_BYTES)
        note_problem(osm, LOSS_TOO_LONG, "its tags are too long");
    else if (!g_utf8_validate_len(key.bytes, key.length, NULL) ||
             !g_utf8_validate_len(value.bytes, value.length, NULL))
        note_problem(osm, LOSS_NOT_UTF8, "a tag is not UTF-8");
    else
        g_string_append_printf(osm->new_tags, "%.*s%c%.*s%c", (int)key.length, key.bytes, 0,
                               (int)value.length, value.bytes, 0);
}

void osm_add_part(struct osm *osm, int64_t id) {
    g_array_append_val(osm->new_parts, id);
}

static const char *next_string(const char *string) {
    return string + strlen(string) + 1;
}

#define EACH_TAG(key, value, tags)                                                                 \
    for (const char *key = (tags), *value; *key && (value = next_string(key));                     \
         key = next_string(value))

static bool has_tag(const char *tags, const char *wanted_key, const char *wanted_value) {
    EACH_TAG(key, value, tags)
    if (strcmp(key, wanted_key) == 0)
        return strcmp(value, wanted_value) == 0;
    return false;
}

/* With its shape, or else its point. */
static void hand_in(struct osm *osm, enum osm_kind kind, const struct object *object,
                    struct point point, const struct shape *shape, struct text record) {
    struct intake *intake = osm->intake;
    char id[48] = "";
    size_t count = 0;
    intake_forget_names(intake, 0);
    g_snprintf(id, sizeof id, "%s/%" PRId64, osm_kind_names[kind], object->id);
    osm->names[count] = &intake->core_names[ROLE_ID];
    osm->values[count++] = value_text(text_of(id));
    for (int axis = 0; axis < 2 && !shape; axis++) {
        osm->names[count] = &intake->core_names[ROLE_LON + axis];
        osm->values[count++] = value_decimal(axis ? point.lat_e7 : point.lon_e7, DEGREE_PLACES);
    }
    EACH_TAG(key, value, object->tags) {
        osm->names[count] = intake_name(intake, text_of(key));
        value_from_untyped(text_of(value), '.', &osm->values[count++]);
    }
    if (shape) {
        shape_write_geojson(g_string_truncate(osm->geojson, 0), shape);
        osm->names[count] = &intake->geometry_name;
        osm->values[count++] = (struct value){VALUE_JSON, .text = buffer_text(osm->geojson)};
    }
    if (intake_layout(intake, osm->names, count, LAYOUT_TAGS, &osm->layout))
        intake_record(intake, &osm->layout, osm->values, record);
    else
        intake_reject(intake, osm->layout.loss, record, "%s: %s", id, osm->layout.problem.message);
}

void osm_note_node(struct osm *osm, int64_t id, struct point point) {
    if (point_is_set(point))
        g_array_append_vals(osm->nodes, &(struct node){id, point}, 1);
}

/* Moves the last of the new parts to it. */
static void keep(struct osm *osm, GArray *objects, struct object object) {
    guint left = osm->new_parts->len - (guint)object.part_count;
    object.first_part = osm->parts->len;
    if (object.part_count > 0)
        g_array_append_vals(osm->parts, &g_array_index(osm->new_parts, int64_t, left),
                            (guint)object.part_count);
    g_array_set_size(osm->new_parts, left);
    g_array_append_val(objects, object);
}

void osm_fold_way(struct osm *osm, int64_t id, size_t count) {
    keep(osm, osm->ways, (struct object){id, .part_count = count});
    osm_add_part(osm, id);
}

void osm_forget_object(struct osm *osm) {
    g_array_set_size(osm->new_parts, 0);
    g_string_truncate(osm->new_tags, 0);
    osm->tag_count = 0;
    osm->problem.kind = ERROR_NONE;
}

void osm_end_object(struct osm *osm, enum osm_kind kind, int64_t id, struct point point,
                    struct text record) {
    GString *tags = osm->new_tags;
    memset(buffer_reserve(tags, PADDING_BYTES), 0, PADDING_BYTES);
    if (kind == OSM_NODE && !point_is_set(point))
        note_problem(osm, LOSS_BAD_POSITION, "it has no valid longitude and latitude");
    bool is_feature = !osm->problem.kind && tags->len > 0 &&
                      (kind != OSM_RELATION || has_tag(tags->str, "type", "multipolygon") ||
                       has_tag(tags->str, "type", "boundary"));
    struct object object = {id, .part_count = osm->new_parts->len, .tags = tags->str};
    if (osm->problem.kind)
        intake_reject(osm->intake, osm->loss, record, "%s/%" PRId64 ": %s", osm_kind_names[kind],
                      id, osm->problem.message);
    else if (!is_feature)
        intake_pass_over(osm->intake, LOSS_NOT_A_REPORT);
    else if (kind == OSM_NODE)
        hand_in(osm, kind, &object, point, NULL, record);
    if (kind == OSM_NODE) {
        osm_note_node(osm, id, point);
    } else if (kind == OSM_WAY || is_feature) {
        object.tags = is_feature ? g_string_chunk_insert_len(osm->kept_tags, tags->str,
                                                             (gssize)tags->len + PADDING_BYTES)
                                 : NULL;
        keep(osm, kind == OSM_WAY ? osm->ways : osm->relations, object);
    }
    osm_forget_object(osm);
}

static int compare_ids(const void *a, const void *b) {
    return THREE_WAY(*(const int64_t *)a, *(const int64_t *)b);
}

static const void *find(GArray *sorted, int64_t id) {
    return sorted->len == 0 ? NULL
                            : bsearch(&id, sorted->data, sorted->len,
                                      g_array_get_element_size(sorted), compare_ids);
}

static int64_t *parts_of(const struct osm *osm, const struct object *object) {
    return &g_array_index(osm->parts, int64_t, object->first_part);
}

/* Makes `points` those of the way. False if it has none, or lacks one. */
static bool trace(const struct osm *osm, const struct object *way, GArray *points) {
    g_array_set_size(points, 0);
    for (size_t i = 0; way && i < way->part_count; i++) {
        const struct node *node = find(osm->nodes, parts_of(osm, way)[i]);
        if (!node)
            return false;
        g_array_append_val(points, node->point);
    }
    return points->len > 0;
}

static bool is_area(const char *tags) {
    EACH_TAG(key, value, tags)
    if (osm_tag_means_area(key, value))
        return !has_tag(tags, "area", "no");
    return false;
}

static bool build_way(struct osm *osm, const struct object *way, GArray *points, struct text end) {
    if (!trace(osm, way, points))
        return false;
    /* An extract may have cut all but one node off. */
    if (points->len == 1) {
        hand_in(osm, OSM_WAY, way, g_array_index(points, struct point, 0), NULL, end);
        return true;
    }
    g_autofree struct position *positions = g_new(struct position, points->len);
    for (guint i = 0; i < points->len; i++)
        positions[i] = position_of_point(g_array_index(points, struct point, i));
    struct shape line = {SHAPE_LINE, .position_count = points->len, .positions = positions},
                 area = {SHAPE_POLYGON, .part_count = 1, .parts = &line};
    bool is_ring = points->len >= 4 && position_equal(positions[0], positions[points->len - 1]);
    hand_in(osm, OSM_WAY, way, POINT_NONE, is_ring && is_area(way->tags) ? &area : &line, end);
    return true;
}

static bool build_relation(struct osm *osm, const struct object *relation, GArray *points,
                           struct text end) {
    /* With only its type, it is of the old style, whose outer way is the feature. */
    if (relation->part_count == 0 || !*next_string(next_string(relation->tags)))
        return false;
    g_autoptr(GArray) segments = g_array_new(FALSE, FALSE, sizeof(struct segment));
    int64_t *ways = parts_of(osm, relation);
    qsort(ways, relation->part_count, sizeof *ways, compare_ids);
    for (size_t i = 0; i < relation->part_count; i++) {
        if (i > 0 && ways[i] == ways[i - 1])
            continue;
        if (!trace(osm, find(osm->ways, ways[i]), points))
            return false;
        const struct point *at = (const struct point *)points->data;
        for (guint j = 1; j < points->len; j++)
            g_array_append_vals(segments, &(struct segment){at[j - 1], at[j]}, 1);
    }
    struct shape *area = shape_assemble((struct segment *)segments->data, segments->len);
    if (!area)
        return false;
    hand_in(osm, OSM_RELATION, relation, POINT_NONE, area, end);
    shape_free(area);
    return true;
}

static void build_all(struct osm *osm, enum osm_kind kind, struct text end) {
    GArray *objects = kind == OSM_WAY ? osm->ways : osm->relations;
    g_autoptr(GArray) points = g_array_new(FALSE, FALSE, sizeof(struct point));
    size_t lost = 0;
    int64_t first_lost = 0;
    for (guint i = 0; i < objects->len; i++) {
        const struct object *object = &g_array_index(objects, struct object, i);
        if (!object->tags ||
            (kind == OSM_WAY ? build_way : build_relation)(osm, object, points, end))
            continue;
        intake_pass_over(osm->intake, LOSS_NO_POSITION);
        first_lost = lost++ ? first_lost : object->id;
    }
    g_autofree char *message = g_strdup_printf(
        "%s: %zu, such as %s/%" PRId64,
        kind == OSM_WAY ? "ways left out because nodes are missing"
                        : "relations that cannot be assembled (incomplete, open or untagged)",
        lost, osm_kind_names[kind], first_lost);
    if (lost > 0)
        intake_warn(osm->intake, NULL, message);
}

/* Most files are in order already. */
static void sort_by_id(GArray *array) {
    size_t size = g_array_get_element_size(array);
    for (size_t i = 1; i < array->len; i++)
        if (compare_ids(array->data + (i - 1) * size, array->data + i * size) > 0) {
            g_array_sort(array, compare_ids);
            return;
        }
}

void osm_finish(struct osm *osm, struct text end) {
    sort_by_id(osm->nodes);
    sort_by_id(osm->ways);
    build_all(osm, OSM_WAY, end);
    build_all(osm, OSM_RELATION, end);
    g_array_set_size(osm->nodes, 0);
    g_array_set_size(osm->ways, 0);
    g_array_set_size(osm->relations, 0);
    g_array_set_size(osm->parts, 0);
    g_string_chunk_clear(osm->kept_tags);
    osm_forget_object(osm);
}
