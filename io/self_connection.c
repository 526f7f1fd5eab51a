#include "io/self_connection.h"

#include <string.h>
#include <sys/socket.h>

bool self_connection_detect(int socket) {
    struct sockaddr_storage own, peer;
    socklen_t length = sizeof own;
    if (getsockname(socket, (struct sockaddr *)&own, &length) != 0 ||
        getpeername(socket, (struct sockaddr *)&peer, &length) != 0 ||
        memcmp(&own, &peer, length) != 0)
        return false;
    setsockopt(socket, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
    return true;
}
