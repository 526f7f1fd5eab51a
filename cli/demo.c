/* The whole path in one command: simulator, private Redis, spouts, bolts and dashboard. */
#include "bolts/archive.h"
#include "bolts/event_log.h"
#include "bolts/fence.h"
#include "bolts/grid.h"
#include "cli/command.h"
#include "core/time.h"
#include "io/folder.h"
#include "io/process.h"
#include "spouts/redis.h"
#include "web/web.h"

#include <signal.h>
#include <unistd.h>

enum {
    REDIS_START_STEPS = 2000,
    REDIS_START_STEP_MS = 5,

    SMOOTH_TARGETS = 20000,  /* Up to this many report ten times a second. */
    STORED_TARGETS = 100000, /* Storing more would compete with the map for the cores. */
    HISTORY_BYTES = 200000000,
};

struct demo_options {
    int64_t targets, seed;
    bool has_no_history;
    struct web_options web;
};

struct demo {
    struct folder folder;
    char *url;
    struct redis_address queue;
    pid_t redis, simulator;
};

static bool start_redis(struct demo *demo, struct error *error) {
    g_autofree char *socket = g_build_filename(demo->folder.path, "redis", NULL);
    g_autofree char *escaped = g_uri_escape_string(socket, "/", FALSE);
    demo->url = g_strconcat("redis+unix://", escaped, NULL);
    if (!redis_address_parse(demo->url, &demo->queue, error))
        return false;
    demo->redis =
        process_spawn((const char *[]){"redis-server", "--port", "0", "--unixsocket", socket,
                                       "--dir", demo->folder.path, "--save", "", NULL},
                      error);
    if (demo->redis < 0)
        return error_prefix(error, "the demo needs Redis (apt-get install redis-server)");
    for (int step = 0, status; step < REDIS_START_STEPS; step++) {
        struct redis *redis = redis_connect(&demo->queue, error);
        redis_close(redis);
        if (redis)
            return true;
        if (process_wait(demo->redis, REDIS_START_STEP_MS, &status)) {
            demo->redis = 0;
            break;
        }
    }
    return error_prefix(error, "redis-server did not start");
}

static bool start_simulator(struct demo *demo, const struct demo_options *options,
                            struct error *error) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *targets = g_strdup_printf("%" G_GINT64_FORMAT, options->targets);
    g_autofree char *seed = g_strdup_printf("%" G_GINT64_FORMAT, options->seed);
    demo->simulator = process_spawn(
        (const char *[]){self, "sim", "--targets", targets, "--seed", seed, "--speed", "120",
                         "--interval", options->targets <= SMOOTH_TARGETS ? "0.1" : "1", "--format",
                         "packed", "--to", demo->url, NULL},
        error);
    return demo->simulator > 0;
}

static void add_history(struct topology *topology, struct node *spout, int64_t targets) {
    if (targets > STORED_TARGETS) {
        log_line("over %d targets have no timeline", STORED_TARGETS);
        return;
    }
    struct node *archive = topology_add(topology, "archive", &archive_bolt);
    *(struct archive_bolt_config *)archive->config =
        (struct archive_bolt_config){.retention = {.bytes = HISTORY_BYTES}, .is_temporary = true};
    topology_connect(topology, spout, archive);
}

static bool serve(const struct demo *demo, const struct demo_options *options,
                  struct error *error) {
    folder_remove_after_run(&demo->folder);
    g_autoptr(owned_topology) topology = topology_new();
    struct node *spout = topology_add(topology, "queue", &redis_spout);
    struct node *grid = topology_add(topology, "grid", &grid_bolt);
    struct redis_spout_config *config = spout->config;
    config->queue = demo->queue;
    config->owns_queue = true;
    ((struct grid_bolt_config *)grid->config)->expire_ms = AIRCRAFT_EXPIRE_MS;
    struct node *fence = topology_add(topology, "fence", &fence_bolt);
    struct node *events = topology_add(topology, "events", &events_bolt);
    ((struct fence_bolt_config *)fence->config)->expire_ms = AIRCRAFT_EXPIRE_MS;
    grid->parallelism = 2;
    if (!options->has_no_history)
        add_history(topology, spout, options->targets);
    EACH_NODE (node, topology)
        node->placement = PLACEMENT_PROCESS;
    topology_connect(topology, spout, grid);
    topology_connect(topology, spout, fence);
    topology_connect(topology, fence, events);
    struct supervisor_options supervision = {0};
    options_init(supervisor_option_table, &supervision);
    return topology_plan(topology, error) &&
           web_serve(topology, &options->web, &supervision, error);
}

static bool run(const struct invocation *invocation, struct error *error) {
    /* An early Ctrl-C waits for the supervisor, so that the folder is always removed. */
    process_hold_signals();
    struct demo demo = {0};
    bool succeeded = folder_open_temporary(&demo.folder, error) && start_redis(&demo, error) &&
                     start_simulator(&demo, invocation->config, error) &&
                     serve(&demo, invocation->config, error);
    process_end(demo.simulator);
    process_end(demo.redis);
    folder_close(&demo.folder);
    g_free(demo.url);
    return succeeded;
}

static const struct option_spec options[] = {
    {"targets", OPTION_INTEGER, offsetof(struct demo_options, targets), .max = 1000000,
     .placeholder = "N", .default_text = "10000",
     .help = "Flights in the air. They fly 120 times faster than life."},
    {"seed", OPTION_INTEGER, offsetof(struct demo_options, seed), .max = INT32_MAX,
     .placeholder = "S", .default_text = "1", .help = "The same seed gives the same flights."},
    {"no_history", OPTION_FLAG, offsetof(struct demo_options, has_no_history),
     .help =
         "Store no reports. By default the newest 200 MB are kept in TMPDIR, for the timeline."},
    {"web", OPTION_GROUP, offsetof(struct demo_options, web), .group = web_option_table},
    {0},
};

const struct command demo_command = {
    .name = "demo",
    .operands = "",
    .summary = "Serves a moving heatmap of simulated flights, through a private Redis.",
    .options = options,
    .config_size = sizeof(struct demo_options),
    .run = run,
};
