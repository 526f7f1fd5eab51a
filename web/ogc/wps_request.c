/* Reads Execute, as parameters or as a document. */
#include "web/ogc/wps.h"

static bool refuse_reference(struct ows_call *call, const char *name) {
    return ows_fail(call, "OptionNotSupported", name,
                    "%.60s must come with the request; no file or address is ever read", name);
}

static bool read_flag(struct ows_call *call, const char *name, const char *text, bool *flag) {
    *flag = text && (g_ascii_strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0);
    return *flag || !text || g_ascii_strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0 ||
           ows_fail(call, NULL, name, "%s must be true or false", name);
}

/* An attribute of an input. Those that only describe it are taken on trust. */
static bool check_attribute(struct ows_call *call, const char *input, const char *name,
                            const char *value) {
    static const char *const describing[] = {"mimetype", "schema", "datatype", NULL};
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (g_str_has_suffix(lower, "href"))
        return refuse_reference(call, input);
    return g_strv_contains(describing, lower) || !*value ||
           (strcmp(lower, "encoding") == 0 && g_ascii_strcasecmp(value, "utf-8") == 0) ||
           ows_fail(call, "OptionNotSupported", input, "%.60s cannot have %.20s \"%.60s\"", input,
                    name, value);
}

static void add_input(struct execute_request *wanted, const char *name, const char *value) {
    g_ptr_array_add(wanted->inputs, g_strconcat(name, "=", value, NULL));
}

static bool choose_output(struct ows_call *call, const char *name, const char *type,
                          const char *as_reference, struct execute_request *wanted) {
    /* A plus that was not escaped has become a space. */
    g_autofree char *bare = type && *type ? g_strdelimit(g_strdup(type), " ", '+') : NULL;
    if (strcmp(name, WPS_OUTPUT) != 0)
        return ows_fail(call, NULL, "Output", "the only output is " WPS_OUTPUT);
    if (bare && !choice_find(process_types(wanted->process), bare, &wanted->type, &call->error))
        return ows_fail(call, NULL, "mimeType", "mimeType %s", call->error.message);
    return read_flag(call, "asReference", as_reference, &wanted->wants_reference);
}

/* The separators may also be in values, which clients do not escape twice. So one counts only if a
 * name and an equals sign follow it. */
static GStrv split_attributes(const char *text) {
    return g_regex_split_simple(
        "@((?:xlink:)?href|mimeType|encoding|schema|uom|dataType|asReference)=", text,
        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool take_inputs(struct ows_call *call, struct execute_request *wanted) {
    const char *list = ows_take(call, "DataInputs");
    g_auto(GStrv) inputs = g_regex_split_simple(";(?=\\w+=|$)", list ? list : "", G_REGEX_RAW, 0);
    for (char **input = inputs; *input; input++) {
        if (!**input)
            continue;
        g_auto(GStrv) parts = split_attributes(*input);
        g_autofree char *name = g_strndup(parts[0], strcspn(parts[0], "="));
        for (char **part = parts + 1; part[0]; part += part[1] ? 2 : 1)
            if (!check_attribute(call, name, part[0], part[1] ? part[1] : ""))
                return false;
        g_ptr_array_add(wanted->inputs, g_strdup(parts[0]));
    }
    return true;
}

static bool take_output(struct ows_call *call, struct execute_request *wanted) {
    const char *raw = ows_take(call, "RawDataOutput"),
               *output = raw ? raw : ows_take(call, "ResponseDocument"), *type = NULL,
               *as_reference = NULL;
    wanted->is_raw = raw;
    if (!output)
        return true;
    g_auto(GStrv) parts = split_attributes(output);
    for (char **part = parts + 1; part[0] && part[1]; part += 2)
        if (g_ascii_strcasecmp(part[0], "mimeType") == 0)
            type = part[1];
        else if (g_ascii_strcasecmp(part[0], "asReference") == 0)
            as_reference = part[1];
    if (g_str_has_suffix(parts[0], "="))
        parts[0][strlen(parts[0]) - 1] = '\0';
    return choose_output(call, parts[0], type, as_reference, wanted);
}

/* The work is done before the answer is sent, so there is never a status to update. */
static bool read_form(struct ows_call *call, const xmlNode *form, struct execute_request *wanted) {
    static const char *const names[] = {"storeExecuteResponse", "lineage", "status"};
    bool *flags[] = {&wanted->is_stored, &wanted->wants_lineage, &(bool){false}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (!read_flag(call, names[i],
                       form ? xml_attribute_of(form, names[i]) : ows_take(call, names[i]),
                       flags[i]))
            return false;
    return true;
}

static bool take_parameters(struct ows_call *call, struct execute_request *wanted) {
    const char *name;
    ows_take(call, "language");
    return ows_require(call, "Identifier", &name) &&
           wps_find_process(call, name, &wanted->process) && take_inputs(call, wanted) &&
           take_output(call, wanted) && read_form(call, NULL, wanted) && ows_check_rest(call);
}

/* Empty if there is none. The caller frees it. */
static char *identifier_of(xmlNode *element) {
    xmlNode *identifier = xml_child(element, "Identifier");
    return identifier ? g_strstrip(xml_text_of(identifier)) : g_strdup("");
}

static bool read_input(struct ows_call *call, xmlNode *input, struct execute_request *wanted) {
    g_autofree char *name = identifier_of(input);
    xmlNode *data = xmlFirstElementChild(xml_child(input, "Data"));
    if (xml_child(input, "Reference"))
        return refuse_reference(call, name);
    if (!data || xmlFirstElementChild(data) || strchr(name, '='))
        return ows_fail(call, NULL, name,
                        "the input \"%.60s\" must be LiteralData, or ComplexData that is GeoJSON",
                        name);
    for (const xmlAttr *attribute = data->properties; attribute; attribute = attribute->next) {
        const char *key = (const char *)attribute->name, *value = xml_attribute_of(data, key);
        if (!check_attribute(call, name, key, value ? value : ""))
            return false;
    }
    g_autofree char *value = xml_text_of(data);
    add_input(wanted, name, value);
    return true;
}

static bool read_output(struct ows_call *call, xmlNode *output, struct execute_request *wanted) {
    g_autofree char *name = identifier_of(output);
    return choose_output(call, name, xml_attribute_of(output, "mimeType"),
                         xml_attribute_of(output, "asReference"), wanted);
}

static bool read_document(struct ows_call *call, struct execute_request *wanted) {
    g_autofree char *name = identifier_of(call->root);
    xmlNode *form = xmlFirstElementChild(xml_child(call->root, "ResponseForm"));
    if (!wps_find_process(call, name, &wanted->process))
        return false;
    EACH_ELEMENT (input, xml_child(call->root, "DataInputs"))
        if (!read_input(call, input, wanted))
            return false;
    if (!form)
        return true;
    if ((wanted->is_raw = xml_is(form, "RawDataOutput")))
        return read_output(call, form, wanted);
    if (xmlChildElementCount(form) > 1)
        return ows_fail(call, NULL, "Output", "there is one output, in one format at a time");
    return read_form(call, form, wanted) &&
           (!xmlFirstElementChild(form) || read_output(call, xmlFirstElementChild(form), wanted));
}

bool execute_request_read(struct ows_call *call, struct execute_request *wanted) {
    *wanted = (struct execute_request){.inputs = g_ptr_array_new_with_free_func(g_free)};
    return call->root ? read_document(call, wanted) : take_parameters(call, wanted);
}
