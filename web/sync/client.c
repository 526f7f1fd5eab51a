/* The calls of updraft_sync.h: it holds one conversation after another, and stores what each
 * verifies. */
#include "core/time.h"
#include "formats/change_text.h"
#include "replica/copy.h"

#include "web/sync/conversation.h"

#include <stdatomic.h>

enum {
    DEFAULT_CHECK_MS = MINUTE_MS,
    MOST_FRUITLESS_TRIES = 6, /* In a row, unless it follows. */
    FIRST_DELAY_MS = 50,
    LONGEST_DELAY_MS = 10 * SECOND_MS,
    NAP_US = 20000,
};

_Static_assert((int)UPDRAFT_UPDATE == CHANGE_UPDATE && (int)UPDRAFT_DELETE == CHANGE_DELETE,
               "the two lists of kinds are alike");

struct updraft_sync {
    struct updraft_sync_options options;
    struct updraft_sync_listener listener;
    atomic_bool is_stopped;
    struct error error, last_trouble;

    struct copy_writer writer;
    struct draft *draft;
    struct parcel *parcel; /* Or NULL. It is for a first copy that nobody needs as a ledger. */
    struct ledger *told;   /* What the listener knows of. */
    struct updraft_sync_report report; /* So far. */
    bool was_answered, was_verified;
    unsigned fruitless_tries;
    int64_t check_due_ms, file_check_due_ms;
};

struct updraft_sync *updraft_sync_new(const struct updraft_sync_options *options,
                                      const struct updraft_sync_listener *listener) {
    struct updraft_sync *sync = g_new(struct updraft_sync, 1);
    *sync =
        (struct updraft_sync){*options, listener ? *listener : (struct updraft_sync_listener){0}};
    if (sync->options.check_every_ms <= 0)
        sync->options.check_every_ms = DEFAULT_CHECK_MS;
    sync->options.check_every_ms = MIN(sync->options.check_every_ms, DURATION_FOREVER_MS);
    return sync;
}

void updraft_sync_free(struct updraft_sync *sync) {
    g_free(sync);
}

void updraft_sync_stop(struct updraft_sync *sync) {
    sync->is_stopped = true;
}

const char *updraft_sync_error(const struct updraft_sync *sync) {
    return sync->error.message;
}

/* An outage is told of once. */
static void tell_trouble(struct updraft_sync *sync, const struct error *trouble) {
    if (sync->listener.on_trouble && strcmp(trouble->message, sync->last_trouble.message) != 0)
        sync->listener.on_trouble(sync->listener.context, trouble->message);
    sync->last_trouble = *trouble;
}

static void tell_change(void *pointer, const struct spelled_change *change) {
    const struct updraft_sync_listener *listener = pointer;
    listener->on_change(listener->context,
                        &(struct updraft_change){(enum updraft_change_kind)change->kind, change->id,
                                                 change->feature});
}

static void tell_report(struct updraft_sync *sync, struct root root) {
    sync->report.features = root.count;
    if (sync->listener.on_report)
        sync->listener.on_report(sync->listener.context, &sync->report);
    sync->report = (struct updraft_sync_report){0};
}

static bool tell_round(struct updraft_sync *sync, struct error *error) {
    const struct copy *copy = &sync->writer.copy;
    struct updraft_sync_report *report = &sync->report;
    struct ledger_difference counted = {{sync->told}, {copy->ledger}}, spelled = counted;
    for (struct change change; ledger_difference_next(&counted, &change);)
        ++*(uint64_t *[]){&report->inserted, &report->updated,
                          &report->deleted}[change_kind_of(change)];
    if (report->was_pushed && report->inserted + report->updated + report->deleted == 0)
        return true;
    for (bool has_ended = !sync->listener.on_change; !has_ended;)
        if (!changes_spell(&spelled, &copy->about, tell_change, &sync->listener, &has_ended, error))
            return false;
    tell_report(sync, ledger_root(copy->ledger));
    ledger_release(sync->told);
    sync->told = ledger_share(copy->ledger);
    return true;
}

static bool store_and_tell(struct updraft_sync *sync, const struct layer_about *about) {
    if (!sync->parcel)
        return copy_writer_store(&sync->writer, about, draft_ledger(sync->draft), &sync->error) &&
               tell_round(sync, &sync->error);
    if (!copy_writer_store_parcel(&sync->writer, about, sync->parcel, &sync->error))
        return false;
    sync->report.inserted = sync->parcel->root.count;
    tell_report(sync, sync->parcel->root);
    return true;
}

static bool keep(struct updraft_sync *sync, struct conversation *conversation) {
    const struct conversation_facts *facts = conversation_facts(conversation);
    sync->report.was_pushed = facts->commits > 1;
    conversation_account(conversation, &sync->report);
    if (!store_and_tell(sync, &facts->about))
        return false;
    sync->was_verified = true;
    sync->last_trouble = (struct error){0};
    if (facts->commits == 1)
        sync->check_due_ms = clock_steady_ms() + sync->options.check_every_ms;
    return true;
}

/* Until the next comparison is due, or for one that gets no pushes until it has been verified.
 * False if it ends otherwise: with a `trouble` that another try may mend, or with the sync's error.
 */
