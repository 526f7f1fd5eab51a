#include "spouts/inlet.h"

static void emit(void *inlet, const struct batch *batch) {
    ((struct inlet *)inlet)->has_emitted = true;
    task_emit(((struct inlet *)inlet)->task, batch);
}

static void pass_over(void *inlet, enum loss loss) {
    task_pass_over(((struct inlet *)inlet)->task, loss);
}

static bool only_counts(void *inlet, enum loss loss) {
    return task_lose_in_flood(((struct inlet *)inlet)->task, loss);
}

bool inlet_describe(const struct read_options *options, struct traits *traits,
                    struct error *error) {
    traits->gives = read_options_parts(options);
    return !read_options_are_plain(options) ||
           !(options->role_names[ROLE_LON] || options->role_names[ROLE_LAT]) ||
           error_set(error, ERROR_CONFIG,
                     "plain records have no position, so leave out lon and lat");
}

void inlet_init(struct inlet *inlet, struct task *task, const struct read_options *options,
                rejection_hook *reject) {
    const struct task_facts *facts = task_facts(task);
    *inlet = (struct inlet){task,
                            {options,
                             facts->output_parts,
                             facts->source,
                             recall_new(),
                             {inlet, emit, reject, pass_over, .only_counts = only_counts}}};
}

void inlet_destroy(struct inlet *inlet) {
    recall_free(inlet->reading.recall);
}

void inlet_lose(struct inlet *inlet, enum loss loss, const char *origin, const char *place,
                const char *cause, struct text record) {
    g_autofree char *whole = g_strconcat(origin, *place ? ", " : "", place, NULL);
    task_lose(inlet->task, loss, whole, cause, record);
}

void inlet_save(void *inlet, struct snapshot *snapshot) {
    for (unsigned generation = 0; generation < 2; generation++) {
        struct text bytes = recall_bytes(((struct inlet *)inlet)->reading.recall, generation);
        if (bytes.length > 0)
            snapshot_add_bytes(snapshot, PIECE_RECALL + generation, REACH_ONE_TASK, bytes);
    }
}

bool inlet_restore(void *inlet, struct piece piece, struct error *error) {
    unsigned generation = piece.kind - PIECE_RECALL;
    return (generation < 2 &&
            recall_restore(((struct inlet *)inlet)->reading.recall, generation, piece.bytes)) ||
           piece_refuse(piece, error);
}
