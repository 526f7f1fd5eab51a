#include "formats/ais.h"

/* Those from FIELD_NAME on are remembered, and their order is stored. */
enum field {
    FIELD_MESSAGE_TYPE = ROLE_END,
    FIELD_SOG,
    FIELD_COG,
    FIELD_HEADING,
    FIELD_STATUS,
    FIELD_ALTITUDE,
    FIELD_NAME,
    FIELD_CALLSIGN,
    FIELD_IMO,
    FIELD_SHIP_TYPE,
    FIELD_LENGTH,
    FIELD_WIDTH,
    FIELD_DRAUGHT,
    FIELD_DESTINATION,
    FIELD_END,
};

static const char *const field_names[] = {
    "message_type", "sog",       "cog",    "heading", "status",  "altitude",    "name", "callsign",
    "imo",          "ship_type", "length", "width",   "draught", "destination", NULL};

/* A number in a message. From `missing` up it is not available. Zero width stands for none. */
struct span {
    uint16_t at, width, missing, places;
};

struct position_layout {
    uint16_t least_bits, lon_at, lon_width; /* The latitude follows, and is one bit shorter. */
    int32_t units_per_degree;
    struct span fields[FIELD_NAME - FIELD_SOG];
};

static const struct position_layout class_a = {
    163, 61, 28, 600000, {{50, 10, 1023, 1}, {116, 12, 3600, 1}, {128, 9, 360}, {38, 4, 15}}};
static const struct position_layout rescue_aircraft = {
    163, 61, 28, 600000, {{50, 10, 1023}, {116, 12, 3600, 1}, {0}, {0}, {38, 12, 4095}}};
static const struct position_layout class_b = {
    163, 57, 28, 600000, {{46, 10, 1023, 1}, {112, 12, 3600, 1}, {124, 9, 360}}};
static const struct position_layout long_range = {
    94, 44, 18, 600, {{79, 6, 63}, {85, 9, 360}, {0}, {40, 4, 15}}};

static const struct position_layout *const position_layouts[64] = {
    [1] = &class_a,  [2] = &class_a,  [3] = &class_a,    [9] = &rescue_aircraft,
    [18] = &class_b, [19] = &class_b, [27] = &long_range};

/* Where each thing starts, or 0. */
struct static_layout {
    uint16_t least_bits, name, callsign, imo, ship_type, size, draught, destination;
};

static const struct static_layout voyage = {420, 112, 70, 40, 232, 240, 294, 302},
                                  extended = {301, 143, 0, 0, 263, 271}, part_a = {160, 40},
                                  part_b = {162, 0, 90, 0, 40, 132},
                                  auxiliary_part_b = {162, 0, 90, 0, 40};

struct message {
    uint8_t bytes[AIS_PAYLOAD_BYTES / 4 * 3 + 8];
    size_t bit_count;
};

bool ais_layout(struct intake *intake, struct layout *layout, struct error *error) {
    return intake_fixed_layout(intake, field_names, LAYOUT_TYPED, layout, error);
}

/* Eight characters at a time. False if one of them stands for no six bits. */
static bool unarmour(struct text payload, struct message *message) {
    uint64_t faults = 0;
    size_t length = MIN(payload.length, AIS_PAYLOAD_BYTES);
    for (size_t at = 0; at < length; at += 8) {
        uint64_t kept = first_bytes_mask(MIN(length - at, 8));
        uint64_t word = (load_word(payload.bytes + at) & kept) | (EVERY_BYTE('0') & ~kept);
        uint64_t is_high = (word + EVERY_BYTE(0x80 - '`')) & EVERY_BYTE(0x80);
        faults |= word | ~(word + EVERY_BYTE(0x80 - '0')) | (word + EVERY_BYTE(0x80 - 'x')) |
                  ((word + EVERY_BYTE(0x80 - 'X')) ^ is_high);
        word = GUINT64_SWAP_LE_BE(word - EVERY_BYTE('0') - (is_high >> 4));
        word = (word & UINT64_C(0x003f003f003f003f)) | (word & UINT64_C(0x3f003f003f003f00)) >> 2;
        word = (word & UINT64_C(0x00000fff00000fff)) | (word & UINT64_C(0x0fff00000fff0000)) >> 4;
        word = (word & 0xffffff) | (word >> 32) << 24;
        memcpy(message->bytes + at / 8 * 6, &(uint64_t){GUINT64_TO_BE(word << 16)}, 8);
    }
    return !(faults & EVERY_BYTE(0x80));
}

static uint64_t bits_from(const struct message *message, unsigned at) {
    return GUINT64_FROM_BE(load_word(message->bytes + at / 8)) << at % 8;
}

static uint32_t unsigned_at(const struct message *message, unsigned at, unsigned width) {
    return (uint32_t)(bits_from(message, at) >> (64 - width));
}

static int64_t signed_at(const struct message *message, unsigned at, unsigned width) {
    return (int64_t)bits_from(message, at) >> (64 - width);
}

static void note_text(struct remark *remark, const struct message *message, unsigned at,
                      unsigned length, int64_t time_ms) {
    char text[REMARK_TEXT_BYTES];
    size_t count = 0;
    for (unsigned code; at && count < length && at + 6 <= message->bit_count &&
                        (code = unsigned_at(message, at, 6));
         at += 6)
        text[count++] = (char)(code < 32 ? code + '@' : code);
    struct value value = value_text(text_trim((struct text){text, count}));
    if (value.text.length > 0)
        remark_note(remark, &value, time_ms);
}

/* Zero is not available. */
static void note_number(struct remark *remark, uint32_t number, unsigned places, int64_t time_ms) {
    struct value value = value_decimal(number, places);
    if (number)
        remark_note(remark, &value, time_ms);
}

