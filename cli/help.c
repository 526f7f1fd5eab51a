#include "cli/help.h"

#include "cli/catalogue.h"

#include <inttypes.h>

enum {
    LINE_WIDTH = 92,
    OPTION_INDENT = 6,
    SUMMARY_INDENT = 13,
};

const char help_on_results[] =
    "Data goes to standard output; progress, warnings and the account of records go to standard "
    "error. The exit status is 0 when done, 1 on failure, and 2 for wrong usage or configuration.";

const char help_on_inputs[] =
    "An INPUT is a file in any format, - for standard input, a data directory, tcp://, udp://, "
    "http(s)://, mqtt(s):// or "
    "redis://[[USER]:PASSWORD@]HOST[:PORT][/DB][?stream=KEY|?list=KEY]. Options for it alone may "
    "follow a #, as in #timezone=Europe/Zurich&expire=30.";

const char *flag_name(const struct option_spec *spec) {
    g_autofree char *name = g_strdelimit(g_strdup(spec->name), "_", '-');
    return g_intern_string(name);
}

/* Goes on from column `indent`, and starts each further line there. */
static void append_wrapped(GString *out, const char *text, size_t indent) {
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    size_t column = indent;
    for (char **word = words; *word; column += strlen(*word++)) {
        if (column > indent && column + strlen(*word) >= LINE_WIDTH)
            g_string_append_printf(out, "\n%*s", (int)(column = indent), "");
        g_string_append_printf(out, "%s%s", column > indent ? " " : "", *word);
        column += column > indent;
    }
    g_string_append_c(out, '\n');
}

char *option_synopsis(const struct option_spec *spec, bool is_flag) {
    g_autofree char *value = spec->choices ? g_strjoinv("|", (char **)spec->choices)
                                           : g_strdup(spec->placeholder ? spec->placeholder : "N");
    if (spec->type == OPTION_FLAG)
        return is_flag ? g_strconcat("--", flag_name(spec), NULL)
                       : g_strconcat(spec->name, ": true|false", NULL);
    return is_flag ? g_strconcat("--", flag_name(spec), " ", value, NULL)
                   : g_strconcat(spec->name, ": ", value, NULL);
}

char *option_meaning(const struct option_spec *spec) {
    GString *meaning = g_string_new(spec->help);
    if (spec->list_values) {
        g_autofree char *values = g_strjoinv(", ", (char **)spec->list_values());
        g_string_append_printf(meaning, " One of %s.", values);
    }
    if (spec->required)
        g_string_append(meaning, " Required.");
    if (spec->default_text)
        g_string_append_printf(meaning, " Default: %s.", spec->default_text);
    return g_string_free(meaning, FALSE);
}

static void append_options(GString *out, const struct option_spec *table, bool are_flags) {
    g_autoptr(GArray) flat = options_flatten(table);
    for (const struct option_spec *spec = (void *)flat->data; spec->name; spec++) {
        g_autofree char *synopsis = option_synopsis(spec, are_flags),
                        *meaning = option_meaning(spec);
        g_string_append_printf(out, "%s  %s\n%*s", spec == (void *)flat->data ? "\n" : "", synopsis,
                               OPTION_INDENT, "");
        append_wrapped(out, meaning, OPTION_INDENT);
    }
}

char *command_usage(const struct command *command) {
    return g_strconcat("updraft ", command->name, *command->operands ? " " : "", command->operands,
                       NULL);
}

const struct command *command_find(const struct command *const *commands, const char *name) {
    while (*commands && strcmp((*commands)->name, name) != 0)
        commands++;
    return *commands;
}

void help_overview(GString *out, const struct command *const *commands) {
    g_string_append(out, "Usage: updraft COMMAND [OPTIONS]\n\nCommands:\n");
    for (; *commands; commands++) {
        g_string_append_printf(out, "  %-*s", SUMMARY_INDENT - 2, (*commands)->name);
        append_wrapped(out, (*commands)->summary, SUMMARY_INDENT);
    }
    g_string_append(out, "\nSpouts and bolts for topology files:");
    for (const struct component *const *component = catalogue; *component; component++)
        g_string_append_printf(out, " %s", (*component)->name);
    g_string_append(
        out, "\n\n\"updraft help NAME\" explains any of these. Start with \"updraft demo\".\n");
}

void help_command(GString *out, const struct command *command) {
    g_autofree char *usage = command_usage(command);
    g_string_append_printf(out, "Usage: %s [OPTIONS]\n\n", usage);
    append_wrapped(out, command->summary, 0);
    if (strstr(command->operands, "INPUT"))
        append_wrapped(out, help_on_inputs, 0);
    append_options(out, command->options, true);
}

void help_component(GString *out, const struct component *component) {
    g_string_append_printf(out, "The %s \"%s\"\n\n", component_kind(component), component->name);
    append_wrapped(out, component->summary, 0);
    append_options(out, component->options, false);
}

static void append_table(GString *out, const struct option_spec *table, bool are_flags) {
    g_autoptr(GArray) flat = options_flatten(table);
    if (flat->len > 0)
        g_string_append(out, "\n| option | meaning |\n| --- | --- |\n");
    for (const struct option_spec *spec = (void *)flat->data; spec->name; spec++) {
        g_autofree char *synopsis = option_synopsis(spec, are_flags),
                        *meaning = option_meaning(spec);
        g_autoptr(GString) cell = g_string_new(synopsis), other = g_string_new(meaning);
        g_string_replace(cell, "|", "\\|", 0);
        g_string_replace(other, "|", "\\|", 0);
        g_string_append_printf(out, "| `%s` | %s |\n", cell->str, other->str);
    }
}

void help_reference(GString *out, const struct command *const *commands) {
    g_string_append(out, "# Reference\n\n`updraft help reference` writes this page from the option "
                         "tables.\n\n## Commands\n\n");
    append_wrapped(out, help_on_results, 0);
    g_string_append_c(out, '\n');
    append_wrapped(out, help_on_inputs, 0);
    for (; *commands; commands++) {
        const struct command *command = *commands;
        g_autofree char *usage = command_usage(command);
        g_string_append_printf(out, "\n### `%s`\n\n", usage);
        append_wrapped(out, command->summary, 0);
        append_table(out, command->options, true);
    }
    g_string_append(out, "\n## Spouts and bolts\n");
    for (const struct component *const *component = catalogue; *component; component++) {
        g_string_append_printf(out, "\n### The `%s` %s\n\n", (*component)->name,
                               component_kind(*component));
        append_wrapped(out, (*component)->summary, 0);
        append_table(out, (*component)->options, false);
    }
}
