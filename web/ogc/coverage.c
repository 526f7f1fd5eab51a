#include "web/ogc/coverage.h"

#include "core/arithmetic.h"
#include "core/limits.h"
#include "formats/geotiff.h"
#include "formats/ramp.h"
#include "geo/crs.h"
#include "web/ogc/place_and_time.h"
#include "web/query_string.h"
#include "web/slices.h"

enum {
    FINEST_CELL_E7 = 100,
    /* GDAL's block, so that it sees live data at one moment. Rounding adds up to two cells. */
    MOST_NATIVE_COLUMNS = 1024 - 2,
    MOST_NATIVE_ROWS = 512 - 2,
    LEAST_NATIVE_SIDE = 16, /* Clients learn the type of the values from a few cells. */
    MOST_CELLS = 1 << 26,
};

static const int64_t limits_e7[2] = {LON_MAX_E7, LAT_MAX_E7};

static bool is_version_1_0(const struct ows_call *call) {
    return call->version->operations == wcs_1_0_operations;
}

bool coverage_read_number(const char *text, double *number) {
    const char *rest;
    return numbers_parse(text, number, 1, &rest) == 1 && !*rest;
}

static int64_t line_at_or_below(int64_t degrees_e7, int64_t cell_e7, int64_t offset_e7) {
    return offset_e7 + floor_to_multiple(degrees_e7 - offset_e7, cell_e7);
}

/* Reports and users' areas often lie on round numbers. Native edges are one unit short of those,
 * where the world leaves room, so that an edge on them can only be that of a client's block. The
 * cells are a power of two, since GDAL cannot read a partial block in WCS 2.0. */
static struct native_axis make_axis(int64_t low_e7, int64_t high_e7, int64_t cell_e7,
                                    int64_t limit_e7) {
    int64_t offset_e7 = low_e7 < cell_e7 - 1 - limit_e7 || high_e7 >= limit_e7 - 1 ? 0 : -1;
    int64_t first_e7 = line_at_or_below(cell_e7 - 1 - limit_e7, cell_e7, offset_e7),
            last_e7 = line_at_or_below(limit_e7, cell_e7, offset_e7);
    low_e7 = line_at_or_below(low_e7, cell_e7, offset_e7);
    int64_t needed = (high_e7 - low_e7) / cell_e7 + 1,
            cells = MAX(INT64_C(1) << g_bit_storage((gulong)needed - 1), LEAST_NATIVE_SIDE),
            span_e7 = MIN(cells * cell_e7, last_e7 - first_e7);
    low_e7 = CLAMP(low_e7 - (cells - needed) / 2 * cell_e7, first_e7, last_e7 - span_e7);
    return (struct native_axis){low_e7, low_e7 + span_e7, offset_e7};
}

static bool choose_cell(struct ows_call *call, struct coverage *coverage, struct box bounds) {
    int64_t least_e7 =
        MAX(box_width_e7(bounds) / MOST_NATIVE_COLUMNS, box_height_e7(bounds) / MOST_NATIVE_ROWS);
    coverage->cell_e7 = ramp_round_peak(MAX(least_e7 + 1, FINEST_CELL_E7));
    if (!coverage->cell)
        return true;
    double degrees = 0;
    bool is_number = coverage_read_number(coverage->cell, &degrees);
    int64_t cell_e7 = is_number && degrees <= 90 ? llround(MAX(degrees, 0) * DEGREE_E7) : 0;
    if (cell_e7 < FINEST_CELL_E7 || LAT_MAX_E7 % cell_e7 != 0)
        return ows_fail(call, "InvalidParameterValue", "cell",
                        "cell must be at least 0.00001 degrees, and divide 90 exactly");
    coverage->cell_e7 = cell_e7;
    return true;
}

bool coverage_open(struct ows_call *call, struct coverage *coverage) {
    const struct shelf *shelf = call->request->server->shelf;
    *coverage = (struct coverage){.measure = ows_take(call, "measure"),
                                  .filter = ows_take(call, "cql_filter"),
                                  .time = ows_take(call, "time"),
                                  .cell = ows_take(call, "cell")};
    if (!coverage->filter)
        coverage->filter = ows_take(call, "filter");
    if (!heat_is_offered(shelf))
        return ows_fail(call, "NoApplicableCode", NULL,
                        "this server has neither a grid nor history, and so no coverage");
    if (!heat_outline(shelf, &coverage->outline, &call->error))
        return false;
    struct box bounds = box_is_set(coverage->outline.bounds) ? coverage->outline.bounds : BOX_WORLD;
    if (!choose_cell(call, coverage, bounds))
        return false;
    coverage->axes[0] = make_axis(bounds.west_e7, bounds.east_e7, coverage->cell_e7, LON_MAX_E7);
    coverage->axes[1] = make_axis(bounds.south_e7, bounds.north_e7, coverage->cell_e7, LAT_MAX_E7);
    return true;
}

bool coverage_check_names(struct ows_call *call, const char *list, const char *code,
                          const char *locator) {
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++)
        if (strcmp(*name, HEAT_NAME) != 0)
            return ows_fail(call, code, locator ? locator : *name,
                            "there is no coverage \"%.60s\"; the only one is " HEAT_NAME, *name);
    return true;
}

