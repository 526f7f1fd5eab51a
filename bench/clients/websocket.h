/* Just enough of a WebSocket client to watch /live on loopback, cheap enough that thousands can
 * share a machine with the server. One thread. Any failure, or a close, ends the program. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct websocket {
    int socket;
    uint8_t *unfinished; /* The start of a message whose end has not arrived. */
    size_t unfinished_bytes;
};

struct message {
    const uint8_t *bytes;
    size_t length;
};

/* Returns once the server has accepted the upgrade. */
struct websocket websocket_open(int port);
void websocket_close(struct websocket *websocket);

/* At most 125 bytes. */
void websocket_send_text(const struct websocket *websocket, const char *text);

/* Reads once, waiting if need be, and passes on each binary message that is now whole. A message
 * lasts only for the call to `hear`. */
void websocket_receive(struct websocket *websocket,
                       void (*hear)(void *context, struct message message), void *context);
