/* WCS 2.0, with scaling. */
#include "web/ogc/coverage.h"

#define WCS_SPACE "http://www.opengis.net/wcs/2.0"
#define NATIVE_CRS "http://www.opengis.net/def/crs/EPSG/0/4326"
#define SUBTYPE "RectifiedGridCoverage"
#define FIELD "weight"

enum {
    AXIS_TIME = 2
};

static void write_operations(struct xml *xml, const struct ows_call *call,
                             const struct coverage *coverage) {
    g_autofree char *link = coverage_link(call, coverage);
    struct ows_call linked = *call;
    linked.url = link;
    WITHIN (xml, "ows:OperationsMetadata")
        for (const struct ows_operation *each = call->version->operations; each->name; each++)
            WITHIN (xml, "ows:Operation", "name", each->name)
                ows_write_address(xml, &linked, each);
}

static bool get_capabilities(struct ows_call *call) {
    struct coverage coverage;
    if (!coverage_open(call, &coverage))
        return false;
    const struct native_axis *axes = coverage.axes;
    g_autoptr(owned_xml) xml = ows_respond(call, "text/xml");
    xml_open(xml, ELEMENT("wcs:Capabilities", "xmlns:wcs", WCS_SPACE, "xmlns:ows",
                          "http://www.opengis.net/ows/2.0", "xmlns:xlink",
                          "http://www.w3.org/1999/xlink", "version", call->version->number));
    ows_write_identity(xml, call);
    write_operations(xml, call, &coverage);
    WITHIN (xml, "wcs:ServiceMetadata")
        xml_leaf(xml, ELEMENT("wcs:formatSupported"), COVERAGE_TYPE);
    xml_open(xml, ELEMENT("wcs:Contents"));
    xml_open(xml, ELEMENT("wcs:CoverageSummary"));
    xml_leaf(xml, ELEMENT("ows:Title"), HEAT_NAME);
    xml_leaf(xml, ELEMENT("ows:Abstract"), HEAT_SUMMARY);
    WITHIN (xml, "ows:WGS84BoundingBox") {
        coverage_write_pair(xml, ELEMENT("ows:LowerCorner"), 10 * axes[0].low_e7,
                            10 * axes[1].low_e7);
        coverage_write_pair(xml, ELEMENT("ows:UpperCorner"), 10 * axes[0].high_e7,
                            10 * axes[1].high_e7);
    }
    xml_leaf(xml, ELEMENT("wcs:CoverageId"), HEAT_NAME);
    xml_leaf(xml, ELEMENT("wcs:CoverageSubtype"), SUBTYPE);
    return true;
}

/* Coordinates have the latitude first, and the grid its columns. */
static void write_domain(struct xml *xml, const struct coverage *coverage) {
    const struct native_axis *axes = coverage->axes;
    int64_t cell_e8 = 10 * coverage->cell_e7;
    const char *const *vector = ELEMENT("gml:offsetVector", "srsName", NATIVE_CRS);
    WITHIN (xml, "gml:RectifiedGrid", "gml:id", "grid", "dimension", "2") {
        coverage_write_limits(xml, coverage);
        xml_leaf(xml, ELEMENT("gml:axisLabels"), "Long Lat");
        WITHIN (xml, "gml:origin")
            WITHIN (xml, "gml:Point", "gml:id", "origin", "srsName", NATIVE_CRS)
                coverage_write_pair(xml, ELEMENT("gml:pos"), 10 * axes[1].high_e7 - cell_e8 / 2,
                                    10 * axes[0].low_e7 + cell_e8 / 2);
        coverage_write_pair(xml, vector, 0, cell_e8);
        coverage_write_pair(xml, vector, -cell_e8, 0);
    }
}

static bool require_coverage(struct ows_call *call, struct coverage *coverage) {
    const char *names;
    return ows_require(call, "coverageId", &names) &&
           coverage_check_names(call, names, "NoSuchCoverage", NULL) &&
           coverage_open(call, coverage);
}

