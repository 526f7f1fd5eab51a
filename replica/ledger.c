#include "replica/ledger.h"

#include "core/prefetch.h"
#include "replica/edits.h"

#include <stdatomic.h>

enum {
    CHUNK_LEAVES = 256,
    CHUNK_BYTES = 64 << 10,
    PADDING_BYTES = 8,
    AHEAD_BYTES = 768, /* After a change, where the next few are likely to lie. */
    /* Many edits touch every chunk, so they wait. Not for ever, since they may undo one another. */
    LEAST_PENDING_BYTES = 128 << 20,
    PENDING_PER_LEDGER_BYTE = 3,
};

/* The sum and the end run on through the chunk, and include this leaf. */
struct entry {
    uint64_t place;
    struct digest sum;
    size_t end;
};

/* Never empty. The leaves' bytes follow the entries. Leaves of one place are in one chunk, in the
 * order of their keys. */
struct chunk {
    size_t count, bytes;
    struct entry entries[];
};

/* A chunk, and what comes before it. */
struct link {
    struct chunk *chunk;
    uint64_t first_place;
    struct root before, own;
    size_t bytes;
};

struct ledger {
    GArray *links;
    struct root root;
    size_t bytes;
};

static atomic_size_t all_bytes;

size_t ledgers_bytes(void) {
    return all_bytes;
}

static const struct link *link_at(const struct ledger *ledger, size_t index) {
    return &g_array_index(ledger->links, struct link, index);
}

static struct digest sum_before(const struct chunk *chunk, size_t index) {
    return index ? chunk->entries[index - 1].sum : (struct digest){0};
}

static inline struct text leaf_at(const struct chunk *chunk, size_t index) {
    const struct entry *entry = &chunk->entries[index];
    size_t start = index ? entry[-1].end : 0;
    return (struct text){(const char *)(chunk->entries + chunk->count) + start, entry->end - start};
}

static inline int compare_leaves(uint64_t a_place, struct text a, uint64_t b_place, struct text b) {
    if (a_place != b_place)
        return a_place < b_place ? -1 : 1;
    struct text a_key = leaf_key(a), b_key = leaf_key(b);
    return a_key.length != b_key.length ? (a_key.length < b_key.length ? -1 : 1)
                                        : memcmp(a_key.bytes, b_key.bytes, a_key.length);
}

struct ledger *ledger_new(void) {
    struct ledger *ledger = g_atomic_rc_box_new0(struct ledger);
    ledger->links = g_array_new(FALSE, FALSE, sizeof(struct link));
    return ledger;
}

struct ledger *ledger_share(struct ledger *ledger) {
    return g_atomic_rc_box_acquire(ledger);
}

static void clear_chunk(void *chunk) {
    all_bytes -= ((struct chunk *)chunk)->bytes;
}

static void release_chunk(struct chunk *chunk) {
    g_atomic_rc_box_release_full(chunk, clear_chunk);
}

static void clear_ledger(void *pointer) {
    struct ledger *ledger = pointer;
    for (guint i = 0; i < ledger->links->len; i++)
        release_chunk(link_at(ledger, i)->chunk);
    g_array_unref(ledger->links);
}

void ledger_release(struct ledger *ledger) {
    if (ledger)
        g_atomic_rc_box_release_full(ledger, clear_ledger);
}

struct root ledger_root(const struct ledger *ledger) {
    return ledger->root;
}

static inline const struct link *seek(struct ledger_reader *reader, size_t index) {
    const struct link *link = link_at(reader->ledger, reader->chunk);
    if (index - link->before.count < link->own.count)
        return link;
    if (index == link->before.count + link->own.count)
        return link_at(reader->ledger, ++reader->chunk);
    size_t low = 0, high = reader->ledger->links->len;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(link_at(reader->ledger, middle)->before.count <= index ? &low : &high) = middle;
    }
    return link_at(reader->ledger, reader->chunk = low);
}

struct text ledger_leaf(struct ledger_reader *reader, size_t index) {
    const struct link *link = seek(reader, index);
    return leaf_at(link->chunk, index - link->before.count);
}

uint64_t ledger_place(struct ledger_reader *reader, size_t index) {
    const struct link *link = seek(reader, index);
    return link->chunk->entries[index - link->before.count].place;
}

static struct digest running_sum(struct ledger_reader *reader, size_t end) {
    if (end == reader->ledger->root.count)
        return reader->ledger->root.digest;
    const struct link *link = seek(reader, end);
    return digest_plus(link->before.digest, sum_before(link->chunk, end - link->before.count));
}

struct digest ledger_sum(struct ledger_reader *reader, size_t first, size_t end) {
    struct digest before = running_sum(reader, first);
    return digest_minus(running_sum(reader, end), before);
}

/* The chunk that one side has reached, and the index in that. NULL at its end. */
static inline const struct chunk *reach(struct ledger_reader *reader, size_t index,
                                        size_t *within) {
    if (index == reader->ledger->root.count)
        return NULL;
    const struct link *link = seek(reader, index);
    *within = index - link->before.count;
    return link->chunk;
}

