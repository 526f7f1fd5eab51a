/* The value of an expression, and how values of different kinds compare. */
#pragma once

#include "core/time.h"
#include "filter/number.h"
#include "geo/shape.h"

enum datum_kind {
    DATUM_NULL, /* As a truth, it is unknown. */
    DATUM_BOOLEAN,
    DATUM_NUMBER,
    DATUM_TEXT,
    DATUM_TIME,
    DATUM_INTERVAL, /* Two elements, both times. */
    DATUM_ARRAY,
    DATUM_GEOMETRY,
    DATUM_JSON, /* A field's array or object, not yet read. */
};

/* It decides what happens when text meets a number. */
enum text_origin {
    TEXT_OF_FIELD, /* It counts as the number that it spells, or else cannot be compared. */
    TEXT_QUOTED,   /* The same if it is a plain decimal; else the number counts as text. */
    TEXT_OF_ID,    /* The number counts as text. */
};

/* It owns nothing. */
struct datum {
    enum datum_kind kind;
    enum text_origin origin;
    bool is_date;     /* A time that stands for its whole day in UTC. */
    struct text text; /* Text or JSON; or how a number was written, if that is known. */
    union {
        bool boolean;
        struct number number;
        int64_t time_ms;
        const struct shape *shape;
        struct {
            const struct datum *elements;
            size_t count;
        };
    };
};

#define DATUM_UNKNOWN ((struct datum){.kind = DATUM_NULL})

static inline struct datum datum_boolean(bool boolean) {
    return (struct datum){.kind = DATUM_BOOLEAN, .boolean = boolean};
}

static inline struct datum datum_number(struct number number) {
    return (struct datum){.kind = DATUM_NUMBER, .number = number};
}

/* Null unless it is finite. */
static inline struct datum datum_real(double real) {
    return isfinite(real) ? datum_number((struct number){.places = NUMBER_INEXACT, .real = real})
                          : DATUM_UNKNOWN;
}

/* Null for NULL. */
static inline struct datum datum_geometry(const struct shape *shape) {
    return shape ? (struct datum){.kind = DATUM_GEOMETRY, .shape = shape} : DATUM_UNKNOWN;
}

static inline struct datum datum_text(struct text text, enum text_origin origin) {
    return (struct datum){.kind = DATUM_TEXT, .origin = origin, .text = text};
}

/* Null for TIME_NONE. */
static inline struct datum datum_time(int64_t time_ms) {
    return (struct datum){.kind = time_ms == TIME_NONE ? DATUM_NULL : DATUM_TIME,
                          .time_ms = time_ms};
}

/* Whether it is text such as a spreadsheet's TRUE or Python's False. */
bool datum_spells(const struct datum *datum, bool truth);

static inline bool datum_is(const struct datum *datum, bool truth) {
    return datum->kind == DATUM_BOOLEAN ? datum->boolean == truth : datum_spells(datum, truth);
}

static inline bool datum_has_truth(const struct datum *datum) {
    return datum_is(datum, true) || datum_is(datum, false);
}

struct datum datum_of_value(const struct value *value);

/* These three read a datum as another kind, and are false if it cannot be. */
bool datum_as_number(const struct datum *datum, struct number *number);
/* Text and numbers are read like a report's time, in UTC. A field's bare date is a whole day. */
bool datum_as_time(const struct datum *datum, struct datum *time);
/* Numbers and booleans are spelled, in `room` if need be. */
bool datum_as_text(const struct datum *datum, char room[NUMBER_TEXT_BYTES], struct text *text);

/* Whether it is a field's text that could be ISO 8601. */
bool datum_starts_like_date(const struct datum *datum);
/* Whether text is compared with numbers as a number. */
bool datum_text_is_numeric(const struct datum *text, struct number *number);

/* Bits, so that a comparison is the set of orders for which it is true. */
enum order {
    ORDER_UNKNOWN = 0,
    ORDER_LESS = 1,
    ORDER_EQUAL = 2,
    ORDER_GREATER = 4,
};

enum order datum_compare(const struct datum *a, const struct datum *b);
/* As elements of an array: null is the same as null, and inner arrays go by their order. */
bool datum_same(const struct datum *a, const struct datum *b);
