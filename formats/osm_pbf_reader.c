/* OpenStreetMap's PBF, a blob at a time, through protobuf-c. */
#include "formats/format.h"
#include "formats/osm.h"
#include "osm_pbf.pb-c.h"

#include <math.h>
#include <zlib.h>
#include <zstd.h>

enum {
    LENGTH_BYTES = 4,
    /* These two are the format's own limits. */
    MOST_HEADER_BYTES = 64 << 10,
    MOST_BLOB_BYTES = 32 << 20,
    MOST_DECODED_BYTES = 512 << 20,
};

struct pbf_reader {
    struct intake *intake;
    struct osm *osm;
    bool has_stopped;
    /* All that is decoded of a blob is freed together, and so can be bounded. */
    ProtobufCAllocator allocator;
    GPtrArray *allocations;
    size_t allocated_bytes, unpacked_bytes;

    const Pbf__Block *block;
    struct text record;
};

static void *allocate(void *context, size_t bytes) {
    enum {
        OVERHEAD_BYTES = 32
    };
    struct pbf_reader *reader = context;
    if ((reader->allocated_bytes += bytes + OVERHEAD_BYTES) > MOST_DECODED_BYTES)
        return NULL;
    void *memory = g_malloc(MAX(bytes, 1));
    g_ptr_array_add(reader->allocations, memory);
    return memory;
}

static void free_later(void *context, void *memory) {
    (void)context, (void)memory;
}

static void *decode(struct pbf_reader *reader, const ProtobufCMessageDescriptor *type,
                    struct text bytes) {
    return protobuf_c_message_unpack(type, &reader->allocator, bytes.length,
                                     (const uint8_t *)bytes.bytes);
}

static void free_decoded(struct pbf_reader *reader) {
    g_ptr_array_set_size(reader->allocations, 0);
    reader->allocated_bytes = 0;
}

static struct text text_of_data(ProtobufCBinaryData data) {
    return (struct text){data.data ? (const char *)data.data : "", data.len};
}

