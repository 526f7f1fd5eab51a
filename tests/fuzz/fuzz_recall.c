/* What readers remembered at a checkpoint, restored into each generation and then built upon. */
#include "tests/fuzz/stand_ins.h"
#include "tests/fuzz/support.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *aligned = g_memdup2(bytes, length);
    for (unsigned generation = 0; generation < 2; generation++)
        g_bytes_unref(stand_in_recall(generation, (struct text){aligned, length}));
    return 0;
}
