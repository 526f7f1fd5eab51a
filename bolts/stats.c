/* Sums up its input: a row for all records, one each for the time span and the extent's two sides,
 * and one for each field that is asked for. */
#include "bolts/stats.h"

#include "bolts/common/named_fields.h"
#include "bolts/common/table.h"
#include "bolts/stats/moments.h"
#include "core/limits.h"
#include "core/named_column.h"
#include "core/time.h"

enum {
    COLUMN_FIELD,
    COLUMN_COUNT,
    COLUMN_NULLS,
    COLUMN_MIN,
    COLUMN_MAX,
    COLUMN_NUMBERS,
    COLUMN_MEAN,
    COLUMN_SUM,
    COLUMN_DEVIATION,
};

static const char *const column_names[] = {"field",   "count", "nulls", "min",    "max",
                                           "numbers", "mean",  "sum",   "stddev", NULL};

/* A value that outlives its batch. */
struct extreme {
    struct value value;
    GString *text;
};

struct extremes {
    struct extreme least, greatest;
};

/* Of whole numbers of one unit. */
struct range {
    uint64_t count;
    int64_t least, greatest;
};

#define RANGE_EMPTY ((struct range){0, INT64_MAX, INT64_MIN})

struct field_stats {
    const char *name;
    uint64_t count;
    struct moments moments;
    struct range
        decimals[DECIMAL_DIGITS + 1]; /* By their places, which are slow to compare across. */
    struct extremes of_numbers, of_others;
    /* Text such as 090 counts as a number only beside real ones. Without, it may be a code. */
    bool has_numbers;
};

struct stats_task {
    const struct stats_bolt_config *config;
    struct task *task;
    uint64_t count;
    struct range times_ms, lons_e7, lats_e7;
    size_t field_count;
    struct field_stats *fields;
    struct field_watch *watch;
    struct named_column values;
};

static bool prepare(void *pointer, struct error *error) {
    struct stats_bolt_config *config = pointer;
    config->names = g_strsplit(config->fields ? config->fields : "", ",", -1);
    for (char **name = config->names; *name; name++)
        g_strstrip(*name);
    return g_strv_length(config->names) <= LIMIT_FIELDS ||
           error_set(error, ERROR_CONFIG, "fields: there must be at most %d", LIMIT_FIELDS);
}

static void release(void *config) {
    g_strfreev(((struct stats_bolt_config *)config)->names);
}

static bool describe(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    GStrv names = ((const struct stats_bolt_config *)config)->names;
    *traits = (struct traits){.needs = inflow->parts & (PART_POINT | PART_TRACK),
                              .needed_fields = (void *)names,
                              .gives = PART_FIELDS,
                              .fields = column_names,
                              .summary = {.is_welcome = !*names},
                              .is_single = true,
                              .holds_input = true,
                              .identity = g_intern_static_string("stats")};
    return named_values_describe(traits->needed_fields, inflow, traits, error);
}

static void extremes_init(struct extremes *extremes) {
    *extremes = (struct extremes){{.text = g_string_new(NULL)}, {.text = g_string_new(NULL)}};
}

static void extremes_destroy(struct extremes *extremes) {
    g_string_free(extremes->least.text, TRUE);
    g_string_free(extremes->greatest.text, TRUE);
}

static void *open_stats(const void *config, struct task *task, struct error *error) {
    struct stats_task *self = g_new(struct stats_task, 1);
    (void)error;
    *self = (struct stats_task){config, task, 0, RANGE_EMPTY, RANGE_EMPTY, RANGE_EMPTY};
    self->field_count = g_strv_length(self->config->names);
    self->watch = field_watch_new(task, (void *)self->config->names);
    self->fields = g_new0(struct field_stats, self->field_count);
    for (size_t i = 0; i < self->field_count; i++) {
        self->fields[i].name = self->config->names[i];
        for (size_t places = 0; places <= DECIMAL_DIGITS; places++)
            self->fields[i].decimals[places] = RANGE_EMPTY;
        extremes_init(&self->fields[i].of_numbers);
        extremes_init(&self->fields[i].of_others);
    }
    return self;
}