static bool converse(struct updraft_sync *sync, struct error *trouble) {
    struct conversation *conversation =
        conversation_open(&sync->options, sync->draft, &sync->parcel, &sync->error);
    if (!conversation)
        return false;
    const struct conversation_facts *facts = conversation_facts(conversation);
    bool gets_pushes = sync->options.follows && !sync->options.declines_push, is_well = true;
    for (bool is_verified;
         is_well && !sync->is_stopped &&
         (facts->commits == 0 || (gets_pushes && clock_steady_ms() < sync->check_due_ms));)
        is_well = conversation_step(conversation, &is_verified, trouble) &&
                  (!is_verified || keep(sync, conversation));
    bool has_gained = facts->commits > 0 || (facts->changes > 0 && facts->has_broken);
    sync->fruitless_tries = has_gained ? 0 : sync->fruitless_tries + 1;
    conversation_account(conversation, &sync->report);
    sync->was_answered |= sync->report.received_bytes > 0;
    conversation_close(conversation);
    return is_well;
}

static void sleep_until(const struct updraft_sync *sync, int64_t due_ms) {
    while (!sync->is_stopped && clock_steady_ms() < due_ms)
        g_usleep(NAP_US);
}

static bool is_worth_another_try(const struct updraft_sync *sync, const struct error *trouble) {
    if (sync->options.follows)
        return trouble->kind != ERROR_CONFIG || sync->was_verified;
    return trouble->kind == ERROR_UNAVAILABLE && sync->was_answered &&
           sync->fruitless_tries < MOST_FRUITLESS_TRIES;
}

static void name_server(const struct updraft_sync *sync, struct error *error) {
    error_prefix(error, "%.*s", (int)strcspn(sync->options.url, "?"), sync->options.url);
}

static void note_file_check(struct updraft_sync *sync) {
    sync->file_check_due_ms = clock_steady_ms() + sync->options.check_every_ms;
    if (sync->writer.damage.kind)
        tell_trouble(sync, &sync->writer.damage);
}

/* It has a time of its own, since on a poor link the periodic comparison may never be due. */
static void check_file(struct updraft_sync *sync) {
    if (!sync->was_verified || sync->writer.damage.kind ||
        clock_steady_ms() < sync->file_check_due_ms)
        return;
    copy_writer_check(&sync->writer);
    note_file_check(sync);
}

static bool run_rounds(struct updraft_sync *sync) {
    note_file_check(sync);
    while (!sync->is_stopped) {
        struct error trouble = {0};
        check_file(sync);
        if (converse(sync, &trouble)) {
            if (!sync->options.follows)
                break;
            sleep_until(sync, sync->check_due_ms);
            continue;
        }
        if (!trouble.kind)
            return false;
        name_server(sync, &trouble);
        if (!is_worth_another_try(sync, &trouble))
            return error_set(&sync->error, trouble.kind, "%s", trouble.message);
        tell_trouble(sync, &trouble);
        parcel_unpack(&sync->parcel, sync->draft);
        int delay_ms = MIN(FIRST_DELAY_MS << MIN(sync->fruitless_tries, 10), LONGEST_DELAY_MS);
        sleep_until(sync, clock_steady_ms() + g_random_int_range(delay_ms / 2, delay_ms));
    }
    return sync->was_verified || sync->options.follows ||
           error_set(&sync->error, ERROR_IO, "stopped; %s is as it was", sync->options.folder);
}

static bool open_copy(struct updraft_sync *sync) {
    const struct updraft_sync_options *options = &sync->options;
    if (!options->url || !options->layer || !options->folder)
        return error_set(&sync->error, ERROR_CONFIG, "it needs a url, a layer and a folder");
    if (folder_holds_data(options->folder))
        return error_set(&sync->error, ERROR_CONFIG,
                         "%s is a data directory; give the copy a folder of its own",
                         options->folder);
    if (!copy_writer_open(&sync->writer, options->folder, &sync->error))
        return false;
    const char *held = sync->writer.copy.about.name;
    return !*held || strcmp(held, options->layer) == 0 ||
           error_set(&sync->error, ERROR_CONFIG,
                     "%s holds a copy of the layer %s; give this one a folder of its own",
                     options->folder, held);
}

enum updraft_sync_result updraft_sync_run(struct updraft_sync *sync) {
    bool is_done = open_copy(sync);
    if (is_done) {
        sync->error = (struct error){0};
        sync->draft = draft_new(sync->writer.copy.ledger);
        sync->told =
            sync->options.tells_all ? ledger_new() : ledger_share(sync->writer.copy.ledger);
        if (!*sync->writer.copy.about.name && ledger_root(sync->writer.copy.ledger).count == 0 &&
            !sync->options.follows && !sync->listener.on_change)
            sync->parcel = parcel_new();
        is_done = run_rounds(sync);
    }
    ledger_release(sync->told);
    parcel_free(sync->parcel);
    draft_free(sync->draft);
    copy_writer_close(&sync->writer);
    return is_done                            ? UPDRAFT_SYNC_DONE
           : sync->error.kind == ERROR_CONFIG ? UPDRAFT_SYNC_MISUSED
                                              : UPDRAFT_SYNC_FAILED;
}
