/* Child processes that cannot outlive their parent. */
#pragma once

#include "core/error.h"

#include <signal.h>
#include <sys/types.h>

/* Blocks and returns the signals that ask a program to end, and SIGCHLD, for use with signalfd().
 */
sigset_t process_hold_signals(void);
/* Ends this process as if the signal had never been held or ignored. */
void process_die_by(int fatal_signal);

/* Viewers and ZeroMQ sockets each take a descriptor, and the usual soft limit is 1024. */
void process_raise_descriptor_limit(void);

/* As fork(). The child gets `death_signal` when the calling thread ends, however it does. */
pid_t process_fork(int death_signal, struct error *error);

/* Runs a program from PATH out of reach of the terminal's Ctrl-C, with its standard output
 * discarded. It gets SIGTERM when the caller ends. Returns -1 on failure. */
pid_t process_spawn(const char *const *arguments, struct error *error);

/* Sends SIGTERM and waits, for a few seconds before SIGKILL. Does nothing for a pid of 0 or less.
 */
void process_end(pid_t pid);

/* Whether a child ended within the time. If so it is reaped, and `status` is as from waitpid(). */
bool process_wait(pid_t pid, int timeout_ms, int *status);

/* A program with pipes to it, none of which blocks. */
struct piped_process {
    pid_t pid; /* Zero once it has been reaped. */
    int input, output, errors;
    int ended;       /* Readable once it has. */
    int lifeline[2]; /* When either closes, the kernel kills the program's whole group. */
};

/* Runs a program from PATH, in `folder` unless that is NULL, and in a process group of its own. The
 * group is killed when the caller's process ends, however it does. */
bool process_open(struct piped_process *process, const char *const *arguments, const char *folder,
                  struct error *error);

/* Closes its input, gives it so long to end, and kills its group. Returns the status as from
 * waitpid(), or -1 if it did not end by itself. Its output and errors can still be read. */
int process_finish(struct piped_process *process, int grace_ms);
/* Kills it, if it is not finished. */
void process_close(struct piped_process *process);

/* Those that this process may run on. g_get_num_processors() would count all of the machine's. */
unsigned process_usable_cores(void);
