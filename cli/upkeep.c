/* The commands that look after a history. */
#include "store/upkeep.h"
#include "cli/command.h"
#include "cli/print.h"
#include "store/bucket_owner.h"
#include "store/compaction.h"
#include "store/logbooks.h"

#include <inttypes.h>

struct upkeep_options {
    bool discards;
    const char *to;
    uint64_t writer;
    struct retention retention;
    struct bucket_options bucket;
};

static bool print_census(const struct history_census *census, struct error *error) {
    return print(error,
                 "%" PRIu64 " reports in %" PRIu64 " segments, %" PRIu64
                 " bytes, %.2f bytes a report\n",
                 census->rows, census->segments, census->bytes,
                 census->rows ? (double)census->bytes / (double)census->rows : 0);
}

static bool count_logbooks(const char *data_folder, struct logbook_census *census,
                           struct error *error) {
    return logbooks_verify(data_folder, census, error) &&
           (census->events + census->zone_edits == 0 ||
            print(error, "%" PRIu64 " events, %" PRIu64 " edits of zones\n", census->events,
                  census->zone_edits));
}

static bool verify(const struct invocation *invocation, struct error *error) {
    const struct upkeep_options *options = invocation->config;
    struct history_census census;
    struct logbook_census logbooks;
    if (!history_verify(invocation->operands[0], options->discards, &census, error) ||
        !print_census(&census, error) || !count_logbooks(invocation->operands[0], &logbooks, error))
        return false;
    if (census.damaged_segments > 0 && options->discards)
        log_line("discarded %" PRIu64 " damaged segments, with %" PRIu64 " reports",
                 census.damaged_segments, census.damaged_rows);
    if (census.damaged_segments > 0 && !options->discards)
        return error_set(error, ERROR_INPUT,
                         "%" PRIu64 " segments with %" PRIu64
                         " reports are damaged; copy them from a backup, or give them up with "
                         "--discard-damaged",
                         census.damaged_segments, census.damaged_rows);
    return logbooks.damaged_events + logbooks.damaged_zone_edits == 0 ||
           error_set(error, ERROR_INPUT,
                     "%" PRIu64 " events and %" PRIu64
                     " edits of zones are damaged; readers pass over them",
                     logbooks.damaged_events, logbooks.damaged_zone_edits);
}

static bool back_up(const struct invocation *invocation, struct error *error) {
    const char *to = ((const struct upkeep_options *)invocation->config)->to;
    struct history_census census;
    return history_back_up(invocation->operands[0], to, &census, error) &&
           print_census(&census, error) && count_logbooks(to, &(struct logbook_census){0}, error);
}

static bool parse_writer(const char *text, void *writer, struct error *error) {
    return g_ascii_string_to_unsigned(text, 16, 1, UINT64_MAX, writer, NULL) ||
           error_set(error, ERROR_CONFIG, "must be the 16 hexadecimal digits of a writer's folder");
}

static bool restore(const struct invocation *invocation, struct error *error) {
    const struct upkeep_options *options = invocation->config;
    struct history_census census;
    const char *address;
    return (object_address_parse(invocation->operands[0], &address, error) ||
            error_prefix(error, "the bucket")) &&
           history_restore(address, options->writer, options->to, &census, error) &&
           print_census(&census, error);
}

static bool compact(const struct invocation *invocation, struct error *error) {
    static const atomic_bool never;
    const struct upkeep_options *options = invocation->config;
    g_autoptr(shared_history) found = history_open(invocation->operands[0], false, error);
    g_autoptr(shared_history) history =
        found ? history_open(invocation->operands[0], true, error) : NULL;
    return history && history_set_bucket(history, &options->bucket, 0, error) &&
           history_tidy(history, options->retention, true, &never, error);
}

#define AT(member) offsetof(struct upkeep_options, member)
#define TO_OPTION                                                                                  \
    {                                                                                              \
        "to", OPTION_TEXT, AT(to), .placeholder = "DIR", .required = true,                         \
                                   .help = "A new data directory."                                 \
    }
#define UPKEEP_COMMAND(operand)                                                                    \
    .operands = operand, .fewest_operands = 1, .most_operands = 1,                                 \
    .config_size = sizeof(struct upkeep_options)

const struct command verify_command = {
    .name = "verify",
    .summary = "Reads all the history, events and zones of a data directory, and checks them.",
    .options =
        (const struct option_spec[]){
            {"discard_damaged", OPTION_FLAG, AT(discards),
             .help = "Delete the segments that are damaged, so that the rest can be used."},
            {0}},
    .run = verify,
    UPKEEP_COMMAND("DIR"),
};

const struct command backup_command = {
    .name = "backup",
    .summary =
        "Copies the history, events and zones of a data directory, also while it is being written.",
    .options = (const struct option_spec[]){TO_OPTION, {0}},
    .run = back_up,
    UPKEEP_COMMAND("DIR"),
};

const struct command restore_command = {
    .name = "restore",
    .summary = "Makes a data directory from the weeks that were sealed in a bucket.",
    .options =
        (const struct option_spec[]){
            TO_OPTION,
            {"writer", OPTION_CUSTOM, AT(writer), .parse = parse_writer, .placeholder = "ID",
             .help = "Whose history, if several data directories share the bucket and prefix."},
            {0}},
    .run = restore,
    UPKEEP_COMMAND("s3://BUCKET/PREFIX"),
};

const struct command compact_command = {
    .name = "compact",
    .summary = "Merges the small segments of a history, deletes what is not to be kept, and seals.",
    .options =
        (const struct option_spec[]){
            {"retention", OPTION_GROUP, AT(retention), .group = retention_option_table},
            {"bucket", OPTION_GROUP, AT(bucket), .group = bucket_option_table},
            {0}},
    .run = compact,
    UPKEEP_COMMAND("DIR"),
};
