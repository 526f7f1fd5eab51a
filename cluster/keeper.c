#include "cluster/keeper.h"

#include "cluster/allotment.h"
#include "cluster/shared_zones.h"
#include "core/lock.h"
#include "core/time.h"
#include "store/vault.h"

enum {
    VISIT_INTERVAL_MS = 200,
    COPY_INTERVAL_MS = 100,
    /* So that nodes which start together, or come back to Redis together, all count. */
    SETTLE_MS = 1000,
    VACANCY_PATIENCE_MS = 2000, /* Then any node takes a share that its own has not. */
};

struct errand {
    struct keeper *keeper;
    GThread *thread;
    unsigned share; /* Whose lease it keeps, if that is its work. */
    bool is_failing;
};

struct keeper {
    const struct house *house;
    GMutex lock;
    char *holders[MOST_CLUSTER_SHARES];
    unsigned failing; /* Threads. */
    struct errand errands[MOST_CLUSTER_SHARES + 2];
    unsigned errand_count;
};

char *keeper_holder(struct keeper *keeper, unsigned share) {
    HOLD_LOCK(&keeper->lock);
    return g_strdup(keeper->holders[share] ? keeper->holders[share] : "");
}

static bool rest(const struct keeper *keeper, int64_t ms) {
    g_usleep((gulong)ms * 1000);
    return !board_is_stopping(keeper->house->run->board);
}

static void give_up(const struct keeper *keeper, const struct error *error) {
    const struct run *run = keeper->house->run;
    static atomic_flag has_given_up;
    if (!atomic_flag_test_and_set(&has_given_up))
        board_post_failure(run->board, link_slot(run->topology), error);
}

/* `failure` is NULL if Redis has answered. The threads say each change once between them. */
static void note_outcome(struct errand *self, const struct error *failure) {
    struct keeper *keeper = self->keeper;
    if (self->is_failing == (failure != NULL))
        return;
    HOLD_LOCK(&keeper->lock);
    if ((self->is_failing = failure != NULL) && keeper->failing++ == 0)
        log_line("%s; trying again", failure->message);
    if (!failure && --keeper->failing == 0)
        log_line("all of the cluster's state is in reach again");
}

static int index_among(char *const *nodes, const char *name) {
    for (int i = 0; name && nodes[i]; i++)
        if (strcmp(nodes[i], name) == 0)
            return i;
    return NO_NODE;
}

/* Notes the holder, and says whether the share should be this node's. */
static bool is_allotted(struct keeper *keeper, unsigned share, const struct visit *visit) {
    const struct house *house = keeper->house;
    unsigned partitions = house->run->topology->partition_count,
             nodes = g_strv_length(visit->nodes);
    int holders[MOST_CLUSTER_SHARES] = {0}, wanted[MOST_CLUSTER_SHARES] = {0};
    HOLD_LOCK(&keeper->lock);
    g_free(keeper->holders[share]);
    keeper->holders[share] = g_strdup(visit->holder);
    for (unsigned i = 0; i < house->share_count; i++)
        holders[i] = index_among(visit->nodes, keeper->holders[i]);
    if (nodes == 0)
        return false;
    allot(nodes, partitions, holders, wanted);
    wanted[partitions] = holders[partitions] == NO_NODE ? (int)nodes - 1 : holders[partitions];
    return wanted[share] == index_among(visit->nodes, house->name);
}

/* For how long something has been so. */
static int64_t spell_ms(int64_t *since_ms, bool is_so) {
    *since_ms = !is_so ? 0 : *since_ms ? *since_ms : clock_steady_ms();
    return is_so ? clock_steady_ms() - *since_ms : -1;
}

struct vigil {
    int64_t admitted_ms, refused_ms, vacant_ms, misplaced_ms, set_back_ms;
    uint64_t highest_epoch;
    bool was_ever_admitted;
};

