/* Changes each record by itself: splits it into many, sets fields, renames them and chooses among
 * them, in that order. */
#include "bolts/map.h"

#include "bolts/common/field_watch.h"
#include "bolts/common/flatten.h"
#include "bolts/map/promoter.h"
#include "bolts/map/recipe.h"
#include "core/array.h"
#include "core/limits.h"
#include "topology/task_place.h"

enum {
    FULL_ROWS = 4 * BATCH_ROWS, /* Pieces are small, so more of them go in a message. */
    FULL_BYTES = 1 << 20,
};

struct map_task {
    const struct recipe *recipe;
    struct task *task;
    struct calculator *whole, *calculator; /* The first gives what is split, or is NULL. */
    struct value_splitter splitter;
    struct promoter *promoter; /* Or NULL. */
    struct field_watch *watch;
    struct builder work;
    struct builder waiting_pieces; /* Only with formulas, which may cut a batch short. */
    struct batch input; /* Its carried fields. Rows from `next_row` on are still to be split. */
    size_t next_row;
    /* For each record to come, the input's row. Those from `next_origin` to `origin_count` wait. */
    GArray *origins;
    size_t next_origin, origin_count;
    GArray *carried, *passed, *flags;
    bool has_complained;
};

static bool prepare(void *recipe, struct error *error) {
    return recipe_prepare(recipe, error);
}

static void release(void *recipe) {
    recipe_release(recipe);
}

static bool describe(const void *config, const struct inflow *inflow, struct traits *traits,
                     struct error *error) {
    const struct recipe *recipe = config;
    const struct fit *fit = recipe->fit;
    if (!recipe_fit(recipe, inflow, error))
        return false;
    *traits = (struct traits){.needs = fit->needs,
                              .needed_fields =
                                  recipe->kept->len > 0 ? (void *)recipe->needed->pdata : NULL,
                              .gives = fit->gives,
                              .passes_rows_on = true,
                              .picks_rows = fit->promoted & PART_POINT,
                              .changes_ids = recipe_changes_ids(recipe),
                              .changes_times = recipe_changes_times(recipe),
                              /* A task that got no records would hold time back. */
                              .is_single = recipe_changes_times(recipe) && inflow->is_endless,
                              .identity = inflow->identity,
                              .fields = fit->fields ? (void *)fit->fields->pdata : NULL,
                              .shared_bytes = field_watch_bytes((void *)recipe->wanted->pdata)};
    return true;
}

static void *open_map(const void *config, struct task *task, struct error *error) {
    const struct recipe *recipe = config;
    const struct fit *fit = recipe->fit;
    const struct task_facts *facts = task_facts(task);
    unsigned parts = (facts->input_parts & facts->inflow.parts & ~fit->flattened) | PART_FIELDS;
    struct map_task *self = g_new(struct map_task, 1);
    (void)error;
    *self = (struct map_task){
        recipe,
        task,
        recipe->split ? calculator_new(recipe->split) : NULL,
        calculator_new(recipe->formulas),
        .promoter = fit->promoted
                        ? promoter_new(task, (parts & fit->gives) | fit->promoted, fit->promoted)
                        : NULL,
        .watch = field_watch_new(task, (void *)recipe->wanted->pdata),
        .origins = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .carried = g_array_new(FALSE, FALSE, sizeof(struct column)),
        .passed = g_array_new(FALSE, FALSE, sizeof(struct column)),
        .flags = g_array_new(FALSE, FALSE, sizeof(uint8_t))};

    value_splitter_init(&self->splitter, recipe->split_kind, recipe->separator);
    builder_init(&self->waiting_pieces, PART_FIELDS, BATCH_ROWS);
    builder_init(&self->work, parts, BATCH_ROWS);
    return self;
}

/* A view of a batch with those columns for its fields. */
static struct batch with_fields(const struct batch *batch, const GArray *columns) {
    struct batch view = *batch;
    view.fields = (void *)columns->data;
    view.field_count = columns->len;
    return view;
}

