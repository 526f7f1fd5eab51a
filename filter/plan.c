#include "filter/plan.h"

struct planner {
    struct pool *pool;
    struct scope scope;
    size_t column_count;
};

/* False if the node names more than one. */
static bool find_only_property(const struct node *node, const struct node **property) {
    if (node->kind == NODE_PROPERTY) {
        *property = *property ? *property : node;
        return node_equal(*property, node);
    }
    for (size_t i = 0; i < node->count; i++)
        if (!find_only_property(node->arguments[i], property))
            return false;
    return true;
}

/* For =, <> and IN between the property and literal text. */
static void list_texts(struct planner *planner, struct step *step) {
    const struct node *node = step->node;
    bool is_in = node->kind == NODE_IN;
    bool is_unequal = node->variant == (ORDER_LESS | ORDER_GREATER);
    if (!is_in && (node->kind != NODE_COMPARE || (node->variant != ORDER_EQUAL && !is_unequal)))
        return;
    size_t side = !is_in && node->arguments[1]->kind == NODE_PROPERTY;
    size_t count = is_in ? node->arguments[1]->count : 1;
    struct node *const *texts = is_in ? node->arguments[1]->arguments : &node->arguments[1 - side];
    if (node->arguments[side]->kind != NODE_PROPERTY)
        return;
    for (size_t i = 0; i < count; i++)
        if (!node_is_literal(texts[i], DATUM_TEXT))
            return;
    step->texts = text_set_make(planner->pool, count);
    step->wants_member = step->wanted != is_unequal;
    for (size_t i = 0; i < count; i++)
        text_set_add(&step->texts, texts[i]->literal.text);
}

static void plan_ranges(struct planner *planner, struct step *step) {
    static const struct axis axes[] = {
        [PROPERTY_T] = {true, 0, {TIME_MIN_MS, TIME_MAX_MS}},
        [PROPERTY_LON] = {false, DEGREE_PLACES, {-LON_MAX_E7, LON_MAX_E7}},
        [PROPERTY_LAT] = {false, DEGREE_PLACES, {-LAT_MAX_E7, LAT_MAX_E7}},
    };
    struct axis axis = axes[step->property->variant];
    if (!ranges_can_express(step->node, axis.is_time))
        return;
    step->kind = STEP_RANGES;
    step->ranges = ranges_of(step->node, step->wanted, axis, &planner->scope, planner->pool);
    struct datum truth = scope_suppose(&planner->scope, step->node, &DATUM_UNKNOWN);
    step->passes_null = datum_is(&truth, step->wanted);
}

static struct step plan_leaf(struct planner *planner, const struct node *node, bool wanted) {
    struct step step = {.kind = STEP_ROW, .node = node, .wanted = wanted};
    step.area = area_new(node, wanted, planner->pool);
    if (step.area)
        step.kind = STEP_AREA;
    if (!find_only_property(node, &step.property) || !step.property ||
        step.property->variant == PROPERTY_GEOM)
        return step;
    if (step.property->variant == PROPERTY_ID || step.property->variant == PROPERTY_FIELD) {
        step.kind = STEP_COLUMN;
        step.column_index = planner->column_count++;
        step.has_decimal_ranges = ranges_can_express(node, false);
        list_texts(planner, &step);
    } else {
        plan_ranges(planner, &step);
    }
    return step;
}

enum {
    DEAREST = 4
};

static int cost_of(const struct step *step) {
    switch (step->kind) {
    case STEP_RANGES:
        return 0;
    case STEP_COLUMN:
        return step->has_decimal_ranges || step->texts.slots ? 1 : 3;
    case STEP_AREA:
        return area_is_boxes(step->area) ? 0 : 2;
    case STEP_ROW:
        return DEAREST;
    default:
        return step->child_count ? cost_of(&step->children[step->child_count - 1]) : 0;
    }
}

static int compare_costs(const void *a, const void *b, void *unused) {
    (void)unused;
    return cost_of(a) - cost_of(b);
}

static struct step plan_step(struct planner *planner, const struct node *node, bool wanted) {
    if (node->kind == NODE_NOT)
        return plan_step(planner, node->arguments[0], !wanted);
    if (node->kind == NODE_LITERAL)
        return (struct step){.kind = datum_is(&node->literal, wanted) ? STEP_ALL : STEP_ANY};
    if (node->kind != NODE_AND && node->kind != NODE_OR)
        return plan_leaf(planner, node, wanted);
    struct step step = {.kind = (node->kind == NODE_AND) == wanted ? STEP_ALL : STEP_ANY,
                        .child_count = node->count,
                        .children = POOL_NEW(planner->pool, struct step, node->count)};
    for (size_t i = 0; i < node->count; i++)
        step.children[i] = plan_step(planner, node->arguments[i], wanted);
    /* It is stable, so equal costs stay in the user's order. */
    g_qsort_with_data(step.children, (int)node->count, sizeof step, compare_costs, NULL);
    return step;
}

struct plan plan_make(const struct node *condition, struct pool *pool) {
    struct planner planner = {.pool = pool};
    struct step root = plan_step(&planner, condition, true);
    scope_destroy(&planner.scope);
    return (struct plan){root, planner.column_count};
}
