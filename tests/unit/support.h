/* What the unit tests share. */
#pragma once

#include "core/builder.h"
#include "formats/format.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

uint64_t random_word(GRand *random);
/* From `least` to `most`, both included. */
int64_t random_between(GRand *random, int64_t least, int64_t most);

/* A copy followed by the zeros that readers may look at, and by no more. The caller frees it. */
char *padded_copy(struct text text);

/* As builder_set(), for a string without padding. */
void set_text(struct builder *builder, struct column *column, const char *text);

/* What a reader made of some bytes. */
struct outcome {
    struct builder accepted;
    GArray *losses; /* An enum loss for each rejected record. */
};

void outcome_init(struct outcome *outcome, const struct format *format, struct text bytes);
void outcome_destroy(struct outcome *outcome);
