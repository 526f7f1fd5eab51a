#include "core/progress.h"

#include "core/time.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

enum {
    TERMINAL_INTERVAL_MS = 250,
    LOG_INTERVAL_MS = 5 * SECOND_MS,
};

struct progress progress_start(void) {
    int64_t now_ms = clock_steady_ms();
    return (struct progress){
        .started_ms = now_ms, .due_ms = now_ms + SECOND_MS, .is_terminal = isatty(STDERR_FILENO)};
}

void progress_show(struct progress *progress, uint64_t records, double fraction) {
    int64_t now_ms = clock_steady_ms();
    if (now_ms < progress->due_ms)
        return;
    progress->due_ms = now_ms + (progress->is_terminal ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS);
    progress->is_showing = progress->is_terminal;
    char percent[16] = "";
    if (fraction >= 0)
        g_snprintf(percent, sizeof percent, "%.0f%%, ", 100 * MIN(fraction, 1));
    (void)fprintf(stderr, "%s%s%" PRIu64 " records, %.0f a second%s",
                  progress->is_terminal ? "\r\033[K" : "", percent, records,
                  (double)records * SECOND_MS / (double)(now_ms - progress->started_ms),
                  progress->is_terminal ? "" : "\n");
}

void progress_finish(struct progress *progress) {
    if (progress->is_showing)
        (void)fputs("\r\033[K", stderr);
    progress->is_showing = false;
}
