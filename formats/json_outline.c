#include "formats/json_outline.h"

#include "formats/format.h"

enum {
    MOST_KEYS = 64,
    MOST_WRAPPERS = 8, /* Round one list. */
};

const char *json_skip_space_until(const char *at, const char *end) {
    while (at < end && g_ascii_isspace(*at))
        at++;
    return at;
}

const char *json_skip_filler(const char *at, const char *end) {
    for (size_t skipped = 1; at < end && skipped; at += skipped)
        skipped = g_ascii_isspace(*at) || *at == ',' || *at == '\x1e'
                      ? 1
                      : byte_order_mark_bytes(text_between(at, end));
    return at;
}

/* No string holds a line feed, so one that lacks its closing quote ends there. */
static const char *find_string_end(const char *quote, const char *end) {
    for (const char *at = quote + 1; at < end;) {
        uint32_t marks =
            mark_32_bytes(at, '"', 0) | mark_32_bytes(at, '\\', 0) | mark_32_bytes(at, '\n', 0);
        at += marks ? __builtin_ctz(marks) : 32;
        if (marks && *at != '\\')
            return at < end ? at + 1 : NULL;
        at += marks ? 2 : 0;
    }
    return NULL;
}

static char last_byte_before(const char *at) {
    do
        at--;
    while (g_ascii_isspace(*at));
    return *at;
}

bool json_may_open_document(const char *at, const char *end) {
    static const char *const openings[] = {"\"now\"",  "\"aircraft\"", "\"ac\"",
                                           "\"icao\"", "\"features\"", "\"states\""};
    struct text rest = text_between(json_skip_space_until(at + 1, end), end);
    for (size_t i = 0; i < G_N_ELEMENTS(openings); i++)
        if (text_starts_with(rest, openings[i]))
            return true;
    const char *sign =
        text_starts_with(rest, "\"time\"") ? "\"states\""
        : text_starts_with(rest, "\"type\"") && !text_starts_with(rest, "\"type\":\"Feature\"")
            ? "\"FeatureC"
            : NULL;
    return sign && memmem(rest.bytes, MIN(rest.length, 40), sign, strlen(sign));
}

static bool breaks_off_at(const char *at, const char *end, bool is_in_object, size_t depth) {
    if (*at == '{')
        return (is_in_object && last_byte_before(at) != ':') ||
               (depth > 0 && at[-1] == '\n' && json_may_open_document(at, end));
    return *at == ']' && is_in_object && depth == 1;
}

/* Brackets and braces differ in one bit, so one comparison finds both. */
static const char *find_container_end(const char *start, const char *end) {
    uint64_t are_objects = 0; /* A bit for each open container, the innermost lowest. */
    size_t depth = 0;
    for (const char *base = start, *next; base < end; base = next) {
        uint32_t quotes = mark_32_bytes(base, '"', 0),
                 oddities = mark_32_bytes(base, '\\', 0) | mark_32_bytes(base, '\n', 0);
        uint32_t brackets = mark_32_bytes(base, '{', 0x20) | mark_32_bytes(base, '}', 0x20),
                 inside = quotes;
        for (int shift = 1; shift < 32; shift *= 2)
            inside ^= inside << shift;
        /* A string with an escape, or that goes on past these bytes, is left to find_string_end().
         */
        uint32_t hard = (inside & oddities) | (inside & 1u << 31);
        uint32_t before = hard ? quotes & (hard ^ (hard - 1)) : 0;
        int limit = hard ? 31 - __builtin_clz(before) : 32;
        for (brackets &= ~inside & (uint32_t)((UINT64_C(1) << limit) - 1); brackets;
             brackets &= brackets - 1) {
            const char *at = base + __builtin_ctz(brackets);
            if (at >= end)
                return NULL;
            bool is_brace = *at & 0x20, opens = *at & 2;
            if (breaks_off_at(at, end, are_objects & 1, depth))
                return at;
            are_objects = opens ? are_objects << 1 | is_brace : are_objects >> 1;
            if ((depth = opens ? depth + 1 : depth - 1) == 0)
                return at + 1;
        }
        if (!(next = hard ? find_string_end(base + limit, end) : base + 32))
            return NULL;
    }
    return NULL;
}

const char *json_find_end(const char *at, const char *end) {
    if (*at == '"')
        return find_string_end(at, end);
    if (*at == '{' || *at == '[')
        return find_container_end(at, end);
    while (++at < end)
        if (*at == ',' || *at == ']' || *at == '}' || *at == '\n')
            return at;
    return NULL;
}

const char *json_find_value(const char *at, const char *end, struct text *key) {
    if (*at != '"')
        return NULL;
    const char *key_end = find_string_end(at, end),
               *colon = key_end ? json_skip_space_until(key_end, end) : end;
    if (colon == end)
        return end;
    *key = text_between(at + 1, key_end - 1);
    return *colon == ':' ? json_skip_space_until(colon + 1, end) : NULL;
}

