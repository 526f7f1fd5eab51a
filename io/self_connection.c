#include "io/self_connection.h"

#include <string.h>
#include <sys/socket.h>

bool self_connection_detect(int socket) {
    struct sockaddr_storage own, peer;
    socklen_t own_length = sizeof own, peer_length = sizeof peer;
    if (getsockname(socket, (struct sockaddr *)&own, &own_length) != 0 ||
        getpeername(socket, (struct sockaddr *)&peer, &peer_length) != 0 ||
        own_length != peer_length || memcmp(&own, &peer, own_length) != 0)
        return false;
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    return true;
}