static bool describe_coverage(struct ows_call *call) {
    struct coverage coverage;
    if (!require_coverage(call, &coverage))
        return false;
    const struct native_axis *axes = coverage.axes;
    g_autoptr(owned_xml) xml = ows_respond(call, "text/xml");
    xml_open(xml, ELEMENT("wcs:CoverageDescriptions", "xmlns:wcs", WCS_SPACE, "xmlns:gml",
                          "http://www.opengis.net/gml/3.2", "xmlns:gmlcov",
                          "http://www.opengis.net/gmlcov/1.0", "xmlns:swe",
                          "http://www.opengis.net/swe/2.0"));
    xml_open(xml, ELEMENT("wcs:CoverageDescription", "gml:id", HEAT_NAME));
    WITHIN (xml, "gml:boundedBy")
        WITHIN (xml, "gml:Envelope", "srsName", NATIVE_CRS, "axisLabels", "Lat Long", "uomLabels",
                "deg deg", "srsDimension", "2") {
            coverage_write_pair(xml, ELEMENT("gml:lowerCorner"), 10 * axes[1].low_e7,
                                10 * axes[0].low_e7);
            coverage_write_pair(xml, ELEMENT("gml:upperCorner"), 10 * axes[1].high_e7,
                                10 * axes[0].high_e7);
        }
    xml_leaf(xml, ELEMENT("wcs:CoverageId"), HEAT_NAME);
    WITHIN (xml, "gml:domainSet")
        write_domain(xml, &coverage);
    WITHIN (xml, "gmlcov:rangeType")
        WITHIN (xml, "swe:DataRecord")
            WITHIN (xml, "swe:field", "name", FIELD)
                WITHIN (xml, "swe:Quantity") {
                    xml_leaf(xml, ELEMENT("swe:description"), HEAT_SUMMARY);
                    xml_leaf(xml, ELEMENT("swe:uom", "code", "1"), NULL);
                }
    xml_open(xml, ELEMENT("wcs:ServiceParameters"));
    xml_leaf(xml, ELEMENT("wcs:CoverageSubtype"), SUBTYPE);
    xml_leaf(xml, ELEMENT("wcs:nativeFormat"), COVERAGE_TYPE);
    return true;
}

/* An axis may be named by an address that ends with its label. -1 if it is none of them. */
static int axis_of(const char *name) {
    static const char *const labels[][6] = {{"long", "lon", "longitude", "x", "i"},
                                            {"lat", "latitude", "y", "j"},
                                            [AXIS_TIME] = {"time", "t", "ansi"}};
    g_autofree char *label =
        g_ascii_strdown(strrchr(name, '/') ? strrchr(name, '/') + 1 : name, -1);
    for (int axis = 0; axis <= AXIS_TIME; axis++)
        if (g_strv_contains(labels[axis], label))
            return axis;
    return -1;
}

enum {
    TERM_AXIS = 1,
    TERM_CRS,
    TERM_FIRST,
    TERM_SECOND,
    TERM_REST,
};

/* Cuts up AXIS[,CRS](FIRST[,SECOND]), with the separator given, and what follows a comma. NULL
 * unless it has that form. */
static GStrv split_term(const char *text, char separator) {
    g_autofree char *pattern = g_strdup_printf(
        "^([^,(]+)(?:,([^(]+))?\\( *\"?([^\"%c)]+)\"? *(?:%c *\"?([^\",)]+)\"? *)?\\)(?:,(.+))?()$",
        separator, separator);
    GStrv parts = g_regex_split_simple(pattern, text, G_REGEX_RAW, 0);
    if (g_strv_length(parts) <= TERM_REST)
        g_clear_pointer(&parts, g_strfreev);
    return parts;
}

static bool read_bound(const char *text, double *degrees) {
    return strcmp(text, "*") == 0 || coverage_read_number(text, degrees);
}

static const char *open_end(const char *time) {
    return strcmp(time, "*") == 0 ? ".." : time;
}

/* `*time` gets a subset of time as the parameter would have it. */
static bool take_subsets(struct ows_call *call, bool has_time, struct wanted_axis wanted[2],
                         char **time) {
    bool is_given[] = {false, false, [AXIS_TIME] = has_time};
    for (const char *text; (text = ows_take(call, "subset"));) {
        g_auto(GStrv) term = split_term(text, ',');
        if (!term || *term[TERM_REST])
            return ows_fail(call, "InvalidEncodingSyntax", "subset",
                            "a subset is such as Lat(49,51), not \"%.60s\"", text);
        int axis = axis_of(term[TERM_AXIS]);
        if (axis < 0 || is_given[axis])
            return ows_fail(call, "InvalidAxisLabel", term[TERM_AXIS],
                            "the axes are Long, Lat and time, and each takes one subset");
        is_given[axis] = true;
        if (axis == AXIS_TIME)
            *time = g_strjoin("/", open_end(term[TERM_FIRST]),
                              *term[TERM_SECOND] ? open_end(term[TERM_SECOND]) : NULL, NULL);
        else if ((*term[TERM_CRS] && !coverage_crs_is_native(term[TERM_CRS])) ||
                 !read_bound(term[TERM_FIRST], &wanted[axis].low) ||
                 !read_bound(term[TERM_SECOND], &wanted[axis].high))
            return ows_fail(call, "InvalidSubsetting", "subset",
                            "%.20s takes a low and a high end, in degrees of EPSG:4326",
                            term[TERM_AXIS]);
    }
    return true;
}

