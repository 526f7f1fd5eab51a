#include "web/ogc/exception_report.h"

#include "formats/xml.h"

void exception_report(struct response *response, enum report_style style, const char *code,
                      const char *locator, const struct error *error) {
    static const struct {
        const char *space, *version, *content_type;
    } forms[] = {
        [REPORT_OWS_1_0] = {"http://www.opengis.net/ows", "1.0.0", "text/xml"},
        [REPORT_OWS_1_1] = {"http://www.opengis.net/ows/1.1", "2.0.0", "text/xml"},
        [REPORT_WPS_1_0] = {"http://www.opengis.net/ows/1.1", "1.0.0", "text/xml"},
        [REPORT_OWS_2_0] = {"http://www.opengis.net/ows/2.0", "2.0.0", "text/xml"},
        [REPORT_WMS_1_1] = {NULL, "1.1.1", "application/vnd.ogc.se_xml"},
        [REPORT_WMS_1_3] = {"http://www.opengis.net/ogc", "1.3.0", "text/xml"},
        [REPORT_WCS_1_0] = {"http://www.opengis.net/ogc", "1.2.0", "application/vnd.ogc.se_xml"},
    };
    response_fail_by(response, error);
    if (g_strcmp0(code, "NotFound") == 0)
        response->status = HTTP_STATUS_NOT_FOUND;
    response->content_type = forms[style].content_type;
    code = code ? code : error->kind == ERROR_CONFIG ? "InvalidParameterValue" : "NoApplicableCode";
    locator = *locator ? locator : NULL;
    g_autoptr(owned_xml) xml = xml_start(g_string_truncate(response->body, 0));
    if (style > REPORT_OWS_2_0) {
        xml_open(xml, ELEMENT("ServiceExceptionReport", "xmlns", forms[style].space, "version",
                              forms[style].version));
        xml_leaf(xml, ELEMENT("ServiceException", "code", code, "locator", locator),
                 error->message);
        return;
    }
    xml_open(xml, ELEMENT("ows:ExceptionReport", "xmlns:ows", forms[style].space, "version",
                          forms[style].version));
    xml_open(xml, ELEMENT("ows:Exception", "exceptionCode", code, "locator", locator));
    xml_leaf(xml, ELEMENT("ows:ExceptionText"), error->message);
}
