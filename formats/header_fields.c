#include "formats/header_fields.h"

#include "core/names.h"
#include "formats/file_reader.h"

enum {
    MOST_FILES = 16 /* Each costs the parsing of a block. */
};

struct findings {
    GPtrArray *names;
    bool has_records;
};

static void note_fields(void *context, const struct batch *batch) {
    struct findings *findings = context;
    findings->has_records = true;
    for (size_t i = 0; i < batch->field_count; i++)
        if (!names_have(findings->names, batch->fields[i].name))
            g_ptr_array_add(findings->names, g_strdup(batch->fields[i].name));
}

static void ignore_rejection(void *context, enum loss loss, const char *place, const char *cause,
                             struct text record) {
    (void)context, (void)loss, (void)place, (void)cause, (void)record;
}

static bool add_fields(GPtrArray *names, const char *path, const struct read_options *options) {
    struct error ignored;
    struct source *source = source_open(path, options->encoding, &ignored);
    if (!source)
        return false;
    struct findings findings = {names};
    struct reading reading = {options, read_options_parts(options), .recall = recall_new(),
                              .output = {&findings, note_fields, ignore_rejection,
                                         reader_ignore_loss, reader_ignore_warning}};
    struct file_reader *file = file_reader_new(source, FILE_STORED, &reading);
    struct file_cursor cursor = {0};
    if (file_reader_take(file, &cursor, &ignored) == FILE_BLOCK &&
        file_reader_format(file) == &csv_format)
        file_reader_parse(file, &(struct arrival){.time_ms = TIME_NONE});
    file_reader_free(file);
    recall_free(reading.recall);
    return findings.has_records;
}

GStrv header_fields_read(const GPtrArray *paths, const struct read_options *options) {
    if (!read_options_are_plain(options) || paths->len > MOST_FILES)
        return NULL;
    g_autoptr(GPtrArray) names = names_new_owning();
    for (guint i = 0; i < paths->len; i++)
        if (!add_fields(names, paths->pdata[i], options))
            return NULL;
    return g_strdupv((char **)names->pdata);
}
