#include "bolts/fence/waiting_room.h"

#include "core/time.h"
#include "core/value_order.h"

enum {
    MOST_BYTES = 512 << 20, /* Beyond this, the oldest do not wait. */
    CHUNK_BYTES = 1024,     /* That one takes when it is empty. */
    PREFETCH_AHEAD = 12,
    LEAST_PATIENCE_MS = 2000,
};

/* The rows of one batch. Their positions are when they were heard. */
struct chunk {
    GList link;
    struct builder rows;
    uint32_t *numbers; /* ID_REFUSED for those that have left. */
    size_t bytes, admitted, next;
    int64_t arrived_steady_ms;
};

/* A report that came after a newer one of its target. */
struct straggler {
    int64_t time_ms;
    uint64_t ticket;
    struct chunk *chunk;
    size_t row;
};

struct waiting_room {
    struct roster *roster;
    int64_t lateness_ms;
    struct room_door door;
    GQueue chunks;
    struct chunk *spare;
    size_t bytes;
    uint64_t first_ticket, end_ticket;
    int64_t clocks_ms[CLOCK_COUNT];
};

struct waiting_room *room_new(struct roster *roster, int64_t lateness_ms, struct room_door door) {
    struct waiting_room *room = g_new(struct waiting_room, 1);
    *room = (struct waiting_room){roster, lateness_ms, door};
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        room->clocks_ms[clock] = TIME_NONE;
    return room;
}

static void free_chunk(struct chunk *chunk) {
    if (!chunk)
        return;
    builder_destroy(&chunk->rows);
    g_free(chunk->numbers);
    g_free(chunk);
}

void room_free(struct waiting_room *room) {
    for (GList *link; (link = g_queue_pop_head_link(&room->chunks));)
        free_chunk(link->data);
    free_chunk(room->spare);
    g_free(room);
}

uint64_t room_first_ticket(const struct waiting_room *room) {
    return room->first_ticket;
}

uint64_t room_end_ticket(const struct waiting_room *room) {
    return room->end_ticket;
}

void room_add(struct waiting_room *room, const struct batch *batch, unsigned parts,
              const uint32_t *numbers) {
    struct chunk *chunk = g_steal_pointer(&room->spare);
    if (!chunk || chunk->rows.batch.parts != parts || chunk->rows.capacity > 2 * batch->count) {
        free_chunk(chunk);
        builder_init(&(chunk = g_new0(struct chunk, 1))->rows, parts, batch->count);
    }
    builder_refill(&chunk->rows, batch, NULL, 0, batch->count);
    *chunk = (struct chunk){{chunk},
                            chunk->rows,
                            g_renew(uint32_t, chunk->numbers, batch->count),
                            CHUNK_BYTES + builder_bytes(&chunk->rows),
                            .arrived_steady_ms = clock_steady_ms()};
    memcpy(chunk->numbers, numbers, batch->count * sizeof *numbers);
    room->bytes += chunk->bytes;
    g_queue_push_tail_link(&room->chunks, &chunk->link);
}

static void let_out(struct waiting_room *room, struct chunk *chunk, size_t row) {
    const struct batch *batch = &chunk->rows.batch;
    uint32_t number = chunk->numbers[row];
    chunk->numbers[row] = ID_REFUSED;
    room->door.take(room->door.context,
                    &(struct waiting_report){batch, row, number, (int64_t)batch->positions[row],
                                             room->first_ticket});
    room->roster->targets[number].waiting--;
}

/* The first to leave is last. */
static int compare_stragglers(const void *a_pointer, const void *b_pointer) {
    const struct straggler *a = a_pointer, *b = b_pointer;
    return a->time_ms != b->time_ms ? THREE_WAY(b->time_ms, a->time_ms)
                                    : THREE_WAY(b->ticket, a->ticket);
}

/* Up to the report whose turn it is, which may be one of them. */
static void let_out_stragglers(struct waiting_room *room, struct fenced_target *target,
                               int64_t time_ms) {
    GArray *stragglers = target->rarities->stragglers;
    struct straggler turn = {time_ms, room->first_ticket};
    if (!target->rarities->are_in_order)
        g_array_sort(stragglers, compare_stragglers);
    target->rarities->are_in_order = true;
    for (const struct straggler *first;
         stragglers->len > 0 &&
         compare_stragglers(
             first = &g_array_index(stragglers, struct straggler, stragglers->len - 1), &turn) >= 0;
         g_array_set_size(stragglers, stragglers->len - 1))
        let_out(room, first->chunk, first->row);
    if (stragglers->len > 0)
        return;
    g_clear_pointer(&target->rarities->stragglers, g_array_unref);
    rarities_tidy(target);
}

