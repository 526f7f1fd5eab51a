#include "layers/kept_answers.h"

#include "core/lock.h"
#include "core/time.h"
#include "layers/view.h"

/* An answer that has lost its cursor still works: its next page skips to its place. */
enum {
    MOST_ANSWERS = 4096,
    MOST_ANSWER_BYTES = 256 << 20,
    MOST_CURSORS = 16,
    MOST_CURSOR_BYTES = 128 << 20,
    MOST_IDLE_MS = 5 * MINUTE_MS,
};

struct cursor *cursor_open(struct layer_view *view, const struct layer_query *query,
                           struct error *error) {
    struct cursor *cursor = g_new(struct cursor, 1);
    *cursor = (struct cursor){*query, query->during ? *query->during : (struct time_span){0}};
    cursor->query.filter = filter_share(query->filter);
    cursor->query.during = query->during ? &cursor->during : NULL;
    cursor->query.feature_ids = (void *)g_strdupv((char **)query->feature_ids);
    cursor->query.order = (void *)g_strdupv((char **)query->order);
    if (!(cursor->scan = layer_scan_open(view, &cursor->query, error)))
        g_clear_pointer(&cursor, cursor_close);
    return cursor;
}

void cursor_close(struct cursor *cursor) {
    if (!cursor)
        return;
    layer_scan_close(cursor->scan);
    filter_free((struct filter *)cursor->query.filter);
    g_strfreev((char **)cursor->query.feature_ids);
    g_strfreev((char **)cursor->query.order);
    g_free(cursor);
}

void answer_loan_clear(struct answer_loan *loan) {
    cursor_close(loan->cursor);
    layer_view_release(loan->view);
    g_free(loan->token);
}

struct answer {
    struct answer_loan own;
    char *digest; /* Of its signature, which may be long. */
    char *place;  /* The digest, and where and for whom its last page ended. */
    int64_t used_ms;
    GList by_use, by_cursor;
};

struct kept_answers {
    GMutex lock;
    GHashTable *by_token, *by_digest, *by_place; /* The last two have the newest of each. */
    GHashTable *holders;      /* How many answers hold each snapshot, so that it counts once. */
    GQueue by_use, by_cursor; /* The longest unused first. */
    size_t answer_bytes, cursor_bytes;
};

struct kept_answers *kept_answers_new(void) {
    struct kept_answers *answers = g_new0(struct kept_answers, 1);
    g_mutex_init(&answers->lock);
    answers->by_token = g_hash_table_new(g_str_hash, g_str_equal);
    answers->by_digest = g_hash_table_new(g_str_hash, g_str_equal);
    answers->by_place = g_hash_table_new(g_str_hash, g_str_equal);
    answers->holders = g_hash_table_new(NULL, NULL);
    return answers;
}

/* One more answer holds the view's snapshot, or one fewer. */
static void count_holder(struct kept_answers *answers, const struct layer_view *view, int change) {
    int before = GPOINTER_TO_INT(g_hash_table_lookup(answers->holders, view->snapshot));
    if (before == 0)
        answers->answer_bytes += layer_view_bytes(view);
    if (before + change > 0) {
        g_hash_table_insert(answers->holders, view->snapshot, GINT_TO_POINTER(before + change));
        return;
    }
    g_hash_table_remove(answers->holders, view->snapshot);
    answers->answer_bytes -= layer_view_bytes(view);
}

static struct cursor *take_cursor(struct kept_answers *answers, struct answer *answer) {
    if (answer->own.cursor) {
        answers->cursor_bytes -= layer_scan_bytes(answer->own.cursor->scan);
        g_queue_unlink(&answers->by_cursor, &answer->by_cursor);
    }
    return g_steal_pointer(&answer->own.cursor);
}

static void unlist(GHashTable *table, const char *key, const struct answer *answer) {
    if (key && g_hash_table_lookup(table, key) == answer)
        g_hash_table_remove(table, key);
}

static void drop(struct kept_answers *answers, struct answer *answer) {
    cursor_close(take_cursor(answers, answer));
    g_queue_unlink(&answers->by_use, &answer->by_use);
    g_hash_table_remove(answers->by_token, answer->own.token);
    unlist(answers->by_digest, answer->digest, answer);
    unlist(answers->by_place, answer->place, answer);
    count_holder(answers, answer->own.view, -1);
    answer_loan_clear(&answer->own);
    g_free(answer->digest);
    g_free(answer->place);
    g_free(answer);
}

void kept_answers_free(struct kept_answers *answers) {
    while (answers->by_use.head)
        drop(answers, answers->by_use.head->data);
    g_hash_table_unref(answers->by_token);
    g_hash_table_unref(answers->by_digest);
    g_hash_table_unref(answers->by_place);
    g_hash_table_unref(answers->holders);
    g_mutex_clear(&answers->lock);
    g_free(answers);
}

