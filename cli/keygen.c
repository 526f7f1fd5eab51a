#include "cli/command.h"
#include "cli/print.h"
#include "topology/keys.h"

static bool run(const struct invocation *invocation, struct error *error) {
    char public_key[KEY_TEXT_BYTES + 1];
    return keys_generate(invocation->operands[0], public_key, error) &&
           print(error, "%s\n", public_key);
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
