/* Orders and checks a graph, and works out what each of its nodes is to do. */
#include "topology/topology.h"

#include "core/names.h"
#include "geo/measure.h"
#include "io/redis_address.h"

enum {
    MOST_REPEATS_IN_IDENTITY = 256
};

static bool blame_node(const struct node *node, struct error *error) {
    return error_prefix(error, "%s \"%s\"", component_kind(node->component), node->id);
}

static bool blame_stream(const struct stream *stream, struct error *error) {
    return error_prefix(error, "stream from \"%s\" to \"%s\"", stream->from->id, stream->to->id);
}

/* Depth first, so that `ordered` gets each node after all that feed it. `path` leads here. */
static bool visit_upstream(const struct topology *topology, struct node *node, GPtrArray *path,
                           GPtrArray *ordered, struct error *error) {
    guint start;
    if (g_ptr_array_find(ordered, node, NULL))
        return true;
    if (g_ptr_array_find(path, node, &start)) {
        g_autoptr(GString) cycle = g_string_new(node->id);
        for (guint i = path->len; i > start; i--)
            g_string_append_printf(cycle, " -> %s", ((struct node *)path->pdata[i - 1])->id);
        return error_set(error, ERROR_CONFIG, "streams: they form a cycle, %s", cycle->str);
    }
    g_ptr_array_add(path, node);
    EACH_STREAM (stream, topology)
        if (stream->to == node && !visit_upstream(topology, stream->from, path, ordered, error))
            return false;
    g_ptr_array_add(ordered, g_ptr_array_remove_index(path, path->len - 1));
    return true;
}

static bool order_nodes(struct topology *topology, struct error *error) {
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    g_autoptr(GPtrArray) ordered = g_ptr_array_new();
    /* Spouts keep their order, because it breaks ties between reports. */
    EACH_NODE (node, topology)
        if (component_is_spout(node->component))
            g_ptr_array_add(ordered, node);
    if (ordered->len == 0 || ordered->len > LIMIT_SPOUTS)
        return error_set(error, ERROR_CONFIG, "spouts: there must be from 1 to %d", LIMIT_SPOUTS);
    EACH_NODE (node, topology)
        if (!visit_upstream(topology, node, path, ordered, error))
            return false;
    memcpy(topology->nodes->pdata, ordered->pdata, ordered->len * sizeof(void *));
    return true;
}

/* Two sinks would write over each other, and two spouts count twice and trim each other's entries.
 */
static bool check_unshared(const struct topology *topology, const struct node *node,
                           struct error *error) {
    const struct traits *traits = &node->traits;
    bool writes_file = !traits->gives && traits->identity && !traits->writes_standard_output &&
                       !g_str_has_prefix(traits->identity, "/dev/");
    EACH_NODE (other, topology) {
        if (other == node ||
            !(writes_file || traits->queue || traits->posted || traits->logs_events))
            break;
        if (traits->logs_events && other->traits.logs_events)
            return error_set(error, ERROR_CONFIG, "\"%s\" keeps the event log already", other->id);
        if (!other->traits.gives == !traits->gives && other->host == node->host &&
            (traits->queue && other->traits.queue
                 ? redis_identities_overlap(other->traits.identity, traits->identity)
                 : other->traits.identity == traits->identity))
            return error_set(error, ERROR_CONFIG,
                             writes_file
                                 ? "\"%s\" writes to %s too"
                                 : "\"%s\" reads the %s too; share it out with parallelism instead",
                             other->id, traits->identity);
    }
    return true;
}

/* Streams that name no side take them in turn, and the last side gets the rest. */
static bool find_ends(const struct topology *topology, struct stream *stream, struct error *error) {
    const char *const *sides = stream->to->component->sides,
                      *aside = stream->from->component->aside;
    int side = 0;
    if (stream->output &&
        !(aside ? choice_find((const char *[]){aside, NULL}, stream->output, &side, error)
                : error_set(error, ERROR_CONFIG, "there is only one")))
        return error_prefix(error, "output");
    if (stream->input && !(sides ? choice_find(sides, stream->input, &side, error)
                                 : error_set(error, ERROR_CONFIG, "there is only one")))
        return error_prefix(error, "input");
    EACH_STREAM (earlier, topology) {
        if (earlier == stream)
            break;
        stream->index++;
        side += !stream->input && sides && earlier->to == stream->to &&
                earlier->side == (unsigned)side && sides[side + 1];
    }
    stream->side = (unsigned)side;
    return true;
}

