#include "cli/inputs.h"

#include "bolts/clean.h"
#include "bolts/filter.h"
#include "core/limits.h"
#include "core/names.h"
#include "io/process.h"
#include "io/source.h"
#include "spouts/feed.h"
#include "spouts/file.h"
#include "spouts/history.h"
#include "spouts/inlet.h"
#include "spouts/post.h"
#include "spouts/redis.h"

#include <math.h>
#include <unistd.h>

enum {
    MOST_AUTOMATIC_TASKS = 8,
    USUAL_PACKING = 8,   /* How many times smaller a compressed file is. */
    SPOUTS_PER_BOLT = 3, /* Parsing a report costs about that many times as much as counting it. */
};

#define AT(member) .offset = offsetof(struct input_options, member)

const struct option_spec input_option_table[] = {
    {"selection", OPTION_GROUP, AT(selection), .group = selection_option_table},
    EXPLAIN_OPTION(offsetof(struct input_options, explains)),
    {"drain", OPTION_FLAG, AT(drains), .help = DRAIN_HELP},
    POLL_OPTION(offsetof(struct input_options, poll_ms)),
    MAX_SPEED_OPTION(offsetof(struct input_options, max_speed_m_s), false),
    {"parallelism", OPTION_INTEGER, AT(parallelism), .min = 1, .max = LIMIT_PARALLELISM,
     .placeholder = "N", .help = "Tasks for each spout and bolt. By default it suits the machine."},
    {"read", OPTION_GROUP, AT(read), .group = read_option_table},
    {0},
};

/* What may follow a # in an INPUT. */
static const struct option_spec own_option_table[] = {
    SOURCE_EXPIRE_OPTION(offsetof(struct input_options, expire_ms)),
    POLL_OPTION(offsetof(struct input_options, poll_ms)),
    {"read", OPTION_GROUP, AT(read), .group = read_option_table},
    {0},
};

static unsigned automatic_tasks(void) {
    unsigned cores = process_usable_cores();
    return MIN(cores, MOST_AUTOMATIC_TASKS);
}

unsigned inputs_bolt_parallelism(const struct input_options *options) {
    return options->parallelism ? (unsigned)options->parallelism
                                : (automatic_tasks() + SPOUTS_PER_BOLT - 1) / SPOUTS_PER_BOLT;
}

static bool is_finished_file(const struct node *spout) {
    return spout->component == &file_spout &&
           !((const struct file_spout_config *)spout->config)->is_live;
}

bool input_is_stored(const struct node *spout) {
    return is_finished_file(spout) || spout->component == &history_spout;
}

static uint64_t unpacked_bytes(const char *path) {
    struct error error; /* The spout will meet it again. */
    struct source_view view;
    uint64_t size_bytes;
    struct source *source =
        source_is_file(path, &size_bytes) ? source_open(path, NULL, &error) : NULL;
    bool is_packed = source && source_view(source, 0, 1, &view, &error) && !source_can_seek(source);
    source_close(source);
    return size_bytes * (is_packed ? USUAL_PACKING : 1);
}

uint64_t inputs_file_bytes(const GPtrArray *spouts) {
    uint64_t bytes = 0;
    for (guint i = 0; i < spouts->len; i++) {
        const struct node *spout = spouts->pdata[i];
        const struct file_spout_config *file = is_finished_file(spout) ? spout->config : NULL;
        if (!file || source_is_replica(file->paths->pdata[0]))
            return 0;
        for (guint path = 0; path < file->paths->len; path++)
            bytes += unpacked_bytes(file->paths->pdata[path]);
    }
    return bytes;
}

static bool input_is_followed(const struct node *spout) {
    return spout->component == &redis_spout
               ? !((const struct redis_spout_config *)spout->config)->drains
           : spout->component == &feed_spout
               ? !((const struct feed_spout_config *)spout->config)->drains
               : spout->component == &post_spout;
}

bool inputs_are_followed(const GPtrArray *spouts) {
    bool is_any = false;
    for (guint i = 0; i < spouts->len; i++)
        is_any |= input_is_followed(spouts->pdata[i]);
    return is_any;
}