char json_first_in_array(const char *at, const char *end) {
    return (char)(*at == '[' && (at = json_skip_space_until(at + 1, end)) < end ? *at : '\0');
}

static bool names_position(const struct text *keys, size_t count,
                           const struct read_options *options) {
    for (size_t i = 0; i < count; i++) {
        g_autofree char *name =
            g_strndup(keys[i].bytes, MIN(keys[i].length, LIMIT_FIELD_NAME_BYTES));
        if (strcmp(name, "geometry") == 0 || strcmp(name, "geometries") == 0 ||
            role_claim_of(name, options).role == ROLE_LON)
            return true;
    }
    return false;
}

static const struct known_list {
    const char *key;
    char first; /* Of an element. */
    enum json_list list;
    unsigned needed_facts;
} known_lists[] = {
    {"features", '{', LIST_OBJECTS},
    {"aircraft", '{', LIST_OBJECTS, 1u << FACT_TIME},
    {"ac", '{', LIST_OBJECTS, 1u << FACT_TIME},
    {"states", '[', LIST_STATES},
    {"trace", '[', LIST_TRACE, 1u << FACT_TIME | 1u << FACT_ICAO},
};

/* OpenSky writes null for a list with nothing in it. */
static const struct known_list *find_known_list(struct text key, const char *value,
                                                const char *end) {
    char first = json_first_in_array(value, end);
    for (const struct known_list *known = known_lists;
         known < known_lists + G_N_ELEMENTS(known_lists); known++)
        if ((first == known->first || first == ']' ||
             (*value == 'n' && known->list == LIST_STATES)) &&
            text_equal(key, text_of(known->key)))
            return known;
    return NULL;
}

static unsigned note_fact(struct json_wrapper *wrapper, struct text key, struct text value) {
    static const struct {
        const char *key;
        enum json_fact fact;
    } facts[] = {{"icao", FACT_ICAO},
                 {"r", FACT_REGISTRATION},
                 {"t", FACT_TYPE},
                 {"now", FACT_TIME},
                 {"timestamp", FACT_TIME}};
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        if (text_equal(key, text_of(facts[i].key))) {
            wrapper->facts[facts[i].fact] = value;
            return 1u << facts[i].fact;
        }
    return 0;
}

static enum json_verdict judge(struct text text, bool is_last, unsigned depth,
                               const struct read_options *options, struct json_wrapper *wrapper) {
    const char *end = text_end(text), *at = text.bytes + 1, *value;
    const struct known_list *known = NULL;
    struct text keys[MOST_KEYS], key;
    size_t key_count = 0;
    unsigned facts = 0;
    bool holds_objects = false, holds_wrappers = false;
    *wrapper = (struct json_wrapper){0};
    while ((at = json_skip_filler(at, end)) < end && (value = json_find_value(at, end, &key)) &&
           (at = value) < end) {
        if (!known && (known = find_known_list(key, value, end)) &&
            names_position(keys, key_count, options))
            return JSON_RECORD;
        if (known && (facts & known->needed_facts) == known->needed_facts)
            break;
        holds_objects |= json_first_in_array(value, end) == '{';
        holds_wrappers |=
            *value == '{' && depth < MOST_WRAPPERS && !text_equal(key, text_of("properties")) &&
            judge(text_between(value, end), true, depth + 1, options, &(struct json_wrapper){0}) ==
                JSON_WRAPPER;
        keys[key_count] = key;
        key_count += key_count < MOST_KEYS - 1;
        const char *value_end = json_find_end(value, end);
        at = value_end ? value_end : end;
        facts |= value_end ? note_fact(wrapper, key, text_between(value, at)) : 0;
    }
    wrapper->is_nested = holds_wrappers && !holds_objects && !known;
    holds_objects |= holds_wrappers;
    /* A record is at most so long, but a list's facts may come a long way after it. */
    if (at == end && !is_last &&
        (known ? text.length < LIMIT_DOCUMENT_PART_BYTES / 2
               : !holds_objects || text.length < LIMIT_RECORD_BYTES))
        return JSON_UNDECIDED;
    if (!known)
        return holds_objects && !names_position(keys, key_count, options) ? JSON_WRAPPER
                                                                          : JSON_RECORD;
    wrapper->list = known->list;
    wrapper->list_key = text_of(known->key);
    return JSON_WRAPPER;
}

enum json_verdict json_judge_object(struct text text, bool is_last,
                                    const struct read_options *options,
                                    struct json_wrapper *wrapper) {
    return judge(text, is_last, 1, options, wrapper);
}
