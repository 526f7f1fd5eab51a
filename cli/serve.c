#include "bolts/archive.h"
#include "bolts/common/span.h"
#include "bolts/event_log.h"
#include "bolts/fence.h"
#include "bolts/grid.h"
#include "bolts/proximity.h"
#include "bolts/replay.h"
#include "bolts/webhook.h"
#include "cli/command.h"
#include "cli/inputs.h"
#include "cluster/plan.h"
#include "core/limits.h"
#include "core/names.h"
#include "core/time.h"
#include "layers/copies.h"
#include "layers/files.h"
#include "spouts/file.h"
#include "spouts/history.h"
#include "spouts/post.h"
#include "spouts/redis.h"
#include "web/web.h"

#include <math.h>

enum {
    TEMPORARY_HISTORY_MB = 250 /* Of files. Storing them takes longer than mapping them. */
};

struct serve_options {
    struct replay_bolt_config replay;
    int64_t expire_ms, window_ms, max_targets;
    struct supervisor_options supervision;
    bool has_no_history;
    struct retention retention;
    struct bucket_options bucket;
    unsigned measures;
    struct fence_bolt_config fence;
    struct proximity_bolt_config proximity;
    struct events_bolt_config events;
    const char *webhook_url, *webhook_filter;
    struct web_options web;
    struct input_options input;
};

/* It has the rules of time that the fences have. */
static struct proximity_bolt_config proximity_config(const struct serve_options *options) {
    struct proximity_bolt_config config = options->proximity;
    config.lateness_s = options->fence.lateness_s;
    config.expire_ms = options->fence.expire_ms;
    config.max_targets = options->max_targets;
    config.is_live = true;
    config.is_filtered = !selection_is_all(&options->input.selection);
    return config;
}

/* A copy with no geometry has nothing for the map, and is only a layer. Returns the other inputs.
 */
static GPtrArray *inputs_for_map(const char *const *inputs, GPtrArray *layers) {
    GPtrArray *others = names_new();
    for (struct layer_about about; *inputs; inputs++)
        if (copy_peek(*inputs, &about) && !(about.parts & PART_POINT))
            file_layers_add_copy(layers, *inputs);
        else
            g_ptr_array_add(others, (void *)*inputs);
    return others;
}

/* A copy is a state and not a stream: by default none of it expires, and it is not paced. As a
 * layer it would show what a selection is meant to leave out. */
static void settle_copies(struct serve_options *options, const GPtrArray *spouts,
                          GPtrArray *layers) {
    guint copies = 0, stored = 0;
    for (guint i = 0; i < spouts->len; i++) {
        const struct node *spout = spouts->pdata[i];
        struct file_spout_config *file = spout->component == &file_spout ? spout->config : NULL;
        stored += input_is_stored(spout);
        if (!file || !source_is_replica(file->paths->pdata[0]))
            continue;
        copies++;
        if (!file->expire_ms && !options->expire_ms)
            file->expire_ms = DURATION_FOREVER_MS;
        if (selection_is_all(&options->input.selection))
            file_layers_add_copy(layers, file->paths->pdata[0]);
    }
    if (copies > 0 && copies == stored && options->replay.speed == 0)
        options->replay.speed = INFINITY;
}

static void add_temporary_history(struct topology *topology, const GPtrArray *spouts,
                                  const struct node *grid, const struct input_options *input) {
    uint64_t bytes = inputs_file_bytes(spouts);
    bool is_large = bytes > TEMPORARY_HISTORY_MB * UINT64_C(1000000);
    if (is_large)
        log_line("files of over %d MB have a timeline only with --data DIR", TEMPORARY_HISTORY_MB);
    if (is_large || bytes == 0)
        return;
    struct node *archive = topology_add(topology, "archive", &archive_bolt);
    *(struct archive_bolt_config *)archive->config =
        (struct archive_bolt_config){.is_served = true, .is_temporary = true};
    inputs_connect_ahead(topology, grid, archive);
    /* History settles ties by the order in which reports reach it. */
    for (guint i = 0; i < spouts->len && !input->parallelism; i++)
        ((struct node *)spouts->pdata[i])->parallelism = 1;
}

/* Its place in the log has a name, so a new address or filter gets no old events. */
static void add_webhook(struct topology *topology, struct node *events,
                        const struct serve_options *options) {
    struct node *webhook = topology_add(topology, "webhook", &webhook_bolt);
    struct webhook_bolt_config *config = webhook->config;
    config->url = options->webhook_url;
    config->secret = g_getenv("UPDRAFT_WEBHOOK_SECRET");
    config->selection.filter = options->webhook_filter;
    config->cursor = webhook->id;
    config->patience_ms = options->events.patience_ms;
    topology_connect(topology, events, webhook);
}

