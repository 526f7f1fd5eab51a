#include "bench/clients/frame.h"

#include <err.h>
#include <string.h>

enum {
    TILE_SIDE = 64,
    WORLD_COLUMNS = 1 << 20,
};

static void take(struct message *rest, void *out, size_t length) {
    if (rest->length < length)
        errx(1, "a frame is cut short");
    memcpy(out, rest->bytes, length);
    rest->bytes += length;
    rest->length -= length;
}

static uint64_t take_varint(struct message *rest) {
    uint64_t value = 0;
    uint8_t byte = 0x80;
    for (unsigned shift = 0; shift < 64 && byte & 0x80; shift += 7) {
        take(rest, &byte, 1);
        value |= (uint64_t)(byte & 0x7f) << shift;
    }
    return value;
}

struct frame_header frame_read_header(struct message frame) {
    struct frame_header header;
    take(&frame, &header, sizeof header);
    return header;
}

bool frame_is_of_view(const struct frame_header *header) {
    return header->first_column != 0;
}

double frame_cell_degrees(const struct frame_header *header) {
    return 360.0 / (WORLD_COLUMNS >> header->level);
}

void frame_visit_cells(struct message frame, void (*visit)(void *context, struct frame_cell cell),
                       void *context) {
    struct frame_header header;
    take(&frame, &header, sizeof header);
    for (uint32_t i = 0; i < header.tile_count; i++) {
        struct {
            uint32_t column, row, cell_count;
        } tile;
        take(&frame, &tile, sizeof tile);
        for (uint32_t j = 0, index = 0; j < tile.cell_count; j++, index++) {
            index += (uint32_t)take_varint(&frame);
            visit(context, (struct frame_cell){tile.column * TILE_SIDE + index % TILE_SIDE,
                                               tile.row * TILE_SIDE + index / TILE_SIDE,
                                               take_varint(&frame)});
        }
    }
}
