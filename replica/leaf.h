/* A feature as one run of bytes, which is what gets hashed, sent and stored. docs/sync-protocol.md
 * gives the layout. */
#pragma once

#include "core/builder.h"
#include "core/varint.h"

/* Those of several leaves add up, word by word, to that of them all. */
struct digest {
    uint64_t low, high;
};

static inline struct digest digest_plus(struct digest a, struct digest b) {
    return (struct digest){a.low + b.low, a.high + b.high};
}

static inline struct digest digest_minus(struct digest a, struct digest b) {
    return (struct digest){a.low - b.low, a.high - b.high};
}

static inline bool digest_equal(struct digest a, struct digest b) {
    return a.low == b.low && a.high == b.high;
}

/* Appends a row, under a key that sets it apart from all others. */
void leaf_write(GString *out, struct text key, const struct batch *batch, size_t row);
/* Appends a tombstone: a leaf which says that the feature of that key is gone. */
void leaf_write_tombstone(GString *out, struct text key);

struct leaf_facts {
    uint64_t place;       /* In the tree. It follows from the key. */
    struct digest digest; /* Of all that it holds, whatever the order of its fields. */
    bool is_tombstone;
};

/* False if the bytes are no leaf. Whether its text is UTF-8 or JSON is not checked. */
bool leaf_examine(struct text leaf, struct leaf_facts *facts);

/* The rest is for leaves that have passed that. */

static inline struct text leaf_key(struct text leaf) {
    struct text key = {leaf.bytes};
    varint_read_text(&leaf, &key);
    return key;
}

/* Whether it has only what layers make keys of, and so needs no escaping. */
static inline bool key_is_plain(struct text key) {
    for (size_t i = 0; i < key.length; i++)
        if (!g_ascii_isalnum(key.bytes[i]) && !(key.bytes[i] && strchr("_-.", key.bytes[i])))
            return false;
    return true;
}

int64_t leaf_time_ms(struct text leaf); /* Or TIME_NONE. */

/* Turns leaves into the rows of a batch. */
struct leaf_rows {
    struct builder builder;
    GArray *columns; /* Of the last row's fields, which the next is likely to share. */
};

void leaf_rows_init(struct leaf_rows *rows, unsigned parts);
void leaf_rows_destroy(struct leaf_rows *rows);
void leaf_rows_clear(struct leaf_rows *rows);

/* Eight bytes after the leaf must be readable. Returns false once the batch is as large as it
 * should get. */
bool leaf_rows_add(struct leaf_rows *rows, struct text leaf);
