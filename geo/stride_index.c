/* A row of packed trees, oldest first, so the past is dropped a tree at a time. Two neighbours are
 * merged, along a curve, once going from one to the other has cost searches about as much as
 * merging would. So a search meets few trees, and what is never searched is never sorted. */
#include "geo/stride_index.h"

#include "core/pairs.h"
#include "core/text.h"

#include <string.h>

enum {
    FAN = 8,
    LANES = 4,
    SMALLEST_TREE = FAN * FAN,
    MOST_LEVELS = 6,
    LARGEST_TREE = 1 << 18, /* It has that many levels, and bounds the pause of a search. */
    LEAVES_PER_CROSSING = 3,
    CURVE_BITS = 22, /* Its steps are about 3 m. */
};

typedef int32_t lanes __attribute__((vector_size(LANES * sizeof(int32_t))));

/* Boxes side by side, so that they are tested at once. */
struct node {
    _Alignas(lanes) int32_t low[3][FAN];
    int32_t high[3][FAN];
    int64_t first_ms[FAN], last_ms[FAN];
};

struct tree {
    /* A level at a time, from the leaves' boxes up to the root. Box i of a level is round node i of
     * the one below. */
    struct node *nodes;
    void **owners;
    uint64_t *keys; /* NULL until it is in their order. */
    uint32_t leaf_count, level_starts[MOST_LEVELS], top_level;
    size_t crossings;  /* Searches that went on to the tree before. */
    int64_t latest_ms; /* Of this tree and all before it. */
    double mean_last_ms;
};

struct stride_index {
    GArray *trees;
    struct tree fresh; /* It has room for the smallest tree, and only its lowest level is set. */
};

struct swept_box swept_box_of(struct stride stride, struct separation separation) {
    struct vector from = stride.from->place, to = stride.to->place;
    const double ends[3][2] = {{from.x, to.x}, {from.y, to.y}, {from.z, to.z}};
    double reach = separation.chord / 2 + stride_bulge(stride);
    struct swept_box box = {stride_first_ms(stride), stride.to->time_ms};
    for (int axis = 0; axis < 3; axis++) {
        double low = MIN(ends[axis][0], ends[axis][1]), high = MAX(ends[axis][0], ends[axis][1]);
        box.low[axis] = (int32_t)((low - reach) * SWEPT_RADIUS) - 1;
        box.high[axis] = (int32_t)((high + reach) * SWEPT_RADIUS) + 1;
    }
    return box;
}

bool swept_boxes_overlap(const struct swept_box *a, const struct swept_box *b) {
    bool do_overlap = a->first_ms <= b->last_ms && b->first_ms <= a->last_ms;
    for (int axis = 0; axis < 3; axis++)
        do_overlap &= a->low[axis] <= b->high[axis] && b->low[axis] <= a->high[axis];
    return do_overlap;
}

static inline struct swept_box box_at(const struct node *nodes, size_t index) {
    const struct node *node = &nodes[index / FAN];
    size_t i = index % FAN;
    return (struct swept_box){node->first_ms[i],
                              node->last_ms[i],
                              {node->low[0][i], node->low[1][i], node->low[2][i]},
                              {node->high[0][i], node->high[1][i], node->high[2][i]}};
}

static inline void set_box(struct node *nodes, size_t index, struct swept_box box) {
    struct node *node = &nodes[index / FAN];
    node->first_ms[index % FAN] = box.first_ms;
    node->last_ms[index % FAN] = box.last_ms;
    for (int axis = 0; axis < 3; axis++) {
        node->low[axis][index % FAN] = box.low[axis];
        node->high[axis][index % FAN] = box.high[axis];
    }
}

#define SWEPT_BOX_EMPTY                                                                            \
    ((struct swept_box){INT64_MAX,                                                                 \
                        INT64_MIN,                                                                 \
                        {INT32_MAX, INT32_MAX, INT32_MAX},                                         \
                        {INT32_MIN, INT32_MIN, INT32_MIN}})

