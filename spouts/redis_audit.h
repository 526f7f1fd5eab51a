/* Finds out whether someone else deleted entries before they were read.
 *
 * Redis says how many entries a stream has ever had, and the id of the last. Once every task has
 * read past that id, their counts up to it must add up to that number; what is missing was deleted.
 */
#pragma once

#include "core/limits.h"
#include "io/queue.h"

/* In the memory that the tasks share, and used under its lock. Zero at first. */
struct audit {
    uint64_t number; /* Of the audit under way, or of the last. */
    int64_t started_us;
    struct stream_facts facts;
    bool is_under_way, has_base;
    uint64_t passed; /* A bit for each task. */
    int64_t accounted[LIMIT_PARALLELISM],
        counted[LIMIT_PARALLELISM]; /* In all, and up to the id. */
};

/* Stored, and summed over the tasks. */
struct audit_ledger {
    int64_t accounted; /* Entries that were read, or written off. */
    int64_t missing;   /* Those written off because someone else deleted them. */
    int64_t has_base;  /* What had been deleted before the first read has been written off. */
};

struct auditor {
    unsigned task, task_count;
    struct audit_ledger ledger;
    uint64_t number;
    int64_t beyond; /* Entries read that are newer than that audit. */
};

bool audit_is_due(const struct audit *audit);

/* No page may have been counted since `facts` were fetched. */
void audit_start(struct audit *audit, struct auditor *auditor, struct stream_facts facts);

/* How many of the entries that the last audit knew of are still unread. */
uint64_t audit_backlog(const struct audit *audit, const struct auditor *auditor);

/* Counts a page's entries. If that concludes an audit, returns how many were missing; a negative
 * number if the stream has had fewer entries than were read, so that it is not the same stream. */
int64_t audit_count(struct audit *audit, struct auditor *auditor, const struct queue_page *page,
                    struct entry_id cursor);
