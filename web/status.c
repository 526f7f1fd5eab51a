#include "web/status.h"

#include "bolts/grid/status.h"
#include "core/time.h"
#include "geo/measure.h"
#include "layers/heat.h"
#include "topology/shares.h"
#include "web/consumers.h"
#include "web/health.h"

#include <math.h>

static cJSON *box_json(struct box box) {
    double degrees[] = {box.west_e7, box.south_e7, box.east_e7, box.north_e7};
    for (int i = 0; i < 4; i++)
        degrees[i] /= DEGREE_E7;
    return cJSON_CreateDoubleArray(degrees, 4);
}

cJSON *status_extent(const struct extent *extent) {
    return extent_is_empty(extent) ? cJSON_CreateNull() : box_json(extent_narrowest(extent));
}

static void add_count(cJSON *object, const char *key, uint64_t count) {
    cJSON_AddNumberToObject(object, key, (double)count);
}

void status_add_account(cJSON *object, const struct account *account) {
    add_count(object, "received", account->received);
    add_count(object, "accepted", account_accepted(account));
    add_count(object, "rejected", account_rejected(account));
    add_count(object, "dropped", account_dropped(account));
    cJSON *reasons = cJSON_AddObjectToObject(object, "reasons");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (account->losses[loss] > 0)
            add_count(reasons, loss_names[loss], account->losses[loss]);
}

struct grid_traits status_grid(const struct server *server) {
    return server->grid ? server->grid->traits.grid
                        : (struct grid_traits){BOX_WORLD, heat_level_frame(0).size};
}

static void add_grid(cJSON *status, const struct server *server, bool has_finished) {
    struct grid_traits grid = status_grid(server);
    struct task_status total = grid_status(server->run, server->grid);
    cJSON *shape = cJSON_AddObjectToObject(status, "grid");
    cJSON_AddItemToObject(shape, "area", box_json(grid.area));
    add_count(shape, "columns", grid.size.columns);
    add_count(shape, "rows", grid.size.rows);
    cJSON *measures = cJSON_AddArrayToObject(status, "measures");
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        if (grid.measures >> measure & 1)
            cJSON_AddItemToArray(measures, cJSON_CreateString(measure_names[measure]));
    int64_t window_ms = grid_window_ms(server->grid);
    cJSON_AddItemToObject(status, "window_ms",
                          window_ms ? cJSON_CreateNumber((double)window_ms) : cJSON_CreateNull());
    cJSON_AddStringToObject(status, "measure",
                            measure_names[grid_usual_measure(server->grid, has_finished)]);
    add_count(status, "targets", total.gauges.targets);
    cJSON_AddItemToObject(status, "time", document_time(total.time_ms));
    cJSON_AddItemToObject(status, "extent", status_extent(&total.extent));
}

static void add_real(cJSON *object, const char *key, double number) {
    cJSON_AddNumberToObject(object, key, round(number * 1000) / 1000);
}

static cJSON *task_json(const struct server *server, unsigned slot) {
    static const char *const states[] = {"starting", "running", "finished", "failed"};
    const struct run *run = server->run;
    bool is_task = slot < run->topology->task_count;
    g_autofree char *name = topology_task_name(run->topology, slot);
    struct task_status status = board_read(run->board, slot);
    struct process_facts process = board_process(run->board, slot);
    cJSON *task = cJSON_CreateObject();
    cJSON_AddStringToObject(task, "name", name);
    add_count(task, "pid", (uint64_t)process.pid);
    if (is_task && run->topology->partition_count > 0)
        cJSON_AddStringToObject(task, "host",
                                board_share(run->board, share_of_task(run->topology, slot)).node);
    else if (run->topology->hosts[0].name)
        cJSON_AddStringToObject(task, "host", run->topology->hosts[host_of_slot(run, slot)].name);
    cJSON_AddStringToObject(
        task, "state",
        is_task && shares_lack_task(run, slot)
            ? "missing"
            : states[is_task ? (uint64_t)status.state % G_N_ELEMENTS(states) : TASK_RUNNING]);
    add_count(task, "restarts", process.restarts);
    if (!is_task)
        return task;
    const struct node *node = topology_node_of_task(run->topology, slot);
    const struct component *component = node->component;
    struct task_rates rates = rates_of(server->rates, slot);
    cJSON_AddStringToObject(task, "node", node->id);
    cJSON_AddStringToObject(task, "kind", component_kind(component));
    cJSON_AddStringToObject(task, "type", component->name);
    /* A bolt's account is of what reached it. */
    status.account.received += status.consumed;
    status_add_account(task, &status.account);
    add_count(task, "emitted", status.emitted);
    add_real(task, "records_per_second", rates.records_per_second);
    add_real(task, "emitted_per_second", rates.emitted_per_second);
    add_count(task, "lag_ms", (uint64_t)status.lag_ms);
    if (component_is_spout(component)) {
        add_count(task, "backlog_entries", status.gauges.backlog_entries);
    } else {
        add_count(task, "consumed", status.consumed);
        add_real(task, "latency_ms", rates.latency_ms);
    }
    return task;
}

bool status_add_health(cJSON *object, const struct run *run) {
    g_autoptr(GPtrArray) problems = health_problems(run);
    cJSON_AddBoolToObject(object, "healthy", problems->len == 0);
    cJSON_AddItemToObject(
        object, "problems",
        cJSON_CreateStringArray((const char **)problems->pdata, (int)problems->len));
    return problems->len == 0;
}

