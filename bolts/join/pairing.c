#include "bolts/join/pairing.h"

#include "bolts/common/distance.h"
#include "bolts/common/views.h"

enum {
    FULL_TEXT_BYTES = 256 << 10,
    MOST_NEW_FIELDS = 128, /* For each batch, beyond those of its first row. */
};

struct pairing {
    struct task *task;
    const struct right_side *right;
    struct calculator *calculator;
    bool gives_distance;
    struct builder out;
    uint32_t *columns;   /* By right name: its index in `out` plus one, or zero. */
    GArray *left_fields; /* Under the names that they get. */
    const struct shape *shapes[BATCH_ROWS];
};

struct pairing *pairing_new(struct task *task, const struct right_side *right,
                            const struct formulas *formulas, bool gives_distance) {
    struct pairing *pairing = g_new(struct pairing, 1);
    const struct task_facts *facts = task_facts(task);
    bool calculates = *formulas_names(formulas) && facts->output_parts;
    *pairing = (struct pairing){task,
                                right,
                                calculates ? calculator_new(formulas) : NULL,
                                gives_distance,
                                .columns = g_new0(uint32_t, right->names->len + 1),
                                g_array_new(FALSE, FALSE, sizeof(struct column))};
    builder_init(&pairing->out, facts->output_parts | (calculates ? PART_REPORT : 0), 1);
    return pairing;
}

void pairing_free(struct pairing *pairing) {
    calculator_free(pairing->calculator);
    builder_destroy(&pairing->out);
    g_free(pairing->columns);
    g_array_unref(pairing->left_fields);
    g_free(pairing);
}

static bool is_taken(const void *context, const char *name) {
    const struct pairing *pairing = context;
    return g_hash_table_contains(pairing->right->name_indexes, name) ||
           (pairing->gives_distance && strcmp(name, DISTANCE_FIELD) == 0);
}

static const struct right_cell *cells_of(const struct pairing *pairing,
                                         const struct right_feature *feature) {
    return (const struct right_cell *)pairing->right->cells->data + feature->first_cell;
}

/* How much a batch would hold. `columns` marks the right names that are counted. */
struct load {
    size_t text_bytes, fields, first_fields;
};

static bool is_full(struct load load) {
    return load.text_bytes >= FULL_TEXT_BYTES || load.fields > load.first_fields + MOST_NEW_FIELDS;
}

static void weigh_feature(struct pairing *pairing, uint32_t number, struct load *load) {
    if (number == NO_FEATURE)
        return;
    const struct right_feature *feature = right_feature(pairing->right, number);
    const struct right_cell *cells = cells_of(pairing, feature);
    load->text_bytes += feature->text_bytes;
    for (size_t i = 0; i < feature->cell_count; i++) {
        load->fields += !pairing->columns[cells[i].name];
        pairing->columns[cells[i].name] = 1;
    }
    load->first_fields = load->first_fields ? load->first_fields : load->fields;
}

/* Makes a column for each name that weighing has marked. */
static void add_columns(struct pairing *pairing, bool is_feature) {
    const struct right_side *right = pairing->right;
    for (guint i = 0; i < right->names->len; i++) {
        const char *name = right->names->pdata[i];
        if (pairing->columns[i] || i == 0)
            pairing->columns[i] =
                1 + (uint32_t)builder_field(&pairing->out,
                                            is_feature && strcmp(name, right->geometry_name) == 0
                                                ? GEOMETRY_FIELD
                                                : name);
    }
}

/* In the row that is being added. With no feature, the index is null. */
static void set_feature(struct pairing *pairing, uint32_t number) {
    struct builder *out = &pairing->out;
    if (number == NO_FEATURE) {
        if (pairing->columns[0])
            builder_set(out, &out->batch.fields[pairing->columns[0] - 1],
                        &(struct value){VALUE_NULL});
        return;
    }
    const struct right_feature *feature = right_feature(pairing->right, number);
    const struct right_cell *cells = cells_of(pairing, feature);
    for (size_t i = 0; i < feature->cell_count; i++)
        builder_set(out, &out->batch.fields[pairing->columns[cells[i].name] - 1], &cells[i].value);
}

static void add_right_fields(struct pairing *pairing, const uint32_t *features,
                             const int64_t *distances_mm) {
    struct builder *out = &pairing->out;
    size_t count = out->batch.count;
    add_columns(pairing, false);
    size_t distance_field = pairing->gives_distance ? builder_field(out, DISTANCE_FIELD) : 0;
    for (out->batch.count = 0; out->batch.count < count; out->batch.count++) {
        size_t row = out->batch.count;
        bool is_matched = features[row] != NO_FEATURE;
        struct value distance =
            is_matched ? distance_value(distances_mm[row]) : (struct value){VALUE_NULL};
        set_feature(pairing, features[row]);
        if (pairing->gives_distance)
            builder_set(out, &out->batch.fields[distance_field], &distance);
        pairing->shapes[row] =
            is_matched ? right_feature(pairing->right, features[row])->shape : NULL;
    }
    if (pairing->calculator)
        calculator_fill(pairing->calculator, out,
                        (struct shape_field){pairing->right->geometry_name, pairing->shapes});
}

static void emit(struct pairing *pairing) {
    task_emit(pairing->task, &pairing->out.batch);
    builder_recycle(&pairing->out);
    if (pairing->out.batch.parts & PART_FIELDS)
        memset(pairing->columns, 0, pairing->right->names->len * sizeof *pairing->columns);
}

void pairing_emit(struct pairing *pairing, const struct batch *left, struct matches *matches) {
    bool has_fields = pairing->out.batch.parts & PART_FIELDS;
    struct batch view =
        has_fields ? displace_fields(left, pairing->left_fields, is_taken, pairing) : *left;
    size_t first = matches->first, limit = MIN(matches->count, first + BATCH_ROWS);
    size_t end = has_fields ? first : limit;
    for (struct load load = {0}; end < limit && !is_full(load); end++) {
        if (left->heap.length > 0)
            load.text_bytes += batch_row_text_bytes(left, matches->rows[end]);
        weigh_feature(pairing, matches->features[end], &load);
    }
    builder_append(&pairing->out, &view, matches->rows + first, 0, end - first);
    if (has_fields)
        add_right_fields(pairing, matches->features + first, matches->distances_mm + first);
    size_t count = pairing->out.batch.count;
    emit(pairing);
    matches_note_emitted(matches, count);
}

size_t pairing_emit_counts(struct pairing *pairing, const uint64_t *counts, size_t first) {
    struct builder *out = &pairing->out;
    size_t end = first, limit = MIN(right_count(pairing->right), first + BATCH_ROWS);
    for (struct load load = {0}; end < limit && !is_full(load); end++)
        weigh_feature(pairing, (uint32_t)end, &load);
    builder_make_room(out, end - first);
    add_columns(pairing, true);
    size_t count_field = builder_field(out, COUNT_FIELD);
    for (size_t number = first; number < end; number++, out->batch.count++) {
        struct value count = value_decimal((int64_t)counts[number], 0);
        set_feature(pairing, (uint32_t)number);
        builder_set(out, &out->batch.fields[count_field], &count);
    }
    emit(pairing);
    return end;
}
