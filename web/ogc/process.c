#include "web/ogc/process.h"

#include "bolts/filter.h"
#include "formats/format.h"
#include "layers/shelf.h"
#include "layers/spout.h"
#include "questions/join.h"
#include "spouts/inline.h"
#include "topology/chain.h"
#include "web/http.h"

enum {
    MOST_RIGHT_FEATURES = 1000 * 1000,
    MOST_CELLS = 1 << 26,
};

/* One side's records. */
struct origin {
    const char *layer, *features;
    struct layer_view *view;
};

struct execution {
    struct server *server;
    GPtrArray *given;
    GArray *inputs;
    struct topology *topology;
    struct chain *chain;
    struct asking asking;
    struct origin sides[MOST_SIDES];
    max_align_t own[]; /* The question's configuration. */
};

const struct question *process_at(size_t index) {
    size_t count = 0;
    while (questions[count])
        count++;
    return index < count ? questions[index] : index == count ? &join_question : NULL;
}

const struct question *process_find(const char *name) {
    const struct question *process;
    for (size_t i = 0; (process = process_at(i)) && strcmp(process->name, name) != 0;)
        i++;
    return process;
}

#define AT(member) offsetof(struct execution, member)

static const struct option_spec source_inputs[] = {
    {"layer", OPTION_TEXT, AT(sides[SIDE_LEFT].layer), .placeholder = "LAYER",
     .help = "The layer to read. By default history, or without that the live targets."},
    {"features", OPTION_TEXT, AT(sides[SIDE_LEFT].features), .placeholder = "FILE",
     .help = "Records to read in place of a layer."},
    {"selection", OPTION_GROUP, AT(asking.selection), .group = selection_option_table},
    {0},
};

static const struct option_spec right_inputs[] = {
    {"right_layer", OPTION_TEXT, AT(sides[SIDE_RIGHT].layer), .placeholder = "LAYER",
     .help = "The right side."},
    {"right_features", OPTION_TEXT, AT(sides[SIDE_RIGHT].features), .placeholder = "FILE",
     .help = "The right side, in place of a layer."},
    {0},
};

/* These are about files, endless streams and the server's own memory. */
static const char *const command_options[] = {"right_format", "right_id", "right_time", "right_lon",
                                              "right_lat",    "lateness", "memory",     NULL};

GArray *process_inputs(const struct question *process) {
    const struct option_spec table[] = {
        {"source", OPTION_GROUP, .group = source_inputs},
        {"right", OPTION_GROUP, .group = process == &join_question ? right_inputs : NULL},
        {"own", OPTION_GROUP, AT(own), .group = process->options},
        {"count", process->writes_grid ? OPTION_END : OPTION_FLAG, AT(asking.output.counts),
         .help = "Give only the number of records."},
        {0},
    };
    GArray *inputs = options_flatten(table);
    for (guint i = inputs->len; i-- > 0;)
        if (g_strv_contains(command_options, g_array_index(inputs, struct option_spec, i).name))
            g_array_remove_index(inputs, i);
    return inputs;
}

/* What is read if neither a layer nor features are given. NULL if there is no such layer. */
static const struct layer *process_usual_layer(const struct shelf *shelf) {
    const struct layer *history = shelf_find(shelf, "history");
    return history ? history : shelf_find(shelf, "targets");
}

const char *const *process_types(const struct question *process) {
    static const char *const of_grids[] = {"text/csv", "image/tiff", "image/png", NULL},
                             *const of_records[] = {"text/csv", "application/x-ndjson",
                                                    GEOJSON_TYPE, "application/json", NULL};
    return process->writes_grid ? of_grids : of_records;
}

static void choose_output(struct records_bolt_config *output, const struct question *process,
                          int type) {
    static const char *const names[] = {"-", "result.tif", "result.png"};
    static const int formats[] = {RECORDS_CSV, RECORDS_JSONL, RECORDS_GEOJSON, RECORDS_GEOJSON};
    output->path = names[process->writes_grid ? type : 0];
    output->format = formats[type];
}

static const char **text_of_input(struct execution *execution, const struct option_spec *input) {
    return G_STRUCT_MEMBER_P(execution, input->offset);
}

/* The value stays the execution's. */
static const char *given_value(const struct execution *execution, const char *name) {
    for (guint i = 0; i < execution->given->len; i++) {
        const char *given = execution->given->pdata[i];
        if (g_str_has_prefix(given, name) && given[strlen(name)] == '=')
            return given + strlen(name) + 1;
    }
    return NULL;
}

/* Where a question expects a file's name, it gets that of the input. */
static bool name_geojson(struct execution *execution, struct error *error) {
    for (const struct option_spec *input = (void *)execution->inputs->data; input->name; input++) {
        const char **text = text_of_input(execution, input);
        if (!input_is_geojson(input) || !*text)
            continue;
        if ((*text)[strspn(*text, " \t\r\n")] != '{')
            return error_set(error, ERROR_CONFIG,
                             "%s must be GeoJSON itself; no file or address is ever read",
                             input->name);
        *text = input->name;
    }
    return true;
}

static struct node *add_geojson(const struct execution *execution, struct topology *topology,
                                const char *name) {
    struct node *spout = topology_add(topology, name, &inline_spout);
    struct inline_spout_config *config = spout->config;
    *config =
        (struct inline_spout_config){name, given_value(execution, name), {.checks_shapes = true}};
    format_parse("json", &config->read.format, &(struct error){0});
    return spout;
}

