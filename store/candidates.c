#include "store/candidates.h"
#include "core/value_order.h"

#include <inttypes.h>

enum {
    RANGES_SHOWN = 12
};

struct search_bounds search_bounds_of(const struct filter *filter) {
    return (struct search_bounds){filter_bounds(filter), filter_shape_bounds(filter)};
}

bool search_bounds_are_open(const struct search_bounds *bounds) {
    const struct filter_bounds *limits = &bounds->limits;
    return limits->box_count > 0 && memcmp(limits->boxes, &BOX_WORLD, sizeof(struct box)) == 0 &&
           limits->first_ms <= TIME_MIN_MS && limits->last_ms >= TIME_MAX_MS &&
           limits->allows_untimed;
}

static bool block_may_match(const struct search_bounds *bounds, struct block_bounds block) {
    const struct filter_bounds *limits = block.has_shapes ? &bounds->shape_limits : &bounds->limits;
    if (block.first_ms == TIME_NONE
            ? !limits->allows_untimed
            : MAX(block.first_ms, limits->first_ms) > MIN(block.last_ms, limits->last_ms))
        return false;
    for (size_t i = 0; i < limits->box_count; i++)
        if (boxes_meet(limits->boxes[i], block.box))
            return true;
    return false;
}

bool segment_may_match(const void *bounds, const struct segment_facts *facts) {
    return block_may_match(bounds, (struct block_bounds){facts->box, facts->first_ms,
                                                         facts->last_ms, facts->has_shapes});
}

struct key_search {
    const struct search_bounds *bounds;
    const struct segment *segment;
    GArray *blocks;
    struct search_cost *cost;
    size_t first_key;              /* Of the class. */
    size_t range_first, range_end; /* The keys in a row that have just been in the Z box. */
};

static uint64_t z_at(void *context, size_t index) {
    struct key_search *search = context;
    search->cost->keys++;
    return key_z(search->segment->facts.week, &search->segment->keys[search->first_key + index]);
}

static void end_range(struct key_search *search) {
    const struct segment *segment = search->segment;
    int32_t week = segment->facts.week;
    GString *text = search->cost->range_text;
    if (search->range_first == search->range_end || search->cost->ranges++ >= RANGES_SHOWN || !text)
        return;
    if (week == WEEK_UNTIMED)
        g_string_append(text, "  untimed");
    else
        g_string_append_printf(text, "  week %" PRId32, week);
    g_string_append_printf(text, ", %" PRIu64 " to %" PRIu64 ": %zu keys\n",
                           key_z(week, &segment->keys[search->range_first]),
                           key_z(week, &segment->keys[search->range_end - 1]),
                           search->range_end - search->range_first);
}

static void visit_key(void *context, size_t index) {
    struct key_search *search = context;
    uint32_t block = (uint32_t)(search->first_key + index);
    if (block != search->range_end) {
        end_range(search);
        search->range_first = block;
    }
    search->range_end = block + 1;
    if (block_may_match(search->bounds,
                        key_bounds(search->segment->facts.week, &search->segment->keys[block])))
        g_array_append_val(search->blocks, block);
}

/* Where the corner of a block of this class must be, for the block to reach into the box. */
static struct z_box corners_for(const struct filter_bounds *limits, struct box box, int32_t week,
                                const struct key_class *class) {
    int64_t start_ms = week == WEEK_UNTIMED ? 0 : week_start_ms(week);
    struct point least = {(int32_t)MAX((int64_t)box.west_e7 - class->widest_e7, -LON_MAX_E7),
                          (int32_t)MAX((int64_t)box.south_e7 - class->highest_e7, -LAT_MAX_E7)};
    return (struct z_box){
        week == WEEK_UNTIMED ? 2 : 3,
        corner_z(week, least,
                 CLAMP(limits->first_ms, start_ms, start_ms + WEEK_MS) - start_ms -
                     class->longest_ms),
        corner_z(week, (struct point){box.east_e7, box.north_e7},
                 CLAMP(limits->last_ms, start_ms, start_ms + WEEK_MS) - start_ms)};
}

