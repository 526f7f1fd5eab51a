/* A part that is published is removed, never emptied, since a pipe may still refer to its pages. */
#include "io/held_output.h"

#include "io/file.h"
#include "io/folder.h"
#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct held_output {
    struct held_setup setup;
    char *folder;
    struct held_outlet outlet;
    uint64_t part; /* The newest. */
    int file;      /* Its descriptor, until it has ended. */
    bool is_finished;
};

static char *path_of(const struct held_output *held, uint64_t part) {
    return g_strdup_printf("%s/%" PRIu64, held->folder, part);
}

static bool exists(const struct held_output *held, uint64_t part) {
    g_autofree char *path = path_of(held, part);
    return access(path, F_OK) == 0;
}

static bool send_part(struct held_output *held, uint64_t part, struct error *error) {
    struct held_progress *progress = held->setup.progress;
    g_autofree char *path = path_of(held, part);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_from_errno(error, "cannot read %s", path);
    if (progress->sending_part != part) {
        *(volatile off_t *)&progress->sending.moved_bytes = 0;
        *(volatile uint64_t *)&progress->sending_part = part;
    }
    bool is_sent = held->outlet.send(held->outlet.context, file, &progress->sending, error) &&
                   (unlink(path) == 0 || error_from_errno(error, "cannot remove %s", path));
    close(file);
    return is_sent;
}

bool held_output_publish(struct held_output *held, uint64_t part, struct error *error) {
    struct held_progress *progress = held->setup.progress;
    if (held->is_finished && part == held->part && held->file < 0 && !progress->is_whole) {
        *(volatile uint64_t *)&progress->last_part = part;
        *(volatile bool *)&progress->is_whole = true;
    }
    uint64_t published = part;
    while (published > 0 && exists(held, published))
        published--;
    while (published < part)
        if (!send_part(held, ++published, error))
            return false;
    return true;
}

bool held_output_resume(struct held_output *held, uint64_t part, struct error *error) {
    struct held_progress *progress = held->setup.progress;
    held->part = progress->is_whole ? progress->last_part : part;
    if (progress->first_part > held->part)
        progress->first_part = 0;
    if (!held_output_publish(held, held->part, error))
        return false;
    folder_remove(held->folder);
    return folder_make(held->folder, error);
}

struct held_output *held_output_new(struct held_setup setup, struct held_outlet outlet,
                                    struct error *error) {
    struct held_output *held = g_new(struct held_output, 1);
    *held = (struct held_output){setup, g_strdup(setup.folder), outlet, .file = -1};
    if (setup.resumes ? folder_make(held->folder, error) : held_output_resume(held, 0, error))
        return held;
    held_output_free(held);
    return NULL;
}

void held_output_free(struct held_output *held) {
    if (!held)
        return;
    if (held->file >= 0)
        close(held->file);
    g_free(held->folder);
    g_free(held);
}

bool held_output_write(struct held_output *held, struct text bytes, struct error *error) {
    struct held_progress *progress = held->setup.progress;
    if (progress->is_whole || bytes.length == 0)
        return true;
    if (held->file < 0) {
        g_autofree char *path = path_of(held, ++held->part);
        held->file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        progress->first_part = progress->first_part ? progress->first_part : held->part;
    }
    return (held->file >= 0 && write_fully(held->file, bytes)) ||
           error_from_errno(error, "cannot hold output back in %s", held->folder);
}

bool held_output_mark(struct held_output *held, uint64_t *part) {
    *part = held->part;
    if (held->file < 0)
        return true;
    if (held->setup.is_durable && held->setup.has_checkpoints &&
        (fdatasync(held->file) != 0 || !path_sync(held->folder)))
        return false;
    close(held->file);
    held->file = -1;
    return true;
}

bool held_output_has_begun(const struct held_output *held) {
    return held->setup.progress->first_part != 0;
}

bool held_output_finish(struct held_output *held, struct error *error) {
    uint64_t part;
    held->is_finished = true;
    return held->setup.has_checkpoints ||
           (held_output_mark(held, &part) && held_output_publish(held, part, error));
}
