#include "store/segment.h"

#include <inttypes.h>
#include <xxhash.h>

enum {
    NAME_DIGITS = 16,
    FEWEST_BYTES_MAPPED = 64 << 10 /* A process can map only so many files. */
};

char *segment_file_name(uint64_t name, const char *suffix) {
    return g_strdup_printf("%016" PRIx64 "%s", name, suffix);
}

uint64_t segment_number_in(const char *name, const char *suffix) {
    return strspn(name, "0123456789abcdef") == NAME_DIGITS &&
                   g_str_equal(name + NAME_DIGITS, suffix)
               ? g_ascii_strtoull(name, NULL, 16)
               : 0;
}

static char *path_of(const char *folder, uint64_t name, const char *suffix) {
    g_autofree char *file_name = segment_file_name(name, suffix);
    return g_build_filename(folder, file_name, NULL);
}

char *segment_path(const char *folder, uint64_t name) {
    return path_of(folder, name, SEGMENT_SUFFIX);
}

bool segment_blame(const struct segment *segment, const char *damage, struct error *error) {
    return error_set(error, ERROR_INPUT, "%s%s is damaged: %s; see updraft verify --help",
                     segment->path, segment->facts.is_sealed ? " or its object in the bucket" : "",
                     damage);
}

static bool load(struct segment *segment, struct error *error) {
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(segment->path, FALSE, &failure);
    if (!file)
        return error_set(error, failure->code == G_FILE_ERROR_NOENT ? ERROR_UNAVAILABLE : ERROR_IO,
                         "%s", failure->message);
    size_t length = g_mapped_file_get_length(file);
    segment->bytes = length < FEWEST_BYTES_MAPPED
                         ? g_bytes_new(g_mapped_file_get_contents(file), length)
                         : g_mapped_file_get_bytes(file);
    return true;
}

static const void *take(const char **at, size_t bytes) {
    *at += whole_words(bytes);
    return *at - whole_words(bytes);
}

static struct text id_of(const void *segment, uint32_t target) {
    return segment_id(segment, target);
}

/* So that no key can lead outside the file, whatever its checksum. */
static bool is_consistent(const struct segment *segment) {
    const struct segment_footer *counts = &segment->counts;
    const struct segment_target *last = &segment->targets[counts->target_count];
    bool is_sound =
        last->id_offset <= counts->id_bytes && last->first_reference <= counts->reference_count;
    for (size_t i = 0; i < counts->key_count; i++)
        is_sound &= segment->keys[i].offset <=
                    (i + 1 < counts->key_count ? segment->keys[i + 1].offset : counts->block_bytes);
    for (size_t i = 0; i < counts->class_count; i++)
        is_sound &=
            segment->classes[i].first_key <=
            (i + 1 < counts->class_count ? segment->classes[i + 1].first_key : counts->key_count);
    for (const struct segment_target *target = segment->targets; target < last; target++)
        is_sound &= (target->id_offset <= target[1].id_offset) &
                    (target->first_reference <= target[1].first_reference);
    for (size_t i = 0; i < counts->reference_count; i++)
        is_sound &= segment->references[i] < counts->key_count;
    return is_sound;
}

/* In a file of keys, the tags and their checksum stand in the place of the blocks. */
static size_t tag_bytes(const struct segment_footer *counts) {
    return (counts->field_count + (size_t)2) * sizeof(uint64_t);
}

GString *segment_keys_file(const struct segment *segment, const uint64_t *tags) {
    size_t length = tag_bytes(&segment->counts) - sizeof(uint64_t);
    uint64_t checksum = XXH3_64bits(tags, length);
    GString *file = g_string_new_len((const char *)&checksum, sizeof checksum);
    buffer_append(file, (struct text){(const char *)tags, length});
    buffer_append(
        file, text_between((const char *)segment->keys, segment->blocks + segment->facts.bytes));
    return file;
}

static bool read_index(struct segment *segment, bool has_blocks, struct error *error) {
    struct segment_footer *counts = &segment->counts;
    size_t length;
    const char *start = g_bytes_get_data(segment->bytes, &length);
    if (length < sizeof *counts || (has_blocks && length != segment->facts.bytes))
        return segment_blame(segment, "it has the wrong length", error);
    const char *end = start + length;
    memcpy(counts, end - sizeof *counts, sizeof *counts);
    size_t sizes[] = {counts->block_bytes,
                      counts->key_count * sizeof *segment->keys,
                      counts->class_count * sizeof *segment->classes,
                      (counts->target_count + (size_t)1) * sizeof *segment->targets,
                      counts->reference_count * sizeof *segment->references,
                      counts->id_bytes,
                      counts->field_bytes},
           total = sizeof *counts;
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        total += whole_words(sizes[i]);
    size_t front_bytes = has_blocks ? whole_words(sizes[0]) : tag_bytes(counts);
    if (total != segment->facts.bytes || total - whole_words(sizes[0]) + front_bytes != length ||
        memcmp(counts->magic, SEGMENT_MAGIC, sizeof counts->magic) != 0 ||
        counts->field_count > counts->field_bytes)
        return segment_blame(segment, "its footer is wrong", error);
    const char *at = start + front_bytes, *tags = start + sizeof(uint64_t);
    if (XXH3_64bits(at, (size_t)(end - at)) != segment->facts.index_checksum ||
        (!has_blocks && XXH3_64bits(tags, (size_t)(at - tags)) != load_word(start)))
        return segment_blame(segment, "its keys fail their checksum", error);
    segment->blocks = has_blocks ? start : NULL;
    segment->tags = has_blocks ? NULL : (const void *)tags;
    segment->keys = take(&at, sizes[1]);
    segment->classes = take(&at, sizes[2]);
    segment->targets = take(&at, sizes[3]);
    segment->references = take(&at, sizes[4]);
    segment->ids = take(&at, sizes[5]);
    const char **fields = g_new0(const char *, counts->field_count + 1);
    segment->names =
        (struct block_names){segment, counts->target_count, counts->field_count, id_of, fields};
    struct text names = {at, counts->field_bytes};
    bool are_whole = text_count(names, '\0') == counts->field_count;
    for (size_t i = 0; are_whole && i < counts->field_count; i++)
        fields[i] = text_take_until(&names, '\0').bytes;
    return (are_whole && is_consistent(segment)) ||
           segment_blame(segment, "its keys are out of order", error);
}

