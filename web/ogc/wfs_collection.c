/* The answer to GetFeature in GML: a collection, its count alone, or one feature; and to
 * GetPropertyValue. */
#include "core/time.h"
#include "web/ogc/gml_features.h"
#include "web/ogc/wfs.h"
#include "web/page_stream.h"

enum {
    MOST_LINK_BYTES = 8000 /* A longer address might be refused, by a proxy if not here. */
};

struct collection {
    const struct wfs_dialect *dialect;
    struct response *response;
    enum crs crs;
    bool is_lone, is_hits, is_of_values;
    uint64_t start, count;
    char **properties;
    const char *root; /* The element. */
    char *link, *schemas, *opening, *closing;
    struct gml_features *writer;
};

static void free_collection(void *state) {
    struct collection *collection = state;
    gml_features_free(collection->writer);
    g_strfreev(collection->properties);
    g_free(collection->link);
    g_free(collection->schemas);
    g_free(collection->opening);
    g_free(collection->closing);
    g_free(collection);
}

/* Only the start tag, with the namespaces; `more` is as ELEMENT(). */
static void open_root(const struct collection *collection, GString *body, const char *const *more) {
    const struct wfs_dialect *dialect = collection->dialect;
    g_autoptr(GString) document = g_string_new(NULL);
    struct xml *xml = xml_start(document);
    xml_open(xml, more);
    xml_add_attributes(xml, ELEMENT("xmlns", WFS_FEATURES_SPACE, "xmlns:wfs", dialect->wfs_space,
                                    "xmlns:gml", dialect->gml_space, "xmlns:xsi",
                                    "http://www.w3.org/2001/XMLSchema-instance",
                                    "xsi:schemaLocation", collection->schemas));
    xml_add_text(xml, text_of("\n"));
    xml_flush(xml);
    buffer_append(body, buffer_text(document));
    xml_finish(xml);
}

static char *link_to(const struct collection *collection, const struct page *page, uint64_t start) {
    if (collection->is_hits || collection->count == PAGE_ALL || collection->count == 0 ||
        !collection->link || strlen(collection->link) > MOST_LINK_BYTES)
        return NULL;
    return g_strdup_printf("%s&count=%" G_GUINT64_FORMAT "&startIndex=%" G_GUINT64_FORMAT
                           "&answer=%s",
                           collection->link, collection->count, start, page_token(page));
}

static void open_collection(const struct collection *collection, GString *body,
                            const struct page_progress *progress) {
    const struct page_facts *facts = &progress->facts;
    const char *now = TIME_STRING(clock_wall_ms());
    char total[DECIMAL_TEXT_BYTES + 1], count[DECIMAL_TEXT_BYTES + 1];
    *decimal_write(total, (int64_t)facts->total, 0) = '\0';
    *decimal_write(count, (int64_t)facts->count, 0) = '\0';
    if (!collection->dialect->is_second) {
        open_root(collection, body,
                  ELEMENT(collection->root, "timeStamp", now, "numberOfFeatures", count));
        return;
    }
    uint64_t start = collection->start, end = start + facts->count;
    g_autofree char *next = end < facts->total ? link_to(collection, progress->page, end) : NULL;
    g_autofree char *previous =
        start > 0 ? link_to(collection, progress->page, start - MIN(start, collection->count))
                  : NULL;
    open_root(collection, body,
              ELEMENT(collection->root, "timeStamp", now, "numberMatched", total, "numberReturned",
                      collection->is_hits ? "0" : count, "next", next, "previous", previous));
}

static bool start(void *state, GString *body, const struct page_progress *progress,
                  struct error *error) {
    struct collection *collection = state;
    collection->writer = gml_features_new(
        progress->facts.outline, (const char *const *)collection->properties,
        (struct gml_writer){collection->crs, collection->dialect->is_second}, error);
    if (collection->writer && collection->is_of_values)
        gml_features_rename_all(collection->writer, "wfs:member");
    if (collection->writer && !collection->is_lone)
        open_collection(collection, body, progress);
    return collection->writer != NULL;
}

static bool write_features(void *state, GString *body, const struct features *features,
                           struct error *error) {
    struct collection *collection = state;
    if (collection->is_of_values && !collection->properties) {
        for (size_t row = 0; row < features->batch->count; row++)
            g_string_append_printf(body, "<wfs:member>%.*s</wfs:member>",
                                   (int)features->ids[row].length, features->ids[row].bytes);
        return true;
    }
    if (collection->is_lone) {
        g_autofree char *id = g_strndup(features->ids->bytes, features->ids->length);
        open_root(collection, body, ELEMENT(collection->root, "gml:id", id));
    }
    return gml_features_write(collection->writer, body, features, collection->opening,
                              collection->closing, error);
}

static bool end(void *state, GString *body, const struct page_progress *progress,
                struct error *error) {
    const struct collection *collection = state;
    if (collection->is_lone && progress->written == 0) {
        collection->response->failure_status = HTTP_STATUS_NOT_FOUND;
        return error_set(error, ERROR_CONFIG, "there is no feature with that id");
    }
    g_string_append_printf(body, "</%s>\n", collection->root);
    return true;
}

bool wfs_start_gml(struct ows_call *call, const struct wfs_query *query,
                   const struct wfs_format *format) {
    static const struct page_format results = {start, write_features, end, free_collection};
    static const struct page_format hits = {start, NULL, end, free_collection};
    const struct wfs_dialect *dialect = query->is_hits ? wfs_dialect_of(call) : format->dialect;
    const char *type = query->page.layer->name;
    struct collection *collection = g_new(struct collection, 1);
    *collection = (struct collection){
        .dialect = dialect,
        .response = call->response,
        .crs = query->crs,
        .is_lone = query->is_lone && !query->is_hits,
        .is_hits = query->is_hits,
        .start = query->page.start,
        .count = query->page.count,
        .properties = g_strdupv((char **)query->properties),
        .is_of_values = query->is_of_values,
        .root = query->is_of_values                 ? "wfs:ValueCollection"
                : query->is_lone && !query->is_hits ? type
                                                    : "wfs:FeatureCollection",
        .link = g_strdup(query->link),
        .schemas = g_strdup_printf(
            "%s %s " WFS_FEATURES_SPACE
            " %sservice=WFS&version=%s&request=DescribeFeatureType&typeName=%s",
            dialect->wfs_space, dialect->wfs_schema, call->url, dialect->version, type),
    };
    if (!collection->is_lone && !collection->is_of_values) {
        const char *member = dialect->is_second ? "wfs:member" : "gml:featureMember";
        collection->opening = g_strdup_printf("<%s><%s gml:id=\"", member, type);
        collection->closing = g_strdup_printf("</%s></%s>\n", type, member);
    }
    struct page_request page = query->page;
    page.wants_total = !collection->is_lone;
    page.query.parts = query->is_hits ? 0 : PART_REPORT;
    page.query.wants_feature_ids = !query->is_hits;
    call->response->content_type = query->is_hits ? "text/xml" : dialect->gml_type;
    return page_stream_start(call->request, call->response, &page,
                             query->is_hits ? &hits : &results, collection, &call->error);
}
