/* Names the users' code that brings a process down. */
#pragma once

struct task;

/* Until task_stop_taking_blame(), if this thread crashes or calls exit(), the supervisor names
 * `suspect`, which must last that long, and this task rather than the first of its process. */
void task_take_blame(struct task *task, const char *suspect);
void task_stop_taking_blame(void);
