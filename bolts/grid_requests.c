#include "bolts/grid_requests.h"

#include "topology/inquiry.h"

bool grid_gather(const struct run *run, const struct node *grid, const struct grid_request *request,
                 GArray *cells, int64_t *peak, struct error *error) {
    g_autoptr(GPtrArray) replies = inquire(run, grid, BYTES_OF(*request), error);
    int64_t peaks = 0;
    for (guint i = 0; replies && i < replies->len; i++) {
        struct text reply = reply_text(replies, i);
        const struct grid_reply *header = (const void *)reply.bytes;
        const struct pair *pairs;
        size_t count = pairs_after(reply, sizeof *header, &pairs);
        g_array_append_vals(cells, pairs, (guint)count);
        if (request->wants_peak)
            peaks += header->peaks[request->measure][cell_level(request->first)];
    }
    if (peak)
        *peak = peaks;
    return replies != NULL;
}
