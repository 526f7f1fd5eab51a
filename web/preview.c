/* Whoever drops a file on a page can pass no options, so this guesses what a command would ask. */
#include "web/preview.h"

#include "core/builder.h"
#include "core/time.h"
#include "formats/features.h"
#include "formats/writers.h"
#include "geo/geodesy.h"
#include "io/unpacker.h"
#include "web/slices.h"
#include "web/status.h"

enum {
    MOST_FEATURES = 500000,
    MOST_ANSWER_BYTES = 256 << 20,
};

struct preview {
    const char *name;
    GString *body;
    struct feature_reader *reader; /* NULL once it has finished. */
    GPtrArray *warnings;
    struct extent extent;
    size_t count, answer_bytes;
};

/* NULL for UTF-8, and for what is not text. */
static const char *guess_encoding(struct text bytes) {
    if (text_starts_with(bytes, "\xff\xfe") || text_starts_with(bytes, "\xfe\xff"))
        return "UTF-16";
    if (memchr(bytes.bytes, '\0', bytes.length))
        return NULL;
    while (bytes.length > 0 && !(*bytes.bytes & 0x80))
        bytes = text_after(bytes, 1);
    return bytes.length == 0 ||
                   g_unichar_validate(g_utf8_get_char_validated(bytes.bytes, (gssize)bytes.length))
               ? NULL
               : "Windows-1252";
}

static struct source *open_unpacked(struct preview *preview, struct source *packed,
                                    struct error *error) {
    struct source_view view;
    if (!source_view(packed, 0, PREVIEW_BYTES + 1, &view, error))
        return NULL;
    struct text bytes = {view.bytes, view.length};
    const char *encoding = guess_encoding(bytes);
    if (g_strcmp0(encoding, "Windows-1252") == 0)
        g_ptr_array_add(preview->warnings,
                        g_strdup("it is not UTF-8, so it is read as Windows-1252"));
    if (bytes.length > PREVIEW_BYTES)
        error_set(error, ERROR_CONFIG, "it unpacks to more than %d MiB", PREVIEW_BYTES >> 20);
    else if (view.is_cut)
        error_set(error, ERROR_CONFIG, "the compressed data is damaged (%s)",
                  source_damage(packed));
    else if (unpacker_fits(bytes, false))
        error_set(error, ERROR_CONFIG, "it is compressed twice; unpack it");
    else
        return source_of_bytes(bytes, encoding, error);
    return NULL;
}

/* An extent knows only points, so it must be told of a shape that lies across Greenwich. */
static void add_to_extent(struct extent *extent, const struct shape *shape) {
    for (size_t i = 0; i < shape->part_count; i++)
        add_to_extent(extent, &shape->parts[i]);
    if (shape->position_count == 0)
        return;
    struct envelope bounds = shape->envelope;
    struct point corners[] = {point_from_degrees(bounds.west, bounds.south),
                              point_from_degrees(bounds.east, bounds.north),
                              {-1, point_from_degrees(0, bounds.south).lat_e7},
                              point_from_degrees(0, bounds.south)};
    extent_add_points(extent, corners, bounds.west < 0 && bounds.east >= 0 ? 4 : 2);
}

static void add_times(struct builder *rows) {
    struct batch *batch = &rows->batch;
    size_t column = builder_field(rows, "t"), count = batch->count;
    for (batch->count = 0; batch->count < count; batch->count++) {
        char text[TIME_TEXT_BYTES];
        if (batch->times_ms[batch->count] == TIME_NONE)
            continue;
        struct value time =
            value_text(text_between(text, time_write(text, batch->times_ms[batch->count])));
        builder_set(rows, &batch->fields[column], &time);
    }
}

/* A field that made way for one that is empty has its name back. */
static void restore_name(struct batch *batch, const char *name, const char *displaced) {
    struct column *column = (struct column *)batch_field(batch, displaced);
    if (column && !column_is_used(batch_field(batch, name), batch->count))
        column->name = name;
}

/* With their ids and times as fields. */
static void write_features(struct preview *preview, const struct batch *batch) {
    struct builder rows;
    builder_init(&rows, PART_REPORT, MAX(batch->count, 1));
    builder_append(&rows, batch, NULL, 0, batch->count);
    add_times(&rows);
    struct batch shown = rows.batch;
    g_autofree struct column *fields = shown.fields = g_new(struct column, ++shown.field_count);
    fields[0] = (struct column){"id", shown.ids.tags, shown.ids.cells};
    memcpy(fields + 1, rows.batch.fields, rows.batch.field_count * sizeof *fields);
    restore_name(&shown, "id", "source_id");
    restore_name(&shown, "t", "source_t");
    features_write(preview->body, &shown, preview->count);
    builder_destroy(&rows);
}

