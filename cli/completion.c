#include "cli/completion.h"

#include "cli/catalogue.h"
#include "cli/help.h"

struct offers {
    GString *out;
    const char *typed;
    const char *prefix; /* Of every offer. */
};

/* Of the meaning, which may be NULL, only the first sentence is shown. */
static void offer(const struct offers *offers, const char *word, const char *meaning) {
    g_autofree char *whole = g_strconcat(offers->prefix, word, NULL);
    if (!g_str_has_prefix(whole, offers->typed))
        return;
    g_string_append(offers->out, whole);
    if (meaning) {
        const char *stop = strstr(meaning, ". ");
        g_string_append_c(offers->out, '\t');
        g_string_append_len(offers->out, meaning, stop ? stop + 1 - meaning : -1);
    }
    g_string_append_c(offers->out, '\n');
}

static void offer_files(const struct offers *offers) {
    g_string_append(offers->out, ":files\n");
}

static void offer_commands(const struct offers *offers, const struct command *const *commands) {
    for (; *commands; commands++)
        offer(offers, (*commands)->name, (*commands)->summary);
}

static void offer_topics(const struct offers *offers, const struct command *const *commands) {
    offer_commands(offers, commands);
    /* A command, a spout and a bolt may share a name. */
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (const struct component *const *component = catalogue; *component; component++)
        if (!command_find(commands, (*component)->name) &&
            g_hash_table_add(seen, (char *)(*component)->name))
            offer(offers, (*component)->name, (*component)->summary);
}

/* In a placeholder such as FILE|never, a word in lower case stands for itself. */
static void offer_values(const struct offers *offers, const struct option_spec *spec) {
    for (const char *const *choice = spec->list_values ? spec->list_values() : spec->choices;
         choice && *choice; choice++)
        offer(offers, *choice, NULL);
    g_auto(GStrv) forms = g_strsplit(spec->placeholder ? spec->placeholder : "", "|", -1);
    for (char **form = forms; *form; form++)
        if (strcmp(*form, "FILE") == 0 || strcmp(*form, "DIR") == 0 ||
            g_str_has_suffix(*form, "=FILE"))
            offer_files(offers);
        else if (g_regex_match_simple("^[a-z]+$", *form, 0, 0))
            offer(offers, *form, NULL);
}

/* NULL unless the word is a flag that takes a value. */
static const struct option_spec *find_taker(const struct option_spec *spec, const char *word) {
    for (; g_str_has_prefix(word, "--") && spec->name; spec++)
        if (spec->type != OPTION_FLAG && strcmp(word + 2, flag_name(spec)) == 0)
            return spec;
    return NULL;
}

static void offer_arguments(struct offers offers, const struct command *command,
                            const char *previous) {
    g_autoptr(GArray) flat = options_flatten(command->options);
    const struct option_spec *specs = (void *)flat->data, *taker = find_taker(specs, previous);
    g_autofree char *flag = g_strndup(offers.typed, strcspn(offers.typed, "="));
    g_autofree char *joined = g_strconcat(flag, "=", NULL);
    if (taker) {
        offer_values(&offers, taker);
    } else if (g_str_has_prefix(offers.typed, joined) && (taker = find_taker(specs, flag))) {
        offers.prefix = joined;
        offer_values(&offers, taker);
    } else if (*offers.typed == '-' || command->most_operands == 0) {
        offers.prefix = "--";
        for (; specs->name; specs++)
            offer(&offers, flag_name(specs), specs->help);
        offer(&offers, "help", "Explains the command.");
    } else if (strcmp(command->operands, "URL") != 0) {
        offer_files(&offers);
    }
}

void complete(GString *out, const struct command *const *commands, const char *const *words) {
    size_t count = g_strv_length((char **)words);
    struct offers offers = {out, count > 0 ? words[count - 1] : "", ""};
    if (count <= 1) {
        offer_commands(&offers, commands);
        offer(&offers, "help", "Explains a command, a spout or a bolt.");
        if (*offers.typed == '-') {
            offer(&offers, "--help", NULL);
            offer(&offers, "--version", NULL);
        }
    } else if (count == 2 && strcmp(words[0], "help") == 0) {
        offer_topics(&offers, commands);
    } else if (command_find(commands, words[0])) {
        offer_arguments(offers, command_find(commands, words[0]), words[count - 2]);
    }
}
