/* The names that an intake has met, and which of a record's are its core fields. */
#include "formats/intake.h"

enum {
    SPARE_NAMES = 8192
};

struct field_name *intake_name(struct intake *intake, struct text name) {
    char key[LIMIT_FIELD_NAME_BYTES + 1];
    if (name.length > LIMIT_FIELD_NAME_BYTES || memchr(name.bytes, '\0', name.length))
        return NULL;
    *(char *)mempcpy(key, name.bytes, name.length) = '\0';
    struct field_name *found = g_hash_table_lookup(intake->names, key);
    if (!found) {
        found = g_malloc0(sizeof *found + name.length + 1);
        found->text = memcpy(found + 1, key, name.length);
        found->claim = role_claim_of(key, intake->reading.options);
        g_hash_table_insert(intake->names, found + 1, found);
    }
    return found;
}

enum forgotten intake_forget_names(struct intake *intake, size_t in_use) {
    bool has_room_for_names = g_hash_table_size(intake->names) <= SPARE_NAMES + 2 * in_use;
    if (has_room_for_names && intake->builder.batch.field_count <= BATCH_MANY_FIELDS + 2 * in_use)
        return FORGOT_NOTHING;
    intake_flush(intake);
    builder_reset(&intake->builder);
    intake->column_round++;
    if (has_room_for_names)
        return FORGOT_LAYOUTS;
    g_hash_table_remove_all(intake->names);
    return FORGOT_NAMES;
}

/* The members that claim a role. */
struct claimants {
    size_t count;
    uint16_t members[LAYOUT_MEMBERS];
    unsigned own_roles; /* A bit for each that is claimed under Updraft's own name for it. */
};

/* In a layer of shapes, a "timestamp" or a "lat" is just another property. */
static bool may_claim(const struct intake *intake, const struct field_name *name,
                      enum layout_source source) {
    struct role_claim claim = name->claim;
    if (intake_is_plain(intake) && claim.role >= ROLE_LON)
        return false;
    if (claim.role < ROLE_END && name == &intake->core_names[claim.role])
        return true;
    if (intake->reading.wants_features && (claim.role == ROLE_TIME || claim.role >= ROLE_END))
        return false;
    if (source == LAYOUT_TAGS)
        return claim.role < ROLE_LON && claim.is_named;
    return claim.role != ROLE_COUNT &&
           (source != LAYOUT_SHAPE ||
            (claim.role < ROLE_LON && (claim.is_own_name || claim.is_named)));
}

/* A record in Updraft's own form means what it says, whatever rides along. In a table that takes
 * the very header that Updraft writes, since other tables call their row number "id". */
static bool is_own_form(const struct claimants *claimants, enum layout_source source) {
    unsigned needed = 1u << ROLE_LON | 1u << ROLE_LAT | (source == LAYOUT_TABLE) << ROLE_TIME;
    return (claimants->own_roles & needed) == needed && source != LAYOUT_AIRCRAFT;
}

static bool choose_role(const struct intake *intake, struct field_name *const *names,
                        const struct claimants *claimants, enum role role, bool own_form,
                        struct layout *layout) {
    static const enum loss missing[] = {LOSS_BAD_ID, LOSS_BAD_TIME, LOSS_NO_POSITION,
                                        LOSS_NO_POSITION};
    size_t best = layout->count, rival = layout->count;
    int best_strength = 0;
    for (size_t i = 0; i < claimants->count; i++) {
        struct role_claim claim = names[claimants->members[i]]->claim;
        int strength = own_form && claim.is_own_name ? STRENGTH_OWN_FORM : claim.strength;
        if (claim.role != role || strength < best_strength)
            continue;
        rival = strength == best_strength ? best : layout->count;
        best = claimants->members[i];
        best_strength = strength;
    }
    layout->role_members[role] = best;
    layout->has_tie |= rival < layout->count;
    if (role >= ROLE_END || (best < layout->count && rival == layout->count) ||
        ((layout->is_shape || intake_is_plain(intake)) && role >= ROLE_LON))
        return true;
    layout->loss = rival < layout->count ? LOSS_AMBIGUOUS_FIELD : missing[role];
    if (rival < layout->count)
        return error_set(&layout->problem, ERROR_INPUT, "both \"%s\" and \"%s\" fit %s; name one",
                         names[rival]->text, names[best]->text, role_flags[role]);
    if (intake->reading.options->role_names[role])
        return error_set(&layout->problem, ERROR_INPUT, "there is no field \"%s\" for %s",
                         intake->reading.options->role_names[role], role_flags[role]);
    return role < ROLE_LON ||
           error_set(
               &layout->problem, ERROR_INPUT,
               "no field is the %s; name it with %s, or pass --plain for records with no position",
               role == ROLE_LON ? "longitude" : "latitude", role_flags[role]);
}

