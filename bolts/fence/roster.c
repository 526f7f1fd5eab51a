#include "bolts/fence/roster.h"

#include "bolts/common/table.h"
#include "core/pages.h"
#include "core/time.h"

_Static_assert(sizeof(struct fenced_target) == 64, "a target fills a cache line");

enum {
    FEWEST_TARGETS = 64
};

void roster_init(struct roster *roster) {
    *roster = (struct roster){id_table_new()};
}

struct rarities *rarities_of(struct fenced_target *target) {
    return target->rarities ? target->rarities : (target->rarities = g_new0(struct rarities, 1));
}

void rarities_tidy(struct fenced_target *target) {
    if (!target->rarities->tied_points && !target->rarities->stragglers)
        g_clear_pointer(&target->rarities, g_free);
}

static void clear_target(struct fenced_target *target) {
    if (target->rarities) {
        g_clear_pointer(&target->rarities->tied_points, g_array_unref);
        g_clear_pointer(&target->rarities->stragglers, g_array_unref);
    }
    g_free(target->rarities);
    g_free(target->visits);
}

void roster_destroy(struct roster *roster) {
    for (size_t number = 0; number < roster_count(roster); number++)
        clear_target(&roster->targets[number]);
    pages_resize(roster->targets, roster->room * sizeof *roster->targets, 0);
    id_table_free(roster->ids);
}

void roster_number(struct roster *roster, const struct batch *batch, size_t most,
                   uint32_t *numbers) {
    size_t old_count = roster_count(roster);
    id_table_number(roster->ids, batch, most, numbers);
    size_t count = roster_count(roster);
    if (count >= roster->room) {
        size_t room = (size_t)1 << g_bit_storage(MAX(count, FEWEST_TARGETS));
        roster->targets = pages_resize(roster->targets, roster->room * sizeof *roster->targets,
                                       room * sizeof *roster->targets);
        roster->room = room;
    }
    for (size_t number = old_count; number < count; number++)
        roster->targets[number] =
            (struct fenced_target){TIME_NONE, TIME_NONE, .newest_ms = TIME_NONE};
}

void roster_retain(struct roster *roster, const bool *kept) {
    for (size_t number = 0, count = 0; number < roster_count(roster); number++)
        if (kept[number])
            roster->targets[count++] = roster->targets[number];
        else
            clear_target(&roster->targets[number]);
    id_table_retain(roster->ids, kept);
}

/* Stored: a target is its last report, with when that was heard for its position. A visit is the
 * same, but for its time and flags. */
static void add_row(const struct roster *roster, uint32_t number, int64_t time_ms, unsigned flags,
                    struct builder *table) {
    const struct fenced_target *target = &roster->targets[number];
    struct batch *batch = &table->batch;
    id_table_copy_id(roster->ids, number, table);
    batch->times_ms[batch->count] = time_ms;
    batch->points[batch->count] = target->point;
    batch->positions[batch->count] = (uint64_t)target->heard_ms;
    batch->sources[batch->count] = target->source;
    batch->flags[batch->count++] = (uint8_t)flags;
}

static void add_ties(const struct fenced_target *target, struct builder *table) {
    const GArray *points = target->rarities ? target->rarities->tied_points : NULL;
    g_autofree char *text =
        points ? g_base64_encode((void *)points->data, points->len * sizeof(struct point)) : NULL;
    table_set_count(table, 0, target->ties);
    if (text)
        table_set(table, 1, value_text(text_of(text)));
}

