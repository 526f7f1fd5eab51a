/* What a user may say about an input that it cannot say itself. */
#pragma once

#include "core/options.h"

enum role {
    ROLE_ID,
    ROLE_TIME,
    ROLE_LON,
    ROLE_LAT,
    ROLE_END,
    ROLE_DATE, /* Completes a time of day, or stands in for a time. */
    ROLE_COUNT
};

enum date_order {
    DATE_ORDER_AUTO,
    DATE_ORDER_DMY,
    DATE_ORDER_MDY
};

enum time_unit {
    TIME_UNIT_AUTO,
    TIME_UNIT_S,
    TIME_UNIT_MS,
    TIME_UNIT_US,
    TIME_UNIT_NS,
    TIME_UNIT_DAYS, /* Since 1899-12-30, as spreadsheets count. */
    TIME_UNIT_DATE  /* No count, but digits such as 202109071200. */
};

struct read_options {
    const struct format *format; /* NULL to recognise it. */
    const char *role_names[ROLE_COUNT];
    const char *columns, *timezone, *encoding;
    int date_order, time_unit;
    bool is_plain;
    /* Only code sets these. */
    bool wants_only_geometry;   /* Of the fields. */
    bool wants_all_points;      /* Of GPX: tracks, routes and waypoints. */
    bool checks_shapes;         /* One that is unreadable, or not in degrees, is rejected. */
    size_t most_unpacked_bytes; /* Of all the compressed blocks of OSM PBF, or zero. */
};

extern const struct option_spec read_option_table[];

/* Plain records, which lines of text always are, have no position. */
bool read_options_are_plain(const struct read_options *options);
/* The parts of the records that are read. */
unsigned read_options_parts(const struct read_options *options);
