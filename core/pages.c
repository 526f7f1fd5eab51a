#include "core/pages.h"

#include <errno.h>
#include <glib.h>
#include <sys/mman.h>

void *pages_resize(void *pages, size_t old_bytes, size_t new_bytes) {
    if (new_bytes == 0) {
        if (pages)
            munmap(pages, old_bytes);
        return NULL;
    }
    pages = pages
                ? mremap(pages, old_bytes, new_bytes, MREMAP_MAYMOVE)
                : mmap(NULL, new_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        g_error("cannot allocate %zu bytes: %s", new_bytes, g_strerror(errno));
    madvise(pages, new_bytes, MADV_HUGEPAGE);
    return pages;
}