static struct stream *add_side(const struct execution *execution, struct topology *topology,
                               unsigned side, struct selection selection, struct node *bolt) {
    const struct origin *origin = &execution->sides[side];
    struct node *last;
    if (origin->view) {
        last = topology_add(topology, side == SIDE_LEFT ? "layer" : "right_layer", &layer_spout);
        *(struct layer_spout_config *)last->config =
            (struct layer_spout_config){origin->view, .selection = selection};
    } else {
        last = add_geojson(execution, topology, origin->features);
    }
    if (!origin->view && !selection_is_all(&selection)) {
        last = topology_connect(topology, last, topology_add(topology, "filter", &filter_bolt))->to;
        ((struct filter_bolt_config *)last->config)->selection = selection;
    }
    return topology_connect(topology, last, bolt);
}

static bool add_inputs(const struct asking *asking, struct topology *topology,
                       struct selection selection, bool keeps_order, struct node *bolt,
                       struct error *error) {
    (void)keeps_order, (void)error;
    return add_side(asking->context, topology, SIDE_LEFT, selection, bolt);
}

static bool add_file(const struct asking *asking, struct topology *topology, const char *name,
                     struct node *bolt, struct error *error) {
    (void)error;
    return topology_connect(topology, add_geojson(asking->context, topology, name), bolt);
}

static bool check_right_fits(struct layer_view *view, struct error *error) {
    const struct layer_outline *outline = layer_view_outline(view, error);
    return outline && (outline->count <= MOST_RIGHT_FEATURES ||
                       error_set(error, ERROR_CONFIG,
                                 "the right side of a spatial join has at most %d features; swap "
                                 "the sides",
                                 MOST_RIGHT_FEATURES));
}

/* A chain reads its spouts in turn. With the right one first, the left need not be held. */
static bool add_sides(const struct asking *asking, struct topology *topology, bool keeps_order,
                      struct node *join, struct error *error) {
    const struct execution *execution = asking->context;
    struct layer_view *view = execution->sides[SIDE_RIGHT].view;
    bool is_spatial = !join_is_by_key_alone(join->config);
    struct stream *right = add_side(execution, topology, SIDE_RIGHT, (struct selection){0}, join);
    right->input = side_names[SIDE_RIGHT];
    if (!view)
        ((struct inline_spout_config *)right->from->config)->wants_features = is_spatial;
    return (!view || !is_spatial || check_right_fits(view, error)) &&
           add_inputs(asking, topology, asking->selection, keeps_order, join, error);
}

static bool open_side(struct execution *execution, unsigned side, struct error *error) {
    const struct shelf *shelf = execution->server->shelf;
    struct origin *origin = &execution->sides[side];
    const char *prefix = side == SIDE_RIGHT ? "right_" : "";
    if (origin->features && !origin->layer)
        return true;
    const struct layer *layer = origin->layer       ? shelf_find(shelf, origin->layer)
                                : side == SIDE_LEFT ? process_usual_layer(shelf)
                                                    : NULL;
    if (origin->layer && !layer)
        return error_set(error, ERROR_CONFIG, "%slayer: there is no layer \"%.60s\"", prefix,
                         origin->layer);
    if (!layer || origin->features)
        return error_set(error, ERROR_CONFIG, "give one of %slayer and %sfeatures", prefix, prefix);
    execution->asking.is_indexed |= side == SIDE_LEFT && strcmp(layer->name, "history") == 0;
    return (origin->view = layer_view_open(layer, error));
}

static bool check_size(const struct topology *topology, int type, struct error *error) {
    EACH_NODE (node, topology)
        if (type > 0 &&
            (uint64_t)node->traits.grid.size.columns * node->traits.grid.size.rows > MOST_CELLS)
            return error_set(error, ERROR_CONFIG, "size: an image has at most %d cells",
                             MOST_CELLS);
    return true;
}

struct execution *execution_start(const struct request *request, const struct question *process,
                                  GPtrArray *inputs, int type, GString *out, struct error *error) {
    struct execution *execution = g_malloc0(sizeof *execution + process->config_size);
    *execution = (struct execution){request->server, g_ptr_array_ref(inputs),
                                    process_inputs(process), topology_new(),
                                    .asking = {.output = {.buffer = out},
                                               .parallelism = 1,
                                               .can_read_twice = true,
                                               .add_inputs = add_inputs,
                                               .add_file = add_file,
                                               .add_sides = add_sides,
                                               .context = execution}};
    choose_output(&execution->asking.output, process, type);
    /* Also the options that are no inputs have defaults. */
    options_init(process->options, execution->own);
    options_clear(process->options, execution->own);
    if (request_parse(&(struct request){.query = inputs}, (void *)execution->inputs->data,
                      execution, error) &&
        name_geojson(execution, error) && open_side(execution, SIDE_LEFT, error) &&
        (process != &join_question || open_side(execution, SIDE_RIGHT, error)) &&
        process->build(execution->own, &execution->asking, execution->topology, error) &&
        (execution->chain = chain_open(execution->topology, error)) &&
        check_size(execution->topology, type, error))
        return execution;
    execution_free(execution);
    return NULL;
}

void execution_free(void *pointer) {
    struct execution *execution = pointer;
    if (!execution)
        return;
    chain_close(execution->chain);
    topology_free(execution->topology);
    for (unsigned side = 0; side < MOST_SIDES; side++)
        layer_view_release(execution->sides[side].view);
    options_clear((void *)execution->inputs->data, execution);
    g_array_unref(execution->inputs);
    g_ptr_array_unref(execution->given);
    g_free(execution);
}

enum step execution_step(struct execution *execution, struct error *error) {
    return chain_step(execution->chain, error);
}
