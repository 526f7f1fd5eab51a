#include "web/maps/map_time.h"

#include "core/arithmetic.h"
#include "core/time.h"
#include "web/ogc/place_and_time.h"

enum {
    MOST_BUCKETS = 1500 /* Clients list them all. */
};

static const struct bucket {
    const char *period;
    int64_t length_ms;
} buckets[] = {
    {"PT1M", MINUTE_MS}, {"PT10M", 10 * MINUTE_MS},      {"PT1H", HOUR_MS},
    {"P1D", DAY_MS},     {"P30D", INT64_C(30) * DAY_MS},
};

static const struct bucket *bucket_of(const struct map_outline *outline) {
    const struct bucket *bucket = buckets;
    while (bucket < buckets + G_N_ELEMENTS(buckets) - 1 &&
           outline->last_ms - outline->first_ms > MOST_BUCKETS * bucket->length_ms)
        bucket++;
    return bucket;
}

static struct time_span bucket_at(const struct bucket *bucket, int64_t time_ms) {
    time_ms = floor_to_multiple(time_ms, bucket->length_ms);
    return (struct time_span){MAX(time_ms, TIME_MIN_MS),
                              MIN(time_ms + bucket->length_ms - 1, TIME_MAX_MS)};
}

/* START/END/PERIOD, as it is advertised, means all of those buckets. */
static bool parse_span(const char *text, struct time_span *span, struct error *error) {
    const char *last = strrchr(text, '/');
    if (strchr(text, ','))
        return error_set(error, ERROR_CONFIG, "give one time or one START/END, not a list");
    for (size_t i = 0; last != strchr(text, '/') && i < G_N_ELEMENTS(buckets); i++)
        if (strcmp(last + 1, buckets[i].period) == 0) {
            g_autofree char *ends = g_strndup(text, (size_t)(last - text));
            if (!time_span_parse(ends, span, error))
                return false;
            span->last_ms = bucket_at(&buckets[i], MIN(span->last_ms, TIME_MAX_MS)).last_ms;
            return true;
        }
    return time_span_parse(text, span, error);
}

bool map_set_time(struct map *map, const char *text, struct error *error) {
    bool is_current = g_ascii_strcasecmp(text, TIME_CURRENT) == 0;
    struct time_span span = {0};
    if (!is_current && !parse_span(text, &span, error))
        return false;
    for (struct map_layer *layer = map->layers; layer < map->layers + map->layer_count; layer++) {
        struct map_outline outline;
        layer->span = span;
        layer->has_span = layer->features ? layer->features->is_timed : !is_current;
        bool is_snapshot =
            !layer->features && (!layer->has_measure || layer->measure == MEASURE_OCCUPANCY);
        if (!layer->has_span || span.first_ms != span.last_ms || is_snapshot)
            continue;
        if (!map_layer_outline(map->shelf, layer, &outline, error))
            return false;
        if (outline.first_ms != TIME_NONE)
            layer->span =
                bucket_at(bucket_of(&outline), is_current ? outline.last_ms : span.first_ms);
    }
    return true;
}

static char *spell(int64_t first_ms, int64_t last_ms, const char *period) {
    return g_strjoin("/", TIME_STRING(first_ms), TIME_STRING(last_ms), period, NULL);
}

char *map_time_extent(const struct map_outline *outline) {
    const struct bucket *bucket = bucket_of(outline);
    return spell(bucket_at(bucket, outline->first_ms).first_ms,
                 bucket_at(bucket, outline->last_ms).first_ms, bucket->period);
}

char *map_time_default(const struct map_layer *layer, const struct map_outline *outline) {
    const struct bucket *bucket = bucket_of(outline);
    return layer->features ? spell(bucket_at(bucket, outline->first_ms).first_ms,
                                   bucket_at(bucket, outline->last_ms).last_ms, NULL)
                           : g_strdup(TIME_CURRENT);
}
