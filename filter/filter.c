#include "filter/compiled.h"
#include "filter/parse.h"
#include "filter/resolve.h"
#include "formats/roles.h"

/* `firsts` has a node for each field so far, and `by_name` finds them. */
static void survey_properties(struct filter *filter, struct node *node, GPtrArray *firsts,
                              GHashTable *by_name) {
    for (size_t i = 0; i < node->count; i++)
        survey_properties(filter, node->arguments[i], firsts, by_name);
    if (node->kind != NODE_PROPERTY)
        return;
    filter->parts |= property_part(node->variant);
    filter->reads_geometry |= node->variant == PROPERTY_GEOM;
    filter->reads_id |= node->variant == PROPERTY_ID;
    if (node->variant != PROPERTY_FIELD) {
        if (!filter->core_places[node->variant].source)
            filter->core_places[node->variant] = node->place;
        return;
    }
    const struct node *first = g_hash_table_lookup(by_name, node->name);
    node->field_index = first ? first->field_index : firsts->len;
    if (!first) {
        g_hash_table_insert(by_name, (void *)node->name, node);
        g_ptr_array_add(firsts, node);
    }
}

void filter_survey(struct filter *filter) {
    g_autoptr(GPtrArray) firsts = g_ptr_array_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    survey_properties(filter, filter->root, firsts, by_name);
    filter->field_count = firsts->len;
    filter->fields = POOL_NEW(&filter->pool, const char *, firsts->len + 1);
    filter->field_places = POOL_NEW(&filter->pool, struct place, firsts->len);
    for (size_t i = 0; i < firsts->len; i++) {
        const struct node *first = firsts->pdata[i];
        filter->fields[i] = first->name;
        filter->field_places[i] = first->place;
    }
}

/* Works out all the rest from the root. */
static struct filter *compile(struct filter *filter) {
    filter_survey(filter);
    filter->plan = plan_make(filter->root, &filter->pool);
    filter->bounds = plan_bounds(&filter->plan, false, &filter->pool);
    filter->shape_bounds = filter->parts & PART_POINT
                               ? plan_bounds(&filter->plan, true, &filter->pool)
                               : filter->bounds;
    return filter;
}

void filter_bind(const struct filter *filter, const struct batch *batch, struct scope *scope,
                 const struct column **fields) {
    scope->batch = batch;
    scope->geometries = filter->reads_geometry ? batch_field(batch, GEOMETRY_FIELD) : NULL;
    for (enum property core = 0; (filter->parts & ~batch->parts) && core < PROPERTY_GEOM; core++)
        scope->core_fields[core] = batch_field(batch, core_property_names[core]);
    for (size_t i = 0; i < filter->field_count; i++)
        fields[i] = batch_field(batch, filter->fields[i]);
}

struct filter *filter_of_tree(struct node *root, struct pool *pool, struct error *error) {
    struct filter *filter = g_new0(struct filter, 1);
    pool_merge(&filter->pool, pool);
    filter->root = root;
    if (root && resolve_condition(root, &filter->pool, error))
        return compile(filter);
    filter_free(filter);
    return NULL;
}

struct filter *filter_parse(struct text text, struct error *error) {
    struct pool pool = {0};
    return filter_of_tree(parse_expression(text, &pool, error), &pool, error);
}

/* Compiling numbers the fields in a tree, so a shared one must be copied. Literals need not be. */
static struct node *copy_tree(struct node *node, struct pool *pool) {
    if (node->kind == NODE_LITERAL)
        return node;
    struct node *copy = pool_keep(pool, g_memdup2(node, sizeof *node), g_free);
    copy->arguments = POOL_NEW(pool, struct node *, node->count);
    for (size_t i = 0; i < node->count; i++)
        copy->arguments[i] = copy_tree(node->arguments[i], pool);
    return copy;
}

static void free_operand(void *filter) {
    filter_free(filter);
}

struct filter *filter_and(struct filter *a, struct filter *b) {
    if (!a || !b)
        return a ? a : b;
    struct filter *both = g_new0(struct filter, 1), *operands[] = {a, b};
    both->root = POOL_NEW(&both->pool, struct node, 1);
    *both->root = (struct node){
        .kind = NODE_AND, .count = 2, .arguments = POOL_NEW(&both->pool, struct node *, 2)};
    for (size_t i = 0; i < G_N_ELEMENTS(operands); i++) {
        pool_keep(&both->pool, operands[i], free_operand);
        both->root->arguments[i] = copy_tree(operands[i]->root, &both->pool);
    }
    return compile(both);
}

