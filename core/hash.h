/* Stable hashes. Ownership of stored state follows from them, so they must never change. */
#pragma once

#include "core/batch.h"

enum {
    KEY_GROUPS = 256
};

/* Spreads every bit of a word over the whole word. */
static inline uint64_t hash_word(uint64_t word) {
    word = (word ^ word >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (word ^ word >> 32) * UINT64_C(0xd6e8feb86659fd93);
}

uint64_t hash_text(struct text text);

/* Folds each row's value in `column` into its hash. Equal numbers hash alike however they are
 * spelled, and an absent value as null. */
void hash_column(const struct batch *batch, const struct column *column, uint64_t *hashes);

/* Adds a hash of the salt and the value, to only those rows that have one that is not null. */
void hash_add_present(const struct batch *batch, const struct column *column, uint64_t salt,
                      uint64_t *hashes);

/* Each row's hash by those fields, which may be core ones and end with NULL. Streams are grouped by
 * it. A number or a time hashes as the id that spells it in the shortest way, and an id as in
 * hash_column(). */
void hash_fields(const struct batch *batch, const char *const *names, uint64_t *hashes);

static inline unsigned key_group(uint64_t hash) {
    return (unsigned)(hash >> 56);
}

/* Which of `tasks` tasks owns a key group. */
static inline unsigned key_group_owner(unsigned group, unsigned tasks) {
    return group * tasks / KEY_GROUPS;
}
