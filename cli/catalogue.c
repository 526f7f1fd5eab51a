#include "cli/catalogue.h"

#include "bolts/archive.h"
#include "bolts/clean.h"
#include "bolts/cogroup.h"
#include "bolts/distinct.h"
#include "bolts/event_log.h"
#include "bolts/fence.h"
#include "bolts/filter.h"
#include "bolts/grid.h"
#include "bolts/histogram.h"
#include "bolts/join.h"
#include "bolts/layer.h"
#include "bolts/map.h"
#include "bolts/nearest.h"
#include "bolts/proximity.h"
#include "bolts/queue.h"
#include "bolts/raster.h"
#include "bolts/records.h"
#include "bolts/reduce.h"
#include "bolts/replay.h"
#include "bolts/sort.h"
#include "bolts/state.h"
#include "bolts/stats.h"
#include "bolts/top.h"
#include "bolts/tracks.h"
#include "bolts/tube.h"
#include "bolts/union.h"
#include "bolts/webhook.h"
#include "bolts/window.h"
#include "extensions/plugin.h"
#include "extensions/shell.h"
#include "spouts/feed.h"
#include "spouts/file.h"
#include "spouts/history.h"
#include "spouts/post.h"
#include "spouts/redis.h"

const struct component *const catalogue[] = {
    &feed_spout,   &file_spout,   &history_spout, &plugin_spout, &post_spout,     &redis_spout,
    &shell_spout,  &archive_bolt, &clean_bolt,    &cogroup_bolt, &cross_bolt,     &distinct_bolt,
    &events_bolt,  &fence_bolt,   &filter_bolt,   &grid_bolt,    &histogram_bolt, &join_bolt,
    &layer_bolt,   &map_bolt,     &nearest_bolt,  &plugin_bolt,  &proximity_bolt, &queue_bolt,
    &raster_bolt,  &records_bolt, &reduce_bolt,   &replay_bolt,  &shell_bolt,     &sort_bolt,
    &state_bolt,   &stats_bolt,   &top_bolt,      &tracks_bolt,  &tube_bolt,      &union_bolt,
    &webhook_bolt, &window_bolt,  NULL,
};