static unsigned parts_offered(const struct stream *stream) {
    return stream->output ? stream->from->facts.inflow.parts : stream->from->traits.gives;
}

static void add_to_side(struct side_inflow *side, const struct stream *stream) {
    const struct node *from = stream->from;
    bool is_only = ++side->streams == 1;
    side->parts = (is_only ? PART_ALL : side->parts) & parts_offered(stream);
    side->is_endless |= from->traits.is_endless || from->facts.inflow.is_endless;
    side->fields = !is_only         ? NULL
                   : stream->output ? from->facts.inflow.fields
                                    : from->traits.fields;
}

/* It names a source once for each way from there, and checkpoints store it so. But every fork that
 * joins again doubles the ways, so too many repeats are left out. */
static const char *identity_of_inflow(const struct topology *topology, const struct node *node) {
    g_autoptr(GPtrArray) inputs = names_new();
    EACH_STREAM (stream, topology)
        if (stream->to == node)
            g_ptr_array_add(
                inputs,
                (void *)(stream->from->traits.identity ? stream->from->traits.identity : ""));
    if (inputs->len <= 1)
        return g_intern_string(inputs->pdata[0]);
    g_autofree char *whole = g_strjoinv(" + ", (char **)inputs->pdata);
    g_auto(GStrv) parts = g_strsplit(whole, " + ", -1);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) distinct = names_new();
    for (char **part = parts; *part; part++)
        if (g_hash_table_add(seen, *part))
            g_ptr_array_add(distinct, *part);
    g_autofree char *shortened = g_strjoinv(" + ", (char **)distinct->pdata);
    return g_intern_string(
        g_strv_length(parts) > MOST_REPEATS_IN_IDENTITY * distinct->len ? shortened : whole);
}

