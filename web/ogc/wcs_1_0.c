/* WCS 1.0, which is what QGIS speaks. Its coordinates always have the longitude first. */
#include "core/time.h"
#include "web/ogc/coverage.h"
#include "web/ogc/place_and_time.h"

#define NATIVE_CRS "EPSG:4326"
#define FORMAT "GeoTIFF"

static struct xml *start_document(struct ows_call *call, const char *name) {
    struct xml *xml = ows_respond(call, "text/xml");
    xml_open(xml, ELEMENT(name, "xmlns", "http://www.opengis.net/wcs", "xmlns:gml",
                          "http://www.opengis.net/gml", "xmlns:xlink",
                          "http://www.w3.org/1999/xlink", "version", call->version->number));
    return xml;
}

static void write_envelope(struct xml *xml, const char *name, const char *crs,
                           const struct coverage *coverage) {
    const struct native_axis *axes = coverage->axes;
    WITHIN (xml, name, "srsName", crs) {
        coverage_write_pair(xml, ELEMENT("gml:pos"), 10 * axes[0].low_e7, 10 * axes[1].low_e7);
        coverage_write_pair(xml, ELEMENT("gml:pos"), 10 * axes[0].high_e7, 10 * axes[1].high_e7);
    }
}

static void write_names(struct xml *xml, const char *name, const char *label) {
    xml_leaf(xml, ELEMENT("name"), name);
    xml_leaf(xml, ELEMENT("label"), label);
}

static void write_brief(struct xml *xml, const struct coverage *coverage) {
    xml_leaf(xml, ELEMENT("description"), HEAT_SUMMARY);
    write_names(xml, HEAT_NAME, HEAT_NAME);
    write_envelope(xml, "lonLatEnvelope", "urn:ogc:def:crs:OGC:1.3:CRS84", coverage);
}

static bool get_capabilities(struct ows_call *call) {
    struct coverage coverage;
    if (!coverage_open(call, &coverage))
        return false;
    g_autofree char *link = coverage_link(call, &coverage);
    g_autoptr(owned_xml) xml = start_document(call, "WCS_Capabilities");
    WITHIN (xml, "Service") {
        write_names(xml, "WCS", "Updraft");
        xml_leaf(xml, ELEMENT("fees"), "NONE");
        xml_leaf(xml, ELEMENT("accessConstraints"), "NONE");
    }
    WITHIN (xml, "Capability") {
        WITHIN (xml, "Request")
            for (const struct ows_operation *each = wcs_1_0_operations; each->name; each++)
                WITHIN (xml, each->name)
                    WITHIN (xml, "DCPType")
                        WITHIN (xml, "HTTP")
                            WITHIN (xml, "Get")
                                xml_leaf(xml, ELEMENT("OnlineResource", "xlink:href", link), NULL);
        WITHIN (xml, "Exception")
            xml_leaf(xml, ELEMENT("Format"), "application/vnd.ogc.se_xml");
    }
    WITHIN (xml, "ContentMetadata")
        WITHIN (xml, "CoverageOfferingBrief")
            write_brief(xml, &coverage);
    return true;
}

static void write_domain(struct xml *xml, const struct coverage *coverage) {
    int64_t cell_e8 = 10 * coverage->cell_e7;
    WITHIN (xml, "spatialDomain") {
        write_envelope(xml, "gml:Envelope", NATIVE_CRS, coverage);
        WITHIN (xml, "gml:RectifiedGrid", "dimension", "2", "srsName", NATIVE_CRS) {
            coverage_write_limits(xml, coverage);
            xml_leaf(xml, ELEMENT("gml:axisName"), "x");
            xml_leaf(xml, ELEMENT("gml:axisName"), "y");
            WITHIN (xml, "gml:origin")
                coverage_write_pair(xml, ELEMENT("gml:pos"),
                                    10 * coverage->axes[0].low_e7 + cell_e8 / 2,
                                    10 * coverage->axes[1].high_e7 - cell_e8 / 2);
            coverage_write_pair(xml, ELEMENT("gml:offsetVector"), cell_e8, 0);
            coverage_write_pair(xml, ELEMENT("gml:offsetVector"), 0, -cell_e8);
        }
    }
    if (coverage->outline.first_ms == TIME_NONE)
        return;
    WITHIN (xml, "temporalDomain")
        WITHIN (xml, "timePeriod") {
            xml_leaf(xml, ELEMENT("beginPosition"), TIME_STRING(coverage->outline.first_ms));
            xml_leaf(xml, ELEMENT("endPosition"), TIME_STRING(coverage->outline.last_ms));
        }
}

