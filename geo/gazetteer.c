#include "geo/gazetteer.h"

#include "core/array.h"
#include "geo/quadtree.h"

#define SMALLEST_OPENED_SHARE 0.125 /* Of a cell's radius. */

enum {
    SMALLEST_BITS = 8,
    PATIENCE = 12, /* Searches of a cell before it splits. */
    MOST_CANDIDATES = 6,
    SPARE_BYTES = 64 << 20,
    BYTES_PER_POSITION = 256,
};

/* Branches that hold all that can be nearest in some cell. */
struct candidates {
    uint32_t sole; /* The outline that is nearest and near enough everywhere, or NO_OUTLINE. */
    uint16_t count;
    bool is_final; /* Smaller cells would gain nothing. */
    uint32_t branches[MOST_CANDIDATES];
};

struct cell {
    int32_t children;    /* The index of the first; or, negated, how often it has been searched. */
    uint32_t candidates; /* Its parent's until it splits; none is zero. */
};

/* A finalist, in chords. */
struct contender {
    uint32_t outline;
    struct chord_range range;
};

struct gazetteer {
    struct outline_tree tree;
    double most, tie; /* As chords. */
    bool wants_distances;
    GArray *cells; /* Each group's root comes first. */
    GArray *candidates, *contenders, *finalists;
    uint64_t approaches, *offered; /* By outline, the last approach that offered it. */
};

static double chord_of(double distance_m) {
    return distance_m >= HALF_GLOBE_M ? INFINITY
                                      : 2 * sin(distance_m / EARTH_RADIUS_M / 2) + CHORD_ROUNDING;
}

static void forget_cells(struct gazetteer *gazetteer) {
    g_array_set_size(g_array_set_size(gazetteer->cells, 0), (guint)gazetteer->tree.group_count);
    g_array_set_size(gazetteer->candidates, 1);
}

struct gazetteer *gazetteer_new(const struct outline *outlines, size_t count,
                                struct gazetteer_rule rule) {
    struct gazetteer *gazetteer = g_new(struct gazetteer, 1);
    *gazetteer = (struct gazetteer){.most = chord_of(rule.most_m),
                                    chord_of(rule.tie_m),
                                    rule.wants_distances,
                                    g_array_new(FALSE, TRUE, sizeof(struct cell)),
                                    g_array_new(FALSE, TRUE, sizeof(struct candidates)),
                                    ARRAY_NEW(struct contender),
                                    ARRAY_NEW(struct finalist),
                                    .offered = g_new0(uint64_t, count)};
    outline_tree_init(&gazetteer->tree, outlines, count);
    forget_cells(gazetteer);
    return gazetteer;
}

void gazetteer_free(struct gazetteer *gazetteer) {
    outline_tree_destroy(&gazetteer->tree);
    g_array_unref(gazetteer->cells);
    g_array_unref(gazetteer->candidates);
    g_array_unref(gazetteer->contenders);
    g_array_unref(gazetteer->finalists);
    g_free(gazetteer->offered);
    g_free(gazetteer);
}

/* False if the group has nothing. If memory is used up, it starts again. */
static bool begin_search(struct gazetteer *gazetteer, uint32_t group) {
    struct outline_tree *tree = &gazetteer->tree;
    size_t bytes = outline_tree_grown_bytes(tree) + gazetteer->cells->len * sizeof(struct cell) +
                   gazetteer->candidates->len * sizeof(struct candidates);
    if (G_UNLIKELY(bytes > SPARE_BYTES + BYTES_PER_POSITION * tree->position_count)) {
        outline_tree_cut_back(tree);
        forget_cells(gazetteer);
    }
    return group < tree->group_count && tree->roots[group] != NO_BRANCH;
}

struct search {
    struct gazetteer *gazetteer;
    struct vector place;
    double reach;                    /* Nothing beyond it matters. */
    struct gazetteer_seeker *seeker; /* NULL for one that lists contenders. */
    uint32_t best_leaf;              /* That last shortened the reach, if one has. */
};

