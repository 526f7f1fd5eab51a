#include "sim/stop.h"

#include "core/time.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <time.h>

static atomic_llong first_signal_ms; /* Zero before it. */

/* One key press can arrive twice, from the terminal and from a parent that passes it on. */
static void on_signal(int number) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long long now_ms = (long long)now.tv_sec * SECOND_MS + now.tv_nsec / 1000000 + 1;
    if (!first_signal_ms)
        first_signal_ms = now_ms;
    else if (now_ms - first_signal_ms > SECOND_MS && signal(number, SIG_DFL) != SIG_ERR)
        (void)raise(number);
}

static sigset_t stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    return signals;
}

void stop_catch_signals(void) {
    struct sigaction action = {
        .sa_handler = on_signal, .sa_mask = stop_signals(), .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* A parent that reads its own signals from a descriptor leaves them blocked. */
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
}

bool stop_is_requested(void) {
    return first_signal_ms != 0;
}

void stop_wait(int descriptor, int64_t timeout_ms) {
    struct timespec timeout = {timeout_ms / SECOND_MS, timeout_ms % SECOND_MS * 1000000};
    sigset_t signals = stop_signals(), usual;
    /* Blocked between the test and the sleep, a signal cannot slip past both. */
    pthread_sigmask(SIG_BLOCK, &signals, &usual);
    if (!stop_is_requested())
        ppoll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1,
              timeout_ms < 0 ? NULL : &timeout, &usual);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
}
