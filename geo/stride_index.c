/* A row of packed trees, oldest first, each in Z order. Two neighbours of one size are merged, so a
 * search meets few trees, and the past is dropped a tree at a time. */
#include "geo/stride_index.h"

#include "core/value_order.h"
#include "geo/z_curve.h"

enum {
    RADIUS_BITS = 29, /* A box may reach three radii from the centre. */
    FAN_BITS = 2,
    FAN = 1 << FAN_BITS,
    SMALLEST_TREE = 16,
    LARGEST_TREE_BITS = 18, /* Bounds the pause of a merge. */
    MOST_LEVELS = LARGEST_TREE_BITS / FAN_BITS + 1,
};

struct leaf {
    struct swept_box box;
    uint64_t key;
    void *owner;
};

struct tree {
    struct leaf *leaves;
    struct swept_box *nodes; /* The root is first, and node i has its children from FAN * i + 1. */
    size_t leaf_count;       /* A power of two. */
    size_t first_twig;       /* The nodes from here on share the leaves equally. */
    size_t leaves_per_twig;
    int64_t latest_ms; /* Of this tree and all before it. */
    double mean_last_ms;
};

struct stride_index {
    GArray *trees;
    struct leaf fresh[SMALLEST_TREE];
    size_t fresh_count;
};

struct swept_box swept_box_of(struct stride stride, struct separation separation) {
    struct vector from = stride.from->place, to = stride.to->place;
    const double ends[3][2] = {{from.x, to.x}, {from.y, to.y}, {from.z, to.z}};
    double reach = separation.chord / 2 + stride_bulge(stride);
    struct swept_box box = {stride_first_ms(stride), stride.to->time_ms};
    for (int axis = 0; axis < 3; axis++) {
        double low = MIN(ends[axis][0], ends[axis][1]), high = MAX(ends[axis][0], ends[axis][1]);
        box.low[axis] = (int32_t)((low - reach) * (1 << RADIUS_BITS)) - 1;
        box.high[axis] = (int32_t)((high + reach) * (1 << RADIUS_BITS)) + 1;
    }
    return box;
}

static inline bool overlap(const struct swept_box *a, const struct swept_box *b) {
    bool do_overlap = (a->first_ms <= b->last_ms) & (b->first_ms <= a->last_ms);
    for (int axis = 0; axis < 3; axis++)
        do_overlap &= (a->low[axis] <= b->high[axis]) & (b->low[axis] <= a->high[axis]);
    return do_overlap;
}

static inline void widen(struct swept_box *box, const struct swept_box *other) {
    box->first_ms = MIN(box->first_ms, other->first_ms);
    box->last_ms = MAX(box->last_ms, other->last_ms);
    for (int axis = 0; axis < 3; axis++) {
        box->low[axis] = MIN(box->low[axis], other->low[axis]);
        box->high[axis] = MAX(box->high[axis], other->high[axis]);
    }
}

static uint64_t key_of(const struct swept_box *box) {
    uint32_t cells[3];
    for (int axis = 0; axis < 3; axis++) {
        int64_t twice_middle = (int64_t)box->low[axis] + box->high[axis];
        int64_t cell = (twice_middle + (2 << RADIUS_BITS)) / (1 << (RADIUS_BITS + 2 - Z3_BITS));
        cells[axis] = (uint32_t)CLAMP(cell, 0, (1 << Z3_BITS) - 1);
    }
    return z3_from_cells(cells[0], cells[1], cells[2]);
}

static void clear_tree(void *pointer) {
    struct tree *tree = pointer;
    g_free(tree->leaves);
    g_free(tree->nodes);
}

struct stride_index *stride_index_new(void) {
    struct stride_index *index = g_new0(struct stride_index, 1);
    index->trees = g_array_new(FALSE, FALSE, sizeof(struct tree));
    g_array_set_clear_func(index->trees, clear_tree);
    return index;
}

void stride_index_free(struct stride_index *index) {
    g_array_unref(index->trees);
    g_free(index);
}

static struct tree *newest_tree(const struct stride_index *index) {
    guint count = index->trees->len;
    return count > 0 ? &g_array_index(index->trees, struct tree, count - 1) : NULL;
}

static void build_nodes(struct tree *tree) {
    size_t twigs = 1;
    while (twigs * FAN * FAN <= tree->leaf_count)
        twigs *= FAN;
    tree->first_twig = (twigs - 1) / (FAN - 1);
    tree->leaves_per_twig = tree->leaf_count / twigs;
    tree->nodes = g_new(struct swept_box, tree->first_twig + twigs);
    for (size_t twig = 0; twig < twigs; twig++) {
        const struct leaf *leaves = tree->leaves + twig * tree->leaves_per_twig;
        struct swept_box box = leaves[0].box;
        for (size_t i = 1; i < tree->leaves_per_twig; i++)
            widen(&box, &leaves[i].box);
        tree->nodes[tree->first_twig + twig] = box;
    }
    for (size_t node = tree->first_twig; node-- > 0;) {
        tree->nodes[node] = tree->nodes[FAN * node + 1];
        for (size_t child = 2; child <= FAN; child++)
            widen(&tree->nodes[node], &tree->nodes[FAN * node + child]);
    }
}

