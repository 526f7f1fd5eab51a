#include "formats/format.h"

static const struct format *const formats[] = {
#define FORMAT(name) &(name),
#include "formats/formats.inc"
};

const char *const *format_names(void) {
    static const char *names[G_N_ELEMENTS(formats) + 1];
    static gsize is_listed;
    if (g_once_init_enter(&is_listed)) {
        for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
            names[i] = formats[i]->name;
        g_once_init_leave(&is_listed, 1);
    }
    return names;
}

bool format_parse(const char *text, void *format, struct error *error) {
    int index;
    if (!choice_find(format_names(), text, &index, error))
        return false;
    *(const struct format **)format = formats[index];
    return true;
}

static const struct format *recognise(struct text head, const char *file_name,
                                      const struct format *otherwise) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i]->recognise && formats[i]->recognise(head))
            return formats[i];
    g_autofree char *name = g_ascii_strdown(file_name ? file_name : "", -1);
    if (g_str_has_suffix(name, ".gz") || g_str_has_suffix(name, ".zst"))
        *strrchr(name, '.') = '\0';
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < G_N_ELEMENTS(formats); i++)
        if (g_strv_contains(formats[i]->extensions, dot + 1))
            return formats[i];
    return otherwise;
}

/* A plain record that holds a list of objects looks like a document round that list. */
static bool has_object_on_first_line(struct text head, const char *file_name) {
    head = text_trim(text_after(head, byte_order_mark_bytes(head)));
    struct text line = text_trim(text_take_until(&head, '\n'));
    return text_starts_with(line, "{") && text_end(line)[-1] == '}' &&
           (head.length > 0 || !file_name || !g_str_has_suffix(file_name, "json"));
}

const struct format *format_choose(const struct read_options *options, struct text head,
                                   const char *file_name, const struct format *otherwise) {
    if (options->format)
        return options->format;
    return options->is_plain && has_object_on_first_line(head, file_name)
               ? &jsonl_format
               : recognise(head, file_name, otherwise);
}

bool format_find_line(struct text head, bool (*fits)(struct text line)) {
    enum {
        LINES = 10
    };
    head = text_after(head, byte_order_mark_bytes(head));
    for (int seen = 0; seen < LINES && head.length > 0;) {
        struct text line = text_trim(text_take_until(&head, '\n'));
        if (line.length == 0 || *line.bytes == '#')
            continue;
        if (fits(line))
            return true;
        seen++;
    }
    return false;
}

size_t frame_lines(void *reader, struct text bytes, bool is_last) {
    (void)reader, (void)is_last;
    const char *last = memrchr(bytes.bytes, '\n', bytes.length);
    return last ? (size_t)(last + 1 - bytes.bytes) : 0;
}
