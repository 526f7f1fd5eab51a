/* A spool of records that wait within a bolt, and so belong in its checkpoints. */
#pragma once

#include "store/spool.h"
#include "topology/component.h"

/* It keeps a small part of the task's share of that budget in memory. */
struct spool *backlog_new(size_t budget_bytes, const struct task *task);

/* Adds each batch as a piece. NULL is allowed. */
void backlog_save(const struct spool *backlog, struct snapshot *snapshot, unsigned kind,
                  enum reach reach);