/* Returns whether to take the lease. */
static bool weigh(struct errand *self, struct vigil *vigil, const struct visit *visit) {
    const struct house *house = self->keeper->house;
    struct seat *seat = &house->seats->of[self->share];
    struct error error;
    vigil->was_ever_admitted |= !visit->is_refused;
    if (spell_ms(&vigil->refused_ms, !vigil->was_ever_admitted) > LEASE_MS + SETTLE_MS) {
        error_set(&error, ERROR_CONFIG,
                  "the nodes that share %s have another release, key, topology, options or files; "
                  "give all the same command",
                  house->queue->label);
        give_up(self->keeper, &error);
    }
    bool is_mine = is_allotted(self->keeper, self->share, visit),
         is_settled =
             spell_ms(&vigil->admitted_ms, !visit->is_refused && !visit->is_first) >= SETTLE_MS;
    int64_t vacant_ms = spell_ms(&vigil->vacant_ms, is_settled && !*visit->holder);
    if (spell_ms(&vigil->misplaced_ms, seat->epoch && !is_mine) >= SETTLE_MS)
        seat->leaving_epoch = seat->epoch;
    /* A holder that Redis has forgotten has the only copy, and gets a lease's time to show up. */
    vigil->highest_epoch = MAX(vigil->highest_epoch, visit->last_epoch);
    int64_t set_back_ms = spell_ms(&vigil->set_back_ms, visit->last_epoch < vigil->highest_epoch);
    return vacant_ms >= (is_mine ? 0 : VACANCY_PATIENCE_MS) &&
           (set_back_ms < 0 || set_back_ms >= LEASE_MS);
}

static void *keep_share(void *pointer) {
    struct errand *self = pointer;
    const struct house *house = self->keeper->house;
    struct seat *seat = &house->seats->of[self->share];
    struct locker *locker = house_locker(house, self->share);
    struct vigil vigil = {0};
    for (bool takes = false, goes_on = true; goes_on;) {
        struct lease lease = {house->name, seat->epoch};
        bool is_in_use = lease.epoch && lease.epoch != seat->vacated_epoch;
        enum wish wish = is_in_use                  ? WISH_STAY
                         : house->seats->is_leaving ? WISH_LEAVE
                         : takes                    ? WISH_TAKE
                                                    : WISH_GIVE;
        struct visit visit = {0};
        struct error error;
        int64_t asked_ms = clock_steady_ms();
        bool has_answer = locker_visit(locker, &lease, house->fingerprint, wish, &visit, &error);
        if (!has_answer && error.kind != ERROR_UNAVAILABLE && !vigil.was_ever_admitted)
            give_up(self->keeper, &error);
        note_outcome(self, has_answer ? NULL : &error);
        if (has_answer) {
            seat->sure_until_ms = asked_ms + LEASE_MS;
            if (atomic_exchange(&seat->epoch, lease.epoch) != lease.epoch)
                bell_ring(board_supervisor_bell(house->run->board));
        }
        vigil.admitted_ms = has_answer ? vigil.admitted_ms : 0;
        takes = has_answer && weigh(self, &vigil, &visit);
        visit_clear(&visit);
        goes_on = rest(self->keeper, takes ? 1 : VISIT_INTERVAL_MS);
    }
    locker_free(locker);
    return NULL;
}

static void *keep_events(void *pointer) {
    struct errand *self = pointer;
    const struct house *house = self->keeper->house;
    struct vault *vault = vault_new(locker_of_events(house->queue), NULL);
    do {
        struct error error;
        bool is_copied = vault_copy_out(vault, house->run->data_folder, "events/", true, &error);
        note_outcome(self, is_copied ? NULL : &error);
    } while (rest(self->keeper, COPY_INTERVAL_MS));
    vault_free(vault);
    return NULL;
}

static void *keep_zones(void *pointer) {
    struct errand *self = pointer;
    const struct house *house = self->keeper->house;
    struct shared_zones *zones = shared_zones_new(house->run, house->queue);
    do {
        struct error error;
        note_outcome(self, shared_zones_follow(zones, &error) ? NULL : &error);
    } while (rest(self->keeper, COPY_INTERVAL_MS));
    shared_zones_free(zones);
    return NULL;
}

static void start_errand(struct keeper *keeper, GThreadFunc work, unsigned share) {
    struct errand *errand = &keeper->errands[keeper->errand_count++];
    *errand = (struct errand){keeper, .share = share};
    errand->thread = g_thread_new("keeper", work, errand);
}

struct keeper *keeper_start(const struct house *house) {
    struct keeper *keeper = g_new0(struct keeper, 1);
    keeper->house = house;
    g_mutex_init(&keeper->lock);
    for (unsigned share = 0; share < house->share_count; share++)
        start_errand(keeper, keep_share, share);
    EACH_NODE (node, house->run->topology) {
        if (node->traits.logs_events)
            start_errand(keeper, keep_events, 0);
        if (node->facts.takes_edits)
            start_errand(keeper, keep_zones, 0);
    }
    return keeper;
}

void keeper_join(struct keeper *keeper) {
    for (unsigned i = 0; i < keeper->errand_count; i++)
        g_thread_join(keeper->errands[i].thread);
    for (unsigned share = 0; share < MOST_CLUSTER_SHARES; share++)
        g_free(keeper->holders[share]);
    g_mutex_clear(&keeper->lock);
    g_free(keeper);
}
