/* The status document, from what the tasks have posted on the board. */
#pragma once

#include "web/server.h"

void status_write(const struct server *server, bool with_tasks, GString *out);
