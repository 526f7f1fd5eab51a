/* Ships: AIS sentences laid out as in ITU-R M.1371, and a table like a coast guard's export. */
#include "bench/feeds/feed.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    KNOTS = 14,
    AIS_UNITS_PER_DEGREE = 600000,
    SENTENCE_CHARACTERS = 60,
};

enum trait {
    FIRST_NAME,
    SECOND_NAME,
    LENGTH,
    DESTINATION,
    STATION,
    IS_CLASS_B,
};

struct ship {
    unsigned mmsi, imo;
    char name[24], callsign[12];
    const char *destination;
    int length_m, width_m, draught_dm;
    bool is_class_b;
};

static struct ship describe(const struct feed *feed) {
    static const char *const words[] = {"ATLANTIC", "STAR", "MAERSK",  "SPIRIT", "OCEAN", "BAY",
                                        "PIONEER",  "LADY", "EXPRESS", "NORDIC", "GRACE", "ANNA"};
    static const char *const ports[] = {"NEW YORK", "US HOU",     "HALIFAX",    "",
                                        "SAVANNAH", "MIAMI, USA", "LONG BEACH", "FOR ORDERS"};
    unsigned number = feed->target->number;
    int length_m = 12 + trait_below(feed, LENGTH, 320);
    struct ship ship = {.mmsi = 366000000 + number * 7,
                        .imo = 9000000 + number,
                        .destination = ports[trait_below(feed, DESTINATION, 8)],
                        .length_m = length_m,
                        .width_m = 2 + length_m / 7,
                        .draught_dm = 15 + length_m / 3,
                        .is_class_b = trait_below(feed, IS_CLASS_B, 100) < 12};
    (void)snprintf(ship.name, sizeof ship.name, "%s %s", words[trait_below(feed, FIRST_NAME, 12)],
                   words[trait_below(feed, SECOND_NAME, 12)]);
    (void)snprintf(ship.callsign, sizeof ship.callsign, "WD%05u", number % 100000);
    return ship;
}

/* Class B leaves cells empty, and one destination in eight has a comma and so is quoted. */
void write_ship_csv(struct feed *feed) {
    puts("MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,CallSign,VesselType,Length,Width,"
         "TransceiverClass,IMO,Status,Draft,Destination");
    while (next_in_round(feed, KNOTS)) {
        struct ship ship = describe(feed);
        struct position at = report(feed, 100000);
        const char *quote = strchr(ship.destination, ',') ? "\"" : "";
        printf("%u,%s,%.5f,%.5f,%.1f,%.1f,%d,%s,%s,70,%d,%d,", ship.mmsi,
               iso_time(feed->time_ms).text, at.lat, at.lon, KNOTS + random_below(20) / 10.0,
               feed->target->heading, (int)feed->target->heading, ship.name, ship.callsign,
               ship.length_m, ship.width_m);
        if (ship.is_class_b)
            puts("B,,,,");
        else
            printf("A,IMO%u,Under way using engine,%.1f,%s%s%s\n", ship.imo, ship.draught_dm / 10.0,
                   quote, ship.destination, quote);
    }
}

struct message {
    uint8_t sextets[2 * SENTENCE_CHARACTERS];
    int bits;
};

static void put(struct message *message, int bits, int64_t value) {
    for (; bits-- > 0; message->bits++)
        message->sextets[message->bits / 6] |= ((uint64_t)value >> bits & 1)
                                               << (5 - message->bits % 6);
}

static void put_text(struct message *message, int characters, const char *text) {
    for (int i = 0; i < characters; i++)
        put(message, 6, *text ? *text++ : '@');
}

static void put_position(struct message *message, struct position at) {
    put(message, 1, 1); /* Accuracy. */
    put(message, 28, llrint(at.lon * AIS_UNITS_PER_DEGREE));
    put(message, 27, llrint(at.lat * AIS_UNITS_PER_DEGREE));
}

static void put_dimensions(struct message *message, const struct ship *ship) {
    put(message, 9, ship->length_m - 5);
    put(message, 9, 5);
    put(message, 6, ship->width_m - 1);
    put(message, 6, 1);
}

static struct message start_message(int type, unsigned mmsi) {
    struct message message = {0};
    put(&message, 6, type);
    put(&message, 2, 0);
    put(&message, 30, mmsi);
    return message;
}

static void write_checked(char start, const char *text, const char *end) {
    unsigned checksum = 0;
    for (const char *at = text; *at; at++)
        checksum ^= (uint8_t)*at;
    printf("%c%s*%02X%s", start, text, checksum, end);
}