static size_t column_of(struct intake *intake, struct field_name *name) {
    if (name->column_round == intake->column_round)
        return name->column;
    if (name == &intake->geometry_name || !name_is_core(name->text, intake->builder.batch.parts)) {
        name->column_round = intake->column_round;
        return name->column = builder_field(&intake->builder, name->text);
    }
    g_autoptr(GString) displaced = g_string_new(name->text);
    const struct field_name *taken;
    do
        taken = g_hash_table_lookup(intake->names, g_string_prepend(displaced, "source_")->str);
    while (taken && taken->seen_in_layout == intake->layouts_made);
    return builder_field(&intake->builder, displaced->str);
}

bool intake_layout(struct intake *intake, struct field_name *const *names, size_t count,
                   enum layout_source source, struct layout *layout) {
    layout->count = layout->geometry_member = count;
    layout->field_count = 0;
    layout->has_tie = false;
    layout->is_untyped = source == LAYOUT_UNTYPED || source == LAYOUT_TABLE;
    layout->is_shape = source == LAYOUT_SHAPE || source == LAYOUT_TAGS;
    layout->flags = source == LAYOUT_AIRCRAFT ? REPORT_AIRCRAFT : 0;
    layout->loss = LOSS_AMBIGUOUS_FIELD;
    layout->number = ++intake->layouts_made;
    struct claimants claimants;
    claimants.count = claimants.own_roles = 0;
    for (size_t i = 0; i < count; i++) {
        if (names[i]->seen_in_layout == intake->layouts_made)
            return error_set(&layout->problem, ERROR_INPUT, "the field \"%s\" appears twice",
                             names[i]->text);
        names[i]->seen_in_layout = intake->layouts_made;
        names[i]->member = (uint16_t)i;
        layout->geometry_member = names[i] == &intake->geometry_name ? i : layout->geometry_member;
        struct role_claim claim = names[i]->claim;
        claimants.members[claimants.count] = (uint16_t)i;
        claimants.count += may_claim(intake, names[i], source);
        claimants.own_roles |=
            (unsigned)(claim.is_own_name && (source != LAYOUT_TABLE || claim.role == i))
            << claim.role;
    }
    static const enum role by_importance[] = {ROLE_LON,  ROLE_LAT, ROLE_ID,
                                              ROLE_TIME, ROLE_END, ROLE_DATE};
    bool own_form = is_own_form(&claimants, source);
    for (size_t i = 0; i < ROLE_COUNT; i++)
        if (!choose_role(intake, names, &claimants, by_importance[i], own_form, layout))
            return false;
    if (layout->role_members[ROLE_TIME] == count && source != LAYOUT_FEATURE) {
        layout->role_members[ROLE_TIME] = layout->role_members[ROLE_DATE];
        layout->role_members[ROLE_DATE] = count;
    }
    size_t time = layout->role_members[ROLE_TIME];
    layout->has_foreign_time = intake->has_foreign_time =
        time < count && !(names[time]->claim.role == ROLE_TIME && names[time]->claim.is_own_name);
    intake->is_table = source == LAYOUT_TABLE;
    for (size_t i = 0; i < count && intake_wants_fields(intake); i++) {
        enum role role = names[i]->claim.role;
        if (i == time || (role < ROLE_END && layout->role_members[role] == i) ||
            (intake->reading.options->wants_only_geometry && i != layout->geometry_member))
            continue;
        layout->fields[layout->field_count].member = (uint16_t)i;
        layout->fields[layout->field_count++].column = (uint16_t)column_of(intake, names[i]);
    }
    return true;
}

bool intake_reorder(struct intake *intake, struct field_name *const *names, size_t count,
                    struct layout *layout) {
    uint16_t moved_to[LAYOUT_MEMBERS + 1];
    uint64_t old_number = layout->number;
    if (count != layout->count || layout->has_tie)
        return false;
    layout->number = ++intake->layouts_made;
    for (size_t i = 0; i < count; i++) {
        if (names[i]->seen_in_layout != old_number)
            return false;
        moved_to[names[i]->member] = (uint16_t)i;
        names[i]->seen_in_layout = intake->layouts_made;
        names[i]->member = (uint16_t)i;
    }
    moved_to[count] = (uint16_t)count;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        layout->role_members[role] = moved_to[layout->role_members[role]];
    layout->geometry_member = moved_to[layout->geometry_member];
    for (size_t i = 0; i < layout->field_count; i++)
        layout->fields[i].member = moved_to[layout->fields[i].member];
    return true;
}

bool intake_fixed_layout(struct intake *intake, const char *const *fields,
                         enum layout_source source, struct layout *layout, struct error *error) {
    struct field_name *names[LAYOUT_MEMBERS];
    size_t count = 0;
    for (; count < ROLE_END; count++)
        names[count] = &intake->core_names[count];
    for (; *fields; fields++)
        names[count++] = intake_name(intake, text_of(*fields));
    bool fits = intake_layout(intake, names, count, source, layout);
    if (!fits)
        *error = layout->problem;
    return fits;
}
