#include "io/output.h"

#include "io/held_output.h"
#include "io/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct output {
    int descriptor;
    GString *buffer;          /* In place of a descriptor. */
    struct held_output *held; /* In front of the descriptor. */
    bool is_growing_file;
    char *name;
    char *target, *draft; /* While the file is written under another name. */
};

const char *output_identity(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *real_folder = realpath(folder, NULL);
    g_autofree char *whole = g_build_filename(real_folder ? real_folder : folder, name, NULL);
    g_autofree char *valid = g_filename_display_name(strcmp(path, "-") == 0 ? path : whole);
    return g_intern_string(valid);
}

/* After a write has failed. It waits for room in a pipe that its other user has made non-blocking.
 */
static bool write_may_be_repeated(int descriptor) {
    return errno == EINTR ||
           (errno == EAGAIN &&
            (poll(&(struct pollfd){descriptor, POLLOUT}, 1, -1) >= 0 || errno == EINTR));
}

bool write_fully(int descriptor, struct text bytes) {
    while (bytes.length > 0) {
        ssize_t written = write(descriptor, bytes.bytes, bytes.length);
        if (written < 0 && !write_may_be_repeated(descriptor))
            return false;
        bytes = text_after(bytes, (size_t)MAX(written, 0));
    }
    return true;
}

static struct output *open_output(const char *path, bool replaces, bool resumes,
                                  struct error *error) {
    struct output *output = g_new0(struct output, 1);
    struct stat old;
    bool is_standard = strcmp(path, "-") == 0, exists = stat(path, &old) == 0;
    output->name = g_strdup(is_standard ? "standard output" : path);
    if (is_standard) {
        output->descriptor = dup(STDOUT_FILENO);
    } else if (replaces && (!exists || S_ISREG(old.st_mode))) {
        output->target = exists ? realpath(path, NULL) : g_strdup(path);
        /* Always the same name, so that a run that starts over leaves no other draft behind. */
        output->draft = g_strconcat(output->target, ".updraft-part", NULL);
        unlink(output->draft);
        output->descriptor = open(output->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                  exists ? old.st_mode & 0777 : 0666);
    } else {
        output->descriptor =
            open(path, O_WRONLY | O_CREAT | (resumes ? 0 : O_TRUNC) | O_CLOEXEC, 0666);
        output->is_growing_file = !exists || S_ISREG(old.st_mode);
    }
    if (output->descriptor >= 0)
        return output;
    error_from_errno(error, "cannot write %s", output->name);
    output_free(output);
    return NULL;
}

struct output *output_open(const char *path, struct error *error) {
    return open_output(path, true, false, error);
}

struct output *output_to_buffer(GString *buffer) {
    struct output *output = g_new(struct output, 1);
    *output = (struct output){-1, buffer};
    return output;
}

struct output *output_open_growing(const char *path, bool resumes, struct error *error) {
    return open_output(path, false, resumes, error);
}

static bool send_held(void *context, int file, struct transfer *sending, struct error *error) {
    const struct output *output = context;
    if (sending->is_in_doubt)
        return error_set(error, ERROR_IO,
                         "a crash cut a write to standard output short, at an unknown place");
    ssize_t moved;
    do
        moved = transfer_from_file(sending, file, output->descriptor);
    while (moved > 0 || (moved < 0 && write_may_be_repeated(output->descriptor)));
    return moved == 0 || output_fail(output->name, error);
}

struct output *output_open_held(const struct held_setup *setup, struct error *error) {
    struct output *output = output_open("-", error);
    if (output &&
        !(output->held = held_output_new(*setup, (struct held_outlet){send_held, output}, error)))
        g_clear_pointer(&output, output_free);
    return output;
}

bool output_mark(struct output *output, bool syncs, uint64_t *mark) {
    if (output->held)
        return held_output_mark(output->held, mark);
    *mark = output->is_growing_file ? (uint64_t)lseek(output->descriptor, 0, SEEK_CUR) : 0;
    return !syncs || !output->is_growing_file || fdatasync(output->descriptor) == 0;
}

bool output_resume(struct output *output, uint64_t mark, struct error *error) {
    if (output->held)
        return held_output_resume(output->held, mark, error);
    if (!output->is_growing_file)
        return true;
    /* A file that has been moved away or emptied goes on from where it now ends. */
    off_t end = lseek(output->descriptor, 0, SEEK_END);
    end = MIN(end, (off_t)mark);
    return (ftruncate(output->descriptor, end) == 0 &&
            lseek(output->descriptor, end, SEEK_SET) == end) ||
           error_from_errno(error, "cannot resume %s", output->name);
}

bool output_has_begun(const struct output *output) {
    return output->held ? held_output_has_begun(output->held)
                        : output->is_growing_file && lseek(output->descriptor, 0, SEEK_CUR) > 0;
}

bool output_publish(struct output *output, uint64_t mark, struct error *error) {
    return !output->held || held_output_publish(output->held, mark, error);
}

bool output_fail(const char *name, struct error *error) {
    if (errno == EPIPE)
        process_die_by(SIGPIPE);
    return error_from_errno(error, "cannot write %s", name);
}

static bool output_write(struct output *output, struct text bytes, struct error *error) {
    if (output->held)
        return held_output_write(output->held, bytes, error);
    if (output->buffer)
        buffer_append(output->buffer, bytes);
    return output->buffer || write_fully(output->descriptor, bytes) ||
           output_fail(output->name, error);
}

bool output_drain(struct output *output, GString *buffer, struct error *error) {
    bool written = output_write(output, buffer_text(buffer), error);
    g_string_truncate(buffer, 0);
    return written;
}

bool output_finish(struct output *output, struct error *error) {
    if (output->held)
        return held_output_finish(output->held, error);
    if (output->draft && rename(output->draft, output->target) != 0)
        return error_from_errno(error, "cannot write %s", output->name);
    g_clear_pointer(&output->draft, g_free);
    return true;
}

void output_free(struct output *output) {
    if (!output)
        return;
    if (output->descriptor >= 0) {
        close(output->descriptor);
        if (output->draft)
            unlink(output->draft);
    }
    held_output_free(output->held);
    g_free(output->name);
    g_free(output->target);
    g_free(output->draft);
    g_free(output);
}
