#include "web/answers.h"

#include "core/names.h"
#include "layers/report_fields.h"
#include "questions/question.h"
#include "spouts/history.h"
#include "topology/chain.h"
#include "web/slices.h"

struct parameters {
    struct asking asking;
    const struct request *request;
    GPtrArray *held;
    bool is_picture;
    max_align_t own[]; /* The question's. */
};

struct answer {
    struct option_spec table[5];
    struct parameters *parameters;
    struct topology *topology;
    struct chain *chain;
};

static bool add_history(const struct asking *asking, struct topology *topology,
                        struct selection selection, bool keeps_order, struct node *bolt,
                        struct error *error) {
    struct node *spout = topology_add(topology, "history", &history_spout);
    (void)keeps_order, (void)error;
    *(struct history_spout_config *)spout->config =
        (struct history_spout_config){asking->context, selection};
    topology_connect(topology, spout, bolt);
    return true;
}

static bool parse_picture_format(const char *text, void *is_picture, struct error *error) {
    int index;
    bool is_known = choice_find((const char *[]){"csv", "png", NULL}, text, &index, error);
    *(bool *)is_picture = index == 1;
    return is_known;
}

#define AT(member) offsetof(struct parameters, member)

static void make_table(struct answer *answer, const struct question *question) {
    struct option_spec *table = answer->table;
    *table++ = (struct option_spec){"own", OPTION_GROUP, AT(own), .group = question->options};
    *table++ = (struct option_spec){"selection", OPTION_GROUP, AT(asking.selection),
                                    .group = selection_option_table};
    if (question->writes_grid) {
        *table = (struct option_spec){"format", OPTION_CUSTOM, AT(is_picture),
                                      .parse = parse_picture_format};
    } else {
        *table++ = (struct option_spec){"format", OPTION_CHOICE, AT(asking.output.format),
                                        .choices = record_format_names};
        *table = (struct option_spec){"count", OPTION_FLAG, AT(asking.output.counts)};
    }
}

static const char *content_type_of(const struct parameters *parameters) {
    static const char *const types[] = {"text/csv; charset=utf-8", "text/csv; charset=utf-8",
                                        "application/x-ndjson", "application/geo+json",
                                        "application/octet-stream"};
    return parameters->is_picture             ? "image/png"
           : parameters->asking.output.counts ? "text/plain"
                                              : types[parameters->asking.output.format];
}

/* A field that only live targets have so far is null in history. */
static bool names_known_fields(const struct server *server, const char *cql) {
    struct filter *filter = cql ? filter_parse(text_of(cql), &(struct error){0}) : NULL;
    bool is_known = filter && shelf_knows_fields(server->shelf, filter);
    filter_free(filter);
    return is_known;
}

static bool start(struct answer *answer, const struct question *question,
                  enum record_format usual_format, const struct request *request,
                  struct response *response, struct error *error) {
    struct parameters *parameters = answer->parameters;
    parameters->request = request;
    parameters->asking =
        (struct asking){.output = {.format = (int)usual_format, .buffer = response->body},
                        .parallelism = 1,
                        .is_indexed = true,
                        .can_read_twice = true,
                        .add_inputs = add_history,
                        .context = request->server->history_folder};
    if (!request_parse(request, answer->table, parameters, error))
        return false;
    struct selection *selection = &parameters->asking.selection;
    selection->trusts_names = names_known_fields(request->server, selection->filter);
    parameters->asking.output.path = parameters->is_picture ? "answer.png" : "-";
    response->content_type = content_type_of(parameters);
    return question->build(parameters->own, &parameters->asking, answer->topology, error) &&
           (answer->chain = chain_open(answer->topology, error));
}

static enum step step_chain(void *state, GString *body, struct error *error) {
    (void)body;
    return chain_step(((struct answer *)state)->chain, error);
}

static void free_answer(void *state) {
    struct answer *answer = state;
    chain_close(answer->chain);
    topology_free(answer->topology);
    options_clear(answer->table, answer->parameters);
    g_clear_pointer(&answer->parameters->held, g_ptr_array_unref);
    g_free(answer->parameters);
    g_free(answer);
}

static const struct question *find_question(const char *name, struct error *error) {
    g_autoptr(GPtrArray) names = names_new();
    int index;
    for (const struct question *const *question = questions; *question; question++)
        g_ptr_array_add(names, (void *)(*question)->name);
    return choice_find((void *)names->pdata, name, &index, error) ||
                   error_prefix(error, "the question")
               ? questions[index]
               : NULL;
}

void answers_handle(const struct request *request, struct response *response) {
    struct error error;
    const struct question *question = find_question(request->name, &error);
    if (question)
        answers_ask(question, RECORDS_AUTO, request, response);
    else
        response_fail(response, HTTP_STATUS_NOT_FOUND, error.message);
}

const struct request *answers_request(const struct asking *asking) {
    return OWNER_OF(asking, struct parameters, asking)->request;
}

void answers_hold(const struct asking *asking, GPtrArray *array) {
    OWNER_OF(asking, struct parameters, asking)->held = array;
}

void answers_ask(const struct question *question, enum record_format usual_format,
                 const struct request *request, struct response *response) {
    struct server *server = request->server;
    struct error error;
    if (!server->history_folder) {
        response_fail(response, HTTP_STATUS_NOT_FOUND,
                      "this server has no history; start it with --data");
        return;
    }
    struct answer *answer = g_new(struct answer, 1);
    *answer =
        (struct answer){.parameters = g_malloc0(sizeof(struct parameters) + question->config_size),
                        .topology = topology_new()};
    make_table(answer, question);
    if (!slices_admit(server, response, (struct steps){answer, step_chain, free_answer}, &error) ||
        !start(answer, question, usual_format, request, response, &error))
        response_fail_by(response, &error);
}
