/* AIS sentences, through the reader and then every writer. They are read as they are, and again
 * with their checksums put right, since few mutations would get past them. */
#include "tests/fuzz/support.h"

static void mend_checksums(char *bytes, size_t length) {
    static const char digits[] = "0123456789ABCDEF";
    uint8_t sum = 0;
    for (size_t at = 0; at + 2 < length; at++) {
        if (bytes[at] == '*') {
            bytes[at + 1] = digits[sum >> 4];
            bytes[at + 2] = digits[sum & 15];
        }
        sum = bytes[at] == '!' || bytes[at] == '$' || bytes[at] == '\\' ? 0
                                                                        : sum ^ (uint8_t)bytes[at];
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *copy = g_memdup2(bytes, length);
    if (length == 0)
        return 0;
    read_in_format(&nmea_format, (struct text){copy, length});
    mend_checksums(copy, length);
    read_in_format(&nmea_format, (struct text){copy, length});
    return 0;
}
