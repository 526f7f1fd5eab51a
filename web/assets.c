#include "web/assets.h"

#define EMBED(symbol, file)                                                                        \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" DASHBOARD_FOLDER "/" file              \
            "\"\n" #symbol "_end:\n.popsection");                                                  \
    extern const char symbol[] __attribute__((visibility("hidden")));                              \
    extern const char symbol##_end[] __attribute__((visibility("hidden")));
#define EMBED_BOTH(symbol, file) EMBED(symbol, file) EMBED(symbol##_gzip, file ".gz")
#define BOTH(symbol)                                                                               \
    {                                                                                              \
        {symbol, symbol##_end}, {                                                                  \
            symbol##_gzip, symbol##_gzip_end                                                       \
        }                                                                                          \
    }

EMBED_BOTH(embedded_page, "index.html")
EMBED_BOTH(embedded_script, "app.js")
EMBED_BOTH(embedded_style, "app.css")
EMBED_BOTH(embedded_map, "basemap.json")
EMBED_BOTH(embedded_icon, "icon.svg")

static const struct asset {
    const char *path, *content_type;
    struct {
        const char *start, *end;
    } plain_then_gzip[2];
} assets[] = {
    {"/", "text/html; charset=utf-8", BOTH(embedded_page)},
    {"/app.js", "text/javascript; charset=utf-8", BOTH(embedded_script)},
    {"/app.css", "text/css; charset=utf-8", BOTH(embedded_style)},
    {"/basemap.json", "application/json", BOTH(embedded_map)},
    {"/icon.svg", "image/svg+xml", BOTH(embedded_icon)},
};

static const struct asset *find(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++)
        if (strcmp(assets[i].path, path) == 0)
            return &assets[i];
    return NULL;
}

bool asset_exists(const char *path) {
    return find(path) != NULL;
}

void asset_handle(const struct request *request, struct response *response) {
    const struct asset *asset = find(request->path);
    response->content_type = asset->content_type;
    response->is_gzipped = request->accepts_gzip;
    response->fixed_body = text_between(asset->plain_then_gzip[request->accepts_gzip].start,
                                        asset->plain_then_gzip[request->accepts_gzip].end);
}
