#include "io/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEMPORARY_PREFIX "updraft-run-"

enum {
    LONGEST_TEMPORARY_PARENT = 64, /* A socket's whole path holds 107 bytes. */
    /* The workers of a run that was just killed take a moment to go. */
    LOCK_STEPS = 200,
    LOCK_STEP_US = 10000,
    ABANDONED_AFTER_S = 10, /* A newer folder may be about to be locked. */
};

bool folder_make(const char *path, struct error *error) {
    return g_mkdir_with_parents(path, 0700) == 0 || error_from_errno(error, "cannot make %s", path);
}

bool folder_holds_data(const char *path) {
    g_autofree char *history = g_build_filename(path, "history", NULL),
                    *checkpoints = g_build_filename(path, "checkpoints", NULL);
    return folder_is_of_node(path) || g_file_test(history, G_FILE_TEST_IS_DIR) ||
           g_file_test(checkpoints, G_FILE_TEST_IS_DIR);
}

bool folder_is_of_node(const char *path) {
    g_autofree char *mark = g_build_filename(path, NODE_MARK, NULL);
    return g_file_test(mark, G_FILE_TEST_IS_REGULAR);
}

bool folder_open(struct folder *folder, const char *path, struct error *error) {
    if (!folder_make(path, error))
        return false;
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0)
        return error_from_errno(error, "cannot open %s", path);
    for (int step = 0; flock(lock, LOCK_EX | LOCK_NB) != 0; step++) {
        if (errno != EWOULDBLOCK || step == LOCK_STEPS) {
            error_set(error, ERROR_IO, "cannot lock %s: %s", path,
                      errno == EWOULDBLOCK ? "another Updraft is using it" : g_strerror(errno));
            close(lock);
            return false;
        }
        g_usleep(LOCK_STEP_US);
    }
    *folder = (struct folder){g_strdup(path), lock};
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    (void)remove(path);
    return 0;
}

void folder_remove(const char *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static void remove_abandoned(const char *parent) {
    g_autoptr(GDir) listing = g_dir_open(parent, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_str_has_prefix(name, TEMPORARY_PREFIX) ||
            strlen(name) != strlen(TEMPORARY_PREFIX "XXXXXX"))
            continue;
        g_autofree char *path = g_build_filename(parent, name, NULL);
        int lock = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (lock < 0)
            continue;
        /* The sticky bit tells ours from a folder that someone gave such a name. */
        if (fstat(lock, &status) == 0 && status.st_uid == getuid() && (status.st_mode & S_ISVTX) &&
            status.st_mtime + ABANDONED_AFTER_S < time(NULL) && flock(lock, LOCK_EX | LOCK_NB) == 0)
            folder_remove(path);
        close(lock);
    }
}

bool folder_open_temporary(struct folder *folder, struct error *error) {
    const char *parent =
        strlen(g_get_tmp_dir()) <= LONGEST_TEMPORARY_PARENT ? g_get_tmp_dir() : "/tmp";
    g_autofree char *path = g_build_filename(parent, TEMPORARY_PREFIX "XXXXXX", NULL);
    remove_abandoned(parent);
    if (!g_mkdtemp_full(path, S_ISVTX | 0700))
        return error_from_errno(error, "cannot make a folder in %s (see TMPDIR)", parent);
    return folder->is_temporary = folder_open(folder, path, error);
}

/* It is nobody's child, in a session of its own and with none of the run's descriptors, so that
 * nothing waits for it and what kills the run spares it. If it cannot start, the next run tidies.
 */
void folder_remove_after_run(const struct folder *folder) {
    pid_t child = fork();
    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    if (setsid() >= 0 && fork() == 0) {
        closefrom(0);
        int lock = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
        if (lock >= 0 && flock(lock, LOCK_EX) == 0)
            folder_remove(folder->path);
    }
    _exit(0);
}

void folder_close(struct folder *folder) {
    if (!folder->path)
        return;
    if (folder->is_temporary)
        folder_remove(folder->path);
    close(folder->lock);
    g_clear_pointer(&folder->path, g_free);
}
