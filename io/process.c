#include "io/process.h"

#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_MS = 3000,
};

sigset_t process_hold_signals(void) {
    sigset_t held;
    struct sigaction hangup;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGCHLD);
    /* Not under nohup. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&held, SIGHUP);
    sigprocmask(SIG_BLOCK, &held, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    return held;
}

void process_die_by(int fatal_signal) {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, fatal_signal);
    (void)signal(fatal_signal, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(fatal_signal);
}

static void die_with(pid_t parent, int death_signal) {
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (getppid() != parent)
        _exit(1);
}

void process_raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = MIN(limit.rlim_max, 32768);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

pid_t process_fork(int death_signal, struct error *error) {
    pid_t parent = getpid();
    (void)fflush(NULL);
    pid_t pid = fork();
    if (pid == 0)
        die_with(parent, death_signal);
    else if (pid < 0)
        error_from_errno(error, "cannot start a process");
    return pid;
}

static void prepare_child(void *parent) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    die_with(*(pid_t *)parent, SIGTERM);
}

pid_t process_spawn(const char *const *arguments, struct error *error) {
    g_autoptr(GError) failure = NULL;
    pid_t pid, parent = getpid();
    if (g_spawn_async(NULL, (char **)arguments, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
                      prepare_child, &parent, &pid, &failure))
        return pid;
    error_set(error, ERROR_IO, "%s", failure->message);
    return -1;
}

static bool ends_within(pid_t pid, int timeout_ms) {
    struct pollfd ended = {.fd = pidfd_open(pid, 0), .events = POLLIN};
    poll(&ended, 1, timeout_ms);
    close(ended.fd);
    return ended.revents != 0;
}

bool process_wait(pid_t pid, int timeout_ms, int *status) {
    ends_within(pid, timeout_ms);
    return waitpid(pid, status, WNOHANG) == pid;
}

void process_end(pid_t pid) {
    int status;
    if (pid <= 0 || kill(pid, SIGTERM) != 0 || process_wait(pid, GRACE_MS, &status))
        return;
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
}

static void prepare_piped_child(void *parent) {
    prepare_child(parent);
    (void)signal(SIGPIPE, SIG_DFL);
}

static void close_lifeline(const struct piped_process *process) {
    close(process->lifeline[0]);
    close(process->lifeline[1]);
}

bool process_open(struct piped_process *process, const char *const *arguments, const char *folder,
                  struct error *error) {
    g_autoptr(GError) failure = NULL;
    pid_t parent = getpid();
    if (pipe2(process->lifeline, O_CLOEXEC) != 0)
        return error_from_errno(error, "cannot make a pipe");
    if (!g_spawn_async_with_pipes(folder, (char **)arguments, NULL,
                                  G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                                      G_SPAWN_CLOEXEC_PIPES,
                                  prepare_piped_child, &parent, &process->pid, &process->input,
                                  &process->output, &process->errors, &failure)) {
        close_lifeline(process);
        return error_set(error, ERROR_IO, "%s", failure->message);
    }
    /* A parent's death signal reaches only its child. The signal by which one end of a pipe learns
     * that the other has closed can be any, and go to a whole group. */
    for (size_t end = 0; end < G_N_ELEMENTS(process->lifeline); end++) {
        fcntl(process->lifeline[end], F_SETOWN, -process->pid);
        fcntl(process->lifeline[end], F_SETSIG, SIGKILL);
        fcntl(process->lifeline[end], F_SETFL, O_ASYNC);
    }
    fcntl(process->input, F_SETFL, O_NONBLOCK);
    fcntl(process->output, F_SETFL, O_NONBLOCK);
    fcntl(process->errors, F_SETFL, O_NONBLOCK);
    process->ended = pidfd_open(process->pid, 0);
    return true;
}

int process_finish(struct piped_process *process, int grace_ms) {
    if (process->pid == 0)
        return -1;
    close(process->input);
    bool has_ended = ends_within(process->pid, grace_ms);
    /* Until it is reaped, nothing else can have its number. */
    kill(-process->pid, SIGKILL);
    int status = -1;
    waitpid(process->pid, &status, 0);
    process->pid = 0;
    return has_ended ? status : -1;
}

void process_close(struct piped_process *process) {
    process_finish(process, 0);
    close(process->output);
    close(process->errors);
    close(process->ended);
    close_lifeline(process);
}

unsigned process_usable_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores)
                                                           : g_get_num_processors();
}
