/* Limits on input, set above real use. docs/security.md states them for users. */
#pragma once

enum {
    LIMIT_RECORD_BYTES = 1 << 20,
    LIMIT_PACKED_BYTES = 64 << 20,
    LIMIT_DOCUMENT_PART_BYTES = 64 << 20, /* An element, such as a large polygon. */
    LIMIT_MESSAGE_BYTES = 64 << 20,       /* Of an entry or a message, once it is unpacked. */
    LIMIT_NESTING = 64,
    LIMIT_FIELDS = 1024,
    LIMIT_PACKED_FIELDS = 4 * LIMIT_FIELDS, /* Rows of one batch may have different fields. */
    LIMIT_FIELD_NAME_BYTES = 1024,
    LIMIT_ID_BYTES = 256,
    LIMIT_GRID_SIDE = 1 << 24,
    LIMIT_HOSTS = 32,

    LIMIT_SPOUTS = 256,
    LIMIT_BOLTS = 1024,
    LIMIT_STREAMS = 4096,
    LIMIT_PARALLELISM = 64,
};