enum scaling {
    SCALE_FACTOR,
    SCALE_AXES,
    SCALE_SIZE,
    SCALE_EXTENT,
};

static const char *const scalings[] = {"scaleFactor", "scaleAxes", "scaleSize", "scaleExtent"};

static bool scale_axis(enum scaling scaling, char *const *term, struct wanted_axis *wanted) {
    double number, last = 0;
    if (!coverage_read_number(term[TERM_FIRST], &number) || wanted->cells || wanted->factor ||
        (scaling == SCALE_EXTENT ? !coverage_read_number(term[TERM_SECOND], &last)
                                 : *term[TERM_SECOND]))
        return false;
    if (scaling == SCALE_AXES)
        return (wanted->factor = number) > 0;
    wanted->cells = scaling == SCALE_EXTENT ? last - number + 1 : number;
    return wanted->cells >= 1 && wanted->cells == floor(wanted->cells);
}

static bool read_scaling(struct ows_call *call, enum scaling scaling, const char *text,
                         struct wanted_axis wanted[2]) {
    static const char *const examples[] = {"0.5", "Long(0.5),Lat(2)", "Long(200),Lat(100)",
                                           "Long(0:199),Lat(0:99)"};
    g_auto(GStrv) term = scaling == SCALE_FACTOR ? NULL : split_term(text, ':');
    int axis = term ? axis_of(term[TERM_AXIS]) : -1;
    if (term && (axis < 0 || axis == AXIS_TIME))
        return ows_fail(call, "ScaleAxisUndefined", term[TERM_AXIS],
                        "the axes that can be scaled are Long and Lat");
    if (scaling == SCALE_FACTOR ? !coverage_read_number(text, &wanted[0].factor) ||
                                      (wanted[1].factor = wanted[0].factor) <= 0
                                : !term || !scale_axis(scaling, term, &wanted[axis]))
        return ows_fail(call, scaling == SCALE_EXTENT ? "InvalidExtent" : "InvalidScaleFactor",
                        scalings[scaling], "%s must be such as %s", scalings[scaling],
                        examples[scaling]);
    return !term || !*term[TERM_REST] || read_scaling(call, scaling, term[TERM_REST], wanted);
}

/* A second kind of scaling is left over, and so refused. */
static bool take_scaling(struct ows_call *call, struct wanted_axis wanted[2]) {
    for (enum scaling scaling = 0; scaling < G_N_ELEMENTS(scalings); scaling++) {
        const char *text = ows_take(call, scalings[scaling]);
        if (text)
            return read_scaling(call, scaling, text, wanted);
    }
    return true;
}

static bool get_coverage(struct ows_call *call) {
    struct coverage coverage;
    struct wanted_axis wanted[2] = {WANTED_WHOLE, WANTED_WHOLE};
    g_autofree char *time = NULL;
    const char *field = ows_take(call, "rangeSubset");
    if (field && strcmp(field, FIELD) != 0)
        return ows_fail(call, "NoSuchField", field,
                        "the only field is " FIELD "; the parameter measure says what it counts");
    if (!require_coverage(call, &coverage) || !coverage_check_format(call) ||
        !coverage_check_crs(call, "subsettingCrs") || !coverage_check_crs(call, "outputCrs") ||
        !take_subsets(call, coverage.time, wanted, &time) || !take_scaling(call, wanted))
        return false;
    coverage.time = time ? time : coverage.time;
    return coverage_send(call, &coverage, wanted);
}

static const struct ows_operation operations[] = {
    {"GetCapabilities", get_capabilities},
    {"DescribeCoverage", describe_coverage},
    {"GetCoverage", get_coverage},
    {0},
};

static const struct ows_version versions[] = {
    {"2.0.1", REPORT_OWS_2_0, operations, "2.0.0"},
    {"1.0.0", REPORT_WCS_1_0, wcs_1_0_operations},
    {0},
};

const struct ows_service wcs_service = {"WCS", versions};
