#include "bench/clients/websocket.h"

#include "bench/clients/helper.h"

#include <arpa/inet.h>
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FINAL_TEXT = 0x81,
    FINAL_BINARY = 0x82,
    MASKED = 0x80,
    LONGEST_SHORT_LENGTH = 125,
    LENGTH_IN_TWO_BYTES = 126,
    MESSAGE_LIMIT_BYTES = 16 << 20,
};

static void send_whole(int socket, const void *bytes, size_t length) {
    if (send(socket, bytes, length, MSG_NOSIGNAL) != (ssize_t)length)
        err(1, "cannot write to the server");
}

static size_t receive_some(int socket, void *bytes, size_t room) {
    ssize_t length = recv(socket, bytes, room, 0);
    if (length < 0)
        err(1, "cannot read from the server");
    if (length == 0)
        errx(1, "the server closed a WebSocket");
    return (size_t)length;
}

/* A byte at a time, so that the first message stays in the socket. */
static void await_upgrade(int socket) {
    static const char accepted[] = "HTTP/1.1 101";
    char response[1024] = "";
    for (size_t length = 0; length < sizeof response - 1 && !strstr(response, "\r\n\r\n");)
        length += receive_some(socket, response + length, 1);
    if (strncmp(response, accepted, strlen(accepted)) != 0)
        errx(1, "the server refused a WebSocket: %s", response);
}

struct websocket websocket_open(int port) {
    static const char request[] = "GET /live HTTP/1.1\r\n"
                                  "Host: 127.0.0.1\r\n"
                                  "Connection: Upgrade\r\n"
                                  "Upgrade: websocket\r\n"
                                  "Sec-WebSocket-Version: 13\r\n"
                                  "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n";
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int connection = socket(AF_INET, SOCK_STREAM, 0);
    if (connection < 0 || connect(connection, (struct sockaddr *)&address, sizeof address) != 0)
        err(1, "cannot connect to port %d", port);
    send_whole(connection, request, strlen(request));
    await_upgrade(connection);
    return (struct websocket){.socket = connection};
}

void websocket_close(struct websocket *websocket) {
    close(websocket->socket);
    free(websocket->unfinished);
}

void websocket_send_text(const struct websocket *websocket, const char *text) {
    size_t length = strlen(text);
    if (length > LONGEST_SHORT_LENGTH)
        errx(2, "too long to send: %s", text);
    /* A mask of zeros leaves the text as it is. */
    uint8_t header[6] = {FINAL_TEXT, MASKED | length}, whole[sizeof header + LONGEST_SHORT_LENGTH];
    uint8_t *end = mempcpy(mempcpy(whole, header, sizeof header), text, length);
    send_whole(websocket->socket, whole, end - whole);
}

/* False unless a whole message starts at `start`. */
static bool find_message(const uint8_t *start, size_t available, struct message *message) {
    if (available < 2)
        return false;
    size_t length = start[1];
    size_t header_bytes = length <= LONGEST_SHORT_LENGTH  ? 2
                          : length == LENGTH_IN_TWO_BYTES ? 4
                                                          : 10;
    if (available < header_bytes)
        return false;
    for (size_t i = 2; i < header_bytes; i++)
        length = (i == 2 ? 0 : length << 8) | start[i];
    if (length > MESSAGE_LIMIT_BYTES)
        errx(1, "the server sent a message of %zu bytes", length);
    *message = (struct message){start + header_bytes, length};
    return available - header_bytes >= length;
}

void websocket_receive(struct websocket *websocket,
                       void (*hear)(void *context, struct message message), void *context) {
    /* One buffer for every connection stays in the processor's cache. */
    static uint8_t buffer[2 * MESSAGE_LIMIT_BYTES];
    uint8_t *end = buffer;
    if (websocket->unfinished)
        end = mempcpy(buffer, websocket->unfinished, websocket->unfinished_bytes);
    end += receive_some(websocket->socket, end, buffer + sizeof buffer - end);

    const uint8_t *at = buffer;
    for (struct message message; find_message(at, end - at, &message);
         at = message.bytes + message.length) {
        if (*at == FINAL_BINARY)
            hear(context, message);
        else if (*at != FINAL_TEXT)
            errx(1, "the server sent a close, a ping or a fragment (0x%02x)", *at);
    }
    size_t rest_bytes = end - at;
    free(websocket->unfinished);
    websocket->unfinished_bytes = rest_bytes;
    websocket->unfinished =
        rest_bytes > 0 ? memcpy(allocate_zeroed(rest_bytes, 1), at, rest_bytes) : NULL;
}
