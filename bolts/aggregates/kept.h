/* A value that outlasts its batch. A zeroed one is absent. */
#pragma once

#include "core/batch.h"

struct kept {
    union {
        uint64_t cell;
        char *bytes; /* Its own, if its tag is one of the heap's. */
    };
    uint32_t length;
    uint8_t tag; /* As in a column. */
};

/* Of one whose tag is one of the heap's. */
static inline struct text kept_bytes(const struct kept *kept) {
    return (struct text){kept->bytes, kept->length};
}

/* Its text lasts until it changes or moves. */
static inline struct value kept_value(const struct kept *kept) {
    if (tag_is_short_text(kept->tag))
        return value_text((struct text){(const char *)&kept->cell, kept->length});
    if (tag_is_in_heap(kept->tag))
        return (struct value){kept->tag, .text = kept_bytes(kept)};
    return (struct value){kept->tag, (int64_t)kept->cell};
}

/* One that only points to the value's text, and so must not be released. */
static inline struct kept kept_view(const struct value *value) {
    struct kept view = {.length = (uint32_t)value->text.length, .tag = (uint8_t)value->tag};
    if (!tag_is_in_heap(value->tag))
        return (struct kept){.cell = (uint64_t)value->number, .tag = view.tag};
    if (value->tag == VALUE_TEXT && view.length <= SHORT_TEXT_BYTES) {
        memcpy(&view.cell, value->text.bytes, view.length);
        view.tag = (uint8_t)(VALUE_SHORT_TEXT + view.length);
    } else {
        view.bytes = (char *)value->text.bytes;
    }
    return view;
}

enum {
    ALLOCATION_OVERHEAD_BYTES = 16
};

static inline void kept_release(struct kept *kept, size_t *held_bytes) {
    if (!tag_is_in_heap(kept->tag))
        return;
    *held_bytes -= kept->length + ALLOCATION_OVERHEAD_BYTES;
    g_free(kept->bytes);
}

static inline void kept_set(struct kept *kept, struct kept view, size_t *held_bytes) {
    if (tag_is_in_heap(view.tag)) {
        view.bytes = g_memdup2(view.bytes, view.length);
        *held_bytes += view.length + ALLOCATION_OVERHEAD_BYTES;
    }
    kept_release(kept, held_bytes);
    *kept = view;
}