bool coverage_crs_is_native(const char *name) {
    enum crs crs;
    return crs_parse(name, &crs, &(struct error){0}) && crs != CRS_MERCATOR;
}

bool coverage_check_crs(struct ows_call *call, const char *parameter) {
    const char *name = ows_take(call, parameter);
    return !name || coverage_crs_is_native(name) ||
           ows_fail(call, "InvalidParameterValue", parameter,
                    "%s must be EPSG:4326, since the cells are equal in degrees", parameter);
}

bool coverage_check_format(struct ows_call *call) {
    const char *format = ows_take(call, "format");
    return !format ||
           g_regex_match_simple("^(image/)?(geo|g)?tiff?(; ?(application|subtype)=geotiff)?$",
                                format, G_REGEX_CASELESS | G_REGEX_RAW, 0) ||
           ows_fail(call, is_version_1_0(call) ? "InvalidFormat" : NULL, "format",
                    "the only format is GeoTIFF, or " COVERAGE_TYPE);
}

char *coverage_link(const struct ows_call *call, const struct coverage *coverage) {
    const char *const parameters[][2] = {{"measure", coverage->measure},
                                         {"filter", coverage->filter},
                                         {"time", coverage->time},
                                         {"cell", coverage->cell}};
    GString *link = g_string_new(call->url);
    for (size_t i = 0; i < G_N_ELEMENTS(parameters); i++)
        if (parameters[i][1])
            query_string_append(link, text_of(parameters[i][0]), parameters[i][1]);
    return g_string_free(link, FALSE);
}

void coverage_write_pair(struct xml *xml, const char *const *element, int64_t first_e8,
                         int64_t second_e8) {
    char text[2 * (DECIMAL_TEXT_BYTES + 1)];
    char *second = stpcpy(decimal_write_trimmed(text, first_e8, DEGREE_PLACES + 1), " ");
    *decimal_write_trimmed(second, second_e8, DEGREE_PLACES + 1) = '\0';
    xml_leaf(xml, element, text);
}

void coverage_write_limits(struct xml *xml, const struct coverage *coverage) {
    g_autofree char *high = g_strdup_printf("%d %d", (int)coverage_cells(coverage, 0) - 1,
                                            (int)coverage_cells(coverage, 1) - 1);
    WITHIN (xml, "gml:limits")
        WITHIN (xml, "gml:GridEnvelope") {
            xml_leaf(xml, ELEMENT("gml:low"), "0 0");
            xml_leaf(xml, ELEMENT("gml:high"), high);
        }
}

/* One axis of the answer. A longitude may run on past 180. */
struct cut {
    int64_t low_e7, high_e7, cells;
};

/* Whole cells are not cut down to the coverage, which may have moved since it was described. */
static void snap_to_cells(struct native_axis axis, int64_t cell_e7, struct cut *cut) {
    int64_t low_e7 = line_at_or_below(cut->low_e7, cell_e7, axis.offset_e7),
            high_e7 = line_at_or_below(cut->high_e7 - 1, cell_e7, axis.offset_e7) + cell_e7;
    if (!axis.offset_e7 || low_e7 != cut->low_e7 || high_e7 != cut->high_e7)
        *cut = (struct cut){MAX(low_e7, axis.low_e7), MIN(high_e7, axis.high_e7)};
}

static bool cut_axis(struct ows_call *call, const struct coverage *coverage, int index,
                     struct wanted_axis wanted, struct cut *cut) {
    static const char *const names[] = {"longitudes", "latitudes"};
    struct native_axis axis = coverage->axes[index];
    int64_t cell_e7 = coverage->cell_e7, limit_e7 = limits_e7[index];
    const char *code = is_version_1_0(call) ? NULL : "InvalidSubsetting";
    cut->low_e7 =
        isnan(wanted.low) ? axis.low_e7 : llround(CLAMP(wanted.low, -1e3, 1e3) * DEGREE_E7);
    cut->high_e7 =
        isnan(wanted.high) ? axis.high_e7 : llround(CLAMP(wanted.high, -1e3, 1e3) * DEGREE_E7);
    if (cut->low_e7 >= cut->high_e7)
        return ows_fail(call, code, "subset", "the %s must go from low to high", names[index]);
    if (wanted.cells == 0) {
        snap_to_cells(axis, cell_e7, cut);
        if (cut->low_e7 >= cut->high_e7)
            return ows_fail(call, code, "subset", "the %s miss the coverage's, %.7f to %.7f",
                            names[index], (double)axis.low_e7 / DEGREE_E7,
                            (double)axis.high_e7 / DEGREE_E7);
        int64_t native = (cut->high_e7 - cut->low_e7) / cell_e7;
        wanted.cells = fmax(round((double)native * (wanted.factor ? wanted.factor : 1)), 1);
    }
    cut->cells = (int64_t)fmin(wanted.cells, 1e9);
    int64_t most_e7 = index == 0 ? cut->low_e7 + FULL_CIRCLE_E7 - 1 : 0;
    return (cut->low_e7 >= -limit_e7 && cut->low_e7 < limit_e7 &&
            cut->high_e7 <= MAX(limit_e7, most_e7)) ||
           ows_fail(call, code, "subset", "the %s lie outside the world", names[index]);
}