static bool keeps_order(enum input_use use) {
    return use == INPUTS_ANSWERED_IN_ORDER || use == INPUTS_FORWARDED;
}

static bool keeps_running(enum input_use use) {
    return use == INPUTS_SERVED || use == INPUTS_FORWARDED;
}

static struct node *add_spout(struct topology *topology, const struct component *component,
                              GPtrArray *spouts) {
    g_autofree char *id = spouts->len > 0
                              ? g_strdup_printf("%s-%u", component->name, spouts->len + 1)
                              : g_strdup(component->name);
    struct node *spout = topology_add(topology, id, component);
    g_ptr_array_add(spouts, spout);
    return spout;
}

static bool add_queue(struct topology *topology, const char *url,
                      const struct input_options *options, enum input_use use, GPtrArray *spouts,
                      struct error *error) {
    struct node *spout = add_spout(topology, &redis_spout, spouts);
    struct redis_spout_config *config = spout->config;
    *config = (struct redis_spout_config){.drains = options->drains,
                                          .peeks = use != INPUTS_SERVED || options->peeks,
                                          .fails_fast = !keeps_running(use),
                                          .expire_ms = options->expire_ms,
                                          .read = options->read};
    if (!option_parse(redis_address_parse, url, &config->queue, error))
        return false;
    bool may_share = config->drains && !redis_names_every_partition(&config->queue);
    int64_t readers = use == INPUTS_SERVED ? options->readers
                      : may_share          ? options->parallelism
                                           : 0;
    if (readers && !keeps_order(use) && !(config->peeks && config->queue.is_list))
        spout->parallelism = (unsigned)readers;
    return true;
}

static bool add_feed(struct topology *topology, const char *url,
                     const struct input_options *options, enum input_use use, GPtrArray *spouts,
                     struct error *error) {
    struct feed_spout_config *config = add_spout(topology, &feed_spout, spouts)->config;
    *config = (struct feed_spout_config){.fails_fast = !keeps_running(use) || options->drains,
                                         .poll_ms = options->poll_ms,
                                         .expire_ms = options->expire_ms,
                                         .read = options->read};
    if (!option_parse(feed_address_parse, url, &config->address, error))
        return false;
    config->drains = options->drains || (config->address.kind == FEED_HTTP && !keeps_running(use) &&
                                         !options->poll_ms);
    return true;
}

/* It joins the files before it, if it `may_join`. */
static bool add_file(struct topology *topology, const char *path,
                     const struct input_options *options, enum input_use use, bool may_join,
                     GPtrArray *spouts, struct error *error) {
    if (strcmp(path, "-") != 0 && access(path, R_OK) != 0)
        return strstr(path, "://")
                   ? error_set(error, ERROR_CONFIG, "%.*s:// is not an input that Updraft reads",
                               (int)strcspn(path, ":"), path)
               : g_regex_match_simple("^[\\w.-]+:\\d+$", path, G_REGEX_RAW, 0)
                   ? error_set(error, ERROR_IO, "there is no file %s; for a feed, write tcp://%s",
                               path, path)
                   : error_from_errno(error, "cannot read %s", path);
    uint64_t size_bytes;
    bool is_file = source_is_file(path, &size_bytes),
         is_live = keeps_running(use) && !is_file && !(use == INPUTS_FORWARDED && options->drains);
    struct node *spout = may_join && spouts->len > 0 ? spouts->pdata[spouts->len - 1] : NULL;
    if (is_live || !spout || !is_finished_file(spout))
        spout = add_spout(topology, &file_spout, spouts);
    struct file_spout_config *config = spout->config;
    config->is_live = is_live;
    config->expire_ms = options->expire_ms;
    config->read = options->read;
    g_ptr_array_add(config->paths, (void *)path);
    if (keeps_order(use) || !is_file)
        spout->parallelism = 1;
    else if (config->paths->len == 1)
        spout->parallelism = options->parallelism   ? (unsigned)options->parallelism
                             : options->is_archived ? 1
                                                    : automatic_tasks();
    return true;
}

