/* Reads the frames of docs/protocol.md. A malformed one ends the program. */
#pragma once

#include "bench/clients/websocket.h"

#include <stdbool.h>

enum {
    FRAME_SNAPSHOT = 1
};

struct frame_header {
    uint8_t kind, level, measure, zero;
    uint32_t tile_count, first_column, first_row, columns, rows;
    double peak;
};

struct frame_cell {
    uint32_t column, row; /* At the frame's level. */
    uint64_t weight;
};

struct frame_header frame_read_header(struct message frame);
/* A viewer has the whole world until its view takes effect. No view may touch the west edge. */
bool frame_is_of_view(const struct frame_header *header);
/* The side of its cells, if the server has the default grid. */
double frame_cell_degrees(const struct frame_header *header);
void frame_visit_cells(struct message frame, void (*visit)(void *context, struct frame_cell cell),
                       void *context);
