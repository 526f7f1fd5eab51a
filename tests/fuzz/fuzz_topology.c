/* A topology file, planned and printed as by `updraft check`. Nothing that it names is opened. */
#include "cli/catalogue.h"
#include "tests/fuzz/support.h"
#include "topology/topology_file.h"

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
