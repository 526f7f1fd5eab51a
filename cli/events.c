/* Prints the event log of a data directory. */
#include "cli/command.h"
#include "filter/selection.h"
#include "formats/writers.h"
#include "io/output.h"
#include "store/event_reader.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

enum {
    UNWATCHED_LOOK_MS = 200
};

struct events_options {
    int64_t after, limit;
    struct selection selection;
    bool follows;
};

static bool print_events(const struct events_options *options, struct event_reader *reader,
                         int watch, struct output *output, struct error *error) {
    g_autoptr(GString) lines = g_string_new(NULL);
    uint64_t damaged = 0;
    for (uint64_t left = options->limit ? (uint64_t)options->limit : UINT64_MAX; left > 0;) {
        struct event_run run;
        if (!event_reader_next(reader, left, &run, error))
            return false;
        if (!run.batch && !options->follows)
            break;
        if (!run.batch) {
            poll(&(struct pollfd){watch, POLLIN}, 1, watch < 0 ? UNWATCHED_LOOK_MS : -1);
            event_log_silence(watch);
            continue;
        }
        jsonl_write(lines, run.batch);
        left -= run.batch->count;
        damaged += run.is_damage ? run.missing : 0;
        if (!output_drain(output, lines, error))
            return false;
    }
    return output_finish(output, error) &&
           (damaged == 0 ||
            error_set(error, ERROR_INPUT, "%" PRIu64 " events are damaged", damaged));
}

static bool run(const struct invocation *invocation, struct error *error) {
    const struct events_options *options = invocation->config;
    g_autofree char *folder = event_log_path(invocation->operands[0], NULL);
    struct filter *filter;
    if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
        return error_set(error, ERROR_INPUT, "%s is not a data directory with an event log",
                         invocation->operands[0]);
    if (!selection_compile(&options->selection, &filter, error))
        return false;
    int watch = options->follows ? event_log_watch(invocation->operands[0]) : -1;
    struct event_reader *reader =
        event_reader_new(invocation->operands[0], (uint64_t)options->after, filter);
    struct output *output = output_open("-", error);
    bool succeeded = output && print_events(options, reader, watch, output, error);
    output_free(output);
    event_reader_free(reader);
    filter_free(filter);
    if (watch >= 0)
        close(watch);
    return succeeded;
}

#define AT(member) offsetof(struct events_options, member)

static const struct option_spec options[] = {
    {"after", OPTION_INTEGER, AT(after), .max = INT64_MAX, .placeholder = "N",
     .help = "Start after the event of this number."},
    {"limit", OPTION_INTEGER, AT(limit), .min = 1, .max = INT64_MAX, .placeholder = "N",
     .help = "Print at most so many lines."},
    {"follow", OPTION_FLAG, AT(follows), .help = "Wait for more events."},
    {"selection", OPTION_GROUP, AT(selection), .group = selection_option_table},
    {0},
};

const struct command events_command = {
    .name = "events",
    .operands = "DIR",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Prints the event log of a data directory as JSON lines, also while it is written.",
    .options = options,
    .config_size = sizeof(struct events_options),
    .run = run,
};
