#include "layers/live_targets.h"

#include "bolts/common/views.h"
#include "bolts/grid/requests.h"
#include "bolts/grid/target_search.h"
#include "formats/packed.h"
#include "topology/inquiry.h"

const struct node *live_targets_grid(const struct run *run) {
    const struct node *grid = topology_viewable_grid(run->topology);
    return grid && (grid->traits.grid.measures & 1u << MEASURE_OCCUPANCY) ? grid : NULL;
}

struct errand {
    struct inquiry *inquiry;
    unsigned tasks;
    const char *cql, *const *fields;
    struct search_cursor cursors[LIMIT_PARALLELISM];
    struct packed_view view;
    bool is_over, is_lost;
};

static GPtrArray *ask(struct errand *errand, struct error *error) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    struct text requests[LIMIT_PARALLELISM];
    for (unsigned i = 0; i < errand->tasks; i++) {
        buffer_append(bytes, BYTES_OF(errand->cursors[i]));
        g_string_append(bytes, errand->cql);
    }
    for (size_t i = 0, length = sizeof *errand->cursors + strlen(errand->cql); i < errand->tasks;
         i++)
        requests[i] = (struct text){bytes->str + i * length, length};
    return inquiry_ask(errand->inquiry, requests, error);
}

static bool take_slices(struct errand *errand, struct builder *found, struct error *error) {
    g_autoptr(GPtrArray) replies = ask(errand, error);
    errand->is_over = true;
    for (unsigned i = 0; replies && i < errand->tasks; i++) {
        struct search_cursor *cursor = &errand->cursors[i];
        struct text reply = reply_text(replies, i);
        if (!text_take_bytes(&reply, cursor, sizeof *cursor))
            return error_set(error, ERROR_IO, "a grid task did not give its targets");
        errand->is_over &= cursor->left == 0;
        errand->is_lost |= cursor->is_lost != 0;
        while (reply.length > 0) {
            if (!packed_take(&errand->view, &reply, error))
                return false;
            append_some_fields(found, &errand->view.batch, errand->fields);
        }
    }
    return replies;
}

bool live_targets_find(const struct run *run, struct live_search search, struct builder *found,
                       struct error *error) {
    const struct node *grid = live_targets_grid(run);
    if (!grid)
        return error_set(error, ERROR_CONFIG, "no grid bolt keeps the live targets");
    struct errand errand = {inquiry_new(run, grid), grid->parallelism, search.cql ? search.cql : "",
                            search.fields};
    bool is_answered;
    do {
        for (unsigned i = 0; i < errand.tasks; i++)
            errand.cursors[i] = (struct search_cursor){GRID_SEARCH,
                                                       search.area,
                                                       search.enough,
                                                       MAX(search.stride, 1),
                                                       found->batch.parts == PART_POINT,
                                                       PASS_START,
                                                       .is_lost = errand.is_lost};
        errand.is_lost = false;
        builder_clear(found);
        do
            is_answered = take_slices(&errand, found, error);
        while (is_answered && !errand.is_over && !errand.is_lost &&
               found->batch.count < search.enough &&
               (!search.enough_bytes || builder_bytes(found) < search.enough_bytes));
    } while (is_answered && errand.is_lost);
    packed_view_destroy(&errand.view);
    inquiry_free(errand.inquiry);
    return is_answered;
}