static struct batch choose_output(struct map_task *self) {
    const struct batch *work = &self->work.batch;
    g_array_set_size(self->passed, 0);
    for (size_t i = 0; i < work->field_count; i++) {
        struct column column = work->fields[i];
        if ((column.name = recipe_output_name(self->recipe, column.name)))
            g_array_append_val(self->passed, column);
    }
    struct batch view = with_fields(work, self->passed);
    view.parts &= self->recipe->fit->gives;
    for (int i = 0; i < BATCH_ARRAY_COUNT; i++)
        if (!(view.parts & batch_arrays[i].part))
            batch_array_set(&view, &batch_arrays[i], NULL);
    return view;
}

/* Completes the rows at work from those rows of the input, or with NULL from all. Emits a batch of
 * them, and returns how many that is. */
static size_t finish_rows(struct map_task *self, const uint32_t *rows, size_t count) {
    const struct batch *input = &self->input;
    unsigned flattened = self->recipe->fit->flattened;
    self->work.batch.count = 0;
    flatten_append(&self->work, input, rows, count, flattened & ~self->recipe->fit->discarded);
    calculator_fill(self->calculator, &self->work, (struct shape_field){0});
    count = self->work.batch.count;
    const char *complaint = calculator_complaint(self->calculator);
    if (complaint && !self->has_complained)
        log_line("%s: geom is left empty where its value is no geometry; the first time: %s",
                 task_place(self->task).node->id, complaint);
    self->has_complained = complaint != NULL;
    struct batch output = choose_output(self);
    uint8_t *flags = flattened & PART_TRACK ? array_resize(self->flags, count) : NULL;
    for (size_t i = 0; flags && i < count; i++)
        flags[i] = input->flags[rows ? rows[i] : i];
    task_emit(self->task,
              self->promoter ? promoter_apply(self->promoter, &output, flags) : &output);
    builder_recycle(&self->work);
    return count;
}

/* Splits further rows until there are enough pieces for a batch. */
static void split_rows(struct map_task *self) {
    const struct batch *carried = &self->input;
    struct builder *pieces = self->recipe->sets->len > 0 ? &self->waiting_pieces : &self->work;
    size_t row = self->next_row;
    builder_clear(pieces);
    size_t field = builder_field(pieces, recipe_piece_name(self->recipe)), bytes = 0;
    for (; row < carried->count && pieces->batch.count < FULL_ROWS &&
           bytes + pieces->batch.heap.length < FULL_BYTES;
         row++) {
        struct value whole = calculator_value(self->whole, row);
        size_t first = pieces->batch.count;
        value_splitter_split(&self->splitter, &whole, pieces, field);
        size_t count = pieces->batch.count, added = (count - first) * batch_row_bytes(carried, row);
        if (G_UNLIKELY(added > LIMIT_MESSAGE_BYTES)) {
            builder_truncate(pieces, first);
            task_lose(self->task, LOSS_TOO_LONG, task_place(self->task).node->id,
                      "a record's pieces, each with its other fields, come to over 64 MiB; keep "
                      "fewer fields",
                      whole.text);
            continue;
        }
        if (count > self->origins->len)
            g_array_set_size(self->origins, (guint)(2 * count));
        for (size_t i = first; i < count; i++)
            g_array_index(self->origins, uint32_t, i) = (uint32_t)row;
        bytes += added;
    }
    self->next_row = row;
    self->next_origin = 0;
    self->origin_count = pieces->batch.count;
}

static bool check_fields(const struct map_task *self, const char *const *known,
                         struct error *error) {
    return !known ||
           recipe_check_fields(self->recipe, field_watch_trusted_parts(self->watch), known, error);
}

