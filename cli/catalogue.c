#include "cli/catalogue.h"

#include "bolts/grid.h"
#include "bolts/raster.h"
#include "bolts/records.h"
#include "bolts/replay.h"
#include "spouts/file.h"
#include "spouts/redis.h"

const struct component *const catalogue[] = {
    &file_spout, &redis_spout, &grid_bolt, &raster_bolt, &records_bolt, &replay_bolt, NULL,
};
