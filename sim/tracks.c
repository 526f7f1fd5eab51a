#include "sim/tracks.h"

#include <stdio.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    TRACKS_MAX = 1000000
};

/* False at the end of the file. Unlike getline(), it stops once the line is over the limit. */
static bool read_line(FILE *file, GString *line) {
    g_string_truncate(line, 0);
    int byte = EOF;
    while (line->len <= LIMIT_RECORD_BYTES && (byte = getc(file)) != EOF && byte != '\n')
        g_string_append_c(line, (char)byte);
    return byte != EOF || line->len > 0;
}

static bool add_track(GArray *tracks, GHashTable *ids, struct text line, struct error *error) {
    struct flight_request request;
    if (!flight_request_parse_track(line, &request, error))
        return false;
    if (tracks->len == TRACKS_MAX)
        return error_set(error, ERROR_INPUT, "a file holds at most %d tracks", TRACKS_MAX);
    struct track track = {flight_from_track(&request),
                          *request.id ? g_intern_string(request.id) : NULL};
    if (track.id && !g_hash_table_add(ids, (void *)track.id))
        return error_set(error, ERROR_INPUT, "\"id\" \"%.*s\" belongs to an earlier track",
                         TEXT_QUOTE(text_of(track.id)));
    g_array_append_val(tracks, track);
    return true;
}

static bool add_tracks(GArray *tracks, FILE *file, const char *name, struct error *error) {
    g_autoptr(GHashTable) ids = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) buffer = g_string_new(NULL);
    for (size_t number = 1; !feof(file) && read_line(file, buffer) && !ferror(file); number++) {
        struct text line = buffer_text(buffer);
        if (text_starts_with(line, BYTE_ORDER_MARK))
            line = text_after(line, strlen(BYTE_ORDER_MARK));
        if (text_trim(line).length > 0 && !add_track(tracks, ids, line, error))
            return error_prefix(error, "%s:%zu", name, number);
    }
    if (ferror(file))
        return error_from_errno(error, "cannot read %s", name);
    return tracks->len > 0 || error_set(error, ERROR_INPUT, "%s holds no tracks", name);
}

GArray *tracks_read(const char *path, struct error *error) {
    bool is_standard = strcmp(path, "-") == 0;
    FILE *file = is_standard ? stdin : fopen(path, "re");
    if (!file) {
        error_from_errno(error, "cannot read %s", path);
        return NULL;
    }
    g_autoptr(GArray) tracks = g_array_new(FALSE, FALSE, sizeof(struct track));
    bool read = add_tracks(tracks, file, is_standard ? "standard input" : path, error);
    if (!is_standard)
        (void)fclose(file);
    return read ? g_steal_pointer(&tracks) : NULL;
}
