#include "formats/roles.h"

#include "core/time.h"

#include <string.h>

const char *const role_flags[ROLE_COUNT] = {"--id", "--time", "--lon", "--lat", "end", "date"};

const char *const role_own_names[ROLE_COUNT] = {"id", "t", "lon", "lat", "end", "date"};

/* Strongest first. A leading * stands for any prefix. A plain "id" is often just the row number. */
static const char *const *const usual_names[ROLE_COUNT] = {
    [ROLE_ID] =
        (const char *[]){"icao24",     "hexident",     "mmsi",       "vehicleid",
                         "vesselid",   "shipid",       "aircraftid", "deviceid",
                         "targetid",   "assetid",      "unitid",     "busid",
                         "taxiid",     "truckid",      "carid",      "individuallocalidentifier",
                         "vehicleref", "craftid",      "*vehicleid", "*mmsi",
                         "trackid",    "trajectoryid", "flightid",   "imei",
                         "hex",        "icao",         "id",         "vehicle",
                         "vid",        "device",       "callsign",   NULL},
    [ROLE_TIME] = (const char *[]){"timestamp",
                                   "basedatetime",
                                   "datetime",
                                   "timestamputc",
                                   "datetimeutc",
                                   "timestampms",
                                   "timeposition",
                                   "positiontime",
                                   "fixtime",
                                   "gpstime",
                                   "time",
                                   "timeutc",
                                   "utctime",
                                   "timems",
                                   "ts",
                                   "tst",
                                   "msgtime",
                                   "timeofposition",
                                   "epoch",
                                   "unixtime",
                                   "recordedat",
                                   "recordedattime",
                                   "postime",
                                   "rxtime",
                                   "tmstmp",
                                   "*timestamp",
                                   "*datetime",
                                   "utc",
                                   "t",
                                   NULL},
    [ROLE_LON] =
        (const char *[]){"lon", "longitude", "lng", "long", "londeg", "longitudedeg", "londd",
                         "locationlong", "gpslon", "gpslng", "*longitude", "x", NULL},
    [ROLE_LAT] = (const char *[]){"lat", "latitude", "latdeg", "latitudedeg", "latdd",
                                  "locationlat", "gpslat", "*latitude", "y", NULL},
    [ROLE_END] = (const char *[]){"end", NULL},
    [ROLE_DATE] = (const char *[]){"date", "dateutc", "utcdate", NULL},
};

enum {
    USUAL_STRENGTH = 100,
    NAMED_STRENGTH = 200,
};

enum role role_of_core_name(const char *name, unsigned parts) {
    enum role role = 0;
    while (role < ROLE_END &&
           !((parts & role_part(role)) && strcmp(name, role_own_names[role]) == 0))
        role++;
    return role;
}

bool name_is_core(const char *name, unsigned parts) {
    return role_of_core_name(name, parts) < ROLE_END ||
           ((parts & PART_POINT) && strcmp(name, GEOMETRY_FIELD) == 0);
}

char *known_fields_phrase(unsigned parts, const char *const *known) {
    enum {
        MOST_LISTED_BYTES = 520
    };
    g_autoptr(GString) list = g_string_new(NULL);
    size_t left_out = 0;
    for (enum role role = 0; (parts & PART_POINT) && role < ROLE_END; role++)
        if (parts & role_part(role))
            g_string_append_printf(list, ", %s", role_own_names[role]);
    if (parts & PART_POINT)
        g_string_append(list, ", " GEOMETRY_FIELD);
    for (; *known; known++) {
        if (name_is_core(*known, parts))
            continue;
        if (list->len + strlen(*known) < MOST_LISTED_BYTES)
            g_string_append_printf(list, ", %s", *known);
        else
            left_out++;
    }
    if (left_out > 0)
        g_string_append_printf(list, " and %zu more", left_out);
    /* Plain records may or may not have those two. */
    bool leaves_out_track = (parts & (PART_POINT | PART_TRACK)) == PART_TRACK;
    return g_strconcat("the known ones are ", list->len ? list->str + 2 : "none",
                       leaves_out_track ? " (apart from any id and t)" : "", NULL);
}

bool batch_shows_core_field(const struct batch *batch, enum role role) {
    if ((batch->parts & PART_POINT) || !(batch->parts & role_part(role)))
        return batch->parts & role_part(role);
    if (role == ROLE_ID)
        return column_is_used(&batch->ids, batch->count);
    for (size_t row = 0; row < batch->count; row++)
        if (batch->times_ms[row] != TIME_NONE)
            return true;
    return false;
}

static char *simplify(const char *name) {
    GString *simple = g_string_new(NULL);
    for (; *name && !(simple->len > 0 && (*name == '(' || *name == '[')); name++)
        if (g_ascii_isalnum(*name) || (*name & 0x80))
            g_string_append_c(simple, g_ascii_tolower(*name));
    return g_string_free(simple, FALSE);
}

struct role_claim role_claim_of_reader(enum role role) {
    return (struct role_claim){role, role == ROLE_ID ? NAMED_STRENGTH - 1 : STRENGTH_OWN_FORM + 1};
}

static struct role_claim claim_of_plain(const char *name, const struct read_options *options) {
    for (enum role role = 0; role < ROLE_LON; role++)
        if (!options->role_names[role] && strcmp(name, role_own_names[role]) == 0)
            return (struct role_claim){role, USUAL_STRENGTH, true};
    return (struct role_claim){.role = ROLE_COUNT};
}

struct role_claim role_claim_of(const char *name, const struct read_options *options) {
    g_autofree char *simple = simplify(name);
    for (enum role role = 0; role < ROLE_COUNT; role++) {
        const char *named = options->role_names[role];
        g_autofree char *simple_named = named ? simplify(named) : NULL;
        if (named && strcmp(simple, simple_named) == 0)
            return (struct role_claim){role, NAMED_STRENGTH + (strcmp(name, named) == 0), false,
                                       true};
    }
    if (read_options_are_plain(options))
        return claim_of_plain(name, options);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        for (int i = 0; !options->role_names[role] && usual_names[role][i]; i++) {
            const char *usual = usual_names[role][i];
            bool is_own_name = strcmp(name, role_own_names[role]) == 0;
            /* A "T" may well be a temperature, but "t" is ours. */
            int strength = is_own_name && role == ROLE_TIME ? USUAL_STRENGTH + 1
                                                            : USUAL_STRENGTH - 2 * i + is_own_name;
            if (*usual == '*' ? g_str_has_suffix(simple, usual + 1) : strcmp(simple, usual) == 0)
                return (struct role_claim){role, strength, is_own_name};
        }
    return (struct role_claim){.role = ROLE_COUNT};
}