/* The chunk whose turn it is, if there is a report that has been admitted. */
static inline struct chunk *first_chunk(const struct waiting_room *room) {
    return room->first_ticket < room->end_ticket ? room->chunks.head->data : NULL;
}

static inline int64_t due_ms(const struct waiting_room *room, const struct chunk *chunk) {
    return (int64_t)chunk->rows.batch.positions[chunk->next] + room->lateness_ms;
}

static inline unsigned next_clock(const struct chunk *chunk) {
    return clock_of(chunk->rows.batch.sources[chunk->next]);
}

/* Of the next report, by its own clock. */
static inline bool is_due_within(const struct waiting_room *room, const struct chunk *chunk,
                                 int64_t wait_ms) {
    return due_ms(room, chunk) <= room->clocks_ms[next_clock(chunk)] + wait_ms;
}

/* For a row that is soon to come. It may be another target's, or nobody's. */
static inline const struct fenced_target *likely_target(const struct waiting_room *room,
                                                        const struct chunk *chunk, size_t row) {
    return &room->roster->targets[chunk->numbers[MIN(row, chunk->rows.batch.count - 1)] &
                                  (room->roster->room - 1)];
}

static void take_turn(struct waiting_room *room, struct chunk *chunk) {
    size_t row = chunk->next++;
    __builtin_prefetch(likely_target(room, chunk, row + PREFETCH_AHEAD), 1);
    if (chunk->numbers[row] != ID_REFUSED) {
        __builtin_prefetch(likely_target(room, chunk, row + PREFETCH_AHEAD / 3)->visits, 1);
        struct fenced_target *target = &room->roster->targets[chunk->numbers[row]];
        if (G_UNLIKELY(target->rarities) && target->rarities->stragglers)
            let_out_stragglers(room, target, chunk->rows.batch.times_ms[row]);
    }
    if (chunk->numbers[row] != ID_REFUSED)
        let_out(room, chunk, row);
    room->first_ticket++;
    if (chunk->next < chunk->rows.batch.count)
        return;
    room->bytes -= chunk->bytes;
    g_queue_pop_head_link(&room->chunks);
    free_chunk(room->spare);
    room->spare = chunk;
}

/* When a chunk has waited long enough by the clock. While the stream's time has not got to it, what
 * was sent before it may still be with another of the spout's tasks, however low the lateness. */
static int64_t overdue_steady_ms(const struct waiting_room *room, const struct chunk *chunk) {
    const struct chunk *first = first_chunk(room);
    bool is_ahead = first && !is_due_within(room, first, room->lateness_ms);
    return chunk->arrived_steady_ms + MAX(room->lateness_ms, is_ahead ? LEAST_PATIENCE_MS : 0);
}

static inline void let_out_due(struct waiting_room *room) {
    for (struct chunk *chunk; (chunk = first_chunk(room)) && is_due_within(room, chunk, 0);)
        take_turn(room, chunk);
}

static void admit(struct waiting_room *room, struct chunk *chunk, int64_t heard_ms) {
    size_t row = chunk->admitted++;
    struct straggler report = {chunk->rows.batch.times_ms[row], room->end_ticket++, chunk, row};
    /* The stream's time may not have got to it yet, while other sources have not said theirs. */
    chunk->rows.batch.positions[row] =
        (uint64_t)(chunk->numbers[row] == ID_REFUSED
                       ? room->clocks_ms[clock_of(chunk->rows.batch.sources[row])]
                       : MAX(heard_ms, report.time_ms));
    __builtin_prefetch(likely_target(room, chunk, row + PREFETCH_AHEAD), 1);
    if (chunk->numbers[row] == ID_REFUSED)
        return;
    struct fenced_target *target = &room->roster->targets[chunk->numbers[row]];
    target->waiting++;
    if (G_LIKELY(report.time_ms >= target->newest_ms)) {
        target->newest_ms = report.time_ms;
        return;
    }
    if (!rarities_of(target)->stragglers)
        target->rarities->stragglers = g_array_new(FALSE, FALSE, sizeof report);
    GArray *stragglers = g_array_append_val(target->rarities->stragglers, report);
    target->rarities->are_in_order =
        stragglers->len == 1 ||
        (target->rarities->are_in_order &&
         compare_stragglers(&g_array_index(stragglers, struct straggler, stragglers->len - 2),
                            &report) < 0);
}

