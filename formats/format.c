#include "formats/format.h"

static const struct format *const formats[] = {&jsonl_format, &csv_format, &packed_format};

bool format_parse(const char *text, void *format, struct error *error) {
    const char *names[G_N_ELEMENTS(formats) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        names[i] = formats[i]->name;
    int index;
    if (!choice_find(names, text, &index, error))
        return false;
    *(const struct format **)format = formats[index];
    return true;
}

const struct format *format_recognise(struct text head, const char *file_name,
                                      const struct format *otherwise) {
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i]->recognise && formats[i]->recognise(head))
            return formats[i];
    const char *dot = file_name ? strrchr(file_name, '.') : NULL;
    if (!dot)
        return otherwise;
    g_autofree char *extension = g_ascii_strdown(dot + 1, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_strv_contains(formats[i]->extensions, extension))
            return formats[i];
    return otherwise;
}

size_t frame_lines(void *reader, struct text bytes, bool is_last) {
    (void)reader, (void)is_last;
    const char *last = memrchr(bytes.bytes, '\n', bytes.length);
    return last ? (size_t)(last + 1 - bytes.bytes) : 0;
}
