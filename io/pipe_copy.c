#include "io/pipe_copy.h"

#include "io/file.h"
#include "io/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* In shared memory. */
struct pipe_copy {
    int pipe, file;
    off_t start; /* Not negative if the "pipe" is itself the file, as after the shell's "<". */
    struct transfer transfer;
    bool has_ended;
    uint64_t forgotten_from, forgotten_to;
};

struct pipe_copy *pipe_copy_new(int descriptor, struct error *error) {
    struct stat status;
    bool is_file = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
    int file = is_file ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : file_open_nameless();
    struct pipe_copy *copy = file < 0 ? MAP_FAILED
                                      : mmap(NULL, sizeof *copy, PROT_READ | PROT_WRITE,
                                             MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (copy != MAP_FAILED) {
        *copy = (struct pipe_copy){descriptor, file, is_file ? lseek(file, 0, SEEK_CUR) : -1};
        return copy;
    }
    temporary_file_fail(error);
    close(descriptor);
    if (file >= 0)
        close(file);
    return NULL;
}

void pipe_copy_free(struct pipe_copy *copy) {
    if (!copy)
        return;
    close(copy->pipe);
    close(copy->file);
    munmap(copy, sizeof *copy);
}

int pipe_copy_descriptor(const struct pipe_copy *copy) {
    return copy->pipe;
}

static bool lacks(const struct pipe_copy *copy, uint64_t offset) {
    return copy->start < 0 && !copy->has_ended && offset >= (uint64_t)copy->transfer.moved_bytes;
}

static bool take_more(struct pipe_copy *copy, struct error *error) {
    if (poll(&(struct pollfd){copy->pipe, POLLIN}, 1, 0) <= 0)
        return true;
    ssize_t moved = transfer_to_file(&copy->transfer, copy->pipe, copy->file);
    copy->has_ended = moved == 0;
    return moved >= 0 || errno == EINTR || errno == EAGAIN ||
           error_from_errno(error, "cannot copy it to %s (see TMPDIR)", g_get_tmp_dir());
}

ssize_t pipe_copy_read(struct pipe_copy *copy, char *into, size_t room, uint64_t offset,
                       struct error *error) {
    if (copy->transfer.is_in_doubt ||
        (offset >= copy->forgotten_from && offset < copy->forgotten_to)) {
        error_set(error, ERROR_IO, "a part of it is lost, and cannot be read again");
        return PIPE_COPY_FAILED;
    }
    if (lacks(copy, offset) && !take_more(copy, error))
        return PIPE_COPY_FAILED;
    if (lacks(copy, offset))
        return PIPE_COPY_STARVED;
    if (offset < copy->forgotten_from)
        room = MIN(room, copy->forgotten_from - offset);
    ssize_t got = pread(copy->file, into, room, MAX(copy->start, 0) + (off_t)offset);
    if (got < 0)
        error_from_errno(error, "cannot read it");
    return got;
}

void pipe_copy_forget(struct pipe_copy *copy, uint64_t from, uint64_t to) {
    if (copy->start >= 0 || to <= MAX(from, copy->forgotten_to))
        return;
    copy->forgotten_from = from;
    copy->forgotten_to = to;
    fallocate(copy->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
              (off_t)(to - from));
}
