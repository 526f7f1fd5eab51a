#include "cli/inputs.h"

#include "core/limits.h"
#include "io/source.h"
#include "spouts/file.h"
#include "spouts/redis.h"

#include <sched.h>
#include <unistd.h>

enum {
    MOST_AUTOMATIC_TASKS = 8,
    SPOUTS_PER_BOLT = 3, /* Parsing a report costs about that many times as much as counting it. */
};

#define AT(member) .offset = offsetof(struct input_options, member)

const struct option_spec input_option_table[] = {
    {"drain", OPTION_FLAG, AT(drains), .help = "End once the queue is empty."},
    {"parallelism", OPTION_INTEGER, AT(parallelism), .min = 1, .max = LIMIT_PARALLELISM,
     .placeholder = "N", .help = "Tasks for each spout and bolt. By default it suits the machine."},
    {"read", OPTION_GROUP, AT(read), .group = read_option_table},
    {0},
};

static unsigned usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0
               ? (unsigned)MIN(CPU_COUNT(&cores), MOST_AUTOMATIC_TASKS)
               : MOST_AUTOMATIC_TASKS;
}

unsigned inputs_bolt_parallelism(const struct input_options *options) {
    return options->parallelism ? (unsigned)options->parallelism
                                : (usable_cores() + SPOUTS_PER_BOLT - 1) / SPOUTS_PER_BOLT;
}

bool input_is_finished_file(const struct node *spout) {
    return spout->component == &file_spout &&
           !((const struct file_spout_config *)spout->config)->is_live;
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
                                          .fails_fast = use != INPUTS_SERVED,
                                          .read = options->read};
    if (!option_set(&(struct option_spec){.type = OPTION_CUSTOM, .parse = redis_address_parse},
                    &config->queue, url, error))
        return false;
    if (options->parallelism && use != INPUTS_ANSWERED_IN_ORDER &&
        !(config->peeks && config->queue.is_list))
        spout->parallelism = (unsigned)options->parallelism;
    return true;
}

static bool add_file(struct topology *topology, const char *path,
                     const struct input_options *options, enum input_use use, GPtrArray *spouts,
                     struct error *error) {
    if (strcmp(path, "-") != 0 && access(path, R_OK) != 0)
        return strstr(path, "://")
                   ? error_set(error, ERROR_CONFIG, "%.*s:// is not an input that Updraft reads",
                               (int)strcspn(path, ":"), path)
                   : error_from_errno(error, "cannot read %s", path);
    uint64_t size_bytes;
    bool is_live = use == INPUTS_SERVED && !source_is_seekable(path, NULL, &size_bytes);
    struct node *spout = spouts->len > 0 ? spouts->pdata[spouts->len - 1] : NULL;
    if (is_live || !spout || !input_is_finished_file(spout))
        spout = add_spout(topology, &file_spout, spouts);
    struct file_spout_config *config = spout->config;
    config->is_live = is_live;
    config->read = options->read;
    g_ptr_array_add(config->paths, (void *)path);
    if (use == INPUTS_ANSWERED_IN_ORDER ||
        !source_is_seekable(path, options->read.encoding, &size_bytes))
        spout->parallelism = 1;
    else if (config->paths->len == 1)
        spout->parallelism = options->parallelism ? (unsigned)options->parallelism : usable_cores();
    return true;
}

bool inputs_add(struct topology *topology, const char *const *inputs,
                const struct input_options *options, enum input_use use, GPtrArray *spouts,
                struct error *error) {
    for (; *inputs; inputs++)
        if (!(redis_is_url(*inputs) ? add_queue : add_file)(topology, *inputs, options, use, spouts,
                                                            error))
            return false;
    return true;
}
