/* Adds `climb` to each report: how much its height has changed since its target's last report.
 * The setting `height` names the field, and is alt by default. */
#include <stdlib.h>
#include <updraft_plugin.h>

enum {
    BUCKETS = 1 << 16
};

struct target {
    struct target *next;
    double height;
    size_t id_length;
    char id[];
};

struct climbs {
    const char *height_name;
    struct target *buckets[BUCKETS];
};

/* A new target starts at the given height. NULL if the task has failed. */
static struct target *find(struct climbs *climbs, struct updraft_task *task,
                           struct updraft_value id, double height) {
    size_t hash = 0;
    for (size_t i = 0; i < id.length; i++)
        hash = hash * 31 + (unsigned char)id.text[i];
    struct target **bucket = &climbs->buckets[hash % BUCKETS], *target = *bucket;
    for (; target; target = target->next)
        if (target->id_length == id.length && memcmp(target->id, id.text, id.length) == 0)
            return target;
    if (!(target = malloc(sizeof *target + id.length))) {
        task->fail(task, "out of memory");
        return NULL;
    }
    *target = (struct target){*bucket, height, id.length};
    memcpy(target->id, id.text, id.length);
    return *bucket = target;
}

static void *open_climbs(struct updraft_task *task) {
    struct climbs *climbs = calloc(1, sizeof *climbs);
    const char *name = task->setting(task, "height");
    if (climbs)
        climbs->height_name = name ? name : "alt";
    else
        task->fail(task, "out of memory");
    return climbs;
}

static void consume(void *state, struct updraft_task *task, const struct updraft_batch *batch) {
    struct climbs *climbs = state;
    const struct updraft_column *ids = task->field(task, "id");
    const struct updraft_column *heights = task->field(task, climbs->height_name);
    for (size_t row = 0; row < batch->count; row++) {
        struct updraft_value id = updraft_get(batch, ids, row);
        double height = updraft_real(updraft_get(batch, heights, row));
        if (id.type != UPDRAFT_TEXT || isnan(height)) {
            task->drop(task, row, "it needs an id and a height");
            continue;
        }
        struct target *target = find(climbs, task, id, height);
        if (!target)
            return;
        struct updraft_value climb = updraft_rounded(height - target->height, 2);
        target->height = height;
        task->emit(task, row, &climb);
    }
}

/* A piece for each target, so that it follows its id to whichever task then has it. */
static void save(void *state, struct updraft_task *task) {
    const struct climbs *climbs = state;
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct target *target = climbs->buckets[i]; target; target = target->next) {
            struct updraft_value id = {UPDRAFT_TEXT, 0, 0, target->id, target->id_length};
            task->save(task, &id, &target->height, sizeof target->height);
        }
}

static void restore(void *state, struct updraft_task *task, const struct updraft_value *keys,
                    const void *bytes, size_t length) {
    if (length == sizeof(double))
        find(state, task, keys[0], *(const double *)bytes);
    else
        task->fail(task, "its saved state is not a height");
}

static void close_climbs(void *state) {
    struct climbs *climbs = state;
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct target *target = climbs->buckets[i], *next; target; target = next) {
            next = target->next;
            free(target);
        }
    free(climbs);
}

const struct updraft_plugin updraft_plugin = {
    .version = UPDRAFT_PLUGIN_VERSION,
    .emits = (const char *const[]){"climb", NULL},
    .keys = (const char *const[]){"id", NULL},
    .open = open_climbs,
    .close = close_climbs,
    .consume = consume,
    .save = save,
    .restore = restore,
};
