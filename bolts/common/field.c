#include "bolts/common/field.h"

#include "formats/roles.h"

bool field_refuse(const char *name, unsigned parts, const char *const *known, struct error *error) {
    g_autofree char *phrase = known_fields_phrase(parts, known);
    /* A bolt that names only core fields is not sent the others. */
    bool knows_any = *known || (parts & PART_POINT);
    return error_set(error, ERROR_CONFIG, "no record has a field \"%.60s\"%s%s", name,
                     knows_any ? "; " : "", knows_any ? phrase : "");
}