void room_advance(struct waiting_room *room, const struct clocks *clocks) {
    struct chunk *chunk = g_queue_peek_tail(&room->chunks);
    for (size_t row = chunk ? chunk->admitted : 0, count = chunk ? chunk->rows.batch.count : 0;
         row < count; row++) {
        unsigned clock = clock_of(chunk->rows.batch.sources[row]);
        int64_t *clock_ms = &room->clocks_ms[clock];
        if (chunk->numbers[row] != ID_REFUSED)
            *clock_ms =
                MAX(*clock_ms, MIN(chunk->rows.batch.times_ms[row], clocks->of[clock].reported_ms));
        let_out_due(room);
        admit(room, chunk, *clock_ms);
    }
    for (unsigned clock = 0; clock < CLOCK_COUNT; clock++)
        room->clocks_ms[clock] = MAX(room->clocks_ms[clock], clocks->of[clock].reported_ms);
    let_out_due(room);
    /* Silence may have taken the time far ahead before a report came, and one that is dated ahead
     * must not hold up the rest. */
    int64_t steady_ms = clock_steady_ms();
    while ((chunk = first_chunk(room)) &&
           (room->bytes > MOST_BYTES ||
            ((due_ms(room, chunk) <= clocks->of[next_clock(chunk)].now_ms ||
              !is_due_within(room, chunk, room->lateness_ms)) &&
             overdue_steady_ms(room, chunk) <= steady_ms)))
        take_turn(room, chunk);
}

void room_empty(struct waiting_room *room) {
    for (struct chunk *chunk; (chunk = first_chunk(room));)
        take_turn(room, chunk);
}

int64_t room_attend(struct waiting_room *room) {
    const struct chunk *last = g_queue_peek_tail(&room->chunks);
    int64_t wait_ms = last ? overdue_steady_ms(room, last) - clock_steady_ms() : 0;
    if (wait_ms <= 0)
        room_empty(room);
    return wait_ms > 0 ? wait_ms : INT64_MAX;
}

void room_renumber(struct waiting_room *room, const bool *kept) {
    g_autofree uint32_t *numbers = g_new(uint32_t, roster_count(room->roster));
    for (uint32_t old = 0, count = 0; old < roster_count(room->roster); count += kept[old++])
        numbers[old] = count;
    for (GList *link = room->chunks.head; link; link = link->next) {
        struct chunk *chunk = link->data;
        for (size_t row = chunk->next; row < chunk->rows.batch.count; row++)
            chunk->numbers[row] =
                chunk->numbers[row] == ID_REFUSED ? ID_REFUSED : numbers[chunk->numbers[row]];
    }
}

void room_save(const struct waiting_room *room, struct snapshot *snapshot) {
    struct builder waiting;
    builder_init(&waiting, PART_ALL, BATCH_ROWS);
    for (GList *link = room->chunks.head; link; link = link->next) {
        const struct chunk *chunk = link->data;
        g_autofree uint32_t *rows = g_new(uint32_t, chunk->rows.batch.count);
        size_t count = 0;
        for (size_t row = chunk->next; row < chunk->rows.batch.count;
             count += chunk->numbers[row++] != ID_REFUSED)
            rows[count] = (uint32_t)row;
        builder_append(&waiting, &chunk->rows.batch, rows, 0, count);
        if (waiting.batch.count > 0 &&
            (!link->next || builder_bytes(&waiting) >= BATCH_ROWS * builder_row_bytes(0))) {
            snapshot_add_batch(snapshot, PIECE_WAITING, REACH_BY_ID, &waiting.batch);
            builder_recycle(&waiting);
        }
    }
    builder_destroy(&waiting);
}

bool room_restore(struct waiting_room *room, struct piece piece, struct error *error) {
    g_autofree uint32_t *numbers = roster_number_piece(room->roster, piece, error);
    if (!numbers)
        return false;
    room_add(room, piece.batch, PART_ALL, numbers);
    for (size_t row = 0; row < piece.batch->count; row++)
        admit(room, g_queue_peek_tail(&room->chunks), (int64_t)piece.batch->positions[row]);
    return true;
}
