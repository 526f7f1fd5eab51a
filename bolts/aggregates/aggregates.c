#include "bolts/aggregates/function.h"
#include "bolts/common/named_fields.h"
#include "core/limits.h"
#include "core/named_column.h"

enum {
    MOST_AGGREGATES = 256
};

static const struct aggregate_function *const functions[] = {
    &count_function, &count_distinct_function, &sum_function,  &mean_function,  &min_function,
    &max_function,   &first_function,          &last_function, &union_function,
};

static const char *intern_name(struct text text) {
    return name_unquote(text_trim(text));
}

static bool find_function(const char *name, struct aggregate *aggregate, struct error *error) {
    const char *names[G_N_ELEMENTS(functions) + 1] = {NULL};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    int index;
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++)
        names[i] = functions[i]->name;
    if (!choice_find(names, lower, &index, error))
        return error_prefix(error, "the function");
    aggregate->function = functions[index];
    return true;
}

static bool parse_one(struct aggregates *all, const char *whole, struct error *error) {
    struct aggregate *aggregate = &all->each[all->count];
    struct text text = text_trim(text_of(whole));
    const char *name = intern_name(text_take_until(&text, '='));
    const char *function = intern_name(text_take_until(&text, '('));
    if (!*name || text.length == 0 || text_end(text)[-1] != ')')
        return error_set(error, ERROR_CONFIG, "must be like total=sum(field)");
    if (!find_function(function, aggregate, error))
        return false;
    const char *field = intern_name((struct text){text.bytes, text.length - 1});
    aggregate->field = *field && strcmp(field, "*") != 0 ? field : NULL;
    if (!aggregate->field && aggregate->function != &count_function)
        return error_set(error, ERROR_CONFIG, "%s needs a field", function);
    if (g_strv_contains(names_of(all->names), name))
        return error_set(error, ERROR_CONFIG, "its name is used twice");
    if (strlen(name) > LIMIT_FIELD_NAME_BYTES || !text_is_utf8(text_of(name)))
        return error_set(error, ERROR_CONFIG, "its name must be UTF-8 of at most %d bytes",
                         LIMIT_FIELD_NAME_BYTES);
    g_ptr_array_add(all->names, (void *)name);
    names_add_one(all->inputs, aggregate->field);
    for (size_t i = 0; i < aggregate->function->partial_fields; i++)
        g_ptr_array_add(all->partial_names, g_strdup_printf("#%zu.%zu", all->count, i));
    aggregate->offset = all->stride;
    all->stride += aggregate->function->state_bytes;
    all->count++;
    return true;
}

struct aggregates *aggregates_parse(const GPtrArray *texts, struct error *error) {
    if (texts->len > MOST_AGGREGATES) {
        error_set(error, ERROR_CONFIG, "there may be at most %d aggregates", MOST_AGGREGATES);
        return NULL;
    }
    struct aggregates *all = g_malloc0(sizeof *all + texts->len * sizeof *all->each);
    g_autoptr(GString) identity = g_string_new(NULL);
    all->names = names_new();
    all->inputs = names_new();
    all->partial_names = names_new_owning();
    for (guint i = 0; i < texts->len; i++) {
        if (!parse_one(all, texts->pdata[i], error)) {
            error_prefix(error, "aggregate \"%.80s\"", (const char *)texts->pdata[i]);
            aggregates_free(all);
            return NULL;
        }
    }
    for (const struct aggregate *each = all->each; each < all->each + all->count; each++)
        g_string_append_printf(identity, "%s%s(%s)", each > all->each ? ", " : "",
                               each->function->name, each->field ? each->field : "");
    all->identity = g_intern_string(identity->str);
    return all;
}

void aggregates_free(struct aggregates *aggregates) {
    if (!aggregates)
        return;
    g_ptr_array_unref(aggregates->names);
    g_ptr_array_unref(aggregates->inputs);
    g_ptr_array_unref(aggregates->partial_names);
    g_free(aggregates);
}

const char *const *aggregates_names(const struct aggregates *aggregates) {
    return names_of(aggregates->names);
}

const char *const *aggregates_partial_names(const struct aggregates *aggregates) {
    return names_of(aggregates->partial_names);
}

const char *const *aggregates_inputs(const struct aggregates *aggregates) {
    return names_of(aggregates->inputs);
}

const char *aggregates_identity(const struct aggregates *aggregates) {
    return aggregates->identity;
}

bool aggregates_describe(const struct aggregates *aggregates, const struct inflow *inflow,
                         unsigned *needs, struct error *error) {
    for (size_t i = 0; i < aggregates->count; i++) {
        const struct aggregate_function *function = aggregates->each[i].function;
        if (function->needs & ~inflow->parts)
            return error_set(error, ERROR_CONFIG,
                             "%s needs records in the order of a source, and these are in none",
                             function->name);
        *needs |= function->needs | (function->welcomes & inflow->parts);
    }
    if (g_strv_contains(names_of(aggregates->inputs), GEOMETRY_FIELD))
        *needs |= inflow->parts & PART_POINT;
    *needs |= named_columns_parts(names_of(aggregates->inputs), inflow->parts);
    return named_fields_describe(names_of(aggregates->inputs), inflow, error);
}
