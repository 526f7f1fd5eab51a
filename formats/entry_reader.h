/* Reads queue entries, datagrams and other whole messages. An entry holds payloads, each one or
 * many records in any format, or else it is itself one report, with a field for each of the
 * report's. */
#pragma once

#include "formats/format.h"

struct entry_reader;

struct entry_reader *entry_reader_new(const struct reading *reading);
void entry_reader_free(struct entry_reader *reader);

/* Starts an entry. Its positions go on from the entry before if they have passed the arrival's. */
void entry_reader_start(struct entry_reader *reader, struct arrival arrival);

uint64_t entry_reader_position(const struct entry_reader *reader); /* Of the next record. */

void entry_reader_payload(struct entry_reader *reader, struct text payload);
/* `texts` holds a name and a value for each of `count` fields. Fields named "data" are payloads,
 * unless the entry has a longitude of its own. */
void entry_reader_fields(struct entry_reader *reader, const struct text *texts, size_t count);

/* Emits the reports read so far. */
void entry_reader_flush(struct entry_reader *reader);
