/* Counts records into a grid with the bolts that the command `density` has. */
#include "bolts/clean.h"
#include "bolts/filter.h"
#include "bolts/grid.h"
#include "bolts/raster.h"
#include "bolts/replay.h"
#include "bolts/state.h"
#include "layers/heat_inside.h"
#include "layers/spout.h"
#include "questions/narrowing.h"
#include "spouts/file.h"

#include <math.h>

bool heat_can_read_files(const struct topology *topology, const struct node *grid) {
    EACH_STREAM (stream, topology) {
        const struct node *from = stream->from;
        bool only_picks = from->component == &replay_bolt || from->component == &filter_bolt ||
                          from->component == &clean_bolt;
        if (stream->to == grid &&
            !(only_picks ? heat_can_read_files(topology, from)
                         : from->component == &file_spout && !from->traits.cannot_replay &&
                               !from->traits.is_endless && from->host == 0))
            return false;
    }
    return grid;
}

static struct node *copy_node(struct topology *topology, const struct node *original) {
    struct node *copy = topology_add(topology, original->id, original->component);
    if (copy->component == &file_spout) {
        struct file_spout_config *config = copy->config;
        const struct file_spout_config *own = original->config;
        g_ptr_array_extend(config->paths, own->paths, NULL, NULL);
        config->read = own->read;
    } else if (copy->component == &replay_bolt) {
        ((struct replay_bolt_config *)copy->config)->speed = INFINITY;
    } else {
        memcpy(copy->config, original->config, copy->component->config_size);
    }
    return copy;
}

/* Leads to `bolt` what leads to a node of the run. Only cleaning needs a replay's order. */
static void add_files(struct heat *heat, const struct node *original, struct node *bolt) {
    EACH_STREAM (stream, heat->run->topology) {
        if (stream->to != original)
            continue;
        bool is_needed = stream->from->component != &replay_bolt || bolt->component == &clean_bolt;
        struct node *copy = is_needed ? copy_node(heat->topology, stream->from) : bolt;
        if (is_needed)
            topology_connect(heat->topology, copy, bolt);
        add_files(heat, stream->from, copy);
    }
}

/* Returns what now comes first. */
static struct node *put_filter_before(struct topology *topology, const char *id,
                                      struct filter *filter, struct node *bolt) {
    if (!filter)
        return bolt;
    struct component *borrower = topology_keep(topology, g_new(struct component, 1));
    *borrower = filter_bolt;
    borrower->prepare = NULL;
    borrower->release = NULL;
    struct node *node = topology_add(topology, id, borrower);
    ((struct filter_bolt_config *)node->config)->filter = filter;
    return topology_connect(topology, node, bolt)->from;
}

static struct filter *parse_own(GString *cql) {
    struct filter *filter = filter_parse(buffer_text(cql), &(struct error){0});
    g_string_truncate(cql, 0);
    return filter;
}

/* The filter comes after the state, or it would bring back reports that newer ones replaced. */
static struct node *put_state_before(struct heat *heat, struct node *bolt, GString *cql) {
    int64_t at_ms = heat->during.last_ms,
            expire_ms =
                heat->grid ? ((const struct grid_bolt_config *)heat->grid->config)->expire_ms : 0;
    struct node *state = topology_add(heat->topology, "state", &state_bolt);
    *(struct state_bolt_config *)state->config = (struct state_bolt_config){at_ms, expire_ms};
    topology_connect(heat->topology, state, bolt);
    narrow_to_times(
        cql, MAX(heat->during.first_ms, at_ms - (expire_ms > 0 ? expire_ms : LIVE_EXPIRE_MS)),
        at_ms);
    return state;
}

static struct node *add_grid(struct heat *heat, const struct heat_frame *frame) {
    struct node *grid = topology_add(heat->topology, "grid", &grid_bolt),
                *cells = topology_add(heat->topology, "cells", &raster_bolt);
    /* The records of occupancy are one for each target by then. */
    enum measure measure = heat->measure == MEASURE_OCCUPANCY ? MEASURE_REPORTS : heat->measure;
    *(struct grid_bolt_config *)grid->config =
        (struct grid_bolt_config){frame->area, frame->size, 1u << measure};
    ((struct raster_bolt_config *)cells->config)->cells = heat->cells;
    return topology_connect(heat->topology, grid, cells)->from;
}

/* All that a record must meet to be counted. A stay may end outside the frame, so seconds need the
 * reports from everywhere. */
static struct filter *counted_records(const struct heat *heat, const struct heat_frame *frame,
                                      GString *cql) {
    struct box bounds = heat_frame_bounds(frame);
    struct filter *filter = filter_share(heat->filter);
    if (heat->measure != MEASURE_SECONDS && memcmp(&bounds, &BOX_WORLD, sizeof bounds) != 0) {
        narrow_to_points_in(cql, bounds);
        filter = filter_and(filter, parse_own(cql));
    }
    if (heat->is_timed) {
        narrow_to_times(cql, heat->during.first_ms, heat->during.last_ms);
        filter = filter_and(filter, parse_own(cql));
    }
    return filter;
}

bool heat_start_chain(struct heat *heat, const struct heat_frame *frame, struct error *error) {
    struct topology *topology = heat->topology = topology_new();
    g_autoptr(GString) cql = g_string_new(NULL);
    struct node *first = add_grid(heat, frame);
    struct filter *read = heat->counted = counted_records(heat, frame, cql);
    if (heat->measure == MEASURE_OCCUPANCY && !heat->is_of_targets) {
        first = put_state_before(heat, put_filter_before(topology, "counted", read, first), cql);
        read = heat->recent = parse_own(cql);
    }
    if (heat->view) {
        struct node *spout = topology_add(topology, "layer", &layer_spout);
        *(struct layer_spout_config *)spout->config =
            (struct layer_spout_config){heat->view, .query = {read}};
        topology_connect(topology, spout, first);
    } else {
        add_files(heat, heat->grid, put_filter_before(topology, "read", read, first));
    }
    return (heat->chain = chain_open(topology, error));
}

void heat_end_count(struct heat *heat) {
    g_clear_pointer(&heat->chain, chain_close);
    g_clear_pointer(&heat->topology, topology_free);
    g_clear_pointer(&heat->counted, filter_free);
    g_clear_pointer(&heat->recent, filter_free);
}