static struct leaf *merge_leaves(const struct leaf *a, const struct leaf *b, size_t count_of_each) {
    struct leaf *merged = g_new(struct leaf, 2 * count_of_each), *out = merged;
    for (const struct leaf *a_end = a + count_of_each, *b_end = b + count_of_each;
         a < a_end || b < b_end;)
        *out++ = b == b_end || (a < a_end && a->key <= b->key) ? *a++ : *b++;
    return merged;
}

static int compare_leaves(const void *a, const void *b) {
    return THREE_WAY(((const struct leaf *)a)->key, ((const struct leaf *)b)->key);
}

static void plant_fresh(struct stride_index *index) {
    qsort(index->fresh, SMALLEST_TREE, sizeof *index->fresh, compare_leaves);
    struct tree tree = {g_memdup2(index->fresh, sizeof index->fresh), .leaf_count = SMALLEST_TREE};
    while (index->fresh_count > 0)
        tree.mean_last_ms += (double)index->fresh[--index->fresh_count].box.last_ms / SMALLEST_TREE;
    const struct tree *older;
    while ((older = newest_tree(index)) && older->leaf_count == tree.leaf_count &&
           tree.leaf_count < 1 << LARGEST_TREE_BITS) {
        g_autofree struct leaf *newer = tree.leaves;
        tree.leaves = merge_leaves(older->leaves, newer, tree.leaf_count);
        tree.leaf_count *= 2;
        tree.mean_last_ms = (tree.mean_last_ms + older->mean_last_ms) / 2;
        g_array_set_size(index->trees, index->trees->len - 1);
    }
    build_nodes(&tree);
    tree.latest_ms = MAX(older ? older->latest_ms : INT64_MIN, tree.nodes->last_ms);
    g_array_append_val(index->trees, tree);
}

void stride_index_add(struct stride_index *index, const struct swept_box *box, void *owner) {
    index->fresh[index->fresh_count++] = (struct leaf){*box, key_of(box), owner};
    if (index->fresh_count == SMALLEST_TREE)
        plant_fresh(index);
}

/* A few boxes from a fast clock must not hold on to their whole tree, so they are added anew. */
void stride_index_drop(struct stride_index *index, int64_t time_ms) {
    for (guint rounds = index->trees->len; rounds > 0 && index->trees->len > 0; rounds--) {
        struct tree *oldest = &g_array_index(index->trees, struct tree, 0);
        if (oldest->mean_last_ms >= (double)time_ms)
            return;
        size_t count = oldest->leaf_count;
        g_autofree struct leaf *leaves = g_steal_pointer(&oldest->leaves);
        g_array_remove_index(index->trees, 0);
        for (size_t i = 0; i < count; i++)
            if (leaves[i].box.last_ms >= time_ms)
                stride_index_add(index, &leaves[i].box, leaves[i].owner);
    }
}

struct search {
    struct swept_box box;
    owner_visitor *visit;
    void *context;
};

static bool search_leaves(const struct search *search, const struct leaf *leaves, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (overlap(&leaves[i].box, &search->box) &&
            !search->visit(search->context, leaves[i].owner))
            return false;
    return true;
}

static bool search_tree(const struct search *search, const struct tree *tree) {
    size_t pending[MOST_LEVELS * FAN], count = overlap(tree->nodes, &search->box);
    pending[0] = 0;
    while (count > 0) {
        size_t node = pending[--count];
        if (node < tree->first_twig)
            for (size_t child = FAN * node + 1; child <= FAN * node + FAN; child++) {
                pending[count] = child;
                count += overlap(&tree->nodes[child], &search->box);
            }
        else if (!search_leaves(search,
                                tree->leaves + (node - tree->first_twig) * tree->leaves_per_twig,
                                tree->leaves_per_twig))
            return false;
    }
    return true;
}

void stride_index_search(const struct stride_index *index, const struct swept_box *box,
                         owner_visitor *visit, void *context) {
    struct search search = {*box, visit, context};
    bool goes_on = search_leaves(&search, index->fresh, index->fresh_count);
    for (guint i = index->trees->len; goes_on && i-- > 0;) {
        const struct tree *tree = &g_array_index(index->trees, struct tree, i);
        goes_on = tree->latest_ms >= box->first_ms && search_tree(&search, tree);
    }
}
