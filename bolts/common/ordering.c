#include "bolts/common/ordering.h"

#include "bolts/common/ranking.h"
#include "core/named_column.h"
#include "core/row_order.h"

enum {
    FEW_ROWS = 4,              /* Comparing them is quicker than working out their keys. */
    MOST_SKIPPED_BYTES = 1024, /* It bounds the depth of the recursion. */
};

static bool take_suffix(char *text, const char *suffix) {
    size_t length = strlen(text), suffix_length = strlen(suffix);
    bool is_there =
        length > suffix_length && g_ascii_strcasecmp(text + length - suffix_length, suffix) == 0;
    if (is_there)
        text[length - suffix_length] = '\0';
    return is_there;
}

bool order_add(struct order *order, const GPtrArray *texts, bool descends_by_default,
               struct error *error) {
    if (order->count + texts->len > MOST_ORDER_FIELDS)
        return error_set(error, ERROR_CONFIG, "it can order by at most %d fields",
                         MOST_ORDER_FIELDS);
    for (guint i = 0; i < texts->len; i++) {
        g_autofree char *name = g_strdup(texts->pdata[i]);
        order->is_descending[order->count] =
            take_suffix(name, " desc") || (!take_suffix(name, " asc") && descends_by_default);
        order->names[order->count++] = name_unquote(text_of(name));
    }
    return true;
}

bool order_describe(const struct order *order, const struct inflow *inflow, struct traits *traits,
                    struct error *error) {
    *traits = (struct traits){.needs = named_columns_parts(order->names, inflow->parts) |
                                       (inflow->parts & PART_ORDER),
                              .gives = inflow->parts,
                              .passes_rows_on = true,
                              .holds_input = !inflow->is_endless,
                              .identity = inflow->identity,
                              .fields = inflow->fields,
                              .shared_bytes = field_watch_bytes(order->names)};
    return named_fields_describe(order->names, inflow, error);
}

/* A batch, and its columns by the order's fields. */
struct side {
    const struct batch *batch;
    const struct column *columns[MOST_ORDER_FIELDS];
    struct named_column made[MOST_ORDER_FIELDS];
};

struct ordering {
    struct order order;
    struct side ranked;
};

/* Records with no source order, such as the results of aggregates, tie often. Their known fields
 * then join the order, where they are sorted quickly. */
struct ordering *ordering_new(const struct order *order, const struct inflow *inflow) {
    struct ordering *ordering = g_new0(struct ordering, 1);
    struct order *own = &ordering->order;
    *own = *order;
    for (const char *const *name = inflow->parts & PART_ORDER ? NULL : inflow->fields;
         name && *name && own->count < MOST_ORDER_FIELDS; name++)
        if (!g_strv_contains(own->names, *name))
            own->names[own->count++] = *name;
    return ordering;
}

void ordering_free(struct ordering *ordering) {
    for (size_t i = 0; i < ordering->order.count; i++)
        named_column_destroy(&ordering->ranked.made[i]);
    g_free(ordering);
}

/* value_order() tells 1e0 from 10e-1, although it finds both equal to 1. */
static bool are_equal_numerals(const struct value *a, const struct value *b) {
    struct number left = value_number(a), right = value_number(b);
    return left.places != NUMBER_INEXACT && right.places != NUMBER_INEXACT &&
           number_compare(&left, &right) == 0;
}

static inline int values_order(struct value a, struct value b, bool is_descending) {
    if (value_is_missing(&a) || value_is_missing(&b))
        return value_is_missing(&a) - value_is_missing(&b);
    a = value_to_rank(a), b = value_to_rank(b);
    if (a.tag == VALUE_NUMERAL && b.tag == VALUE_NUMERAL && are_equal_numerals(&a, &b))
        return 0;
    return is_descending ? value_order(&b, &a) : value_order(&a, &b);
}

static inline uint64_t value_key(struct value value, bool is_descending) {
    return value_is_missing(&value) ? UINT64_MAX
           : is_descending          ? ~value_order_key(&value)
                                    : value_order_key(&value);
}

/* Lowers `*name` to the least of the first batch's fields in which the rows differ. */
static void find_difference(const struct batch *a, size_t a_row, const struct batch *b,
                            size_t b_row, const char **name) {
    for (size_t i = 0; i < a->field_count; i++) {
        const struct column *ours = &a->fields[i];
        const struct column *theirs = a == b ? ours : batch_field(b, ours->name);
        if ((!*name || strcmp(ours->name, *name) < 0) &&
            values_order(column_value(a, ours, a_row),
                         theirs ? column_value(b, theirs, b_row) : (struct value){0}, false) != 0)
            *name = ours->name;
    }
}

static int break_tie(const struct batch *a, size_t a_row, const struct batch *b, size_t b_row) {
    if ((a->parts & PART_ORDER) && a->sources[a_row] != b->sources[b_row])
        return THREE_WAY(a->sources[a_row], b->sources[b_row]);
    if ((a->parts & PART_ORDER) && a->positions[a_row] != b->positions[b_row])
        return THREE_WAY(a->positions[a_row], b->positions[b_row]);
    const char *name = NULL;
    find_difference(a, a_row, b, b_row, &name);
    if (a != b)
        find_difference(b, b_row, a, a_row, &name);
    if (name)
        return values_order(named_value(a, name, a_row), named_value(b, name, b_row), false);
    return a->parts & PART_TRACK ? rows_id_order(a, a_row, b, b_row) : 0;
}

