#include "filter/ranges.h"
#include "core/value_order.h"

static bool is_on_axis(const struct datum *literal, bool is_time) {
    struct number number;
    if (is_time)
        return literal->kind == DATUM_TIME;
    return literal->kind == DATUM_NUMBER ||
           (literal->kind == DATUM_TEXT && datum_text_is_numeric(literal, &number));
}

static bool is_equality(const struct node *node) {
    return node->kind == NODE_IN ||
           (node->kind == NODE_COMPARE &&
            (node->variant == ORDER_EQUAL || node->variant == (ORDER_LESS | ORDER_GREATER)));
}

/* If `allows_words`, also quoted text that no decimal is ever equal to. */
static bool has_plain_operands(const struct node *node, bool is_time, bool allows_words) {
    for (size_t i = 0; i < node->count; i++) {
        const struct node *operand = node->arguments[i];
        const struct datum *literal = &operand->literal;
        if (operand->kind == NODE_LIST || (operand->kind == NODE_INTERVAL && is_time)) {
            if (!has_plain_operands(operand, is_time, allows_words))
                return false;
        } else if (operand->kind == NODE_PROPERTY) {
            if (node->kind == NODE_LIST)
                return false;
        } else if (!is_on_axis(literal, is_time) && !(allows_words && literal->kind == DATUM_TEXT &&
                                                      literal->origin == TEXT_QUOTED)) {
            return false;
        }
    }
    return true;
}

bool ranges_can_express(const struct node *node, bool is_time) {
    bool compares = node->kind == NODE_COMPARE || node->kind == NODE_BETWEEN ||
                    node->kind == NODE_IN || node->kind == NODE_IS_NULL ||
                    (node->kind == NODE_TEMPORAL && is_time);
    return compares && has_plain_operands(node, is_time, !is_time && is_equality(node));
}

static struct datum datum_on(struct axis axis, int64_t integer) {
    return axis.is_time ? datum_time(integer) : datum_number(number_exact(integer, axis.places));
}

static bool has_order(struct axis axis, int64_t integer, unsigned orders,
                      const struct datum *literal) {
    struct datum datum = datum_on(axis, integer);
    return datum_compare(&datum, literal) & orders;
}

/* The first integer with one of those orders to the literal, or one past the last. It is nearly
 * always within a step of the guess. */
static int64_t first_with(struct axis axis, unsigned orders, const struct datum *literal,
                          int64_t guess) {
    int64_t low = axis.whole.first, high = axis.whole.last + 1;
    for (int tries = 0; low < high; tries++) {
        int64_t middle = tries < 3 ? CLAMP(guess, low, high - 1) : low + (high - low) / 2;
        if (has_order(axis, middle, orders, literal))
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* The integers that are equal to a literal. If there are none, last is just before first. */
static struct range equal_range(struct axis axis, const struct datum *literal) {
    struct number number;
    double guess = datum_as_number(literal, &number)
                       ? number_real(&number) * (double)powers_of_ten[axis.places]
                       : (double)literal->time_ms;
    guess = CLAMP(guess, (double)axis.whole.first, (double)axis.whole.last);
    int64_t first = first_with(axis, ORDER_EQUAL | ORDER_GREATER, literal, (int64_t)guess);
    return (struct range){first, first_with(axis, ORDER_GREATER, literal, first) - 1};
}

/* Where the truth may change. `depth` changes by so much in how many literals are equal. */
struct cut {
    int64_t at;
    int depth;
};

static void add_cuts(GArray *cuts, const struct node *node, struct axis axis) {
    for (size_t i = 0; i < node->count; i++)
        add_cuts(cuts, node->arguments[i], axis);
    if (!is_on_axis(&node->literal, axis.is_time))
        return;
    struct range equal = equal_range(axis, &node->literal);
    /* A day's first and last instants are an interval's ends. */
    const struct cut around[] = {
        {equal.first, 1}, {equal.last + 1, -1}, {equal.first + 1, 0}, {equal.last, 0}};
    g_array_append_vals(cuts, around, equal.last > equal.first ? 4 : 2);
}

static int compare_cuts(const void *a, const void *b) {
    const struct cut *x = a, *y = b;
    return THREE_WAY(x->at, y->at);
}

struct ranges ranges_of(const struct node *node, bool wanted, struct axis axis, struct scope *scope,
                        struct pool *pool) {
    g_autoptr(GArray) list = g_array_sized_new(false, false, sizeof(struct cut), 16);
    const struct cut ends[] = {{axis.whole.first, 0}, {axis.whole.last + 1, 0}};
    g_array_append_vals(list, ends, 2);
    add_cuts(list, node, axis);
    g_array_sort(list, compare_cuts);

    const struct cut *cuts = (const void *)list->data;
    struct range *items = POOL_NEW(pool, struct range, list->len);
    size_t count = 0;
    int depth = 0;
    for (size_t i = 0; i + 1 < list->len; i++) {
        struct range piece = {cuts[i].at, cuts[i + 1].at - 1};
        depth += cuts[i].depth;
        if (piece.first > piece.last)
            continue;
        /* Trying a long list at each of its cuts would take its length squared. */
        struct datum sample = datum_on(axis, piece.first);
        struct datum truth =
            node->kind == NODE_IN ? datum_boolean(depth > 0) : scope_suppose(scope, node, &sample);
        if (!datum_is(&truth, wanted))
            continue;
        if (count > 0 && items[count - 1].last + 1 == piece.first)
            items[count - 1].last = piece.last;
        else
            items[count++] = piece;
    }
    return (struct ranges){count, items};
}