bool filter_add(struct filter **filter, const char *text, struct error *error) {
    struct filter *condition = filter_parse(text_of(text), error);
    *filter = filter_and(*filter, condition);
    return condition != NULL;
}

struct filter *filter_share(const struct filter *filter) {
    struct filter *shared = (struct filter *)filter;
    if (shared)
        g_atomic_int_inc(&shared->other_holders);
    return shared;
}

void filter_free(struct filter *filter) {
    if (!filter || g_atomic_int_add(&filter->other_holders, -1) > 0)
        return;
    pool_destroy(&filter->pool);
    g_free(filter);
}

unsigned filter_parts(const struct filter *filter) {
    return filter->parts;
}

unsigned filter_parts_of(const struct filter *filter, unsigned offered) {
    return (filter->parts | (filter->parts & ~offered ? PART_FIELDS : 0)) & offered;
}

bool filter_reads_id(const struct filter *filter) {
    return filter->reads_id;
}

bool filter_reads_geometry(const struct filter *filter) {
    return filter->reads_geometry;
}

const char *const *filter_fields(const struct filter *filter) {
    return filter->fields;
}

static bool fail_unknown(struct place place, const char *name, unsigned parts,
                         const char *const *known, struct error *error) {
    g_autofree char *phrase = known_fields_phrase(parts, known);
    enum role role = role_claim_of(name, &(struct read_options){0}).role;
    const char *alike = role < ROLE_END && (parts & PART_POINT) ? role_own_names[role] : NULL;
    for (; *known; known++)
        if (g_ascii_strcasecmp(*known, name) == 0)
            alike = *known;
    g_autofree char *hint = alike ? g_strdup_printf(" (did you mean \"%.60s\"?)", alike) : NULL;
    return place_fail(place, error, "unknown property \"%.60s\"%s; %s", name, hint ? hint : "",
                      phrase);
}

bool filter_check_fields_of(const struct filter *filter, unsigned parts, const char *const *known,
                            struct error *error) {
    for (size_t i = 0; i < filter->field_count; i++)
        if (!g_strv_contains(known, filter->fields[i]))
            return fail_unknown(filter->field_places[i], filter->fields[i], parts, known, error);
    for (size_t i = 0; i < PROPERTY_FIELD; i++) {
        const char *name = core_property_names[i];
        if (filter->core_places[i].source && !name_is_core(name, parts) &&
            !g_strv_contains(known, name))
            return fail_unknown(filter->core_places[i], name, parts, known, error);
    }
    return true;
}

bool filter_check_fields(const struct filter *filter, const char *const *known,
                         struct error *error) {
    return filter_check_fields_of(filter, PART_REPORT, known, error);
}

struct filter_bounds filter_bounds(const struct filter *filter) {
    if (filter)
        return filter->bounds;
    return (struct filter_bounds){.box_count = 1,
                                  .boxes = {BOX_WORLD},
                                  .first_ms = TIME_MIN_MS,
                                  .last_ms = TIME_MAX_MS,
                                  .allows_untimed = true};
}

struct filter_bounds filter_shape_bounds(const struct filter *filter) {
    return filter ? filter->shape_bounds : filter_bounds(NULL);
}

static enum filter_verdict judge_shapes(const struct step *step, struct box bounds,
                                        const struct shape *shape) {
    if (step->kind == STEP_AREA)
        return area_judge_shapes(step->area, bounds, shape);
    if (step->kind != STEP_ALL && step->kind != STEP_ANY)
        return FILTER_SOME;
    bool needs_all = step->kind == STEP_ALL;
    enum filter_verdict verdict = needs_all ? FILTER_ALL : FILTER_NONE, last = FILTER_ALL - verdict;
    for (size_t i = 0; i < step->child_count && verdict != last; i++) {
        enum filter_verdict child = judge_shapes(&step->children[i], bounds, shape);
        verdict = needs_all ? MIN(verdict, child) : MAX(verdict, child);
    }
    return verdict;
}

enum filter_verdict filter_judge_shapes(const struct filter *filter, struct box bounds,
                                        const struct shape *shape) {
    return filter ? judge_shapes(&filter->plan.root, bounds, shape) : FILTER_ALL;
}