void roster_save(const struct roster *roster, struct snapshot *snapshot) {
    struct builder targets, visits;
    table_init(&targets, PART_ALL, (const char *[]){"ties", "tied_points", NULL});
    table_init(&visits, PART_ALL, (const char *[]){"zone", NULL});
    for (uint32_t number = 0, count = (uint32_t)roster_count(roster); number < count; number++) {
        const struct fenced_target *target = &roster->targets[number];
        if (target->ties > 0)
            add_ties(target, &targets);
        if (target->flags & FENCED_IS_KNOWN)
            add_row(roster, number, target->time_ms, target->flags, &targets);
        if (table_is_full(&targets))
            table_save(&targets, snapshot, PIECE_TARGETS, REACH_BY_ID);
        for (size_t i = 0; i < target->visit_count; i++) {
            table_set(&visits, 0, value_text(text_of(target->visits[i].fence->name)));
            add_row(roster, number, target->visits[i].entered_ms, target->visits[i].flags, &visits);
            if (table_is_full(&visits))
                table_save(&visits, snapshot, PIECE_VISITS, REACH_BY_ID);
        }
    }
    table_save(&targets, snapshot, PIECE_TARGETS, REACH_BY_ID);
    table_save(&visits, snapshot, PIECE_VISITS, REACH_BY_ID);
    builder_destroy(&targets);
    builder_destroy(&visits);
}

static bool is_time_or_none(int64_t time_ms) {
    return time_ms == TIME_NONE || time_is_valid(time_ms);
}

uint32_t *roster_number_piece(struct roster *roster, struct piece piece, struct error *error) {
    const struct batch *batch = piece.batch;
    bool is_sound = batch && (batch->parts | PART_FIELDS) == PART_ALL;
    for (size_t row = 0; is_sound && row < batch->count; row++)
        is_sound = is_time_or_none(batch->times_ms[row]) &&
                   is_time_or_none((int64_t)batch->positions[row]) &&
                   coordinates_are_valid(batch->points[row].lon_e7, batch->points[row].lat_e7);
    if (!is_sound) {
        piece_refuse(piece, error);
        return NULL;
    }
    uint32_t *numbers = g_new(uint32_t, batch->count + 1);
    roster_number(roster, batch, ID_REFUSED, numbers);
    return numbers;
}

static struct value field_value(const struct batch *batch, const struct column *column,
                                size_t row) {
    return column ? column_value(batch, column, row) : (struct value){VALUE_ABSENT};
}

static void restore_tied_points(struct fenced_target *target, struct text encoded) {
    g_autofree char *text = g_strndup(encoded.bytes, encoded.length);
    size_t bytes;
    g_autofree void *points = g_base64_decode(text, &bytes);
    if (!rarities_of(target)->tied_points)
        target->rarities->tied_points =
            g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(struct point)), points,
                                (guint)(bytes / sizeof(struct point)));
}

static void restore_visit(struct fenced_target *target, struct visit visit) {
    size_t at = target->visit_count++;
    target->visits = g_renew(struct visit, target->visits, target->visit_count);
    for (; at > 0 && visits_order(target->visits[at - 1].fence, target->visits[at - 1].flags,
                                  visit.fence, visit.flags) > 0;
         at--)
        target->visits[at] = target->visits[at - 1];
    target->visits[at] = visit;
    visit.fence->visits++;
    visit.fence->targets += !(visit.flags & VISIT_IS_AT_LINE);
}

bool roster_restore(struct roster *roster, struct zone_map *map, struct piece piece,
                    struct error *error) {
    g_autofree uint32_t *numbers = roster_number_piece(roster, piece, error);
    if (!numbers)
        return false;
    const struct batch *batch = piece.batch;
    const struct column *ties = batch_field(batch, "ties"),
                        *texts =
                            batch_field(batch, piece.kind == PIECE_VISITS ? "zone" : "tied_points");
    for (size_t row = 0; row < batch->count; row++) {
        struct fenced_target *target = &roster->targets[numbers[row]];
        struct value text = field_value(batch, texts, row);
        if (piece.kind == PIECE_VISITS) {
            if (text.tag != VALUE_TEXT)
                return piece_refuse(piece, error);
            restore_visit(target, (struct visit){zone_map_fence(map, text.text),
                                                 batch->times_ms[row], batch->flags[row]});
            continue;
        }
        target->time_ms = target->newest_ms = batch->times_ms[row];
        target->heard_ms = (int64_t)batch->positions[row];
        target->point = batch->points[row];
        target->ties = (uint32_t)field_value(batch, ties, row).number;
        target->source = batch->sources[row];
        target->flags = batch->flags[row];
        if (text.tag == VALUE_TEXT)
            restore_tied_points(target, text.text);
    }
    return true;
}