static void contend(struct search *search, uint32_t index) {
    const struct branch *leaf = branch_at(&search->gazetteer->tree, index);
    GArray *contenders = search->gazetteer->contenders;
    struct chord_range range = leaf_measure(leaf, search->place);
    if (range.least > search->reach)
        return;
    if (range.most + search->gazetteer->tie < search->reach) {
        search->reach = range.most + search->gazetteer->tie;
        search->best_leaf = index;
    }
    if (contenders->len > 0) {
        struct contender *last = &g_array_index(contenders, struct contender, contenders->len - 1);
        if (last->outline == leaf->outline) {
            last->range = (struct chord_range){MIN(range.least, last->range.least),
                                               MIN(range.most, last->range.most)};
            return;
        }
    }
    ARRAY_ADD(contenders, struct contender) = (struct contender){leaf->outline, range};
}

static void offer(struct search *search, uint32_t outline) {
    search->gazetteer->offered[outline] = search->gazetteer->approaches;
    search->reach = chord_of(search->seeker->offer(search->seeker->context, outline));
}

/* The nearer half goes first, and mostly leaves the other out of reach. */
static void search_branch(struct search *search, uint32_t index) {
    struct gazetteer *gazetteer = search->gazetteer;
    struct outline_tree *tree = &gazetteer->tree;
    const struct branch *branch = branch_at(tree, index);
    if (search->seeker && branch->outline != NO_OUTLINE &&
        gazetteer->offered[branch->outline] == gazetteer->approaches)
        return;
    if (branch_is_leaf(branch)) {
        if (search->seeker)
            offer(search, branch->outline);
        else
            contend(search, index);
        return;
    }
    uint32_t halves = branch_halves(tree, index);
    double gaps[] = {branch_gap(branch_at(tree, halves), search->place),
                     branch_gap(branch_at(tree, halves + 1), search->place)};
    uint32_t nearer = gaps[1] < gaps[0];
    if (gaps[nearer] <= search->reach)
        search_branch(search, halves + nearer);
    if (gaps[!nearer] <= search->reach)
        search_branch(search, halves + !nearer);
}

/* Returns which is the least. */
static inline size_t find_gaps(const struct gazetteer *gazetteer,
                               const struct candidates *candidates, struct vector place,
                               double gaps[MOST_CANDIDATES]) {
    size_t nearest = 0;
    for (size_t i = 0; i < candidates->count; i++) {
        gaps[i] = branch_gap(branch_at(&gazetteer->tree, candidates->branches[i]), place);
        nearest = gaps[i] < gaps[nearest] ? i : nearest;
    }
    return nearest;
}

/* An outline that has a corner nearer than any of the others can be, or NO_OUTLINE. */
static uint32_t clear_winner(const struct gazetteer *gazetteer, const struct candidates *candidates,
                             struct vector place) {
    double gaps[MOST_CANDIDATES];
    const struct branch *nearest = branch_at(
        &gazetteer->tree, candidates->branches[find_gaps(gazetteer, candidates, place, gaps)]);
    double reach = chord_between(place, *nearest->ends) + 2 * gazetteer->tie;
    bool is_clear = nearest->kind != BRANCH_CLUSTER && reach < gazetteer->most;
    for (size_t i = 0; i < candidates->count; i++)
        is_clear &=
            (gaps[i] > reach) |
            (branch_at(&gazetteer->tree, candidates->branches[i])->outline == nearest->outline);
    return is_clear ? nearest->outline : NO_OUTLINE;
}

/* Lists the contenders. */
static struct search search_candidates(struct gazetteer *gazetteer,
                                       const struct candidates *candidates, struct vector place,
                                       double reach) {
    struct search search = {gazetteer, place, reach, .best_leaf = NO_BRANCH};
    double gaps[MOST_CANDIDATES];
    size_t nearest = find_gaps(gazetteer, candidates, place, gaps);
    gazetteer->contenders->len = 0;
    for (size_t turn = 0; turn < candidates->count; turn++) {
        size_t i = turn == 0 ? nearest : turn == nearest ? 0 : turn;
        if (gaps[i] <= search.reach)
            search_branch(&search, candidates->branches[i]);
    }
    return search;
}

static struct candidates whole_group(const struct gazetteer *gazetteer, uint32_t group) {
    return (struct candidates){NO_OUTLINE, 1, .branches = {gazetteer->tree.roots[group]}};
}