/* The rate is of what reaches the grid, which during a replay is not what the spouts read. */
static void add_totals(cJSON *status, const struct server *server) {
    const struct run *run = server->run;
    double rate = 0;
    uint64_t trimmed = 0, late = 0, untracked = 0;
    for (unsigned task = 0; task < run->topology->task_count; task++) {
        const struct node *node = topology_node_of_task(run->topology, task);
        if (server->grid ? node == server->grid : component_is_spout(node->component))
            rate += rates_of(server->rates, task).records_per_second;
        struct task_gauges gauges = board_read(run->board, task).gauges;
        trimmed += gauges.trimmed_entries;
        late += gauges.late;
        untracked += gauges.untracked;
    }
    add_count(status, "reports_per_second", (uint64_t)llround(rate));
    add_count(status, "trimmed_entries", trimmed);
    add_count(status, "late", late);
    add_count(status, "untracked", untracked);
}

cJSON *status_add_log(cJSON *object, struct event_place head) {
    cJSON *events = cJSON_AddObjectToObject(object, "events");
    cJSON_AddItemToObject(events, "log",
                          head.log ? cJSON_CreateNumber((double)head.log) : cJSON_CreateNull());
    add_count(events, "last", head.number);
    return events;
}

static void add_events(cJSON *status, const struct server *server) {
    struct event_place head;
    g_autoptr(GArray) consumers = consumers_list(server, &head);
    cJSON *list = cJSON_AddArrayToObject(status_add_log(status, head), "consumers");
    for (guint i = 0; i < consumers->len; i++) {
        struct consumer_status consumer = g_array_index(consumers, struct consumer_status, i);
        cJSON *item = cJSON_CreateObject();
        cJSON_AddStringToObject(item, "name", consumer.name);
        cJSON_AddBoolToObject(item, "failing", consumer.is_failing);
        add_count(item, "delivered", consumer.delivered);
        add_count(item, "backlog", consumer.backlog);
        add_count(item, "missed", consumer.missed);
        add_count(item, "failures", consumer.failures);
        cJSON_AddItemToArray(list, item);
    }
}

static void add_partitions(cJSON *status, const struct run *run, bool with_nodes) {
    cJSON *missing = cJSON_AddArrayToObject(status, "missing_partitions"),
          *nodes = with_nodes ? cJSON_AddArrayToObject(status, "partitions") : NULL;
    for (unsigned partition = 0; partition < run->topology->partition_count; partition++) {
        struct share_status share = board_share(run->board, partition);
        if (!share.start)
            cJSON_AddItemToArray(missing, cJSON_CreateNumber(partition));
        if (nodes)
            cJSON_AddItemToArray(nodes,
                                 *share.node ? cJSON_CreateString(share.node) : cJSON_CreateNull());
    }
}

static void add_graph(cJSON *status, const struct topology *topology) {
    cJSON *nodes = cJSON_AddArrayToObject(status, "nodes"),
          *streams = cJSON_AddArrayToObject(status, "streams");
    EACH_NODE (node, topology) {
        cJSON *item = cJSON_CreateObject();
        cJSON_AddStringToObject(item, "id", node->id);
        cJSON_AddStringToObject(item, "type", node->component->name);
        cJSON_AddItemToArray(nodes, item);
    }
    EACH_STREAM (stream, topology) {
        cJSON *item = cJSON_CreateObject();
        cJSON_AddStringToObject(item, "from", stream->from->id);
        cJSON_AddStringToObject(item, "to", stream->to->id);
        cJSON_AddItemToArray(streams, item);
    }
}

void status_write(const struct server *server, bool with_tasks, GString *out) {
    const struct run *run = server->run;
    g_autoptr(cJSON) status = cJSON_CreateObject();
    /* In this order, so that each figure covers at least what the one before it claims. */
    bool has_finished = board_all_finished(run->board);
    struct account account = board_account(run->board);
    cJSON_AddStringToObject(status, "type", "status");
    add_grid(status, server, has_finished);
    status_add_account(status, &account);
    add_totals(status, server);
    status_add_health(status, run);
    if (run->topology->partition_count > 0)
        add_partitions(status, run, with_tasks);
    cJSON_AddBoolToObject(status, "finished", has_finished);
    cJSON_AddBoolToObject(status, "flights", server->simulator_listens);
    struct orders orders = board_orders(run->board);
    if (with_tasks) {
        add_graph(status, run->topology);
        add_count(status, "restarts",
                  orders.restarts + board_process(run->board, web_slot(run->topology)).restarts);
        add_count(status, "checkpoints", orders.checkpoints);
        cJSON_AddItemToObject(
            status, "last_checkpoint",
            document_time(orders.committed ? (int64_t)orders.committed : TIME_NONE));
    }
    if (with_tasks && server->events)
        add_events(status, server);
    cJSON *tasks = with_tasks ? cJSON_AddArrayToObject(status, "tasks") : NULL;
    for (unsigned slot = 0; tasks && slot <= run->topology->task_count; slot++)
        cJSON_AddItemToArray(tasks, task_json(server, slot));
    document_print(out, status);
}
