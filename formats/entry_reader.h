/* Reads queue entries. An entry holds payloads, each one or many records in any format, or else it
 * is itself one report, with a field for each of the report's. */
#pragma once

#include "formats/format.h"

struct entry_reader;

struct entry_reader *entry_reader_new(const struct read_options *options, unsigned parts,
                                      uint8_t source, struct intake_output output);
void entry_reader_free(struct entry_reader *reader);

/* Starts an entry. Its positions start at `least_position`, or go on from the entry before if they
 * have passed that. */
void entry_reader_start(struct entry_reader *reader, uint64_t least_position,
                        int64_t default_time_ms);

uint64_t entry_reader_position(const struct entry_reader *reader); /* Of the next record. */

void entry_reader_payload(struct entry_reader *reader, struct text payload);
/* `texts` holds a name and a value for each of `count` fields. Fields named "data" are payloads,
 * unless the entry has a longitude of its own. */
void entry_reader_fields(struct entry_reader *reader, const struct text *texts, size_t count);

/* Emits the reports read so far. */
void entry_reader_flush(struct entry_reader *reader);

/* The line of its payload on which a rejected record starts, or 0 if that has no other lines. */
size_t entry_reader_line_of(struct entry_reader *reader, struct text record);
