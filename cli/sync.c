#include "cli/command.h"
#include "core/time.h"
#include "formats/change_text.h"
#include "include/updraft_sync.h"
#include "io/output.h"

#include <inttypes.h>
#include <signal.h>

enum {
    PRINT_BYTES = 256 << 10
};

struct sync_options {
    struct updraft_sync_options sync;
    bool prints_changes;
};

struct printer {
    const char *layer;
    struct output *output;
    GString *lines;
    uint64_t number;
    struct error failure;
};

static struct updraft_sync *_Atomic running;

static void stop(int signal_number) {
    (void)signal_number;
    if (running)
        updraft_sync_stop(running);
}

static void print_lines(struct printer *printer) {
    if (printer->failure.kind || !output_drain(printer->output, printer->lines, &printer->failure))
        stop(0);
}

static void print_change(void *pointer, const struct updraft_change *change) {
    struct printer *printer = pointer;
    change_write_line(
        printer->lines, ++printer->number,
        &(struct spelled_change){(enum change_kind)change->kind, change->id, change->feature});
    if (printer->lines->len > PRINT_BYTES)
        print_lines(printer);
}

static void print_report(void *pointer, const struct updraft_sync_report *report) {
    struct printer *printer = pointer;
    g_autofree char *how = report->was_pushed
                               ? g_strdup("by push")
                               : g_strdup_printf("in %" PRIu64 " round trip%s", report->round_trips,
                                                 report->round_trips == 1 ? "" : "s");
    print_lines(printer);
    log_line("%s: inserted %" PRIu64 ", updated %" PRIu64 ", deleted %" PRIu64 "; %" PRIu64
             " features verified; sent %" PRIu64 " bytes, received %" PRIu64 " bytes, %s",
             printer->layer, report->inserted, report->updated, report->deleted, report->features,
             report->sent_bytes, report->received_bytes, how);
}

static void print_trouble(void *printer, const char *message) {
    log_line("%s: %s; comparing again", ((struct printer *)printer)->layer, message);
}

static bool run(const struct invocation *invocation, struct error *error) {
    struct sync_options *options = invocation->config;
    g_autoptr(GString) lines = g_string_new(NULL);
    struct printer printer = {options->sync.layer, output_open("-", error), lines};
    if (!printer.output)
        return false;
    options->sync.url = invocation->operands[0];
    options->sync.token = g_getenv("UPDRAFT_READ_TOKEN");
    struct updraft_sync *sync = updraft_sync_new(
        &options->sync,
        &(struct updraft_sync_listener){&printer, options->prints_changes ? print_change : NULL,
                                        print_report, print_trouble});
    running = sync;
    struct sigaction action = {.sa_handler = stop, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    enum updraft_sync_result result = updraft_sync_run(sync);
    running = NULL;
    *error = printer.failure;
    if (result != UPDRAFT_SYNC_DONE)
        error_set(error, result == UPDRAFT_SYNC_MISUSED ? ERROR_CONFIG : ERROR_IO, "%s",
                  updraft_sync_error(sync));
    updraft_sync_free(sync);
    output_free(printer.output);
    return !error->kind;
}

#define AT(member) offsetof(struct sync_options, member)

static const struct option_spec options[] = {
    {"layer", OPTION_TEXT, AT(sync.layer), .placeholder = "NAME", .required = true,
     .help = "The layer to copy, such as targets, zones or events."},
    {"to", OPTION_TEXT, AT(sync.folder), .placeholder = "DIR", .required = true,
     .help = "The copy's folder. Other commands take it as an input."},
    {"filter", OPTION_TEXT, AT(sync.filter), .placeholder = "CQL",
     .help = "Copy only the features that meet this."},
    {"follow", OPTION_FLAG, AT(sync.follows), .help = "Go on, and take changes as they happen."},
    {"check_every", OPTION_CUSTOM, AT(sync.check_every_ms), .parse = duration_parse,
     .placeholder = "SECONDS|never", .default_text = "60",
     .help = "While following, how often to check the copy on disk and compare it anew."},
    {"no_push", OPTION_FLAG, AT(sync.declines_push),
     .help = "While following, take changes only at those checks."},
    {"changes", OPTION_FLAG, AT(prints_changes), .help = "Print each change as a line of JSON."},
    {0},
};

const struct command sync_command = {
    .name = "sync",
    .operands = "URL",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Makes or mends a verified copy of a server's layer, moving only what differs.",
    .options = options,
    .config_size = sizeof(struct sync_options),
    .run = run,
};
