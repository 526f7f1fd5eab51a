/* Each target's track as one line, in the formats that have no reports. */
#include "bench/feeds/feed.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    KNOTS = 40,
    UNITS_PER_DEGREE = 1000000,
};

void write_wkt(struct feed *feed) {
    while (next_in_track(feed, KNOTS)) {
        struct position at = report(feed, UNITS_PER_DEGREE);
        if (feed->is_first)
            printf("Road %u;LINESTRING (", feed->target->number);
        printf("%.6f %.6f%s", at.lon, at.lat, feed->is_last ? ")\n" : ", ");
    }
}

/* All the nodes come before the ways, as in an extract. */
void write_osm(struct feed *feed) {
    puts("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<osm version=\"0.6\" generator=\"feed\">");
    while (next_in_track(feed, KNOTS)) {
        struct position at = report(feed, UNITS_PER_DEGREE);
        printf(" <node id=\"%" PRId64 "\" lat=\"%.6f\" lon=\"%.6f\"/>\n", feed->turns, at.lat,
               at.lon);
    }
    for (int64_t way = 1, node = 1; way <= feed->target_count; way++) {
        printf(" <way id=\"%" PRId64 "\">\n", way);
        for (; node <= way * feed->rounds; node++)
            printf("  <nd ref=\"%" PRId64 "\"/>\n", node);
        printf("  <tag k=\"highway\" v=\"residential\"/>\n"
               "  <tag k=\"name\" v=\"Road %" PRId64 "\"/>\n </way>\n",
               way);
    }
    puts("</osm>");
}