static bool describe_node(const struct topology *topology, struct node *node, struct error *error) {
    struct inflow *inflow = &node->facts.inflow;
    unsigned inputs = 0;
    inflow->parts = PART_ALL;
    inflow->identity = identity_of_inflow(topology, node);
    EACH_STREAM (stream, topology) {
        const struct node *from = stream->from;
        node->facts.inflow.has_consumers |= from == node && !stream->output;
        node->facts.has_aside |= from == node && stream->output;
        if (stream->to != node)
            continue;
        bool is_only = ++inputs == 1;
        struct side_inflow *side = &inflow->sides[stream->side];
        add_to_side(side, stream);
        inflow->parts &= side->parts;
        inflow->is_endless |= side->is_endless;
        inflow->is_in_time_order = is_only && from->traits.sorts_by_time;
        inflow->is_out_of_order |= from->facts.inflow.is_out_of_order ||
                                   (from->traits.queue && from->traits.is_endless &&
                                    !from->traits.partition_count && from->parallelism > 1);
        inflow->is_read_again |= component_is_spout(from->component)
                                     ? !from->traits.cannot_replay || node_keeps_input(from)
                                     : from->facts.inflow.is_read_again;
        inflow->is_from_one_reader =
            is_only && component_is_spout(from->component) && from->parallelism == 1;
        inflow->fields = is_only ? side->fields : NULL;
        inflow->plain_columns = is_only && !stream->output ? from->traits.plain_columns : NULL;
        inflow->extent = is_only && !stream->output ? from->traits.extent : NULL;
        inflow->grid = is_only ? from->traits.grid : (struct grid_traits){0};
    }
    if (component_is_spout(node->component) ? !node->facts.inflow.has_consumers : inputs == 0)
        return error_set(error, ERROR_CONFIG, "no stream leads %s it; add one under \"streams\"",
                         component_is_spout(node->component) ? "from" : "to");
    node->is_prepared = node->component->prepare && !node->is_borrowed;
    if ((node->is_prepared && !node->component->prepare(node->config, error)) ||
        !node->component->describe(node->config, inflow, &node->traits, error))
        return false;
    if (!check_unshared(topology, node, error))
        return false;
    if (node->traits.needs_order && inflow->is_out_of_order)
        return error_set(error, ERROR_CONFIG, OUT_OF_ORDER_ADVICE);
    if ((node->traits.posted || node->traits.logs_events || node->traits.delivers_events) &&
        node->host != 0)
        return error_set(error, ERROR_CONFIG, "it must be on the first host, with the server");
    unsigned partitions = node->traits.partition_count;
    if (partitions && node->parallelism != 1 && node->parallelism != partitions)
        return error_set(error, ERROR_CONFIG,
                         "it has a task for each of its %u partitions, so it cannot have %u",
                         partitions, node->parallelism);
    node->parallelism = partitions ? partitions : node->parallelism;
    if (node->traits.is_single && node->parallelism > 1)
        return error_set(error, ERROR_CONFIG, "parallelism is %u, must be 1 with these options",
                         node->parallelism);
    if (node->facts.inflow.has_consumers && !node->traits.gives)
        return error_set(error, ERROR_CONFIG, "a stream leads from it, but it emits nothing");
    if (node->facts.inflow.has_consumers && __builtin_popcount(node->traits.grid.measures) > 1)
        return error_set(error, ERROR_CONFIG, "a grid that emits its cells must have one measure");
    if (node->traits.grid.measures && !box_is_set(node->traits.grid.area) &&
        !node->facts.inflow.has_consumers)
        return error_set(error, ERROR_CONFIG, "a grid that is only viewed must have a fixed area");
    return true;
}

static unsigned parts_for_grouping(const struct stream *stream) {
    unsigned parts = 0;
    for (char **field = stream->fields; field && *field; field++)
        parts |= strcmp(*field, "id") == 0 || strcmp(*field, "t") == 0 ? PART_TRACK
                 : name_is_reserved(*field)                            ? PART_POINT
                                                                       : PART_FIELDS;
    return parts;
}

static void choose_grouping(struct stream *stream) {
    const struct traits *traits = &stream->to->traits;
    const struct sharing *sharing = &traits->sharing[stream->side];
    const char *const *keys = traits->is_keyed_by_id ? (const char *[]){"id", NULL} : sharing->keys;
    stream->grouping = sharing->is_broadcast ? GROUPING_ALL
                       : !keys               ? GROUPING_SHUFFLE
                       : *keys               ? GROUPING_FIELDS
                                             : GROUPING_GLOBAL;
    stream->fields = stream->grouping == GROUPING_FIELDS ? g_strdupv((char **)keys) : NULL;
}

/* Saved state goes to tasks by the same hash, so no other grouping will do. */
static bool check_sharing(const struct stream *stream, struct error *error) {
    const struct sharing *sharing = &stream->to->traits.sharing[stream->side];
    struct stream usual = {.to = stream->to, .side = stream->side};
    if (stream->to->parallelism == 1 || !(sharing->keys || sharing->is_broadcast))
        return true;
    choose_grouping(&usual);
    g_strfreev(usual.fields);
    return (stream->grouping == GROUPING_FIELDS
                ? sharing->keys && g_strv_equal(sharing->keys, (const char **)stream->fields)
                : stream->grouping == usual.grouping) ||
           error_set(error, ERROR_CONFIG, "this bolt needs its own grouping; leave it out");
}