/* Ids and coordinates from a damaged file may overflow. */
static int64_t add_wrapping(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static struct point make_point(const Pbf__Block *block, int64_t lon, int64_t lat) {
    /* From nanodegrees, which doubles hold exactly. */
    double lon_e7 = round(((double)block->lon_offset + (double)lon * block->granularity) / 100),
           lat_e7 = round(((double)block->lat_offset + (double)lat * block->granularity) / 100);
    return fabs(lon_e7) <= LON_MAX_E7 && fabs(lat_e7) <= LAT_MAX_E7
               ? (struct point){(int32_t)lon_e7, (int32_t)lat_e7}
               : POINT_NONE;
}

static bool add_tags(struct pbf_reader *reader, const uint32_t *keys, size_t key_count,
                     const uint32_t *values, size_t value_count) {
    const Pbf__StringTable *table = reader->block->table;
    for (size_t i = 0; i < key_count; i++) {
        if (i >= value_count || MAX(keys[i], values[i]) >= table->n_strings)
            return false;
        osm_add_tag(reader->osm, text_of_data(table->strings[keys[i]]),
                    text_of_data(table->strings[values[i]]));
    }
    return true;
}

#define ADD_TAGS(reader, object)                                                                   \
    add_tags(reader, (object)->keys, (object)->n_keys, (object)->values, (object)->n_values)

static bool read_node(struct pbf_reader *reader, const Pbf__Node *node) {
    if (!ADD_TAGS(reader, node))
        return false;
    osm_end_object(reader->osm, OSM_NODE, node->id, make_point(reader->block, node->lon, node->lat),
                   reader->record);
    return true;
}

static bool read_dense_nodes(struct pbf_reader *reader, const Pbf__DenseNodes *dense) {
    if (dense->n_lons != dense->n_ids || dense->n_lats != dense->n_ids)
        return false;
    int64_t id = 0, lon = 0, lat = 0;
    for (size_t i = 0, tag = 0; i < dense->n_ids; i++, tag++) {
        for (; tag + 1 < dense->n_tags && dense->tags[tag] != 0; tag += 2)
            if (!add_tags(reader, &dense->tags[tag], 1, &dense->tags[tag + 1], 1))
                return false;
        id = add_wrapping(id, dense->ids[i]);
        lon = add_wrapping(lon, dense->lons[i]);
        lat = add_wrapping(lat, dense->lats[i]);
        osm_end_object(reader->osm, OSM_NODE, id, make_point(reader->block, lon, lat),
                       reader->record);
    }
    return true;
}

static bool read_way(struct pbf_reader *reader, const Pbf__Way *way) {
    if (!ADD_TAGS(reader, way))
        return false;
    int64_t node = 0, lon = 0, lat = 0;
    for (size_t i = 0; i < way->n_nodes; i++) {
        osm_add_part(reader->osm, node = add_wrapping(node, way->nodes[i]));
        if (i >= MIN(way->n_lons, way->n_lats))
            continue;
        lon = add_wrapping(lon, way->lons[i]);
        lat = add_wrapping(lat, way->lats[i]);
        osm_note_node(reader->osm, node, make_point(reader->block, lon, lat));
    }
    osm_end_object(reader->osm, OSM_WAY, way->id, POINT_NONE, reader->record);
    return true;
}

static bool read_relation(struct pbf_reader *reader, const Pbf__Relation *relation) {
    if (relation->n_kinds != relation->n_members || !ADD_TAGS(reader, relation))
        return false;
    int64_t member = 0;
    for (size_t i = 0; i < relation->n_members; i++) {
        member = add_wrapping(member, relation->members[i]);
        if (relation->kinds[i] == OSM_WAY)
            osm_add_part(reader->osm, member);
    }
    osm_end_object(reader->osm, OSM_RELATION, relation->id, POINT_NONE, reader->record);
    return true;
}

static bool read_group(struct pbf_reader *reader, const Pbf__Group *group) {
    bool is_sound = !group->dense || read_dense_nodes(reader, group->dense);
    for (size_t i = 0; i < group->n_nodes && is_sound; i++)
        is_sound = read_node(reader, group->nodes[i]);
    for (size_t i = 0; i < group->n_ways && is_sound; i++)
        is_sound = read_way(reader, group->ways[i]);
    for (size_t i = 0; i < group->n_relations && is_sound; i++)
        is_sound = read_relation(reader, group->relations[i]);
    return is_sound;
}

static bool read_block(struct pbf_reader *reader, struct text bytes, struct error *error) {
    bool is_sound = (reader->block = decode(reader, &pbf__block__descriptor, bytes)) != NULL;
    for (size_t i = 0; is_sound && i < reader->block->n_groups; i++)
        is_sound = read_group(reader, reader->block->groups[i]);
    osm_forget_object(reader->osm);
    return is_sound || error_set(error, ERROR_INPUT, "a block of objects is damaged");
}

static bool read_header_block(struct pbf_reader *reader, struct text bytes, struct error *error) {
    static const char *const known[] = {"OsmSchema-V0.6", "DenseNodes", "LocationsOnWays", NULL};
    const Pbf__HeaderBlock *header = decode(reader, &pbf__header_block__descriptor, bytes);
    for (size_t i = 0; header && i < header->n_required_features; i++)
        if ((reader->has_stopped = !g_strv_contains(known, header->required_features[i])))
            return error_set(error, ERROR_INPUT, "it needs the feature %.60s, which is not read",
                             header->required_features[i]);
    return header || error_set(error, ERROR_INPUT, "the header is damaged");
}

static bool unpack(struct pbf_reader *reader, struct text stored, struct text *bytes,
                   struct error *error) {
    const Pbf__Blob *blob = decode(reader, &pbf__blob__descriptor, stored);
    if (blob && blob->has_raw) {
        *bytes = text_of_data(blob->raw);
        return true;
    }
    if (blob && !blob->has_zlib_data && !blob->has_zstd_data)
        return error_set(error, ERROR_INPUT, "a block is compressed other than by zlib or zstd");
    uLongf length = blob ? blob->raw_size : 0;
    size_t most_bytes = reader->intake->reading.options->most_unpacked_bytes;
    if ((reader->has_stopped = most_bytes && (reader->unpacked_bytes += length) > most_bytes)) {
        g_autofree char *cause = g_strdup_printf(
            "it unpacks to more than %zu MiB, so the rest is not read", most_bytes >> 20);
        intake_warn(reader->intake, NULL, cause);
        return true;
    }
    void *room = blob && length <= MOST_BLOB_BYTES ? allocate(reader, length) : NULL;
    bool is_whole =
        room &&
        (blob->has_zlib_data
             ? uncompress(room, &length, blob->zlib_data.data, blob->zlib_data.len) == Z_OK
             : ZSTD_decompress(room, length, blob->zstd_data.data, blob->zstd_data.len) == length);
    *bytes = (struct text){room, length};
    return is_whole || error_set(error, ERROR_INPUT, "a compressed block is damaged");
}

struct blob {
    enum {
        BLOB_WHOLE,
        BLOB_CUT,
        BLOB_DAMAGED, /* So it is not known where the next starts. */
    } state;
    const char *type;
    struct text stored;
};

static struct blob find_blob(struct pbf_reader *reader, struct text bytes) {
    free_decoded(reader);
    if (bytes.length < LENGTH_BYTES)
        return (struct blob){BLOB_CUT};
    size_t header_bytes = GUINT32_FROM_BE((uint32_t)load_word(bytes.bytes));
    bytes = text_after(bytes, LENGTH_BYTES);
    if (header_bytes > MIN(bytes.length, MOST_HEADER_BYTES))
        return (struct blob){header_bytes > MOST_HEADER_BYTES ? BLOB_DAMAGED : BLOB_CUT};
    const Pbf__BlobHeader *header =
        decode(reader, &pbf__blob_header__descriptor, (struct text){bytes.bytes, header_bytes});
    if (!header || header->data_size > MOST_BLOB_BYTES)
        return (struct blob){BLOB_DAMAGED};
    return (struct blob){header->data_size > bytes.length - header_bytes ? BLOB_CUT : BLOB_WHOLE,
                         header->type,
                         {bytes.bytes + header_bytes, header->data_size}};
}

static size_t frame_pbf(void *state, struct text bytes, bool is_last) {
    struct pbf_reader *reader = state;
    struct text rest = bytes;
    struct blob blob;
    while ((blob = find_blob(reader, rest)).state == BLOB_WHOLE)
        rest = text_between(text_end(blob.stored), text_end(rest));
    return is_last || reader->has_stopped || blob.state == BLOB_DAMAGED
               ? bytes.length
               : bytes.length - rest.length;
}

static bool read_blob(struct pbf_reader *reader, struct blob blob, struct error *error) {
    if ((reader->has_stopped = blob.state != BLOB_WHOLE))
        return error_set(error, ERROR_INPUT, "%s",
                         blob.state == BLOB_CUT ? "it ends too soon"
                                                : "no block starts here, so the rest is not read");
    bool is_data = strcmp(blob.type, "OSMData") == 0;
    struct text bytes = {0};
    return (!is_data && strcmp(blob.type, "OSMHeader") != 0) ||
           (unpack(reader, blob.stored, &bytes, error) &&
            (reader->has_stopped ||
             (is_data ? read_block : read_header_block)(reader, bytes, error)));
}

static void read_pbf(void *state, struct text block) {
    struct pbf_reader *reader = state;
    while (block.length > 0 && !reader->has_stopped) {
        struct blob blob = find_blob(reader, block);
        struct error error;
        reader->record = (struct text){block.bytes, 0};
        if (!read_blob(reader, blob, &error))
            intake_reject(reader->intake, LOSS_MALFORMED, reader->record, "invalid PBF: %s",
                          error.message);
        if (!reader->has_stopped)
            block = text_between(text_end(blob.stored), text_end(block));
    }
}

static bool recognise_pbf(struct text head) {
    return head.length > LENGTH_BYTES &&
           text_starts_with(text_after(head, LENGTH_BYTES), "\n\tOSMHeader");
}

static void *open_pbf(struct intake *intake, struct text head, size_t *header_bytes,
                      struct error *error) {
    (void)head, (void)error;
    struct pbf_reader *reader = g_new(struct pbf_reader, 1);
    *reader =
        (struct pbf_reader){intake, osm_new(intake), .allocator = {allocate, free_later, reader},
                            .allocations = g_ptr_array_new_with_free_func(g_free)};
    *header_bytes = 0;
    return reader;
}

static void finish_pbf(void *state, struct text end) {
    struct pbf_reader *reader = state;
    osm_finish(reader->osm, end);
    reader->has_stopped = false;
}

static void close_pbf(void *state) {
    struct pbf_reader *reader = state;
    osm_free(reader->osm);
    g_ptr_array_unref(reader->allocations);
    g_free(reader);
}

const struct format osm_pbf_format = {
    .name = "osm-pbf",
    .extensions = (const char *[]){"pbf", NULL},
    .framing = FRAMING_BINARY,
    .builds_up = true,
    .record_limit_bytes = LIMIT_DOCUMENT_PART_BYTES, /* No blob is so long. */
    .recognise = recognise_pbf,
    .open = open_pbf,
    .frame = frame_pbf,
    .read = read_pbf,
    .finish = finish_pbf,
    .salvage = finish_pbf,
    .close = close_pbf,
};
