/* The status document, from what the tasks have posted on the board. */
#pragma once

#include "formats/document.h"
#include "store/event_files.h"
#include "web/server.h"

void status_write(const struct server *server, bool with_tasks, GString *out);

/* Adds "healthy" and "problems" to an object, and returns the former. */
bool status_add_health(cJSON *object, const struct run *run);

/* [W, S, E, N], across 180 if that is much narrower; or null. */
cJSON *status_extent(const struct extent *extent);

void status_add_account(cJSON *object, const struct account *account);

/* Adds "events", with the log's head, and returns it. */
cJSON *status_add_log(cJSON *object, struct event_place head);

/* The grid that frames refer to. A topology that has none gets the default one, with no measures.
 */
struct grid_traits status_grid(const struct server *server);