static bool check_stream(const struct topology *topology, struct stream *stream,
                         struct error *error) {
    const struct node *to = stream->to;
    if (component_is_spout(to->component))
        return error_set(error, ERROR_CONFIG, "it must lead to a bolt, not to a spout");
    if (stream->grouping == GROUPING_DEFAULT)
        choose_grouping(stream);
    if (!check_sharing(stream, error))
        return false;
    if (((to->component->sides ? 0 : to->traits.needs) |
         (to->traits.sharing[stream->side].keys ? 0 : parts_for_grouping(stream))) &
        ~parts_offered(stream))
        return error_set(error, ERROR_CONFIG, "it must carry reports, which \"%s\" does not emit",
                         stream->from->id);
    if (!to->component->sides && (to->traits.passes_rows_on || !to->traits.gives) &&
        (parts_offered(stream) & (PART_POINT | PART_TRACK) & ~to->facts.inflow.parts))
        return error_set(error, ERROR_CONFIG,
                         "its records have core fields that those of the bolt's other streams "
                         "lack; merge them with a union bolt first");
    bool is_by_id = stream->grouping == GROUPING_FIELDS &&
                    g_strv_equal((const char **)stream->fields, (const char *[]){"id", NULL});
    if (to->parallelism > 1 && to->traits.is_keyed_by_id && !is_by_id &&
        stream->grouping != GROUPING_GLOBAL)
        return error_set(error, ERROR_CONFIG,
                         "each target must reach one task, so grouping must be global, or fields "
                         "with \"fields\": [\"id\"]");
    if (to->parallelism > 1 && to->traits.grid.measures && stream->grouping == GROUPING_ALL)
        return error_set(error, ERROR_CONFIG,
                         "grouping all would count each report once per task; use fields, shuffle "
                         "or global");
    EACH_STREAM (other, topology) {
        if (other == stream)
            break;
        if (other->to == to && other->from == stream->from && other->side == stream->side &&
            !other->output == !stream->output)
            return error_set(error, ERROR_CONFIG, "it is listed twice");
        if (other->to == to && to->parallelism > 1 && to->traits.is_keyed_by_id &&
            other->grouping != stream->grouping)
            return error_set(error, ERROR_CONFIG, "its grouping must be %s, as from \"%s\"",
                             grouping_names[other->grouping], other->from->id);
    }
    return true;
}

/* NULL for all. */
static const char *const *fields_needed_by(const struct stream *stream) {
    const char *const *needed =
        stream->to->facts.has_aside ? NULL : stream->to->traits.needed_fields;
    for (char **key = stream->fields; needed && key && *key; key++)
        if (!g_strv_contains(needed, *key))
            return NULL;
    return needed;
}

/* Works back from the sinks, so that no task builds or sends a column that nobody reads. */
static void push_down_needs(struct topology *topology) {
    for (guint i = topology->nodes->len; i-- > 0;) {
        struct node *node = topology->nodes->pdata[i];
        unsigned consumers = 0;
        EACH_STREAM (stream, topology)
            if (stream->from == node && stream->output) {
                stream->parts = stream->to->facts.input_parts & parts_offered(stream);
                node->facts.aside_parts |=
                    (stream->parts | parts_for_grouping(stream)) & parts_offered(stream);
            } else if (stream->from == node) {
                bool is_sole_reader = ++consumers == 1 && stream->grouping != GROUPING_FIELDS;
                node->facts.summary =
                    is_sole_reader ? stream->to->traits.summary : (struct summary_traits){0};
                node->facts.needed_fields = consumers == 1 ? fields_needed_by(stream) : NULL;
                stream->parts = (stream->to->facts.input_parts & parts_offered(stream)) |
                                (node->facts.summary.is_welcome ? PART_WEIGHT : 0);
                node->facts.output_parts |=
                    (stream->parts | parts_for_grouping(stream)) & parts_offered(stream);
            }
        /* A position that only one side has is set aside in ordinary fields. */
        unsigned flattened = node->facts.aside_parts && node->component->sides
                                 ? PART_POINT & ~node->facts.inflow.parts
                                 : 0;
        node->facts.input_parts = node->traits.needs | node->facts.aside_parts | flattened |
                                  (node->traits.passes_rows_on ? node->facts.output_parts : 0);
    }
}

