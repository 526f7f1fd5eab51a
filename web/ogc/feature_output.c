#include "web/ogc/feature_output.h"

#include "core/time.h"
#include "formats/document.h"
#include "web/ogc/feature_text.h"

struct download {
    const struct request *request;
    struct response *response;
    struct page_request wanted;
    struct feature_output output;
    struct feature_text *text;
};

static bool start(void *state, GString *body, const struct page_progress *progress,
                  struct error *error) {
    struct download *download = state;
    download->text = feature_text_new(progress->facts.outline, download->output.properties, error);
    if (!download->text)
        return false;
    if (download->output.format == FEATURES_GEOJSON_FOUND && progress->facts.total > 1)
        download->output.format = FEATURES_GEOJSON;
    if (download->output.format == FEATURES_CSV)
        feature_text_start_csv(download->text, body);
    if (download->output.format != FEATURES_GEOJSON)
        return true;
    g_string_append(body, "{\"type\":\"FeatureCollection\",");
    if (download->wanted.wants_total)
        g_string_append_printf(body, "\"numberMatched\":%" G_GUINT64_FORMAT ",",
                               progress->facts.total);
    g_string_append(body, "\"features\":[");
    return true;
}

static bool write_batch(void *state, GString *body, const struct features *features,
                        struct error *error) {
    struct download *download = state;
    (void)error;
    if (download->output.format == FEATURES_CSV)
        feature_text_write_csv(download->text, body, features);
    else
        feature_text_write_geojson(download->text, body, features);
    if (download->output.format == FEATURES_GEOJSON_FOUND)
        g_string_truncate(body, body->len - 1); /* Its links are to come. */
    return true;
}

static bool end(void *state, GString *body, const struct page_progress *progress,
                struct error *error) {
    struct download *download = state;
    if (download->output.format == FEATURES_CSV)
        return true;
    if (download->output.format == FEATURES_GEOJSON) {
        g_string_append_printf(body,
                               "\n],\"numberReturned\":%" G_GUINT64_FORMAT ",\"timeStamp\":\"%s\"",
                               progress->written, TIME_STRING(clock_wall_ms()));
    } else if (progress->written == 0) {
        download->response->failure_status = HTTP_STATUS_NOT_FOUND;
        return error_set(error, ERROR_CONFIG, "the layer %s has no such feature",
                         download->wanted.layer->name);
    }
    if (download->output.make_links) {
        g_autoptr(cJSON) links =
            download->output.make_links(download->request, &download->wanted, progress);
        document_print(g_string_append(body, ",\"links\":"), links);
    }
    g_string_append(body, "}\n");
    return true;
}

static void free_download(void *state) {
    struct download *download = state;
    feature_text_free(download->text);
    g_strfreev((char **)download->output.properties);
    g_free(download);
}

bool feature_output_start(const struct request *request, struct response *response,
                          const struct page_request *wanted, const struct feature_output *output,
                          struct error *error) {
    static const struct page_format format = {start, write_batch, end, free_download};
    struct download *download = g_new(struct download, 1);
    *download = (struct download){request, response, *wanted, *output};
    download->output.properties = (void *)g_strdupv((char **)output->properties);
    download->wanted.wants_total |= output->format == FEATURES_GEOJSON_FOUND;
    download->wanted.query.parts = PART_REPORT;
    download->wanted.query.wants_feature_ids = output->format != FEATURES_CSV;
    response->content_type =
        output->format == FEATURES_CSV ? "text/csv; charset=utf-8" : "application/geo+json";
    return page_stream_start(request, response, &download->wanted, &format, download, error);
}
