#include "filter/selection.h"

#include "core/names.h"
#include "formats/time_reader.h"

#define AT(member) .offset = offsetof(struct selection, member)

const struct option_spec selection_option_table[] = {
    {"filter", OPTION_TEXT, AT(filter), .placeholder = "CQL",
     .help = "Take only the records that meet this condition, in CQL2 text or JSON, or ECQL."},
    {"from", OPTION_TEXT, AT(from), .placeholder = "TIME",
     .help = "Take only reports of this time or later. It is in UTC unless it names a zone."},
    {"until", OPTION_TEXT, AT(until), .placeholder = "TIME",
     .help = "Take only reports before this time."},
    {0},
};

bool instant_parse(const char *text, void *time_ms, struct error *error) {
    return time_read_typed(text_of(text), time_ms) ||
           error_set(error, ERROR_CONFIG, "must be a time such as 2021-09-07T12:00:00Z");
}

static bool add_time(struct filter **filter, const char *name, const char *comparison,
                     const char *text, struct error *error) {
    int64_t time_ms;
    if (!text)
        return true;
    if (!option_parse(instant_parse, text, &time_ms, error))
        return error_prefix(error, "%s", name);
    g_autofree char *condition =
        g_strdup_printf("t %s TIMESTAMP('%s')", comparison, TIME_STRING(time_ms));
    return filter_add(filter, condition, error);
}

bool selection_compile(const struct selection *selection, struct filter **filter,
                       struct error *error) {
    *filter = NULL;
    bool is_valid = (!selection->filter || filter_add(filter, selection->filter, error) ||
                     error_prefix(error, "filter")) &&
                    add_time(filter, "from", ">=", selection->from, error) &&
                    add_time(filter, "until", "<", selection->until, error) &&
                    (!selection->narrowing || filter_add(filter, selection->narrowing, error));
    if (!is_valid)
        g_clear_pointer(filter, filter_free);
    return is_valid;
}

bool selection_check_fields(const struct selection *selection, const struct filter *filter,
                            unsigned parts, const char *const *known, struct error *error) {
    if (!filter || selection->trusts_names)
        return true;
    g_autoptr(GPtrArray) all = names_new();
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    const char *const *lists[] = {known, selection->other_fields};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (const char *const *name = lists[i]; name && *name; name++)
            if (g_hash_table_add(listed, (void *)*name))
                g_ptr_array_add(all, (void *)*name);
    return filter_check_fields_of(filter, parts, (void *)all->pdata, error);
}
