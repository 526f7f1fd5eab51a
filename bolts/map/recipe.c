#include "bolts/map/recipe.h"

#include "bolts/common/named_fields.h"
#include "core/limits.h"
#include "core/names.h"
#include "formats/roles.h"

static const char *const split_options[SPLIT_KINDS] = {"words", "split", "spread"};

static const char *intern_name(struct text text) {
    text = text_trim(text);
    g_autofree char *name = g_strndup(text.bytes, text.length);
    return text.length - 1 < LIMIT_FIELD_NAME_BYTES ? g_intern_string(name) : NULL;
}

static bool parse_rename(struct recipe *recipe, const char *given, struct error *error) {
    struct text rest = text_of(given);
    const char *new_name = intern_name(text_take_until(&rest, '=')), *old_name = intern_name(rest);
    if (!new_name || !old_name)
        return error_set(error, ERROR_CONFIG, "rename: \"%.60s\" must be NEW=OLD", given);
    if (names_have(recipe->new_names, new_name) || names_have(recipe->old_names, old_name))
        return error_set(error, ERROR_CONFIG, "rename: \"%.60s\" clashes with an earlier one",
                         given);
    names_add_one(recipe->new_names, new_name);
    names_add_one(recipe->old_names, old_name);
    return true;
}

static bool parse_split(struct recipe *recipe, enum split_kind kind, struct error *error) {
    if (recipe->split)
        return error_set(error, ERROR_CONFIG, "%s and %s do not go together; use two bolts",
                         split_options[recipe->split_kind], split_options[kind]);
    recipe->split_kind = kind;
    recipe->split = formulas_parse(&(GPtrArray){(void **)&recipe->splits[kind], 1}, error);
    return recipe->split || error_prefix(error, "%s", split_options[kind]);
}

bool recipe_prepare(struct recipe *recipe, struct error *error) {
    recipe->new_names = names_new();
    recipe->old_names = names_new();
    recipe->wanted = names_new();
    recipe->needed = names_new();
    recipe->fit = g_new0(struct fit, 1);
    if (!*recipe->separator)
        return error_set(error, ERROR_CONFIG, "separator: must not be empty");
    for (enum split_kind kind = 0; kind < SPLIT_KINDS; kind++)
        if (recipe->splits[kind] && !parse_split(recipe, kind, error))
            return false;
    for (guint i = 0; i < recipe->renames->len; i++)
        if (!parse_rename(recipe, recipe->renames->pdata[i], error))
            return false;
    if (!(recipe->formulas = formulas_parse_any(recipe->sets, error)))
        return error_prefix(error, "set");
    if (recipe->split)
        names_add(recipe->wanted, formulas_fields(recipe->split));
    names_add(recipe->wanted, formulas_fields(recipe->formulas));
    names_add(recipe->wanted, names_of(recipe->old_names));
    for (guint i = 0; i < recipe->kept->len; i++)
        names_add_one(recipe->wanted, recipe->kept->pdata[i]);
    names_add_one(recipe->needed, GEOMETRY_FIELD);
    names_add(recipe->needed, names_of(recipe->wanted));
    return true;
}

void recipe_release(struct recipe *recipe) {
    formulas_free(recipe->split);
    formulas_free(recipe->formulas);
    g_ptr_array_unref(recipe->new_names);
    g_ptr_array_unref(recipe->old_names);
    g_ptr_array_unref(recipe->wanted);
    g_ptr_array_unref(recipe->needed);
    g_clear_pointer(&recipe->fit->fields, g_ptr_array_unref);
    g_free(recipe->fit);
}

const char *recipe_piece_name(const struct recipe *recipe) {
    return recipe->split ? *formulas_names(recipe->split) : NULL;
}

static bool is_chosen(const struct recipe *recipe, const char *name) {
    return (recipe->kept->len == 0 || names_have(recipe->kept, name)) &&
           !names_have(recipe->dropped, name);
}

const char *recipe_output_name(const struct recipe *recipe, const char *name) {
    guint index;
    if (g_ptr_array_find_with_equal_func(recipe->old_names, name, g_str_equal, &index))
        name = recipe->new_names->pdata[index];
    else if (names_have(recipe->new_names, name))
        return NULL;
    /* A shape's place is in its geometry. */
    bool is_position = (recipe->fit->gives & PART_POINT) && name_is_core(name, PART_POINT);
    return is_position || is_chosen(recipe, name) ? name : NULL;
}

bool recipe_carries(const struct recipe *recipe, const char *name) {
    return g_strcmp0(name, recipe_piece_name(recipe)) != 0 &&
           (recipe_output_name(recipe, name) ||
            g_strv_contains(formulas_fields(recipe->formulas), name) ||
            name_is_core(name, formulas_parts(recipe->formulas)));
}

static bool assigns(const struct recipe *recipe, const char *name) {
    return g_strcmp0(name, recipe_piece_name(recipe)) == 0 ||
           g_strv_contains(formulas_names(recipe->formulas), name) ||
           names_have(recipe->new_names, name);
}

bool recipe_changes_ids(const struct recipe *recipe) {
    const char *id = role_own_names[ROLE_ID];
    return assigns(recipe, id) || names_have(recipe->old_names, id) || !is_chosen(recipe, id);
}

bool recipe_changes_times(const struct recipe *recipe) {
    return assigns(recipe, role_own_names[ROLE_TIME]) && (recipe->fit->gives & PART_TRACK);
}

/* What it does to the two fields of a part. */
struct fate {
    bool is_assigned, is_renamed;
    int survivors;
};