static inline struct swept_box box_round(const struct node *node) {
    struct swept_box box = SWEPT_BOX_EMPTY;
    for (size_t i = 0; i < FAN; i++) {
        box.first_ms = MIN(box.first_ms, node->first_ms[i]);
        box.last_ms = MAX(box.last_ms, node->last_ms[i]);
        for (int axis = 0; axis < 3; axis++) {
            box.low[axis] = MIN(box.low[axis], node->low[axis][i]);
            box.high[axis] = MAX(box.high[axis], node->high[axis][i]);
        }
    }
    return box;
}

/* Their places along a Hilbert curve over each face of a cube. Unlike a Z curve it has no jumps, so
 * nodes overlap little. All take each step together. */
WIDE_LOOP static void find_keys(const struct node *nodes, uint64_t keys[SMALLEST_TREE]) {
    uint32_t x[SMALLEST_TREE], y[SMALLEST_TREE];
    for (size_t i = 0; i < SMALLEST_TREE; i++) {
        struct swept_box box = box_at(nodes, i);
        int32_t middle[3];
        unsigned face = 0;
        for (unsigned axis = 0; axis < 3; axis++) {
            middle[axis] = box.low[axis] / 2 + box.high[axis] / 2;
            face = ABS(middle[axis]) > ABS(middle[face]) ? axis : face;
        }
        keys[i] = 2 * face + (middle[face] < 0);
        x[i] = (uint32_t)middle[(face + 1) % 3] + SWEPT_RADIUS;
        y[i] = (uint32_t)middle[(face + 2) % 3] + SWEPT_RADIUS;
    }
    for (int bit = SWEPT_RADIUS_BITS; bit > SWEPT_RADIUS_BITS - CURVE_BITS; bit--)
        for (size_t i = 0; i < SMALLEST_TREE; i++) {
            uint32_t is_right = -(x[i] >> bit & 1), is_low = (y[i] >> bit & 1) - 1;
            uint32_t turn = is_low & (is_right ^ x[i] ^ y[i]);
            keys[i] = keys[i] << 2 | ((is_right & 3) ^ (~is_low & 1));
            x[i] ^= turn;
            y[i] ^= turn;
        }
}

/* It has room for a multiple of the smallest tree, and no leaves yet. */
static struct tree tree_with_room(uint32_t room) {
    struct tree tree = {.owners = g_new(void *, room)};
    for (uint32_t nodes = room / FAN; nodes > 1; nodes = (nodes + FAN - 1) / FAN, tree.top_level++)
        tree.level_starts[tree.top_level + 1] = tree.level_starts[tree.top_level] + nodes;
    tree.nodes = g_new(struct node, tree.level_starts[tree.top_level] + 1);
    return tree;
}

static void tree_destroy(struct tree *tree) {
    g_free(tree->nodes);
    g_free(tree->owners);
    g_free(tree->keys);
}

static inline void add_leaf(struct tree *tree, struct swept_box box, void *owner) {
    set_box(tree->nodes, tree->leaf_count, box);
    tree->owners[tree->leaf_count++] = owner;
}

static void build_upper_levels(struct tree *tree) {
    for (uint32_t level = 1; level <= tree->top_level; level++) {
        struct node *below = tree->nodes + tree->level_starts[level - 1],
                    *nodes = tree->nodes + tree->level_starts[level];
        size_t count = (size_t)(nodes - below);
        for (size_t i = 0; i < count || i % FAN > 0; i++)
            set_box(nodes, i, i < count ? box_round(&below[i]) : SWEPT_BOX_EMPTY);
    }
}

struct stride_index *stride_index_new(void) {
    struct stride_index *index = g_new(struct stride_index, 1);
    *index = (struct stride_index){g_array_new(FALSE, FALSE, sizeof(struct tree)),
                                   tree_with_room(SMALLEST_TREE)};
    return index;
}

static struct tree *tree_at(const struct stride_index *index, size_t at) {
    return &g_array_index(index->trees, struct tree, at);
}

