/* GET /api/heat: the density raster of any subject, as a viewer's snapshot. */
#include "layers/heat.h"
#include "web/map_requests.h"
#include "web/slices.h"
#include "web/status.h"
#include "web/view.h"

struct parameters {
    struct map_subject subject;
    struct grid_size size;
    const char *measure;
};

#define AT(member) offsetof(struct parameters, member)

static const struct option_spec table[] = {
    {"subject", OPTION_GROUP, AT(subject), .group = map_subject_table},
    {"size", OPTION_CUSTOM, AT(size), .parse = view_size_parse},
    {"measure", OPTION_TEXT, AT(measure)},
    {0},
};

struct heat_answer {
    struct filter *filter;
    struct heat *heat;
    struct view_key key;
    struct heat_frame frame;
};

static bool start(struct heat_answer *self, const struct request *request, struct error *error) {
    struct parameters asked = {0};
    int index = 0;
    if (!request_parse(request, table, &asked, error) ||
        !map_filter_compile(request, asked.subject.cql, &self->filter, error))
        return false;
    if (asked.measure && !choice_find(measure_names, asked.measure, &index, error))
        return error_prefix(error, "measure");
    enum measure measure = (enum measure)index;
    struct heat_subject subject = {asked.measure ? &measure : NULL,
                                   asked.subject.time.is_given ? &asked.subject.time.span : NULL,
                                   self->filter, self->filter ? asked.subject.cql : NULL};
    if (!(self->heat = heat_open(request->server->shelf, &subject, error)))
        return false;
    struct grid_traits grid = status_grid(request->server);
    self->key = view_key_make(&grid, asked.subject.area, asked.size, heat_measure(self->heat));
    self->frame = heat_frame_of_tiles(grid.area, grid.size, &self->key.range);
    return true;
}

static enum step count_more(void *state, GString *body, struct error *error) {
    struct heat_answer *self = state;
    const GArray *cells;
    enum step step = heat_count(self->heat, &self->frame, &cells, error);
    if (step == STEP_FINISHED)
        view_write_cells(self->key, cells, body);
    return step;
}

static void free_answer(void *state) {
    struct heat_answer *self = state;
    heat_close(self->heat);
    filter_free(self->filter);
    g_free(self);
}

void heat_handle(const struct request *request, struct response *response) {
    struct error error;
    struct heat_answer *self = g_new0(struct heat_answer, 1);
    response->content_type = "application/octet-stream";
    if (!slices_admit(request->server, response, (struct steps){self, count_more, free_answer},
                      &error) ||
        !start(self, request, &error))
        response_fail_by(response, &error);
}
