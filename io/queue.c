#include "io/queue.h"

#include "core/time.h"

enum {
    TURN_MS = 128,
    FIRST_PAGE_ENTRIES = 8,
    MOST_PAGE_ENTRIES = 8192,
    PAGE_BYTES = 1 << 20,
    LIST_POLL_MS = 20, /* Redis cannot wait for a list without popping it. */
};

/* The items leave the list last, so that a failure on the way loses none. */
static const char move_items_script[] =
    "local first = redis.call('LINDEX', KEYS[1], 0)\n"
    "if not first then return 0 end\n"
    "local most = math.min(2000, math.ceil(262144 / (#first + 1)))\n"
    "local items, fields = redis.call('LRANGE', KEYS[1], 0, most - 1), {}\n"
    "for i, item in ipairs(items) do fields[2 * i - 1] = 'data'; fields[2 * i] = item end\n"
    "redis.call('XADD', KEYS[2], '*', unpack(fields))\n"
    "redis.call('LTRIM', KEYS[1], #items, -1)\n"
    "return #items";

struct queue {
    struct redis_address address;
    struct queue_options options;
    char *stream; /* NULL for a peeked list. */
    struct redis *pages, *commands;
    struct entry_id cursor;
    size_t page_entries;
    bool is_asking, is_caught_up, list_had_items;
    int64_t next_poll_ms;
    GArray *entries; /* Of the page being read. */
};

struct queue *queue_open(const struct redis_address *address, struct queue_options options,
                         struct error *error) {
    struct queue *queue = g_new(struct queue, 1);
    *queue = (struct queue){
        .address = *address,
        .options = options,
        .stream = !address->is_list ? g_strdup(address->key)
                  : options.peeks   ? NULL
                                    : g_strconcat(address->key, ":taken", NULL),
        .page_entries = FIRST_PAGE_ENTRIES,
        .entries = g_array_new(FALSE, FALSE, sizeof(struct queue_entry)),
    };
    if ((queue->pages = redis_connect(address, error)) &&
        (queue->commands = redis_connect(address, error)))
        return queue;
    queue_close(queue);
    return NULL;
}

void queue_close(struct queue *queue) {
    if (!queue)
        return;
    redis_close(queue->pages);
    redis_close(queue->commands);
    g_array_unref(queue->entries);
    g_free(queue->stream);
    g_free(queue);
}

static bool ask_for_page(struct queue *queue, struct error *error) {
    unsigned long long ms = queue->cursor.ms, sequence = queue->cursor.sequence;
    unsigned long long count = queue->page_entries;
    const char *key = queue->address.key;
    queue->is_asking = true;
    if (!queue->stream)
        return redis_send(queue->pages, error, "LRANGE %s %llu %llu", key, sequence,
                          sequence + count - 1);
    if (queue->address.is_list) {
        g_autoptr(redisReply) moved = redis_call(queue->commands, error, "EVAL %s 2 %s %s",
                                                 move_items_script, key, queue->stream);
        if (!moved)
            return false;
        queue->list_had_items = moved->integer > 0;
    }
    return redis_send(queue->pages, error,
                      queue->is_caught_up && !queue->address.is_list
                          ? "XREAD COUNT %llu BLOCK 5000 STREAMS %s %llu-%llu"
                          : "XREAD COUNT %llu STREAMS %s %llu-%llu",
                      count, queue->stream, ms, sequence);
}

static struct entry_id parse_id(struct text text) {
    struct entry_id id = {0};
    for (size_t i = 0; i < text.length; i++)
        id = text.bytes[i] == '-'
                 ? (struct entry_id){id.sequence, 0}
                 : (struct entry_id){id.ms, 10 * id.sequence + (uint64_t)(text.bytes[i] - '0')};
    return id;
}

