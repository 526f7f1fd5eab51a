/* The bolts that pair the records of two sides: their options, and which method serves them. */
#include "bolts/join.h"

#include "bolts/common/distance.h"
#include "bolts/common/field_watch.h"
#include "bolts/common/memory_budget.h"
#include "bolts/common/span.h"
#include "bolts/join/by_place.h"
#include "bolts/join/by_time.h"
#include "bolts/join/gate.h"
#include "bolts/join/name_watch.h"
#include "core/named_column.h"
#include "store/history.h"

static bool check_spatial_options(const struct join_config *config, struct error *error) {
    if (config->predicate == PREDICATE_WITHIN_DISTANCE && config->distance_m < 0)
        return error_set(error, ERROR_CONFIG, "the predicate within-distance needs a distance");
    if (config->counts_per_right && (config->kind != JOIN_INNER || config->fields->len > 0))
        return error_set(error, ERROR_CONFIG,
                         "counts per right feature are no pairs, so they go with neither a left "
                         "join nor computed fields");
    return (!join_keeps_unmatched(config, SIDE_RIGHT) && config->within_ms < 0) ||
           error_set(error, ERROR_CONFIG,
                     "right and full joins, and the option within, are for a join by key with no "
                     "predicate");
}

static bool check_options(const struct join_config *config, struct error *error) {
    if (!predicate_measures(config->predicate) && config->distance_m >= 0)
        return error_set(error, ERROR_CONFIG,
                         "a distance is for the predicates within-distance and nearest");
    if (!*config->right.prefix)
        return error_set(error, ERROR_CONFIG, "the right prefix must not be empty");
    if (config->predicate != PREDICATE_NONE)
        return check_spatial_options(config, error);
    if (config->right.path && history_is_meant(config->right.path))
        return error_set(
            error, ERROR_CONFIG,
            "right: with no predicate, lead a history spout to the right side instead");
    return !config->counts_per_right ||
           error_set(error, ERROR_CONFIG, "counts per right feature need a predicate");
}

static bool parse_filter(const char *text, const char *name, struct filter **filter,
                         struct error *error) {
    return !text || (*filter = filter_parse(text_of(text), error)) ||
           error_prefix(error, "%s", name);
}

static const char *const *fields_of(const struct filter *filter) {
    return filter ? filter_fields(filter) : NULL;
}

static bool uses_geometry(const struct join_config *config, unsigned side) {
    struct error ignored; /* Preparing the bolt meets it again. */
    struct formulas *formulas = formulas_parse(config->fields, &ignored);
    g_autofree char *name = g_strconcat(config->right.prefix, GEOMETRY_FIELD, NULL);
    bool is_read =
        formulas && (side == SIDE_LEFT ? (formulas_parts(formulas) & PART_POINT) != 0
                                       : g_strv_contains(formulas_fields(formulas), name));
    formulas_free(formulas);
    return is_read || (side == SIDE_RIGHT && config->right.keeps_geometry);
}

