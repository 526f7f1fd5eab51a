#include "questions/question.h"

extern const struct question density_question, query_question, tracks_question, state_question,
    nearest_question, tube_question, stats_question, histogram_question, distinct_question;

const struct question *const questions[] = {
    &query_question, &density_question, &tracks_question,    &state_question,    &nearest_question,
    &tube_question,  &stats_question,   &histogram_question, &distinct_question, NULL};
