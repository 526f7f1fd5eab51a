/* The features of a collection in OGC API Features. Both of these start a stream. */
#pragma once

#include "layers/layer.h"
#include "web/http.h"

enum {
    ITEMS_DEFAULT_LIMIT = 100,
    ITEMS_MOST_LIMIT = 1000000000,
};

/* The parameters of items, with their help. Any other is a field's name. */
extern const struct option_spec items_parameters[];
bool items_has_parameter(const char *name);

bool features_items_start(const struct request *request, struct response *response,
                          const struct layer *layer, struct error *error);
bool features_item_start(const struct request *request, struct response *response,
                         const struct layer *layer, const char *id, struct error *error);