/* How many leaves from there on are alike. Running sums stay the same distance apart over those. */
static inline size_t count_alike(const struct chunk *a, size_t a_first, const struct chunk *b,
                                 size_t b_first) {
    size_t most = MIN(a->count - a_first, b->count - b_first), count = 0;
    if (a == b && a_first == b_first)
        return most;
    struct digest distance = digest_minus(sum_before(a, a_first), sum_before(b, b_first));
    while (count < most && digest_equal(distance, digest_minus(a->entries[a_first + count].sum,
                                                               b->entries[b_first + count].sum)))
        count++;
    return count;
}

bool ledger_difference_next(struct ledger_difference *difference, struct change *change) {
    const struct chunk *older, *newer;
    size_t older_at = 0, newer_at = 0, alike;
    do {
        older = reach(&difference->older, difference->older_index, &older_at);
        newer = reach(&difference->newer, difference->newer_index, &newer_at);
        alike = older && newer ? count_alike(older, older_at, newer, newer_at) : 0;
        difference->older_index += alike;
        difference->newer_index += alike;
    } while (alike > 0);
    if (!older && !newer)
        return false;
    struct text none = {0}, before = older ? leaf_at(older, older_at) : none,
                after = newer ? leaf_at(newer, newer_at) : none;
    prefetch_bytes(before.bytes, older ? AHEAD_BYTES : 0);
    prefetch_bytes(after.bytes, newer ? AHEAD_BYTES : 0);
    int order = !older   ? 1
                : !newer ? -1
                         : compare_leaves(older->entries[older_at].place, before,
                                          newer->entries[newer_at].place, after);
    difference->older_index += order <= 0;
    difference->newer_index += order >= 0;
    *change = (struct change){order <= 0 ? before : none, order >= 0 ? after : none};
    return true;
}

static void add_link(struct ledger *ledger, struct link link) {
    link.before = ledger->root;
    g_array_append_val(ledger->links, link);
    ledger->root = (struct root){link.before.count + link.own.count,
                                 digest_plus(link.before.digest, link.own.digest)};
    ledger->bytes += link.bytes;
}

static size_t bytes_of(const struct item *items, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += items[i].leaf.length;
    return bytes;
}

static void add_chunk(struct ledger *ledger, const struct item *items, size_t count) {
    size_t bytes = sizeof(struct chunk) + count * sizeof(struct entry) + bytes_of(items, count) +
                   PADDING_BYTES;
    struct chunk *chunk = g_atomic_rc_box_alloc(bytes);
    *chunk = (struct chunk){count, bytes};
    all_bytes += bytes;
    char *start = (char *)(chunk->entries + count), *at = start;
    struct digest sum = {0};
    for (size_t i = 0; i < count; i++) {
        at = mempcpy(at, items[i].leaf.bytes, items[i].leaf.length);
        sum = digest_plus(sum, items[i].facts.digest);
        chunk->entries[i] = (struct entry){items[i].facts.place, sum, (size_t)(at - start)};
    }
    memset(at, 0, PADDING_BYTES);
    add_link(ledger, (struct link){chunk, items->facts.place, .own = {count, sum}, bytes});
}

/* A ledger in the making, and the items that are to follow its chunks. */
struct merger {
    struct edits *edits;
    struct ledger *made;
    struct item *items;
    size_t count, room;
};

/* In chunks of about equal size. */
static void add_chunks(struct merger *merger) {
    const struct item *items = merger->items;
    size_t count = merger->count;
    for (size_t chunks = 1 + MAX(count / CHUNK_LEAVES, bytes_of(items, count) / CHUNK_BYTES);
         count > 0; chunks--) {
        size_t length = (count + chunks - 1) / chunks;
        while (length < count && items[length].facts.place == items[length - 1].facts.place)
            length++;
        add_chunk(merger->made, items, length);
        items += length;
        count -= length;
    }
    merger->count = 0;
    edits_shed(merger->edits);
}

static inline struct item *new_item(struct merger *merger) {
    if (merger->count == merger->room)
        merger->items = g_renew(struct item, merger->items, merger->room += merger->room + 1);
    return &merger->items[merger->count++];
}

/* Adds a chunk's leaves from `next` on, up to a place. Returns the index after them. */
static inline size_t keep_leaves(struct merger *merger, const struct chunk *chunk, size_t next,
                                 uint64_t last_place) {
    for (; next < chunk->count && chunk->entries[next].place <= last_place; next++) {
        struct item *item = new_item(merger);
        item->facts.place = chunk->entries[next].place;
        item->facts.digest = digest_minus(chunk->entries[next].sum, sum_before(chunk, next));
        item->leaf = leaf_at(chunk, next);
    }
    return next;
}