static int compare(void *context, const struct batch *a, size_t a_row, const struct batch *b,
                   size_t b_row) {
    const struct order *order = &((struct ordering *)context)->order;
    for (size_t i = 0; i < order->count; i++) {
        int result = values_order(named_value(a, order->names[i], a_row),
                                  named_value(b, order->names[i], b_row), order->is_descending[i]);
        if (result)
            return result;
    }
    return break_tie(a, a_row, b, b_row);
}

static inline struct value ranked_value(const struct ordering *ordering, size_t field,
                                        struct pair rank) {
    return value_to_rank(
        column_value(ordering->ranked.batch, ordering->ranked.columns[field], (size_t)rank.value));
}

/* As compare(), but with the columns at hand. */
static int compare_ranks(const void *left, const void *right, void *context) {
    const struct ordering *ordering = context;
    struct pair a = *(const struct pair *)left, b = *(const struct pair *)right;
    for (size_t i = 0; i < ordering->order.count; i++) {
        int result = values_order(ranked_value(ordering, i, a), ranked_value(ordering, i, b),
                                  ordering->order.is_descending[i]);
        if (result)
            return result;
    }
    const struct batch *batch = ordering->ranked.batch;
    return break_tie(batch, (size_t)a.value, batch, (size_t)b.value);
}

static bool are_all_equal(const struct ordering *ordering, size_t field, const struct pair *ranks,
                          size_t count) {
    struct value first = ranked_value(ordering, field, ranks[0]);
    for (size_t i = 1; i < count; i++)
        if (values_order(first, ranked_value(ordering, field, ranks[i]), false) != 0)
            return false;
    return true;
}

/* How many bytes at their start the values share, if they are text. */
static size_t shared_bytes(const struct ordering *ordering, size_t field, const struct pair *ranks,
                           size_t count) {
    struct value first = ranked_value(ordering, field, ranks[0]);
    size_t shared = first.tag == VALUE_TEXT ? MIN(first.text.length, MOST_SKIPPED_BYTES) : 0;
    for (size_t i = 1; i < count && shared > 0; i++) {
        struct text text = ranked_value(ordering, field, ranks[i]).text;
        size_t most = MIN(shared, text.length);
        for (shared = 0; shared < most && text.bytes[shared] == first.text.bytes[shared];)
            shared++;
    }
    return shared;
}

/* How far rows are known to be equal: in the fields before this one, and in its first bytes. After
 * the order's fields come the source and the position. */
struct depth {
    size_t field, skipped_bytes;
};

static void set_keys(const struct ordering *ordering, struct depth depth, struct pair *ranks,
                     size_t count) {
    const struct batch *batch = ordering->ranked.batch;
    for (struct pair *rank = ranks; rank < ranks + count; rank++)
        if (depth.field < ordering->order.count) {
            struct value value = ranked_value(ordering, depth.field, *rank);
            if (depth.skipped_bytes > 0) /* The rest goes by its bytes alone, as JSON does. */
                value =
                    (struct value){VALUE_JSON, .text = text_after(value.text, depth.skipped_bytes)};
            rank->key = value_key(value, ordering->order.is_descending[depth.field]);
        } else {
            rank->key = depth.field == ordering->order.count ? batch->sources[rank->value]
                                                             : batch->positions[rank->value];
        }
}

/* For rows that had one key. Its field is SIZE_MAX if no other key can tell them apart. */
static struct depth deepen(const struct ordering *ordering, struct depth depth,
                           const struct pair *ranks, size_t count) {
    if (depth.field >= ordering->order.count || are_all_equal(ordering, depth.field, ranks, count))
        return (struct depth){depth.field + 1};
    size_t shared = shared_bytes(ordering, depth.field, ranks, count);
    return (struct depth){shared > depth.skipped_bytes ? depth.field : SIZE_MAX, shared};
}

static void rank_from(struct ordering *ordering, struct depth depth, struct pair *ranks,
                      size_t count) {
    size_t keyed = ordering->order.count + (ordering->ranked.batch->parts & PART_ORDER ? 2 : 0);
    if (depth.field >= keyed || count <= FEW_ROWS) {
        g_qsort_with_data(ranks, (int)count, sizeof *ranks, compare_ranks, ordering);
        return;
    }
    set_keys(ordering, depth, ranks, count);
    pairs_sort(ranks, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && ranks[end].key == ranks[first].key)
            end++;
        if (end - first > 1)
            rank_from(ordering, deepen(ordering, depth, ranks + first, end - first), ranks + first,
                      end - first);
    }
}

static const struct column *read_column(struct ordering *ordering, const struct batch *batch,
                                        size_t field) {
    return named_column_read(&ordering->ranked.made[field], batch, ordering->order.names[field]);
}

static void rank(void *context, const struct batch *batch, struct pair *ranks) {
    struct ordering *ordering = context;
    ordering->ranked.batch = batch;
    for (size_t i = 0; i < ordering->order.count; i++)
        ordering->ranked.columns[i] = read_column(ordering, batch, i);
    if (batch->count > 1)
        rank_from(ordering, (struct depth){0}, ranks, batch->count);
}

struct sort_rule ordering_rule(struct ordering *ordering) {
    return (struct sort_rule){compare, rank, ordering};
}

void ordering_keys(struct ordering *ordering, const struct batch *batch, size_t field,
                   uint64_t *keys) {
    const struct column *column = read_column(ordering, batch, field);
    for (size_t row = 0; row < batch->count; row++)
        keys[row] = value_key(value_to_rank(column_value(batch, column, row)),
                              ordering->order.is_descending[field]);
}