/* Cleaning must see every report, so then the index cannot do the selecting. */
static bool add_history(struct topology *topology, const char *path,
                        const struct input_options *options, enum input_use use, GPtrArray *spouts,
                        struct error *error) {
    g_autoptr(shared_history) history = history_open(path, false, error);
    struct node *spout = add_spout(topology, &history_spout, spouts);
    *(struct history_spout_config *)spout->config = (struct history_spout_config){
        path, options->max_speed_m_s > 0 ? (struct selection){0} : options->selection,
        options->explains, options->expire_ms};
    if (!keeps_order(use) && !options->explains && !options->is_archived)
        spout->parallelism =
            options->parallelism ? (unsigned)options->parallelism : automatic_tasks();
    return history != NULL;
}

static bool set_own_option(const char *setting, struct input_options *options,
                           struct error *error) {
    g_autoptr(GArray) flat = options_flatten(own_option_table);
    const struct option_spec *specs = (void *)flat->data;
    g_auto(GStrv) parts = g_strsplit(*setting ? setting : "=", "=", 2);
    g_autofree char *value = g_uri_unescape_string(parts[1] ? parts[1] : "", NULL);
    int index;
    if (!option_find(flat, g_strdelimit(parts[0], "-", '_'), &index, error))
        return error_prefix(error, "an input's option \"%.40s\"", parts[0]);
    return option_set(&specs[index], options, value ? value : parts[1], error) ||
           error_prefix(error, "#%s", parts[0]);
}

/* Applies the options after an input's last #, and cuts them off. */
static bool take_own_options(const char **input, struct input_options *options,
                             struct error *error) {
    const char *mark = strrchr(*input, '#');
    if (!mark || !g_regex_match_simple("^#[a-z_-]+=", mark, G_REGEX_RAW, 0) ||
        access(*input, F_OK) == 0)
        return true;
    g_auto(GStrv) settings = g_strsplit(mark + 1, "&", -1);
    g_autofree char *bare = g_strndup(*input, (size_t)(mark - *input));
    *input = g_intern_string(bare);
    for (char **setting = settings; *setting; setting++)
        if (!set_own_option(*setting, options, error))
            return false;
    return true;
}

bool inputs_add(struct topology *topology, const char *const *inputs,
                const struct input_options *options, enum input_use use, GPtrArray *spouts,
                struct error *error) {
    for (bool was_plain = true; *inputs; inputs++) {
        struct input_options own = *options;
        const char *input = *inputs;
        if (!take_own_options(&input, &own, error))
            return false;
        /* A copy that is served has its own rule of expiry. */
        bool is_plain = input == *inputs && !(use == INPUTS_SERVED && source_is_replica(input));
        if (!(redis_is_url(input)       ? add_queue(topology, input, &own, use, spouts, error)
              : history_is_meant(input) ? add_history(topology, input, &own, use, spouts, error)
              : feed_is_url(input)
                  ? add_feed(topology, input, &own, use, spouts, error)
                  : add_file(topology, input, &own, use, was_plain && is_plain, spouts, error)))
            return false;
        was_plain = is_plain;
        for (int role = 0; role < ROLE_COUNT && history_is_meant(input); role++)
            if (own.read.role_names[role])
                log_line("%s is a data directory, so \"%s\" does not become a core field there",
                         input, own.read.role_names[role]);
        if (options->explains && !history_is_meant(input))
            log_line("index: none; only a data directory has one");
    }
    return true;
}

/* Where the next spouts lead: to the bolts themselves, or to one that stands before them. */
struct route {
    struct node *const *bolts;
    struct node *first;
};

static void lead(struct topology *topology, struct node *from, struct route route) {
    for (struct node *const *bolt = route.first ? (struct node *[]){route.first, NULL}
                                                : route.bolts;
         *bolt; bolt++)
        topology_connect(topology, from, *bolt);
}

