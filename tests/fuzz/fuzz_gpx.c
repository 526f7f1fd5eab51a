/* GPX, for its tracks and for its other points, through the reader and then every writer. */
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    read_in_format(&gpx_format, input_text(bytes, length));
    read_in_format(&gpx_points_format, input_text(bytes, length));
    return 0;
}
