#include "bolts/common/field.h"

#include "core/names.h"
#include "formats/roles.h"

enum {
    MOST_NAMES_LISTED = 64
};

static const char *const core_names[] = {"id", "t", "lon", "lat", NULL};

static enum field_kind kind_of(const char *name, unsigned parts) {
    int kind = FIELD_ID;
    while (kind < FIELD_OTHER && strcmp(core_names[kind], name) != 0)
        kind++;
    return parts & field_kind_part(kind) ? kind : FIELD_OTHER;
}

static bool is_known_in_advance(const char *name, const struct inflow *inflow) {
    return kind_of(name, inflow->parts) != FIELD_OTHER ||
           (inflow->fields && g_strv_contains(inflow->fields, name));
}

bool field_refuse(const char *name, unsigned parts, const char *const *known, struct error *error) {
    g_autoptr(GString) listed = g_string_new(NULL);
    for (enum field_kind kind = 0; kind < FIELD_OTHER; kind++)
        if ((parts & PART_POINT) && (parts & field_kind_part(kind)))
            g_string_append_printf(listed, ", %s", core_names[kind]);
    for (; known && *known; known++)
        if (kind_of(*known, parts) == FIELD_OTHER)
            g_string_append_printf(listed, ", %s", *known);
    return error_set(error, ERROR_CONFIG,
                     "no record has a field \"%.60s\"; the known ones are %s%s", name,
                     listed->len ? listed->str + 2 : "none", core_names_caveat(parts));
}

bool field_describe(const char *name, const struct inflow *inflow, unsigned *needs,
                    struct error *error) {
    *needs |= field_kind_part(kind_of(name, inflow->parts));
    return !inflow->fields || is_known_in_advance(name, inflow) ||
           field_refuse(name, inflow->parts, inflow->fields, error);
}

void field_init(struct field *field, const char *name, const struct inflow *inflow) {
    *field = (struct field){name, kind_of(name, inflow->parts), .parts = inflow->parts,
                            .is_known = is_known_in_advance(name, inflow)};
}

void field_destroy(struct field *field) {
    g_clear_pointer(&field->other_names, g_ptr_array_unref);
}

static void note_other_names(struct field *field, const struct batch *batch) {
    if (!field->other_names)
        field->other_names = names_new_owning();
    GPtrArray *names = field->other_names;
    for (size_t i = 0; i < batch->field_count && names->len < MOST_NAMES_LISTED; i++)
        if (!names_have(names, batch->fields[i].name))
            g_ptr_array_add(names, g_strdup(batch->fields[i].name));
}

void field_meet(struct field *field, const struct batch *batch) {
    if (field->kind == FIELD_ID)
        field->column = &batch->ids;
    if (field->kind != FIELD_OTHER)
        return;
    field->column = batch_field(batch, field->name);
    field->is_known |= field->column != NULL;
    if (!field->is_known)
        note_other_names(field, batch);
}

bool field_check(const struct field *field, bool are_filtered, struct error *error) {
    struct error warning;
    if (field->is_known || !field->other_names)
        return true;
    field_refuse(field->name, field->parts, (const char *const *)field->other_names->pdata,
                 are_filtered ? &warning : error);
    if (are_filtered)
        log_line("of those selected, %s", warning.message);
    return are_filtered;
}
