#include "topology/blame.h"

#include "topology/task_inside.h"

#include <signal.h>
#include <stdlib.h>

enum {
    SIGNAL_STACK_BYTES = 256 << 10
};

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
static struct sigaction earlier_actions[NSIG];

static _Thread_local struct {
    const struct task *task;
    const char *suspect;
    stack_t stack, earlier_stack;
} blame;

/* Safe in a signal handler. */
static void post_blame(const char *what, const char *how) {
    if (!blame.task)
        return;
    struct error error = {ERROR_UNAVAILABLE};
    const char *const parts[] = {blame.suspect, what, how};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_strlcat(error.message, parts[i], sizeof error.message);
    board_post_failure(blame.task->run->board, blame.task->slot, &error);
}

static void blame_crash(int number) {
    post_blame(" crashed: ", sigdescr_np(number));
    sigaction(number, &earlier_actions[number], NULL);
    (void)raise(number);
}

static void blame_exit(void) {
    post_blame(" called exit()", "");
}

static void *install_handlers(void *unused) {
    const struct sigaction action = {.sa_handler = blame_crash, .sa_flags = SA_ONSTACK};
    for (size_t i = 0; i < G_N_ELEMENTS(crash_signals); i++)
        sigaction(crash_signals[i], &action, &earlier_actions[crash_signals[i]]);
    (void)atexit(blame_exit);
    return unused;
}

void task_take_blame(struct task *task, const char *suspect) {
    static GOnce installed = G_ONCE_INIT;
    g_once(&installed, install_handlers, NULL);
    blame.task = task;
    blame.suspect = suspect;
    /* The crash may be an overflow of the thread's own stack. */
    blame.stack = (stack_t){.ss_sp = g_malloc(SIGNAL_STACK_BYTES), .ss_size = SIGNAL_STACK_BYTES};
    sigaltstack(&blame.stack, &blame.earlier_stack);
}

void task_stop_taking_blame(void) {
    blame.task = NULL;
    sigaltstack(&blame.earlier_stack, NULL);
    g_free(blame.stack.ss_sp);
}