static void write_measures(struct xml *xml, const struct heat_outline *outline) {
    write_names(xml, "measure", "What a cell's weight counts");
    WITHIN (xml, "values") {
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            if (outline->measures >> measure & 1 &&
                (outline->has_records || measure != MEASURE_TARGETS))
                xml_leaf(xml, ELEMENT("singleValue"), measure_names[measure]);
        xml_leaf(xml, ELEMENT("default"), measure_names[outline->usual]);
    }
}

static bool open_named(struct ows_call *call, const char *names, struct coverage *coverage) {
    return (!names || coverage_check_names(call, names, "CoverageNotDefined", "coverage")) &&
           coverage_open(call, coverage);
}

static bool describe_coverage(struct ows_call *call) {
    struct coverage coverage;
    if (!open_named(call, ows_take(call, "coverage"), &coverage))
        return false;
    g_autoptr(owned_xml) xml = start_document(call, "CoverageDescription");
    xml_open(xml, ELEMENT("CoverageOffering"));
    write_brief(xml, &coverage);
    WITHIN (xml, "domainSet")
        write_domain(xml, &coverage);
    WITHIN (xml, "rangeSet")
        WITHIN (xml, "RangeSet") {
            write_names(xml, "weight", "weight");
            WITHIN (xml, "axisDescription")
                WITHIN (xml, "AxisDescription")
                    write_measures(xml, &coverage.outline);
            WITHIN (xml, "nullValues")
                xml_leaf(xml, ELEMENT("singleValue"), "0");
        }
    WITHIN (xml, "supportedCRSs") {
        xml_leaf(xml, ELEMENT("requestResponseCRSs"), NATIVE_CRS);
        xml_leaf(xml, ELEMENT("nativeCRSs"), NATIVE_CRS);
    }
    WITHIN (xml, "supportedFormats", "nativeFormat", FORMAT)
        xml_leaf(xml, ELEMENT("formats"), FORMAT);
    WITHIN (xml, "supportedInterpolations", "default", "none")
        xml_leaf(xml, ELEMENT("interpolationMethod"), "none");
    return true;
}

static bool take_box(struct ows_call *call, const struct coverage *coverage,
                     struct wanted_axis wanted[2]) {
    const char *text = ows_take(call, "bbox"), *rest;
    const struct native_axis *axes = coverage->axes;
    double edges[] = {(double)axes[0].low_e7 / DEGREE_E7, (double)axes[1].low_e7 / DEGREE_E7,
                      (double)axes[0].high_e7 / DEGREE_E7, (double)axes[1].high_e7 / DEGREE_E7};
    if (text &&
        (numbers_parse(text, edges, G_N_ELEMENTS(edges), &rest) < G_N_ELEMENTS(edges) || *rest))
        return ows_fail(call, NULL, "bbox", "bbox must be west, south, east and north");
    wanted[0] = (struct wanted_axis){edges[0], edges[2] + (edges[2] < edges[0] ? 360 : 0)};
    wanted[1] = (struct wanted_axis){edges[1], edges[3]};
    return true;
}

/* A resolution is met as nearly as a whole number of cells allows. */
static bool take_size(struct ows_call *call, const char *size_name, const char *resolution_name,
                      struct wanted_axis *wanted) {
    int64_t cells = 0;
    double degrees;
    if (!ows_take_integer(call, size_name, 1, LIMIT_GRID_SIDE, &cells))
        return false;
    const char *resolution = cells ? NULL : ows_take(call, resolution_name);
    if (resolution && (!coverage_read_number(resolution, &degrees) || degrees == 0))
        return ows_fail(call, NULL, resolution_name, "%s must be a number of degrees",
                        resolution_name);
    wanted->cells =
        resolution ? fmax(round((wanted->high - wanted->low) / fabs(degrees)), 1) : (double)cells;
    return true;
}

static bool get_coverage(struct ows_call *call) {
    struct coverage coverage;
    struct wanted_axis wanted[2] = {WANTED_WHOLE, WANTED_WHOLE};
    const char *name, *interpolation = ows_take(call, "interpolation");
    ows_take(call, "exceptions");
    if (interpolation && strcmp(interpolation, "none") != 0)
        return ows_fail(call, NULL, "interpolation",
                        "nothing is interpolated: cells of any size are counted anew");
    return ows_require(call, "coverage", &name) && open_named(call, name, &coverage) &&
           coverage_check_format(call) && coverage_check_crs(call, "crs") &&
           coverage_check_crs(call, "response_crs") && take_box(call, &coverage, wanted) &&
           take_size(call, "width", "resx", &wanted[0]) &&
           take_size(call, "height", "resy", &wanted[1]) && coverage_send(call, &coverage, wanted);
}

const struct ows_operation wcs_1_0_operations[] = {
    {"GetCapabilities", get_capabilities},
    {"DescribeCoverage", describe_coverage},
    {"GetCoverage", get_coverage},
    {0},
};
