#include "topology/topology.h"

#include "io/redis_address.h"

const char *const placement_names[] = {"thread", "process", NULL};
const char *const grouping_names[] = {"fields", "shuffle", "all", "global", NULL};

bool host_parse_address(const char *text, void *value, struct error *error) {
    struct host *host = value;
    g_autofree char *url = g_strconcat("tcp://", text, NULL), *name = NULL;
    if (strpbrk(text, "/@?#") ||
        !g_uri_split_network(url, G_URI_FLAGS_NONE, NULL, &name, &host->port, NULL) || !*name ||
        host->port <= 0)
        return error_set(error, ERROR_CONFIG, "must be HOST:PORT");
    host->address = g_intern_string(name);
    return true;
}

static void free_node(void *pointer) {
    struct node *node = pointer;
    if (node->is_prepared && node->component->release)
        node->component->release(node->config);
    if (!node->is_borrowed)
        options_clear(node->component->options, node->config);
    g_free(node->config);
    g_free(node->id);
    g_free(node);
}

static void free_stream(void *pointer) {
    g_strfreev(((struct stream *)pointer)->fields);
    g_free(pointer);
}

struct topology *topology_new(void) {
    struct topology *topology = g_new0(struct topology, 1);
    topology->nodes = g_ptr_array_new_null_terminated(1, free_node, TRUE);
    topology->streams = g_ptr_array_new_null_terminated(1, free_stream, TRUE);
    topology->kept = g_ptr_array_new_with_free_func(g_free);
    topology->settings = settings_new();
    topology->host_count = 1;
    return topology;
}

void topology_free(struct topology *topology) {
    g_ptr_array_unref(topology->nodes);
    g_ptr_array_unref(topology->streams);
    g_ptr_array_unref(topology->kept);
    g_array_unref(topology->settings);
    g_free(topology);
}

void *topology_keep(struct topology *topology, void *block) {
    g_ptr_array_add(topology->kept, block);
    return block;
}

struct node *topology_add(struct topology *topology, const char *id,
                          const struct component *component) {
    struct node *node = g_new(struct node, 1);
    *node = (struct node){.id = g_strdup(id),
                          .component = component,
                          .config = g_malloc0(component->config_size),
                          .parallelism = 1};
    options_init(component->options, node->config);
    g_ptr_array_add(topology->nodes, node);
    return node;
}

struct node *topology_borrow(struct topology *topology, const struct node *model) {
    struct node *node = g_new(struct node, 1);
    *node = (struct node){.id = g_strdup(model->id),
                          .component = model->component,
                          .config = g_memdup2(model->config, model->component->config_size),
                          .parallelism = 1,
                          .placement = model->placement,
                          .is_borrowed = true};
    g_ptr_array_add(topology->nodes, node);
    return node;
}

struct stream *topology_connect(struct topology *topology, struct node *from, struct node *to) {
    struct stream *stream = g_new(struct stream, 1);
    *stream = (struct stream){.from = from, .to = to, .grouping = GROUPING_DEFAULT};
    g_ptr_array_add(topology->streams, stream);
    return stream;
}

unsigned topology_index_of(const struct topology *topology, const struct node *node) {
    guint index = 0;
    g_ptr_array_find(topology->nodes, node, &index);
    return index;
}

const struct node *topology_node_of_task(const struct topology *topology, unsigned task) {
    EACH_NODE (node, topology)
        if (task < node->first_task + node->parallelism)
            return node;
    g_error("there is no task %u", task);
}

char *topology_task_name(const struct topology *topology, unsigned task) {
    if (task >= topology->task_count)
        return g_strdup(task == topology->task_count ? "web" : "link");
    const struct node *node = topology_node_of_task(topology, task);
    return g_strdup_printf("%s.%u", node->id, topology->first_task_index + task - node->first_task);
}

bool topology_is_endless(const struct topology *topology) {
    EACH_NODE (node, topology)
        if (node->traits.is_endless)
            return true;
    return false;
}

struct node *topology_viewable_grid(const struct topology *topology) {
    struct node *viewed = NULL;
    EACH_NODE (node, topology)
        if (box_is_set(node->traits.grid.area) &&
            (!viewed || (viewed->facts.inflow.has_consumers && !node->facts.inflow.has_consumers)))
            viewed = node;
    return viewed;
}

void topology_print(const struct topology *topology, GString *out) {
    for (const struct host *host = topology->hosts; host < topology->hosts + topology->host_count;
         host++)
        if (host->name)
            g_string_append_printf(out, "host %s: %s, ports %d to %d\n", host->name, host->address,
                                   host->port, host->port + topology_port_count(topology) - 1);
    EACH_NODE (node, topology) {
        g_string_append_printf(out, "%s %s (%s): %u %s%s%s%s\n", component_kind(node->component),
                               node->id, node->component->name, node->parallelism,
                               placement_names[node->placement],
                               node->parallelism == 1                ? ""
                               : node->placement == PLACEMENT_THREAD ? "s"
                                                                     : "es",
                               topology->hosts[0].name ? " on " : "",
                               topology->hosts[0].name ? topology->hosts[node->host].name : "");
        EACH_STREAM (stream, topology) {
            if (stream->from != node)
                continue;
            g_autofree char *fields = stream->fields ? g_strjoinv(", ", stream->fields) : NULL;
            const char *const *sides = stream->to->component->sides;
            bool shows_side = sides && stream->to->facts.inflow.sides[1].streams > 0;
            g_string_append_printf(
                out, "  %s%s-> %s%s%s, grouping %s%s%s\n", stream->output ? stream->output : "",
                stream->output ? " " : "", stream->to->id, shows_side ? " as " : "",
                shows_side ? sides[stream->side] : "", grouping_names[stream->grouping],
                fields ? ": " : "", fields ? fields : "");
        }
    }
}
