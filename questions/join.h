/* The one question with two inputs, which is why it is not among `questions`. */
#pragma once

#include "bolts/join.h"
#include "questions/question.h"

struct join_question_config {
    struct join_config join;
    bool sorts;
};

extern const struct question join_question;
extern const struct option_spec join_question_options[];

#define JOIN_SUMMARY                                                                               \
    "Pairs the records of an input with those of another that have their key, meet them or are "   \
    "near."

/* Whether the answer is pairs, rather than counts. */
static inline bool join_writes_pairs(const struct join_config *config) {
    return !config->is_only_counted && !config->counts_per_right;
}

static inline bool join_writes_geojson(const struct records_bolt_config *output) {
    return output->format == RECORDS_GEOJSON || g_str_has_suffix(output->path, ".geojson");
}
