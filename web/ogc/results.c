#include "web/ogc/results.h"

#include "core/lock.h"
#include "core/time.h"

#include <stdlib.h>

enum {
    KEEP_MS = 10 * MINUTE_MS,
    MOST_KEPT = 1024,
    MOST_KEPT_BYTES = 4 * MOST_RESULT_BYTES,
};

struct result {
    char *id;
    const char *type;
    GString *bytes;
    int64_t until_ms;
};

static GMutex lock;
static GQueue kept; /* Oldest first. A process has one server. */
static size_t kept_bytes;

char *results_new_link(const char *url) {
    guint64 id[2];
    arc4random_buf(id, sizeof id);
    return g_strdup_printf("%sservice=WPS&request=" RESULTS_OPERATION "&id=%016" G_GINT64_MODIFIER
                           "x%016" G_GINT64_MODIFIER "x",
                           url, id[0], id[1]);
}

static void drop_old(void) {
    for (struct result *oldest; (oldest = g_queue_peek_head(&kept)) &&
                                (kept.length > MOST_KEPT || kept_bytes > MOST_KEPT_BYTES ||
                                 oldest->until_ms < clock_steady_ms());) {
        kept_bytes -= oldest->bytes->len;
        g_string_free(oldest->bytes, TRUE);
        g_free(oldest->id);
        g_free(g_queue_pop_head(&kept));
    }
}

void results_keep(const char *link, const char *type, struct text bytes) {
    struct result result = {g_strdup(strrchr(link, '=') + 1), type,
                            g_string_new_len(bytes.bytes, (gssize)bytes.length),
                            clock_steady_ms() + KEEP_MS};
    HOLD_LOCK(&lock);
    g_queue_push_tail(&kept, g_memdup2(&result, sizeof result));
    kept_bytes += bytes.length;
    drop_old();
}

bool results_get(struct ows_call *call) {
    const char *id;
    if (!ows_require(call, "id", &id))
        return false;
    HOLD_LOCK(&lock);
    drop_old();
    for (const GList *link = kept.head; link; link = link->next) {
        const struct result *result = link->data;
        if (strcmp(result->id, id) == 0) {
            call->response->content_type = result->type;
            buffer_append(call->response->body, buffer_text(result->bytes));
            return true;
        }
    }
    return ows_fail(call, "NotFound", "id", "that result is no longer kept; execute it again");
}
