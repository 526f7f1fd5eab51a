#include "cli/command.h"
#include "topology/keys.h"

#include <stdio.h>

static bool run(const struct command *command, void *options, const char *const *operands,
                struct error *error) {
    (void)command;
    char public_key[KEY_TEXT_BYTES + 1];
    (void)options;
    return keys_generate(operands[0], public_key, error) &&
           (puts(public_key) >= 0 || error_from_errno(error, "standard output"));
}

const struct command keygen_command = {
    .name = "keygen",
    .operands = "FILE",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary =
        "Makes a host's secret key, unless the file has one already, and prints its public key.",
    .run = run,
};
