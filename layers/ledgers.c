#include "layers/ledgers.h"

#include "core/lock.h"
#include "core/time.h"
#include "layers/ledger_keeper.h"

#include <time.h>

enum {
    MOST_LEDGERS = 1024,
    IDLE_MS = DAY_MS,
    LEAST_REST_US = 50000,
    /* Changes pile up during a rest, and so lengthen the next. That runs away once a rest brings in
     * more than the work before it cleared, so work that holds nobody up earns only a short one. */
    REST_PER_WORK = 7,
    /* Time spent waiting is the grid's work, or shows that the cores are busy. It counts only so
     * far, because it may also be a wait for a task to recover. */
    REST_PER_WAIT = 14,
    MOST_WAIT_PER_WORK = 3,
};

/* All clients of a ledger share one hold. */
struct ledger_hold {
    struct ledgers *ledgers;

    /* Under the lock of them all. */
    size_t clients;
    int64_t used_ms;
    struct ledger *ledger; /* NULL if the last try failed. */
    struct error failure;

    GMutex keeper_lock;
    struct ledger_keeper *keeper;
    int64_t tried_us; /* When the last try began. */
    int64_t due_us;   /* Of the next for pushes. */
};

struct ledgers {
    size_t most_bytes;
    GMutex lock;
    GHashTable *holds; /* By layer and filter. */
};

static void free_hold(void *pointer) {
    struct ledger_hold *hold = pointer;
    ledger_release(hold->ledger);
    ledger_keeper_free(hold->keeper);
    g_mutex_clear(&hold->keeper_lock);
    g_free(hold);
}

struct ledgers *ledgers_new(size_t most_bytes) {
    struct ledgers *ledgers = g_new(struct ledgers, 1);
    *ledgers = (struct ledgers){
        most_bytes, .holds = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_hold)};
    g_mutex_init(&ledgers->lock);
    return ledgers;
}

void ledgers_free(struct ledgers *ledgers) {
    g_hash_table_unref(ledgers->holds);
    g_mutex_clear(&ledgers->lock);
    g_free(ledgers);
}

/* The one that has been idle longest, if that is since before the time. */
static bool drop_idlest(struct ledgers *ledgers, int64_t before_ms) {
    GHashTableIter each;
    const struct ledger_hold *hold;
    const char *name, *idlest = NULL;
    for (g_hash_table_iter_init(&each, ledgers->holds);
         g_hash_table_iter_next(&each, (void **)&name, (void **)&hold);)
        if (hold->clients == 0 && hold->used_ms < before_ms) {
            before_ms = hold->used_ms;
            idlest = name;
        }
    return idlest && g_hash_table_remove(ledgers->holds, idlest);
}

static bool drop_any_idle(void *pointer) {
    struct ledgers *ledgers = pointer;
    HOLD_LOCK(&ledgers->lock);
    return drop_idlest(ledgers, INT64_MAX);
}

/* Half the memory is kept free of idle ones, for new ones and for changes. */
static bool is_crowded(const struct ledgers *ledgers) {
    return g_hash_table_size(ledgers->holds) >= MOST_LEDGERS ||
           ledgers_bytes() > ledgers->most_bytes / 2;
}

void ledgers_tidy(struct ledgers *ledgers) {
    if (!g_mutex_trylock(&ledgers->lock))
        return;
    drop_idlest(ledgers, clock_steady_ms() - IDLE_MS);
    g_mutex_unlock(&ledgers->lock);
}

struct ledger_hold *ledger_hold_open(struct ledgers *ledgers, const struct layer *layer,
                                     const char *filter_text, struct error *error) {
    struct filter *filter = filter_text ? filter_parse(text_of(filter_text), error) : NULL;
    if (filter_text && !filter) {
        error_prefix(error, "filter");
        return NULL;
    }
    g_autofree char *name = g_strconcat(layer->name, "\n", filter_text, NULL);
    HOLD_LOCK(&ledgers->lock);
    struct ledger_hold *hold = g_hash_table_lookup(ledgers->holds, name);
    while (!hold && is_crowded(ledgers) && drop_idlest(ledgers, INT64_MAX))
        ;
    if (!hold && g_hash_table_size(ledgers->holds) < MOST_LEDGERS) {
        struct ledger_budget budget = {ledgers->most_bytes, ledgers, drop_any_idle};
        hold = g_new(struct ledger_hold, 1);
        *hold = (struct ledger_hold){
            ledgers, .keeper = ledger_keeper_new(layer, g_steal_pointer(&filter), budget)};
        g_mutex_init(&hold->keeper_lock);
        g_hash_table_insert(ledgers->holds, g_steal_pointer(&name), hold);
    }
    filter_free(filter);
    if (hold)
        hold->clients++;
    else
        error_set(error, ERROR_UNAVAILABLE, "%d layers and filters are being synced already",
                  MOST_LEDGERS);
    return hold;
}

void ledger_hold_close(struct ledger_hold *hold) {
    if (!hold)
        return;
    HOLD_LOCK(&hold->ledgers->lock);
    hold->clients--;
    hold->used_ms = clock_steady_ms();
}

static int64_t thread_time_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

/* With the keeper's lock. */
static void refresh(struct ledger_hold *hold) {
    struct error failure = {0};
    hold->tried_us = g_get_monotonic_time();
    struct ledger *ledger = ledger_keeper_refresh(hold->keeper, &failure);
    G_GNUC_UNUSED g_autoptr(shared_ledger) old = hold->ledger; /* Released after the lock. */
    HOLD_LOCK(&hold->ledgers->lock);
    while (ledgers_bytes() > hold->ledgers->most_bytes / 2 && drop_idlest(hold->ledgers, INT64_MAX))
        ;
    hold->ledger = ledger ? ledger_share(ledger) : NULL;
    hold->failure = failure;
}

/* With the keeper's lock. A comparison earns no rest, or pushes would pause after a first copy. */
static void refresh_and_rest(struct ledger_hold *hold) {
    int64_t started_us = thread_time_us();
    refresh(hold);
    int64_t now_us = g_get_monotonic_time(), worked_us = thread_time_us() - started_us,
            waited_us = MIN(now_us - hold->tried_us - worked_us, MOST_WAIT_PER_WORK * worked_us);
    hold->due_us =
        now_us + MAX(LEAST_REST_US, REST_PER_WORK * worked_us + REST_PER_WAIT * waited_us);
}

static struct ledger *outcome(struct ledger_hold *hold, struct error *error) {
    HOLD_LOCK(&hold->ledgers->lock);
    if (!hold->ledger)
        *error = hold->failure;
    return hold->ledger ? ledger_share(hold->ledger) : NULL;
}

struct ledger *ledger_hold_fresh(struct ledger_hold *hold, struct error *error) {
    int64_t asked_us = g_get_monotonic_time();
    HOLD_LOCK(&hold->keeper_lock);
    /* All who were waiting when a try began share its outcome. */
    if (hold->tried_us <= asked_us)
        refresh(hold);
    return outcome(hold, error);
}

struct ledger *ledger_hold_recent(struct ledger_hold *hold, struct error *error) {
    if (g_mutex_trylock(&hold->keeper_lock)) {
        if (g_get_monotonic_time() >= hold->due_us)
            refresh_and_rest(hold);
        g_mutex_unlock(&hold->keeper_lock);
    }
    return outcome(hold, error);
}
