#include "cli/catalogue.h"

#include "bolts/archive.h"
#include "bolts/clean.h"
#include "bolts/filter.h"
#include "bolts/grid.h"
#include "bolts/queue.h"
#include "bolts/raster.h"
#include "bolts/records.h"
#include "bolts/replay.h"
#include "spouts/feed.h"
#include "spouts/file.h"
#include "spouts/history.h"
#include "spouts/post.h"
#include "spouts/redis.h"

const struct component *const catalogue[] = {
    &feed_spout,   &file_spout,   &history_spout, &post_spout, &redis_spout,
    &archive_bolt, &clean_bolt,   &filter_bolt,   &grid_bolt,  &queue_bolt,
    &raster_bolt,  &records_bolt, &replay_bolt,   NULL,
};
