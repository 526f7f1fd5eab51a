/* Entries that one process appends and another reads, in a folder of numbered segments.
 * docs/recovery.md gives the layout. */
#pragma once

#include "core/error.h"
#include "core/text.h"

/* Where an entry starts. A zeroed place is before the first. Stored. */
struct journal_place {
    uint64_t segment, offset;
};

struct journal_writer;

/* Nothing is made before the first entry. Any thread may append. */
struct journal_writer *journal_writer_new(const char *folder, bool syncs);
void journal_writer_free(struct journal_writer *writer); /* NULL is allowed. */

/* The bytes must not be empty. If it `syncs`, the entry is on the disk when this succeeds. Fails if
 * a gigabyte is untrimmed. */
bool journal_append(struct journal_writer *writer, struct text bytes, int64_t time_ms,
                    struct error *error);

/* Returns a place that is after all entries so far, and at or before all later ones. */
struct journal_place journal_cut(struct journal_writer *writer);

struct journal_entry {
    struct journal_place place;
    int64_t time_ms;
    struct text bytes; /* NULL if there is no entry yet. */
    bool is_damaged;   /* Or cut short by a crash, in which case it was never confirmed. */
};

/* Reads the entry at `place` into `buffer`, and moves the place past it. */
bool journal_read(const char *folder, struct journal_place *place, GString *buffer,
                  struct journal_entry *entry, struct error *error);

/* Deletes the segments that end before the place. */
void journal_trim(const char *folder, struct journal_place place);
