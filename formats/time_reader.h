/* Reads times as people write them: epoch numbers, ISO 8601, and day-first or month-first dates. */
#pragma once

#include "core/time.h"
#include "core/value.h"
#include "formats/local_time.h"
#include "formats/read_options.h"

#define EPOCH_MS_FROM INT64_C(100000000000)

/* 20210907120000 is a date: as milliseconds it would be in the 27th century. */
#define COMPACT_DATES_FROM INT64_C(19000101000000)

struct time_reader {
    enum time_unit unit;
    enum date_order order;
    struct local_time local;
    /* What the dates so far say about their order. */
    size_t day_first_dates, month_first_dates, ambiguous_dates, symmetric_dates;
    bool has_read_date; /* Rather than only numbers. */
    /* The last date of ten bytes with the byte after it. Rows repeat it. */
    uint64_t last_date[2];
    int64_t last_date_ms;
    const char *problem; /* After a failure: what is wrong, to follow the quoted value. */
};

void time_reader_init(struct time_reader *reader, const struct read_options *options);
void time_reader_destroy(struct time_reader *reader);

/* Reads 20210907, and the same with an hour, a minute and a second, from 1900 to 2099. */
bool time_from_digits(int64_t digits, int64_t *time_ms);

/* A time in an option or a filter's quotes: in UTC unless it has a zone, and 20210907 is a date. */
bool time_read_typed(struct text text, int64_t *time_ms);

bool time_read_slowly(struct time_reader *reader, const struct value *value, int64_t *time_ms);

static inline bool time_read(struct time_reader *reader, const struct value *value,
                             int64_t *time_ms) {
    if (value->tag != VALUE_DECIMAL || reader->unit != TIME_UNIT_AUTO || value->number < 0 ||
        value->number >= COMPACT_DATES_FROM)
        return time_read_slowly(reader, value, time_ms);
    *time_ms = value->number < EPOCH_MS_FROM ? value->number * SECOND_MS : value->number;
    return true;
}
