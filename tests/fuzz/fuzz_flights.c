/* A request for flights, and a line of a tracks file. */
#include "sim/request.h"
#include "tests/fuzz/support.h"

static void check_request(const struct flight_request *request) {
    g_assert(request->count >= 1 && request->count <= REQUESTED_FLIGHTS_MAX);
    g_assert(request->duration_ms > 0);
    g_assert(text_is_utf8(text_of(request->id)));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct flight_request request;
    struct error error;
    if (flight_request_parse(input_text(bytes, length), &request, &error))
        check_request(&request);
    if (flight_request_parse_track(input_text(bytes, length), &request, &error))
        check_request(&request);
    return 0;
}
