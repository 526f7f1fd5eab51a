/* Small JSON documents, such as topology files and requests, through cJSON. */
#pragma once

#include "core/error.h"
#include "core/text.h"
#include "geo/box.h"

#include <cjson/cJSON.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* Stricter than cJSON alone: the text must be UTF-8 and nothing may follow the value. The error
 * gives the column, and the line if there are several. */
cJSON *document_parse(struct text text, struct error *error);

/* Fails unless `object` is an object whose keys are among `keys`, which end with NULL, and appear
 * once. The error lists the valid ones. */
bool document_check_keys(const cJSON *object, const char *const *keys, struct error *error);

/* Whether `array` is an array of exactly `count` finite numbers. */
bool document_numbers(const cJSON *array, double *numbers, int count);

/* From [west, south, east, north]. The error says what it must be. */
bool document_box(const cJSON *array, struct box *box, struct error *error);

static inline const cJSON *document_member(const cJSON *object, const char *key) {
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

/* A string, with whatever is not UTF-8 replaced. */
cJSON *document_message(const char *message);
/* ISO 8601, or null unless the time is valid. */
cJSON *document_time(int64_t time_ms);

/* Appends the document on one line. */
void document_print(GString *out, const cJSON *document);
