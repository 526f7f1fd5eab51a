/* A message that a ROUTER has received, with the way back to its sender. */
#pragma once

#include "topology/transport.h"

/* One that has been passed on has a frame with its route before the body, and so does its reply. */
struct mail {
    zmq_msg_t sender, route, body;
};

void mail_init(struct mail *mail);
void mail_destroy(struct mail *mail);
void mail_move(struct mail *to, struct mail *from);
/* Moves it to a new one, for mail_free(). */
struct mail *mail_keep(struct mail *from);
void mail_free(void *mail);
bool mail_has_same_origin(struct mail *a, struct mail *b);
/* False if nothing is waiting. */
bool mail_receive(struct mail *mail, void *router);
void mail_reply(struct mail *mail, void *router, struct text reply);
