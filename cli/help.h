/* Help and the reference page, both made from the option tables. */
#pragma once

#include "cli/command.h"
#include "topology/component.h"

/* The array ends with NULL. */
void help_overview(GString *out, const struct command *const *commands);
void help_command(GString *out, const struct command *command);
void help_component(GString *out, const struct component *component);
/* docs/reference.md. */
void help_reference(GString *out, const struct command *const *commands);

/* An option's name on a command line, without the dashes in front. It lives for ever. */
const char *flag_name(const struct option_spec *spec);
