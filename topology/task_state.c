#include "topology/task_state.h"

#include "core/builder.h"
#include "core/hash.h"

enum {
    KIND_COUNTS = UINT16_MAX
};

/* Stored. Reasons for losses are only ever added at the end, so the list may be shorter. */
struct saved_counts {
    int64_t saved_at_ms, reported_ms, now_ms;
    struct extent extent;
    uint32_t is_idle, has_timed_reports;
    uint64_t consumed, emitted, received;
    uint64_t losses[LOSS_COUNT];
};

void task_state_save(const struct run *run, unsigned slot, uint64_t checkpoint,
                     const struct task_counts *counts, void *state, struct snapshot *snapshot) {
    const struct component *component = topology_node_of_task(run->topology, slot)->component;
    g_autofree char *path = checkpoints_snapshot_path(run->checkpoints, checkpoint, slot);
    snapshot_start(snapshot, path, checkpoint);
    struct saved_counts saved = {.saved_at_ms = clock_wall_ms() - counts->silence_ms,
                                 .reported_ms = counts->mark.time.reported_ms,
                                 .now_ms = counts->mark.time.now_ms,
                                 .extent = counts->mark.extent,
                                 .is_idle = counts->mark.is_idle,
                                 .has_timed_reports = counts->clock.has_timed_reports,
                                 .consumed = counts->consumed,
                                 .emitted = counts->emitted,
                                 .received = counts->account.received};
    memcpy(saved.losses, counts->account.losses, sizeof saved.losses);
    snapshot_add_bytes(snapshot, KIND_COUNTS, REACH_EVERY_TASK, BYTES_OF(saved));
    if (component->snapshot)
        component->snapshot(state, snapshot);
    snapshot_finish(snapshot);
}

struct heir {
    const struct node *node;
    unsigned index, owner_count; /* Ids are shared out among the first `owner_count` tasks. */
    struct task_counts *counts;
    void *state;
    unsigned old_task, old_count;
    struct builder share;
};

static bool is_sole_heir(const struct heir *heir) {
    return heir->old_task % heir->node->parallelism == heir->index;
}

static bool restore_counts(struct heir *heir, struct piece piece, struct error *error) {
    struct task_counts *counts = heir->counts;
    struct saved_counts saved = {0};
    size_t length = CLAMP(piece.bytes.length, offsetof(struct saved_counts, losses), sizeof saved);
    if (!piece_copy(piece, &saved, length, error))
        return false;
    extent_merge(&counts->mark.extent, &saved.extent);
    counts->clock.has_timed_reports |= saved.has_timed_reports != 0;
    struct stream_time *time = &counts->mark.time;
    if (time_is_valid(saved.reported_ms) && time_is_valid(saved.now_ms) &&
        time_is_valid(saved.saved_at_ms) &&
        stream_time_before(*time, (struct stream_time){saved.reported_ms, saved.now_ms})) {
        *time = (struct stream_time){saved.reported_ms, saved.now_ms};
        /* If nothing newer turns up, the source has been silent all the while. */
        counts->silence_ms = saved.is_idle ? MAX(0, clock_wall_ms() - saved.saved_at_ms) : 0;
    }
    if (is_sole_heir(heir)) {
        struct account account = {saved.received};
        memcpy(account.losses, saved.losses, sizeof account.losses);
        account_add(&counts->account, &account);
        counts->consumed += saved.consumed;
        counts->emitted += saved.emitted;
    }
    return true;
}

static const struct batch *own_rows(struct heir *heir, const struct batch *batch,
                                    enum reach reach) {
    g_autofree uint64_t *hashes = g_new0(uint64_t, batch->count);
    g_autofree uint32_t *rows = g_new(uint32_t, batch->count);
    size_t count = 0;
    if (reach == REACH_BY_ID)
        hash_column(batch, &batch->ids, hashes);
    for (size_t row = 0; row < batch->count; row++) {
        rows[count] = (uint32_t)row;
        count +=
            key_group_owner(key_group(reach == REACH_BY_ID ? hashes[row] : batch->positions[row]),
                            heir->owner_count) == heir->index;
    }
    if (count == batch->count || count == 0)
        return count ? batch : NULL;
    builder_destroy(&heir->share);
    builder_init(&heir->share, batch->parts, count);
    builder_append(&heir->share, batch, rows, 0, count);
    return &heir->share.batch;
}

static bool inherit(void *context, struct piece piece, struct error *error) {
    struct heir *heir = context;
    piece.task = heir->old_task;
    piece.task_count = heir->old_count;
    if (piece.kind == KIND_COUNTS)
        return restore_counts(heir, piece, error);
    if (!heir->node->component->restore)
        return piece_refuse(piece, error);
    if (piece.reach == REACH_BY_HASH && !(piece.batch && (piece.batch->parts & PART_ORDER)))
        return piece_refuse(piece, error);
    if (piece.reach == REACH_BY_ID || piece.reach == REACH_BY_HASH
            ? !(piece.batch = own_rows(heir, piece.batch, piece.reach))
            : piece.reach == REACH_ONE_TASK && !is_sole_heir(heir))
        return true;
    return heir->node->component->restore(heir->state, piece, error);
}

static bool restore_file(const struct run *run, struct heritage heritage, struct heir *heir,
                         struct error *error) {
    uint64_t checkpoint = heritage.set_aside_from ? heritage.set_aside_from : run->restore_from;
    g_autofree char *path =
        (heritage.set_aside_from ? checkpoints_aside_path : checkpoints_snapshot_path)(
            run->checkpoints, checkpoint, heritage.first_task + heir->old_task);
    g_autoptr(GError) failure = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &failure);
    if (!file)
        return error_set(error, ERROR_IO, "cannot resume: %s", failure->message);
    return snapshot_read(mapped_text(file), checkpoint, inherit, heir, error) ||
           error_prefix(error, "cannot resume from %s", path);
}

bool task_state_restore(const struct run *run, unsigned slot, struct task_counts *counts,
                        void *state, struct error *error) {
    const struct node *node = topology_node_of_task(run->topology, slot);
    struct heritage heritage = run->heritages[node->first_task];
    struct heir heir = {node,  slot - node->first_task,         node->parallelism, counts,
                        state, .old_count = heritage.task_count};
    EACH_STREAM (stream, run->topology)
        if (stream->to == node && stream->grouping == GROUPING_GLOBAL)
            heir.owner_count = 1;
    bool restored = true;
    builder_init(&heir.share, 0, 1);
    for (; restored && heir.old_task < heritage.task_count; heir.old_task++)
        if (node->traits.partition_count == 0 || heir.old_task == heir.index)
            restored = restore_file(run, heritage, &heir, error);
    builder_destroy(&heir.share);
    return restored;
}
