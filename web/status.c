#include "web/status.h"

#include "core/time.h"
#include "formats/document.h"
#include "geo/measure.h"

static cJSON *box_json(struct box box) {
    double degrees[] = {box.west_e7, box.south_e7, box.east_e7, box.north_e7};
    for (int i = 0; i < 4; i++)
        degrees[i] /= DEGREE_E7;
    return cJSON_CreateDoubleArray(degrees, 4);
}

static cJSON *time_json(int64_t time_ms) {
    char text[TIME_TEXT_BYTES + 1];
    if (time_ms == TIME_NONE)
        return cJSON_CreateNull();
    *time_write(text, time_ms) = '\0';
    return cJSON_CreateString(text);
}

static void add_count(cJSON *object, const char *key, uint64_t count) {
    cJSON_AddNumberToObject(object, key, (double)count);
}

static void add_account(cJSON *object, const struct account *account) {
    add_count(object, "received", account->received);
    add_count(object, "accepted", account_accepted(account));
    add_count(object, "rejected", account_rejected(account));
    add_count(object, "dropped", account_dropped(account));
    cJSON *reasons = cJSON_AddObjectToObject(object, "reasons");
    for (int loss = 0; loss < LOSS_COUNT; loss++)
        if (account->losses[loss] > 0)
            add_count(reasons, loss_names[loss], account->losses[loss]);
}

static void add_grid(cJSON *status, const struct server *server, bool has_finished) {
    struct grid_traits grid = {BOX_WORLD, {1, 1}};
    struct task_status total = {.time_ms = TIME_NONE, .extent = EXTENT_EMPTY};
    for (unsigned i = 0; server->grid && i < server->grid->parallelism; i++) {
        struct task_status task = board_read(server->run->board, server->grid->first_task + i);
        grid = server->grid->traits.grid;
        total.targets += task.targets;
        total.time_ms = MAX(total.time_ms, task.time_ms);
        extent_merge(&total.extent, &task.extent);
    }
    cJSON *shape = cJSON_AddObjectToObject(status, "grid");
    cJSON_AddItemToObject(shape, "area", box_json(grid.area));
    add_count(shape, "columns", grid.size.columns);
    add_count(shape, "rows", grid.size.rows);
    cJSON *measures = cJSON_AddArrayToObject(status, "measures");
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        if (grid.measures >> measure & 1)
            cJSON_AddItemToArray(measures, cJSON_CreateString(measure_names[measure]));
    /* Once the input has ended, where it has been says more than where it stopped. */
    unsigned lasting = grid.measures & ~(1u << MEASURE_OCCUPANCY);
    unsigned shown = has_finished && lasting ? lasting : grid.measures ? grid.measures : 1;
    cJSON_AddStringToObject(status, "measure", measure_names[__builtin_ctz(shown)]);
    add_count(status, "targets", total.targets);
    cJSON_AddItemToObject(status, "time", time_json(total.time_ms));
    cJSON_AddItemToObject(status, "extent",
                          extent_is_empty(&total.extent)
                              ? cJSON_CreateNull()
                              : box_json(extent_narrowest(&total.extent)));
}

static cJSON *task_json(const struct run *run, unsigned slot) {
    static const char *const states[] = {"starting", "running", "finished", "failed"};
    bool is_web = slot == run->topology->task_count;
    g_autofree char *name = topology_task_name(run->topology, slot);
    struct task_status status = board_read(run->board, slot);
    cJSON *task = cJSON_CreateObject();
    cJSON_AddStringToObject(task, "name", name);
    cJSON_AddNumberToObject(task, "pid", board_pid(run->board, slot));
    cJSON_AddStringToObject(task, "state", states[is_web ? TASK_RUNNING : status.state]);
    if (is_web)
        return task;
    const struct component *component = topology_node_of_task(run->topology, slot)->component;
    cJSON_AddStringToObject(task, "kind", component_is_spout(component) ? "spout" : "bolt");
    cJSON_AddStringToObject(task, "type", component->name);
    add_count(task, "consumed", status.consumed);
    add_count(task, "emitted", status.emitted);
    return task;
}

void status_write(const struct server *server, bool with_tasks, GString *out) {
    const struct run *run = server->run;
    g_autoptr(cJSON) status = cJSON_CreateObject();
    /* In this order, so that each figure covers at least what the one before it claims. */
    bool has_finished = board_all_finished(run->board);
    struct account account = board_account(run->board);
    cJSON_AddStringToObject(status, "type", "status");
    add_grid(status, server, has_finished);
    add_account(status, &account);
    add_count(status, "reports_per_second", server->reports_per_second);
    cJSON_AddBoolToObject(status, "finished", has_finished);
    cJSON_AddBoolToObject(status, "flights", server->simulator_listens);
    cJSON *tasks = with_tasks ? cJSON_AddArrayToObject(status, "tasks") : NULL;
    for (unsigned slot = 0; tasks && slot <= run->topology->task_count; slot++)
        cJSON_AddItemToArray(tasks, task_json(run, slot));
    document_print(out, status);
}
