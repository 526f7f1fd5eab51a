#include "store/fetcher.h"

#include "core/value_order.h"
#include "store/bucket.h"
#include "store/page_cache.h"

/* A request takes about as long to begin as a megabyte or two takes to come, and costs more. */
enum {
    FEW_REQUESTS = 8,
    FREE_GAP_PAGES = (128 << 10) / PAGE_BYTES, /* Always read across. */
    MOST_GAP_PAGES = (4 << 20) / PAGE_BYTES,   /* Read across to keep the requests few. */
    MOST_RANGE_PAGES = (8 << 20) / PAGE_BYTES,
    AHEAD_PAGES = (32 << 20) / PAGE_BYTES,
    AHEAD_RANGES = 10,
    BLOCKS_PER_TURN = 64, /* Transfers move on only when they are looked at. */
};

struct want {
    size_t step;
    const struct segment *segment;
    uint32_t block, first_page, end_page, range;
};

struct range {
    const struct segment *segment;
    uint32_t first_page, end_page;
    struct want **wants; /* In order of place. */
    size_t want_count, wants_left;

    char *pages;              /* From its start until it is let go. */
    struct object_call *call; /* Until it has succeeded. */
    uint32_t first_asked, end_asked;
};

struct fetcher {
    GArray *wants, *ranges;
    GPtrArray *by_place;
    size_t next_want, next_ahead; /* The second is the first want whose range may not have begun. */
    size_t held_ranges, held_pages;

    struct object_store *store;
    struct error failure; /* Why there is no store. It counts only when the cache will not do. */
    struct page_cache cache;
    uint64_t cached_bytes;
};

struct fetcher *fetcher_new(void) {
    struct fetcher *fetcher = g_new0(struct fetcher, 1);
    fetcher->wants = g_array_new(FALSE, FALSE, sizeof(struct want));
    fetcher->ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    fetcher->by_place = g_ptr_array_new();
    return fetcher;
}

static void let_go(struct fetcher *fetcher, struct range *range) {
    if (!range->pages)
        return;
    g_clear_pointer(&range->call, object_call_free);
    g_clear_pointer(&range->pages, g_free);
    fetcher->held_ranges--;
    fetcher->held_pages -= range->end_page - range->first_page;
}

void fetcher_reset(struct fetcher *fetcher) {
    for (guint i = 0; i < fetcher->ranges->len; i++)
        let_go(fetcher, &g_array_index(fetcher->ranges, struct range, i));
    g_array_set_size(fetcher->ranges, 0);
    g_array_set_size(fetcher->wants, 0);
    g_ptr_array_set_size(fetcher->by_place, 0);
    fetcher->next_want = fetcher->next_ahead = 0;
}

void fetcher_free(struct fetcher *fetcher) {
    fetcher_reset(fetcher);
    g_array_unref(fetcher->wants);
    g_array_unref(fetcher->ranges);
    g_ptr_array_unref(fetcher->by_place);
    object_store_free(fetcher->store);
    page_cache_close(&fetcher->cache);
    g_free(fetcher);
}

void fetcher_expect(struct fetcher *fetcher, size_t step, const struct segment *segment,
                    uint32_t block) {
    if (segment->blocks)
        return;
    size_t start = segment->keys[block].offset, end = start + segment_block_bytes(segment, block);
    struct want want = {step, segment, block, (uint32_t)(start / PAGE_BYTES),
                        (uint32_t)((MAX(end, start + 1) - 1) / PAGE_BYTES + 1)};
    g_array_append_val(fetcher->wants, want);
}

static int compare_places(const void *a_pointer, const void *b_pointer) {
    const struct want *a = *(struct want *const *)a_pointer, *b = *(struct want *const *)b_pointer;
    uint64_t a_name = a->segment->facts.name, b_name = b->segment->facts.name;
    return a_name != b_name ? THREE_WAY(a_name, b_name) : THREE_WAY(a->block, b->block);
}

