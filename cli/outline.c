#include "cli/command.h"
#include "cli/print.h"
#include "layers/history.h"

static bool run(const struct invocation *invocation, struct error *error) {
    g_autoptr(GString) types = g_string_new(NULL);
    return history_print_types(invocation->operands[0], types, error) &&
           print(error, "%s\n", types->str);
}

const struct command outline_command = {
    .name = "outline",
    .operands = "DIR",
    .fewest_operands = 1,
    .most_operands = 1,
    .summary = "Prints the fields of a history and their types, as JSON.",
    .run = run,
};
