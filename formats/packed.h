/* The packed batch: a batch's columns laid end to end, so that it is read in place. It travels
 * between tasks, through Redis and into temporary files. docs/formats.md gives the layout. */
#pragma once

#include "core/batch.h"
#include "core/error.h"

enum {
    PACKED_HEADER_BYTES = 32
};

bool packed_has_magic(struct text bytes);
/* Where a batch first seems to start, or the length if nowhere. */
size_t packed_find_magic(struct text bytes);

/* The length that the header at the start of `bytes` claims, or 0 if there is no whole header. */
size_t packed_claimed_size(struct text bytes);

/* Only the parts in `parts` that the batch has are written. The size is a multiple of 8. */
size_t packed_size(const struct batch *batch, unsigned parts);
void packed_write(const struct batch *batch, unsigned parts, void *out);
void packed_append(GString *out, const struct batch *batch, unsigned parts);

/* The same for others to read, in as many batches as the limits on input call for. */
void packed_export(GString *out, const struct batch *batch, unsigned parts);

static inline void packed_export_reports(GString *out, const struct batch *batch) {
    packed_export(out, batch, PART_REPORT);
}

/* A batch that points into packed bytes. Zero it before its first use, and reuse it. */
struct packed_view {
    struct batch batch;
    size_t field_room;
};

/* `bytes` must be aligned to 8 and outlive the view's use. Checks that the sections fit, which is
 * enough for what Updraft wrote itself. */
bool packed_open(struct packed_view *view, struct text bytes, struct error *error);
/* The same, and takes the batch off the front of the bytes. */
bool packed_take(struct packed_view *view, struct text *bytes, struct error *error);
/* Checks every name and value of an opened batch that came from outside. */
bool packed_check_values(const struct batch *batch, struct error *error);
void packed_view_destroy(struct packed_view *view);