static struct segment *segment_new(const char *folder, const struct segment_facts *facts) {
    struct segment *segment = g_atomic_rc_box_new0(struct segment);
    segment->facts = *facts;
    segment->folder = g_strdup(folder);
    segment->path = path_of(folder, facts->name, facts->is_sealed ? KEYS_SUFFIX : SEGMENT_SUFFIX);
    return segment;
}

struct segment *segment_open(const char *folder, const struct segment_facts *facts,
                             struct error *error) {
    struct segment *segment = segment_new(folder, facts);
    if (!load(segment, error) || !read_index(segment, !facts->is_sealed, error))
        g_clear_pointer(&segment, segment_release);
    return segment;
}

struct segment *segment_from_bytes(const char *folder, const struct segment_facts *facts,
                                   GBytes *bytes, struct error *error) {
    struct segment *segment = segment_new(folder, facts);
    segment->bytes = bytes;
    if (!read_index(segment, true, error))
        g_clear_pointer(&segment, segment_release);
    return segment;
}

struct segment *segment_share(struct segment *segment) {
    return g_atomic_rc_box_acquire(segment);
}

static void clear_segment(void *pointer) {
    struct segment *segment = pointer;
    g_free((void *)segment->names.fields);
    g_free(segment->owners);
    g_bytes_unref(segment->bytes);
    g_free(segment->path);
    g_free(segment->folder);
}

void segment_release(void *segment) {
    g_atomic_rc_box_release_full(segment, clear_segment);
}

/* Threads may race to list them, and the first one's list stays. */
static const uint32_t *owners_of(struct segment *segment) {
    uint32_t *owners = g_atomic_pointer_get(&segment->owners);
    if (G_LIKELY(owners))
        return owners;
    owners = g_new0(uint32_t, segment->counts.key_count);
    for (uint32_t target = 0; target < segment->counts.target_count; target++)
        EACH_REFERENCE (block, segment, target)
            owners[*block] = target;
    if (!g_atomic_pointer_compare_and_exchange(&segment->owners, NULL, owners))
        g_free(owners);
    return g_atomic_pointer_get(&segment->owners);
}

struct text segment_block_id(const struct segment *segment, uint32_t block) {
    if ((segment->keys[block].flags & BLOCK_IS_MIXED) || segment->counts.target_count == 0)
        return (struct text){NULL};
    struct text id = segment_id(segment, owners_of((struct segment *)segment)[block]);
    return id.length > 0 ? id : (struct text){NULL};
}

uint32_t segment_seek(const struct segment *segment, uint32_t from, struct text id) {
    size_t low = from, high = from, count = segment->counts.target_count;
    for (size_t stride = 1; high < count && text_order(segment_id(segment, (uint32_t)high), id) < 0;
         stride *= 4) {
        low = high + 1;
        high = MIN(high + stride, count);
    }
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (text_order(segment_id(segment, (uint32_t)middle), id) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return (uint32_t)low;
}

bool segments_find_least_id(const GPtrArray *segments, const uint32_t *next, struct text *id) {
    bool is_found = false;
    for (guint i = 0; i < segments->len; i++) {
        const struct segment *segment = segments->pdata[i];
        if (segment && next[i] < segment->counts.target_count &&
            (!is_found || text_order(segment_id(segment, next[i]), *id) < 0)) {
            *id = segment_id(segment, next[i]);
            is_found = true;
        }
    }
    return is_found;
}

size_t segment_block_bytes(const struct segment *segment, uint32_t block) {
    return (block + 1 < segment->counts.key_count ? segment->keys[block + 1].offset
                                                  : segment->counts.block_bytes) -
           segment->keys[block].offset;
}

bool segment_open_block_at(const struct segment *segment, uint32_t block, const char *bytes,
                           struct block_reader *reader, struct error *error) {
    return block_open(reader, (struct text){bytes, segment_block_bytes(segment, block)},
                      segment->keys[block].rows, &segment->names) ||
           segment_blame(segment, "a block fails its checksum", error);
}

bool segment_open_block(const struct segment *segment, uint32_t block, struct block_reader *reader,
                        struct error *error) {
    return segment_open_block_at(segment, block, segment->blocks + segment->keys[block].offset,
                                 reader, error);
}

/* Positions put one target's reports in the order in which they came, and are all different. */
bool segment_append(const struct segment *segment, size_t rank, uint32_t block,
                    struct block_reader *reader, struct row_choice choice, uint8_t source,
                    struct block_sink *sink, struct error *error) {
    uint64_t position = (uint64_t)MIN(rank, (1 << 18) - 1) << 46 |
                        (uint64_t)(segment->keys[block].flags & BLOCK_RANK_MASK) << 32 |
                        (uint32_t)(block << 12);
    return block_append(reader, choice, position, source, sink) ||
           segment_blame(segment, "a block cannot be decoded", error);
}