static void note_static_data(struct memory *memory, const struct static_layout *layout,
                             const struct message *message, int64_t time_ms) {
#define REMARK(field) &memory->remarks[(field)-FIELD_NAME]
#define NUMBER(start, offset, width) ((start) ? unsigned_at(message, (start) + (offset), width) : 0)
    note_text(REMARK(FIELD_NAME), message, layout->name, 20, time_ms);
    note_text(REMARK(FIELD_CALLSIGN), message, layout->callsign, 7, time_ms);
    note_text(REMARK(FIELD_DESTINATION), message, layout->destination, 20, time_ms);
    note_number(REMARK(FIELD_IMO), NUMBER(layout->imo, 0, 30), 0, time_ms);
    note_number(REMARK(FIELD_SHIP_TYPE), NUMBER(layout->ship_type, 0, 8), 0, time_ms);
    note_number(REMARK(FIELD_LENGTH), NUMBER(layout->size, 0, 9) + NUMBER(layout->size, 9, 9), 0,
                time_ms);
    note_number(REMARK(FIELD_WIDTH), NUMBER(layout->size, 18, 6) + NUMBER(layout->size, 24, 6), 0,
                time_ms);
    note_number(REMARK(FIELD_DRAUGHT), NUMBER(layout->draught, 0, 8), 1, time_ms);
}

static const struct static_layout *static_layout_of(const struct message *message, unsigned type,
                                                    uint32_t mmsi) {
    if (type != 24)
        return type == 5 ? &voyage : type == 19 ? &extended : NULL;
    unsigned part = unsigned_at(message, 38, 2);
    /* A tender gives its mother ship where others give their size. */
    return part == 0               ? &part_a
           : part > 1              ? NULL
           : mmsi / 10000000 == 98 ? &auxiliary_part_b
                                   : &part_b;
}

static struct value coordinate(int64_t units, int32_t units_per_degree) {
    int64_t thirds = units * (units_per_degree == 600 ? 50000 : 50);
    return value_decimal((thirds + (thirds < 0 ? -1 : 1)) / 3, DEGREE_PLACES);
}

static void add_fields(struct value *values, const struct message *message,
                       const struct position_layout *position, const struct memory *memory,
                       int64_t time_ms) {
    values[FIELD_MESSAGE_TYPE] = value_decimal(unsigned_at(message, 0, 6), 0);
    for (enum field field = FIELD_SOG; field < FIELD_NAME; field++) {
        struct span span = position->fields[field - FIELD_SOG];
        uint32_t number = span.width ? unsigned_at(message, span.at, span.width) : 0;
        values[field] = number < span.missing
                            ? value_decimal(number, span.places)
                            : (struct value){span.width ? VALUE_NULL : VALUE_ABSENT};
    }
    for (enum field field = FIELD_NAME; field < FIELD_END; field++)
        values[field] = memory ? remark_value(&memory->remarks[field - FIELD_NAME], time_ms)
                               : (struct value){VALUE_ABSENT};
}

void ais_take_message(struct intake *intake, const struct layout *layout, struct text payload,
                      size_t bit_count, int64_t time_ms, struct text record) {
    struct message message = {.bit_count = bit_count};
    if (!unarmour(payload, &message) || bit_count < 38) {
        intake_reject(intake, LOSS_MALFORMED, record, "the payload is no AIS message");
        return;
    }
    unsigned type = unsigned_at(&message, 0, 6);
    uint32_t mmsi = unsigned_at(&message, 8, 30);
    const struct position_layout *position = position_layouts[type];
    const struct static_layout *facts = static_layout_of(&message, type, mmsi);
    if (bit_count < (position ? position->least_bits : facts ? facts->least_bits : 0)) {
        intake_reject(intake, LOSS_MALFORMED, record,
                      "%zu bits are too few for an AIS message of type %u", bit_count, type);
        return;
    }
    facts = facts && bit_count >= facts->least_bits ? facts : NULL;
    int64_t known_ms = time_ms != TIME_NONE ? time_ms : intake->arrival.time_ms;
    bool merges = intake_wants_fields(intake) || intake->reading.options->role_names[ROLE_ID];
    struct memory *memory =
        merges && (position || facts)
            ? recall_find(intake->reading.recall, memory_key(MEMORY_VESSEL, mmsi), facts)
            : NULL;
    if (memory && facts)
        note_static_data(memory, facts, &message, known_ms);
    if (!position) {
        intake_pass_over(intake, type == 4 || type == 11 || type == 21 ? LOSS_NOT_A_VESSEL
                                                                       : LOSS_NOT_A_REPORT);
        return;
    }
    int64_t lon = signed_at(&message, position->lon_at, position->lon_width);
    int64_t lat =
        signed_at(&message, position->lon_at + position->lon_width, position->lon_width - 1u);
    if (lon == INT64_C(181) * position->units_per_degree ||
        lat == INT64_C(91) * position->units_per_degree) {
        intake_pass_over(intake, LOSS_NO_POSITION);
        return;
    }
    char id[DECIMAL_TEXT_BYTES] = {0};
    struct value values[FIELD_END + 1];
    values[ROLE_ID] = value_text(text_between(id, decimal_write(id, mmsi, 0)));
    values[ROLE_TIME] = value_instant(time_ms);
    values[ROLE_LON] = coordinate(lon, position->units_per_degree);
    values[ROLE_LAT] = coordinate(lat, position->units_per_degree);
    if (merges)
        add_fields(values, &message, position, memory, known_ms);
    intake_record(intake, layout, values, record);
}
