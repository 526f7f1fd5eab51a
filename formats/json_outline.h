/* The outline of JSON that may span lines, be damaged, or not have arrived in full. Nothing here
 * validates. 32 bytes after the text must be readable. */
#pragma once

#include "formats/json_records.h"

const char *json_skip_space_until(const char *at, const char *end);
/* Past space, commas, and the marks that stand between documents. */
const char *json_skip_filler(const char *at, const char *end);

/* The end of the value at `at`, or NULL if it goes on past `end`. An object that lacks its closing
 * brace ends where the next begins. */
const char *json_find_end(const char *at, const char *end);

/* Takes a key and its colon off the front. Returns where its value starts: `end` if more is needed
 * to tell, or NULL if there is no key. */
const char *json_find_value(const char *at, const char *end, struct text *key);

/* Whether the object at `at` starts as a receiver's snapshot or a feature collection does. */
bool json_may_open_document(const char *at, const char *end);

/* An object that is no record itself, but holds lists of them. */
struct json_wrapper {
    enum json_list list;
    struct text list_key;             /* Empty if every array of objects is a list. */
    bool is_nested;                   /* It has no list of its own, and the objects in it do. */
    struct text facts[FACT_TIME + 1]; /* As JSON, or empty. */
};

enum json_verdict {
    JSON_UNDECIDED, /* More is needed. */
    JSON_RECORD,
    JSON_WRAPPER,
};

/* Looks at as many members of the object at the start of the text as it takes to tell. */
enum json_verdict json_judge_object(struct text text, bool is_last,
                                    const struct read_options *options,
                                    struct json_wrapper *wrapper);

/* The first byte inside the array at `at`; 0 if that is no array, or nothing of it has arrived. */
char json_first_in_array(const char *at, const char *end);
