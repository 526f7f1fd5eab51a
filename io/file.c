#include "io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int file_open_nameless(void) {
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "updraft-XXXXXX", NULL);
    int descriptor = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (descriptor >= 0)
        unlink(path);
    return descriptor;
}

bool temporary_file_fail(struct error *error) {
    return error_from_errno(error, "cannot write a temporary file in %s (see TMPDIR)",
                            g_get_tmp_dir());
}

bool path_sync(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    bool synced = descriptor >= 0 && fsync(descriptor) == 0;
    int cause = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = cause;
    return synced;
}

bool file_replace(const char *path, struct text contents, struct error *error) {
    g_autoptr(GError) failure = NULL;
    return g_file_set_contents_full(path, contents.bytes, (gssize)contents.length,
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, &failure) ||
           error_set(error, ERROR_IO, "%s", failure->message);
}