/* The narrowest gap that, if all up to it are read across, leaves few ranges. */
static int64_t choose_gap_pages(struct want *const *wants, size_t count) {
    size_t gaps[MOST_GAP_PAGES + 1] = {0}, ranges = 1;
    for (size_t i = 1; i < count; i++) {
        int64_t gap = (int64_t)wants[i]->first_page - wants[i - 1]->end_page;
        if (wants[i]->segment != wants[i - 1]->segment || gap > MOST_GAP_PAGES)
            ranges++;
        else if (gap > 0)
            gaps[gap]++;
    }
    int64_t gap = MOST_GAP_PAGES;
    while (gap > FREE_GAP_PAGES && (ranges += gaps[gap]) <= FEW_REQUESTS)
        gap--;
    return gap;
}

static void plan_ranges(struct fetcher *fetcher) {
    for (guint i = 0; i < fetcher->wants->len; i++)
        g_ptr_array_add(fetcher->by_place, &g_array_index(fetcher->wants, struct want, i));
    g_ptr_array_sort(fetcher->by_place, compare_places);
    struct want **wants = (void *)fetcher->by_place->pdata;
    int64_t gap_pages = choose_gap_pages(wants, fetcher->wants->len);
    struct range *range = NULL;
    for (guint i = 0; i < fetcher->wants->len; i++) {
        struct want *want = wants[i];
        if (!range || range->segment != want->segment ||
            want->first_page > range->end_page + gap_pages ||
            want->end_page > range->first_page + MOST_RANGE_PAGES) {
            g_array_append_vals(fetcher->ranges,
                                &(struct range){want->segment, want->first_page, 0, &wants[i]}, 1);
            range = &g_array_index(fetcher->ranges, struct range, fetcher->ranges->len - 1);
        }
        range->end_page = MAX(range->end_page, want->end_page);
        range->wants_left = ++range->want_count;
        want->range = fetcher->ranges->len - 1;
    }
}

static void connect_once(struct fetcher *fetcher, const struct segment *segment) {
    struct bucket_settings bucket;
    if (fetcher->store || fetcher->failure.kind)
        return;
    fetcher->store = bucket_open(segment->folder, &bucket, NULL, &fetcher->failure);
    fetcher->cache = page_cache_open(segment->folder, (uint64_t)bucket.options.cache_bytes);
}

static char *page_in(const struct range *range, uint32_t page) {
    return range->pages + (size_t)(page - range->first_page) * PAGE_BYTES;
}

/* Takes what it can from the cache, and asks for all from the first miss to the last. */
static void begin(struct fetcher *fetcher, struct range *range) {
    const struct segment_facts *facts = &range->segment->facts;
    size_t page_count = range->end_page - range->first_page;
    connect_once(fetcher, range->segment);
    range->pages = g_malloc0(page_count * PAGE_BYTES + sizeof(uint64_t));
    fetcher->held_ranges++;
    fetcher->held_pages += page_count;
    for (uint32_t i = 0, page = 0; i < range->want_count; i++)
        for (page = MAX(page, range->wants[i]->first_page); page < range->wants[i]->end_page;
             page++)
            if (page_cache_get(&fetcher->cache, (struct page_name){facts->name, page},
                               page_in(range, page))) {
                fetcher->cached_bytes += PAGE_BYTES;
            } else {
                range->first_asked = range->end_asked ? range->first_asked : page;
                range->end_asked = page + 1;
            }
    if (!range->end_asked || !fetcher->store)
        return;
    g_autofree char *name = segment_file_name(facts->name, SEGMENT_SUFFIX);
    uint64_t start = (uint64_t)range->first_asked * PAGE_BYTES,
             end = MIN((uint64_t)range->end_asked * PAGE_BYTES, facts->bytes);
    range->call = object_read_start(fetcher->store, name, start, end - start,
                                    page_in(range, range->first_asked));
}

static struct range *range_of(const struct fetcher *fetcher, size_t want) {
    return &g_array_index(fetcher->ranges, struct range,
                          g_array_index(fetcher->wants, struct want, want).range);
}

