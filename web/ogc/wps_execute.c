/* Runs a process. A raw result streams; one for a document is gathered first, since the document
 * must start by saying that all went well. */
#include "core/time.h"
#include "web/ogc/results.h"
#include "web/ogc/wps.h"
#include "web/slices.h"

struct execute_job {
    struct execute_request wanted;
    struct execution *execution;
    char *url;
    GString *result; /* NULL if it is raw. */
};

static const char *type_of(const struct execute_request *wanted) {
    return process_types(wanted->process)[wanted->type];
}

/* For a response's header, where CSV would otherwise not be taken for UTF-8. */
static const char *content_type_of(const struct execute_request *wanted) {
    return strcmp(type_of(wanted), "text/csv") == 0 ? "text/csv; charset=utf-8" : type_of(wanted);
}

static void write_lineage(struct xml *xml, const struct execute_request *wanted) {
    for (guint i = 0; i < wanted->inputs->len; i++) {
        g_auto(GStrv) input = g_strsplit(wanted->inputs->pdata[i], "=", 2);
        const char *value = input[1] ? input[1] : "true";
        if (i == 0)
            xml_open(xml, ELEMENT("wps:DataInputs"));
        WITHIN (xml, "wps:Input") {
            wps_write_names(xml, input[0], NULL);
            WITHIN (xml, "wps:Data")
                xml_leaf(xml, ELEMENT(*value == '{' ? "wps:ComplexData" : "wps:LiteralData"),
                         value);
        }
        if (i + 1 == wanted->inputs->len)
            xml_close(xml);
    }
    WITHIN (xml, "wps:OutputDefinitions")
        WITHIN (xml, "wps:Output", "mimeType", type_of(wanted), "asReference",
                wanted->wants_reference ? "true" : "false")
            wps_write_names(xml, WPS_OUTPUT, NULL);
}

static void write_result(struct xml *xml, const struct execute_job *job) {
    const char *type = type_of(&job->wanted);
    if (job->wanted.wants_reference) {
        g_autofree char *link = results_new_link(job->url);
        results_keep(link, content_type_of(&job->wanted), buffer_text(job->result));
        xml_leaf(xml, ELEMENT("wps:Reference", "href", link, "mimeType", type), NULL);
        return;
    }
    g_autofree char *encoded = g_str_has_prefix(type, "image/")
                                   ? g_base64_encode((guchar *)job->result->str, job->result->len)
                                   : NULL;
    WITHIN (xml, "wps:Data")
        WITHIN (xml, "wps:ComplexData", "mimeType", type, "encoding", encoded ? "base64" : NULL)
            xml_add_text(xml, encoded ? text_of(encoded) : buffer_text(job->result));
}

static void write_document(GString *out, const struct execute_job *job, const char *own_link) {
    const struct question *process = job->wanted.process;
    g_autofree char *service = g_strconcat(job->url, "service=WPS&request=GetCapabilities", NULL);
    const char *now = TIME_STRING(clock_wall_ms());
    g_autoptr(owned_xml) xml = xml_start(out);
    xml_open(xml, ELEMENT(WPS_ROOT("wps:ExecuteResponse"), "serviceInstance", service,
                          "statusLocation", own_link));
    WITHIN (xml, "wps:Process", "wps:processVersion", UPDRAFT_VERSION)
        wps_write_names(xml, process->name, process->summary);
    WITHIN (xml, "wps:Status", "creationTime", now)
        xml_leaf(xml, ELEMENT("wps:ProcessSucceeded"), "Done.");
    if (job->wanted.wants_lineage)
        write_lineage(xml, &job->wanted);
    WITHIN (xml, "wps:ProcessOutputs")
        WITHIN (xml, "wps:Output") {
            wps_write_names(xml, WPS_OUTPUT, NULL);
            write_result(xml, job);
        }
}

static enum step take_step(void *state, GString *body, struct error *error) {
    struct execute_job *job = state;
    enum step step = execution_step(job->execution, error);
    if (!job->result || step == STEP_FAILED)
        return step;
    if (job->result->len > MOST_RESULT_BYTES) {
        error_set(error, ERROR_CONFIG,
                  "the result is over %d MiB; ask for it as RawDataOutput, which has no limit",
                  MOST_RESULT_BYTES >> 20);
        return STEP_FAILED;
    }
    if (step == STEP_FINISHED) {
        g_autofree char *link = job->wanted.is_stored ? results_new_link(job->url) : NULL;
        write_document(body, job, link);
        if (link)
            results_keep(link, "text/xml", buffer_text(body));
    }
    return step;
}

static void free_job(void *state) {
    struct execute_job *job = state;
    execution_free(job->execution);
    g_ptr_array_unref(job->wanted.inputs);
    if (job->result)
        g_string_free(job->result, TRUE);
    g_free(job->url);
    g_free(job);
}

bool wps_execute(struct ows_call *call) {
    struct response *response = call->response;
    struct execute_job *job = g_new(struct execute_job, 1);
    const struct execute_request *wanted = &job->wanted;
    *job = (struct execute_job){.url = g_strdup(call->url)};
    if (!execute_request_read(call, &job->wanted)) {
        free_job(job);
        return false;
    }
    job->result = wanted->is_raw ? NULL : g_string_new(NULL);
    response->content_type = wanted->is_raw ? content_type_of(wanted) : "text/xml";
    return slices_admit(call->request->server, response, (struct steps){job, take_step, free_job},
                        &call->error) &&
           (job->execution =
                execution_start(call->request, wanted->process, wanted->inputs, wanted->type,
                                wanted->is_raw ? response->body : job->result, &call->error));
}
