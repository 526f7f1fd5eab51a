/* A topology file, planned and printed as by `updraft check`. Nothing that it names is opened. */
#include "cli/catalogue.h"
#include "tests/fuzz/support.h"
#include "topology/topology_file.h"

/* Takes the place of GLib's, which leaks its old table on purpose after every 2,048 strings. */
const char *g_intern_string(const char *string) {
    static GStringChunk *strings;
    if (!strings)
        strings = g_string_chunk_new(4096);
    return string ? g_string_chunk_insert_const(strings, string) : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct error error = {0};
    g_autoptr(GString) graph = g_string_new(NULL);
    g_autoptr(owned_topology) topology =
        topology_load(input_as_file(input_text(bytes, length)), catalogue, &error);
    if (topology)
        topology_print(topology, graph);
    else
        g_assert(error.kind != ERROR_NONE);
    return 0;
}
