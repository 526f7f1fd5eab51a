#include "bolts/grid/target_search.h"

#include "core/names.h"
#include "filter/filter.h"
#include "formats/packed.h"

/* So that a slice takes about a millisecond. */
enum {
    SLICE_NUMBERS = 1 << 19,
    SLICE_WORK = 16 * BATCH_ROWS, /* In targets looked at. */
    WORK_PER_RECORD = 4,
    SLICE_BYTES = 4 << 20, /* Of what the filter reads, and of records to be given whole. */
};

struct search {
    struct search_cursor cursor;
    struct targets *targets;
    struct evaluator *evaluator; /* Or NULL. */
    GPtrArray *probed_fields;
    struct builder probe, points; /* The first has what the filter reads. */
    size_t work, bytes;
    GString *reply;
};

static void append_records(void *reply, const struct batch *records) {
    packed_append(reply, records, PART_ALL);
}

/* Returns how many of the targets fit in the probe. */
static size_t fill_probe(struct search *search, const uint32_t *numbers, size_t count) {
    builder_clear(&search->probe);
    targets_pick(search->targets, numbers, count, (void *)search->probed_fields->pdata,
                 &search->probe);
    search->bytes += search->cursor.wants_only_points ? search->probe.batch.heap.length : 0;
    return search->probe.batch.count;
}

static size_t keep_matches(struct search *search, uint32_t *numbers) {
    uint32_t rows[BATCH_ROWS];
    size_t count = evaluator_select(search->evaluator, &search->probe.batch, rows);
    for (size_t i = 0; i < count; i++)
        numbers[i] = numbers[rows[i]];
    return count;
}

static void append_targets(struct search *search, uint32_t *numbers, size_t count) {
    if ((count = MIN(count, search->cursor.wanted)) == 0)
        return;
    search->cursor.wanted -= count;
    if (search->cursor.wants_only_points) {
        builder_clear(&search->points);
        targets_pick(search->targets, numbers, count, (const char *[]){NULL}, &search->points);
        append_records(search->reply, &search->points.batch);
    } else {
        search->work += WORK_PER_RECORD * count;
        targets_export(search->targets, numbers, count, append_records, search->reply);
    }
}

/* Of at most BATCH_ROWS targets. Returns how many of the first it has dealt with. */
static size_t append_matches(struct search *search, uint32_t *numbers, size_t count) {
    bool filters = search->evaluator && count > 0;
    count = filters ? fill_probe(search, numbers, count) : count;
    search->work += count;
    append_targets(search, numbers, filters ? keep_matches(search, numbers) : count);
    return count;
}

static void search_by_id(struct search *search, const char *const *ids) {
    g_autoptr(GArray) numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (; *ids; ids++) {
        uint32_t number = targets_find(search->targets, text_of(*ids));
        size_t end = (size_t)number + 1;
        if (number != ID_REFUSED &&
            targets_list_within(search->targets, search->cursor.area, number, &end, 1, &number, 1))
            g_array_append_val(numbers, number);
    }
    for (guint first = 0; first < numbers->len;)
        first += (guint)append_matches(search, &g_array_index(numbers, uint32_t, first),
                                       MIN(numbers->len - first, BATCH_ROWS));
    search->cursor.left = 0;
}

/* How many of the listed targets the slice has room for. */
static size_t take_within_bytes(struct search *search, const uint32_t *numbers, size_t count) {
    const struct row_store *rows = targets_rows(search->targets);
    size_t taken = 0;
    for (; taken < count && search->bytes < SLICE_BYTES; taken++)
        search->bytes += row_store_bytes(rows, numbers[taken]);
    return taken;
}

static void search_slice(struct search *search) {
    struct search_cursor *cursor = &search->cursor;
    size_t end = MIN(cursor->left, targets_count(search->targets)),
           first = cursor->is_lost ? 0 : end - MIN(end, SLICE_NUMBERS * cursor->stride);
    if (cursor->left == PASS_START)
        end -= MIN(end, g_random_int() % cursor->stride);
    while (end > first && cursor->wanted > 0 &&
           ((search->work < SLICE_WORK && search->bytes < SLICE_BYTES) || cursor->is_lost)) {
        uint32_t numbers[BATCH_ROWS];
        size_t count =
            targets_list_within(search->targets, cursor->area, first, &end, cursor->stride, numbers,
                                search->evaluator ? BATCH_ROWS : MIN(BATCH_ROWS, cursor->wanted));
        size_t taken = cursor->wants_only_points || cursor->is_lost
                           ? count
                           : take_within_bytes(search, numbers, count);
        if ((taken = append_matches(search, numbers, taken)) < count)
            end = (size_t)numbers[taken] + 1;
    }
    cursor->left = cursor->wanted > 0 ? end : 0;
}

static void append_slice(struct search *search, struct text cql) {
    struct filter *filter = cql.length ? filter_parse(cql, &(struct error){0}) : NULL;
    const char *const *ids = filter_bounds(filter).ids;
    search->evaluator = filter ? evaluator_new(filter) : NULL;
    search->probed_fields = names_new();
    names_append(search->probed_fields, filter ? filter_fields(filter) : NULL);
    if (filter && filter_reads_geometry(filter))
        g_ptr_array_add(search->probed_fields, GEOMETRY_FIELD);
    builder_init(&search->probe, (filter ? filter_parts(filter) : 0) | PART_FIELDS, 1);
    builder_init(&search->points, PART_POINT, 1);
    if (ids)
        search_by_id(search, ids);
    else
        search_slice(search);
    builder_destroy(&search->probe);
    builder_destroy(&search->points);
    g_ptr_array_unref(search->probed_fields);
    evaluator_free(search->evaluator);
    filter_free(filter);
}

void target_search_answer(struct targets *targets, uint64_t session, struct text request,
                          GString *reply) {
    struct search search = {.targets = targets, .reply = reply};
    struct search_cursor *cursor = &search.cursor;
    text_take_bytes(&request, cursor, sizeof *cursor);
    uint64_t numbering = session + targets_renumberings(targets);
    bool is_lost = cursor->left && cursor->left != PASS_START && cursor->numbering != numbering;
    g_string_set_size(reply, sizeof *cursor);
    if (cursor->left && !is_lost)
        append_slice(&search, request);
    cursor->numbering = numbering;
    cursor->is_lost = is_lost;
    memcpy(reply->str, cursor, sizeof *cursor);
}
