/* Aircraft, as receivers and the networks that collect from them write them. */
#include "bench/feeds/feed.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    KNOTS = 420
};

enum trait {
    AIRLINE,
    FLIGHT,
    LEVEL,
    SQUAWK,
    COUNTRY,
    HAS_POSITION,
    HAS_FLIGHT,
    HAS_AIR_DATA,
    HAS_GEOMETRIC_RATE,
    HAS_SQUAWK,
    HAS_AUTOPILOT,
    HAS_NAV_HEADING,
    HAS_NAV_MODES,
    IS_VERSION_2,
};

static bool has(const struct feed *feed, enum trait trait, int percent) {
    return trait_below(feed, trait, 100) < percent;
}

static unsigned address(const struct feed *feed) {
    return feed->target->number * 2654435761u & 0xffffff; /* An odd factor keeps them distinct. */
}

static int altitude_ft(const struct feed *feed) {
    return 1000 + trait_below(feed, LEVEL, 1600) * 25;
}

static int squawk(const struct feed *feed) {
    return trait_below(feed, SQUAWK, 010000);
}

static double ground_speed(void) {
    return KNOTS + random_below(100) / 10.0;
}

static int vertical_rate(void) {
    return (random_below(21) - 10) * 64;
}

static void write_callsign(const struct feed *feed) {
    static const char airlines[][4] = {"AAL", "DAL", "UAL", "SWA", "JBU", "SKW", "ACA", "FDX"};
    printf("%s%-5d", airlines[trait_below(feed, AIRLINE, 8)], 1 + trait_below(feed, FLIGHT, 3000));
}

static void write_sbs_start(const struct feed *feed, int type) {
    struct time_text time = iso_time(feed->time_ms);
    time.text[4] = time.text[7] = '/';
    time.text[10] = ',';
    int ms = (int)(feed->time_ms % 1000);
    printf("MSG,%d,1,1,%06X,1,%s.%03d,%s.%03d,", type, address(feed), time.text, ms, time.text, ms);
}

/* The types come as often as from dump1090, where about one message in five has a position. */
void write_sbs(struct feed *feed) {
    while (next_in_round(feed, KNOTS)) {
        int percentile = random_below(100);
        if (percentile < 2) {
            write_sbs_start(feed, 1);
            write_callsign(feed);
            puts(",,,,,,,,,,,0\r");
        } else if (percentile < 24) {
            struct position at = report(feed, 100000);
            write_sbs_start(feed, 3);
            printf(",%d,,,%.5f,%.5f,,,0,,0,0\r\n", altitude_ft(feed), at.lat, at.lon);
        } else if (percentile < 43) {
            write_sbs_start(feed, 4);
            printf(",,%d,", (int)ground_speed());
            printf("%d,,,%d,,,,,0\r\n", (int)feed->target->heading, vertical_rate());
        } else if (percentile < 53) {
            write_sbs_start(feed, 5);
            printf(",%d,,,,,,,0,,0,\r\n", altitude_ft(feed));
        } else if (percentile < 61) {
            write_sbs_start(feed, 6);
            printf(",,,,,,,%04o,0,0,0,\r\n", squawk(feed));
        } else if (percentile < 80) {
            write_sbs_start(feed, 7);
            printf(",%d,,,,,,,,,,\r\n", altitude_ft(feed));
        } else {
            write_sbs_start(feed, 8);
            puts(",,,,,,,,,,,0\r");
        }
    }
}

/* The members up to the position. Eight traits give the objects 256 different sets of keys. */
static void write_readsb_state(const struct feed *feed) {
    double heading = feed->target->heading;
    printf("\"type\":\"adsb_icao\"");
    if (has(feed, HAS_FLIGHT, 92)) {
        printf(",\"flight\":\"");
        write_callsign(feed);
        putchar('"');
    }
    printf(",\"alt_baro\":%d,\"alt_geom\":%d,\"gs\":%.1f", altitude_ft(feed),
           altitude_ft(feed) + 675, ground_speed());
    if (has(feed, HAS_AIR_DATA, 25))
        printf(",\"ias\":%d,\"tas\":440,\"mach\":0.772", 270 + random_below(20));
    printf(",\"track\":%.2f,\"%s\":%d", heading,
           has(feed, HAS_GEOMETRIC_RATE, 25) ? "geom_rate" : "baro_rate", vertical_rate());
    if (has(feed, HAS_SQUAWK, 70))
        printf(",\"squawk\":\"%04o\",\"emergency\":\"none\"", squawk(feed));
    printf(",\"category\":\"A3\"");
    if (has(feed, HAS_AUTOPILOT, 75))
        printf(",\"nav_qnh\":1013.6,\"nav_altitude_mcp\":%d", altitude_ft(feed) / 32 * 32);
    if (has(feed, HAS_NAV_HEADING, 45))
        printf(",\"nav_heading\":%.2f", heading);
    if (has(feed, HAS_NAV_MODES, 25))
        printf(",\"nav_modes\":[\"autopilot\",\"vnav\",\"tcas\"]");
}