static void note_settings(struct topology *topology, const GArray *flags,
                          const char *const *inputs) {
    g_array_append_vals(topology->settings, flags->data, flags->len);
    for (; *inputs; inputs++)
        if (strchr(*inputs, '#'))
            settings_note(topology->settings, "", &(struct option_spec){"input"},
                          strrchr(*inputs, '#'));
}

static bool run(const struct invocation *invocation, struct error *error) {
    struct serve_options *options = invocation->config;
    options->input.is_archived = options->supervision.data && !options->has_no_history;
    if (!options->input.is_archived && (options->retention.age_ms || options->retention.bytes))
        return error_set(error, ERROR_CONFIG,
                         "--keep-for and --keep-bytes are about the history in --data");
    if (!options->input.is_archived && bucket_options_are_given(&options->bucket))
        return error_set(error, ERROR_CONFIG,
                         "--bucket and its options are about the history in --data");
    if (options->webhook_filter && !options->webhook_url)
        return error_set(error, ERROR_CONFIG, "--webhook-filter needs --webhook");
    g_autoptr(owned_topology) topology = topology_new();
    g_autoptr(GPtrArray) spouts = g_ptr_array_new();
    g_autoptr(GPtrArray) layers = g_ptr_array_new_with_free_func(g_free);
    struct web_options web = options->web;
    for (guint i = 0; web.layer_files && i < web.layer_files->len; i++)
        g_ptr_array_add(layers, g_strdup(web.layer_files->pdata[i]));
    web.layer_files = layers;
    g_autoptr(GPtrArray) mapped = inputs_for_map(invocation->operands, layers);
    if (!inputs_add(topology, (const char *const *)mapped->pdata, &options->input, INPUTS_SERVED,
                    spouts, error))
        return false;
    note_settings(topology, invocation->settings, invocation->operands);
    settle_copies(options, spouts, layers);
    struct node *grid = topology_add(topology, "grid", &grid_bolt);
    struct grid_bolt_config *config = grid->config;
    bool is_paced = !isinf(options->replay.speed),
         is_live = spouts->len == 0 || inputs_are_followed(spouts),
         is_sorted = options->fence.path || options->proximity.distance_m > 0;
    grid->parallelism = inputs_bolt_parallelism(&options->input);
    config->measures |= options->measures;
    config->window_ms = options->window_ms;
    if (config->window_ms && config->measures == 1u << MEASURE_OCCUPANCY)
        config->measures |= 1u << MEASURE_REPORTS;
    config->max_targets = options->max_targets;
    bool are_all_stored = !is_live;
    for (guint i = 0; i < spouts->len; i++) {
        config->measures |= (unsigned)input_is_stored(spouts->pdata[i]) << MEASURE_REPORTS;
        are_all_stored &= input_is_stored(spouts->pdata[i]);
    }
    bool is_node = options->supervision.node.address != NULL;
    if (is_node && spouts->len == 0)
        return error_set(error, ERROR_CONFIG, "--node: " PLAN_NO_QUEUE);
    if (is_live && !is_node) { /* A node puts what is posted in its queue. */
        struct node *post = topology_add(topology, "post", &post_spout);
        ((struct post_spout_config *)post->config)->read = options->input.read;
        g_ptr_array_add(spouts, post);
    }
    struct node *archive =
        options->input.is_archived ? topology_add(topology, "archive", &archive_bolt) : NULL;
    if (archive) {
        *(struct archive_bolt_config *)archive->config = (struct archive_bolt_config){
            .retention = options->retention, .bucket = options->bucket, .is_served = true};
        archive->parallelism = grid->parallelism;
    }
    struct node *fence = topology_add(topology, "fence", &fence_bolt);
    fence->parallelism = grid->parallelism;
    struct node *proximity = options->proximity.distance_m > 0
                                 ? topology_add(topology, "proximity", &proximity_bolt)
                                 : NULL;
    /* A history keeps no place of its own, so a replay must keep one for it. */
    for (guint i = 0; i < spouts->len; i++)
        is_sorted |= options->supervision.data &&
                     ((const struct node *)spouts->pdata[i])->component == &history_spout;
    inputs_connect(topology, spouts, &options->input,
                   is_paced || is_sorted ? &options->replay : NULL,
                   (struct node *[]){grid, fence, archive ? archive : proximity,
                                     archive ? proximity : NULL, NULL});
    if (!archive && !options->has_no_history)
        add_temporary_history(topology, spouts, grid, &options->input);
    config->expire_ms = options->expire_ms    ? options->expire_ms
                        : is_paced || is_live ? EXPIRE_BY_FORMAT
                                              : DURATION_FOREVER_MS;
    options->fence.expire_ms = config->expire_ms;
    /* Left unset, a grid of files expires nobody either, but its past instants go by the format. */
    if (!options->expire_ms && !is_paced && are_all_stored)
        config->expire_ms = 0;
    options->fence.max_targets = options->max_targets;
    options->fence.is_live = true;
    *(struct fence_bolt_config *)fence->config = options->fence;
    struct node *events = topology_add(topology, "events", &events_bolt);
    *(struct events_bolt_config *)events->config = options->events;
    topology_connect(topology, fence, events);
    if (proximity) {
        *(struct proximity_bolt_config *)proximity->config = proximity_config(options);
        topology_connect(topology, proximity, events);
    }
    if (options->webhook_url)
        add_webhook(topology, events, options);
    /* Each partition of a cluster has a process already. */
    EACH_NODE (node, topology)
        node->placement = is_node ? PLACEMENT_THREAD : PLACEMENT_PROCESS;
    return topology_plan(topology, error) &&
           web_serve(topology, &web, &options->supervision, error);
}