bool join_reads_plainly(const struct join_config *config, unsigned side, const char *input,
                        const struct read_options *read, const char *filter_text) {
    struct error ignored;
    struct filter *filter = filter_text ? filter_parse(text_of(filter_text), &ignored) : NULL;
    bool filters_by_place = filter && filter_reads_geometry(filter);
    filter_free(filter);
    return !read->role_names[ROLE_LON] && !read->role_names[ROLE_LAT] && !filters_by_place &&
           !uses_geometry(config, side) &&
           !g_regex_match_simple("\\.(geojson|gpx|osm|pbf|wkt|nmea|sbs)\\b[^/]*$", input,
                                 G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool prepare_pairs(void *pointer, struct error *error) {
    struct join_config *config = pointer;
    const struct join_keys *keys = &config->keys;
    bool is_spatial = config->predicate != PREDICATE_NONE;
    if (!join_keys_prepare(&config->keys, error) || !check_options(config, error) ||
        !((config->formulas = formulas_parse(config->fields, error)) ||
          error_prefix(error, "field")) ||
        !parse_filter(config->pair_filter_text, "filter", &config->pair_filter, error) ||
        !parse_filter(is_spatial ? NULL : config->right.filter, "right filter",
                      &config->right_filter, error))
        return false;
    config->right_fields = config->right.fields ? name_list_split(config->right.fields) : NULL;
    config->named[SIDE_LEFT] = g_strdupv(keys->names[SIDE_LEFT]);
    config->named[SIDE_RIGHT] =
        is_spatial
            ? name_lists_join(NULL, NULL, NULL)
            : name_lists_join(join_key_names(keys, SIDE_RIGHT), fields_of(config->right_filter),
                              (const char *const *)config->right_fields);
    config->uses_right_geometry = uses_geometry(config, SIDE_RIGHT);
    if (config->right_fields || (config->is_only_counted && config->fields->len == 0))
        config->right_held = name_lists_join(
            (const char *const *)config->named[SIDE_RIGHT],
            (const char *[]){config->uses_right_geometry ? GEOMETRY_FIELD : NULL, NULL},
            (const char *[]){config->within_ms >= 0 ? "t" : NULL, NULL});
    config->named_of_pairs =
        name_lists_join(formulas_fields(config->formulas), fields_of(config->pair_filter), NULL);
    config->own_shared_bytes = field_watch_bytes((const char *const *)config->named_of_pairs);
    config->right.read.is_plain = !is_spatial && config->right.path &&
                                  join_reads_plainly(config, SIDE_RIGHT, config->right.path,
                                                     &config->right.read, config->right.filter);
    return !is_spatial || by_place_prepare(config, error);
}

static bool prepare_join(void *pointer, struct error *error) {
    struct join_config *config = pointer;
    if (config->predicate == PREDICATE_NONE && !join_is_by_key_alone(config))
        config->predicate = PREDICATE_INTERSECTS;
    config->kind |= config->is_left_join ? JOIN_LEFT : 0;
    return prepare_pairs(config, error);
}

static bool prepare_cross(void *pointer, struct error *error) {
    struct join_config *config = pointer;
    config->predicate = PREDICATE_NONE;
    config->distance_m = -1;
    return prepare_pairs(config, error);
}

static void release(void *pointer) {
    struct join_config *config = pointer;
    right_side_free(config->right_side);
    formulas_free(config->formulas);
    filter_free(config->right_filter);
    filter_free(config->pair_filter);
    join_keys_release(&config->keys);
    g_strfreev(config->right_fields);
    g_strfreev(config->right_held);
    g_strfreev(config->named[SIDE_LEFT]);
    g_strfreev(config->named[SIDE_RIGHT]);
    g_strfreev(config->named_of_pairs);
}

static bool check_ends(const struct join_config *config, struct side_inflow left,
                       struct side_inflow right, struct error *error) {
    if (config->within_ms >= 0 && !(left.parts & right.parts & PART_TRACK))
        return error_set(error, ERROR_CONFIG, "within: the records of both sides must have times");
    if (right.is_endless && config->predicate != PREDICATE_NONE)
        return error_set(error, ERROR_CONFIG,
                         "with a predicate its right side must end, since each left record is "
                         "tried against all of "
                         "it; lead the endless stream to the left");
    if (right.is_endless && config->within_ms < 0)
        return error_set(error, ERROR_CONFIG,
                         "its right side never ends, so every record would be held for ever; %s",
                         left.is_endless ? "set within to the most seconds between a pair's times"
                                         : "swap the sides, or set within");
    return right.is_endless || !left.is_endless || !join_keeps_unmatched(config, SIDE_RIGHT) ||
           error_set(error, ERROR_CONFIG,
                     "its left side never ends, so no right record is ever known to have no match; "
                     "use an inner or a left join");
}

static bool describe_spatial(const struct join_config *config, struct side_inflow left,
                             struct traits *traits, struct error *error) {
    bool may_have_shapes = !left.fields || g_strv_contains(left.fields, GEOMETRY_FIELD);
    if (config->right_side && config->keys.width == 0)
        traits->needs = PART_POINT | (may_have_shapes ? PART_FIELDS : 0) |
                        (config->fields->len > 0 ? PART_REPORT : 0);
    if (!config->right_side)
        traits->needs = PART_ALL;
    if (config->counts_per_right) {
        traits->gives = PART_FIELDS;
        traits->passes_rows_on = false;
        traits->holds_input = true;
        /* Tasks add up their counts in memory whose size must be known beforehand. */
        traits->is_single = !config->right_side;
    }
    if (!(left.parts & PART_POINT))
        return error_set(error, ERROR_CONFIG,
                         "a predicate needs records with positions; to join by key, set on alone");
    return !left.fields || !config->right_side ||
           by_place_check_fields(config, config->right_side, left.fields, error);
}

static unsigned needed_parts(const struct join_config *config, struct side_inflow left,
                             struct side_inflow right) {
    if (left.is_endless || right.is_endless)
        return PART_ALL; /* What it saves must suit whichever consumers the next run has. */
    if (!config->right_held || config->right_filter || config->pair_filter ||
        config->fields->len > 0 || config->uses_right_geometry ||
        config->predicate != PREDICATE_NONE)
        return PART_REPORT;
    return PART_FIELDS | named_columns_parts(join_key_names(&config->keys, SIDE_LEFT), left.parts) |
           named_columns_parts((const void *)config->right_held, right.parts);
}

static bool describe(const void *pointer, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct join_config *config = pointer;
    struct side_inflow left = join_side_inflow(config, inflow, SIDE_LEFT);
    struct side_inflow right = join_side_inflow(config, inflow, SIDE_RIGHT);
    bool is_spatial = config->predicate != PREDICATE_NONE;
    *traits = (struct traits){
        .needs = needed_parts(config, left, right),
        .gives = left.parts | PART_FIELDS,
        .passes_rows_on = true,
        .picks_rows = true,
        .needs_order = right.is_endless,
        .needs_whole_input = config->counts_per_right ||
                             (!right.is_endless && join_keeps_unmatched(config, SIDE_RIGHT)),
        .holds_input = !inflow->is_endless && !config->right_side,
        .identity = inflow->identity,
        .shared_bytes = config->own_shared_bytes + name_watch_bytes(config->named)};
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        unsigned meant = config->right.path ? SIDE_LEFT : side;
        traits->sharing[side].is_table = !right.is_endless && meant == SIDE_RIGHT;
        traits->sharing[side].looks_up = !right.is_endless && meant == SIDE_LEFT;
        if (join_is_by_key_alone(config))
            traits->sharing[side].keys = join_key_names(&config->keys, meant);
        else
            traits->sharing[side].is_broadcast = meant == SIDE_RIGHT;
    }
    return (config->right.path || sides_check_streams(inflow, error) ||
            error_prefix(error, "without the option right")) &&
           check_ends(config, left, right, error) &&
           name_watch_describe(config->named, SIDE_LEFT, left, error) &&
           name_watch_describe(config->named, SIDE_RIGHT, right, error) &&
           (!is_spatial || describe_spatial(config, left, traits, error));
}

struct join_task {
    const struct component *method;
    void *state;
};

static void *open_join(const void *config, struct task *task, struct error *error) {
    const struct component *method =
        join_side_inflow(config, &task_facts(task)->inflow, SIDE_RIGHT).is_endless ? &by_time_method
                                                                                   : &gate_method;
    struct join_task self = {method, method->open(config, task, error)};
    return self.state ? g_memdup2(&self, sizeof self) : NULL;
}

static void close_join(void *state) {
    g_autofree struct join_task *self = state;
    self->method->close(self->state);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct join_task *self = state;
    return self->method->consume(self->state, batch, error);
}

static void advance(void *state, struct stream_time time) {
    struct join_task *self = state;
    if (self->method->advance)
        self->method->advance(self->state, time);
}

static enum step catch_up(void *state, struct error *error) {
    struct join_task *self = state;
    return self->method->catch_up(self->state, error);
}

static enum step produce(void *state, struct error *error) {
    struct join_task *self = state;
    return self->method->produce ? self->method->produce(self->state, error) : STEP_FINISHED;
}

static void save(void *state, struct snapshot *snapshot) {
    struct join_task *self = state;
    self->method->snapshot(self->state, snapshot);
}

static bool restore(void *state, struct piece piece, struct error *error) {
    struct join_task *self = state;
    return self->method->restore(self->state, piece, error);
}

static bool parse_distance(const char *text, void *distance_m, struct error *error) {
    *(double *)distance_m = -1;
    return strcmp(text, "none") == 0 || distance_parse(text, distance_m, error);
}

static bool parse_within(const char *text, void *within_ms, struct error *error) {
    *(int64_t *)within_ms = -1;
    return strcmp(text, "none") == 0 || span_or_zero_parse(text, within_ms, error);
}

#define AT(member) offsetof(struct join_config, member)

static const struct option_spec pair_options[] = {
    {"field", OPTION_TEXTS, AT(fields), .placeholder = "NAME=EXPRESSION",
     .help = "Adds a field to each pair, such as metres=length(intersection(geom, right_geom))."},
    {"within", OPTION_CUSTOM, AT(within_ms), .parse = parse_within, .placeholder = "SPAN",
     .default_text = "none",
     .help = "The most time between a pair's records, in seconds or such as 10m. A right side that "
             "never ends needs it."},
    {"lateness", OPTION_CUSTOM, AT(lateness_ms), .parse = span_or_zero_parse, .placeholder = "SPAN",
     .default_text = "60", .help = "With such a side: how far a record may be behind stream time."},
    {"right_side", OPTION_GROUP, AT(right), .group = right_option_table},
    {"memory", OPTION_GROUP, AT(memory_bytes), .group = memory_budget_options},
    {0},
};

const struct option_spec join_bolt_options[] = {
    {"keys", OPTION_GROUP, AT(keys), .group = join_key_options},
    {"predicate", OPTION_CHOICE, AT(predicate), .default_text = "auto",
     .choices = (const char *[]){"intersects", "within", "contains", "touches", "crosses",
                                 "overlaps", "within-distance", "nearest", "auto", NULL},
     .help = "How a left record must stand to a right feature. With auto: anyhow if there is a "
             "key, else intersects."},
    {"distance", OPTION_CUSTOM, AT(distance_m), .parse = parse_distance, .placeholder = "METRES",
     .default_text = "none", .help = "The most, for within-distance and nearest."},
    {"how", OPTION_CHOICE, AT(kind), .default_text = "inner",
     .choices = (const char *[]){"inner", "left", "right", "full", NULL},
     .help = "Whose records are kept though they match nothing."},
    {"left", OPTION_FLAG, AT(is_left_join),
     .help = "A left join: keep the records that match nothing too."},
    {"per_right", OPTION_FLAG, AT(counts_per_right),
     .help = "In place of pairs, give each right feature with its count once the input has ended."},
    {"pairs", OPTION_GROUP, 0, .group = pair_options},
    {0},
};

static const struct option_spec right_path_option[] = {
    {"right", OPTION_TEXT, AT(right.path), .placeholder = "FILE",
     .help = "The right side, if that is no stream: a file, or with a predicate a data directory."},
    {0},
};

static const struct option_spec join_options[] = {
    {"right", OPTION_GROUP, 0, .group = right_path_option},
    {"join", OPTION_GROUP, 0, .group = join_bolt_options},
    {0},
};

static const struct option_spec cross_options[] = {
    {"right", OPTION_GROUP, 0, .group = right_path_option},
    {"filter", OPTION_TEXT, AT(pair_filter_text), .placeholder = "CQL",
     .help = "Which pairs to keep, such as price < right_price."},
    {"pairs", OPTION_GROUP, 0, .group = pair_options},
    {0},
};

#define PAIRING_BOLT                                                                               \
    .config_size = sizeof(struct join_config), .sides = side_names, .aside = "late",               \
    .release = release, .describe = describe, .open = open_join, .close = close_join,              \
    .consume = consume, .advance = advance, .catch_up = catch_up, .produce = produce,              \
    .snapshot = save, .restore = restore

const struct component join_bolt = {
    .name = "join",
    .summary =
        "Pairs each record with those of another side that have its key, meet it or are near.",
    .options = join_options,
    .prepare = prepare_join,
    PAIRING_BOLT,
};

const struct component cross_bolt = {
    .name = "cross",
    .summary = "Pairs each record with every one of another side.",
    .options = cross_options,
    .prepare = prepare_cross,
    PAIRING_BOLT,
};