static void write_readsb_quality(const struct feed *feed) {
    if (has(feed, IS_VERSION_2, 80))
        printf(",\"version\":2,\"nic_baro\":1,\"nac_p\":9,\"nac_v\":1,\"sil\":3,"
               "\"sil_type\":\"perhour\",\"gva\":2,\"sda\":2");
    else
        printf(",\"version\":0,\"nac_p\":8,\"nac_v\":1,\"sil\":2,\"sil_type\":\"unknown\"");
    printf(",\"alert\":0,\"spi\":0");
}

/* All that follows the object's opening brace. */
static void write_readsb_aircraft(struct feed *feed, bool has_position) {
    double seen_s = random_below(30) / 10.0;
    printf("\"hex\":\"%06x\",", address(feed));
    write_readsb_state(feed);
    if (has_position) {
        struct position at = report(feed, 1000000);
        printf(",\"lat\":%.6f,\"lon\":%.6f,\"nic\":8,\"rc\":186,\"seen_pos\":%.1f", at.lat, at.lon,
               seen_s);
    }
    write_readsb_quality(feed);
    printf(",\"mlat\":[],\"tisb\":[],\"messages\":%d,\"seen\":%.1f", random_below(5000), seen_s);
    printf(",\"rssi\":%.1f}", random_below(300) / -10.0 - 3);
}

void write_readsb_lines(struct feed *feed) {
    while (next_in_round(feed, KNOTS)) {
        printf("{\"now\" : %.3f,", (double)feed->time_ms / 1000);
        write_readsb_aircraft(feed, true);
        putchar('\n');
    }
}

void write_aircraft_json(struct feed *feed) {
    while (next_in_round(feed, KNOTS)) {
        if (feed->is_first)
            printf("{ \"now\" : %.1f,\n  \"messages\" : %" PRId64 ",\n  \"aircraft\" : [\n",
                   (double)feed->time_ms / 1000, feed->turns);
        putchar('{');
        write_readsb_aircraft(feed, has(feed, HAS_POSITION, 90));
        puts(feed->is_last ? "\n  ]\n}" : ",");
    }
}

void write_opensky(struct feed *feed) {
    static const char *const countries[] = {"United States", "Canada", "Mexico", "United Kingdom"};
    while (next_in_round(feed, KNOTS)) {
        int64_t time_s = feed->time_ms / 1000;
        struct position at = report(feed, 10000);
        double altitude_m = altitude_ft(feed) * 0.3048;
        if (feed->is_first)
            printf("{\"time\":%" PRId64 ",\"states\":[", time_s + 5);
        printf("[\"%06x\",\"", address(feed));
        write_callsign(feed);
        printf("\",\"%s\",%" PRId64 ",%" PRId64 ",%.4f,%.4f,%.2f,false,%.2f,%.2f,",
               countries[trait_below(feed, COUNTRY, 4)], time_s, time_s, at.lon, at.lat, altitude_m,
               ground_speed() * 0.5144, feed->target->heading);
        printf("%.2f,null,%.2f,", vertical_rate() * 0.00508, altitude_m + 205.74);
        if (has(feed, HAS_SQUAWK, 70))
            printf("\"%04o\"", squawk(feed));
        else
            printf("null");
        printf(",false,0]%s", feed->is_last ? "]}\n" : ",");
    }
}

/* As in readsb's, every fourth point has the aircraft's details. */
void write_traces(struct feed *feed) {
    while (next_in_track(feed, KNOTS)) {
        struct position at = report(feed, 1000000);
        if (feed->is_first)
            printf("{\"icao\":\"%06x\",\n\"r\":\"N%uDN\",\n\"t\":\"B739\",\n\"dbFlags\":0,\n"
                   "\"timestamp\": %.3f,\n\"trace\":[\n",
                   address(feed), feed->target->number, (double)FEED_START_MS / 1000);
        printf("[%.2f,%.6f,%.6f,%d,%.1f,%.1f,0,", (double)(feed->time_ms - FEED_START_MS) / 1000,
               at.lat, at.lon, altitude_ft(feed), ground_speed(), feed->target->heading);
        printf("%d,", vertical_rate());
        if (feed->turns % 4 == 0) {
            putchar('{');
            write_readsb_state(feed);
            write_readsb_quality(feed);
            putchar('}');
        } else {
            printf("null");
        }
        printf(",\"adsb_icao\",%d,%d,280,0.0]%s\n", altitude_ft(feed) + 675, vertical_rate(),
               feed->is_last ? "\n]}" : ",");
    }
}