void stride_index_free(struct stride_index *index) {
    for (guint i = 0; i < index->trees->len; i++)
        tree_destroy(tree_at(index, i));
    tree_destroy(&index->fresh);
    g_array_unref(index->trees);
    g_free(index);
}

void stride_index_add(struct stride_index *index, const struct swept_box *box, void *owner) {
    struct tree *fresh = &index->fresh;
    for (size_t i = 0; fresh->leaf_count % FAN == 0 && i < FAN; i++)
        set_box(fresh->nodes, fresh->leaf_count + i, SWEPT_BOX_EMPTY);
    add_leaf(fresh, *box, owner);
    fresh->mean_last_ms += (double)box->last_ms / SMALLEST_TREE;
    if (fresh->leaf_count < SMALLEST_TREE)
        return;
    guint count = index->trees->len;
    build_upper_levels(fresh);
    fresh->latest_ms = MAX(count > 0 ? tree_at(index, count - 1)->latest_ms : INT64_MIN,
                           box_round(&fresh->nodes[fresh->level_starts[1]]).last_ms);
    g_array_append_vals(index->trees, fresh, 1);
    *fresh = tree_with_room(SMALLEST_TREE);
}

/* A few boxes from a fast clock must not hold on to their whole tree, so they are added anew. */
void stride_index_drop(struct stride_index *index, int64_t time_ms) {
    guint dropped = 0;
    for (guint count = index->trees->len;
         dropped < count && tree_at(index, dropped)->mean_last_ms < (double)time_ms; dropped++) {
        struct tree oldest = *tree_at(index, dropped);
        for (size_t i = 0; i < oldest.leaf_count; i++)
            if (oldest.nodes[i / FAN].last_ms[i % FAN] >= time_ms) {
                struct swept_box box = box_at(oldest.nodes, i);
                stride_index_add(index, &box, oldest.owners[i]);
            }
        tree_destroy(&oldest);
    }
    g_array_remove_range(index->trees, 0, dropped);
}

/* Only the smallest can be out of order. It is for merging, so its upper level is left as it is. */
static void put_in_order(struct tree *tree) {
    struct pair order[SMALLEST_TREE];
    struct node nodes[SMALLEST_TREE / FAN];
    void *owners[SMALLEST_TREE];
    if (tree->keys)
        return;
    memcpy(nodes, tree->nodes, sizeof nodes);
    memcpy(owners, tree->owners, sizeof owners);
    find_keys(nodes, tree->keys = g_new(uint64_t, SMALLEST_TREE));
    for (size_t i = 0; i < SMALLEST_TREE; i++)
        order[i] = (struct pair){tree->keys[i], (int64_t)i};
    pairs_sort(order, SMALLEST_TREE);
    tree->leaf_count = 0;
    for (size_t i = 0; i < SMALLEST_TREE; i++) {
        tree->keys[i] = order[i].key;
        add_leaf(tree, box_at(nodes, (size_t)order[i].value), owners[order[i].value]);
    }
}

/* Merges a tree into the one before it, which it follows in memory. */
static void merge(struct tree *older) {
    uint32_t count = older[0].leaf_count + older[1].leaf_count, next[2] = {0, 0};
    struct tree both = tree_with_room(count);
    both.keys = g_new(uint64_t, count);
    both.crossings = older[0].crossings;
    both.latest_ms = older[1].latest_ms;
    for (int i = 0; i < 2; i++) {
        put_in_order(&older[i]);
        both.mean_last_ms += older[i].mean_last_ms * older[i].leaf_count / count;
    }
    while (both.leaf_count < count) {
        bool takes_newer =
            next[0] == older[0].leaf_count ||
            (next[1] < older[1].leaf_count && older[1].keys[next[1]] < older[0].keys[next[0]]);
        const struct tree *from = &older[takes_newer];
        uint32_t leaf = takes_newer ? next[1] : next[0];
        next[0] += !takes_newer;
        next[1] += takes_newer;
        both.keys[both.leaf_count] = from->keys[leaf];
        add_leaf(&both, box_at(from->nodes, leaf), from->owners[leaf]);
    }
    build_upper_levels(&both);
    tree_destroy(&older[0]);
    tree_destroy(&older[1]);
    *older = both;
}