/* An area's own east and north edges belong to its last cells. A client that fetches in blocks
 * would so get what is on their borders twice. Counting in a grid that goes on a little prevents
 * that. */
static struct cut with_open_end(const struct coverage *coverage, int index, struct cut cut) {
    struct native_axis axis = coverage->axes[index];
    int64_t cell_e7 = coverage->cell_e7, span_e7 = cut.high_e7 - cut.low_e7,
            parts = MAX((int64_t)greatest_common_factor((uint64_t)span_e7, (uint64_t)cut.cells), 1);
    bool is_block = line_at_or_below(cut.high_e7, cell_e7, axis.offset_e7) == cut.high_e7 &&
                    (axis.offset_e7 || span_e7 == cut.cells * cell_e7);
    struct cut longer = {cut.low_e7, cut.high_e7 + span_e7 / parts, cut.cells + cut.cells / parts};
    return is_block && longer.high_e7 <= limits_e7[index] && longer.cells <= LIMIT_GRID_SIDE
               ? longer
               : cut;
}

static struct box area_of(struct cut across, struct cut up) {
    return (struct box){
        (int32_t)across.low_e7, (int32_t)up.low_e7,
        (int32_t)(across.high_e7 - (across.high_e7 > LON_MAX_E7 ? FULL_CIRCLE_E7 : 0)),
        (int32_t)up.high_e7};
}

struct delivery {
    struct geotiff image;
    struct heat_frame frame;
    struct filter *filter;
    struct heat *heat;
};

static bool place_delivery(struct ows_call *call, const struct coverage *coverage,
                           const struct wanted_axis wanted[2], struct delivery *delivery) {
    struct cut cuts[2], counted[2];
    for (int i = 0; i < 2; i++) {
        if (!cut_axis(call, coverage, i, wanted[i], &cuts[i]))
            return false;
        counted[i] = with_open_end(coverage, i, cuts[i]);
    }
    if (cuts[0].cells * cuts[1].cells > MOST_CELLS ||
        MAX(cuts[0].cells, cuts[1].cells) > LIMIT_GRID_SIDE)
        return ows_fail(call, NULL, NULL,
                        "an answer has at most %d cells, and %d on a side; ask for a part, or for "
                        "fewer",
                        MOST_CELLS, LIMIT_GRID_SIDE);
    /* QGIS speaks 1.0, and would paint the empty cells over the map. */
    delivery->image = (struct geotiff){.area = area_of(cuts[0], cuts[1]),
                                       .size = {(uint32_t)cuts[0].cells, (uint32_t)cuts[1].cells},
                                       .hides_zero = is_version_1_0(call)};
    delivery->frame = (struct heat_frame){area_of(counted[0], counted[1]),
                                          {(uint32_t)counted[0].cells, (uint32_t)counted[1].cells},
                                          .columns = delivery->image.size.columns,
                                          .rows = delivery->image.size.rows};
    return true;
}

static bool open_heat(struct ows_call *call, const struct coverage *coverage,
                      struct delivery *delivery) {
    struct error *error = &call->error;
    struct time_span during;
    int index = 0;
    if (coverage->measure && !choice_find(measure_names, coverage->measure, &index, error))
        return ows_fail(call, NULL, "measure", "measure %s", error->message);
    if (coverage->time && !time_span_parse(coverage->time, &during, error))
        return ows_fail(call, NULL, "time", "time: %s", error->message);
    if (coverage->filter && !(delivery->filter = filter_parse(text_of(coverage->filter), error)))
        return ows_fail(call, NULL, "filter", "filter: %s", error->message);
    enum measure measure = (enum measure)index;
    struct heat_subject subject = {coverage->measure ? &measure : NULL,
                                   coverage->time ? &during : NULL, delivery->filter,
                                   coverage->filter};
    return (delivery->heat = heat_open(call->request->server->shelf, &subject, error));
}

static enum step take_step(void *state, GString *body, struct error *error) {
    struct delivery *delivery = state;
    struct geotiff *image = &delivery->image;
    enum step step = heat_count(delivery->heat, &delivery->frame, &image->cells, error);
    image->measure = heat_measure(delivery->heat);
    return step != STEP_FINISHED || geotiff_write(body, image, error) ? step : STEP_FAILED;
}

static void free_delivery(void *state) {
    struct delivery *delivery = state;
    heat_close(delivery->heat);
    filter_free(delivery->filter);
    g_free(delivery);
}

bool coverage_send(struct ows_call *call, const struct coverage *coverage,
                   const struct wanted_axis wanted[2]) {
    if (!ows_check_rest(call))
        return false;
    struct delivery *delivery = g_new0(struct delivery, 1);
    call->response->content_type = COVERAGE_TYPE;
    return slices_admit(call->request->server, call->response,
                        (struct steps){delivery, take_step, free_delivery}, &call->error) &&
           place_delivery(call, coverage, wanted, delivery) && open_heat(call, coverage, delivery);
}
