/* A copy from `updraft sync`. Later changes replace earlier features, so nothing comes out until it
 * has all been read and checked. */
#include "formats/format.h"
#include "formats/packed.h"
#include "replica/copy.h"
#include "replica/copy_rows.h"

struct copy_reader {
    struct intake *intake;
    GString *bytes;
};

static void *open_copy(struct intake *intake, struct text head, size_t *header_bytes,
                       struct error *error) {
    (void)head, (void)error;
    *header_bytes = 0;
    return g_memdup2(&(struct copy_reader){intake, g_string_new(NULL)}, sizeof(struct copy_reader));
}

static size_t frame_all(void *reader, struct text bytes, bool is_last) {
    (void)reader, (void)is_last;
    return bytes.length;
}

static void keep(void *reader, struct text block) {
    buffer_append(((struct copy_reader *)reader)->bytes, block);
}

struct handover {
    struct intake *intake;
    struct text end;
    void *packed_reader;
    GString *packed;
    struct builder placed;
};

/* Such as the record of a gap among events. */
static const struct batch *reject_placeless(struct handover *handover, const struct batch *batch,
                                            const struct text *leaves) {
    const struct column *geometries = batch_field(batch, GEOMETRY_FIELD);
    uint32_t rows[BATCH_ROWS];
    size_t count = 0;
    for (uint32_t row = 0; row < batch->count; row++)
        if (point_is_set(batch->points[row]) || (geometries && geometries->tags[row] == VALUE_JSON))
            rows[count++] = row;
        else
            intake_reject(handover->intake, LOSS_NO_POSITION, handover->end,
                          "the feature %.*s has no geometry; see --plain",
                          TEXT_QUOTE(leaf_key(leaves[row])));
    if (count == batch->count)
        return batch;
    return builder_refill(&handover->placed, batch, rows, 0, count);
}

/* The batches are checked, and made plain, as packed ones from anywhere else would be. */
static bool hand_in_batch(void *context, const struct batch *batch, const struct text *leaves,
                          struct error *error) {
    struct handover *handover = context;
    (void)error;
    if (!intake_is_plain(handover->intake))
        batch = reject_placeless(handover, batch, leaves);
    packed_append(g_string_truncate(handover->packed, 0), batch, PART_REPORT);
    buffer_reserve(handover->packed, READER_PADDING);
    packed_format.read(handover->packed_reader, buffer_text(handover->packed));
    return true;
}

static void hand_in(struct intake *intake, const struct copy *copy, struct text end) {
    /* Rows with no parts are all alike, and so have no order. */
    g_autoptr(GArray) leaves = (intake->reading.parts ? leaves_in_order : leaves_of)(copy->ledger);
    g_autoptr(GString) packed = g_string_new(NULL);
    struct error unused;
    struct handover handover = {
        intake, end, packed_format.open(intake, text_of(""), &(size_t){0}, &unused), packed};
    builder_init(&handover.placed, PART_REPORT, 1);
    leaves_visit(leaves, intake_is_plain(intake) ? copy->about.parts : PART_REPORT,
                 (struct leaf_visitor){&handover, hand_in_batch}, &unused);
    builder_destroy(&handover.placed);
    packed_format.close(handover.packed_reader);
}

static void finish(void *pointer, struct text end) {
    struct copy_reader *reader = pointer;
    struct copy copy = {0};
    struct error error;
    bool is_whole = copy_parse(&copy, buffer_text(reader->bytes), &error);
    g_string_free(reader->bytes, TRUE);
    reader->bytes = g_string_new(NULL);
    if (!is_whole)
        intake_reject(reader->intake, LOSS_MALFORMED, end, "%s", error.message);
    else if (!(copy.about.parts & PART_POINT) && !intake_is_plain(reader->intake))
        intake_reject(reader->intake, LOSS_MALFORMED, end,
                      "the layer %s has no geometry; see --plain", copy.about.name);
    else
        hand_in(reader->intake, &copy, end);
    ledger_release(copy.ledger);
}

static void close_copy(void *reader) {
    g_string_free(((struct copy_reader *)reader)->bytes, TRUE);
    g_free(reader);
}

const struct format copy_format = {
    .name = "copy",
    .extensions = (const char *[]){"copy", NULL},
    .framing = FRAMING_BINARY,
    .builds_up = true,
    .record_limit_bytes = LIMIT_PACKED_BYTES,
    .recognise = copy_has_magic,
    .open = open_copy,
    .frame = frame_all,
    .read = keep,
    .finish = finish,
    .close = close_copy,
};
