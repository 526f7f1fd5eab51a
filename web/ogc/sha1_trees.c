#include "web/ogc/sha1_trees.h"

#include "core/lock.h"
#include "layers/kind.h"
#include "layers/ledgers.h"

enum {
    MOST_TREES = 64,
    MOST_BYTES = 512 << 20,
    /* The first copy of a large layer takes minutes. */
    EXCHANGE_US = 300 * G_USEC_PER_SEC,
};

/* What shows that a layer has not changed. */
struct stamp {
    bool is_known;
    struct root root;
};

struct kept_tree {
    char *name;
    struct sha1_tree *tree;
    struct stamp stamp;
    int64_t current_us; /* It reflects all that came before this. */
};

struct sha1_trees {
    struct shelf *shelf;
    GMutex kept_lock;
    GQueue kept; /* The last used comes first. */
    /* One tree is made at a time, which bounds the memory and the cores that they take. */
    GMutex making_lock;
};

struct sha1_trees *sha1_trees_new(struct shelf *shelf) {
    struct sha1_trees *trees = g_new0(struct sha1_trees, 1);
    trees->shelf = shelf;
    g_mutex_init(&trees->kept_lock);
    g_mutex_init(&trees->making_lock);
    return trees;
}

static void forget(struct sha1_trees *trees, GList *link) {
    struct kept_tree *kept = link->data;
    g_queue_delete_link(&trees->kept, link);
    sha1_tree_release(kept->tree);
    g_free(kept->name);
    g_free(kept);
}

void sha1_trees_free(struct sha1_trees *trees) {
    while (trees->kept.head)
        forget(trees, trees->kept.head);
    g_mutex_clear(&trees->kept_lock);
    g_mutex_clear(&trees->making_lock);
    g_free(trees);
}

void sha1_trees_tidy(struct sha1_trees *trees, int64_t now_us) {
    if (!g_mutex_trylock(&trees->kept_lock))
        return;
    for (GList *link = trees->kept.head, *next; link; link = next) {
        next = link->next;
        if (((struct kept_tree *)link->data)->current_us < now_us - EXCHANGE_US)
            forget(trees, link);
    }
    g_mutex_unlock(&trees->kept_lock);
}

/* Only a layer that tells its changes has a ledger that is cheaper than hashing. */
static struct stamp stamp_of(struct shelf *shelf, const struct layer *layer) {
    if (layer->is_static || !layer->kind->follow)
        return (struct stamp){layer->is_static};
    struct error unused;
    struct ledger_hold *hold = ledger_hold_open(shelf_ledgers(shelf), layer, NULL, &unused);
    g_autoptr(shared_ledger) ledger = hold ? ledger_hold_fresh(hold, &unused) : NULL;
    ledger_hold_close(hold);
    return ledger ? (struct stamp){true, ledger_root(ledger)} : (struct stamp){0};
}

static bool stamps_agree(struct stamp a, struct stamp b) {
    return a.is_known && b.is_known && root_equal(a.root, b.root);
}

static int compare_name(const void *kept, const void *name) {
    return strcmp(((const struct kept_tree *)kept)->name, name);
}

/* The tree of that name, if it was current at `since_us` or has the stamp of `wanted`. */
static struct sha1_tree *reuse(struct sha1_trees *trees, const struct kept_tree *wanted,
                               int64_t since_us) {
    HOLD_LOCK(&trees->kept_lock);
    GList *link = g_queue_find_custom(&trees->kept, wanted->name, compare_name);
    if (!link)
        return NULL;
    struct kept_tree *kept = link->data;
    if (stamps_agree(kept->stamp, wanted->stamp))
        kept->current_us = MAX(kept->current_us, wanted->current_us);
    g_queue_unlink(&trees->kept, link);
    g_queue_push_head_link(&trees->kept, link);
    return kept->current_us >= since_us ? sha1_tree_share(kept->tree) : NULL;
}

static void keep(struct sha1_trees *trees, struct kept_tree made) {
    HOLD_LOCK(&trees->kept_lock);
    size_t bytes = sha1_tree_bytes(made.tree), count = 1;
    for (GList *link = trees->kept.head, *next; link; link = next) {
        struct kept_tree *kept = link->data;
        next = link->next;
        if (strcmp(kept->name, made.name) != 0 && ++count <= MOST_TREES &&
            (bytes += sha1_tree_bytes(kept->tree)) <= MOST_BYTES)
            continue;
        forget(trees, link);
    }
    made.name = g_strdup(made.name);
    sha1_tree_share(made.tree);
    g_queue_push_head(&trees->kept, g_memdup2(&made, sizeof made));
}

static struct sha1_tree *make(struct sha1_trees *trees, const struct sha1_subject *subject,
                              struct kept_tree made, struct error *error) {
    made.current_us = g_get_monotonic_time();
    g_autoptr(shared_layer_view) view = layer_view_open(subject->layer, error);
    /* A stamp is the view's only if it held both before and after. */
    made.stamp.is_known = stamps_agree(made.stamp, stamp_of(trees->shelf, subject->layer));
    if (view && (made.tree = sha1_tree_new(view, subject, MOST_BYTES, error)))
        keep(trees, made);
    return made.tree;
}

struct sha1_tree *sha1_trees_find(struct sha1_trees *trees, const struct sha1_subject *subject,
                                  const char *conditions, bool is_first_round,
                                  struct error *error) {
    g_autofree char *whole_name =
        g_strdup_printf("%s %u %zu %s%s", subject->layer->name, subject->version,
                        strlen(subject->attributes), subject->attributes, conditions);
    g_autofree char *name = g_compute_checksum_for_string(G_CHECKSUM_SHA256, whole_name, -1);
    struct kept_tree wanted = {name, .current_us = g_get_monotonic_time()};
    struct sha1_tree *tree =
        is_first_round ? NULL : reuse(trees, &wanted, wanted.current_us - EXCHANGE_US);
    if (tree)
        return tree;
    wanted.stamp = stamp_of(trees->shelf, subject->layer);
    if ((tree = reuse(trees, &wanted, wanted.current_us)))
        return tree;
    HOLD_LOCK(&trees->making_lock);
    tree = reuse(trees, &wanted, wanted.current_us); /* Another may have made it meanwhile. */
    return tree ? tree : make(trees, subject, wanted, error);
}
