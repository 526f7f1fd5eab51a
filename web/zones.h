/* The zones of a running fence bolt, and their counts. */
#pragma once

#include "store/zone_reader.h"
#include "web/http.h"

/* At least one; or NULL, with an ERROR_CONFIG. */
GPtrArray *zones_of_body(const struct request *request, struct zone_options options,
                         struct error *error);

/* The first two are about one zone if the request has a name. */
void zones_get(const struct request *request, struct response *response);
void zones_put(const struct request *request, struct response *response);
void zones_delete(const struct request *request, struct response *response);
void zones_count(const struct request *request, struct response *response);