static bool take_features(void *context, const struct batch *batch, struct shape **shapes,
                          struct error *error) {
    struct preview *preview = context;
    struct batch taken = *batch;
    size_t before = preview->body->len;
    taken.count = preview->answer_bytes < MOST_ANSWER_BYTES
                      ? MIN(batch->count, MOST_FEATURES - preview->count)
                      : 0;
    for (size_t row = 0; row < batch->count; row++) {
        if (row < taken.count)
            add_to_extent(&preview->extent, shapes[row]);
        shape_free(shapes[row]);
    }
    if (preview->count == 0)
        g_string_append(preview->body, "{\"features\":" GEOJSON_START);
    write_features(preview, &taken);
    preview->count += taken.count;
    preview->answer_bytes += preview->body->len - before;
    return taken.count == batch->count ||
           error_set(error, ERROR_INPUT, "only its first %zu features are shown", preview->count);
}

/* Without the file's name, or advice on options. The caller frees it. */
static char *reword(const struct preview *preview, const char *message) {
    static const char *const changes[][2] = {
        {"; (name|pass|see|if there is no header)\\b[^;.\"]* --[a-z][^;.\"]*", ""},
        {" fit --(\\w+); name one", " could be the \\1; rename one"},
    };
    g_autofree char *prefix = g_strconcat(preview->name, ": ", NULL);
    char *text =
        g_utf8_make_valid(message + (g_str_has_prefix(message, prefix) ? strlen(prefix) : 0), -1);
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        g_autoptr(GRegex) pattern = g_regex_new(changes[i][0], 0, 0, NULL);
        g_autofree char *earlier = text;
        text = g_regex_replace(pattern, earlier, -1, 0, changes[i][1], 0, NULL);
    }
    return text;
}

static void write_ending(const struct preview *preview, GString *body) {
    g_autoptr(cJSON) extent = status_extent(&preview->extent);
    g_autoptr(cJSON) warnings = cJSON_CreateArray();
    for (guint i = 0; i < preview->warnings->len; i++) {
        g_autofree char *warning = reword(preview, preview->warnings->pdata[i]);
        cJSON_AddItemToArray(warnings, cJSON_CreateString(warning));
    }
    g_string_append_printf(body, GEOJSON_END ",\"count\":%zu,\"extent\":", preview->count);
    document_print(body, extent);
    document_print(g_string_append(body, ",\"warnings\":"), warnings);
    g_string_append_c(body, '}');
}

/* Nothing is written before the first feature, so a file with none can still be refused. */
static enum step read_block(void *state, GString *body, struct error *error) {
    struct preview *preview = state;
    struct error failure = {ERROR_NONE, "it has no features"};
    if (feature_reader_step(preview->reader))
        return STEP_WORKED;
    bool is_whole = feature_reader_finish(g_steal_pointer(&preview->reader), &failure);
    if (preview->count == 0) {
        g_autofree char *cause = reword(preview, failure.message);
        error_set(error, failure.kind == ERROR_IO ? ERROR_IO : ERROR_CONFIG, "%s", cause);
        return STEP_FAILED;
    }
    if (!is_whole)
        g_ptr_array_add(preview->warnings, g_strdup(failure.message));
    write_ending(preview, body);
    return STEP_FINISHED;
}

static void free_preview(void *state) {
    struct preview *preview = state;
    if (preview->reader)
        feature_reader_finish(preview->reader, &(struct error){0});
    g_ptr_array_unref(preview->warnings);
    g_free(preview);
}

static bool start(struct preview *preview, const struct request *request, struct error *error) {
    static const struct option_spec table[] = {
        {"name", OPTION_TEXT, offsetof(struct preview, name), .default_text = "the file"},
        {0},
    };
    static const struct read_options options = {.wants_all_points = true,
                                                .most_unpacked_bytes = PREVIEW_BYTES};
    struct source *packed = request_parse(request, table, preview, error)
                                ? source_of_bytes(buffer_text(request->body), NULL, error)
                                : NULL;
    struct source *source = packed ? open_unpacked(preview, packed, error) : NULL;
    source_close(packed);
    if (!source)
        return false;
    source_rename(source, preview->name);
    preview->reader = feature_reader_new(
        source, &options,
        (struct feature_visitor){preview, take_features, false, preview->warnings});
    return true;
}

void preview_handle(const struct request *request, struct response *response) {
    struct error error;
    struct preview *preview = g_new(struct preview, 1);
    *preview = (struct preview){.body = response->body,
                                .warnings = g_ptr_array_new_with_free_func(g_free),
                                .extent = EXTENT_EMPTY};
    if (!slices_admit(request->server, response, (struct steps){preview, read_block, free_preview},
                      &error) ||
        !start(preview, request, &error))
        response_fail_by(response, &error);
}
