/* The address of a live feed. It is only parsed: nothing is looked up or opened. */
#include "io/feed_address.h"
#include "tests/fuzz/support.h"

static void check_address(const struct feed_address *address) {
    g_assert(feed_is_url(address->url) && *address->host);
    g_assert(address->port >= 0 && address->port <= UINT16_MAX);
    g_assert(address->kind != FEED_MQTT || *address->topic);
    /* A label shows neither credentials nor a query. */
    const char *authority = strstr(address->label, "://") + strlen("://");
    g_assert(text_is_utf8(text_of(address->label)));
    g_assert(!memchr(authority, '@', strcspn(authority, "/#")));
    g_assert(!memchr(authority, '?', strcspn(authority, "#")));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    g_autofree char *text = g_strndup((const char *)bytes, length);
    struct feed_address address;
    struct error error = {0};
    if (feed_address_parse(text, &address, &error))
        check_address(&address);
    else
        g_assert(error.kind != ERROR_NONE);
    return 0;
}
