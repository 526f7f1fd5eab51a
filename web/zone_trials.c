/* All reports of the selection are read, wherever they are: a way between two of them may cross a
 * zone that is far from both. */
#include "web/zone_trials.h"

#include "bolts/common/expiry.h"
#include "bolts/fence.h"
#include "questions/event_output.h"
#include "web/answers.h"
#include "web/zone_desk.h"
#include "web/zones.h"

static void copy_rules(struct fence_bolt_config *config, const struct node *running) {
    const struct fence_bolt_config *own = running->config;
    bool expires_by_format = !own->expire_ms && running->facts.inflow.is_endless;
    config->margin_m = own->margin_m;
    config->dwell_s = own->dwell_s;
    config->gap_s = own->gap_s;
    config->max_targets = own->max_targets;
    config->expire_ms = expires_by_format ? EXPIRE_BY_FORMAT : own->expire_ms;
}

static bool build(const void *options, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    const struct request *request = answers_request(asking);
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free); /* Not for the log. */
    struct zone_options reading = *(const struct zone_options *)options;
    reading.warnings = warnings;
    struct node *fence = topology_add(topology, "fence", &fence_bolt);
    struct fence_bolt_config *config = fence->config;
    if (!(config->given_zones = zones_of_body(request, reading, error)))
        return false;
    answers_hold(asking, config->given_zones);
    if (request->server->zones)
        copy_rules(config, request->server->zones->node);
    events_write(topology, fence, asking->output, false);
    return asking_feed(asking, topology, NULL, fence, error);
}

void zone_trial_handle(const struct request *request, struct response *response) {
    static const struct question trial = {.name = "fences",
                                          .options = zone_option_table,
                                          .config_size = sizeof(struct zone_options),
                                          .build = build};
    answers_ask(&trial, RECORDS_JSONL, request, response);
}
