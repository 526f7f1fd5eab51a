/* A view is a copy of the bolt's records, so that a slow reader holds up no stream. */
#include "layers/published.h"

#include "bolts/layer.h"
#include "formats/packed.h"
#include "formats/roles.h"
#include "layers/kind.h"
#include "layers/picks.h"
#include "layers/survey.h"
#include "topology/inquiry.h"

struct publisher {
    const struct run *run;
    const struct node *node;
};

struct edition {
    const struct node *node;
    GPtrArray *replies;
    struct packed_view view; /* Its positions are the serial numbers. */
    uint8_t *sources;
};

static void close_edition(void *pointer) {
    struct edition *edition = pointer;
    g_clear_pointer(&edition->replies, g_ptr_array_unref);
    packed_view_destroy(&edition->view);
    g_free(edition->sources);
    g_free(edition);
}

static void *open_edition(const struct layer *layer, struct error *error) {
    const struct publisher *publisher = layer->source;
    struct edition *edition = g_new(struct edition, 1);
    *edition = (struct edition){publisher->node,
                                inquire(publisher->run, publisher->node, text_of(""), error)};
    if (!edition->replies || !packed_open(&edition->view, reply_text(edition->replies, 0), error)) {
        close_edition(edition);
        return NULL;
    }
    struct batch *records = &edition->view.batch;
    records->parts = (records->parts & PART_ALL) | PART_ORDER;
    records->positions = g_steal_pointer(&records->weights);
    records->sources = edition->sources = g_new0(uint8_t, records->count);
    return edition;
}

static size_t bytes_of_edition(const void *edition) {
    return reply_text(((const struct edition *)edition)->replies, 0).length;
}

/* Fields that the topology promises are there even before any record has them. */
static bool survey_edition(void *pointer, struct survey *survey, struct error *error) {
    const struct edition *edition = pointer;
    const struct batch *records = &edition->view.batch;
    (void)error;
    for (const char *const *name = edition->node->facts.inflow.fields; name && *name; name++)
        survey_add_field(survey, *name, 0);
    survey_add_features(survey, (struct features){records});
    if (!batch_shows_core_field(records, ROLE_ID) && !batch_shows_core_field(records, ROLE_TIME))
        survey->parts &= ~(unsigned)PART_TRACK;
    return true;
}

struct edition_scan {
    const struct batch *records;
    size_t next_row;
    struct picks slice;
};

static void *open_scan(void *snapshot, const struct layer_query *query, struct error *error) {
    const struct edition *edition = snapshot;
    struct edition_scan *scan = g_new(struct edition_scan, 1);
    (void)query, (void)error;
    *scan = (struct edition_scan){&edition->view.batch};
    return scan;
}

static enum step next_slice(void *pointer, struct features *features, struct error *error) {
    struct edition_scan *scan = pointer;
    size_t count = batch_count_portion(scan->records, NULL, scan->next_row,
                                       scan->records->count - scan->next_row);
    (void)error;
    if (count == 0)
        return STEP_FINISHED;
    *features = picks_take(&scan->slice, (struct features){scan->records}, PART_ALL, NULL,
                           scan->next_row, count);
    scan->next_row += count;
    return STEP_WORKED;
}

static void close_scan(void *scan) {
    picks_destroy(&((struct edition_scan *)scan)->slice);
    g_free(scan);
}

static const struct layer_kind published_kind = {
    .open = open_edition,
    .close = close_edition,
    .bytes = bytes_of_edition,
    .survey = survey_edition,
    .scan_open = open_scan,
    .scan_next = next_slice,
    .scan_close = close_scan,
    .write_key = key_of_position,
    .key_parts = PART_ORDER,
};

void published_layers_offer(struct shelf *shelf) {
    const struct run *run = shelf_run(shelf);
    EACH_NODE (node, run->topology)
        if (published_name(node))
            shelf_add(shelf,
                      (struct layer){published_name(node), "Records that the topology publishes.",
                                     .is_timed = node->facts.inflow.parts & PART_TRACK,
                                     .kind = &published_kind, .parts = node->facts.inflow.parts,
                                     .source = g_memdup2(&(struct publisher){run, node},
                                                         sizeof(struct publisher))},
                      g_free);
}
