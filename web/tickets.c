#include "web/tickets.h"

#include "core/time.h"
#include "web/server.h"

#include <inttypes.h>
#include <openssl/crypto.h>

enum {
    TICKET_LIFE_MS = 30 * SECOND_MS
};

/* Signed with the lesser token, so that a reader cannot try guesses at the other on it. */
static char *ticket_until(const struct access *access, int64_t expiry_ms) {
    const struct secret *key = access->read.is_set ? &access->read : &access->write;
    g_autofree char *expiry = g_strdup_printf("%" PRId64, expiry_ms);
    g_autofree char *signature =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, key->digest, sizeof key->digest, expiry, -1);
    return g_strconcat(expiry, ".", signature, NULL);
}

void ticket_handle(const struct request *request, struct response *response) {
    const struct access *access = request->server->access;
    /* An open server needs none, and anyone may ask it. */
    g_autofree char *ticket =
        access->reading_is_open ? NULL : ticket_until(access, clock_wall_ms() + TICKET_LIFE_MS);
    g_string_append_printf(response->body, "{\"ticket\":\"%s\"}", ticket ? ticket : "");
}

bool ticket_is_valid(const struct access *access, const char *ticket) {
    int64_t expiry_ms = ticket ? g_ascii_strtoll(ticket, NULL, 10) : 0;
    if (!ticket || expiry_ms < clock_wall_ms())
        return false;
    g_autofree char *genuine = ticket_until(access, expiry_ms);
    return strlen(ticket) == strlen(genuine) &&
           CRYPTO_memcmp(ticket, genuine, strlen(genuine)) == 0;
}
