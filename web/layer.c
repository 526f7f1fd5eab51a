/* Filters run here and not in the bolt, so that a slow one holds up no stream. */
#include "web/layer.h"

#include "bolts/layer.h"
#include "core/builder.h"
#include "formats/packed.h"
#include "topology/inquiry.h"

const char *layer_name(const struct node *node) {
    return node->component == &layer_bolt ? ((const struct layer_bolt_config *)node->config)->name
                                          : NULL;
}

const struct node *layer_find(const struct topology *topology, const char *name) {
    EACH_NODE (node, topology)
        if (g_strcmp0(layer_name(node), name) == 0)
            return node;
    return NULL;
}

static GPtrArray *ask(const struct server *server, const struct node *layer, char request,
                      struct error *error) {
    return inquire(server->run, layer, BYTES_OF(request), error);
}

bool layer_outline(const struct server *server, const struct node *layer,
                   struct layer_outline *outline, struct error *error) {
    g_autoptr(GPtrArray) replies = ask(server, layer, LAYER_OUTLINE, error);
    if (!replies)
        return false;
    struct text reply = reply_text(replies, 0);
    if (reply.length < sizeof outline->count)
        return error_set(error, ERROR_IO, "the layer's task gave no outline");
    *outline = (struct layer_outline){load_word(reply.bytes), layer->facts.inflow.parts,
                                      g_ptr_array_new_null_terminated(1, g_free, TRUE)};
    for (reply = text_after(reply, sizeof outline->count); reply.length > 0;)
        g_ptr_array_add(outline->fields, g_strdup(text_take_until(&reply, '\0').bytes));
    return true;
}

struct layer_scan {
    GPtrArray *replies;
    struct packed_view view;
    size_t next_row;
    struct evaluator *evaluator;
    struct builder slice, passed;
};

struct layer_scan *layer_scan_open(const struct server *server, const struct node *layer,
                                   const struct filter *filter, struct error *error) {
    struct layer_scan *scan = g_new(struct layer_scan, 1);
    *scan = (struct layer_scan){ask(server, layer, LAYER_RECORDS, error),
                                .evaluator = filter ? evaluator_new(filter) : NULL};
    builder_init(&scan->slice, layer->facts.inflow.parts, BATCH_ROWS);
    builder_init(&scan->passed, layer->facts.inflow.parts, BATCH_ROWS);
    if (!scan->replies || !packed_open(&scan->view, reply_text(scan->replies, 0), error))
        g_clear_pointer(&scan, layer_scan_close);
    return scan;
}

const struct batch *layer_scan_next(struct layer_scan *scan) {
    size_t count = MIN(scan->view.batch.count - scan->next_row, BATCH_ROWS);
    uint32_t rows[BATCH_ROWS];
    builder_recycle(&scan->slice);
    builder_recycle(&scan->passed);
    builder_append(&scan->slice, &scan->view.batch, NULL, scan->next_row, count);
    scan->next_row += count;
    if (count == 0 || !scan->evaluator)
        return count ? &scan->slice.batch : NULL;
    count = evaluator_select(scan->evaluator, &scan->slice.batch, rows);
    builder_append(&scan->passed, &scan->slice.batch, rows, 0, count);
    return &scan->passed.batch;
}

void layer_scan_close(struct layer_scan *scan) {
    if (!scan)
        return;
    g_clear_pointer(&scan->replies, g_ptr_array_unref);
    packed_view_destroy(&scan->view);
    evaluator_free(scan->evaluator);
    builder_destroy(&scan->slice);
    builder_destroy(&scan->passed);
    g_free(scan);
}
