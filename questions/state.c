#include "bolts/state.h"
#include "bolts/expiry.h"
#include "bolts/filter.h"
#include "questions/narrowing.h"
#include "questions/question.h"

static struct node *add_filter(struct topology *topology, const char *id,
                               struct selection selection, bool trusts_names) {
    selection.trusts_names = trusts_names;
    struct node *filter = topology_add(topology, id, &filter_bolt);
    *(struct filter_bolt_config *)filter->config = (struct filter_bolt_config){selection};
    return filter;
}

/* The state may lack a field that other reports have, so names are checked against all of them. */
static void check_names(const char *filter, struct topology *topology, const struct node *state) {
    struct node *check = add_filter(topology, "names", (struct selection){.filter = filter}, false);
    for (guint i = 0; i < topology->streams->len; i++) {
        const struct stream *stream = topology->streams->pdata[i];
        if (stream->to == state)
            topology_connect(topology, stream->from, check);
    }
}

static char *recent_times(const struct state_bolt_config *config) {
    GString *cql = g_string_new(NULL);
    narrow_to_times(cql, config->at_ms - (config->expire_ms ? config->expire_ms : LIVE_EXPIRE_MS),
                    config->at_ms);
    return g_string_free(cql, FALSE);
}

/* The selection comes last. Before the state, it would bring back reports that newer ones have
 * replaced. */
static bool build(const void *pointer, const struct asking *asking, struct topology *topology,
                  struct error *error) {
    const struct state_bolt_config *config = pointer;
    struct node *state = topology_add(topology, "state", &state_bolt),
                *selected = add_filter(topology, "selected", asking->selection, true);
    struct selection recent = {
        .narrowing = asking->is_indexed ? topology_keep(topology, recent_times(config)) : NULL};
    *(struct state_bolt_config *)state->config = *config;
    topology_connect(topology, state, selected);
    asking_write(asking, topology, selected);
    if (!asking->add_inputs(asking, topology, recent, false, state, error))
        return false;
    if (asking->selection.filter)
        check_names(asking->selection.filter, topology, state);
    return true;
}

const struct question state_question = {
    .name = "state",
    .summary = "Gives the newest report of each target that was on the map at an instant.",
    .options = state_bolt_options,
    .config_size = sizeof(struct state_bolt_config),
    .build = build,
};
