#include "bolts/join/entrance.h"

#include "bolts/join/name_watch.h"
#include "core/time.h"
#include "formats/file_reader.h"

struct entrance {
    const struct join_config *config;
    struct task *task;
    struct name_watch *watch;
    struct evaluator *evaluator;
    struct builder selected, owned;
    bool has_met[MOST_SIDES];
};

struct entrance *entrance_new(const struct join_config *config, struct task *task) {
    struct entrance *entrance = g_new(struct entrance, 1);
    *entrance = (struct entrance){
        config, task, name_watch_new(task, config->named, config->own_shared_bytes),
        config->right_filter ? evaluator_new(config->right_filter) : NULL};
    builder_init(&entrance->selected, 0, 1);
    builder_init(&entrance->owned, 0, 1);
    return entrance;
}

void entrance_free(struct entrance *entrance) {
    name_watch_free(entrance->watch);
    evaluator_free(entrance->evaluator);
    builder_destroy(&entrance->selected);
    builder_destroy(&entrance->owned);
    g_free(entrance);
}

static const struct batch *pick(struct builder *picked, const struct batch *batch,
                                const uint32_t *rows, size_t count) {
    if (count == batch->count)
        return batch;
    builder_destroy(picked);
    builder_init(picked, batch->parts, MAX(count, 1));
    builder_append(picked, batch, rows, 0, count);
    return &picked->batch;
}

static const struct batch *keep_own(struct entrance *entrance, unsigned side,
                                    const struct batch *batch) {
    const struct join_config *config = entrance->config;
    if (!join_is_by_key_alone(config))
        return batch;
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    return pick(&entrance->owned, batch, rows,
                join_keys_select_own(&config->keys, side, entrance->task, batch, rows));
}

static void check_times(struct entrance *entrance, unsigned side, const struct batch *batch) {
    bool is_first = !entrance->has_met[side] && task_facts(entrance->task)->index == 0;
    entrance->has_met[side] = true;
    if (is_first && entrance->config->within_ms >= 0 && batch->count > 0 &&
        batch->times_ms[0] == TIME_NONE)
        log_line("a %s record has no time, so it matches nothing; if the times are not called t, "
                 "set time or right_time",
                 side_names[side]);
}

const struct batch *entrance_admit(struct entrance *entrance, unsigned side,
                                   const struct batch *batch) {
    name_watch_see(entrance->watch, side, batch);
    check_times(entrance, side, batch);
    if (side == SIDE_LEFT || !entrance->evaluator)
        return batch;
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    return pick(&entrance->selected, batch, rows,
                evaluator_select(entrance->evaluator, batch, rows));
}

const struct batch *entrance_readmit(struct entrance *entrance, unsigned side, struct piece piece,
                                     struct error *error) {
    if (piece.batch &&
        !(join_side_parts(entrance->config, entrance->task, side) & ~piece.batch->parts))
        return keep_own(entrance, side, piece.batch);
    piece_refuse(piece, error);
    return NULL;
}

struct file_visit {
    struct entrance *entrance;
    bool (*take)(void *context, const struct batch *batch, struct error *error);
    void *context;
    bool has_records;
    struct error failure, first_rejection;
};

static void visit_batch(void *context, const struct batch *batch) {
    struct file_visit *visit = context;
    struct entrance *entrance = visit->entrance;
    visit->has_records = true;
    task_show_life(entrance->task);
    batch = entrance_admit(entrance, SIDE_RIGHT, batch);
    if (!visit->failure.kind)
        visit->take(visit->context, keep_own(entrance, SIDE_RIGHT, batch), &visit->failure);
}

/* Every task meets the same bad records, so only the first tells of them. */
static void leave_out(void *context, enum loss loss, const char *place, const char *cause,
                      struct text record) {
    struct file_visit *visit = context;
    const char *path = visit->entrance->config->right.path;
    (void)loss, (void)record;
    if (!visit->first_rejection.kind)
        error_set(&visit->first_rejection, ERROR_INPUT, "%s: %s: %s", path, place, cause);
    if (task_facts(visit->entrance->task)->index == 0)
        log_line("%s: %s: %s; it is left out", path, place, cause);
}

bool entrance_read_file(struct entrance *entrance,
                        bool (*take)(void *context, const struct batch *batch, struct error *error),
                        void *context, struct error *error) {
    const struct right_options *options = &entrance->config->right;
    struct source *source = source_open(options->path, options->read.encoding, error);
    if (!source)
        return false;
    struct file_visit visit = {entrance, take, context};
    struct reading reading = {&options->read, read_options_parts(&options->read),
                              .recall = recall_new(),
                              .output = {&visit, visit_batch, leave_out, reader_ignore_loss}};
    struct file_reader *file = file_reader_new(source, FILE_STORED, &reading);
    struct file_cursor cursor = {0};
    while (!visit.failure.kind && file_reader_take(file, &cursor, &visit.failure) == FILE_BLOCK)
        file_reader_parse(file, &(struct arrival){.time_ms = TIME_NONE});
    file_reader_free(file);
    recall_free(reading.recall);
    if (visit.failure.kind)
        error_prefix(&visit.failure, "%s", options->path);
    *error = visit.failure.kind || visit.has_records ? visit.failure : visit.first_rejection;
    return !error->kind;
}

bool entrance_end(struct entrance *entrance, struct error *error) {
    return name_watch_end(entrance->watch, entrance->config->is_left_filtered, error);
}
