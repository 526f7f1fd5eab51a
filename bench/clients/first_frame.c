/* Prints the steady clock at the moment when a viewer first has a cell with weight. */
#include "bench/clients/frame.h"
#include "bench/clients/helper.h"

#include <err.h>
#include <stdbool.h>
#include <stdio.h>

static void note_cell(void *has_data, struct frame_cell cell) {
    *(bool *)has_data |= cell.weight > 0;
}

static void hear_frame(void *has_data, struct message frame) {
    frame_visit_cells(frame, note_cell, has_data);
}

int main(int argument_count, char **arguments) {
    if (argument_count != 2)
        errx(2, "usage: first_frame PORT");
    struct websocket viewer = websocket_open(integer_argument(arguments[1], 1, UINT16_MAX));
    for (bool has_data = false; !has_data;)
        websocket_receive(&viewer, hear_frame, &has_data);
    printf("{\"steady_s\":%.6f}\n", steady_s());
    websocket_close(&viewer);
    return 0;
}