static int compare_blocks(const void *a, const void *b) {
    return THREE_WAY(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void search_class(struct key_search *search, size_t index) {
    const struct segment *segment = search->segment;
    const struct filter_bounds *limits = &search->bounds->limits;
    const struct key_class *class = &segment->classes[index];
    size_t count =
        (index + 1 < segment->counts.class_count ? class[1].first_key : segment->counts.key_count) -
        class->first_key;
    /* The bounds of a block with shapes are the world. */
    bool takes_all = search_bounds_are_open(search->bounds) ||
                     (segment->facts.has_shapes && class->widest_e7 == FULL_CIRCLE_E7);
    search->first_key = search->range_first = search->range_end = class->first_key;
    for (size_t i = 0; takes_all && i < count; i++, search->cost->keys++)
        visit_key(search, i);
    for (size_t i = 0; !takes_all && i < limits->box_count; i++)
        if (boxes_meet(limits->boxes[i], segment->facts.box))
            z_search(corners_for(limits, limits->boxes[i], segment->facts.week, class),
                     &(struct z_list){search, count, z_at, visit_key});
    end_range(search);
}

void find_blocks_by_place(const struct search_bounds *bounds, const struct segment *segment,
                          GArray *blocks, struct search_cost *cost) {
    struct key_search search = {bounds, segment, blocks, cost};
    for (size_t i = 0; i < segment->counts.class_count; i++)
        search_class(&search, i);
    if (bounds->limits.box_count < 2)
        return;
    g_array_sort(blocks, compare_blocks);
    uint32_t *found = (void *)blocks->data, kept = 0;
    for (guint i = 0; i < blocks->len; i++)
        if (kept == 0 || found[i] != found[kept - 1])
            found[kept++] = found[i];
    g_array_set_size(blocks, kept);
}

static int compare_first_times(const void *a, const void *b) {
    int64_t a_ms = ((const struct target_block *)a)->first_ms,
            b_ms = ((const struct target_block *)b)->first_ms;
    return THREE_WAY(a_ms, b_ms);
}

static void sort_by_first_times(GArray *blocks) {
    const struct target_block *listed = (void *)blocks->data;
    for (guint i = 1; i < blocks->len; i++)
        if (listed[i].first_ms < listed[i - 1].first_ms) {
            g_array_sort(blocks, compare_first_times);
            break;
        }
}

struct id_walk {
    const GPtrArray *segments;
    const char *const *ids; /* Those yet to come, or NULL. */
    GPtrArray *leaders;     /* The segments that give the ids, with NULL for each other one. */
    uint32_t next_targets[];
};

struct id_walk *id_walk_new(const struct history_view *view, const char *const *ids,
                            struct segment_test test) {
    const GPtrArray *segments = view->segments;
    struct id_walk *walk = g_malloc0(sizeof *walk + segments->len * sizeof *walk->next_targets);
    walk->segments = segments;
    walk->ids = ids;
    walk->leaders = g_ptr_array_sized_new(segments->len);
    for (guint rank = 0; rank < segments->len; rank++) {
        struct segment *segment = segments->pdata[rank];
        g_ptr_array_add(walk->leaders,
                        !ids && test.is_wanted(test.context, &segment->facts) ? segment : NULL);
    }
    return walk;
}

void id_walk_free(struct id_walk *walk) {
    if (walk)
        g_ptr_array_unref(walk->leaders);
    g_free(walk);
}

static bool take_id(struct id_walk *walk, struct text *id) {
    if (!walk->ids)
        return segments_find_least_id(walk->leaders, walk->next_targets, id);
    if (!*walk->ids)
        return false;
    *id = text_of(*walk->ids++);
    return true;
}

static void add_blocks(const struct search_bounds *bounds, const struct segment *segment,
                       uint32_t rank, uint32_t target, GArray *blocks, struct search_cost *cost) {
    uint32_t count =
        segment->targets[target + 1].first_reference - segment->targets[target].first_reference;
    cost->keys += count;
    if (cost->ranges++ < RANGES_SHOWN && cost->range_text)
        g_string_append_printf(cost->range_text,
                               "  id %.*s in segment %016" PRIx64 ": %" PRIu32 " keys\n",
                               TEXT_QUOTE(segment_id(segment, target)), segment->facts.name, count);
    EACH_REFERENCE (block, segment, target) {
        struct block_bounds key = key_bounds(segment->facts.week, &segment->keys[*block]);
        if (block_may_match(bounds, key))
            g_array_append_vals(
                blocks, &(struct target_block){rank, target, *block, key.first_ms, key.last_ms}, 1);
    }
}

bool id_walk_next(struct id_walk *walk, const struct search_bounds *bounds, GArray *blocks,
                  struct search_cost *cost) {
    struct text id;
    if (!take_id(walk, &id))
        return false;
    for (uint32_t rank = 0; rank < walk->segments->len; rank++) {
        const struct segment *segment = walk->segments->pdata[rank];
        uint32_t *next = &walk->next_targets[rank];
        if (blocks && !walk->leaders->pdata[rank])
            *next = segment_seek(segment, walk->ids ? 0 : *next, id);
        if (!segment_has_at(segment, *next, id))
            continue;
        if (blocks && id.length > 0)
            add_blocks(bounds, segment, rank, *next, blocks, cost);
        ++*next;
    }
    if (blocks)
        sort_by_first_times(blocks);
    return true;
}