/* XREAD answers [[key, [[id, [name, value, ...]], ...]]], and LRANGE [item, ...]. */
static struct queue_entry *list_entries(struct queue *queue, struct redis_strings page,
                                        size_t *count) {
    enum {
        ID_DEPTH = 4
    };
    struct queue_entry *entries = (void *)g_array_set_size(queue->entries, (guint)page.count)->data;
    *count = 0;
    for (size_t i = 0; i < page.count; i++)
        if (!queue->stream)
            entries[(*count)++] =
                (struct queue_entry){{0, queue->cursor.sequence + i + 1}, &page.texts[i], 1};
        else if (page.depths[i] == ID_DEPTH)
            entries[(*count)++] =
                (struct queue_entry){parse_id(page.texts[i]), &page.texts[i + 1], 0};
        else if (page.depths[i] > ID_DEPTH && *count > 0)
            entries[*count - 1].text_count++;
    return entries;
}

static uint64_t turns_until_own(const struct queue *queue, struct entry_id id) {
    unsigned readers = queue->options.reader_count;
    return (queue->options.reader + readers - id.ms / TURN_MS % readers) % readers;
}

/* Moves the cursor past a page, and sizes the next one by this one's entries. */
static void note_page(struct queue *queue, const struct queue_entry *entries, size_t count,
                      size_t bytes) {
    queue->is_caught_up = count < queue->page_entries && !queue->list_had_items;
    queue->next_poll_ms = clock_steady_ms() + (count == 0 ? LIST_POLL_MS : 0);
    if (count == 0)
        return;
    size_t fitting = PAGE_BYTES * count / (bytes + 1);
    queue->page_entries = CLAMP(fitting, 2, MIN(4 * queue->page_entries, MOST_PAGE_ENTRIES));
    queue->cursor = entries[count - 1].id;
    uint64_t turns = turns_until_own(queue, queue->cursor);
    if (turns > 0 && queue->cursor.ms < UINT64_MAX / 2)
        queue->cursor =
            (struct entry_id){(queue->cursor.ms / TURN_MS + turns) * TURN_MS - 1, UINT64_MAX};
}

static bool is_time_to_ask(const struct queue *queue) {
    if (queue->is_asking || (queue->is_caught_up && !queue->options.follows))
        return false;
    return !queue->address.is_list || clock_steady_ms() >= queue->next_poll_ms;
}

bool queue_read(struct queue *queue, void (*visit)(void *context, const struct queue_entry *entry),
                void *context, bool *got_page, struct error *error) {
    struct redis_strings page;
    if ((is_time_to_ask(queue) && !ask_for_page(queue, error)) ||
        !redis_receive_strings(queue->pages, got_page, &page, error))
        return false;
    if (!*got_page)
        return true;
    size_t count, bytes = page.count
                              ? (size_t)(text_end(page.texts[page.count - 1]) - page.texts[0].bytes)
                              : 0;
    const struct queue_entry *entries = list_entries(queue, page, &count);
    queue->is_asking = false;
    note_page(queue, entries, count, bytes);
    /* Redis prepares the next page while this one is parsed. */
    bool asked = !is_time_to_ask(queue) || ask_for_page(queue, error);
    for (size_t i = 0; i < count; i++)
        if (turns_until_own(queue, entries[i].id) == 0)
            visit(context, &entries[i]);
    return asked;
}

int queue_descriptor(const struct queue *queue) {
    return redis_descriptor(queue->pages);
}

int64_t queue_timeout_ms(const struct queue *queue) {
    return queue->is_asking ? -1 : MAX(0, queue->next_poll_ms - clock_steady_ms());
}

bool queue_is_caught_up(const struct queue *queue) {
    return queue->is_caught_up;
}

struct entry_id queue_cursor(const struct queue *queue) {
    return queue->cursor;
}

bool queue_release(struct queue *queue, struct entry_id last, struct error *error) {
    unsigned long long sequence = last.sequence + 1, ms = last.ms + (sequence == 0);
    g_autoptr(redisReply) reply =
        redis_call(queue->commands, error, "XTRIM %s MINID %llu-%llu", queue->stream, ms, sequence);
    return reply != NULL;
}
