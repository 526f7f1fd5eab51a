#include "replica/copy_rows.h"

#include "core/pairs.h"
#include "core/prefetch.h"
#include "core/time.h"

enum {
    PREFETCH_AHEAD = 16,
    USUAL_LEAF_BYTES = 128,
};

/* What leaves are sorted by, the least significant first. */
enum rank {
    RANK_REPEAT,
    RANK_NUMBER,
    RANK_TIME,
    RANK_COUNT,
};

/* Zero if it is no number. */
static uint64_t number_of(struct text digits) {
    uint64_t number = 0;
    for (size_t i = 0; i < digits.length; i++) {
        if (digits.bytes[i] < '0' || digits.bytes[i] > '9')
            return 0;
        number = 10 * number + (uint64_t)(digits.bytes[i] - '0');
    }
    return number;
}

struct ranks {
    uint64_t of[RANK_COUNT];
};

static struct ranks ranks_of(struct text leaf) {
    struct text key = leaf_key(leaf);
    size_t stem = 0;
    while (stem < key.length && key.bytes[stem] != '.')
        stem++;
    return (struct ranks){{
        [RANK_REPEAT] = number_of(text_after(key, MIN(stem + 1, key.length))),
        [RANK_NUMBER] = number_of((struct text){key.bytes, stem}),
        [RANK_TIME] = (uint64_t)(MAX(leaf_time_ms(leaf), TIME_MIN_MS) - TIME_MIN_MS),
    }};
}

static GArray *leaves_new(size_t count) {
    return g_array_set_size(g_array_sized_new(FALSE, FALSE, sizeof(struct text), (guint)count),
                            (guint)count);
}

GArray *leaves_of(const struct ledger *ledger) {
    struct ledger_reader reader = {ledger};
    GArray *leaves = leaves_new(ledger_root(ledger).count);
    for (guint i = 0; i < leaves->len; i++)
        g_array_index(leaves, struct text, i) = ledger_leaf(&reader, i);
    return leaves;
}

/* Each leaf is read once, where it lies. A rank that none has costs nothing more. */
GArray *leaves_in_order(const struct ledger *ledger) {
    g_autoptr(GArray) leaves = leaves_of(ledger);
    size_t count = leaves->len;
    g_autofree struct pair *pairs = g_new(struct pair, count);
    g_autofree uint64_t *columns = g_new0(uint64_t, RANK_COUNT * count);
    bool is_used[RANK_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        struct ranks ranks = ranks_of(g_array_index(leaves, struct text, i));
        pairs[i].value = (int64_t)i;
        for (size_t rank = 0; rank < RANK_COUNT; rank++)
            if (ranks.of[rank]) {
                columns[rank * count + i] = ranks.of[rank];
                is_used[rank] = true;
            }
    }
    for (size_t rank = 0; rank < RANK_COUNT; rank++) {
        if (!is_used[rank])
            continue;
        for (size_t i = 0; i < count; i++)
            pairs[i].key = columns[rank * count + (size_t)pairs[i].value];
        pairs_sort(pairs, count);
    }
    GArray *ordered = leaves_new(count);
    for (size_t i = 0; i < count; i++)
        g_array_index(ordered, struct text, i) = g_array_index(leaves, struct text, pairs[i].value);
    return ordered;
}

bool leaves_visit(const GArray *array, unsigned parts, struct leaf_visitor visitor,
                  struct error *error) {
    const struct text *leaves = (void *)array->data;
    struct leaf_rows rows;
    bool goes_on = true;
    leaf_rows_init(&rows, parts);
    for (size_t i = 0, first = 0; i < array->len && goes_on; i++) {
        prefetch_bytes(leaves[MIN(i + PREFETCH_AHEAD, array->len - 1)].bytes, USUAL_LEAF_BYTES);
        if (leaf_rows_add(&rows, leaves[i]) && i + 1 < array->len)
            continue;
        goes_on = visitor.visit(visitor.context, &rows.builder.batch, leaves + first, error);
        leaf_rows_clear(&rows);
        first = i + 1;
    }
    leaf_rows_destroy(&rows);
    return goes_on;
}