static char *digest_of(const struct layer *layer, const char *signature) {
    g_autofree char *both = g_strconcat(layer->name, " ", signature, NULL);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
}

static char *place_of(const char *digest, uint64_t position, const char *asker) {
    return g_strdup_printf("%s %" G_GUINT64_FORMAT " %s", digest, position, asker ? asker : "");
}

/* GDAL and QGIS follow no links, so only this tells two readers of one query apart. */
static void note_end(struct kept_answers *answers, struct answer *answer,
                     const struct answer_loan *loan) {
    unlist(answers->by_place, answer->place, answer);
    g_free(answer->place);
    answer->place = place_of(answer->digest, loan->end, loan->asker);
    g_hash_table_replace(answers->by_place, answer->place, answer);
}

/* The newest stays whatever its size, or a large layer could not be paged at all. */
void kept_answers_add(struct kept_answers *answers, const char *signature,
                      struct answer_loan *loan) {
    struct answer *answer = g_new(struct answer, 1);
    loan->token = g_strdup_printf("%08x%08x%08x", g_random_int(), g_random_int(), g_random_int());
    *answer = (struct answer){{g_strdup(loan->token), layer_view_share(loan->view), loan->total},
                              digest_of(loan->view->layer, signature),
                              NULL,
                              clock_steady_ms(),
                              {answer},
                              {answer}};
    HOLD_LOCK(&answers->lock);
    count_holder(answers, loan->view, 1);
    bool is_shared =
        GPOINTER_TO_INT(g_hash_table_lookup(answers->holders, loan->view->snapshot)) > 1;
    while (answers->by_use.head && (answers->by_use.length >= MOST_ANSWERS ||
                                    (!is_shared && answers->answer_bytes > MOST_ANSWER_BYTES)))
        drop(answers, answers->by_use.head->data);
    g_queue_push_tail_link(&answers->by_use, &answer->by_use);
    g_hash_table_insert(answers->by_token, answer->own.token, answer);
    g_hash_table_replace(answers->by_digest, answer->digest, answer);
    note_end(answers, answer, loan);
}

static void touch(struct kept_answers *answers, struct answer *answer) {
    answer->used_ms = clock_steady_ms();
    g_queue_unlink(&answers->by_use, &answer->by_use);
    g_queue_push_tail_link(&answers->by_use, &answer->by_use);
}

bool kept_answers_lend(struct kept_answers *answers, const struct layer *layer, const char *token,
                       const char *signature, struct answer_loan *loan) {
    g_autofree char *digest = digest_of(layer, signature);
    g_autofree char *place = place_of(digest, loan->start, loan->asker);
    HOLD_LOCK(&answers->lock);
    struct answer *answer = token ? g_hash_table_lookup(answers->by_token, token)
                                  : g_hash_table_lookup(answers->by_place, place);
    if (!answer && !token)
        answer = g_hash_table_lookup(answers->by_digest, digest);
    if (!answer || strcmp(answer->digest, digest) != 0)
        return false;
    touch(answers, answer);
    note_end(answers, answer, loan);
    loan->token = g_strdup(answer->own.token);
    loan->view = layer_view_share(answer->own.view);
    loan->total = answer->own.total;
    loan->cursor = take_cursor(answers, answer);
    return true;
}

void kept_answers_take_back(struct kept_answers *answers, struct answer_loan *loan) {
    HOLD_LOCK(&answers->lock);
    struct answer *answer = g_hash_table_lookup(answers->by_token, loan->token);
    if (!answer)
        return;
    touch(answers, answer);
    answer->own.total = MIN(answer->own.total, loan->total);
    if (!loan->cursor)
        return;
    cursor_close(take_cursor(answers, answer));
    answers->cursor_bytes += layer_scan_bytes(loan->cursor->scan);
    while (answers->by_cursor.head &&
           (answers->by_cursor.length >= MOST_CURSORS || answers->cursor_bytes > MOST_CURSOR_BYTES))
        cursor_close(take_cursor(answers, answers->by_cursor.head->data));
    answer->own.cursor = g_steal_pointer(&loan->cursor);
    g_queue_push_tail_link(&answers->by_cursor, &answer->by_cursor);
}

void kept_answers_forget(struct kept_answers *answers, const char *token) {
    HOLD_LOCK(&answers->lock);
    struct answer *answer = g_hash_table_lookup(answers->by_token, token);
    if (answer)
        drop(answers, answer);
}

/* It never waits, since the server's own thread calls it. */
void kept_answers_tidy(struct kept_answers *answers, int64_t now_ms) {
    if (!g_mutex_trylock(&answers->lock))
        return;
    for (struct answer *oldest;
         (oldest = g_queue_peek_head(&answers->by_use)) && now_ms - oldest->used_ms > MOST_IDLE_MS;)
        drop(answers, oldest);
    g_mutex_unlock(&answers->lock);
}