/* Each sentence has a tag block, in which the two of a long message name their group. */
static void send(struct feed *feed, const struct message *message) {
    int characters = (message->bits + 5) / 6, count = characters > SENTENCE_CHARACTERS ? 2 : 1;
    char armoured[sizeof message->sextets + 1] = "", group[32] = "", text[160];
    char sequence[2] = {(char)(count > 1 ? '0' + feed->turns % 10 : 0)};
    char channel = "AB"[random_below(2)];
    for (int i = 0; i < characters; i++)
        armoured[i] = (char)(message->sextets[i] + (message->sextets[i] < 40 ? 48 : 56));
    for (int i = 1; i <= count; i++) {
        if (count > 1)
            (void)snprintf(group, sizeof group, "g:%d-2-%d,", i, (int)(feed->turns % 9999) + 1);
        (void)snprintf(text, sizeof text, "%ss:r0036699%02d,c:%" PRId64, group,
                       trait_below(feed, STATION, 40), feed->time_ms / 1000);
        write_checked('\\', text, "\\");
        (void)snprintf(text, sizeof text, "AIVDM,%d,%d,%s,%c,%.*s,%d", count, i, sequence, channel,
                       SENTENCE_CHARACTERS, armoured + (i - 1) * SENTENCE_CHARACTERS,
                       i == count ? characters * 6 - message->bits : 0);
        write_checked('!', text, "\r\n");
    }
    feed->extra_records += count - 1;
}

/* One in 200 says that its position is not available. */
static struct message position_report(struct feed *feed, const struct ship *ship) {
    int type = ship->is_class_b ? 18 : random_below(8) ? 1 : 3;
    struct message message = start_message(type, ship->mmsi);
    put(&message, ship->is_class_b ? 8 : 12, 0); /* Reserved, or the status and rate of turn. */
    put(&message, 10, KNOTS * 10 + random_below(20));
    put_position(&message, random_below(200) ? report(feed, AIS_UNITS_PER_DEGREE)
                                             : (struct position){181, 91});
    put(&message, 12, (int)(feed->target->heading * 10));
    put(&message, 9, ship->is_class_b ? 511 : (int)feed->target->heading);
    put(&message, 6, feed->time_ms / 1000 % 60);
    put(&message, 168 - message.bits, random_below(1 << 19)); /* Ends with the radio's state. */
    return message;
}

static struct message voyage_data(const struct ship *ship) {
    struct message message = start_message(5, ship->mmsi);
    put(&message, 2, 0);
    put(&message, 30, ship->imo);
    put_text(&message, 7, ship->callsign);
    put_text(&message, 20, ship->name);
    put(&message, 8, 70); /* Cargo. */
    put_dimensions(&message, ship);
    put(&message, 4, 1);                    /* GPS. */
    put(&message, 20, 11 << 16 | 20 << 11); /* Due on 20 November. */
    put(&message, 8, ship->draught_dm);
    put_text(&message, 20, ship->destination);
    put(&message, 2, 0);
    return message;
}

static struct message class_b_data(const struct ship *ship) {
    struct message message = start_message(24, ship->mmsi);
    int part = random_below(2);
    put(&message, 2, part);
    if (part == 0) {
        put_text(&message, 20, ship->name);
        return message;
    }
    put(&message, 8, 37); /* Pleasure craft. */
    put_text(&message, 7, "FEED");
    put_text(&message, 7, ship->callsign);
    put_dimensions(&message, ship);
    put(&message, 6, 0);
    return message;
}

static struct message base_station_report(const struct feed *feed) {
    struct message message = start_message(4, 3669900 + trait_below(feed, STATION, 40));
    put(&message, 23, 0);                       /* No date, */
    put(&message, 17, 24 << 12 | 60 << 6 | 60); /* and no time. */
    put_position(&message, (struct position){-74, 40.5});
    put(&message, 168 - message.bits, 0);
    return message;
}

static struct message buoy_report(const struct feed *feed) {
    struct message message = start_message(21, 993660000 + trait_below(feed, STATION, 40));
    put(&message, 5, 25); /* A starboard mark. */
    put_text(&message, 20, "CHANNEL BUOY");
    put_position(&message, (struct position){-73.9, 40.45});
    put(&message, 272 - message.bits, 0);
    return message;
}

static struct message link_management(const struct feed *feed) {
    struct message message = start_message(20, 3669900 + trait_below(feed, STATION, 40));
    put(&message, 32, random_below(1 << 30));
    put(&message, 2, 0);
    return message;
}

/* The types come as often as in a coastal network, where three messages in four are reports. */
void write_nmea(struct feed *feed) {
    while (next_in_round(feed, KNOTS)) {
        struct ship ship = describe(feed);
        struct message message;
        int percentile = random_below(100);
        if (percentile < 76)
            message = position_report(feed, &ship);
        else if (percentile < 87)
            message = ship.is_class_b ? class_b_data(&ship) : voyage_data(&ship);
        else if (percentile < 91)
            message = base_station_report(feed);
        else if (percentile < 93)
            message = buoy_report(feed);
        else
            message = link_management(feed);
        send(feed, &message);
    }
}
