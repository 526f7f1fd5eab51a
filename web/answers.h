/* GET /api/history/NAME: runs a question's topology on the server's history. */
#pragma once

#include "questions/question.h"
#include "web/http.h"

/* Asks any question of the server's history. Its build() may look at the request. */
void answers_ask(const struct question *question, enum record_format usual_format,
                 const struct request *request, struct response *response);
const struct request *answers_request(const struct asking *asking);
/* Takes over one array, which then lasts as long as the topology. */
void answers_hold(const struct asking *asking, GPtrArray *array);

void answers_handle(const struct request *request, struct response *response);
