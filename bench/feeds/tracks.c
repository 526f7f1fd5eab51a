/* Synthetic reports of aircraft, the same on every run.
 *
 *   tracks jsonl|csv TARGETS ROUNDS INTERVAL_S [ROUNDS_A_WEEK] > file
 *
 * Every target reports once a round, in a new random order, at its own phase plus up to 250 ms.
 * Targets fly at 60 to 260 m/s, and now and then turn or climb. Positions have five decimals and
 * up to 3 m of noise. All stay in the grid of checksum.h, whose sums go to standard error. */
#include "bench/clients/helper.h"
#include "bench/feeds/checksum.h"

#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define START_MS INT64_C(1700000000000)
#define WEEK_MS INT64_C(604800000)
#define METRES_PER_DEGREE 111320.0
#define RADIANS_PER_DEGREE (M_PI / 180)

struct aircraft {
    double lon, lat, altitude_m, speed_m_per_s, heading_degrees, turn_degrees_per_s, climb_m_per_s;
    uint32_t id;
    int phase_ms, cell;
};

static double uniform(double low, double high) {
    static uint64_t state = UINT64_C(88172645463325252); /* Of Marsaglia's xorshift. */
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return low + (high - low) * (double)(state >> 11) / 0x1p53;
}

static void launch(struct aircraft *aircraft, uint32_t number, int interval_s) {
    aircraft->id = number * 2654435761u & 0xffffff; /* An odd factor keeps them distinct. */
    aircraft->lon = uniform(-127.9, -64.1);
    aircraft->lat = uniform(20.1, 51.9);
    aircraft->altitude_m = uniform(300, 12500);
    aircraft->speed_m_per_s = uniform(60, 260);
    aircraft->heading_degrees = uniform(0, 360);
    aircraft->phase_ms = (int)uniform(0, interval_s * 1000);
}

static void steer(struct aircraft *aircraft, double interval_s) {
    bool is_turning = aircraft->turn_degrees_per_s != 0, is_climbing = aircraft->climb_m_per_s != 0;
    if (uniform(0, 1) < interval_s / (is_turning ? 60 : 600))
        aircraft->turn_degrees_per_s = is_turning ? 0 : uniform(-1, 1);
    if (uniform(0, 1) < interval_s / (is_climbing ? 200 : 900))
        aircraft->climb_m_per_s = is_climbing ? 0 : uniform(-8, 8);
    aircraft->heading_degrees += aircraft->turn_degrees_per_s * interval_s + uniform(-0.1, 0.1);
    aircraft->speed_m_per_s = fmin(260, fmax(60, aircraft->speed_m_per_s + uniform(-0.3, 0.3)));
    aircraft->altitude_m =
        fmin(12500, fmax(300, aircraft->altitude_m + aircraft->climb_m_per_s * interval_s));
}

/* It bounces off the edges. */
static void fly(struct aircraft *aircraft, double interval_s) {
    double step_degrees = aircraft->speed_m_per_s * interval_s / METRES_PER_DEGREE;
    double radians = aircraft->heading_degrees * RADIANS_PER_DEGREE;
    double east = step_degrees * sin(radians) / cos(aircraft->lat * RADIANS_PER_DEGREE);
    double north = step_degrees * cos(radians);
    if (fabs(aircraft->lon + east + 96) > 31.9) {
        east = -east;
        aircraft->heading_degrees = -aircraft->heading_degrees;
    }
    if (fabs(aircraft->lat + north - 36) > 15.9) {
        north = -north;
        aircraft->heading_degrees = 180 - aircraft->heading_degrees;
    }
    aircraft->lon += east;
    aircraft->lat += north;
    aircraft->heading_degrees -= 360 * floor(aircraft->heading_degrees / 360);
}

static void report(struct aircraft *aircraft, int64_t round_ms, bool is_json) {
    int64_t time_ms = round_ms + aircraft->phase_ms + (int)uniform(0, 250);
    double lon = rint(aircraft->lon * 1e5 + uniform(-3, 3)) / 1e5;
    double lat = rint(aircraft->lat * 1e5 + uniform(-3, 3)) / 1e5;
    aircraft->cell = checksum_cell(lon, lat);
    if (is_json)
        printf("{\"id\":\"%06x\",\"t\":%" PRId64 ",\"lon\":%.5f,\"lat\":%.5f,\"alt\":%d}\n",
               aircraft->id, time_ms, lon, lat, (int)aircraft->altitude_m);
    else
        printf("%u,%" PRId64 ",%.5f,%.5f,%d,%.1f,%.1f\n", aircraft->id, time_ms, lon, lat,
               (int)aircraft->altitude_m, aircraft->speed_m_per_s, aircraft->heading_degrees);
}

/* One step of a shuffle: swaps one of those from `turn` on into that place. */
static struct aircraft *draw(struct aircraft *fleet, int turn, int count) {
    int drawn = (int)uniform(turn, count);
    struct aircraft aircraft = fleet[drawn];
    fleet[drawn] = fleet[turn];
    fleet[turn] = aircraft;
    return &fleet[turn];
}

int main(int argument_count, char **arguments) {
    if (argument_count != 5 && argument_count != 6)
        errx(2, "usage: tracks jsonl|csv TARGETS ROUNDS INTERVAL_S [ROUNDS_A_WEEK]");
    bool is_json = strcmp(arguments[1], "jsonl") == 0;
    int count = integer_argument(arguments[2], 1, 1 << 24);
    int rounds = integer_argument(arguments[3], 1, INT32_MAX);
    int interval_s = integer_argument(arguments[4], 1, 3600);
    int rounds_a_week = argument_count == 6 ? integer_argument(arguments[5], 1, INT32_MAX) : rounds;
    struct aircraft *fleet = allocate_zeroed(count, sizeof *fleet);
    for (int i = 0; i < count; i++)
        launch(&fleet[i], i, interval_s);
    for (int round = 0; round < rounds; round++) {
        int64_t round_ms = START_MS + WEEK_MS * (round / rounds_a_week) +
                           INT64_C(1000) * interval_s * (round % rounds_a_week);
        for (int turn = 0; turn < count; turn++) {
            struct aircraft *aircraft = draw(fleet, turn, count);
            steer(aircraft, interval_s);
            fly(aircraft, interval_s);
            report(aircraft, round_ms, is_json);
        }
    }
    for (int i = 0; i < count; i++)
        checksum_add(fleet[i].cell);
    checksum_write((int64_t)count * rounds, (int64_t)count * rounds);
    free(fleet);
    return fflush(stdout) != 0 || ferror(stdout);
}