/* Puts an edit among the last of the items, and says whether that changes them. */
static bool apply(struct merger *merger, const struct item *edit) {
    size_t at = merger->count;
    int order = 1;
    while (at > 0 &&
           (order = compare_leaves(edit->facts.place, edit->leaf, merger->items[at - 1].facts.place,
                                   merger->items[at - 1].leaf)) < 0)
        at--;
    if (order != 0) {
        if (edit->facts.is_tombstone)
            return false;
        struct item *gap = new_item(merger);
        for (; gap > merger->items + at; gap--)
            *gap = gap[-1];
        *gap = *edit;
        return true;
    }
    struct item *old = &merger->items[at - 1];
    bool differs = !digest_equal(old->facts.digest, edit->facts.digest);
    if (edit->facts.is_tombstone)
        memmove(old, old + 1, (merger->count-- - at) * sizeof *old);
    else
        *old = *edit;
    return differs;
}

/* Adds what becomes of a chunk under the edits up to a place. If that is nothing new, it adds
 * nothing and returns false. */
static bool merge(struct merger *merger, const struct chunk *chunk, uint64_t last_place) {
    size_t next = 0, edited_bytes = 0;
    bool differs = false;
    if (!edits_reach(merger->edits, last_place))
        return false;
    prefetch_bytes(chunk, MIN(chunk->bytes, CHUNK_BYTES));
    for (merger->count = 0; edits_reach(merger->edits, last_place);) {
        struct item edit = edits_take(merger->edits);
        next = keep_leaves(merger, chunk, next, edit.facts.place);
        differs |= apply(merger, &edit);
        edited_bytes += edit.leaf.length;
        /* While its items are still in the cache. */
        if (differs && (merger->count > 4 * CHUNK_LEAVES || edited_bytes > 4 * CHUNK_BYTES) &&
            !edits_reach(merger->edits, edit.facts.place)) {
            add_chunks(merger);
            edited_bytes = 0;
        }
    }
    if (!differs)
        return false;
    keep_leaves(merger, chunk, next, last_place);
    add_chunks(merger);
    return true;
}

/* It takes over the old ledger, and lets go of that at the first difference. So unless that is
 * shared, each chunk is freed as soon as it has been replaced. */
static struct ledger *with_edits(struct ledger *old, struct edits *edits) {
    struct merger merger = {edits, ledger_new()};
    g_autoptr(GArray) array = g_array_ref(old->links);
    const struct link *links = (void *)array->data;
    for (guint i = 0; i < array->len; i++)
        g_atomic_rc_box_acquire(links[i].chunk);
    if (array->len == 0 && merge(&merger, &(struct chunk){0}, UINT64_MAX))
        g_clear_pointer(&old, ledger_release);
    for (guint i = 0; i < array->len; i++) {
        if (merge(&merger, links[i].chunk,
                  i + 1 < array->len ? links[i + 1].first_place - 1 : UINT64_MAX)) {
            g_clear_pointer(&old, ledger_release);
            release_chunk(links[i].chunk);
        } else {
            add_link(merger.made, links[i]);
        }
    }
    g_free(merger.items);
    if (old)
        ledger_release(merger.made);
    return old ? old : merger.made;
}

struct draft {
    struct ledger *ledger;
    struct edits *edits; /* Or NULL. */
    size_t pending_bytes;
};

struct draft *draft_new(struct ledger *base) {
    struct draft *draft = g_new(struct draft, 1);
    *draft = (struct draft){base ? ledger_share(base) : ledger_new()};
    return draft;
}

void draft_free(struct draft *draft) {
    if (!draft)
        return;
    ledger_release(draft->ledger);
    all_bytes -= draft->pending_bytes;
    edits_free(draft->edits);
    g_free(draft);
}

bool draft_add(struct draft *draft, struct text leaf) {
    struct item item = {.leaf = leaf};
    if (leaf.length > UINT32_MAX || !leaf_examine(leaf, &item.facts))
        return false;
    if (draft->pending_bytes >
        MAX(LEAST_PENDING_BYTES, PENDING_PER_LEDGER_BYTE * draft->ledger->bytes))
        draft_ledger(draft);
    if (!draft->edits)
        draft->edits = edits_new();
    size_t bytes = edits_add(draft->edits, &item);
    draft->pending_bytes += bytes;
    if (bytes > 0) /* An atomic sum would wait for the leaf to reach the cache. */
        all_bytes += bytes;
    return true;
}

void draft_remove(struct draft *draft, struct text key) {
    g_autoptr(GString) tombstone = g_string_new(NULL);
    leaf_write_tombstone(tombstone, key);
    draft_add(draft, buffer_text(tombstone));
}

struct ledger *draft_ledger(struct draft *draft) {
    if (!draft->edits)
        return draft->ledger;
    all_bytes -= draft->pending_bytes;
    struct ledger *made = with_edits(draft->ledger, draft->edits);
    edits_free(draft->edits);
    *draft = (struct draft){made};
    return made;
}