/* Returns its configuration. */
static void *put_in_front(struct topology *topology, const struct component *component,
                          const char *id, unsigned parallelism, struct route *route) {
    struct node *node = topology_add(topology, id, component);
    node->parallelism = parallelism;
    lead(topology, node, *route);
    route->first = node;
    return node->config;
}

/* A property is unknown only if no input has it. Those of files show only as they are read. */
static struct selection share_fields(struct topology *topology, const GPtrArray *spouts,
                                     struct selection selection) {
    GPtrArray *fields = names_new();
    bool has_others = false;
    for (guint i = 0; i < spouts->len && spouts->len > 1; i++) {
        const struct node *spout = spouts->pdata[i];
        struct error ignored; /* The spout will meet it again. */
        g_autoptr(shared_history) history =
            spout->component == &history_spout
                ? history_open(((struct history_spout_config *)spout->config)->path, false,
                               &ignored)
                : NULL;
        g_autoptr(shared_listing) listing = history ? history_list(history, &ignored) : NULL;
        has_others |= !listing;
        for (guint field = 0; listing && field < listing->fields->len; field++)
            g_ptr_array_add(fields, (void *)g_intern_string(listing->fields->pdata[field]));
    }
    selection.other_fields = topology_keep(topology, g_ptr_array_free(fields, FALSE));
    for (guint i = 0; i < spouts->len; i++) {
        const struct node *spout = spouts->pdata[i];
        if (spout->component != &history_spout)
            continue;
        struct selection *own = &((struct history_spout_config *)spout->config)->selection;
        own->other_fields = selection.other_fields;
        own->trusts_names |= has_others;
    }
    return selection;
}

void inputs_connect(struct topology *topology, const GPtrArray *spouts,
                    const struct input_options *options, const struct replay_bolt_config *pace,
                    struct node *const *bolts) {
    struct route routes[2] = {
        {bolts}, {bolts}}; /* For live inputs, and for those that are put in time order. */
    bool cleans = options->max_speed_m_s > 0, selects = !selection_is_all(&options->selection);
    struct filter_bolt_config filter = {share_fields(topology, spouts, options->selection),
                                        options->is_archived, .selects_time = !pace};
    if (cleans && selects)
        *(struct filter_bolt_config *)put_in_front(topology, &filter_bolt, "filter", 1,
                                                   &routes[0]) = filter;
    if (cleans)
        ((struct clean_bolt_config *)put_in_front(topology, &clean_bolt, "clean",
                                                  bolts[0]->parallelism, &routes[0]))
            ->max_speed_m_s = options->max_speed_m_s;
    routes[1] = routes[0];
    struct route filtered[2] = {{NULL}, {NULL}};
    for (guint i = 0; i < spouts->len; i++) {
        struct node *spout = spouts->pdata[i];
        bool ends =
            spout->component == &file_spout ? is_finished_file(spout) : !input_is_followed(spout);
        bool is_sorted = pace ? input_is_stored(spout) : cleans && ends;
        bool is_filtered = selects && !cleans && spout->component != &history_spout;
        if (is_sorted && routes[1].first == routes[0].first)
            *(struct replay_bolt_config *)put_in_front(topology, &replay_bolt, "replay", 1,
                                                       &routes[1]) =
                pace ? *pace : (struct replay_bolt_config){INFINITY};
        if (is_filtered && !filtered[is_sorted].bolts) {
            filtered[is_sorted] = routes[is_sorted];
            *(struct filter_bolt_config *)put_in_front(topology, &filter_bolt,
                                                       is_sorted ? "replay-filter" : "filter", 1,
                                                       &filtered[is_sorted]) = filter;
        }
        lead(topology, spout, (is_filtered ? filtered : routes)[is_sorted]);
    }
}

void inputs_connect_ahead(struct topology *topology, const struct node *model, struct node *bolt) {
    for (guint i = 0; i < topology->streams->len; i++) {
        const struct stream *stream = topology->streams->pdata[i];
        if (stream->to == model && stream->from->component == &replay_bolt)
            inputs_connect_ahead(topology, stream->from, bolt);
        else if (stream->to == model)
            topology_connect(topology, stream->from, bolt);
    }
}
