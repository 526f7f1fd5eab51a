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

/* The rest is shared with the man page and completion. */
extern const char help_on_results[], help_on_inputs[];

/* NULL if there is none. */
const struct command *command_find(const struct command *const *commands, const char *name);
/* Such as "updraft join LEFT RIGHT". The caller frees it, as it does the next two. */
char *command_usage(const struct command *command);
/* Such as "--size COLUMNSxROWS", or in a topology file "size: COLUMNSxROWS". */
char *option_synopsis(const struct option_spec *spec, bool is_flag);
char *option_meaning(const struct option_spec *spec);
/* An option's name on a command line, without the dashes in front. It lives for ever. */
const char *flag_name(const struct option_spec *spec);
