/* Gives one record for each key of two sides, with each side's records or aggregates of them. */
#include "bolts/common/memory_budget.h"
#include "bolts/common/span.h"
#include "bolts/join/grouper.h"
#include "bolts/join/name_watch.h"
#include "core/named_column.h"
#include "core/names.h"
#include "formats/roles.h"
#include "topology/component.h"

#include <inttypes.h>

enum {
    LISTS_BOTH = 3, /* Up to here, a bit for each side. */
    LISTS_AUTO,
};

static bool add_fields(GPtrArray *fields, const char *const *names, struct error *error) {
    for (; *names; names++)
        if (!names_add_one(fields, *names))
            return error_set(error, ERROR_CONFIG,
                             "two fields of a result would be called \"%.60s\"", *names);
    return true;
}

static bool prepare_side(struct cogroup_config *config, unsigned side, struct error *error) {
    struct group_plan *plan = &config->plan;
    const char *const *keys = join_key_names(&config->keys, side);
    if (!(plan->aggregates[side] = aggregates_parse(config->aggregate_texts[side], error)))
        return error_prefix(error, "%s_aggregate", side_names[side]);
    config->named[side] = name_lists_join(keys, aggregates_inputs(plan->aggregates[side]), NULL);
    plan->keys.names[side] =
        name_lists_join(plan->window_ms ? (const char *[]){WINDOW_KEY, NULL} : NULL, keys, NULL);
    plan->keys.width = g_strv_length(plan->keys.names[side]);
    return add_fields(plan->fields, aggregates_names(plan->aggregates[side]), error) &&
           (!group_plan_lists(plan, side) ||
            add_fields(plan->fields, (const char *[]){side_names[side], NULL}, error));
}

static bool prepare(void *pointer, struct error *error) {
    struct cogroup_config *config = pointer;
    struct group_plan *plan = &config->plan;
    bool aggregates =
        config->aggregate_texts[SIDE_LEFT]->len > 0 || config->aggregate_texts[SIDE_RIGHT]->len > 0;
    plan->fields = names_new();
    config->other_fields = names_new();
    if (plan->listed_sides == LISTS_AUTO)
        plan->listed_sides = aggregates ? 0 : LISTS_BOTH;
    if (!config->keys.lists[SIDE_LEFT])
        return error_set(error, ERROR_CONFIG, "on is missing; it names the key");
    if (!join_keys_prepare(&config->keys, error) ||
        (plan->window_ms && !add_fields(plan->fields, window_result_names, error)) ||
        !add_fields(plan->fields, join_key_names(&config->keys, SIDE_LEFT), error) ||
        !prepare_side(config, SIDE_LEFT, error) || !prepare_side(config, SIDE_RIGHT, error))
        return false;
    for (const char *const *name = (void *)plan->fields->pdata; *name; name++)
        if (!plan->window_ms || !name_is_core(*name, PART_TRACK))
            g_ptr_array_add(config->other_fields, (void *)*name);
    return true;
}

static void release(void *pointer) {
    struct cogroup_config *config = pointer;
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        aggregates_free(config->plan.aggregates[side]);
        g_strfreev(config->named[side]);
    }
    g_ptr_array_unref(config->plan.fields);
    g_ptr_array_unref(config->other_fields);
    join_keys_release(&config->plan.keys);
    join_keys_release(&config->keys);
}

/* It saves records, but only what it reads of them. */
static const char *identify(const struct cogroup_config *config, unsigned needs) {
    g_autoptr(GString) identity = g_string_new(NULL);
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        g_autofree char *names = g_strjoinv(", ", config->named[side]);
        g_string_append_printf(identity, "%s [%s], ", side_names[side],
                               group_plan_lists(&config->plan, side) ? "all fields" : names);
    }
    g_string_append_printf(identity, "parts %u and size %" PRId64 " ms", needs,
                           config->plan.window_ms);
    return g_intern_string(identity->str);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct cogroup_config *config = pointer;
    const struct group_plan *plan = &config->plan;
    unsigned timed = plan->window_ms ? PART_TRACK : 0;
    *traits = (struct traits){.needs = plan->listed_sides ? PART_ALL : timed,
                              .gives = PART_FIELDS | timed,
                              .needs_order = true,
                              .holds_input = !inflow->is_endless,
                              .fields = (void *)config->other_fields->pdata,
                              .shared_bytes = name_watch_bytes(config->named)};
    if (!sides_check_streams(inflow, error))
        return false;
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        struct side_inflow own = inflow->sides[side];
        traits->sharing[side].keys = join_key_names(&config->keys, side);
        traits->needs |= named_columns_parts(traits->sharing[side].keys, own.parts);
        if (!name_watch_describe(config->named, side, own, error) ||
            !aggregates_describe(plan->aggregates[side],
                                 &(struct inflow){own.parts, .fields = own.fields}, &traits->needs,
                                 error))
            return false;
    }
    traits->identity = identify(config, traits->needs);
    if (timed & ~inflow->parts)
        return error_set(error, ERROR_CONFIG, "size: the records of both sides must have times");
    return !inflow->is_endless || timed ||
           error_set(error, ERROR_CONFIG,
                     "its input never ends, so no group would ever be whole; set size to group "
                     "within windows");
}

#define AT(member) offsetof(struct cogroup_config, member)

static const struct option_spec options[] = {
    {"keys", OPTION_GROUP, AT(keys), .group = join_key_options},
    {"left_aggregate", OPTION_TEXTS, AT(aggregate_texts[SIDE_LEFT]),
     .placeholder = "NAME=FUNCTION(FIELD)",
     .help = "An aggregate of a key's left records, such as spent=sum(price)."},
    {"right_aggregate", OPTION_TEXTS, AT(aggregate_texts[SIDE_RIGHT]),
     .placeholder = "NAME=FUNCTION(FIELD)", .help = "One of its right records."},
    {"lists", OPTION_CHOICE, AT(plan.listed_sides), .default_text = "auto",
     .choices = (const char *[]){"none", "left", "right", "both", "auto", NULL},
     .help = "Whose records are listed, in the fields left and right. With auto: both, unless "
             "there are aggregates."},
    {"size", OPTION_CUSTOM, AT(plan.window_ms), .parse = span_parse, .placeholder = "SPAN",
     .help = "Group within tumbling windows of this length, in seconds or such as 10m. Input that "
             "does not end needs it."},
    {"lateness", OPTION_CUSTOM, AT(lateness_ms), .parse = span_or_zero_parse, .placeholder = "SPAN",
     .default_text = "10", .help = "For such input: how long a window stays open after its end."},
    {"memory", OPTION_GROUP, AT(memory_bytes), .group = memory_budget_options},
    {0},
};

const struct component cogroup_bolt = {
    .name = "cogroup",
    .summary =
        "Gives a record for each key of two sides, with their records or aggregates of them.",
    .options = options,
    .config_size = sizeof(struct cogroup_config),
    .sides = side_names,
    .aside = "late",
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = grouper_open,
    .close = grouper_close,
    .consume = grouper_consume,
    .advance = grouper_advance,
    .catch_up = grouper_catch_up,
    .snapshot = grouper_save,
    .restore = grouper_restore,
};
