/* A file of features in any format. What comes of it must need no more mending. */
#include "formats/features.h"
#include "geo/mend.h"
#include "tests/fuzz/support.h"

static bool check_features(void *mender, const struct batch *batch, struct shape **shapes,
                           struct error *error) {
    g_autoptr(GString) out = g_string_new(NULL);
    features_write(out, batch, 0);
    g_assert(text_is_utf8(buffer_text(out)));
    for (size_t row = 0; row < batch->count; row++) {
        struct shape *stored = shape_of_row(batch, batch_field(batch, GEOMETRY_FIELD), row, error);
        struct mending mending;
        g_assert(stored && shape_equal(stored, shapes[row]));
        g_assert(mender_mend(mender, &stored, &mending, error) && !mending.has_changed);
        shape_free(stored);
        shape_free(shapes[row]);
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    struct text input = input_text(bytes, length);
    struct reading reading = checked_reading(&input);
    struct mender *mender = mender_new();
    struct error error;
    struct source *source = source_of_bytes(input, reading.options->encoding, &error);
    if (source)
        features_read(source, reading.options, (struct feature_visitor){mender, check_features},
                      &error);
    mender_free(mender);
    recall_free(reading.recall);
    return 0;
}