static bool consume(void *state, const struct batch *batch, struct error *error) {
    struct map_task *self = state;
    if (!check_fields(self, field_watch_see(self->watch, batch), error))
        log_line("%s: so far, %s", task_place(self->task).node->id, error->message);
    g_array_set_size(self->carried, 0);
    for (size_t i = 0; i < batch->field_count; i++)
        if (recipe_carries(self->recipe, batch->fields[i].name))
            g_array_append_val(self->carried, batch->fields[i]);
    self->input = with_fields(batch, self->carried);
    if (self->whole) {
        calculator_bind(self->whole, batch);
        self->next_row = 0;
        return true;
    }
    self->next_origin = finish_rows(self, NULL, batch->count);
    self->next_row = self->origin_count = batch->count;
    uint32_t *origins = array_resize(self->origins, batch->count);
    for (size_t row = self->next_origin; row < batch->count; row++)
        origins[row] = (uint32_t)row;
    return true;
}

static bool has_waiting_records(const struct map_task *self) {
    return self->next_origin < self->origin_count;
}

/* What one batch becomes may be thousands of times its size, so it goes out as it is taken. */
static enum step emit_some(void *state, struct error *error) {
    struct map_task *self = state;
    (void)error;
    if (!has_waiting_records(self) && self->next_row < self->input.count)
        split_rows(self);
    if (has_waiting_records(self)) {
        size_t first = self->next_origin, count = self->origin_count - first;
        if (self->waiting_pieces.batch.count > 0)
            builder_append(&self->work, &self->waiting_pieces.batch, NULL, first, count);
        self->next_origin +=
            finish_rows(self, &g_array_index(self->origins, uint32_t, first), count);
    }
    return has_waiting_records(self) || self->next_row < self->input.count ? STEP_WORKED
                                                                           : STEP_FINISHED;
}

static enum step produce(void *state, struct error *error) {
    struct map_task *self = state;
    return check_fields(self, field_watch_end(self->watch), error) ? STEP_FINISHED : STEP_FAILED;
}

static void close_map(void *state) {
    struct map_task *self = state;
    calculator_free(self->whole);
    calculator_free(self->calculator);
    value_splitter_destroy(&self->splitter);
    promoter_free(self->promoter);
    field_watch_free(self->watch);
    builder_destroy(&self->waiting_pieces);
    builder_destroy(&self->work);
    g_array_unref(self->origins);
    g_array_unref(self->carried);
    g_array_unref(self->passed);
    g_array_unref(self->flags);
    g_free(self);
}

#define AT(member) .offset = offsetof(struct recipe, member)

static const struct option_spec options[] = {
    {"words", OPTION_TEXT, AT(splits[SPLIT_WORDS]), .placeholder = "NAME=EXPRESSION",
     .help = "Make a record for each run of letters and digits in the text, with that as NAME."},
    {"split", OPTION_TEXT, AT(splits[SPLIT_SEPARATED]), .placeholder = "NAME=EXPRESSION",
     .help = "The same for each piece between separators."},
    {"separator", OPTION_TEXT, AT(separator), .placeholder = "TEXT", .default_text = ",",
     .help = "What split splits at."},
    {"spread", OPTION_TEXT, AT(splits[SPLIT_ELEMENTS]), .placeholder = "NAME=EXPRESSION",
     .help = "The same for each element of a JSON array."},
    {"set", OPTION_TEXTS, AT(sets), .placeholder = "NAME=EXPRESSION",
     .help = "Fields to compute, in order. Setting lon and lat makes a record a report."},
    {"rename", OPTION_TEXTS, AT(renames), .placeholder = "NEW=OLD", .help = "Fields to rename."},
    {"keep", OPTION_TEXTS, AT(kept), .placeholder = "NAME",
     .help = "Pass on only these fields. That goes for id, t, lon and lat too."},
    {"drop", OPTION_TEXTS, AT(dropped), .placeholder = "NAME", .help = "Fields to leave out."},
    {0},
};

const struct component map_bolt = {
    .name = "map",
    .summary =
        "Splits each record into many, computes fields, renames them and chooses among them, "
        "in that order.",
    .options = options,
    .config_size = sizeof(struct recipe),
    .prepare = prepare,
    .release = release,
    .describe = describe,
    .open = open_map,
    .close = close_map,
    .consume = consume,
    .catch_up = emit_some,
    .produce = produce,
};