static bool is_worth_merging(const struct tree *older, const struct tree *newer) {
    size_t count = older->leaf_count + newer->leaf_count;
    return count <= LARGEST_TREE && count <= LEAVES_PER_CROSSING * newer->crossings;
}

static void merge_from(struct stride_index *index, guint first) {
    size_t moved = 0;
    guint kept = first;
    for (guint i = first + 1; i < index->trees->len; i++) {
        struct tree *older = tree_at(index, kept);
        older[1] = *tree_at(index, i);
        if (moved < LARGEST_TREE && is_worth_merging(older, older + 1)) {
            merge(older);
            moved += older->leaf_count;
        } else {
            kept++;
        }
    }
    g_array_set_size(index->trees, kept + 1);
}

struct search {
    lanes low[3], high[3];
    int64_t first_ms, last_ms;
    owner_visitor *visit;
    void *context;
};

/* A bit for each of the node's boxes that overlaps in space. */
static inline unsigned overlaps(const struct search *search, const struct node *node) {
    lanes bits = {0};
    for (int first = 0; first < FAN; first += LANES) {
        lanes are_apart = {0};
        for (int axis = 0; axis < 3; axis++) {
            lanes low, high;
            memcpy(&low, &node->low[axis][first], sizeof low);
            memcpy(&high, &node->high[axis][first], sizeof high);
            are_apart |= (low > search->high[axis]) | (search->low[axis] > high);
        }
        bits |= ~are_apart & (lanes){1, 2, 4, 8} << first;
    }
    bits |= __builtin_shufflevector(bits, bits, 2, 3, 0, 1);
    return (unsigned)(bits[0] | bits[1]);
}

static inline bool is_in_time(const struct search *search, const struct node *node, size_t i) {
    return (node->first_ms[i] <= search->last_ms) & (node->last_ms[i] >= search->first_ms);
}

static inline bool search_leaves(const struct search *search, const struct tree *tree, size_t at) {
    const struct node *node = &tree->nodes[at];
    for (unsigned bits = overlaps(search, node); bits; bits &= bits - 1) {
        size_t i = (size_t)__builtin_ctz(bits);
        if (is_in_time(search, node, i) &&
            !search->visit(search->context, tree->owners[at * FAN + i]))
            return false;
    }
    return true;
}

static bool search_node(const struct search *search, const struct tree *tree, uint32_t level,
                        size_t at) {
    const struct node *node = &tree->nodes[tree->level_starts[level] + at];
    for (unsigned bits = overlaps(search, node); bits; bits &= bits - 1) {
        size_t i = (size_t)__builtin_ctz(bits);
        if (is_in_time(search, node, i) &&
            !(level == 1 ? search_leaves(search, tree, at * FAN + i)
                         : search_node(search, tree, level - 1, at * FAN + i)))
            return false;
    }
    return true;
}

void stride_index_search(struct stride_index *index, const struct swept_box *box,
                         owner_visitor *visit, void *context) {
    struct search search = {.first_ms = box->first_ms, box->last_ms, visit, context};
    bool goes_on = true, has_merges = false;
    for (int axis = 0; axis < 3; axis++) {
        search.low[axis] += box->low[axis];
        search.high[axis] += box->high[axis];
    }
    for (size_t at = 0; goes_on && at * FAN < index->fresh.leaf_count; at++)
        goes_on = search_leaves(&search, &index->fresh, at);
    guint next = index->trees->len;
    for (; goes_on && next > 0 && tree_at(index, next - 1)->latest_ms >= box->first_ms; next--) {
        struct tree *tree = tree_at(index, next - 1);
        goes_on = search_node(&search, tree, tree->top_level, 0);
        if (next < index->trees->len) {
            tree[1].crossings++;
            has_merges |= is_worth_merging(tree, tree + 1);
        }
    }
    if (has_merges)
        merge_from(index, next);
}