/* An offer costs far more than a search, so the nearest to the place is found and offered first. */
void gazetteer_approach(struct gazetteer *gazetteer, uint32_t group, struct position from,
                        struct gazetteer_seeker seeker) {
    if (!begin_search(gazetteer, group))
        return;
    struct search search = {gazetteer, vector_of_position(from), chord_of(seeker.distance_m),
                            &seeker};
    struct candidates all = whole_group(gazetteer, group);
    GArray *contenders = gazetteer->contenders;
    search_candidates(gazetteer, &all, search.place, search.reach);
    if (contenders->len == 0)
        return;
    gazetteer->approaches++;
    offer(&search, g_array_index(contenders, struct contender, contenders->len - 1).outline);
    search_branch(&search, *all.branches);
}

/* A cell, as a ball. */
struct surroundings {
    struct vector centre;
    double radius;
    double reach;           /* How far from the centre the nearest to any place in it can be. */
    struct vector landmark; /* On the outline that is nearest to the centre. */
    double landmark_square; /* Its distance squared, with room for a tie; or INFINITY. */
};

/* From afar, a branch near the landmark is beyond it all over the cell long before it is out of
 * reach: the squares of the two distances differ by a linear function of the place. */
static bool is_in_reach(const struct outline_tree *tree, const struct surroundings *around,
                        uint32_t index) {
    const struct branch *branch = branch_at(tree, index);
    double gap = branch_gap(branch, around->centre);
    return gap <= 0 ||
           (gap <= around->reach &&
            gap * gap <= around->landmark_square +
                             2 * around->radius * branch_span(branch, around->landmark));
}

static void set_landmark(struct surroundings *around, const struct branch *leaf, double tie) {
    double chords[] = {chord_between(around->centre, leaf->ends[0]),
                       chord_between(around->centre, leaf->ends[1])};
    double chord = MIN(chords[0], chords[1]);
    around->landmark = leaf->ends[chords[1] < chords[0]];
    around->landmark_square = chord * chord + 4 * tie * (chord + around->radius + tie);
}

static bool is_worth_opening(const struct branch *branch, const struct surroundings *surroundings) {
    return !branch_is_leaf(branch) &&
           chord_between(branch->ends[0], branch->ends[1]) + 2 * branch->thickness >
               surroundings->radius * SMALLEST_OPENED_SHARE;
}

/* Puts halves in the place of branches, as far as there is room. True if any changed. */
static bool open_branches(struct outline_tree *tree, const struct surroundings *surroundings,
                          struct candidates *candidates) {
    bool has_changed = false;
    for (size_t i = candidates->count; i-- > 0;) {
        uint32_t *branch = &candidates->branches[i];
        if (!is_worth_opening(branch_at(tree, *branch), surroundings))
            continue;
        uint32_t halves = branch_halves(tree, *branch);
        bool has_first = is_in_reach(tree, surroundings, halves),
             has_second = is_in_reach(tree, surroundings, halves + 1);
        if (has_first && has_second && candidates->count == MOST_CANDIDATES)
            continue;
        *branch = has_first    ? halves
                  : has_second ? halves + 1
                               : candidates->branches[--candidates->count];
        if (has_first && has_second)
            candidates->branches[candidates->count++] = halves + 1;
        has_changed = true;
    }
    return has_changed;
}

static struct candidates narrowed(struct gazetteer *gazetteer, const struct candidates *wider,
                                  struct envelope envelope) {
    struct outline_tree *tree = &gazetteer->tree;
    struct surroundings around = {vector_of_position(envelope_middle(envelope)),
                                  envelope_radius_m(envelope) / EARTH_RADIUS_M + CHORD_ROUNDING,
                                  .landmark_square = INFINITY};
    struct search search =
        search_candidates(gazetteer, wider, around.centre, gazetteer->most + around.radius);
    if (search.best_leaf != NO_BRANCH)
        set_landmark(&around, branch_at(tree, search.best_leaf), gazetteer->tie);
    around.reach = MIN(search.reach + 2 * around.radius, gazetteer->most + around.radius);
    struct candidates own = {NO_OUTLINE};
    for (size_t i = 0; i < wider->count; i++)
        if (is_in_reach(tree, &around, wider->branches[i]))
            own.branches[own.count++] = wider->branches[i];
    while (open_branches(tree, &around, &own))
        continue;
    size_t leaves = 0, alike = 0;
    for (size_t i = 0; i < own.count; i++) {
        const struct branch *branch = branch_at(tree, own.branches[i]);
        leaves += branch_is_leaf(branch);
        alike += branch->outline == branch_at(tree, *own.branches)->outline;
    }
    if (!gazetteer->wants_distances && own.count > 0 && alike == own.count &&
        search.reach + around.radius + gazetteer->tie < gazetteer->most)
        own.sole = branch_at(tree, *own.branches)->outline;
    own.is_final = own.sole != NO_OUTLINE ||
                   (gazetteer->wants_distances ? leaves == own.count && leaves <= 2 : !own.count);
    return own;
}

