/* Puts edits of the zones in line with a task's reports: each applies after those that came before
 * it. After a crash, those are told by the stream time at which it was made. */
#pragma once

#include "bolts/fence/tracker.h"
#include "store/zone_edits.h"

struct edit_line {
    struct tracker *tracker;
    char *folder; /* NULL if there are no edits. */
    struct journal_place place;
    uint64_t last_read, last_applied;
    GQueue waiting;
    bool has_filters; /* Among all that it has read. */
};

void edit_line_init(struct edit_line *line, struct tracker *tracker, const char *data_folder);
void edit_line_destroy(struct edit_line *line);

bool edit_line_read(struct edit_line *line, struct error *error);

/* Brings the zones to how they were after the edit `last`, and ends visits to all others. */
void edit_line_catch_up(struct edit_line *line, uint64_t last, int64_t now_ms);

/* Gives the edits that were made before then their place: before the report with that ticket. */
void edit_line_place(struct edit_line *line, int64_t reported_ms, uint64_t ticket);

/* Applies those that come before a report. */
void edit_line_apply(struct edit_line *line, uint64_t ticket, int64_t heard_ms);
