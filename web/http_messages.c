/* What handlers do with requests and responses, as web/http.h declares it. */
#include <zlib.h>

#include "formats/document.h"
#include "web/http.h"
#include "web/query_string.h"

enum {
    LEAST_GZIP_BYTES = 1024,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* The 16 asks for gzip's wrapper. */
};

void response_fail(struct response *response, unsigned status, const char *message) {
    g_autoptr(cJSON) document = cJSON_CreateObject();
    cJSON_AddItemToObject(document, "error", document_message(message));
    response_end_stream(response);
    if (response->headers)
        g_string_free(response->headers, TRUE);
    *response = (struct response){status, "application/json", .body = response->body};
    document_print(g_string_truncate(response->body, 0), document);
}

void response_add_header(struct response *response, const char *name, const char *format, ...) {
    if (!response->headers)
        response->headers = g_string_new(NULL);
    g_string_append_printf(response->headers, "%s: ", name);
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(response->headers, format, arguments);
    va_end(arguments);
    g_string_append(response->headers, "\r\n");
}

unsigned response_status_for(const struct response *response, const struct error *error) {
    return response->failure_status           ? response->failure_status
           : error->kind == ERROR_CONFIG      ? HTTP_STATUS_BAD_REQUEST
           : error->kind == ERROR_UNAVAILABLE ? HTTP_STATUS_SERVICE_UNAVAILABLE
                                              : HTTP_STATUS_INTERNAL_SERVER_ERROR;
}

void response_fail_by(struct response *response, const struct error *error) {
    response_fail(response, response_status_for(response, error), error->message);
}

static bool set_parameter(const GArray *flat, const char *argument, void *config, bool *given,
                          struct error *error) {
    const struct option_spec *specs = (void *)flat->data;
    g_autofree char *name = g_strndup(argument, strcspn(argument, "="));
    const char *value = argument + strlen(name) + (argument[strlen(name)] == '=');
    int index;
    if (!option_find(flat, name, &index, error))
        return error_prefix(error, "unknown parameter \"%.60s\"", name);
    const struct option_spec *spec = &specs[index];
    if (given[index] && spec->type != OPTION_TEXTS)
        return error_set(error, ERROR_CONFIG, "the parameter %s is given twice", name);
    given[index] = true;
    if (spec->type == OPTION_TEXT)
        G_STRUCT_MEMBER(const char *, config, spec->offset) = value;
    else if (spec->type == OPTION_TEXTS)
        g_ptr_array_add(G_STRUCT_MEMBER(GPtrArray *, config, spec->offset), (void *)value);
    else if (!option_set(spec, config, spec->type == OPTION_FLAG && !*value ? "true" : value,
                         error))
        return error_prefix(error, "%s", name);
    return true;
}

bool request_parse(const struct request *request, const struct option_spec *table, void *config,
                   struct error *error) {
    g_autoptr(GArray) flat = options_flatten(table);
    g_autofree bool *given = g_new0(bool, flat->len + 1);
    options_init(table, config);
    for (guint i = 0; i < request->query->len; i++)
        if (!set_parameter(flat, request->query->pdata[i], config, given, error))
            return false;
    for (guint i = 0; i < flat->len; i++)
        if (g_array_index(flat, struct option_spec, i).required && !given[i])
            return error_set(error, ERROR_CONFIG, "the parameter %s is required",
                             g_array_index(flat, struct option_spec, i).name);
    return true;
}

char *request_link(const struct request *request, const char *path) {
    GString *url = g_string_new(request->root_url);
    g_string_append_c(g_string_append(url, path), '?');
    if (request->token)
        query_string_append(url, text_of("token"), request->token);
    return g_string_free(url, FALSE);
}

void response_gzip(struct response *response) {
    GString *plain = response->body;
    z_stream stream = {.next_in = (Bytef *)plain->str, .avail_in = (uInt)plain->len};
    if (plain->len < LEAST_GZIP_BYTES || plain->len > INT_MAX ||
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return;
    g_autofree char *packed = g_malloc(plain->len);
    stream.next_out = (Bytef *)packed;
    stream.avail_out = stream.avail_in;
    response->is_gzipped = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    if (response->is_gzipped)
        buffer_append(g_string_truncate(plain, 0), (struct text){packed, stream.total_out});
    deflateEnd(&stream);
}

void response_end_stream(struct response *response) {
    if (response->stream.state)
        response->stream.free(g_steal_pointer(&response->stream.state));
}