static inline void range_add(struct range *range, int64_t number, uint64_t weight) {
    *range = (struct range){range->count + weight, MIN(range->least, number),
                            MAX(range->greatest, number)};
}

static void add_core_fields(struct stats_task *restrict self, const struct batch *batch) {
    for (size_t row = 0; row < batch->count; row++) {
        uint64_t weight = batch->weights ? batch->weights[row] : 1;
        self->count += weight;
        if ((batch->parts & PART_TRACK) && batch->times_ms[row] != TIME_NONE)
            range_add(&self->times_ms, batch->times_ms[row], weight);
        if ((batch->parts & PART_POINT) && point_is_set(batch->points[row])) {
            range_add(&self->lons_e7, batch->points[row].lon_e7, weight);
            range_add(&self->lats_e7, batch->points[row].lat_e7, weight);
        }
    }
}

static void extreme_set(struct extreme *extreme, const struct value *value) {
    extreme->value = *value;
    if (!tag_is_in_heap(value->tag))
        return;
    g_string_append_len(g_string_truncate(extreme->text, 0), value->text.bytes,
                        (gssize)value->text.length);
    extreme->value.text = buffer_text(extreme->text);
}

static void widen_extremes(struct extremes *extremes, struct value value) {
    bool is_first = value_is_missing(&extremes->least.value);
    if (is_first || value_strict_order(&value, &extremes->least.value) < 0)
        extreme_set(&extremes->least, &value);
    if (is_first || value_strict_order(&value, &extremes->greatest.value) > 0)
        extreme_set(&extremes->greatest, &value);
}

static inline void add_number(struct field_stats *stats, struct value value) {
    moments_add(&stats->moments, &value);
    if (value_is_decimal(&value))
        range_add(&stats->decimals[value.tag - VALUE_DECIMAL], value.number, 1);
    else
        widen_extremes(&stats->of_numbers, value);
}

static void add_other(struct field_stats *stats, struct value value) {
    struct number number;
    if (!stats->has_numbers && value.tag != VALUE_JSON)
        widen_extremes(&stats->of_others, value);
    if (value.tag != VALUE_TEXT || !number_of_text(value.text, &number))
        return;
    struct value decimal = number_as_decimal(number, value), ranked = value_to_rank(value);
    stats->has_numbers |= ranked.tag == VALUE_NUMERAL;
    if (value_is_decimal(&decimal)) {
        add_number(stats, decimal);
    } else if (ranked.tag == VALUE_NUMERAL) {
        moments_add(&stats->moments, &ranked);
        widen_extremes(&stats->of_numbers, value); /* As text, since JSON has no such number. */
    }
}

static void add_field(struct field_stats *stats, const struct batch *batch,
                      const struct column *column) {
    for (size_t row = 0; row < batch->count; row++) {
        struct value value = column_value(batch, column, row);
        if (value_is_missing(&value))
            continue;
        stats->count++;
        if (value_is_number(&value)) {
            stats->has_numbers = true;
            add_number(stats, value_is_decimal(&value) ? value : value_plainest(value));
        } else {
            add_other(stats, value);
        }
    }
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct stats_task *self = state;
    (void)error;
    named_fields_see((void *)self->config->names, self->watch, batch, "stats");
    add_core_fields(self, batch);
    for (size_t i = 0; i < self->field_count; i++)
        add_field(&self->fields[i], batch,
                  named_column_read(&self->values, batch, self->fields[i].name));
    return true;
}

/* What the caller does not go on to set is null. */
static void start_row(const struct stats_task *self, struct builder *table, const char *name,
                      uint64_t count) {
    for (size_t i = 0; i < table->batch.field_count; i++)
        table_set(table, i, (struct value){.tag = VALUE_NULL});
    table_set(table, COLUMN_FIELD, value_text(text_of(name)));
    table_set_count(table, COLUMN_COUNT, count);
    table_set_count(table, COLUMN_NULLS, self->count - count);
}

