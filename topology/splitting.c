#include "topology/splitting.h"

/* Whether the bolt may get the stream's records split by their partitions. */
static bool may_be_split(const struct stream *stream, enum split from) {
    const struct traits *traits = &stream->to->traits;
    const struct sharing *sharing = &traits->sharing[stream->side];
    const char *const *keys = traits->is_keyed_by_id ? (const char *[]){"id", NULL}
                              : sharing->keys        ? sharing->keys
                                                     : (const char **)stream->fields;
    if (traits->is_single || traits->needs_whole_input || sharing->is_broadcast ||
        sharing->is_table)
        return false;
    if (sharing->looks_up)
        return true;
    return keys ? from == SPLIT_BY_ID && g_strv_contains(keys, "id")
                : stream->grouping == GROUPING_SHUFFLE || traits->grid.measures;
}

/* Whether each partition's task of the bolt may get all the stream's records. */
static bool may_be_copied(const struct stream *stream) {
    return stream->to->traits.sharing[stream->side].is_table ||
           (stream->to->component->runs_own_code && stream->grouping == GROUPING_ALL);
}

bool split_follow(const struct topology *topology, const struct node *bolt, enum split *splits,
                  struct error *error) {
    enum split *split = &splits[topology_index_of(topology, bolt)];
    EACH_STREAM (stream, topology)
        if (stream->to == bolt)
            *split = MAX(*split, splits[topology_index_of(topology, stream->from)]);
    if (*split == SPLIT_GATHERED)
        return bolt->traits.delivers_events ||
               error_set(error, ERROR_CONFIG, "only webhooks can follow the events bolt");
    if (*split == SPLIT_COPIED)
        return bolt->facts.inflow.has_consumers ||
               error_set(error, ERROR_CONFIG, "it gets nothing from the queue");
    EACH_STREAM (stream, topology) {
        enum split from = splits[topology_index_of(topology, stream->from)];
        if (stream->to != bolt || (from != SPLIT_COPIED && bolt->traits.logs_events))
            continue;
        if (from == SPLIT_COPIED && !may_be_copied(stream))
            return error_set(error, ERROR_CONFIG,
                             "each partition would count all that comes from \"%s\"",
                             stream->from->id);
        if (from != SPLIT_COPIED && !may_be_split(stream, from))
            return error_set(error, ERROR_CONFIG,
                             "it needs the records of all partitions in one place; send them to a "
                             "queue sink, and run it on one host");
    }
    if (bolt->traits.repeats_output && bolt->facts.inflow.has_consumers)
        return error_set(error, ERROR_CONFIG,
                         "it emits only when its input ends, which on nodes it never does");
    *split = bolt->traits.logs_events   ? SPLIT_GATHERED
             : bolt->traits.changes_ids ? SPLIT_ANYHOW
                                        : *split;
    return true;
}

static bool reads_pipe(const struct node *node) {
    return node->traits.paths && node->traits.cannot_replay;
}

static bool allows(const struct topology *topology, enum split of_pipe) {
    g_autofree enum split *splits = g_new0(enum split, topology->nodes->len);
    struct error ignored;
    EACH_NODE (node, topology)
        if (component_is_spout(node->component))
            splits[topology_index_of(topology, node)] = reads_pipe(node) ? of_pipe : SPLIT_COPIED;
    EACH_NODE (node, topology)
        if (!component_is_spout(node->component) && !node->traits.writes_standard_output &&
            !split_follow(topology, node, splits, &ignored))
            return false;
    return true;
}

void split_print(const struct topology *topology, GString *out) {
    bool has_pipe = false;
    EACH_NODE (node, topology)
        has_pipe |= reads_pipe(node);
    if (has_pipe)
        g_string_append_printf(out, "separate runs can share its piped input: %s\n",
                               allows(topology, SPLIT_ANYHOW)  ? "anyhow"
                               : allows(topology, SPLIT_BY_ID) ? "by id"
                                                               : "never");
}
