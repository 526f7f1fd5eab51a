/* The time that a logger puts in front of a message. */
#pragma once

#include "formats/intake.h"

/* Whether this could be all that a logger puts there, and not the first cells of a table. */
bool logger_prefix_fits(struct text prefix);

/* Gives TIME_NONE if the prefix holds no time. If it holds a bad one, rejects the record. */
bool logger_time_read(struct intake *intake, struct text prefix, struct text record,
                      int64_t *time_ms);

/* Seconds or milliseconds since 1970, if the text is a number that is large enough to be one. */
int64_t logger_epoch_ms(struct text text);
