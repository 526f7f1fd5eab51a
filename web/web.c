#include "web/web.h"

#include "web/server.h"

#include <stdio.h>
#include <unistd.h>

/* The origin goes into a header, so it must be nothing but an origin. */
static bool parse_tile_url(const char *text, void *url, struct error *error) {
    *(const char **)url = g_intern_string(text);
    return g_regex_match_simple("^https?://[\\w.:\\[\\]-]+/\\S*\\{z\\}\\S*$", text,
                                G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0) ||
           error_set(error, ERROR_CONFIG,
                     "must be a template such as https://HOST/{z}/{x}/{y}.png");
}

#define AT(member) .offset = offsetof(struct web_options, member)

const struct option_spec web_option_table[] = {
    {"listen", OPTION_TEXT, AT(listen), .placeholder = "ADDRESS", .default_text = "127.0.0.1",
     .help = "The address to serve on."},
    {"port", OPTION_INTEGER, AT(port), .max = UINT16_MAX, .placeholder = "N",
     .default_text = "8080", .help = "The port to serve on; 0 picks a free one."},
    {"frame_rate", OPTION_INTEGER, AT(frame_rate), .min = 1, .max = 60, .placeholder = "N",
     .default_text = "20", .help = "The most frames that a viewer gets a second."},
    {"tile_url", OPTION_CUSTOM, AT(tile_url), .parse = parse_tile_url, .placeholder = "URL",
     .help = "A {z}/{x}/{y} template of map tiles, in place of the built-in base map."},
    {0},
};

static void announce(const struct topology *topology, const struct listener *listener) {
    g_autofree char *url = g_strdup_printf("http://%s:%d/", listener->host, listener->port);
    log_line("Serving on %s (Ctrl-C stops)", url);
    /* For scripts, unless it would get among the data. */
    bool is_free = !isatty(STDOUT_FILENO);
    EACH_NODE (node, topology)
        is_free &= !node->traits.writes_standard_output;
    if (is_free)
        (void)puts(url);
}

bool web_serve(struct topology *topology, const struct web_options *options, struct error *error) {
    struct server_setup setup = {.options = options};
    struct node *grid = topology_viewable_grid(topology);
    if (grid)
        grid->facts.is_viewed = true;
    if (!listener_open(&setup.listener, options->listen, (int)options->port, error))
        return false;
    announce(topology, &setup.listener);
    struct service service = {server_run, &setup, grid && !grid->facts.has_consumers};
    bool succeeded = supervise(topology, &service, error);
    close(setup.listener.descriptor);
    return succeeded;
}
