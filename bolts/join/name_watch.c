#include "bolts/join/name_watch.h"

#include "bolts/common/named_fields.h"

struct name_watch {
    const GStrv *names;
    struct field_watch *sides[MOST_SIDES];
};

static const char *const *names_on(const GStrv *names, unsigned side) {
    return (const char *const *)names[side];
}

size_t name_watch_bytes(const GStrv *names) {
    return field_watch_bytes(names_on(names, SIDE_LEFT)) +
           field_watch_bytes(names_on(names, SIDE_RIGHT));
}

static bool blame(unsigned side, struct error *error) {
    return error_prefix(error, "on the %s side", side_names[side]);
}

bool name_watch_describe(const GStrv *names, unsigned side, struct side_inflow inflow,
                         struct error *error) {
    return named_fields_check(names_on(names, side), inflow.fields, inflow.parts, error) ||
           blame(side, error);
}

struct name_watch *name_watch_new(struct task *task, const GStrv *names, size_t offset_bytes) {
    struct name_watch *watch = g_new(struct name_watch, 1);
    watch->names = names;
    for (unsigned side = 0; side < MOST_SIDES; side++) {
        watch->sides[side] =
            field_watch_new_of_side(task, names_on(names, side), side, offset_bytes);
        offset_bytes += field_watch_bytes(names_on(names, side));
    }
    return watch;
}

void name_watch_free(struct name_watch *watch) {
    for (unsigned side = 0; side < MOST_SIDES; side++)
        field_watch_free(watch->sides[side]);
    g_free(watch);
}

static bool check_side(const struct name_watch *watch, unsigned side, const char *const *known,
                       struct error *error) {
    return named_fields_check(names_on(watch->names, side), known,
                              field_watch_trusted_parts(watch->sides[side]), error);
}

void name_watch_see(struct name_watch *watch, unsigned side, const struct batch *batch) {
    struct error hint;
    if (!check_side(watch, side, field_watch_see(watch->sides[side], batch), &hint))
        log_line("on the %s side so far, %s", side_names[side], hint.message);
}

bool name_watch_end(struct name_watch *watch, bool is_left_filtered, struct error *error) {
    for (unsigned side = 0; side < MOST_SIDES; side++)
        if (!check_side(watch, side, field_watch_end(watch->sides[side]), error) &&
            !field_excuse(side == SIDE_LEFT && is_left_filtered, error))
            return blame(side, error);
    return true;
}
