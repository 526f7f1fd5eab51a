/* The occupancy grid that reports leave behind, as harness/density.py asks Updraft for it:
 * 1024 x 1024 cells over lon [-128,-64) x lat [20,52). */
#pragma once

#include <stdint.h>

/* The position must be inside the grid. */
int checksum_cell(double lon, double lat);

/* Once for each target, with the cell of its last report. */
void checksum_add(int cell);

/* Writes it as JSON to standard error, with the numbers of records and of reports among them. */
void checksum_write(int64_t records, int64_t reports);
