/* simdjson, as a second opinion on JSON lines. Neither line has a line feed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum peer_verdict {
    PEER_INVALID,
    PEER_REPORT,    /* An object with a numeric lon and lat in range. */
    PEER_NO_REPORT, /* Valid JSON, but not that; or with a key that is repeated or holds a NUL. */
    /* simdjson refuses integers past 64 bits and numbers past a double, which we keep as written.
     */
    PEER_HUGE_NUMBER,
};

enum peer_verdict peer_judge(const char *line, size_t length);

/* Whether `written` is valid and has the report's position, to 1e-7, and its other values. */
bool peer_finds_equal(const char *report, size_t report_length, const char *written,
                      size_t written_length);

#ifdef __cplusplus
}
#endif
