#include "questions/question.h"

extern const struct question density_question, query_question;

const struct question *const questions[] = {&query_question, &density_question, NULL};
