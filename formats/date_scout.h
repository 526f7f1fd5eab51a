/* Surveys the dates of a pipe whose start comes slowly. It has a reader of its own, which goes
 * ahead of the real one, so that records wait only once one of them has a date that cannot be read
 * yet. */
#pragma once

#include "formats/format.h"

struct date_scout;

/* `head` is what the real reader, whose intake this is, was opened with. NULL on failure. */
struct date_scout *date_scout_new(const struct format *format, const struct intake *real,
                                  struct text head, struct error *error);
void date_scout_free(struct date_scout *scout); /* NULL is allowed. */

enum scouting {
    SCOUTING_FAILED,
    SCOUTING_CLEAR, /* These bytes can be read, but it must see the next ones too. */
    SCOUTING_STUCK, /* They cannot until more have come, and the error says why. */
    SCOUTING_DONE,  /* It has set the order. */
};

/* What the real reader is about to read. */
struct scouted {
    struct text bytes;
    uint64_t offset; /* It never goes back. */
    bool is_last;    /* As for a format's frame(). */
    bool may_grow;   /* The scout will be shown more. */
};

enum scouting date_scout_look(struct date_scout *scout, struct scouted ahead,
                              enum date_order *order, struct error *error);