/* A stream either goes on from a checkpoint or starts again from nothing, and both its ends must
 * agree. Only a bolt that repeats its output or sorts its input can keep its state across a fresh
 * stream. */
static void choose_what_is_restored(struct topology *topology) {
    EACH_NODE (node, topology)
        node->is_restored = !node->traits.holds_input;
    for (guint round = 0; round < topology->nodes->len; round++)
        EACH_STREAM (stream, topology) {
            struct node *from = stream->from, *to = stream->to;
            if (from->is_restored && to->is_restored && !from->traits.repeats_output &&
                !to->traits.sorts_by_time)
                continue;
            from->is_restored &= from->traits.repeats_output;
            to->is_restored &= to->traits.sorts_by_time;
        }
}

static bool check_ports(const struct topology *topology, struct error *error) {
    int count = topology_port_count(topology);
    for (const struct host *host = topology->hosts; host < topology->hosts + topology->host_count;
         host++) {
        if (host->port + count > UINT16_MAX + 1)
            return error_set(error, ERROR_CONFIG, "host \"%s\": it needs %d ports, so start lower",
                             host->name, count);
        for (const struct host *other = topology->hosts; other < host; other++)
            if (other->address == host->address && ABS(other->port - host->port) < count)
                return error_set(error, ERROR_CONFIG,
                                 "host \"%s\": it needs %d ports, which overlap those of \"%s\"",
                                 host->name, count, other->name);
    }
    return true;
}

/* Inputs that all end share stream time, so that their result does not depend on how they are
 * divided. */
static void find_clocks(const struct topology *topology, struct node *node) {
    node->clocks =
        component_is_spout(node->component) ? UINT64_C(1) << clock_of(node->facts.source) : 0;
    EACH_STREAM (stream, topology)
        node->clocks |= stream->to == node ? stream->from->clocks : 0;
    bool are_apart = node->facts.inflow.is_endless && __builtin_popcountll(node->clocks) > 1;
    node->facts.own_clocks = are_apart ? node->clocks & ~(UINT64_C(1) << OWN_CLOCKS) : 0;
}

bool topology_plan(struct topology *topology, struct error *error) {
    if (!order_nodes(topology, error))
        return false;
    EACH_STREAM (stream, topology)
        if (!find_ends(topology, stream, error))
            return blame_stream(stream, error);
    bool has_own_code = false;
    EACH_NODE (node, topology)
        has_own_code |= node->component->runs_own_code;
    for (guint i = 0; i < topology->nodes->len; i++) {
        struct node *node = topology->nodes->pdata[i];
        node->facts.is_with_own_code = has_own_code;
        if (!describe_node(topology, node, error))
            return topology->is_from_file && blame_node(node, error);
        node->first_task = topology->task_count;
        node->facts.count = node->parallelism;
        node->facts.source = (uint8_t)i;
        node->facts.source_expire_ms = topology->source_expire_ms;
        if (component_is_spout(node->component))
            topology->source_expire_ms[i] = node->traits.expire_ms;
        find_clocks(topology, node);
        topology->task_count += node->parallelism;
    }
    EACH_STREAM (stream, topology)
        if (!check_stream(topology, stream, error))
            return blame_stream(stream, error);
    push_down_needs(topology);
    choose_what_is_restored(topology);
    return check_ports(topology, error);
}

void topology_serve(struct topology *topology, bool outlives_input) {
    EACH_NODE (node, topology)
        if ((node->facts.takes_edits = node->traits.zones && node->host == 0))
            break;
    EACH_NODE (node, topology) {
        node->facts.is_served = outlives_input || topology_is_endless(topology);
        node->facts.is_live_and_restored = node->is_restored && node->facts.inflow.is_endless;
    }
    struct node *grid = topology_viewable_grid(topology);
    if (!grid)
        return;
    grid->facts.is_viewed = true;
    if (grid->traits.grid.measures & 1u << MEASURE_OCCUPANCY)
        grid->traits.needs |= grid->facts.inflow.parts & PART_FIELDS;
    push_down_needs(topology);
}