static struct fate fate_of(const struct recipe *recipe, enum role first) {
    struct fate fate = {0};
    for (const char *const *name = role_own_names + first; name < role_own_names + first + 2;
         name++) {
        bool is_renamed = names_have(recipe->old_names, *name);
        fate.is_assigned |= assigns(recipe, *name);
        fate.is_renamed |= is_renamed;
        fate.survivors +=
            is_chosen(recipe, *name) && (!is_renamed || names_have(recipe->new_names, *name));
    }
    return fate;
}

static bool gives_points(const struct recipe *recipe, struct fate place, bool has_points) {
    if (names_have(recipe->dropped, GEOMETRY_FIELD) ||
        names_have(recipe->old_names, GEOMETRY_FIELD))
        return place.is_assigned && place.survivors == 2;
    return (has_points || place.is_assigned) &&
           (place.survivors == 2 ||
            (!place.is_renamed && names_have(recipe->kept, GEOMETRY_FIELD)));
}

static void fit_parts(const struct recipe *recipe, unsigned offered, struct fit *fit) {
    struct fate track = fate_of(recipe, ROLE_ID), place = fate_of(recipe, ROLE_LON);
    bool has_points = gives_points(recipe, place, offered & PART_POINT);
    bool has_track =
        has_points || (track.survivors > 0 && ((offered & PART_TRACK) || track.is_assigned));
    bool changes_track =
        track.is_assigned || track.is_renamed || (has_track && track.survivors < 2);
    bool changes_place =
        place.is_assigned || place.is_renamed || (!has_points && place.survivors > 0);
    unsigned read =
        formulas_parts(recipe->formulas) | (recipe->split ? formulas_parts(recipe->split) : 0);
    fit->gives = PART_FIELDS | (offered & PART_ORDER) | (has_track ? PART_TRACK : 0) |
                 (has_points ? PART_POINT | PART_ORDER : 0);
    fit->flattened =
        offered & ((changes_track ? PART_TRACK : 0) | (changes_place ? PART_POINT : 0));
    fit->discarded = track.survivors == 0 && !track.is_renamed ? PART_TRACK & ~read : 0;
    fit->promoted = fit->gives & ~PART_FIELDS & (~offered | fit->flattened);
    /* Setting the geometry takes the point away. */
    read |= assigns(recipe, GEOMETRY_FIELD) ? PART_POINT : 0;
    fit->needs = (PART_FIELDS | read | fit->flattened) & offered;
}

/* The names that records have once they are split and their fields are set. */
static GPtrArray *names_at_work(const struct recipe *recipe, unsigned parts,
                                const char *const *known) {
    GPtrArray *names = names_new();
    for (enum role role = 0; role < ROLE_END; role++)
        if (parts & role_part(role))
            names_add_one(names, role_own_names[role]);
    names_add(names, known);
    names_add_one(names, recipe_piece_name(recipe));
    names_add(names, formulas_names(recipe->formulas));
    return names;
}

static bool check_names(const GPtrArray *named, const GPtrArray *known, unsigned parts,
                        struct error *error) {
    for (guint i = 0; i < named->len; i++)
        if (!names_have(known, named->pdata[i]) && !name_is_core(named->pdata[i], parts))
            return field_refuse(named->pdata[i], parts, names_of(known), error);
    return true;
}

bool recipe_check_fields(const struct recipe *recipe, unsigned parts, const char *const *known,
                         struct error *error) {
    g_autoptr(GPtrArray) split = names_new();
    g_autoptr(GPtrArray) names = names_at_work(recipe, 0, known);
    names_add(split, known);
    names_add_one(split, recipe_piece_name(recipe));
    if (recipe->split && !formulas_check_fields(recipe->split, parts, known, error))
        return error_prefix(error, "%s", split_options[recipe->split_kind]);
    if (!formulas_check_fields(recipe->formulas, parts, names_of(split), error))
        return error_prefix(error, "set");
    if (!check_names(recipe->old_names, names, parts, error))
        return error_prefix(error, "rename");
    names_add(names, names_of(recipe->new_names));
    return check_names(recipe->kept, names, parts, error) || error_prefix(error, "keep");
}

static GPtrArray *output_fields(const struct recipe *recipe, const struct inflow *inflow) {
    const struct fit *fit = recipe->fit;
    bool has_points = fit->gives & PART_POINT;
    if (!inflow->fields && (recipe->kept->len == 0 || has_points))
        return NULL;
    GPtrArray *fields = names_new();
    g_autoptr(GPtrArray) names =
        inflow->fields ? names_at_work(recipe, inflow->parts, inflow->fields) : names_new();
    for (guint i = 0; i < recipe->kept->len; i++)
        if (is_chosen(recipe, recipe->kept->pdata[i]))
            names_add_one(fields, recipe->kept->pdata[i]);
    for (guint i = 0; i < names->len; i++)
        names_add_one(fields, recipe_output_name(recipe, names->pdata[i]));
    for (guint i = fields->len; i-- > 0;)
        if (name_is_core(fields->pdata[i], fit->gives) &&
            strcmp(fields->pdata[i], GEOMETRY_FIELD) != 0)
            g_ptr_array_remove_index(fields, i);
    return fields;
}

bool recipe_fit(const struct recipe *recipe, const struct inflow *inflow, struct error *error) {
    fit_parts(recipe, inflow->parts, recipe->fit);
    g_clear_pointer(&recipe->fit->fields, g_ptr_array_unref);
    recipe->fit->fields = output_fields(recipe, inflow);
    return !inflow->fields || recipe_check_fields(recipe, inflow->parts, inflow->fields, error);
}
