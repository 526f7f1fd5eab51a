#include "core/lock.h"
#include "formats/document.h"
#include "layers/survey.h"
#include "layers/view.h"

struct layer_view *layer_view_open(const struct layer *layer, struct error *error) {
    void *snapshot = layer->kind->open(layer, error);
    if (!snapshot)
        return NULL;
    struct layer_view *view = g_atomic_rc_box_new(struct layer_view);
    *view = (struct layer_view){layer, snapshot};
    g_mutex_init(&view->lock);
    return view;
}

struct layer_view *layer_view_share(struct layer_view *view) {
    return g_atomic_rc_box_acquire(view);
}

static void clear_view(void *pointer) {
    struct layer_view *view = pointer;
    view->layer->kind->close(view->snapshot);
    g_clear_pointer(&view->survey, survey_free);
    g_free((void *)view->outline.fields);
    g_mutex_clear(&view->lock);
}

void layer_view_release(struct layer_view *view) {
    if (view)
        g_atomic_rc_box_release_full(view, clear_view);
}

size_t layer_view_bytes(const struct layer_view *view) {
    const struct layer_kind *kind = view->layer->kind;
    return sizeof *view + (kind->bytes ? kind->bytes(view->snapshot) : 0);
}

static bool survey_all_rows(struct layer_view *view, struct survey *survey, struct error *error) {
    struct layer_scan *scan =
        layer_scan_open(view, &(struct layer_query){.parts = PART_ALL}, error);
    enum step step = STEP_FAILED;
    struct features features;
    while (scan && (step = layer_scan_next(scan, &features, error)) == STEP_WORKED)
        survey_add_features(survey, features);
    layer_scan_close(scan);
    return step == STEP_FINISHED;
}

const struct layer_outline *layer_view_outline(struct layer_view *view, struct error *error) {
    HOLD_LOCK(&view->lock);
    const struct layer_kind *kind = view->layer->kind;
    if (view->survey)
        return &view->outline;
    struct survey *survey = survey_new();
    survey->parts = view->layer->parts;
    if (!(kind->survey ? kind->survey(view->snapshot, survey, error)
                       : survey_all_rows(view, survey, error))) {
        survey_free(survey);
        return NULL;
    }
    view->survey = survey;
    view->outline = survey_outline(survey, view->layer);
    return &view->outline;
}

GPtrArray *layer_outline_names(const struct layer_outline *outline) {
    GPtrArray *names = g_ptr_array_new_null_terminated((guint)outline->field_count + 1, NULL, TRUE);
    for (size_t i = 0; i < outline->field_count; i++)
        g_ptr_array_add(names, (void *)outline->fields[i].name);
    if (outline->has_geometry_field)
        g_ptr_array_add(names, GEOMETRY_FIELD);
    return names;
}

bool layer_print_types(const struct layer *layer, GString *out, struct error *error) {
    static const char *const names[] = {
        [FIELD_TEXT] = "text",       [FIELD_INTEGER] = "integer", [FIELD_REAL] = "real",
        [FIELD_BOOLEAN] = "boolean", [FIELD_INSTANT] = "time",    [FIELD_JSON] = "json"};
    g_autoptr(shared_layer_view) view = layer_view_open(layer, error);
    const struct layer_outline *outline = view ? layer_view_outline(view, error) : NULL;
    if (!outline)
        return false;
    g_autoptr(cJSON) types = cJSON_CreateObject();
    for (size_t i = 0; i < outline->field_count; i++)
        cJSON_AddStringToObject(types, outline->fields[i].name, names[outline->fields[i].type]);
    if (outline->has_geometry_field)
        cJSON_AddStringToObject(types, GEOMETRY_FIELD, names[FIELD_JSON]);
    document_print(out, types);
    return true;
}
