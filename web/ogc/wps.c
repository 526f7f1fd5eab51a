/* WPS 1.0: what there is, and what it takes. */
#include "web/ogc/wps.h"

#include "layers/shelf.h"
#include "web/ogc/results.h"

void wps_write_names(struct xml *xml, const char *name, const char *summary) {
    xml_leaf(xml, ELEMENT("ows:Identifier"), name);
    xml_leaf(xml, ELEMENT("ows:Title"), name);
    if (summary)
        xml_leaf(xml, ELEMENT("ows:Abstract"), summary);
}

bool wps_find_process(struct ows_call *call, const char *name, const struct question **process) {
    return (*process = process_find(name)) ||
           ows_fail(call, "InvalidParameterValue", "Identifier",
                    "there is no process \"%.60s\"; GetCapabilities lists them", name);
}

static bool get_capabilities(struct ows_call *call) {
    g_autoptr(owned_xml) xml = ows_respond(call, "text/xml");
    xml_open(xml, ELEMENT(WPS_ROOT("wps:Capabilities")));
    ows_write_identity(xml, call);
    WITHIN (xml, "ows:OperationsMetadata")
        for (const struct ows_operation *each = call->version->operations;
             each->handle != results_get; each++)
            WITHIN (xml, "ows:Operation", "name", each->name)
                ows_write_address(xml, call, each);
    WITHIN (xml, "wps:ProcessOfferings")
        for (size_t i = 0; process_at(i); i++)
            WITHIN (xml, "wps:Process", "wps:processVersion", UPDRAFT_VERSION)
                wps_write_names(xml, process_at(i)->name, process_at(i)->summary);
    WITHIN (xml, "wps:Languages") {
        WITHIN (xml, "wps:Default")
            xml_leaf(xml, ELEMENT("ows:Language"), "en");
        WITHIN (xml, "wps:Supported")
            xml_leaf(xml, ELEMENT("ows:Language"), "en");
    }
    return true;
}

static void write_format(struct xml *xml, const char *type) {
    WITHIN (xml, "Format")
        xml_leaf(xml, ELEMENT("MimeType"), type);
}

static void write_formats(struct xml *xml, const char *element, const char *const *types) {
    WITHIN (xml, element) {
        WITHIN (xml, "Default")
            write_format(xml, types[0]);
        WITHIN (xml, "Supported")
            for (; *types; types++)
                write_format(xml, *types);
    }
}

static void write_allowed(struct xml *xml, const struct option_spec *input,
                          const struct shelf *shelf) {
    for (const char *const *choice = input->choices; choice && *choice; choice++)
        xml_leaf(xml, ELEMENT("ows:Value"), *choice);
    for (const struct layer *const *layer = shelf_layers(shelf); input_is_layer(input) && *layer;
         layer++)
        xml_leaf(xml, ELEMENT("ows:Value"), (*layer)->name);
    if (input->max <= input->min)
        return;
    g_autofree char *least = g_strdup_printf("%" G_GINT64_FORMAT, input->min),
                    *most = g_strdup_printf("%" G_GINT64_FORMAT, input->max);
    WITHIN (xml, "ows:Range") {
        xml_leaf(xml, ELEMENT("ows:MinimumValue"), least);
        xml_leaf(xml, ELEMENT("ows:MaximumValue"), most);
    }
}

static void write_literal(struct xml *xml, const struct option_spec *input,
                          const struct shelf *shelf) {
    const char *type = input->type == OPTION_FLAG      ? "boolean"
                       : input->type == OPTION_INTEGER ? "integer"
                       : input->type == OPTION_REAL    ? "double"
                                                       : "string";
    const char *usual = input->type == OPTION_FLAG ? "false" : input->default_text;
    g_autofree char *reference = g_strconcat("http://www.w3.org/TR/xmlschema-2/#", type, NULL);
    xml_leaf(xml, ELEMENT("ows:DataType", "ows:reference", reference), type);
    if (input->choices || input->max > input->min ||
        (input_is_layer(input) && *shelf_layers(shelf)))
        WITHIN (xml, "ows:AllowedValues")
            write_allowed(xml, input, shelf);
    else
        xml_leaf(xml, ELEMENT("ows:AnyValue"), NULL);
    if (usual)
        xml_leaf(xml, ELEMENT("DefaultValue"), usual);
}

static void write_input(struct xml *xml, const struct option_spec *input,
                        const struct shelf *shelf) {
    bool has_form = input->placeholder && !input_is_geojson(input) && !input_is_layer(input);
    g_autofree char *help =
        has_form ? g_strconcat(input->placeholder, ": ", input->help, NULL) : g_strdup(input->help);
    WITHIN (xml, "Input", "minOccurs", input->required ? "1" : "0", "maxOccurs",
            input->type == OPTION_TEXTS ? "1000" : "1") {
        wps_write_names(xml, input->name, help);
        if (input_is_geojson(input))
            write_formats(xml, "ComplexData", ELEMENT(GEOJSON_TYPE, "application/json"));
        else
            WITHIN (xml, "LiteralData")
                write_literal(xml, input, shelf);
    }
}

static void write_description(struct xml *xml, const struct question *process,
                              const struct shelf *shelf) {
    g_autoptr(GArray) inputs = process_inputs(process);
    WITHIN (xml, "ProcessDescription", "wps:processVersion", UPDRAFT_VERSION, "storeSupported",
            "true", "statusSupported", "true") {
        wps_write_names(xml, process->name, process->summary);
        WITHIN (xml, "DataInputs")
            for (const struct option_spec *input = (void *)inputs->data; input->name; input++)
                write_input(xml, input, shelf);
        WITHIN (xml, "ProcessOutputs")
            WITHIN (xml, "Output") {
                wps_write_names(xml, WPS_OUTPUT, "What the command would write.");
                write_formats(xml, "ComplexOutput", process_types(process));
            }
    }
}

static bool describe_process(struct ows_call *call) {
    const char *list;
    const struct question *process;
    if (!ows_require(call, "Identifier", &list))
        return false;
    bool wants_all = g_ascii_strcasecmp(list, "all") == 0;
    g_auto(GStrv) names = g_strsplit(wants_all ? "" : list, ",", -1);
    for (char **name = names; *name; name++)
        if (!wps_find_process(call, *name, &process))
            return false;
    g_autoptr(owned_xml) xml = ows_respond(call, "text/xml");
    xml_open(xml, ELEMENT(WPS_ROOT("wps:ProcessDescriptions")));
    for (size_t i = 0; (process = process_at(i)); i++)
        if (wants_all || g_strv_contains((const char *const *)names, process->name))
            write_description(xml, process, call->request->server->shelf);
    return true;
}

/* The last is ours, and only for the links that Execute gives. */
static const struct ows_operation operations[] = {
    {"GetCapabilities", get_capabilities},
    {"DescribeProcess", describe_process},
    {"Execute", wps_execute, .takes_xml = true},
    {RESULTS_OPERATION, results_get},
    {0},
};

static const struct ows_version versions[] = {
    {"1.0.0", REPORT_WPS_1_0, operations},
    {0},
};

const struct ows_service wps_service = {"WPS", versions};
