#include "cli/ask.h"
#include "cli/catalogue.h"
#include "cli/completion.h"
#include "cli/help.h"
#include "cli/man_page.h"
#include "cli/print.h"

#include <getopt.h>
#include <signal.h>
#include <stdio.h>

enum {
    MOST_QUESTIONS = 32,
    FIRST_OPTION = 256 /* Above the letters, as a result of getopt_long(). */
};

static const struct command *const first_commands[] = {
    &demo_command,   &serve_command,  &import_command,    &send_command,
    &fences_command, &events_command, &proximity_command, &join_command};
static const struct command *const last_commands[] = {
    &sync_command,    &outline_command, &verify_command, &backup_command, &restore_command,
    &compact_command, &sim_command,     &run_command,    &check_command,  &keygen_command};

/* The questions come between those. */
static const struct command
    *commands[G_N_ELEMENTS(first_commands) + MOST_QUESTIONS + G_N_ELEMENTS(last_commands) + 1];

static void list_commands(void) {
    static struct ask_command asks[MOST_QUESTIONS];
    const struct command **next = mempcpy(commands, first_commands, sizeof first_commands);
    for (size_t i = 0; questions[i]; i++) {
        g_assert(i < MOST_QUESTIONS);
        ask_command_init(&asks[i], questions[i]);
        *next++ = &asks[i].command;
    }
    memcpy(next, last_commands, sizeof last_commands);
}

static bool print_help(const char *topic, struct error *error) {
    g_autoptr(GString) help = g_string_new(NULL);
    if (!topic)
        help_overview(help, commands);
    else if (strcmp(topic, "reference") == 0)
        help_reference(help, commands);
    else if (strcmp(topic, "man") == 0)
        man_page(help, commands);
    else if (command_find(commands, topic))
        help_command(help, command_find(commands, topic));
    for (const struct component *const *component = catalogue; topic && *component; component++)
        if (strcmp((*component)->name, topic) == 0)
            help_component(help, *component);
    return help->len > 0 ? print(error, "%s", help->str)
                         : error_set(error, ERROR_CONFIG,
                                     "there is no help on \"%s\"; see updraft --help", topic);
}

static bool print_completions(const char *const *words, struct error *error) {
    g_autoptr(GString) offers = g_string_new(NULL);
    complete(offers, commands, words);
    return print(error, "%s", offers->str);
}

static bool parse_flags(const struct command *command, int count, char **arguments, void *config,
                        GArray *settings, bool *wants_help, struct error *error) {
    g_autoptr(GArray) flat = options_flatten(command->options);
    const struct option_spec *specs = (void *)flat->data;
    g_autofree struct option *flags = g_new0(struct option, flat->len + 2);
    g_autofree bool *given = g_new0(bool, flat->len + 1);
    for (guint i = 0; i < flat->len; i++)
        flags[i] = (struct option){flag_name(&specs[i]), specs[i].type != OPTION_FLAG, NULL,
                                   FIRST_OPTION + (int)i};
    flags[flat->len] = (struct option){.name = "help", .val = 'h'};

    for (int found; (found = getopt_long(count, arguments, ":h", flags, NULL)) != -1;) {
        if ((*wants_help = found == 'h'))
            return true;
        if (found < FIRST_OPTION) {
            const char *word = arguments[optind - 1];
            g_autofree char *flag = optopt > 0 && optopt < FIRST_OPTION
                                        ? g_strdup_printf("-%c", optopt)
                                        : g_strndup(word, strcspn(word, "="));
            return error_set(error, ERROR_CONFIG, "%s %s; see updraft %s --help", flag,
                             found == ':'             ? "needs a value"
                             : optopt >= FIRST_OPTION ? "takes no value"
                                                      : "is not an option",
                             command->name);
        }
        const struct option_spec *spec = &specs[found - FIRST_OPTION];
        if (given[found - FIRST_OPTION] && spec->type == OPTION_TEXT)
            return error_set(error, ERROR_CONFIG, "--%s is given twice", flag_name(spec));
        given[found - FIRST_OPTION] = true;
        if (!option_set(spec, config, optarg ? optarg : "true", error))
            return error_prefix(error, "--%s", flag_name(spec));
        settings_note(settings, "", spec, optarg ? optarg : "true");
    }
    for (guint i = 0; i < flat->len; i++)
        if (specs[i].required && !given[i])
            return error_set(error, ERROR_CONFIG, "--%s is required; see updraft %s --help",
                             flag_name(&specs[i]), command->name);
    size_t operands = (size_t)(count - optind);
    return (operands >= command->fewest_operands && operands <= command->most_operands) ||
           error_set(error, ERROR_CONFIG, "%s takes %s; see updraft %s --help", command->name,
                     *command->operands ? command->operands : "only options", command->name);
}

static bool run(int count, char **arguments, struct error *error) {
    const char *name = arguments[0];
    if (strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return print_help(arguments[1], error);
    if (strcmp(name, "--version") == 0)
        return print(error, "updraft " UPDRAFT_VERSION "\n");
    if (strcmp(name, "--complete") == 0)
        return print_completions((const char **)arguments + 1, error);
    const struct command *command = command_find(commands, name);
    if (!command)
        return error_set(error, ERROR_CONFIG, "\"%s\" is not a command; see updraft --help", name);
    g_autofree void *config = g_malloc0(command->config_size);
    g_autoptr(GArray) settings = settings_new();
    bool wants_help = false;
    options_init(command->options, config);
    struct invocation invocation = {command, config, .settings = settings};
    bool succeeded = parse_flags(command, count, arguments, config, settings, &wants_help, error);
    invocation.operands = (const char **)arguments + optind;
    succeeded =
        succeeded && (wants_help ? print_help(name, error) : command->run(&invocation, error));
    options_clear(command->options, config);
    return succeeded;
}

/* Any user can list the command lines. This blanks an address's credentials, and for HTTP its path
 * and query, which often are a secret too. */
static void conceal_address(char *argument) {
    char *rest = strstr(argument, "://");
    if (!rest)
        return;
    rest += strlen("://");
    char *host = strrchr(rest, '@'), *path = rest + strcspn(rest, "/?");
    if (strcasestr(argument, "http://") || strcasestr(argument, "https://"))
        memset(path + (*path != '\0'), '*', strlen(path) - (*path != '\0'));
    if (host)
        memset(rest, '*', (size_t)(host - rest));
}

int main(int count, char **arguments) {
    struct error error;
    /* A peer that hangs up, or a file at its size limit, is an error to handle where it happens. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    list_commands();
    if (count < 2) {
        g_autoptr(GString) help = g_string_new(NULL);
        help_overview(help, commands);
        (void)fputs(help->str, stderr);
        return 2;
    }
    static GStrv copies; /* Options point into them until the end. */
    copies = g_strdupv(arguments + 1);
    for (int i = 1; i < count; i++)
        conceal_address(arguments[i]);
    if (run(count - 1, copies, &error))
        return 0;
    log_line("updraft: %s", error.message);
    return error.kind == ERROR_CONFIG ? 2 : 1;
}
