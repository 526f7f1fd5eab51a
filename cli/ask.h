/* Makes a command of each question. */
#pragma once

#include "cli/command.h"
#include "questions/question.h"

struct ask_command {
    struct command command;
    const struct question *question;
    struct option_spec options[4];
};

void ask_command_init(struct ask_command *ask, const struct question *question);
