/* Records with any parts as text. The core fields come first, as id, t, lon and lat. */
#pragma once

#include "core/batch.h"

enum {
    JSON_ESCAPE_BYTES = 6 /* The most that one byte of text can become. */
};

/* Of a column's value. It needs room for that, or for DECIMAL_TEXT_BYTES. Returns the end. */
char *json_write_value(char *out, const struct value *value);
/* The same for any value. A time becomes ISO 8601, and an absent value null. */
void json_append_value(GString *out, const struct value *value);
/* An array of them. */
void json_append_array(GString *out, const struct value *values, size_t count);

void jsonl_write(GString *out, const struct batch *batch);
/* One row as an object, with no line feed. It is slow, and meant for messages. */
void json_write_row(GString *out, const struct batch *batch, size_t row);

/* Features go between these two. `written` counts the features before this batch. */
#define GEOJSON_START "{\"type\":\"FeatureCollection\",\"features\":["
#define GEOJSON_END "\n]}\n"
void geojson_write(GString *out, const struct batch *batch, size_t written);

/* CSV has the core columns if `parts` has points, then `fields`, an array of names. Text that a
 * spreadsheet would run as a formula gets an apostrophe in front. */
void csv_write_header(GString *out, unsigned parts, const GPtrArray *fields);
void csv_write(GString *out, const struct batch *batch, const GPtrArray *fields);
/* Only the named columns, which may be core fields. Their header has no parts. */
void csv_write_chosen(GString *out, const struct batch *batch, const GPtrArray *names);
