/* OpenStreetMap's XML, through the reader and then every writer. */
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    read_in_format(&osm_format, input_text(bytes, length));
    return 0;
}