static void split(struct gazetteer *gazetteer, uint32_t index, struct candidates own) {
    GArray *cells = gazetteer->cells;
    struct cell child = {0, gazetteer->candidates->len};
    g_array_append_val(gazetteer->candidates, own);
    g_array_index(cells, struct cell, index) =
        (struct cell){own.is_final ? 0 : (int32_t)cells->len, child.candidates};
    for (int i = 0; !own.is_final && i < FAN * FAN; i++)
        g_array_append_val(cells, child);
}

static struct candidates candidates_at(struct gazetteer *gazetteer, uint32_t group,
                                       struct point point) {
    struct cell *cells = &g_array_index(gazetteer->cells, struct cell, 0);
    uint32_t index = group;
    unsigned bits = ROOT_BITS;
    while (cells[index].children > 0) {
        bits -= FAN_BITS;
        index = (uint32_t)cells[index].children + quadtree_child(point, bits);
    }
    struct candidates candidates =
        cells[index].candidates
            ? g_array_index(gazetteer->candidates, struct candidates, cells[index].candidates)
            : whole_group(gazetteer, group);
    if (!candidates.is_final && --cells[index].children <= -PATIENCE) {
        candidates =
            narrowed(gazetteer, &candidates, square_envelope(square_around(point, index, bits), 0));
        candidates.is_final |= bits <= SMALLEST_BITS;
        split(gazetteer, index, candidates);
    }
    return candidates;
}

/* The second arc sine is spared, since that function is steepest at the far end. */
static struct finalist finalist_of(struct contender contender) {
    double least = CLAMP(contender.range.least, 0, 2), most = MIN(contender.range.most, 2);
    double least_m = 2 * EARTH_RADIUS_M * asin(least / 2);
    double more_m = EARTH_RADIUS_M * (contender.range.most - least) / sqrt(1 - most * most / 4);
    return (struct finalist){contender.outline, least_m, least_m + MIN(more_m, HALF_GLOBE_M)};
}

static void find_finalists(struct gazetteer *gazetteer, const struct candidates *candidates,
                           struct point point) {
    uint32_t winner = candidates->sole;
    struct vector place = {0};
    if (winner == NO_OUTLINE)
        place = vector_of_position(position_of_point(point));
    if (winner == NO_OUTLINE && !gazetteer->wants_distances)
        winner = clear_winner(gazetteer, candidates, place);
    if (winner != NO_OUTLINE) {
        ARRAY_ADD(gazetteer->finalists, struct finalist) = (struct finalist){winner};
        return;
    }
    double reach = search_candidates(gazetteer, candidates, place, gazetteer->most).reach;
    for (guint i = 0; i < gazetteer->contenders->len; i++) {
        struct contender contender = g_array_index(gazetteer->contenders, struct contender, i);
        if (contender.range.least <= reach)
            ARRAY_ADD(gazetteer->finalists, struct finalist) = finalist_of(contender);
    }
}

size_t gazetteer_find(struct gazetteer *gazetteer, uint32_t group, struct point point,
                      const struct finalist **finalists) {
    if (!begin_search(gazetteer, group))
        return 0;
    struct candidates candidates = candidates_at(gazetteer, group, point);
    gazetteer->finalists->len = 0;
    if (candidates.count > 0)
        find_finalists(gazetteer, &candidates, point);
    *finalists = &g_array_index(gazetteer->finalists, struct finalist, 0);
    return gazetteer->finalists->len;
}