static void read_ahead(struct fetcher *fetcher) {
    for (fetcher->next_ahead = MAX(fetcher->next_ahead, fetcher->next_want);
         fetcher->next_ahead < fetcher->wants->len; fetcher->next_ahead++) {
        struct range *range = range_of(fetcher, fetcher->next_ahead);
        if (range->pages)
            continue;
        if (fetcher->next_ahead > fetcher->next_want &&
            (fetcher->held_ranges >= AHEAD_RANGES || fetcher->held_pages >= AHEAD_PAGES))
            break;
        begin(fetcher, range);
    }
}

/* The range that has the step's block, or NULL if none was expected. */
static struct range *move_to(struct fetcher *fetcher, size_t step) {
    const struct want *wants = (void *)fetcher->wants->data;
    if (fetcher->wants->len == 0)
        return NULL;
    if (fetcher->ranges->len == 0)
        plan_ranges(fetcher);
    for (; fetcher->next_want < fetcher->wants->len && wants[fetcher->next_want].step < step;
         fetcher->next_want++)
        if (--range_of(fetcher, fetcher->next_want)->wants_left == 0)
            let_go(fetcher, range_of(fetcher, fetcher->next_want));
    if (fetcher->next_want == fetcher->wants->len || wants[fetcher->next_want].step != step)
        return NULL;
    read_ahead(fetcher);
    return range_of(fetcher, fetcher->next_want);
}

bool fetcher_reach(struct fetcher *fetcher, size_t step, int64_t wait_ms) {
    const struct range *range = move_to(fetcher, step);
    if (range && range->call)
        return object_call_wait(range->call, wait_ms);
    if (range && fetcher->store && fetcher->next_want % BLOCKS_PER_TURN == 0)
        object_store_go_on(fetcher->store);
    return true;
}

static bool complete(struct fetcher *fetcher, struct range *range, struct error *error) {
    if (!range->end_asked)
        return true;
    if (!range->call) {
        *error = fetcher->failure;
        return false;
    }
    if (!object_call_succeeds(range->call, error))
        return false;
    g_clear_pointer(&range->call, object_call_free);
    for (uint32_t page = range->first_asked; page < range->end_asked; page++)
        page_cache_put(&fetcher->cache, (struct page_name){range->segment->facts.name, page},
                       page_in(range, page));
    range->end_asked = 0;
    return true;
}

bool fetcher_open_block(struct fetcher *fetcher, size_t step, const struct segment *segment,
                        uint32_t block, struct block_reader *reader, struct error *error) {
    if (segment->blocks)
        return segment_open_block(segment, block, reader, error);
    struct range *range = move_to(fetcher, step);
    g_assert(range && range->segment == segment);
    if (!complete(fetcher, range, error))
        return false;
    size_t offset = segment->keys[block].offset - (size_t)range->first_page * PAGE_BYTES;
    if (segment_open_block_at(segment, block, range->pages + offset, reader, error))
        return true;
    /* Or the damage would outlast its mending. */
    page_cache_empty(segment->folder);
    return false;
}

struct fetch_cost fetcher_cost(const struct fetcher *fetcher) {
    return (struct fetch_cost){fetcher->store ? object_store_traffic(fetcher->store)
                                              : (struct object_traffic){0},
                               fetcher->cached_bytes};
}

struct segment *segment_fetch_whole(struct segment *segment, const atomic_bool *stops,
                                    struct error *error) {
    struct bucket_settings bucket;
    if (segment->blocks)
        return segment_share(segment);
    g_autofree char *name = segment_file_name(segment->facts.name, SEGMENT_SUFFIX);
    g_autoptr(owned_object_store) store = bucket_open(segment->folder, &bucket, stops, error);
    GBytes *bytes = store ? object_get_start(store, name, segment->facts.bytes, error) : NULL;
    return bytes ? segment_from_bytes(segment->folder, &segment->facts, bytes, error) : NULL;
}
