/* A socket that dials a free port of its own host may be given that very port as its own. It then
 * connects to itself, reads back what it writes, and keeps the real server from starting. Whoever
 * tries again and again meets this sooner or later. */
#pragma once

#include <stdbool.h>

/* Whether a connected socket is its own peer. If so, closing it frees the port at once. */
bool self_connection_detect(int socket);
