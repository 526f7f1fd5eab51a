/* The commands that look after a history. */
#include "store/upkeep.h"
#include "cli/command.h"
#include "store/compaction.h"

#include <inttypes.h>
#include <stdio.h>

struct upkeep_options {
    bool discards;
    const char *to;
    struct retention retention;
};

static bool print_census(const struct history_census *census, struct error *error) {
    return (printf("%" PRIu64 " reports in %" PRIu64 " segments, %" PRIu64
                   " bytes, %.2f bytes a report\n",
                   census->rows, census->segments, census->bytes,
                   census->rows ? (double)census->bytes / (double)census->rows : 0) > 0 &&
            fflush(stdout) == 0) ||
           error_from_errno(error, "cannot write standard output");
}

static bool verify(const struct command *command, void *pointer, const char *const *operands,
                   struct error *error) {
    const struct upkeep_options *options = pointer;
    struct history_census census;
    (void)command;
    if (!history_verify(operands[0], options->discards, &census, error) ||
        !print_census(&census, error))
        return false;
    if (census.damaged_segments > 0 && options->discards)
        log_line("discarded %" PRIu64 " damaged segments, with %" PRIu64 " reports",
                 census.damaged_segments, census.damaged_rows);
    return census.damaged_segments == 0 || options->discards ||
           error_set(error, ERROR_INPUT,
                     "%" PRIu64 " segments with %" PRIu64
                     " reports are damaged; copy them from a backup, or give them up with "
                     "--discard-damaged",
                     census.damaged_segments, census.damaged_rows);
}

static bool back_up(const struct command *command, void *options, const char *const *operands,
                    struct error *error) {
    struct history_census census;
    (void)command;
    return history_back_up(operands[0], ((const struct upkeep_options *)options)->to, &census,
                           error) &&
           print_census(&census, error);
}

static bool compact(const struct command *command, void *options, const char *const *operands,
                    struct error *error) {
    static const atomic_bool never;
    g_autoptr(shared_history) found = history_open(operands[0], false, error);
    g_autoptr(shared_history) history = found ? history_open(operands[0], true, error) : NULL;
    (void)command;
    return history && history_tidy(history, ((const struct upkeep_options *)options)->retention,
                                   true, &never, error);
}

#define AT(member) offsetof(struct upkeep_options, member)
#define UPKEEP_COMMAND                                                                             \
    .operands = "DIR", .fewest_operands = 1, .most_operands = 1,                                   \
    .config_size = sizeof(struct upkeep_options)

const struct command verify_command = {
    .name = "verify",
    .summary = "Reads all of a history, and checks it.",
    .options =
        (const struct option_spec[]){
            {"discard_damaged", OPTION_FLAG, AT(discards),
             .help = "Delete the segments that are damaged, so that the rest can be used."},
            {0}},
    .run = verify,
    UPKEEP_COMMAND,
};

const struct command backup_command = {
    .name = "backup",
    .summary = "Copies a history as it is at one moment, also while it is being written.",
    .options = (const struct option_spec[]){{"to", OPTION_TEXT, AT(to), .placeholder = "DIR",
                                             .required = true, .help = "A new data directory."},
                                            {0}},
    .run = back_up,
    UPKEEP_COMMAND,
};

const struct command compact_command = {
    .name = "compact",
    .summary = "Merges the small segments of a history, and deletes what is not to be kept.",
    .options =
        (const struct option_spec[]){
            {"retention", OPTION_GROUP, AT(retention), .group = retention_option_table}, {0}},
    .run = compact,
    UPKEEP_COMMAND,
};