#define AT(member) .offset = offsetof(struct serve_options, member)

static const struct option_spec options[] = {
    {"replay", OPTION_GROUP, AT(replay), .group = replay_bolt_options},
    {"expire", OPTION_CUSTOM, AT(expire_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never",
     .help = "How long a silent target stays on the map. By default 60 for aircraft formats and "
             "otherwise 600, or never for files at "
             "--speed max."},
    {"measure", OPTION_CUSTOM, AT(measures), .parse = measures_parse, .placeholder = "LIST",
     .help = "Which of reports, targets and seconds to keep besides occupancy. Files also keep "
             "reports."},
    {"window", OPTION_CUSTOM, AT(window_ms), .parse = span_parse, .placeholder = "SPAN",
     .help = "Let those measures cover only the last so much stream time, such as 10m. With no "
             "--measure, it keeps reports."},
    MAX_TARGETS_OPTION(offsetof(struct serve_options, max_targets)),
    {"fence", OPTION_GROUP, AT(fence), .group = fence_option_table},
    {"proximity", OPTION_GROUP, AT(proximity), .group = proximity_option_table},
    {"events", OPTION_GROUP, AT(events), .group = events_option_table},
    {"webhook", OPTION_TEXT, AT(webhook_url), .placeholder = "URL",
     .help = "Post each event to this http or https address, until it is taken. Requests are "
             "signed if UPDRAFT_WEBHOOK_SECRET is set."},
    {"webhook_filter", OPTION_TEXT, AT(webhook_filter), .placeholder = "CQL",
     .help = "Post only the events that meet this condition, such as \"type = 'dwell'\"."},
    {"supervision", OPTION_GROUP, AT(supervision), .group = supervisor_option_table,
     .is_local = true},
    {"no_history", OPTION_FLAG, AT(has_no_history),
     .help = "Store no reports, in the data directory or, for files without one, in TMPDIR."},
    {"retention", OPTION_GROUP, AT(retention), .group = retention_option_table},
    {"bucket", OPTION_GROUP, AT(bucket), .group = bucket_option_table},
    {"readers", OPTION_INTEGER, AT(input.readers), .min = 1, .max = LIMIT_PARALLELISM,
     .placeholder = "N",
     .help = "Tasks that read each queue; by default one, whatever --parallelism says. More lose "
             "the queue's order, so they rule out zones, proximity, --max-speed and the measure "
             "seconds."},
    {"peek", OPTION_FLAG, AT(input.peeks), .help = PEEK_HELP},
    {"web", OPTION_GROUP, AT(web), .group = web_option_table, .is_local = true},
    {"input", OPTION_GROUP, AT(input), .group = input_option_table},
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .operands = "[INPUT...]",
    .most_operands = SIZE_MAX,
    .summary = "Serves a live heatmap of the inputs. Files are replayed in time order, and then "
               "shown whole.",
    .options = options,
    .config_size = sizeof(struct serve_options),
    .run = run,
};
