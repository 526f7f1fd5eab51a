#include "topology/mail.h"

void mail_init(struct mail *mail) {
    zmq_msg_init(&mail->sender);
    zmq_msg_init(&mail->route);
    zmq_msg_init(&mail->body);
}

void mail_destroy(struct mail *mail) {
    zmq_msg_close(&mail->sender);
    zmq_msg_close(&mail->route);
    zmq_msg_close(&mail->body);
}

void mail_move(struct mail *to, struct mail *from) {
    zmq_msg_move(&to->sender, &from->sender);
    zmq_msg_move(&to->route, &from->route);
    zmq_msg_move(&to->body, &from->body);
}

struct mail *mail_keep(struct mail *from) {
    struct mail *kept = g_new(struct mail, 1);
    mail_init(kept);
    mail_move(kept, from);
    return kept;
}

void mail_free(void *mail) {
    mail_destroy(mail);
    g_free(mail);
}

bool mail_has_same_origin(struct mail *a, struct mail *b) {
    return text_equal(message_text(&a->sender), message_text(&b->sender)) &&
           text_equal(message_text(&a->route), message_text(&b->route));
}

bool mail_receive(struct mail *mail, void *router) {
    if (!transport_receive(router, &mail->sender, ZMQ_DONTWAIT) ||
        !transport_receive(router, &mail->body, 0))
        return false;
    zmq_msg_close(&mail->route);
    zmq_msg_init(&mail->route);
    return !zmq_msg_more(&mail->body) || (zmq_msg_move(&mail->route, &mail->body) == 0 &&
                                          transport_receive(router, &mail->body, 0));
}

void mail_reply(struct mail *mail, void *router, struct text reply) {
    transport_send_bytes(router, message_text(&mail->sender), ZMQ_SNDMORE);
    if (zmq_msg_size(&mail->route) > 0)
        transport_send_bytes(router, message_text(&mail->route), ZMQ_SNDMORE);
    transport_send_bytes(router, reply, 0);
}
