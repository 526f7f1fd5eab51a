#pragma once

#include <glib.h>

/* Holds a GMutex to the end of the block. */
#define HOLD_LOCK(mutex)                                                                           \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) G_PASTE(locker, __LINE__) = g_mutex_locker_new(mutex)