static void add_range_row(const struct stats_task *self, struct builder *table, const char *name,
                          struct range range, unsigned tag) {
    if (g_strv_contains((const char *const *)self->config->names, name))
        return;
    start_row(self, table, name, range.count);
    if (range.count > 0) {
        table_set(table, COLUMN_MIN, value_plainest((struct value){tag, range.least}));
        table_set(table, COLUMN_MAX, value_plainest((struct value){tag, range.greatest}));
    }
    table->batch.count++;
}

static void add_field_row(const struct stats_task *self, struct builder *table,
                          struct field_stats *stats) {
    const struct moments *moments = stats->has_numbers ? &stats->moments : &(struct moments){0};
    struct extremes *extremes = stats->has_numbers ? &stats->of_numbers : &stats->of_others;
    struct moments_result result = moments_result(moments);
    for (unsigned places = 0; places <= DECIMAL_DIGITS; places++)
        if (stats->decimals[places].count > 0) {
            widen_extremes(&stats->of_numbers,
                           value_decimal(stats->decimals[places].least, places));
            widen_extremes(&stats->of_numbers,
                           value_decimal(stats->decimals[places].greatest, places));
        }
    start_row(self, table, stats->name, stats->count);
    table_set(table, COLUMN_MIN, value_plainest(extremes->least.value));
    table_set(table, COLUMN_MAX, value_plainest(extremes->greatest.value));
    table_set_count(table, COLUMN_NUMBERS, moments->count);
    table_set_real(table, COLUMN_MEAN, result.mean);
    if (value_is_decimal(&result.exact_sum))
        table_set(table, COLUMN_SUM, result.exact_sum);
    else
        table_set_real(table, COLUMN_SUM, result.sum);
    table_set_real(table, COLUMN_DEVIATION, result.standard_deviation);
    table->batch.count++;
}

static enum step produce(void *state, struct error *error) {
    struct stats_task *self = state;
    struct builder table;
    if (!named_values_end((void *)self->config->names, self->watch, self->config->is_filtered,
                          error))
        return STEP_FAILED;
    table_init(&table, PART_FIELDS, column_names);
    start_row(self, &table, "*", self->count);
    table.batch.count++;
    unsigned parts = task_facts(self->task)->inflow.parts;
    if (parts & PART_TRACK)
        add_range_row(self, &table, "t", self->times_ms, VALUE_INSTANT);
    if (parts & PART_POINT) {
        add_range_row(self, &table, "lon", self->lons_e7, VALUE_DECIMAL + DEGREE_PLACES);
        add_range_row(self, &table, "lat", self->lats_e7, VALUE_DECIMAL + DEGREE_PLACES);
    }
    for (size_t i = 0; i < self->field_count; i++)
        add_field_row(self, &table, &self->fields[i]);
    table_emit(&table, self->task);
    builder_destroy(&table);
    return STEP_FINISHED;
}

static void close_stats(void *state) {
    struct stats_task *self = state;
    for (size_t i = 0; i < self->field_count; i++) {
        moments_destroy(&self->fields[i].moments);
        extremes_destroy(&self->fields[i].of_numbers);
        extremes_destroy(&self->fields[i].of_others);
    }
    g_free(self->fields);
    field_watch_free(self->watch);
    named_column_destroy(&self->values);
    g_free(self);
}

const struct option_spec stats_bolt_options[] = {
    {"fields", OPTION_TEXT, offsetof(struct stats_bolt_config, fields), .placeholder = "NAME,...",
     .help = "Fields to give the count, range, mean, sum and standard deviation of."},
    {0},
};

const struct component stats_bolt = {
    .name = "stats",
    .summary = "Waits for its input to end, then emits its count, time span and extent, and "
               "statistics of some fields.",
    .options = stats_bolt_options,
    .config_size = sizeof(struct stats_bolt_config),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_stats,
    .close = close_stats,
    .consume = consume,
    .produce = produce,
};
