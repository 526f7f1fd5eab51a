#include "spouts/redis_audit.h"

bool audit_is_due(const struct audit *audit) {
    return !audit->is_under_way &&
           (audit->number == 0 || g_get_monotonic_time() >= audit->started_us + G_USEC_PER_SEC);
}

void audit_start(struct audit *audit, struct auditor *auditor, struct stream_facts facts) {
    if (!audit->has_base) {
        auditor->ledger.accounted += (int64_t)(facts.added - facts.length);
        auditor->ledger.has_base = audit->has_base = true;
    }
    audit->number++;
    audit->started_us = g_get_monotonic_time();
    audit->facts = facts;
    audit->is_under_way = true;
    audit->passed = 0;
    audit->accounted[auditor->task] = auditor->ledger.accounted;
}

uint64_t audit_backlog(const struct audit *audit, const struct auditor *auditor) {
    int64_t unread = (int64_t)audit->facts.added;
    for (unsigned task = 0; task < auditor->task_count; task++)
        unread -= audit->accounted[task];
    return (uint64_t)MAX(unread, 0);
}

int64_t audit_count(struct audit *audit, struct auditor *auditor, const struct queue_page *page,
                    struct entry_id cursor) {
    if (auditor->number != audit->number)
        auditor->beyond = 0;
    auditor->number = audit->number;
    for (size_t i = page->count;
         i > 0 && entry_id_before(audit->facts.last, page->entries[i - 1].id); i--)
        auditor->beyond++;
    audit->accounted[auditor->task] = auditor->ledger.accounted += (int64_t)page->count;
    audit->counted[auditor->task] = auditor->ledger.accounted - auditor->beyond;
    if (!entry_id_before(cursor, audit->facts.last) ||
        (page->reaches_end && page->asked_us >= audit->started_us))
        audit->passed |= UINT64_C(1) << auditor->task;
    if (!audit->is_under_way || (unsigned)__builtin_popcountll(audit->passed) < auditor->task_count)
        return 0;

    int64_t missing = (int64_t)audit->facts.added;
    for (unsigned task = 0; task < auditor->task_count; task++)
        missing -= audit->counted[task];
    audit->is_under_way = false;
    audit->accounted[auditor->task] = auditor->ledger.accounted += missing;
    auditor->ledger.missing += MAX(missing, 0);
    return missing;
}
